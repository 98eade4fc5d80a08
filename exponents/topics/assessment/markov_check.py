"""Test a fitted tree's claim that a node on the path between two others separates them."""

import numpy as np

from exponents.data.dataset import Dataset
from exponents.data.pieces import pieces
from exponents.formulas.arithmetic import Array
from exponents.formulas.information import (
    gaussian_information,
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
# Below these shares of the variance and of the greatest square, a variance is rounding.
_COPY, _CONSTANT = 1e-12, 1e-28
# So many values stay in the processor's cache.
_CELLS_AT_ONCE = 2**16


def worst_violation(
    dataset: Dataset, forest: Forest, links: Array
) -> tuple[list[int], float] | None:
    """Positions ``[u, v, between]`` and ``I(u; v | between)``, if that is far beyond chance.

    Each of ``links`` is a pair that the forest connects, but not by an edge.
    """
    paths = (forest.path(u, v) or [] for u, v in links.tolist())
    triples = np.array([[path[0], path[-1], path[len(path) // 2]] for path in paths], dtype=int)
    if not len(triples):
        return None
    weights, present = dataset.row_weights * dataset.sample_worth, dataset.present
    informations, samples = np.empty((2, len(triples)))
    for some in pieces(len(triples), 3 * dataset.rows, _CELLS_AT_ONCE):
        columns, counts = dataset.columns[triples[some]], present[triples[some]].all(1) * weights
        samples[some] = counts.sum(1)
        if dataset.is_gaussian:
            informations[some] = _partial_informations(columns, counts)
        else:
            sizes = dataset.sizes[triples[some]]
            informations[some] = list(map(_conditional_information, columns, counts, sizes))
    if dataset.is_gaussian:
        chance = chance_information(samples - 1, LEVEL / len(links), None)
    else:
        rows, across, strata = dataset.sizes[triples.T]
        chance = chance_information(samples, LEVEL / len(links), (rows, across), strata)
    worst = np.argmax(informations / chance)
    if informations[worst] <= chance[worst]:
        return None
    return triples[worst].tolist(), float(informations[worst])


def _conditional_information(codes: Array, counts: Array, sizes: Array) -> float:
    if not counts.any() or sizes.prod() > MAX_TABLE_CELLS:
        return 0.0
    table = np.bincount(
        np.ravel_multi_index(tuple(codes), sizes, mode="clip"), counts, sizes.prod()
    )
    return table_information(table.reshape(sizes) / table.sum(), np)


def _partial_informations(values: Array, counts: Array) -> Array:
    """For ``values[triple, node, row]`` and ``counts[triple, row]``, which is 0 at a gap.

    They are scaled down where heavy tails make the partial correlation noisier than normal.
    """

    def mean(terms: Array) -> Array:
        return terms @ shares[:, :, None]

    with np.errstate(divide="ignore", invalid="ignore"):
        shares = counts / counts.sum(1, keepdims=True)
        np.copyto(values, 0, where=(counts == 0)[:, None])
        values /= np.abs(values).max(2, keepdims=True)  # So that the squares stay within floats.
        values -= mean(values)
        spreads = mean(values**2)
        ends, between = values[:, :2], values[:, 2:]
        residuals = ends - mean(ends * between) / spreads[:, 2:] * between
        variances, products = mean(residuals**2), residuals[:, :1] * residuals[:, 1:]
        scales = variances.prod(1, keepdims=True)
        squared = np.minimum(mean(products) ** 2 / scales, NEARLY_ONE**2)
        inflation = mean(products**2) / scales / (1 + 2 * squared)
        informations = (gaussian_information(squared, np) / np.maximum(1, inflation)).ravel()
    # An end may be constant in these rows, or a copy of the node between.
    varies = (variances > _COPY * spreads[:, :2]).all((1, 2)) & (spreads > _CONSTANT).all((1, 2))
    return np.where(varies & (np.count_nonzero(counts, axis=1) >= _FEWEST_ROWS), informations, 0)
