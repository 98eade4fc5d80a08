"""A touching crossover of large alphabets: the limits that Gallager's form gives, and their use.

Near ``t = 1`` the problem is almost flat, so the multiplier is held below a cap that approaches 1
in stages, each of which starts near its own solution. Where the limits stay apart, a table of
moderate size goes to the descent on all its cells, and a larger one gets a bracket.
"""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace
from exponents.formulas.precision import FIRST_DIGITS
from exponents.rates.discrete.branch_and_bound import Precision, bounding_precisions
from exponents.rates.discrete.crossover import solve_discrete
from exponents.rates.discrete.gallager import (
    GallagerPoint,
    descending_points,
    log_conditional,
    with_best_multiplier,
)
from exponents.rates.discrete.starts import constant_nodes
from exponents.rates.discrete.triple_products import Triple
from exponents.rates.solutions import FLOAT_DIGITS, FULL_SEARCH, Effort, Optimum, Solution, meets

# The error of either limit, in units of the arithmetic's precision: measured below 10.
_ROUNDINGS = 32
_NOISE = _ROUNDINGS * 2.0**-53
# The limits are brought this close, relative to the rate, which leaves the minimiser six digits.
_CLOSURE = 1e-12
# The first cap is this far below 1, and each stage goes this share of the rest of the way.
_FIRST_ROOM, _STAGE = 0.05, 2 / 3
# Most problems take 20 steps. The largest tables get the fewer, which take under a minute.
_FEWEST_STEPS, _MOST_STEPS, _STEP_CELLS = 100, 600, 10**11
# The descent on all cells takes about a second at the first size, and a minute at the second.
_EXPLORED_CELLS, _DESCENDED_CELLS = 30_000, 2_000_000
# Steps that have grown by this factor from their least are only rounding.
_LOST_GAIN = 1e4
# ``V^t`` must stay within floats.
_LARGEST_MULTIPLIER = 100.0
# Random starts outside the convex range: this many, and fewer past 230 states.
_STARTS, _START_CELLS = 8, 10**8


@np.errstate(all="ignore")
def solve_large(
    triple_in: Callable[[Precision], Triple],
    shape: list[int],
    joint: Callable[[Namespace], Array],
    effort: Effort,
) -> Solution:
    """Solve a crossover whose edge leads. ``joint(xp)`` builds the whole table, if it must be."""
    cells, precisions = math.prod(shape), bounding_precisions(FIRST_DIGITS)
    triple = triple_in(next(precisions))
    steps = min(max(_STEP_CELLS // cells, _FEWEST_STEPS), _MOST_STEPS)
    start = log_conditional(triple.over_j(np.ones(shape[:2])))
    low, point = _in_convex_range(triple, start, effort.ceiling, steps)
    if low > effort.ceiling:
        return Solution(low)
    best = _feasible(triple, point, joint)
    only_rounding = best.rate - low < 8 * _NOISE
    if only_rounding and not meets(low, best.rate, FLOAT_DIGITS):
        point = _settled(triple, point, steps)
        for precision in precisions:
            if meets(low, best.rate, FLOAT_DIGITS) or (
                precision.xp is not np and cells > _DESCENDED_CELLS
            ):
                break
            low, best = _limits_in(precision, triple_in(precision), point, joint)
    closed = meets(low, best.rate, FLOAT_DIGITS)
    wants_more = effort.digits > FLOAT_DIGITS or (effort.explore and cells <= _EXPLORED_CELLS)
    if closed and not wants_more:
        return Solution.between(low, [best], effort.digits)
    if not (closed or effort.starts):
        return Solution(low)
    if closed or cells <= _DESCENDED_CELLS:
        found = solve_discrete(joint, effort)
        if found.low == found.high or found.low > effort.ceiling:
            return found
        low, optima = max(low, found.low), [*found.optima]
    else:
        optima = [_constant_node(triple, shape, joint)]
    count = min(_STARTS * effort.starts // FULL_SEARCH, _START_CELLS // cells)
    rivals = [best, *optima[:1], *_local_optima(triple, point, joint, count, steps // 3)]
    best = min(rivals, key=lambda optimum: optimum.rate)
    return Solution.between(low, [best, *optima[1:]], effort.digits)


def _in_convex_range(
    triple: Triple, log_v: Array, ceiling: float, steps: int
) -> tuple[float, GallagerPoint]:
    """The best lower limit with ``t < 1``, and the last point on the way to it."""
    low, t, room = 0.0, 0.5, _FIRST_ROOM
    while True:
        for point, _ in descending_points(triple, log_v, t, 1 - room, _NOISE):
            low, steps = max(low, point.lower_limit() - _NOISE), steps - 1
            capped = point.t == 1 - room and point.slope > 0
            rise = room * point.slope if capped else point.unsolved
            closed = point.value + rise - low < _CLOSURE * low + 2 * _NOISE
            if closed or low > ceiling or steps <= 0:
                return low, point
            if capped and point.value - low < (1 - _STAGE) * rise:
                break
        log_v, t, room = point.log_v, point.t, max(room * (1 - _STAGE), 2.0**-50)


def _feasible(triple: Triple, point: GallagerPoint, joint: Callable[[Namespace], Array]) -> Optimum:
    """The nearest ``Q`` that the point's ``V`` proves feasible."""
    point = with_best_multiplier(triple, point.log_v, point.t, _LARGEST_MULTIPLIER, 1e-9 * _NOISE)
    return _as_optimum(point, joint, _NOISE)


def _as_optimum(point: GallagerPoint, joint: Callable[[Namespace], Array], noise: float) -> Optimum:
    """The point's ``Q``; of infinite rate unless its multiplier was solved."""
    rate = float(point.value) + point.unsolved + noise if point.unsolved <= noise else math.inf
    return Optimum(rate, point.t, lambda: joint(np) * point.tilt())


def _settled(triple: Triple, point: GallagerPoint, steps: int) -> GallagerPoint:
    """The steps see what the rounded value cannot, so they go on until they stop shrinking."""
    best, least = point, math.inf
    points = descending_points(triple, point.log_v, point.t, 1.0, _NOISE)
    for point, gain in itertools.islice(points, steps):
        if gain < least:
            best, least = point, gain
        if gain < _CLOSURE * (1 - point.t) * point.value or gain > _LOST_GAIN * least:
            break
    return best


def _limits_in(
    precision: Precision, triple: Triple, point: GallagerPoint, joint: Callable[[Namespace], Array]
) -> tuple[float, Optimum]:
    """Both limits at a point that floats found, for a rate too small for their rounding."""
    xp, noise = precision.xp, _ROUNDINGS * float(precision.roundoff)
    if xp is np:  # The table itself came in floats, which moves a rate by this much.
        noise += _NOISE * math.sqrt(abs(point.value) + _NOISE) / 8
    log_v = log_conditional(xp.exp(precision.convert(point.log_v)), xp)
    tolerance = max(noise, _CLOSURE**2 * abs(point.value))
    point = with_best_multiplier(triple, log_v, point.t, _LARGEST_MULTIPLIER, tolerance, xp)
    low = point.lower_limit(xp) - noise if point.t <= 1 else 0.0
    return low, _as_optimum(point, joint, tolerance)


def _local_optima(
    triple: Triple,
    convex: GallagerPoint,
    joint: Callable[[Namespace], Array],
    count: int,
    steps: int,
) -> Iterator[Optimum]:
    """Descents with no cap: from the end of the convex range, and from random tilts of it."""
    rng = np.random.default_rng(0)
    for start in range(count + 1):
        tilt = np.exp(min(start, 1 + start % 4) * rng.standard_normal(convex.pair.shape))
        log_v = log_conditional(convex.pair * tilt)
        points = descending_points(triple, log_v, 1.0, _LARGEST_MULTIPLIER, _NOISE)
        for point, gain in itertools.islice(points, steps):
            if not gain > _CLOSURE * point.value:
                break
        yield _feasible(triple, point, joint)


def _constant_node(
    triple: Triple, shape: list[int], joint: Callable[[Namespace], Array]
) -> Optimum:
    """The cheaper way to give one end of the edge a single state."""
    edge = triple.over_k(np.ones((shape[0], shape[2])))
    tie = min(constant_nodes(edge, np), key=lambda tie: tie.rate)
    ratio = (tie.joint / np.where(edge > 0, edge, 1))[:, :, None]
    return Optimum(tie.rate, math.inf, lambda: joint(np) * ratio)
