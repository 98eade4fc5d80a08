"""Rank subsets of real data by the part of their divergence that is not chance.

Empirical divergence is biased upwards, by far more for a subset with many cells or few rows. Its
spread under chance has no simple law, as a nearly empty cell can make it anything. But the
information ``I`` between the group and the subset has one: ``2 n I`` is the G statistic. With ``L``
the level that chance gives ``I``, a subset of divergence ``D`` scores

    D (1 - L / I)  where I > L,    and  I - L  otherwise.

``L`` falls like ``1 / n``, so the ranking tends to that of the true divergences.
"""

import numpy as np
from scipy.special import chdtri

from exponents.data.dataset import Dataset
from exponents.formulas.arithmetic import Array
from exponents.learning.thresholds import chance_information

# The chance that a subset of pure noise passes its level, and that any does. The first is small
# because one such subset with few rows would beat a real but modest difference.
_EACH, _ANY = 1e-4, 0.005


def above_chance(divergences: Array, informations: Array, levels: Array) -> Array:
    """Each subset's score."""
    excess = informations - levels
    with np.errstate(all="ignore"):
        return np.where(excess > 0, divergences * (excess / informations), excess)


def false_alarm_chance(subsets: float) -> float:
    """The chance with which one of so many subsets may pass its level."""
    return min(_EACH, _ANY / subsets)


def alphabets(rows: Dataset) -> Array:
    """The states that each column shows. A constant counts as two, so it gains nothing."""
    shown = (np.count_nonzero(np.bincount(column[column >= 0])) for column in rows.columns)
    return np.maximum(np.fromiter(shown, np.int64, len(rows.nodes)), 2)


def discrete_levels(cells: Array, rows: Array, chance: float) -> Array:
    """For subsets with so many cells and rows."""
    distinct, which = np.unique(cells, return_inverse=True)
    return chance_information(np.ones(1), chance, (np.array(2), distinct))[which] / rows


def tail_factors(rows: Dataset) -> Array:
    """How much each column's kurtosis widens the law of a likelihood ratio for its variance."""
    squares = (rows.columns - np.nanmean(rows.columns, 1, keepdims=True)) ** 2
    squares /= np.nanmean(squares, 1, keepdims=True)
    return np.maximum((np.nanmean(squares**2, 1) - 1) / 2, 1)


def normal_levels(k: int, rows: Array, tails: Array, chance: float) -> Array:
    """For subsets of ``k`` measurements, with ``rows[group, subset]``; NaN with too few rows."""
    # The chi-squared limit has a degree of freedom for each mean and covariance. It is widened
    # by those that the smaller group has spent.
    fewer = rows.min(0)
    spare = np.where(fewer > k + 1, fewer - k - 1, np.nan)
    return chdtri(k * (k + 3) / 2, chance) * tails * fewer / spare / (2 * rows.sum(0))
