"""What is kept of many trials, and the probability that it estimates."""

import dataclasses
import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Self, TypeAlias

import numpy as np
from scipy.special import betainc, betaincinv, ndtri

from exponents.formulas.arithmetic import Array
from exponents.models.forest import Link
from exponents.results.probabilities import Probability

#: A wrong graph, as the true edges that it lacks and the false ones that it has.
Mistake: TypeAlias = tuple[tuple[Link, ...], tuple[Link, ...]]

Z95 = 1.959964
_TAIL = 0.025
_LEVEL_TOLERANCE = 1e-9
# From here the skew of a beta law moves its quantiles by under 1e-10 of their value.
_NORMAL_COUNT = 1e10
# Memory must not grow with the trials, so only the commonest wrong graphs are remembered.
_MOST_MISTAKES = 20_000


@dataclass
class Tally:
    """Counts over plain trials. Tallies of one experiment add up."""

    trials: int = 0
    errors: int = 0
    too_few: int = 0
    too_many: int = 0
    #: The trials that lost each true edge, and that made each mistake, where these are recorded.
    lost: Counter[Link] = field(default_factory=Counter)
    mistakes: Counter[Mistake] = field(default_factory=Counter)

    def __add__(self, other: Self) -> Self:
        names = [each.name for each in dataclasses.fields(self) if not each.kw_only]
        sums = {name: getattr(self, name) + getattr(other, name) for name in names}
        if len(sums["mistakes"]) > _MOST_MISTAKES:
            sums["mistakes"] = Counter(dict(sums["mistakes"].most_common(_MOST_MISTAKES // 2)))
        return dataclasses.replace(self, **sums)

    def count(self, lost: Array, added: Array, wrong_edges: int) -> None:
        """Add trials, given arrays of the true edges that each lost and the false ones added."""
        failed = (lost > wrong_edges) | (added > wrong_edges)
        self.trials += len(failed)
        self.errors += int(np.count_nonzero(failed))
        self.too_few += int(np.count_nonzero(failed & (lost > added)))
        self.too_many += int(np.count_nonzero(failed & (lost < added)))

    def record(self, mistake: Mistake, weight: float) -> None:
        self.mistakes.update({mistake: weight})
        self.lost.update(dict.fromkeys(mistake[0], weight))

    @property
    def sound(self) -> bool:
        """Whether the interval can be trusted."""
        return True

    @property
    def effective_errors(self) -> float:
        """The number of errors on which the shares of the mistakes rest."""
        return self.errors

    def probability(self, n: int) -> Probability:
        """The probability of an error."""
        return dataclasses.replace(
            self.probability_of(self.errors, n),
            too_few=self.too_few,
            too_many=self.too_many,
            misplaced=self.errors - self.too_few - self.too_many,
        )

    def probability_of(self, weight: float, n: int) -> Probability:
        """The probability of an event with this entry in ``lost`` or ``mistakes``."""
        limits = binomial_interval(weight, self.trials)
        counts = {"n": n, "errors": weight, "trials": self.trials}
        return Probability.estimate(weight / self.trials, *limits, "simulate", **counts)

    def trials_needed(self, rtol: float, target: float | None) -> float:
        """The fewest trials that could reach ``rtol``, or else show that ``target`` is met."""
        low, high = binomial_interval(self.errors, self.trials)
        needed = (Z95 / rtol) ** 2 * (1 - high) / high
        if target is None:
            return needed
        return 0.0 if low > target else min(needed, 10 / target)

    def shortfall(self, n: int, needed: float) -> str:
        return (
            f"plain sampling saw {self.errors:,} errors in {self.trials:,} trials at n = {n:,}, "
            f"and would need over {needed:.0e} trials; raise rtol, take method='importance' or "
            "'annealing', or call simulate with the trials that you can afford"
        )


def binomial_interval(hits: float, trials: float) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval, which covers at least 95% of the time.

    It always holds ``hits / trials``. The counts need not be whole.
    """
    share, misses = hits / trials, trials - hits
    if hits > misses:  # Floats resolve a share near 0, but not one near 1.
        low, high = binomial_interval(misses, trials)
        return min(1 - high, share), max(1 - low, share)
    low = _beta_quantile(hits, misses + 1, _TAIL) if hits > 0 else 0.0
    return min(low, share), max(_beta_quantile(hits + 1, misses, 1 - _TAIL), share)


def _beta_quantile(a: float, b: float, level: float) -> float:
    """SciPy's inverse, checked: for some large counts it is wrong by a factor of 2 or more."""
    a, b = float(a), float(b)
    mean = a / (a + b)
    deviation = math.sqrt(mean * (1 - mean) / (a + b + 1))
    if min(a, b) > _NORMAL_COUNT:
        return mean + float(ndtri(level)) * deviation
    quantile = float(betaincinv(a, b, level))
    if abs(betainc(a, b, quantile) - level) <= _LEVEL_TOLERANCE:
        return quantile
    # Cantelli's inequality keeps either quantile within this distance of the mean.
    reach = deviation / math.sqrt(_TAIL)
    low, high = max(mean - reach, 0.0), min(mean + reach, 1.0)
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if betainc(a, b, middle) < level else (low, middle)
    return low if level < 0.5 else high
