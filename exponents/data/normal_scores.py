"""Normal scores, and the test that says when measurements need them.

A cell's score is the normal quantile of ``rank / (n + 1)`` within its column, where ties share
their mean rank (van der Waerden's scores). If increasing functions of the columns are jointly
Gaussian, the scores have their correlations, and no single row can make or break an edge.
"""

import dataclasses

import numpy as np
from scipy.special import ndtr, ndtri, stdtr

from exponents.data.dataset import Dataset
from exponents.data.pieces import awaited, pieces
from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import kernel, reordering_kernel

#: About the greatest chance that a Gaussian table is taken for something else.
FALSE_ALARMS = 1e-5
# In a long table slight departures are significant too, but they hardly move a correlation.
_LEAST_SKEWNESS, _LEAST_EXCESS_KURTOSIS = 0.5, 1.0
# The laws of skewness and kurtosis below hold from about this many rows.
_FEWEST_FOR_MOMENTS = 20
# So many cells stay in the cache through all the steps.
_CACHED_CELLS = 2**15


def plainly_not_gaussian(dataset: Dataset) -> bool:
    """Whether some column is skewed, or has tails or an outlier that a normal law cannot explain.

    Each row counts once, whatever its weight.
    """
    n, skewness, kurtosis, mean, spread = _moments(dataset.columns, np.ones(dataset.rows))
    large = (np.abs(skewness) > _LEAST_SKEWNESS) | (np.abs(kurtosis - 3) > _LEAST_EXCESS_KURTOSIS)
    large &= (n > 2) & ~dataset.constant
    if not large.any():
        return False
    suspects, farthest = np.flatnonzero(large), []
    for some in pieces(len(suspects), dataset.rows, _CACHED_CELLS):
        deviations = dataset.columns[suspects[some]] - mean[suspects[some], None]
        farthest.append(np.fmax.reduce(np.abs(deviations), 1))
    chances = [_outlier_chance(n[large], np.concatenate(farthest) / spread[large])]
    if (large := large & (n >= _FEWEST_FOR_MOMENTS)).any():
        chances.append(_skewness_chance(n[large], skewness[large]))
        chances.append(_kurtosis_chance(n[large], kurtosis[large]))
    return bool(np.concatenate(chances).min() < FALSE_ALARMS / (3 * len(dataset.nodes)))


def _outlier_chance(n: Array, farthest: Array) -> Array:
    """Grubbs's test: the union bound over rows, each with its exact Student's t."""
    share = np.minimum(farthest**2 / (n - 1), 1 - 1e-15)
    return 2 * n * stdtr(n - 2, -np.sqrt((n - 2) * share / (1 - share)))


def _skewness_chance(n: Array, skewness: Array) -> Array:
    """D'Agostino's test, on both sides."""
    standard = np.abs(skewness) * np.sqrt((n + 1) * (n + 3) / (6 * (n - 2)))
    tails = 3 * (n**2 + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    shape = np.sqrt(2 * (tails - 1)) - 1
    return 2 * ndtr(-np.arcsinh(standard * np.sqrt((shape - 1) / 2)) / np.sqrt(np.log(shape) / 2))


def _kurtosis_chance(n: Array, kurtosis: Array) -> Array:
    """Anscombe and Glynn's test above the mean; below it the normal law, which is cautious."""
    variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    standard = (kurtosis - 3 * (n - 1) / (n + 1)) / np.sqrt(variance)
    skew = 6 * (n**2 - 5 * n + 2) / ((n + 7) * (n + 9))
    skew *= np.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    freedom = 6 + 8 / skew * (2 / skew + np.sqrt(1 + 4 / skew**2))
    root = np.cbrt((1 - 2 / freedom) / (1 + np.abs(standard) * np.sqrt(2 / (freedom - 4))))
    above = (1 - 2 / (9 * freedom) - root) / np.sqrt(2 / (9 * freedom))
    return 2 * ndtr(np.where(standard > 0, -above, standard))


def with_normal_scores(dataset: Dataset) -> Dataset:
    """Each column as its scores, moved to the mean and spread of its measurements.

    A model fitted to them is then in the units of the data.
    """
    raw, weights = dataset.columns, dataset.row_weights
    scores, samples = np.empty_like(raw), weights * dataset.sample_worth
    # Without gaps or weights all columns share their quantiles, one for each half of a rank.
    halves, shared = 2 * dataset.rows + 2, dataset.weights is None and not dataset.has_gaps
    quantiles = ndtri(np.arange(halves) / halves) if shared else None
    for some in pieces(len(raw), dataset.rows, _CACHED_CELLS):
        awaited(_rank_shares, raw[some], awaited(np.argsort, raw[some]), samples, scores[some])
        if quantiles is None:
            ndtri(scores[some], out=scores[some])
        else:
            scores[some] = quantiles[(scores[some] * halves + 0.5).astype(np.int64)]
        mean, scale = _moments(raw[some], weights)[3:, :, None]
        centre, spread = _moments(scores[some], weights)[3:, :, None]
        scores[some] = (scores[some] - centre) * (scale / np.where(spread > 0, spread, 1)) + mean
    scores[dataset.constant] = raw[dataset.constant]
    return dataclasses.replace(dataset, columns=scores, raw_columns=raw)


@kernel
def _rank_shares(columns: Array, orders: Array, samples: Array, shares: Array) -> None:
    """Write ``rank / (n + 1)`` for each cell, where a row stands for its ``samples``."""
    for index in range(len(columns)):
        column, order, share = columns[index], orders[index], shares[index]
        start, below = 0, 0.0
        while start < len(order):
            value, stop, tied = column[order[start]], start + 1, samples[order[start]]
            while stop < len(order) and column[order[stop]] == value:
                tied += samples[order[stop]]
                stop += 1
            for place in range(start, stop):
                share[order[place]] = below + (tied + 1) / 2 if value == value else np.nan
            below += tied if value == value else 0.0
            start = stop
        for row in range(len(share)):
            share[row] /= below + 1


def _moments(columns: Array, weights: Array) -> Array:
    """Rows of total weight, skewness, kurtosis, mean and standard deviation."""
    moments = np.zeros((len(columns), 5))
    for some in pieces(len(columns), columns.itemsize * columns.shape[1]):
        _fill_moments(columns[some], weights, moments[some])
    return moments.T


@reordering_kernel
def _fill_moments(columns: Array, weights: Array, moments: Array) -> None:
    for index in range(len(columns)):
        column, mass, mean = columns[index], 0.0, 0.0
        for i in range(len(column)):
            mass += weights[i] if column[i] == column[i] else 0.0
            mean += weights[i] * column[i] if column[i] == column[i] else 0.0
        mean, size = mean / mass if mass > 0 else 0.0, 0.0
        for i in range(len(column)):
            size += abs(column[i] - mean) if column[i] == column[i] else 0.0
        moments[index, 0], moments[index, 3] = mass, mean
        if size == 0:
            continue
        # Dividing by the size first keeps the powers within the range of floats.
        shrink, second, third, fourth = 1 / size, 0.0, 0.0, 0.0
        for i in range(len(column)):
            x = (column[i] - mean) * shrink if column[i] == column[i] else 0.0
            second += weights[i] * x * x
            third += weights[i] * x * x * x
            fourth += weights[i] * x * x * x * x
        spread = np.sqrt(second / mass)
        moments[index, 1], moments[index, 2] = third / mass / spread**3, fourth / mass / spread**4
        moments[index, 4] = spread * size
