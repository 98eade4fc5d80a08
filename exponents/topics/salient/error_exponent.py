"""The least rate over all rivals of the leading subset."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.topics.divergences.aligned_models import Side
from exponents.topics.salient.rate_certificate import escape_cost, proven_limits
from exponents.topics.salient.rate_descent import emptying_cost, local_cost, thinning, tying_cost
from exponents.topics.salient.subset_crossover import Duel, tilted

Subset = tuple[int, ...]

#: Limits this close, relatively, have met.
CLOSED = 1e-9
# Local searches only lower the upper limit, so they can stop after about this long.
_SEARCH_SECONDS = 10.0


@dataclass
class Rival:
    """A subset, with limits on the rate at which it overtakes the leader."""

    positions: Subset
    low: float
    high: float
    multiplier: float
    tilts: Array
    #: The rate of the one error that needs no search: an empty cell.
    emptying: float


def rival_rates(p: Side, q: Side, leader: Subset, rivals: Iterable[Subset]) -> list[Rival]:
    """Each rival's limits. They are made tight only where that can change the least of them."""
    found, best = [], np.inf
    for positions in rivals:
        duel = _duel(p, q, leader, positions)
        margins = tilted(*duel, duel.untilted()).margins
        limits = proven_limits(*duel, margins, 2 * best)
        rival = Rival(positions, *limits, emptying_cost(duel, margins))
        rival.high = min(rival.high, rival.emptying, tying_cost(duel))
        best = min(best, rival.high)
        found.append(rival)
    seconds = 0.0
    for rival in sorted(found, key=lambda rival: rival.low):
        if rival.low >= best * (1 - CLOSED) or seconds > _SEARCH_SECONDS:
            break
        seconds += _lower_high(_duel(p, q, leader, rival.positions), rival, best)
        best = min(best, rival.high)
    return found


def _duel(p: Side, q: Side, leader: Subset, rival: Subset) -> Duel:
    union = sorted({*leader, *rival})
    axes = ([union.index(node) for node in subset] for subset in (leader, rival))
    return Duel.of(p.table(union), q.table(union), *axes)


def _lower_high(duel: Duel, rival: Rival, best: float) -> float:
    """Descend from the last stationary point, and from each cheap way out of the convex set.

    Returns a guess at the time taken.
    """
    margins = tilted(*duel, duel.untilted()).margins
    ratio = 1 / max(rival.multiplier, 1e-300) - 1
    p, q = margins
    ways = [(escape_cost(p[i], q[i], ratio), i) for i in range(duel.split, len(p))]
    unit, each = min(best, 1.0), 0.005 + 3e-8 * margins.size**3
    rival.high, seconds = min(rival.high, local_cost(duel, rival.tilts, unit)), each
    for cost, slot in sorted(ways):
        if cost >= min(best, rival.high) or seconds > _SEARCH_SECONDS:
            break
        if (start := thinning(duel, slot)) is not None:
            rival.high = min(rival.high, tilted(*duel, start).cost, local_cost(duel, start, unit))
            seconds += each
    return seconds
