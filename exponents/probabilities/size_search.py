"""Find where a noisy curve of error against sample size falls below a target for good."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from exponents.probabilities.running import Goal, OutOfReach
from exponents.results.probabilities import Probability, SampleSize

Curve: TypeAlias = Callable[[int, Goal], Probability]

# Up to here whole numbers matter, so they are tried one by one instead of being interpolated.
_SMALL = 100
_LATTICE_WINDOW = 8
_ROUGH = 0.2
_MOST_STEPS = 60


def smallest_sample_size(
    curve: Curve,
    error: float,
    rtol: float,
    *,
    start: float = 32,
    least: int = 1,
    most: int = 10**12,
    lattice: bool = True,
) -> SampleSize:
    """The ``n`` from which ``curve`` stays at or below ``error``, to the relative margin ``rtol``.

    ``curve(n, goal)`` estimates the probability of error until ``goal`` is met. With ``lattice``
    the curve may rise from one small ``n`` to the next, as it does for discrete models.
    """
    search = _Search(curve, error, rtol, least, most)
    failing, passing = search.bracket(round(min(max(start, least), most)))
    limits = search.interpolate(failing, passing) if passing > _SMALL else None
    low, high = limits or search.scan(passing, _LATTICE_WINDOW if lattice else 1)
    method = " and ".join(sorted(search.methods))
    return SampleSize(value=high, low=low, high=high, kind="estimate", method=method, error=error)


class _Search:
    def __init__(self, curve: Curve, error: float, rtol: float, least: int, most: int) -> None:
        self.curve, self.error, self.rtol, self.least, self.most = curve, error, rtol, least, most
        #: The routes that decided the answer.
        self.methods: set[str] = set()
        # A guess at how fast the log odds fall with log n, and the precision that tells them apart.
        self.elasticity = max(-math.log(error), 1.0)
        self.rough = Goal(_ROUGH * (1 - error), error)

    def fails(self, n: int) -> bool:
        return n < self.least or self.curve(n, self.rough).value > self.error

    def bracket(self, n: int) -> tuple[int, int]:
        """Two close sizes, one too small and one enough, with twice that also enough."""
        failing, passing = self.least - 1, None
        while passing is None or n <= 2 * passing:
            estimate = self.curve(n, self.rough)
            if estimate.value > self.error:
                failing, passing = n, None
                if n >= self.most:
                    raise OutOfReach(f"the error is still {estimate.value:.2g} at n = {n:,}")
            passing = passing or (None if failing == n else n)
            if passing and n >= self.most:
                break
            n = min(2 * n, self.most)
        while passing - failing > max(1, 0.5 * passing / self.elasticity):
            middle = max(failing + 1, passing // 2, math.isqrt(failing * passing))
            if failing < self.least:  # Step down gently: small sizes have many competing tilts.
                middle = max(middle, 3 * passing // 4)
            failing, passing = (middle, passing) if self.fails(middle) else (failing, middle)
        return failing, passing

    def interpolate(self, failing: int, passing: int) -> tuple[int, int] | None:
        """Follow the line through the log odds at a smaller size and at one near the answer.

        Only sizes near the answer need many trials, and those are pooled. None means that the
        curve is not smooth here.
        """
        n, precision, back = (failing + passing) // 2, 0.1, min(1 / self.elasticity, 0.5)
        anchor, target = None, math.log(self.error) - math.log1p(-self.error)
        points, crossing = [], float(n)
        for _ in range(_MOST_STEPS):
            points.append(self._odds(n, precision))
            if not 0 < points[-1].margin < math.inf:
                return None
            reach = n * min(0.05, 0.3 / self.elasticity)
            near = [point for point in points[:-1] if abs(point.n - crossing) <= reach]
            here = _LogOdds.pooled([*near, points[-1]])
            if anchor is None or anchor.n >= here.n - reach:
                anchor = self._odds(max(self.least, round(n * (1 - back))), 0.1)
            drop, doubt = anchor.value - here.value, math.hypot(anchor.margin, here.margin)
            if anchor.n >= here.n or math.isinf(doubt):
                return None
            if drop < 3 * doubt:
                if back > 0.95:
                    return None
                anchor, back = None, min(2 * back, (1 + back) / 2)
                continue
            slope, least_slope = drop / (here.n - anchor.n), (drop - doubt) / (here.n - anchor.n)
            shift = (here.value - target) / slope
            # The line is a chord, so it is trusted less the further it is followed.
            crossing, margin = here.n + shift, here.margin / least_slope + 0.5 * abs(shift)
            if margin <= self.rtol * n or (margin <= 0.5 and abs(shift) <= 0.5 + margin):
                self.methods = {here.method}
                return math.ceil(crossing - margin), math.ceil(crossing + margin)
            wanted = 0.85 * max(self.rtol * n, 0.3) * least_slope
            precision = min(0.1, _next_precision(here.margin, wanted))
            # Aim past the crossing, so that the pool's centre comes to lie on it.
            past = min(max(shift * (precision / here.margin) ** 2, -reach / 2), reach / 2)
            n = min(round(min(max(crossing + past, (n + anchor.n) / 2), 1.5 * n)), self.most)
        raise OutOfReach(f"the error does not fall steadily through the target near n = {n:,}")

    def _odds(self, n: int, precision: float) -> "_LogOdds":
        return _LogOdds.of(self.curve(n, Goal(precision * (1 - self.error))))

    def scan(self, n: int, window: int) -> tuple[int, int]:
        """One more than the last size shown to fail, and than the last not shown to pass."""
        precision = max(self.rtol, 0.5 / n) * self.elasticity * (1 - self.error)
        goal, seen = Goal(min(precision, self.rough.rtol), self.error), {}

        def estimate(n: int) -> Probability:
            if n not in seen:
                seen[n] = self.curve(n, goal)
            return seen[n]

        def passes(n: int) -> bool:
            return n >= self.least and estimate(n).high <= self.error

        def may_pass(n: int) -> bool:
            return n >= self.least and estimate(n).low <= self.error

        high = first_holding(passes, n, self.most)
        while doubts := [n for n in range(high + 1, high + window) if not passes(n)]:
            high = first_holding(passes, doubts[-1], self.most)
        low = first_holding(may_pass, high, self.most)
        self.methods = {estimate(high).method}
        return low, high


def _next_precision(reached: float, wanted: float) -> float:
    """A margin that supplies what the pool lacks, but no more than nine times what it has."""
    lacking = max(wanted**-2 - reached**-2, 0.1 * wanted**-2)
    return max(lacking**-0.5, reached / 3)


def first_holding(holds: Callable[[int], bool], n: int = 1, most: float = math.inf) -> int:
    """A number near ``n`` for which ``holds`` is true while it is false for the one before."""
    before, step = n - 1, 1
    while not holds(n):
        if n >= most:
            raise OutOfReach(f"the error cannot be shown to meet the target by n = {n:,}")
        before, n, step = n, int(min(n + step, most)), 2 * step
    while holds(before):
        before, n, step = before - step, before, 2 * step
    while n - before > 1:
        middle = (before + n) // 2
        before, n = (before, middle) if holds(middle) else (middle, n)
    return n


@dataclass(frozen=True)
class _LogOdds:
    """The log odds of an error, which fall almost linearly in ``n``, with their 95% margin."""

    n: float
    value: float
    margin: float
    method: str

    @classmethod
    def of(cls, estimate: Probability) -> "_LogOdds":
        def odds(log10: float) -> float:
            return log10 * math.log(10) - math.log1p(-(10**log10)) if log10 < 0 else math.inf

        value = odds(estimate.log10)
        margin = (odds(estimate.log10_high) - odds(estimate.log10_low)) / 2
        return cls(estimate.n, value, margin if math.isfinite(value) else math.inf, estimate.method)

    @classmethod
    def pooled(cls, points: list["_LogOdds"]) -> "_LogOdds":
        """The weighted mean of close points, which lies on the line that they share."""
        weights = [point.margin**-2 for point in points]
        n = statistics.fmean([point.n for point in points], weights)
        value = statistics.fmean([point.value for point in points], weights)
        return cls(n, value, sum(weights) ** -0.5, points[-1].method)
