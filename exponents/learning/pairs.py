"""The statistics of a data set's pairs of variables, computed when they are asked for."""

from exponents.data.dataset import Dataset
from exponents.learning.correlations import Correlations
from exponents.learning.counts import BitCounts, Counts, RowCounts, WeightedCounts

# With k states a pair costs k^2 / 512 vector steps a sample as bits, and one slow step as rows.
_MOST_STATES_AS_BITS = 24
# As products it costs k^2 / 20 steps a sample, which passes that of rows after this many.
_MOST_STATES_AS_PRODUCTS = 5
# Whole weights up to this mean are counted as repeated rows.
_MOST_REPEATS = 8


def pair_statistics(dataset: Dataset) -> Counts | Correlations:
    """`Correlations` for Gaussian data, and `Counts` for discrete data."""
    return Correlations(dataset) if dataset.is_gaussian else pair_counts(dataset)


def pair_counts(dataset: Dataset) -> Counts:
    """The fastest kind of `Counts` for discrete data."""
    sizes, weights = dataset.sizes, dataset.weights
    repeats = weights is None or (
        dataset.total <= _MOST_REPEATS * dataset.rows and (weights == weights.round()).all()
    )
    if repeats and sizes.sum() <= _MOST_STATES_AS_BITS * len(sizes):
        return BitCounts(dataset)
    products = 1 < sizes.max() <= _MOST_STATES_AS_PRODUCTS
    return WeightedCounts(dataset) if products else RowCounts(dataset)
