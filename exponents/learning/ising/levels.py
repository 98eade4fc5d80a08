"""Thresholds chosen from the data alone.

A pair's score is ``z = sqrt(2 n I)``. For independent spins it is the size of a standard normal
variable, and for dependent ones it scatters around its true value with about unit variance.
"""

import math

import numpy as np
from scipy.special import ndtri

from exponents.formulas.arithmetic import Array

_LEAST_SCORE = 2.5


def lowest_level(d: int) -> float:
    """The score below which chance alone would outnumber the edges of a sparse graph."""
    return max(_LEAST_SCORE, -ndtri(min(0.5, 2 / d)))


def noise_level(scores: Array, d: int, n: int, drop: float = 0.0) -> float:
    """The score above which a pair is more likely dependent than not.

    ``scores`` are all those above `lowest_level`. The level starts where independent spins give
    any edge with probability ``min(0.01, 10 / n)``, which makes it consistent. It falls to where
    the density of real scores, smoothed from those above it, passes the density due to chance.
    Chance scores are taken to lie ``drop`` below those of a single test.
    """
    pairs = max(1, math.comb(d, 2))
    safe = -ndtri(min(0.01, 10 / n) / (2 * pairs))
    scores = np.sort(scores[scores < safe + 8])
    levels = np.arange(lowest_level(d), safe, 0.05)
    # The two nearest scores may be chance themselves.
    for level, first in zip(levels, np.searchsorted(scores, levels, "right") + 2, strict=True):
        # Both densities are twice these sums.
        pulls = np.exp(-((scores[first:] - level) ** 2) / 2)
        if pulls.sum() > pairs * math.exp(-((level + drop) ** 2) / 2):
            return float(level)
    return float(safe)


def best_cut(values: Array, wanted: Array, floor: float) -> float:
    """The threshold that leaves the fewest ``wanted`` values below it plus others above it.

    It lies halfway across a gap between ``values``, which are all above ``floor``.
    """
    distinct, groups = np.unique(values, return_inverse=True)
    gains = np.bincount(groups, np.where(wanted, 1, -1), len(distinct))[::-1].cumsum()
    kept = int(np.argmax(np.append(0, gains)))
    steps = np.concatenate([[floor], distinct, [2 * values.max(initial=floor)]])[::-1]
    return float(steps[kept : kept + 2].mean())
