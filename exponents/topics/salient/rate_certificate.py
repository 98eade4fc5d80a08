"""Proven limits on the rate of a duel.

The Lagrangian ``L = cost + t * lead`` is convex on the convex set where no cell of the rival has
``P' / Q'`` above ``1 / t - 1``. A stationary point inside that set is the least ``L`` there, and
leaving the set costs at least what one cell's two binomials do. So

    J >= min(L at the stationary point, the cheapest way out),

with equality where the stationary point has no lead left and is the smaller of the two.
"""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import kernel
from exponents.topics.salient.subset_crossover import tilted

_MOST_STEPS = 400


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
        if change < 2e-14:
            return True
    return False


@kernel
def proven_limits(
    tables: Array, slots: Array, split: int, start: Array, enough: float
) -> tuple[float, float, float, Array]:
    """A lower and an upper limit, by bisection on ``t``, which ends once the lower is ``enough``.

    ``start`` holds the untilted margins. Also returns the last ``t`` below the crossing, and its
    tilts. The upper limit is infinite if no point without a lead was met.
    """
    lower, upper, low, most = 0.0, np.inf, 0.0, 1.0
    kept, kept_tilts, tilts = np.empty(start.shape[1]), np.zeros(start.shape), np.zeros(start.shape)
    for slot in range(len(kept)):
        kept[slot] = start[0, slot] / start[1, slot]
        most = max(most, kept[slot] * (slot >= split))
    high = 1 / (1 + most)
    for _ in range(100):
        t, ratios, rising = (low + high) / 2, kept.copy(), False
        if _settle(tables, slots, split, t, ratios, tilts):
            point, way_out = tilted(tables, slots, split, tilts), np.inf
            for slot in range(split, len(kept)):
                way_out = min(way_out, escape_cost(start[0, slot], start[1, slot], 1 / t - 1))
            inside = point.cost + t * point.lead
            lower, rising = max(lower, min(inside, way_out)), point.lead > 0 and inside < way_out
            upper = min(upper, point.cost if point.lead <= 0 else np.inf)
        if rising:
            low, kept, kept_tilts = t, ratios, tilts.copy()
        else:
            high = t
        closing = upper <= lower * (1 + 1e-3)
        if lower >= min(enough, upper * (1 - 1e-12)) or (high - low < 1e-6 * high and not closing):
            break
    return lower, upper, low, kept_tilts
