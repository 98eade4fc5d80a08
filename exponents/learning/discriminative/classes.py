"""One class's smoothed distribution: what each edge is worth to it, and its tree on given edges.

Smoothing adds imaginary rows whose columns are independent and spread as in all classes together.
The result is again one distribution, so its pairs agree on their margins, as the objective needs.
"""

import abc
from functools import cached_property

import numpy as np

from exponents.data.dataset import Dataset
from exponents.formulas.arithmetic import Array
from exponents.learning.correlations import Correlations
from exponents.learning.fitting import family_tables, normalised_rows
from exponents.learning.pairs import pair_statistics
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.forest import Forest
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.tree import Tree
from exponents.runtime.checks import within_limit
from exponents.runtime.kernels import kernel

MOST_CELLS = 2**25


class Background:
    """The imaginary rows, which all classes share."""

    def __init__(self, dataset: Dataset, smoothing: float) -> None:
        self.family, self.smoothing, size = dataset.family, smoothing, len(dataset.nodes)
        sizes = dataset.sizes if self.family == "discrete" else np.ones(size, dtype=np.int64)
        #: The numbers that describe all pairs of one class.
        self.cells = int(sizes.sum() ** 2 - sizes @ sizes) // 2
        within_limit(self.cells, MOST_CELLS, "cells in the tables of all pairs of features")
        self.links = np.column_stack(np.triu_indices(size, 1))
        if self.family == "gaussian":
            pooled = Correlations(dataset)
            self.means, self.scales = pooled.means, np.where(pooled.scales > 0, pooled.scales, 1)
        else:
            counts = _state_counts(dataset.columns, dataset.row_weights, sizes)
            self.margins = counts / counts.sum(1, keepdims=True)

    def describe(self, rows: Dataset) -> "ClassDistribution":
        return (GaussianClass if self.family == "gaussian" else DiscreteClass)(rows, self)


class ClassDistribution(abc.ABC):
    """The rows of one class, with the background's added."""

    def __init__(self, rows: Dataset, background: Background) -> None:
        self.rows, self.background, self.pairs = rows, background, pair_statistics(rows)

    @abc.abstractmethod
    def gains(self, rival: "ClassDistribution") -> Array:
        """``(E_p - E_q)[log p_uv / (p_u p_v)]`` for each of the background's links."""

    @abc.abstractmethod
    def tree(self, forest: Forest) -> Tree:
        """The distribution on ``forest`` that has this one's pairs on its edges."""


class DiscreteClass(ClassDistribution):
    def _tables(self, links: Array) -> tuple[Array, Array]:
        flat, offsets = self.pairs.tables(links)
        _smooth(flat, links, self.rows.sizes, self.background.margins, self.background.smoothing)
        return flat, offsets

    @cached_property
    def _all_pairs(self) -> tuple[Array, Array, Array]:
        flat, offsets = self._tables(self.background.links)
        densities = _dependence(flat, self.background.links, self.rows.sizes)
        return flat, np.log(densities, out=densities), offsets

    def gains(self, rival: ClassDistribution) -> Array:
        assert isinstance(rival, DiscreteClass)
        flat, densities, offsets = self._all_pairs
        return _mean_differences(flat, rival._all_pairs[0], densities, offsets)

    def tree(self, forest: Forest) -> Tree:
        rows, parents = self.rows, forest.parents
        cells = family_tables(self._tables, parents, rows.sizes)
        flat = normalised_rows(cells, parents, rows.sizes, 0.0)
        return DiscreteTree.from_arrays(rows.nodes, forest, rows.sizes, flat, rows.states)


class GaussianClass(ClassDistribution):
    def __init__(self, rows: Dataset, background: Background) -> None:
        super().__init__(rows, background)
        seen = rows.present @ rows.row_weights if rows.has_gaps else rows.total
        own = np.sqrt(seen / (seen + background.smoothing)) * self.pairs.scales
        added = np.sqrt(background.smoothing / (seen + background.smoothing)) * background.scales
        self.means = np.where(seen > 0, self.pairs.means, background.means)
        self.scales = np.hypot(own, added)
        kept = own / self.scales
        self.rho = np.nan_to_num(self.pairs.correlation_matrix()) * np.outer(kept, kept)

    def gains(self, rival: ClassDistribution) -> Array:
        assert isinstance(rival, GaussianClass)
        u, v = self.background.links.T
        ratio, shift = rival.scales / self.scales, (rival.means - self.means) / self.scales
        # The rival's second moments, where this class has zero means and unit scales.
        squares, rho = ratio**2 + shift**2, self.rho[u, v]
        products = rival.rho[u, v] * ratio[u] * ratio[v] + shift[u] * shift[v]
        return rho * (rho * (squares[u] + squares[v]) / 2 - products) / ((1 - rho) * (1 + rho))

    def tree(self, forest: Forest) -> Tree:
        rho = np.where(forest.parents < 0, 0, self.rho[np.arange(len(forest)), forest.parents])
        return GaussianTree.from_arrays(self.rows.nodes, forest, rho, self.means, self.scales)


@kernel
def _state_counts(columns: Array, weights: Array, sizes: Array) -> Array:
    """One more than each state's count, so that none is impossible; a row a column."""
    counts = np.zeros((len(sizes), sizes.max() + 1))
    for node in range(len(sizes)):
        column, row = columns[node], counts[node]
        for i in range(len(weights)):
            row[np.uint32(column[i] + 1)] += weights[i]
        for state in range(sizes[node]):
            row[state + 1] += 1
    return counts[:, 1:]


@kernel
def _smooth(flat: Array, links: Array, sizes: Array, margins: Array, smoothing: float) -> None:
    """Turn each link's counts into probabilities, with the imaginary rows added."""
    start = 0
    for link in range(len(links)):
        u, v, total = links[link, 0], links[link, 1], smoothing
        for cell in range(start, start + sizes[u] * sizes[v]):
            total += flat[cell]
        for a in range(sizes[u]):
            for b in range(sizes[v]):
                flat[start] = (flat[start] + smoothing * margins[u, a] * margins[v, b]) / total
                start += 1


@kernel
def _dependence(flat: Array, links: Array, sizes: Array) -> Array:
    """``p_uv / (p_u p_v)`` in each cell of each link's table."""
    ratios, across, start = np.empty(len(flat)), np.empty(sizes.max()), 0
    for link in range(len(links)):
        height, width = sizes[links[link, 0]], sizes[links[link, 1]]
        for b in range(width):
            across[b] = 0.0
            for a in range(height):
                across[b] += flat[start + a * width + b]
        for _ in range(height):
            down = 0.0
            for b in range(width):
                down += flat[start + b]
            for b in range(width):
                ratios[start + b] = flat[start + b] / (down * across[b])
            start += width
    return ratios


@kernel
def _mean_differences(own: Array, rival: Array, values: Array, offsets: Array) -> Array:
    differences = np.zeros(len(offsets) - 1)
    for link in range(len(differences)):
        for cell in range(offsets[link], offsets[link + 1]):
            differences[link] += (own[cell] - rival[cell]) * values[cell]
    return differences
