"""The probability of a union of strata, from independent populations.

Each trial picks a stratum, about in proportion to its probability, and anneals a new population.
Trials are independent and unbiased, so their spread gives the interval.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.planning import planned_schedules
from exponents.probabilities.annealing.stratum import Stratum
from exponents.probabilities.annealing.tempering import Schedule
from exponents.probabilities.importance.weighted_tally import (
    LEAST_BLOCKS,
    LEAST_EFFECTIVE,
    WeightedTally,
)
from exponents.probabilities.running import batches
from exponents.probabilities.tally import Z95, Tally

# Trials follow this power of the pilots' estimates, since those may be too low.
_FLATTENING = 0.8
# The populations that a run aims at: enough for their variance to be known, and more for a finer
# precision, which a rare outcome could upset.
_LEAST_POPULATIONS, _POPULATIONS_PER_PRECISION = 50, 7.0
# A smaller population's estimate is too skewed.
_LEAST_PER_VARIANCE = 4.0
# The estimate must rest on at least this many populations of equal weight.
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
        self.n, samples = n, max(LEAST_EFFECTIVE, (Z95 / rtol) ** 2)
        self.schedules = planned_schedules(strata, rtol, samples, rng, stop)
        if stop[0]:
            return
        logs = np.array(
            [each.log_probability + math.log(each.stratum.copies) for each in self.schedules]
        )
        self.log_unit, self._chances = float(logsumexp(logs)), softmax(_FLATTENING * logs)
        populations = max(_LEAST_POPULATIONS, _POPULATIONS_PER_PRECISION / rtol)
        per_variance = max(_LEAST_PER_VARIANCE, samples / populations)
        self._sizes = [each.size(per_variance) for each in self.schedules]
        self.seconds = float(self._chances @ [*map(_seconds, self.schedules, self._sizes)])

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


def _seconds(schedule: Schedule, size: int) -> float:
    calls = 3 + sum(1 + stage.steps for stage in schedule.stages)
    return size * schedule.seconds + calls * _STEP_SECONDS
