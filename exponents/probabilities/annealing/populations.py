"""The probability of a union of strata, from independent populations.

Every stratum gets a small pilot run of its own, so that none can crowd out another. A pilot ends
early once its ``E[exp(-t D)]``, which is an upper limit on the stratum, is negligible. The strata
that matter get a second, larger pilot. Each trial then picks a stratum, about in proportion to its
probability, and anneals a new population. Trials are independent and unbiased, so their spread
gives the interval, however badly the chains mix.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.stratum import Stratum
from exponents.probabilities.annealing.tempering import MOST_BYTES, Pilot, Schedule, drawn
from exponents.probabilities.importance.weighted_tally import (
    LEAST_BLOCKS,
    LEAST_EFFECTIVE,
    WeightedTally,
)
from exponents.probabilities.running import OutOfReach, batches
from exponents.probabilities.tally import Z95, Tally

_FIRST_PILOT, _LEAST_SIZE, _MOST_SIZE = 64, 64, 4096
# A second pilot has at least this many samples for each unit of variance, and more while that
# takes under this share of the time of the trials. A small one could lose a mode.
_PILOT_PER_VARIANCE, _PILOT_TIME_SHARE = 6, 0.15
# The strata that are left out add up to this share of the precision. It allows for a first pilot
# that is too low by a factor of 100.
_NEGLECTED_SHARE = 1e-3
# A stratum with less than this share of the precision, over all strata, keeps its first pilot.
_MINOR_SHARE = 0.3
# Trials follow this power of the pilots' estimates, since those may be too low.
_FLATTENING = 0.8
# The populations that a run aims at: enough for their variance to be known, and more for a finer
# precision, which a rare outcome could upset.
_LEAST_POPULATIONS, _POPULATIONS_PER_PRECISION = 50, 7.0
#: The estimate must rest on at least this many populations of equal weight.
_LEAST_EFFECTIVE_POPULATIONS = 20
# The verdicts on a population's samples may take this share of its time.
_VERDICT_TIME_SHARE = 0.2
# The measured cost of the calls of one step, whatever the population's size.
_STEP_SECONDS = 6e-5


@dataclass
class AnnealedTally(WeightedTally):
    """Sums over populations. ``tilted`` counts their samples, and ``errors`` those that arrived."""

    method = "annealing"

    @property
    def effective(self) -> float:
        return min(1 / max(self._relative_variance, 1e-300), self.tilted)

    @property
    def effective_errors(self) -> float:
        return self.effective

    @property
    def sound(self) -> bool:
        return super().sound and self.effective_blocks >= _LEAST_EFFECTIVE_POPULATIONS

    @property
    def _log_ceiling(self) -> float:
        return math.inf

    def trials_needed(self, rtol: float, target: float | None) -> float:
        wanted = LEAST_EFFECTIVE if target is not None else max(LEAST_EFFECTIVE, (Z95 / rtol) ** 2)
        return self.trials * wanted / (self.effective + 1) if self.trials >= LEAST_BLOCKS else 0

    def shortfall(self, n: int, needed: float) -> str:
        if self.sound:
            return (
                f"annealing at n = {n:,} would need over {needed:.0e} populations for this "
                "precision; raise rtol"
            )
        return (
            f"annealing at n = {n:,} rests on {self.effective_blocks:,.0f} of its {self.trials:,} "
            "populations, too few to trust; take a smaller n, or method='bound'"
        )


class Populations:
    """An experiment whose trial is one annealed population, sized for the precision ``rtol``."""

    threaded = True

    def __init__(
        self, strata: Sequence[Stratum], n: int, rtol: float, rng: np.random.Generator, stop: Array
    ) -> None:
        self.n, self._rtol, self._samples = n, rtol, max(LEAST_EFFECTIVE, (Z95 / rtol) ** 2)
        for stratum in strata:
            if _LEAST_SIZE * stratum.moves.size > 8 * MOST_BYTES:
                raise OutOfReach(f"at n = {n:,} the samples are too large for annealing to hold")
        self.schedules = self._first_pilots(strata, rng, stop)
        if stop[0]:
            return
        self._second_pilots(rng, stop)
        logs = _log_totals(self.schedules)
        self.log_unit, self._chances = float(logsumexp(logs)), softmax(_FLATTENING * logs)
        populations = max(_LEAST_POPULATIONS, _POPULATIONS_PER_PRECISION / rtol)
        per_variance = max(3.0, self._samples / populations)
        self._sizes = [_size(each, per_variance * each.variance) for each in self.schedules]
        self.seconds = float(self._chances @ [*map(_seconds, self.schedules, self._sizes)])

    def _first_pilots(
        self, strata: Sequence[Stratum], rng: np.random.Generator, stop: Array
    ) -> list[Schedule]:
        """The schedules of the strata that are not negligible. The nearest are tried first."""
        log_share = math.log(_NEGLECTED_SHARE * self._rtol / sum(each.copies for each in strata))
        distances = [0.0 if stop[0] else _distance(each, rng) for each in strata]
        log_total, schedules = -math.inf, []
        for index in np.argsort(distances, kind="stable").tolist():
            if stop[0]:
                return []
            pilot = Pilot(strata[index], _FIRST_PILOT, rng, stop)
            schedule = pilot.run(log_total + log_share, self._samples)
            schedules.append(schedule)
            if schedule.arrived:
                log_total = float(np.logaddexp(log_total, _log_totals([schedule])[0]))
        kept = [each for each in schedules if each.log_probability >= log_total + log_share]
        if not (stop[0] or all(each.arrived for each in kept)):
            raise OutOfReach(
                f"annealing at n = {self.n:,} found no path to one kind of error, and cannot show "
                "that it is negligible; take method='simulate' or 'bound'"
            )
        return kept

    def _second_pilots(self, rng: np.random.Generator, stop: Array) -> None:
        shares = softmax(_log_totals(self.schedules))
        for index in np.flatnonzero(shares > _MINOR_SHARE * self._rtol / len(shares)).tolist():
            first = self.schedules[index]
            per_variance = max(
                _PILOT_PER_VARIANCE, _PILOT_TIME_SHARE * self._samples * shares[index]
            )
            pilot = Pilot(first.stratum, _size(first, per_variance * first.variance), rng, stop)
            if pilot.run(-math.inf, self._samples * shares[index]).arrived:
                self.schedules[index] = pilot.shortened()

    def run(self, rng: np.random.Generator, trials: int, stop: Array) -> Tally:
        tally = AnnealedTally(log_unit=self.log_unit)
        for _ in batches(trials, 1, stop):
            value = self._trial(
                int(rng.choice(len(self._chances), p=self._chances)), rng, tally, stop
            )
            tally.trials += 1
            tally.total += value
            tally.squares += value**2
        return tally

    def _trial(
        self, index: int, rng: np.random.Generator, tally: AnnealedTally, stop: Array
    ) -> float:
        schedule, size = self.schedules[index], self._sizes[index]
        stratum, (log, inside) = schedule.stratum, schedule.run(size, rng, stop)
        tally.tilted += size
        tally.errors += len(inside)
        if stop[0] or not len(inside):
            return 0.0
        if stratum.share_seconds:
            affordable = _VERDICT_TIME_SHARE * _seconds(schedule, size) / stratum.share_seconds
            inside = inside.take(rng.permutation(len(inside))[: math.ceil(affordable)])
        weight = stratum.copies * math.exp(log - self.log_unit) / self._chances[index] / len(inside)
        return float(weight * stratum.shares(inside, rng, tally, weight, stop).sum())


def _distance(stratum: Stratum, rng: np.random.Generator) -> float:
    """The mean deficit under the model, in standard deviations."""
    deficits = drawn(stratum, stratum.moves, _FIRST_PILOT, rng).deficits
    return float(deficits.mean() / (deficits.std() + 1e-300))


def _log_totals(schedules: Sequence[Schedule]) -> Array:
    return np.array([each.log_probability + math.log(each.stratum.copies) for each in schedules])


def _size(schedule: Schedule, wanted: float) -> int:
    most = min(_MOST_SIZE, MOST_BYTES // schedule.stratum.moves.size)
    return max(_LEAST_SIZE, min(math.ceil(wanted), most))


def _seconds(schedule: Schedule, size: int) -> float:
    calls = 3 + sum(1 + stage.steps for stage in schedule.stages)
    return size * schedule.seconds + calls * _STEP_SECONDS
