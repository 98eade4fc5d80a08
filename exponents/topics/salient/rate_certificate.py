"""Proven limits on the rate at which a rival subset overtakes the leader (proposition 7.2).

The Lagrangian ``L = cost + t * lead`` is convex on the convex set where no cell of the rival has
``P' / Q'`` above ``1 / t - 1``. A stationary point inside that set is the least ``L`` there, and
leaving the set costs at least what one cell's two binomials do. So

    J >= min(L at the stationary point, the cheapest way out),

with equality where the stationary point has no lead left and is the smaller of the two.
"""

from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import kernel
from exponents.topics.salient.subset_crossover import SubsetPair, tilted

# The fixed-point iteration has converged once no log-ratio moves by more than its rounding.
_MOST_STEPS, _SETTLED = 400, 2e-14
_MOST_TRIES = 100
# A new multiplier stays this share of the interval from its ends, so that both of them move.
_CLEARANCE = 0.02
# Limits this close are worth closing; otherwise the search ends at this relative width.
_NEARLY_CLOSED, _WIDTH = 1e-3, 1e-6


@kernel
def escape_cost(p: float, q: float, ratio: float) -> float:
    """A lower bound, tight to rounding, on the cost of making a cell's ``p' >= ratio * q'``."""
    if p <= 0:
        return np.inf
    low, high = 1e-40, 700.0
    for _ in range(32):
        tilt = np.sqrt(low * high)
        up, down = p * np.exp(tilt), q * np.exp(-ratio * tilt)
        if up * (1 - q + down) < ratio * down * (1 - p + up):
            low = tilt
        else:
            high = tilt
    return -np.log1p(p * np.expm1(low)) - np.log1p(max(q * np.expm1(-ratio * low), -1.0))


@kernel
def _settle(tables: Array, slots: Array, split: int, t: float, ratios: Array, tilts: Array) -> bool:
    """Move ``ratios`` and ``tilts`` to a stationary point; False if none is found in the set."""
    for _ in range(_MOST_STEPS):
        for slot in range(len(ratios)):
            signed = t if slot < split else -t
            tilts[0, slot] = -signed * np.log(ratios[slot]) if ratios[slot] > 0 else 0.0
            tilts[1, slot] = signed * (ratios[slot] - 1)
        margins, change = tilted(tables, slots, split, tilts).margins, 0.0
        for slot in range(len(ratios)):
            if ratios[slot] > 0:
                step = np.log(margins[0, slot] / margins[1, slot] / ratios[slot])
                change = max(change, abs(step))
                # The leader's own term pushes back in proportion to t (1 + ratio).
                ratios[slot] *= np.exp(step / (1 + t * (1 + ratios[slot]) * (slot < split)))
                if slot >= split and not t * (1 + ratios[slot]) <= 1:
                    return False
        if change < _SETTLED:
            return True
    return False


@kernel
def _stationary_point(
    tables: Array, slots: Array, split: int, start: Array, t: float, ratios: Array, tilts: Array
) -> tuple[float, float, float]:
    """Its cost and lead, and the cheapest way out of the convex set; NaN if none is found."""
    if not _settle(tables, slots, split, t, ratios, tilts):
        return np.nan, np.nan, np.nan
    point, way_out = tilted(tables, slots, split, tilts), np.inf
    for slot in range(split, len(ratios)):
        way_out = min(way_out, escape_cost(start[0, slot], start[1, slot], 1 / t - 1))
    return point.cost, point.lead, way_out


class ProvenLimits(NamedTuple):
    """Limits on a rate, and the last multiplier below the crossing, with its tilts."""

    low: float
    #: Infinite if no point without a lead was met.
    high: float
    multiplier: float
    tilts: Array


def proven_limits(pair: SubsetPair, margins: Array, enough: float) -> ProvenLimits:
    """Narrow ``t`` down, until the lower limit is ``enough``. ``margins`` are untilted."""
    lower, upper = 0.0, np.inf
    kept, kept_tilts = margins[0] / margins[1], pair.untilted()
    below, above = 0.0, 1 / (1 + max(1.0, float(kept[pair.split :].max())))
    lead_below = lead_above = np.nan
    for _ in range(_MOST_TRIES):
        t = below + (above - below) * _crossing(lead_below, lead_above)
        ratios, tilts = kept.copy(), np.empty_like(kept_tilts)
        cost, lead, way_out = _stationary_point(*pair, margins, t, ratios, tilts)
        if (inside := cost + t * lead) == inside:
            lower, upper = (
                max(lower, min(inside, way_out)),
                min(upper, cost if lead <= 0 else upper),
            )
        if lead > 0 and inside < way_out:
            below, lead_below, kept, kept_tilts = t, lead, ratios, tilts
        else:
            above, lead_above = t, lead
        stuck = above - below < _WIDTH * above and upper > lower * (1 + _NEARLY_CLOSED)
        if stuck or lower >= min(enough, upper * (1 - 1e-12)):
            break
    return ProvenLimits(lower, upper, below, kept_tilts)


def _crossing(lead_below: float, lead_above: float) -> float:
    """How far along the interval to try next: by the secant if the lead changes sign, else half."""
    if not lead_above <= 0 < lead_below:
        return 0.5
    return min(max(lead_below / (lead_below - lead_above), _CLEARANCE), 1 - _CLEARANCE)
