"""The statistics of a data set's pairs of variables, computed when they are asked for."""

from typing import Any

from exponents.data.dataset import Dataset
from exponents.learning.correlations import Correlations
from exponents.learning.counts import BitCounts, RowCounts, WeightedCounts

# With k states a pair costs k^2 / 512 vector steps a sample as bits, and one slow step as rows.
_MOST_STATES_AS_BITS = 24
_MOST_STATES_AS_PRODUCTS = 5
# Whole weights up to this mean are counted as repeated rows.
_MOST_REPEATS = 8


def pair_statistics(dataset: Dataset) -> Any:
    """`Correlations` for Gaussian data, and for discrete data the fastest kind of `Counts`."""
    if dataset.is_gaussian:
        return Correlations(dataset)
    sizes, weights = dataset.sizes, dataset.weights
    repeats = weights is None or (
        dataset.total <= _MOST_REPEATS * dataset.rows and (weights == weights.round()).all()
    )
    if repeats and sizes.sum() <= _MOST_STATES_AS_BITS * len(sizes):
        return BitCounts(dataset)
    products = 1 < sizes.max() <= _MOST_STATES_AS_PRODUCTS
    return WeightedCounts(dataset) if products else RowCounts(dataset)
