"""Find where a noisy curve of error against sample size falls below a target for good.

Rough estimates bracket the crossing, and larger sizes are checked for a relapse. A large answer is
then refined along the log odds of an error, which fall almost linearly in ``n``; a small one by
trying whole numbers.
"""

import functools
import itertools
import math
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

from exponents.probabilities.bracketing import bracket_size, first_enough
from exponents.probabilities.running import OutOfReach, StoppingRule
from exponents.results.probabilities import Probability, SampleSize

ErrorAtSize: TypeAlias = Callable[[int, StoppingRule], Probability]

# Up to here whole numbers matter, so they are tried one by one instead of being interpolated.
_SMALL = 100
# A discrete error rises and falls with a period of a few samples.
_LATTICE_WINDOW = 8
# The relative precision that places a size above or below the target, and that gives a slope.
_ROUGH, _SLOPE_PRECISION = 0.2, 0.1
# A slope is believed once the fall is this many times its margin.
_CLEAR_FALL = 3
# A longer search is swinging between two pools, one on each side of the answer, so it joins them.
_USUAL_STEPS, _MOST_STEPS = 8, 60
# A local slope is measured this factor away on either side.
_STRIDE = 1.25
# Estimates are pooled within this share of n, and within this fall of the log odds.
_POOLED_SHARE, _POOLED_FALL = 0.05, 0.3
# A new estimate stays within this share of that reach, so that it is still pooled later.
_FURTHEST_AIM = 0.8
# The anchor moves back no further than this share of n.
_FURTHEST_BACK = 0.95
# Aim a little finer than is needed, so that one more estimate is usually enough.
_PRECISION_RESERVE = 0.85


def smallest_sample_size(
    curve: ErrorAtSize,
    error: float,
    rtol: float,
    *,
    start: float = 32,
    least: int = 1,
    most: int = 10**12,
    lattice: bool = True,
    sawtooth: int = 0,
    ripple: Callable[[int], float] = lambda n: 0.0,
    flattens: bool = False,
    suspects: Callable[[int], Iterable[int]] = lambda n: (),
) -> SampleSize:
    """The ``n`` from which ``curve`` stays at or below ``error``, to the relative margin ``rtol``.

    ``curve(n, stopping)`` estimates the probability of error until ``stopping`` is met. With
    ``lattice`` the curve may rise from one small ``n`` to the next, as it does for discrete models.
    At any size it may rise again within ``sawtooth`` further ones, or lie ``ripple(n)`` nats above
    and below its trend at alternate sizes. If it ``flattens``, it may fall far more slowly at the
    answer than before it.
    ``suspects(n)`` gives sizes far beyond ``n`` at which the error may be too large again.
    """
    search = _SizeSearch(curve, error, rtol, least, most)
    failing, passing = search.bracket(round(min(max(start, least), most)), suspects)
    is_smooth = passing > _SMALL and sawtooth <= rtol * passing
    limits = search.interpolate(failing, passing, ripple(passing), flattens) if is_smooth else None
    low, high = limits or search.scan(passing, max(sawtooth, _LATTICE_WINDOW if lattice else 1))
    method = " and ".join(sorted(search.methods))
    return SampleSize.estimate(high, low, high, method, error=error)


class _SizeSearch:
    def __init__(
        self, curve: ErrorAtSize, error: float, rtol: float, least: int, most: int
    ) -> None:
        self.curve, self.error, self.rtol, self.least, self.most = curve, error, rtol, least, most
        #: The routes that decided the answer.
        self.methods: set[str] = set()
        # A guess at how fast the log odds fall with log n, and the precision that tells them apart.
        self.elasticity = max(-math.log(error), 1.0)
        self.rough = StoppingRule(_ROUGH * (1 - error), error)

    def bracket(self, n: int, suspects: Callable[[int], Iterable[int]]) -> tuple[int, int]:
        """Two close sizes, one too small and one enough, with no relapse seen beyond them."""
        estimate = functools.cache(lambda n: self.curve(n, self.rough))
        width = 0.5 / self.elasticity

        def enough(n: int) -> bool:
            return bool(estimate(n).value <= self.error)

        def guess(failing: int, passing: int) -> float | None:
            above, below = (estimate(n).log10 - math.log10(self.error) for n in (failing, passing))
            share = above / (above - below) if 0 < above - below < math.inf else None
            return None if share is None else failing + share * (passing - failing)

        while True:
            failing, passing = bracket_size(
                enough, n, least=self.least, most=self.most, step=n, width=width, guess=guess
            )
            if passing is None:
                raise OutOfReach(
                    f"the error is still {estimate(failing).value:.2g} at n = {failing:,}"
                )
            later = itertools.chain([min(2 * passing, self.most)], suspects(passing))
            if not (n := next(itertools.filterfalse(enough, later), 0)):
                return failing, passing

    def _steepest_slope(self, n: int, ripple: float) -> float:
        """An upper limit of the fall in log odds for each sample, from both sides of ``n``."""
        before, after = (
            self._odds(min(round(n * factor), self.most), _SLOPE_PRECISION, ripple)
            for factor in (1 / _STRIDE, _STRIDE)
        )
        fall = before.value - after.value + math.hypot(before.margin, after.margin)
        return max(fall / (2 * math.log(_STRIDE)), 1) / n if math.isfinite(fall) else math.inf

    def interpolate(
        self, failing: int, passing: int, ripple: float, flattens: bool
    ) -> tuple[int, int] | None:
        """Follow the line through the log odds at a smaller size and at one near the answer.

        Only sizes near the answer need many trials, and those are pooled. None means that the
        curve is not smooth here.
        """
        n, precision = (failing + passing) // 2, _SLOPE_PRECISION
        steepest, measured_at = math.inf, math.inf
        anchor, back = None, min(1 / self.elasticity, 0.5)
        points, crossing = [], float(n)
        for step in range(_MOST_STEPS):
            # A slope from beyond a bend would make each step overshoot.
            if flattens and max(n / measured_at, measured_at / n) > math.sqrt(_STRIDE):
                steepest, measured_at = self._steepest_slope(n, ripple), n
            points.append(self._odds(n, precision, ripple))
            if not 0 < points[-1].margin < math.inf:
                return None
            reach = n * min(_POOLED_SHARE, _POOLED_FALL / self.elasticity)
            radius = reach if step < _USUAL_STEPS else 2 * reach
            near = [point for point in points[:-1] if abs(point.n - crossing) <= radius]
            here = _LogOdds.pooled([*near, points[-1]])
            if anchor is None or anchor.n >= here.n - reach:
                anchor = self._odds(
                    max(self.least, round(n * (1 - back))), _SLOPE_PRECISION, ripple
                )
            if anchor.n >= here.n or math.isinf(anchor.margin):
                return None
            chord = _Chord(anchor, here, steepest)
            if not chord.falls_clearly:
                if back > _FURTHEST_BACK:
                    return None
                anchor, back = None, min(2 * back, (1 + back) / 2)
                continue
            crossing, margin = chord.crossing(self.error)
            whole = margin <= 0.5 and abs(crossing - here.n) <= 0.5 + margin
            if margin <= self.rtol * n or whole:
                self.methods = {here.method}
                last_peak = crossing + ripple / chord.slope
                return math.ceil(crossing - margin), math.ceil(last_peak + margin)
            n, precision = self._next_estimate(n, chord, crossing, reach)
        return None

    def _next_estimate(
        self, n: int, chord: "_Chord", crossing: float, reach: float
    ) -> tuple[int, float]:
        """The size to try next, and the precision that the pool still lacks."""
        here, wanted = chord.here, _PRECISION_RESERVE * max(self.rtol * n, 0.3) * chord.least_slope
        precision = min(_SLOPE_PRECISION, _next_precision(here.margin, wanted))
        # Aim past the crossing, so that the pool's centre comes to lie on it.
        past = (crossing - here.n) * (precision / here.margin) ** 2
        aim = crossing + math.copysign(min(abs(past), _FURTHEST_AIM * reach), past)
        return min(round(min(max(aim, (n + chord.anchor.n) / 2), 1.5 * n)), self.most), precision

    def _odds(self, n: int, precision: float, ripple: float) -> "_LogOdds":
        """The trend of the log odds. A ripple cancels between two neighbouring sizes."""
        sizes = [n - 1, n] if ripple and n > self.least else [n]
        stopping = StoppingRule(precision * (1 - self.error) * math.sqrt(len(sizes)))
        return _LogOdds.mean([_LogOdds.of(self.curve(size, stopping)) for size in sizes])

    def scan(self, n: int, window: int) -> tuple[int, int]:
        """One more than the last size shown to fail, and than the last not shown to pass."""
        precision = max(self.rtol, 0.5 / n) * self.elasticity * (1 - self.error)
        stopping = StoppingRule(min(precision, self.rough.rtol), self.error)
        estimate = functools.cache(lambda n: self.curve(n, stopping))
        first = functools.partial(first_enough, least=self.least, most=self.most)

        def passes(n: int) -> bool:
            return bool(estimate(n).high <= self.error)

        high = first(passes, n)
        while relapses := [n for n in range(high + 1, high + window) if not passes(n)]:
            high = first(passes, relapses[-1])
        low = first(lambda n: estimate(n).low <= self.error, high)
        self.methods = {estimate(high).method}
        return low, high


def _next_precision(reached: float, wanted: float) -> float:
    """A margin that supplies what the pool lacks, but no more than nine times what it has."""
    lacking = max(wanted**-2 - reached**-2, 0.1 * wanted**-2)
    return max(lacking**-0.5, reached / 3)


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
    def mean(cls, points: list["_LogOdds"]) -> "_LogOdds":
        n = statistics.fmean(point.n for point in points)
        value = sum(point.value for point in points) / len(points)
        margin = math.hypot(*(point.margin for point in points)) / len(points)
        return cls(n, value, margin, points[-1].method)

    @classmethod
    def pooled(cls, points: list["_LogOdds"]) -> "_LogOdds":
        """The weighted mean of close points, which lies on the line that they share."""
        weights = [point.margin**-2 for point in points]
        n = statistics.fmean([point.n for point in points], weights)
        value = statistics.fmean([point.value for point in points], weights)
        return cls(n, value, sum(weights) ** -0.5, points[-1].method)


@dataclass(frozen=True)
class _Chord:
    """The line through the log odds at a smaller size, the ``anchor``, and near the answer."""

    anchor: _LogOdds
    here: _LogOdds
    #: The curve is known to be no steeper than this near the answer.
    steepest: float

    @property
    def slope(self) -> float:
        """The fall for each further sample."""
        return min(self._mean_slope, self.steepest)

    @property
    def _mean_slope(self) -> float:
        return (self.anchor.value - self.here.value) / (self.here.n - self.anchor.n)

    @property
    def _slope_margin(self) -> float:
        return math.hypot(self.anchor.margin, self.here.margin) / (self.here.n - self.anchor.n)

    @property
    def least_slope(self) -> float:
        return min(self._mean_slope - self._slope_margin, self.steepest)

    @property
    def falls_clearly(self) -> bool:
        return self._mean_slope >= _CLEAR_FALL * self._slope_margin

    def crossing(self, error: float) -> tuple[float, float]:
        """The size at which the line meets ``error``, and its margin."""
        shift = (self.here.value - math.log(error) + math.log1p(-error)) / self.slope
        # The curve bends, so the line is trusted less the further it is followed.
        return self.here.n + shift, self.here.margin / self.least_slope + 0.5 * abs(shift)
