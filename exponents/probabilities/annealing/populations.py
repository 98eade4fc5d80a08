"""The probability of a union of strata, from independent populations.

Each trial picks a stratum, about in proportion to its probability, and anneals a new population.
Trials are independent and unbiased, so their spread gives the interval.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import logsumexp, softmax

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.estimator import Estimator
from exponents.probabilities.importance.weighted_tally import (
    LEAST_BLOCKS,
    LEAST_EFFECTIVE,
    WeightedTally,
)
from exponents.probabilities.running import batches
from exponents.probabilities.tally import Z95, Tally

# Trials follow this power of the pilots' estimates, since those may be too low.
_FLATTENING = 0.8
# A stratum that is picked less often is pooled with others when the estimate is post-stratified.
_LEAST_GROUP_CHANCE = 0.05
# The populations that a run aims at: enough for their variance to be known, and more for a finer
# precision, which a rare outcome could upset.
_LEAST_POPULATIONS, _POPULATIONS_PER_PRECISION = 50, 7.0
# A smaller population's estimate is too skewed.
_LEAST_PER_VARIANCE = 4.0
# The estimate must rest on at least this many populations of equal weight.
_LEAST_EFFECTIVE_POPULATIONS = 20


@dataclass
class AnnealedTally(WeightedTally):
    """Sums over populations. ``tilted`` counts their samples, and ``errors`` those that arrived."""

    method = "annealing"

    #: For each group of strata: its populations, the sum of their values and that of the squares.
    moments: Array = field(default_factory=lambda: np.zeros((3, 1)))
    #: The probability with which a trial picks each group.
    chances: Array = field(default_factory=lambda: np.ones(1), kw_only=True)

    def add(self, group: int, value: float) -> None:
        self.trials, self.total = self.trials + 1, self.total + value
        self.squares += value**2
        self.moments[:, group] += 1, value, value**2

    @property
    def _mean(self) -> float:
        """Post-stratified, so it does not matter how often each group was picked."""
        counts, sums, _ = self.moments
        return float(self.chances @ (sums / counts)) if counts.min() > 1 else super()._mean

    @property
    def _relative_variance(self) -> float:
        counts, sums, squares = self.moments
        if counts.min() <= 1 or self.squares == 0:
            return super()._relative_variance
        variances = np.maximum(squares - sums**2 / counts, 0) / (counts - 1) / counts
        return float(self.chances**2 @ variances) / self._mean**2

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
        wanted = LEAST_EFFECTIVE if target is not None else effective_samples(rtol)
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

    def __init__(self, estimators: Sequence[Estimator], n: int, rtol: float) -> None:
        self.n, self._estimators = n, estimators
        logs = np.array([each.log_total for each in estimators])
        self.log_unit, self._chances = float(logsumexp(logs)), softmax(_FLATTENING * logs)
        common = self._chances >= _LEAST_GROUP_CHANCE
        self._groups = np.where(common, np.cumsum(common), 0)
        if self._chances[~common].sum() < _LEAST_GROUP_CHANCE:
            self._groups = np.maximum(self._groups - 1, 0)
        populations = max(_LEAST_POPULATIONS, _POPULATIONS_PER_PRECISION / rtol)
        per_variance = max(_LEAST_PER_VARIANCE, effective_samples(rtol) / populations)
        self._sizes = [each.size(per_variance) for each in estimators]
        seconds = [each.seconds(size) for each, size in zip(estimators, self._sizes, strict=True)]
        self.seconds = float(self._chances @ seconds)

    def run(self, rng: np.random.Generator, trials: int, stop: Array) -> Tally:
        chances = np.bincount(self._groups, self._chances)
        moments = np.zeros((3, len(chances)))
        tally = AnnealedTally(log_unit=self.log_unit, moments=moments, chances=chances)
        for _ in batches(trials, 1, stop):
            index = int(rng.choice(len(self._chances), p=self._chances))
            log_scale = -self.log_unit - math.log(self._chances[index])
            size, estimator = self._sizes[index], self._estimators[index]
            tally.add(self._groups[index], estimator.estimate(size, rng, tally, log_scale, stop))
        return tally


def effective_samples(rtol: float) -> float:
    """The independent errors that would give this precision."""
    return max(LEAST_EFFECTIVE, (Z95 / rtol) ** 2)
