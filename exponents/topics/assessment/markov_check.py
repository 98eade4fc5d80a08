"""Test a fitted tree's claim that a node on the path between two others separates them."""

import numpy as np

from exponents.data.dataset import Dataset
from exponents.formulas.arithmetic import Array
from exponents.formulas.information import (
    gaussian_information,
    squared_partial_correlation,
    table_information,
)
from exponents.learning.correlations import NEARLY_ONE
from exponents.learning.thresholds import chance_information
from exponents.models.forest import Forest
from exponents.runtime.checks import MAX_TABLE_CELLS

#: The chance that rows from a tree with these edges fail the check.
LEVEL = 1e-4
# Three columns need this many rows for a partial correlation to have any freedom to speak of.
_FEWEST_ROWS = 5
# A residual variance below this is rounding.
_COPY = 1e-12


def worst_violation(
    dataset: Dataset, forest: Forest, links: Array
) -> tuple[list[int], float] | None:
    """Positions ``[u, v, between]`` and ``I(u; v | between)``, if that is far beyond chance.

    Each of ``links`` is a pair that the forest connects, but not by an edge.
    """
    present, worth = dataset.present, dataset.sample_worth
    weights = np.ones(dataset.rows) if dataset.weights is None else dataset.weights * worth
    worst, found = 1.0, None
    for u, v in links.tolist():
        path = forest.path(u, v)
        assert path is not None
        triple = [u, v, path[len(path) // 2]]
        held = present[triple].all(0)
        columns, counts = dataset.columns[triple].compress(held, 1), weights[held]
        if dataset.is_gaussian:
            information = _partial_information(columns, counts)
            chance = chance_information(counts.sum() - 1, LEVEL / len(links), None)
        else:
            rows, across, strata = sizes = dataset.sizes[triple]
            information = _conditional_information(columns, counts, sizes)
            chance = chance_information(counts.sum(), LEVEL / len(links), (rows, across), strata)
        if information / chance > worst:
            worst, found = information / float(chance), (triple, information)
    return found


def _conditional_information(codes: Array, counts: Array, sizes: Array) -> float:
    if not len(counts) or sizes.prod() > MAX_TABLE_CELLS:
        return 0.0
    table = np.bincount(np.ravel_multi_index(tuple(codes), sizes), counts, sizes.prod())
    return table_information(table.reshape(sizes) / table.sum(), np)


def _partial_information(values: Array, counts: Array) -> float:
    """It is scaled down where heavy tails make the partial correlation noisier than normal."""
    if len(counts) < _FEWEST_ROWS or not np.ptp(values, axis=1).all():
        return 0.0
    shares = counts / counts.sum()
    values = values - (values @ shares)[:, None]
    values /= np.abs(values).max(1, keepdims=True)  # So that the squares stay within floats.
    values /= np.sqrt(values**2 @ shares)[:, None]
    residuals = values[:2] - ((values[:2] * values[2]) @ shares)[:, None] * values[2]
    variances = residuals**2 @ shares
    if variances.min() < _COPY:  # One end is a copy of the node between.
        return 0.0
    squared = min(squared_partial_correlation((values * shares) @ values.T), NEARLY_ONE**2)
    inflation = (residuals**2).prod(0) @ shares / variances.prod() / (1 + 2 * squared)
    return float(gaussian_information(squared, np) / max(1, inflation))
