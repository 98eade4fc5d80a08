"""Thresholds chosen from the data alone.

A pair's score is ``z = sqrt(2 n I)``. For independent spins it is the size of a standard normal
variable, and for dependent ones it scatters around its true value with about unit variance.
"""

import math

import numpy as np
from scipy.special import ndtri

from exponents.formulas.arithmetic import Array

# Even among a few columns, lower scores are too often chance (about one pair in 80).
_LEAST_SCORE = 2.5
# At the safe level, chance gives any edge this often, or 10 / n times if that is less.
_SAFE_ERROR, _SAFE_ERROR_TIMES_ROWS = 0.01, 10
# A score this far from a level adds less than exp(-32) to the density there.
_REACH = 8
# Scores have unit variance, so finer steps would tell no more.
_LEVEL_STEP = 0.05
# The scores nearest above a level may be chance themselves, so this many are passed over.
_PASSED_OVER = 2
_KERNELS_AT_ONCE = 2**12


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
    safe = -ndtri(min(_SAFE_ERROR, _SAFE_ERROR_TIMES_ROWS / n) / (2 * pairs))
    scores = np.sort(scores[scores < safe + _REACH])
    if len(scores) <= _PASSED_OVER:
        return float(safe)
    levels = np.arange(lowest_level(d), safe, _LEVEL_STEP)
    at_once = max(1, _KERNELS_AT_ONCE // len(scores))
    for start in range(0, len(levels), at_once):
        some = levels[start : start + at_once]
        firsts = np.searchsorted(scores, some, "right")[:, None] + _PASSED_OVER
        # Both densities are twice these sums.
        kernels = np.exp(-np.square(scores - some[:, None]) / 2) * (
            np.arange(len(scores)) >= firsts
        )
        if (passed := kernels.sum(axis=1) > pairs * np.exp(-np.square(some + drop) / 2)).any():
            return float(some[passed.argmax()])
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
