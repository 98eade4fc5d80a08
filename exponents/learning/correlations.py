"""The pair statistics of Gaussian data."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from exponents.data.dataset import Dataset
from exponents.formulas.arithmetic import Array
from exponents.formulas.information import gaussian_information
from exponents.learning.statistics import PairStatistics, as_links
from exponents.runtime.kernels import reordering_kernel

#: The greatest size of a fitted correlation; rounding cannot tell one beyond it from 1.
NEARLY_ONE = 1 - 1e-14
_VALUES_AT_ONCE = 2**16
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
        self.means, self.scales = _standardise(
            dataset.columns, dataset.constant, self._roots, self._units
        )

    def _correlate(self, first: Array | slice, second: Array | slice, product: Product) -> Array:
        """Correlations, with NaN where fewer than three rows are in common."""
        x = self._units[first]
        y = x if first is second else self._units[second]
        if not self.dataset.has_gaps:
            return product(x, y)
        in_x, in_y = self._present(first), self._present(second)
        root_x, root_y = in_x * self._roots, in_y * self._roots
        with np.errstate(divide="ignore", invalid="ignore"):
            mass, sum_x, sum_y = product(root_x, root_y), product(x, root_y), product(root_x, y)
            square_x, square_y = product(x * x, in_y), product(in_x, y * y)
            spread_x, spread_y = square_x - sum_x**2 / mass, square_y - sum_y**2 / mass
            rho = (product(x, y) - sum_x * sum_y / mass) / np.sqrt(spread_x * spread_y)
        rho[(spread_x <= 1e-13 * square_x) | (spread_y <= 1e-13 * square_y)] = 0
        # Any two points lie on a line.
        rho[product(in_x, in_y) < 3] = np.nan
        return rho

    @cached_property
    def _matrix(self) -> Array:
        every = slice(len(self._all_nodes()))
        return self._correlate(every, every, np.inner)

    def _present(self, nodes: Array | slice) -> Array:
        return (~np.isnan(self.dataset.columns[nodes]) & (self._roots > 0)).astype(float)

    def _by_link(self, links: Array, function: Product) -> Array:
        links, step = as_links(links), max(1, _VALUES_AT_ONCE // self.dataset.rows)
        values = np.empty(len(links))
        for start in range(0, len(links), step):
            values[start : start + step] = function(*links[start : start + step].T)
        return values

    def strengths(self, rows: Array, lanes: Array) -> Array:
        if self._few_nodes:
            strengths = self._matrix.take(rows, 0).take(lanes, 1)
        else:
            strengths = self._correlate(rows, lanes, np.inner)
        np.abs(strengths, out=strengths)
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
        return self._as_informations(self.correlations(links))

    def information_tile(self, rows: Array, lanes: Array) -> Array:
        strengths = self.strengths(rows, lanes)
        return np.where(strengths < 0, strengths, self._as_informations(np.maximum(strengths, 0)))

    def _as_informations(self, strengths: Array) -> Array:
        return gaussian_information(np.minimum(strengths, NEARLY_ONE) ** 2, np)

    def rows(self, links: Array) -> Array:
        if not self.dataset.has_gaps:
            return np.full(len(links), float(self.dataset.total))
        weights = self.dataset.row_weights
        return self._by_link(links, lambda u, v: (self._present(u) * self._present(v)) @ weights)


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
