"""Carry a population of samples from the model into one stratum of the error.

With ``D`` the deficit, stage ``k`` has the law ``P exp(-t_k D) / Z_k``. To reach the next stage the
population is weighed by ``exp(-(t_(k+1) - t_k) D)``, resampled, and moved. The product of the mean
weights estimates ``Z_k``, and ``Z_k`` times the share of samples with ``D = 0`` estimates the
stratum's probability. Both are without bias if the stages are fixed beforehand, so a pilot run
chooses them and takes no part in the estimate.

This is a sequential Monte Carlo sampler with tempering.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.stratum import Law, Moves, Particles, Stratum
from exponents.probabilities.annealing.weights import effective_share, log_mean, resampled
from exponents.probabilities.importance.weighted_tally import WeightedTally
from exponents.probabilities.running import PATIENCE_SECONDS, OutOfReach

# A stage raises the multiplier by this many reciprocal standard deviations of the deficit, or less
# if the weights would then leave under this share of the population effective.
_RISE, _LEAST_EFFECTIVE = 0.45, 0.78
# The last stage has this share of its samples inside the stratum.
_INSIDE = 0.25
# A stage mixes again, up to so many times, if its mean deficit fell by so many standard deviations.
_MOST_FITS, _DRIFT = 10, 0.3
_MOST_STEPS, _MOST_IDLE_STEPS = 5000, 200
# The share of proposals to accept, near the best for a random walk, and how fast steps adapt to it.
_ACCEPTED, _ADAPTATION = 0.3, 1.5
# After so many stages at which every sample has the same deficit, the population is stuck.
_MOST_FLAT_STAGES = 6
_MOST_STAGES = 5000
# A later stage is reached directly if at most so many draws from its fitted law tell as much as one
# sample from the stage itself. So many draws check that.
_MOST_DRAWS, _CHECKING_DRAWS = 300, 4096
#: No more bytes of samples are held at once.
MOST_BYTES = 2**25
LEAST_SIZE, _MOST_SIZE = 64, 4096
# Samples that take no steps are only picked from the draws, so a run can be as short as this.
_LEAST_RUN_SECONDS = 2e-3
# The measured cost of the calls of one step, whatever the population's size.
_STEP_SECONDS = 6e-5
#: A multiplier at which only samples inside the stratum have any weight.
INFINITE = 1e200


class Stage(NamedTuple):
    """A multiplier, and the steps that mix the population there."""

    multiplier: float
    moves: Moves
    share: float
    steps: int
    #: The relative variance of the weights that lead here.
    variance: float


class Start(NamedTuple):
    """A first stage that is reached by importance sampling, with so many draws for each sample."""

    multiplier: float
    law: Law
    draws: int


@dataclass
class Schedule:
    """The stages of one stratum, and what their pilot run found. It is an `Estimator`."""

    stratum: Stratum
    stages: list[Stage] = field(default_factory=list)
    #: The estimate of the stratum's probability. If the pilot did not arrive, of an upper limit.
    log_probability: float = 0.0
    arrived: bool = False
    #: Without it a run starts from the model.
    start: Start | None = None

    @property
    def variance(self) -> float:
        """A guess at the relative variance of a population's estimate, times its size."""
        return (1 / _INSIDE if self.stages else 1) + self.stratum.moves.correlation * sum(
            stage.variance for stage in self.stages
        )

    @property
    def sample_seconds(self) -> float:
        """A guess at the time of a run, for each of its samples."""
        steps = (self.start.draws if self.start else 1) + sum(stage.steps for stage in self.stages)
        return steps * (self.stratum.moves.seconds + self.stratum.seconds)

    @property
    def log_total(self) -> float:
        return self.log_probability + math.log(self.stratum.copies)

    def seconds(self, size: int) -> float:
        calls = 3 + sum(1 + stage.steps for stage in self.stages)
        return size * self.sample_seconds + calls * _STEP_SECONDS

    def estimate(
        self,
        size: int,
        rng: np.random.Generator,
        tally: WeightedTally,
        log_scale: float,
        stop: Array,
    ) -> float:
        stratum, (log, inside) = self.stratum, self._run(size, rng, stop)
        tally.tilted += size
        tally.errors += len(inside)
        if stop[0] or not len(inside):
            return 0.0
        judged = stratum.affordable_verdicts(len(inside), self.seconds(size))
        inside = inside.take(rng.permutation(len(inside))[:judged])
        weight = stratum.copies * math.exp(log + log_scale) / judged
        return float(weight * stratum.shares(inside, rng, tally, weight, stop).sum())

    def size(self, per_variance: float) -> int:
        most = min(_MOST_SIZE, MOST_BYTES // self.stratum.moves.size)
        least = LEAST_SIZE
        if self.start is not None and not self.stages:
            least = min(least, math.ceil(_LEAST_RUN_SECONDS / self.sample_seconds))
        return max(least, min(math.ceil(per_variance * self.variance), most))

    def _run(self, size: int, rng: np.random.Generator, stop: Array) -> tuple[float, Particles]:
        """The logarithm of an estimate of the stratum's probability, and samples from inside it."""
        if self.start is None:
            log, multiplier, particles = (
                0.0,
                0.0,
                drawn(self.stratum, self.stratum.moves, size, rng),
            )
        else:
            multiplier = self.start.multiplier
            log, particles = self._started(self.start, size, rng, stop)
        for stage in self.stages:
            logs = (multiplier - stage.multiplier) * particles.deficits
            log_rise, particles = resampled(particles, logs, size, rng)
            log, multiplier = log + log_rise, stage.multiplier
            for _ in range(stage.steps):
                if not stop[0]:
                    stage.moves.step(particles, self.stratum, multiplier, stage.share, rng)
        inside = np.flatnonzero(particles.deficits == 0)
        return log + _log(len(inside) / len(particles)), particles.take(inside)

    def _started(
        self, start: Start, size: int, rng: np.random.Generator, stop: Array
    ) -> tuple[float, Particles]:
        """Reach a stage by importance sampling, in batches of which only some samples are kept."""
        batches = math.ceil(start.draws * size * start.law.size / MOST_BYTES)
        logs, parts = [], []
        for _ in range(batches):
            fresh = drawn(self.stratum, start.law, math.ceil(start.draws * size / batches), rng)
            log, part = resampled(
                fresh, log_weights(start.law, start.multiplier, fresh), -(-size // batches), rng
            )
            logs += [log] * len(part)
            parts.append((part.states, part.statistics, part.deficits))
            if stop[0]:
                break
        pooled = Particles(*map(np.concatenate, zip(*parts, strict=True)))
        return resampled(pooled, np.array(logs), size, rng)


def drawn(stratum: Stratum, law: Law, size: int, rng: np.random.Generator) -> Particles:
    """Independent samples from a law."""
    states, statistics = law.draw(rng, size)
    return Particles(states, statistics, stratum.potentials(statistics))


class Pilot:
    """A run that chooses its stages as it goes.

    With ``fits``, each stage's moves get a reference law at the population's mean. That makes steps
    long near one mode, and slows them in any other. Either way it is overdispersed to suit.
    """

    def __init__(
        self, stratum: Stratum, size: int, fits: bool, rng: np.random.Generator, stop: Array
    ) -> None:
        self.stratum, self.fits, self.rng, self.stop = stratum, fits, rng, stop
        self.particles = drawn(stratum, stratum.moves, size, rng)
        self.schedule, self._multiplier, self._share = Schedule(stratum), 0.0, 1.0
        #: For each stage, the mean of its law over the law fitted to it.
        self._mismatches: list[float] = []
        self._last_matched = -1
        # Draws from a fitted law could miss a second mode, unless a search has ruled that out.
        self._may_skip = bool(stratum.moves.dimension) or not fits

    def run(self, log_negligible: float, samples: float) -> Schedule:
        """Anneal until the stratum is reached, or shown to be rarer than ``log_negligible``.

        Raise `OutOfReach` as soon as so many effective ``samples`` would take too long.
        """
        schedule, flat_stages = self.schedule, 0
        while (inside := np.mean(self.particles.deficits == 0)) < _INSIDE:
            deficits = self.particles.deficits
            flat_stages += bool(np.ptp(deficits) <= 1e-9 * deficits.max())
            stuck = flat_stages > _MOST_FLAT_STAGES or len(schedule.stages) > _MOST_STAGES
            if stuck or self.stop[0] or schedule.log_probability < log_negligible:
                return schedule
            self._advance()
            # The stages that a fitted law may reach directly cost nothing.
            rest = Schedule(self.stratum, schedule.stages[self._last_matched + 1 :])
            if (
                log_negligible == -math.inf
                and samples * rest.variance * rest.sample_seconds > PATIENCE_SECONDS
            ):
                raise OutOfReach(
                    "annealing would take over an hour for an error below "
                    f"1e{schedule.log_probability / math.log(10):.0f}; raise rtol, or take "
                    "method='bound'"
                )
        schedule.log_probability += math.log(inside)
        schedule.arrived = True
        return schedule

    def _advance(self) -> None:
        deficits = self.particles.deficits
        # Where the deficits barely vary, a leap would pass over samples that are yet to be found.
        rise = max(self._multiplier, 1 / deficits.mean())
        rise = min(rise, _RISE / deficits.std()) if deficits.std() > 0 else rise
        if self._multiplier == 0 and deficits.std() > 1e-9 * deficits.max():
            rise = _RISE / deficits.std()
        while (effective := effective_share(-rise * deficits)) < _LEAST_EFFECTIVE:
            rise *= 0.7
        log_rise, self.particles = resampled(
            self.particles, -rise * deficits, len(deficits), self.rng
        )
        self._multiplier += rise
        self.schedule.log_probability += log_rise
        moves, steps = self._settle()
        stage = Stage(self._multiplier, moves, self._share, steps, 1 / effective - 1)
        self.schedule.stages.append(stage)
        log_weight = log_mean(log_weights(moves, self._multiplier, self.particles))
        self._mismatches.append(log_weight - self.schedule.log_probability)
        if self._may_skip and self._mismatches[-1] < math.log(_MOST_DRAWS):
            self._last_matched = len(self._mismatches) - 1

    def _settle(self) -> tuple[Moves, int]:
        """Fit the moves and mix, again for as long as the population drifts towards the stratum.

        A reference law that is fitted to a lagging population would otherwise keep it behind.
        """
        particles, steps = self.particles, 0
        for _ in range(_MOST_FITS):
            moves = self.stratum.moves.fitted(particles) if self.fits else self.stratum.moves
            moves, before = moves.overdispersed(particles), particles.deficits.mean()
            steps += self._mix(moves)
            if before - particles.deficits.mean() <= _DRIFT * particles.deficits.std():
                break
        return moves, steps

    def _mix(self, moves: Moves) -> int:
        """Step until the deficits have travelled across their spread; give the number of steps."""
        particles, steps, travelled = self.particles, 0, 0.0
        while steps < _MOST_STEPS and not self.stop[0]:
            before = particles.deficits.copy()
            accepted = moves.step(particles, self.stratum, self._multiplier, self._share, self.rng)
            self._share = min(1.0, self._share * math.exp(_ADAPTATION * (accepted - _ACCEPTED)))
            steps, travelled = (
                steps + 1,
                travelled + float(np.square(particles.deficits - before).mean()),
            )
            # A population that has hardly moved by now is held by the lattice of the counts.
            if travelled >= moves.travel * particles.deficits.var() > 0 or (
                steps >= _MOST_IDLE_STEPS
                and travelled * _MOST_STEPS <= steps * particles.deficits.var()
            ):
                break
        return steps

    def shortened(self) -> Schedule:
        """The schedule from the last stage that draws from its fitted law reach more cheaply.

        The pilot's samples show whether that law misses a part of the stage, and fresh draws
        whether it was fitted to their noise.
        """
        whole = self.schedule
        if not self._may_skip:
            return whole
        steps = np.cumsum([stage.steps for stage in whole.stages])
        for index, stage in reversed(list(enumerate(whole.stages))):
            most = min(_MOST_DRAWS, steps[index])
            if stage.moves is self.stratum.moves or self._mismatches[index] > math.log(most):
                continue
            size = min(_CHECKING_DRAWS, MOST_BYTES // stage.moves.size)
            fresh = drawn(self.stratum, stage.moves, size, self.rng)
            logs = log_weights(stage.moves, stage.multiplier, fresh)
            draws = max(1 / effective_share(logs), math.exp(self._mismatches[index]))
            if draws <= min(most, size / 100):
                later = [
                    stage._replace(variance=1 / stage.moves.correlation),
                    *whole.stages[index + 1 :],
                ]
                start = Start(stage.multiplier, stage.moves, math.ceil(draws))
                return Schedule(self.stratum, later, whole.log_probability, True, start)
        return whole


def log_weights(law: Law, multiplier: float, particles: Particles) -> Array:
    """A stage's law over another law, up to the factor ``Z``."""
    if multiplier == INFINITE:
        logs, inside = np.full(len(particles), -INFINITE), particles.deficits == 0
        logs[inside] = law.log_ratios(particles.states[inside], particles.statistics[inside])
        return logs
    return law.log_ratios(particles.states, particles.statistics) - multiplier * particles.deficits


def _log(share: float) -> float:
    return math.log(share) if share else -math.inf
