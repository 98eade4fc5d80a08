"""The exhaustive decoder's error exponent: the least rate over all rivals of the best subset.

This is proposition 7.2 of the thesis. Each rival's rate (`subset_crossover`) gets proven limits
(`rate_certificate`), and local searches then lower the upper ones (`rate_descent`).
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from exponents.formulas.arithmetic import Array, Scalar, precise
from exponents.topics.divergences.aligned_models import AlignedModel
from exponents.topics.divergences.rounding import NEAR_UNDERFLOW, plain
from exponents.topics.salient.rate_certificate import escape_cost, proven_limits
from exponents.topics.salient.rate_descent import emptying_cost, local_cost, thinning, tying_cost
from exponents.topics.salient.subset_crossover import SubsetPair, tilted

Subset = tuple[int, ...]

#: Limits this close, relatively, have met.
CLOSED = 1e-9
_LEAST_RATE = 1e-26
# Local searches only lower the upper limit, so they can stop after about this long.
_SEARCH_SECONDS = 10.0
# A guess at one descent's seconds: a fixed part, and a part cubic in the number of tilts.
_DESCENT_SECONDS, _CUBIC_SECONDS = 0.005, 3e-8


@dataclass
class RivalLimits:
    """A subset, with limits on the rate at which it overtakes the leader."""

    positions: Subset
    low: float
    high: float
    multiplier: float
    tilts: Array
    #: The rate of the one error that needs no search: an empty cell.
    emptying: float


class BeyondFloats(ArithmeticError):
    """A rival's rate is too small for the solvers, whose sums round at about 1e-32."""

    def __init__(self, rival: Subset) -> None:
        self.rival = rival


def rival_rates(
    p: AlignedModel, q: AlignedModel, leader: Subset, rivals: Iterable[Subset]
) -> list[RivalLimits]:
    """Each rival's limits. They are made tight only where that can change the least of them."""
    found, best = [], np.inf
    for positions in rivals:
        pair = _subset_pair(p, q, leader, positions)
        margins = tilted(*pair, pair.untilted()).margins
        if not (emptying := emptying_cost(pair, margins)) > _LEAST_RATE:
            raise BeyondFloats(positions)
        limits = proven_limits(pair, margins, 2 * best)
        rival = RivalLimits(positions, *limits, emptying)
        rival.high = min(rival.high, rival.emptying, tying_cost(pair))
        if (best := min(best, rival.high)) < _LEAST_RATE:
            raise BeyondFloats(positions)
        found.append(rival)
    seconds = 0.0
    for rival in sorted(found, key=lambda rival: rival.low):
        if rival.low >= best * (1 - CLOSED) or seconds > _SEARCH_SECONDS:
            break
        seconds += _lower_high(_subset_pair(p, q, leader, rival.positions), rival, best)
        best = min(best, rival.high)
    return found


def _subset_pair(p: AlignedModel, q: AlignedModel, leader: Subset, rival: Subset) -> SubsetPair:
    union = sorted({*leader, *rival})
    axes = ([union.index(node) for node in subset] for subset in (leader, rival))
    tables = [model.table(union).copy() for model in (p, q)]
    for table, model in zip(tables, (p, q), strict=True):
        if table.min() < NEAR_UNDERFLOW:
            # A cell that has underflowed is kept possible, at a chance too small to change a rate.
            possible = model.log_table(union) > -np.inf
            np.maximum(table, NEAR_UNDERFLOW, out=table, where=possible)
    return SubsetPair.of(tables[0], tables[1], *axes)


def _lower_high(pair: SubsetPair, rival: RivalLimits, best: float) -> float:
    """Descend from the last stationary point, and from each cheap way out of the convex set.

    Returns a guess at the time taken.
    """
    margins = tilted(*pair, pair.untilted()).margins
    ratio = 1 / max(rival.multiplier, 1e-300) - 1
    p, q = margins
    ways = [(escape_cost(p[i], q[i], ratio), i) for i in range(pair.split, len(p))]
    unit, each = min(best, 1.0), _DESCENT_SECONDS + _CUBIC_SECONDS * margins.size**3
    rival.high, seconds = min(rival.high, local_cost(pair, rival.tilts, unit)), each
    for cost, slot in sorted(ways):
        if cost >= min(best, rival.high) or seconds > _SEARCH_SECONDS:
            break
        if (start := thinning(pair, slot)) is not None:
            rival.high = min(rival.high, tilted(*pair, start).cost, local_cost(pair, start, unit))
            seconds += each
    return seconds


def unresolved_rate(
    p: AlignedModel, q: AlignedModel, leader: Subset, rival: Subset
) -> tuple[Scalar, Scalar]:
    """Where floats cannot hold the problem: the rate to second order, and a proven upper limit.

    The first is ``lead^2 / (2 V)``, where ``V / n`` is the variance of the empirical lead. The
    second is the cost of making the two tables equal, or of emptying a cell of the rival.
    """
    xp = precise(2 * max(p.model.resolving_digits, q.model.resolving_digits))
    union = sorted({*leader, *rival})
    first, second = p.table(union, xp), q.table(union, xp)
    upper = -2 * xp.log(xp.sqrt(first * second).sum())
    logs = ratios = first * 0
    for subset, sign in (leader, 1), (rival, -1):
        others = tuple(axis for axis, node in enumerate(union) if node not in subset)
        ours, theirs = first.sum(others, keepdims=True), second.sum(others, keepdims=True)
        ratio = ours / np.where(theirs == 0, 1, theirs)
        logs, ratios = logs + xp.log(np.where(ratio == 0, 1, ratio)) * sign, ratios + ratio * sign
    upper = min(upper, -xp.log1p(-theirs[np.asarray(ours != 0)].min()))
    lead = (first * logs).sum()
    variance = (first * (logs - lead) ** 2).sum() + (second * ratios**2).sum()
    return plain(min(lead**2 / (2 * variance), upper)), plain(upper)
