"""The statistics of a data set's pairs of variables, computed when they are asked for."""

from typing import Any

from exponents.learning.correlations import Correlations
from exponents.learning.counts import BitCounts, RowCounts
from exponents.models.dataset import Dataset

# With k states a pair costs k^2 / 512 vector steps a sample as bits, and one slow step as rows.
_MOST_STATES_AS_BITS = 24


def pair_statistics(dataset: Dataset) -> Any:
    """`Correlations` for Gaussian data, and for discrete data the faster kind of `Counts`."""
    if dataset.family == "gaussian":
        return Correlations(dataset)
    few_states = dataset.sizes.sum() <= _MOST_STATES_AS_BITS * len(dataset.nodes)
    return BitCounts(dataset) if few_states and dataset.weights is None else RowCounts(dataset)
