"""The pair statistics of Gaussian data.

Each column is centred and scaled to length 1, so a tile of correlations is one product of
matrices. With gaps, six more products give each pair the means and variances of its own rows.
"""

import functools
import operator
from collections.abc import Callable
from functools import cached_property

import numpy as np

from exponents.data.dataset import Dataset
from exponents.data.pieces import pieces
from exponents.formulas.arithmetic import Array
from exponents.formulas.information import gaussian_information
from exponents.learning.statistics import PairStatistics, as_links
from exponents.runtime.kernels import reordering_kernel

#: The greatest size of a fitted correlation; rounding cannot tell one beyond it from 1.
NEARLY_ONE = 1 - 1e-14
# Adding this and taking it off rounds to 2e-13, so that the order of a sum does not break a tie.
_TIE_OFFSET = 1024.0
# A variance below this share of the mean square is rounding: the shared rows are constant.
_LOST_SPREAD = 1e-13
# The ends of links are copied in pieces that stay in the cache.
_VALUES_AT_ONCE = 2**16
# A product of matrices takes about this many samples in a nanosecond.
_PRODUCT_SAMPLES = 20
# One product over this many cells takes well under a second.
_CELLS_IN_A_PRODUCT = 2**22
# Up to this many variables, all correlations are computed at once and kept.
_MOST_NODES_KEPT = 256

Product = Callable[[Array, Array], Array]


class Correlations(PairStatistics):
    """Means, standard deviations and correlations, all by maximum likelihood."""

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        self._roots = np.sqrt(dataset.row_weights / dataset.total)
        self._units = np.empty_like(dataset.columns)
        self._few_nodes = len(dataset.nodes) <= _MOST_NODES_KEPT
        self.means, self.scales = np.zeros((2, len(dataset.nodes)))
        for some in pieces(len(dataset.nodes), dataset.columns.itemsize * dataset.rows):
            self.means[some], self.scales[some] = _standardise(
                dataset.columns[some], dataset.constant[some], self._roots, self._units[some]
            )

    @cached_property
    def raw(self) -> "Correlations":
        """The same statistics of the measurements, where these are of their normal scores."""
        return Correlations(self.dataset.raw)

    @property
    def pair_cost(self) -> float:
        if self._few_nodes:
            return 1.0
        return (7 if self.dataset.has_gaps else 1) * (self.dataset.rows / _PRODUCT_SAMPLES + 2)

    def _correlate(self, first: Array | slice, second: Array | slice, product: Product) -> Array:
        """Correlations, with NaN where fewer than three rows are in common."""
        width = len(self.means[first]) + len(self.means[second])
        parts = (
            self._sums(first, second, some, product)
            for some in pieces(self.dataset.rows, width, _CELLS_IN_A_PRODUCT)
        )
        sums = functools.reduce(operator.iadd, parts)
        if not self.dataset.has_gaps:
            return sums
        sum_xy, mass, sum_x, sum_y, square_x, square_y, count = sums
        with np.errstate(divide="ignore", invalid="ignore"):
            spread_x, spread_y = square_x - sum_x**2 / mass, square_y - sum_y**2 / mass
            rho = (sum_xy - sum_x * sum_y / mass) / np.sqrt(spread_x * spread_y)
        rho[(spread_x <= _LOST_SPREAD * square_x) | (spread_y <= _LOST_SPREAD * square_y)] = 0
        # Any two points lie on a line.
        rho[count < 3] = np.nan
        return rho

    def _sums(
        self, first: Array | slice, second: Array | slice, samples: slice, product: Product
    ) -> Array:
        """The sum of products over some samples; with gaps, stacked with the other moments."""
        x = self._units[first, samples]
        y = x if first is second else self._units[second, samples]
        if not self.dataset.has_gaps:
            return product(x, y)
        in_x, in_y = self._present(first, samples), self._present(second, samples)
        root_x, root_y = in_x * self._roots[samples], in_y * self._roots[samples]
        factors = (x, y), (root_x, root_y), (x, root_y), (root_x, y), (x * x, in_y), (in_x, y * y)
        return np.array([product(*pair) for pair in (*factors, (in_x, in_y))])

    @cached_property
    def _matrix(self) -> Array:
        if not self._few_nodes:
            return self._whole_matrix(lambda rows, lanes: self._correlate(rows, lanes, _inner))
        every = slice(None)
        return self._correlate(every, every, _inner)

    def _present(self, nodes: Array | slice, samples: slice = slice(None)) -> Array:
        held = ~np.isnan(self.dataset.columns[nodes, samples]) & (self._roots[samples] > 0)
        return held.astype(float)

    def _by_link(self, links: Array, function: Product) -> Array:
        links, values = as_links(links), np.empty(len(links))
        for some in pieces(len(links), self.dataset.rows, _VALUES_AT_ONCE):
            values[some] = function(*links[some].T)
        return values

    def _sizes(self, rows: Array, lanes: Array) -> Array:
        """A tile of absolute correlations."""
        if self._few_nodes:
            sizes = self._matrix.take(rows, 0).take(lanes, 1)
        else:
            sizes = self._correlate(rows, lanes, _inner)
        return np.abs(sizes, out=sizes)

    def strengths(self, rows: Array, lanes: Array) -> Array:
        strengths = self._sizes(rows, lanes)
        strengths += _TIE_OFFSET
        strengths -= _TIE_OFFSET
        return np.fmax(strengths, -np.inf) if self.dataset.has_gaps else strengths

    def correlations(self, links: Array) -> Array:
        """Each link's correlation, strictly between -1 and 1."""
        if self._few_nodes:
            rho = self._matrix[tuple(as_links(links).T)]
        else:
            rho = self._by_link(links, lambda u, v: self._correlate(u, v, np.vecdot))
        return rho.clip(-NEARLY_ONE, NEARLY_ONE)

    def correlation_matrix(self) -> Array:
        matrix = self._matrix.clip(-NEARLY_ONE, NEARLY_ONE)
        np.fill_diagonal(matrix, 1)
        return matrix

    def informations(self, links: Array) -> Array:
        return gaussian_information(self.correlations(links) ** 2, np)

    def information_tile(self, rows: Array, lanes: Array) -> Array:
        strengths = self.strengths(rows, lanes)
        informations = gaussian_information(strengths.clip(0, NEARLY_ONE) ** 2, np)
        return np.where(strengths < 0, strengths, informations)

    def rows(self, links: Array) -> Array:
        if not self.dataset.has_gaps:
            return np.full(len(links), float(self.dataset.total))
        weights = self.dataset.row_weights
        return self._by_link(links, lambda u, v: (self._present(u) * self._present(v)) @ weights)


def _inner(x: Array, y: Array) -> Array:
    # Unlike `np.inner`, this takes slices of rows without copying them.
    return x @ y.T


@reordering_kernel
def _standardise(
    columns: Array, constant: Array, roots: Array, units: Array
) -> tuple[Array, Array]:
    """Means and scales. ``units`` gets each centred, weighted column at length 1; 0 at a gap."""
    means, scales = np.zeros(len(columns)), np.zeros(len(columns))
    for index in range(len(columns)):
        column, unit = columns[index], units[index]
        mass = mean = 0.0
        for i in range(len(column)):
            present = column[i] == column[i]
            mass += roots[i] * roots[i] if present else 0.0
            mean += roots[i] * roots[i] * column[i] if present else 0.0
        mean = mean / mass if mass > 0 else 0.0
        size = 0.0
        for i in range(len(column)):
            unit[i] = roots[i] * (column[i] - mean) if column[i] == column[i] else 0.0
            size += abs(unit[i])
        # Dividing by the size first keeps the squares within the range of floats.
        shrink, length = 0.0 if constant[index] else 1 / size, 0.0
        for i in range(len(unit)):
            unit[i] *= shrink
        for i in range(len(unit)):
            length += unit[i] * unit[i]
        means[index] = mean
        if length > 0:
            scales[index], shrink = size * np.sqrt(length / mass), 1 / np.sqrt(length)
            for i in range(len(unit)):
                unit[i] *= shrink
    return means, scales
