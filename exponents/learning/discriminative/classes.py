"""One class's smoothed distribution: what each edge gains, and its tree on given edges.

Against a class ``q``, the edge ``uv`` adds ``(E_p - E_q)[log p_uv / (p_u p_v)]`` to the
tree-approximate J-divergence of the class ``p`` (thesis, eq. 6.16).

Smoothing adds imaginary rows whose columns are independent and spread as in all classes together.
The result is again one distribution, so its pairs agree on their margins, as the objective needs.
Every class gets the same share of imaginary rows. The same number would weaken the dependence of
a small class more, and an edge that all classes have would then seem to tell them apart.
"""

import abc
import dataclasses
import math
from collections.abc import Iterable
from functools import cached_property
from typing import Self

import numpy as np

from exponents.data.dataset import Dataset
from exponents.formulas.arithmetic import Array
from exponents.formulas.information import normalised_rows
from exponents.learning.correlations import Correlations
from exponents.learning.counts import Counts
from exponents.learning.fitting import conditional_tables, family_tables
from exponents.learning.pairs import pair_statistics
from exponents.learning.thresholds import chance_information
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.forest import Forest
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.tree import Tree
from exponents.runtime.checks import within_limit
from exponents.runtime.kernels import kernel

MOST_CELLS = 2**25
# Among few features, a pair is beyond chance only if it is this unlikely.
_GREATEST_LEVEL = 0.05
# Terms of a surprisal are rounded to multiples of this, so that they add alike in any order.
_SURPRISAL_STEP = 2.0**-24


def typical_size(classes: Iterable[Dataset]) -> float:
    """The geometric mean of the classes' numbers of samples."""
    return float(np.exp(np.mean(np.log([rows.total for rows in classes]))))


def pooled_rows(classes: list[Dataset]) -> Dataset:
    """The rows of all classes, one class after another."""
    columns = np.concatenate([rows.columns for rows in classes], axis=1)
    weighted = any(rows.weights is not None for rows in classes)
    weights = np.concatenate([rows.row_weights for rows in classes]) if weighted else None
    return dataclasses.replace(classes[0], columns=columns, weights=weights)


class Background(abc.ABC):
    """Independent features, spread as in all classes together: the source of imaginary rows."""

    def __init__(self, dataset: Dataset, smoothing: float, sizes: Array) -> None:
        self.smoothing, self.varies = smoothing, ~dataset.constant
        #: The numbers that describe all pairs of one class.
        self.cells = int(sizes.sum() ** 2 - sizes @ sizes) // 2
        within_limit(self.cells, MOST_CELLS, "cells in the tables of all pairs of features")
        self.links = np.column_stack(np.triu_indices(len(sizes), 1))
        self._sizes = sizes

    @staticmethod
    def of(dataset: Dataset, smoothing: float) -> "Background":
        kind = GaussianBackground if dataset.is_gaussian else DiscreteBackground
        return kind(dataset, smoothing)

    @cached_property
    def chance_totals(self) -> Array:
        """For each link, the ``n I`` that about one of all the pairs would reach by chance."""
        # A pair of measurements has one degree of freedom, like a pair of bits.
        sizes, kinds = np.unique(np.maximum(self._sizes, 2), return_inverse=True)
        level = min(_GREATEST_LEVEL, 1 / max(1, math.comb(int(self.varies.sum()), 2)))
        totals = chance_information(np.array(1.0), level, (sizes[:, None], sizes))
        return totals[tuple(kinds[self.links.T])]

    def surprisals(self, rows: Dataset) -> Array:
        """``-log`` of each row's probability; for measurements, less a constant."""
        return np.rint(self._cell_surprisals(rows) / _SURPRISAL_STEP).sum(0) * _SURPRISAL_STEP

    @abc.abstractmethod
    def _cell_surprisals(self, rows: Dataset) -> Array: ...

    @abc.abstractmethod
    def describe(self, rows: Dataset, typical: float) -> "ClassDistribution":
        """A class with ``smoothing`` imaginary rows for each ``typical`` samples."""


class DiscreteBackground(Background):
    def __init__(self, dataset: Dataset, smoothing: float) -> None:
        super().__init__(dataset, smoothing, dataset.sizes)
        counts = _state_counts(dataset.columns, dataset.row_weights, dataset.sizes.max())
        # One more than each state's count, so that none is impossible.
        self.margins = normalised_rows(counts + (range(counts.shape[1]) < dataset.sizes[:, None]))

    def _cell_surprisals(self, rows: Dataset) -> Array:
        logs = np.zeros((len(self.margins), self.margins.shape[1] + 1))  # The last is a gap's.
        np.log(self.margins, out=logs[:, :-1], where=self.margins > 0)
        return np.array([row[codes] for row, codes in zip(-logs, rows.columns, strict=True)])

    def describe(self, rows: Dataset, typical: float) -> "DiscreteClass":
        return DiscreteClass(rows, self, typical)


class GaussianBackground(Background):
    def __init__(self, dataset: Dataset, smoothing: float) -> None:
        super().__init__(dataset, smoothing, np.ones(len(dataset.nodes), dtype=np.int64))
        pooled = Correlations(dataset)
        self.means, self.scales = pooled.means, np.where(pooled.scales > 0, pooled.scales, 1)

    def _cell_surprisals(self, rows: Dataset) -> Array:
        return np.nan_to_num((rows.columns - self.means[:, None]) / self.scales[:, None]) ** 2 / 2

    def describe(self, rows: Dataset, typical: float) -> "GaussianClass":
        return GaussianClass(rows, self, typical)


class ClassDistribution(abc.ABC):
    """The rows of one class, with the background's added."""

    def __init__(self, rows: Dataset, background: Background, typical: float) -> None:
        self.rows, self.background, self.pairs = rows, background, pair_statistics(rows)
        self.relative_size = rows.total / typical
        self.imaginary_rows = background.smoothing * self.relative_size

    @abc.abstractmethod
    def gains(self, other: Self) -> Array:
        """``(E_p - E_q)[log p_uv / (p_u p_v)]`` for each of the background's links."""

    @abc.abstractmethod
    def tree(self, forest: Forest) -> Tree:
        """The distribution on ``forest`` that has this one's pairs on its edges."""

    @cached_property
    def informations(self) -> Array:
        """Each link's information without the imaginary rows; 0 if it was never seen."""
        return np.nan_to_num(self.pairs.information_matrix()[tuple(self.background.links.T)])

    @cached_property
    def chance_levels(self) -> Array:
        """The information that chance could give each link, with its states and its rows."""
        samples: Array | float = self.rows.total
        if self.rows.has_gaps:
            present = self.rows.present.astype(float)
            samples = (present * self.rows.row_weights @ present.T)[tuple(self.background.links.T)]
        return self.background.chance_totals / np.maximum(samples, 1)

    def g_squared(self, links: Array) -> Array:
        """``2 n I``, the likelihood-ratio statistic for independence, of some links."""
        if not len(links):
            return np.zeros(0)
        return 2 * self.pairs.rows(links) * self.pairs.informations(links)


class DiscreteClass(ClassDistribution):
    background: DiscreteBackground
    pairs: Counts

    @cached_property
    def state_counts(self) -> Array:
        """A row for each feature, padded with zeros."""
        return _state_counts(self.rows.columns, self.rows.row_weights, self.rows.sizes.max())

    @cached_property
    def states_seen(self) -> Array:
        return np.count_nonzero(self.state_counts, axis=1)

    def _tables(self, links: Array) -> tuple[Array, Array]:
        flat, offsets = self.pairs.tables(links)
        _smooth(flat, links, self.rows.sizes, self.background.margins, self.imaginary_rows)
        return flat, offsets

    @cached_property
    def _all_tables(self) -> tuple[Array, Array]:
        return self._tables(self.background.links)

    @cached_property
    def _densities(self) -> Array:
        ratios = _dependence(self._all_tables[0], self.background.links, self.rows.sizes)
        return np.log(ratios, out=ratios)

    def gains(self, other: Self) -> Array:
        flat, offsets = self._all_tables
        return _mean_differences(flat, other._all_tables[0], self._densities, offsets)

    def tree(self, forest: Forest) -> Tree:
        rows, parents = self.rows, forest.parents
        cells = family_tables(self._tables, parents, rows.sizes)
        flat = conditional_tables(cells, parents, rows.sizes, 0.0)
        return DiscreteTree.from_arrays(rows.nodes, forest, rows.sizes, flat, rows.states)


class GaussianClass(ClassDistribution):
    background: GaussianBackground
    pairs: Correlations

    def __init__(self, rows: Dataset, background: GaussianBackground, typical: float) -> None:
        super().__init__(rows, background, typical)
        #: The samples that hold each feature.
        self.seen = seen = rows.present @ rows.row_weights
        own = np.sqrt(seen / (seen + self.imaginary_rows)) * self.pairs.scales
        added = np.sqrt(self.imaginary_rows / (seen + self.imaginary_rows)) * background.scales
        self.means = np.where(seen > 0, self.pairs.means, background.means)
        self.scales = np.hypot(own, added)
        # The share of each feature's standard deviation that its real rows give.
        self._kept = own / self.scales

    @cached_property
    def _all_correlations(self) -> Array:
        u, v = self.background.links.T
        return np.nan_to_num(self.pairs.correlation_matrix()[u, v]) * self._kept[u] * self._kept[v]

    def edge_correlations(self, forest: Forest) -> Array:
        """Each node's correlation with its parent; 0 at a root."""
        rho, links = np.zeros(len(forest)), forest.links
        rho[forest.children] = self.pairs.correlations(links) * self._kept[links].prod(1)
        return np.nan_to_num(rho)

    def gains(self, other: Self) -> Array:
        u, v = self.background.links.T
        ratio, shift = other.scales / self.scales, (other.means - self.means) / self.scales
        # The other's second moments, where this class has zero means and unit scales.
        squares, rho = ratio**2 + shift**2, self._all_correlations
        products = other._all_correlations * ratio[u] * ratio[v] + shift[u] * shift[v]
        return rho * (rho * (squares[u] + squares[v]) / 2 - products) / ((1 - rho) * (1 + rho))

    def tree(self, forest: Forest) -> Tree:
        rho = self.edge_correlations(forest)
        return GaussianTree.from_arrays(self.rows.nodes, forest, rho, self.means, self.scales)


@kernel
def _state_counts(columns: Array, weights: Array, most_states: int) -> Array:
    counts = np.zeros((len(columns), most_states + 1))  # The first is the count of gaps.
    for node in range(len(columns)):
        column, row = columns[node], counts[node]
        for i in range(len(weights)):
            row[np.uint32(column[i] + 1)] += weights[i]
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
def _mean_differences(own: Array, other: Array, values: Array, offsets: Array) -> Array:
    differences = np.zeros(len(offsets) - 1)
    for link in range(len(differences)):
        for cell in range(offsets[link], offsets[link + 1]):
            differences[link] += (own[cell] - other[cell]) * values[cell]
    return differences
