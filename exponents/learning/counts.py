"""The pair statistics of discrete data: contingency tables, counted in one of three ways.

`BitCounts` intersects planes of bits, `WeightedCounts` multiplies matrices of marks, and
`RowCounts` goes through the rows. `pairs.pair_counts` picks the fastest.
"""

import abc
from functools import cached_property

import numpy as np

from exponents.data.dataset import Dataset
from exponents.data.pieces import pieces
from exponents.formulas.arithmetic import Array
from exponents.formulas.information import count_informations, flat_informations
from exponents.learning import count_kernels
from exponents.learning.bits import as_panels, overlaps, pack_states
from exponents.learning.count_entropy import MOST_TABULATED, entropy_table
from exponents.learning.statistics import CELLS_AT_ONCE, PairStatistics, as_links

# Products of marks are summed over this many samples at a time, which stay in the cache.
_SAMPLES_AT_ONCE = 512
# The screen's floors are renewed after at most this many rows.
_SCREENED_ROWS = 4096
# Sums in any order agree to about 45 bits, so this many are compared.
_COMPARED_BITS = 40
# Rounding alone gives an independent pair about 1e-32 nats.
_LEAST_INFORMATION = 1e-28
_NANOSECONDS_A_LOGARITHM = 10
# Products of matrices and of bit planes take about this many samples in a nanosecond.
_PRODUCT_SAMPLES, _PLANE_SAMPLES = 20, 256
# Past this many samples the screen's products leave 32 bits, and counting is all the cost anyway.
_MOST_SCREENED_SAMPLES = 2**15


class Counts(PairStatistics):
    """Contingency tables of pairs, and their informations."""

    @abc.abstractmethod
    def _fill_tables(self, links: Array, flat: Array) -> None: ...

    @property
    @abc.abstractmethod
    def _counting_cost(self) -> float:
        """Roughly the nanoseconds that `_fill_tables` takes for a link."""

    @cached_property
    def _mean_cells(self) -> float:
        return (int(self.dataset.sizes.sum()) / len(self.dataset.sizes)) ** 2

    @property
    def pair_cost(self) -> float:
        return self._counting_cost + _NANOSECONDS_A_LOGARITHM * self._mean_cells

    @cached_property
    def alphabets(self) -> Array:
        return self._states_seen()

    def _states_seen(self) -> Array:
        weights = self.dataset.weights
        counts = (np.bincount(codes + np.int16(1), weights)[1:] for codes in self.dataset.columns)
        return np.fromiter(map(np.count_nonzero, counts), np.int64)

    def tables(self, links: Array) -> tuple[Array, Array]:
        """``flat, offsets``: link ``i``'s table, row by row, starts at ``flat[offsets[i]]``."""
        links = as_links(links)
        offsets = np.zeros(len(links) + 1, np.int64)
        self._cells(links).cumsum(out=offsets[1:])
        flat = np.zeros(offsets[-1])
        for some in pieces(len(links), self._counting_cost):
            self._fill_tables(links[some], flat[offsets[some.start] : offsets[some.stop]])
        return flat, offsets

    def _cells(self, links: Array) -> Array:
        return self.dataset.sizes[links[:, 0]] * self.dataset.sizes[links[:, 1]]

    def informations(self, links: Array) -> Array:
        links, sizes = as_links(links), self.dataset.sizes
        informations = np.empty(len(links))
        for some in pieces(len(links), self._cells(links).max(initial=1), CELLS_AT_ONCE):
            u, v = links[some].T
            informations[some] = flat_informations(self.tables(links[some])[0], sizes[u], sizes[v])
        return informations

    def strengths(self, rows: Array, lanes: Array) -> Array:
        first, second = np.indices((len(rows), len(lanes))).reshape(2, -1)
        if rows is lanes:
            first, second = first[first < second], second[first < second]
        strengths = np.zeros((len(rows), len(lanes)))
        links = np.column_stack([rows[first], lanes[second]])
        strengths[first, second] = _rounded(self.informations(links))
        return strengths + strengths.T if rows is lanes else strengths

    def rows(self, links: Array) -> Array:
        if not self.dataset.has_gaps:
            return np.full(len(links), float(self.dataset.total))
        flat, offsets = self.tables(links)
        return np.add.reduceat(flat, offsets[:-1])


class RowCounts(Counts):
    """Counts taken one sample at a time, for many states."""

    @property
    def _counting_cost(self) -> float:
        return self.dataset.rows

    def _fill_tables(self, links: Array, flat: Array) -> None:
        dataset = self.dataset
        count_kernels.row_tables(dataset.columns, dataset.row_weights, dataset.sizes, links, flat)


class WeightedCounts(RowCounts):
    """Weighted counts of few states, where all pairs of two lists are one matrix product."""

    @property
    def pair_cost(self) -> float:
        a_cell = self.dataset.rows / _PRODUCT_SAMPLES + _NANOSECONDS_A_LOGARITHM
        return a_cell * float(self.dataset.sizes.max()) ** 2

    def tables(self, links: Array) -> tuple[Array, Array]:
        links, sizes = as_links(links), self.dataset.sizes
        # The product counts every pair, so it pays only for most pairs and very few states.
        if 4 * len(links) < len(sizes) ** 2 + 16 * len(sizes) or sizes.max() > 3:
            return super().tables(links)
        nodes, (u, v) = np.arange(len(sizes)), links.T
        held = np.arange(sizes.max()) < sizes[:, None]
        cells = self._padded_tables(nodes, nodes)[u, v][held[u, :, None] & held[v, None]]
        return np.maximum(cells, 0), np.append(0, self._cells(links).cumsum())

    def strengths(self, rows: Array, lanes: Array) -> Array:
        return _rounded(count_informations(self._padded_tables(rows, lanes)))

    def _padded_tables(self, rows: Array, lanes: Array) -> Array:
        dataset, size = self.dataset, int(self.dataset.sizes.max())
        # Without gaps, the counts of state 0 are what the other states leave of the margins.
        states = np.arange(0 if dataset.has_gaps else 1, size, dtype=np.int8)[:, None]
        products = np.zeros((len(rows) * len(states), len(lanes) * len(states)))
        for start in range(0, dataset.rows, _SAMPLES_AT_ONCE):
            some = slice(start, start + _SAMPLES_AT_ONCE)
            roots = np.sqrt(self.dataset.row_weights[some])
            x = _marks(dataset.columns[rows, some], states, roots)
            y = x if rows is lanes else _marks(dataset.columns[lanes, some], states, roots)
            products += x @ y.T
        tables = np.zeros((len(rows), len(lanes), size, size))
        counted = products.reshape(len(rows), len(states), len(lanes), len(states))
        tables[..., size - len(states) :, size - len(states) :] = counted.swapaxes(1, 2)
        if not dataset.has_gaps:
            down, across = self._margins[rows, None], self._margins[lanes]
            tables[..., 0, 1:] = across[:, 1:] - np.einsum("uavb->uvb", counted)
            tables[..., 0] = down - np.einsum("uvab->uva", tables)
        return tables

    def stretch(self, done: int) -> int:
        return super().stretch(done) * 2 // int(self.dataset.sizes.max())

    @cached_property
    def _margins(self) -> Array:
        columns, size = self.dataset.columns, self.dataset.sizes.max()
        return np.array([np.bincount(column, self.dataset.row_weights, size) for column in columns])


def _marks(columns: Array, states: Array, values: Array) -> Array:
    """A row for each state of each column: ``values`` where the column has it, else 0."""
    return (columns[:, None] == states).reshape(-1, len(values)) * values


def _rounded(informations: Array) -> Array:
    """Without the last digits, so that the order of a sum does not break a tie."""
    fractions, exponents = np.frexp(np.where(informations < _LEAST_INFORMATION, 0, informations))
    rounded = np.ldexp(np.rint(np.ldexp(fractions, _COMPARED_BITS)), exponents - _COMPARED_BITS)
    return np.where(np.isnan(rounded), -np.inf, rounded)


class BitCounts(Counts):
    """Counts from one plane of bits a state, for few states. Weights must be whole."""

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        self._starts = dataset.sizes.cumsum() - dataset.sizes
        columns = dataset.columns
        if dataset.weights is not None:
            columns = columns.repeat(dataset.weights.astype(np.int64), axis=1)
        self._samples, self._planes = columns.shape[1], pack_states(columns, dataset.sizes)
        counted = self._planes
        if dataset.has_gaps:  # The plane of state 0 gives way to one of all samples present.
            counted = counted.copy()
            counted[self._starts] = np.bitwise_or.reduceat(counted, self._starts)
        self._halves = counted.view(np.uint32)
        self._totals = np.bitwise_count(counted).sum(1, dtype=np.int32)

    def _fill_tables(self, links: Array, flat: Array) -> None:
        count_kernels.plane_tables(self._planes, self._starts, self.dataset.sizes, links, flat)

    @property
    def _counting_cost(self) -> float:
        return self._mean_cells * self._planes.shape[1]

    @property
    def pair_cost(self) -> float:
        if self._samples > MOST_TABULATED:
            return super().pair_cost
        return self._mean_cells * (self._samples / _PLANE_SAMPLES + 1)

    def _states_seen(self) -> Array:
        return np.add.reduceat(self._planes.any(1), self._starts, dtype=np.int64)

    def row_tile(self, rows: Array, lanes: Array) -> Array:
        if not self.dataset.has_gaps:
            return np.full((len(rows), len(lanes)), self._samples)
        return overlaps(self._halves[self._starts[rows]], self._halves[self._starts[lanes]])

    def strengths(self, rows: Array, lanes: Array) -> Array:
        if self._samples > MOST_TABULATED:
            return super().strengths(rows, lanes)
        sizes, gaps = self.dataset.sizes, self.dataset.has_gaps
        states = np.arange(sizes.max())
        places = np.argsort(-sizes[lanes], kind="stable")
        lanes = lanes[places]
        held = states[:, None] < sizes[lanes]
        lane_planes, widths = (states[:, None] + self._starts[lanes])[held], held.sum(1)
        margins = self._totals[lane_planes]
        if not gaps:
            margins[: len(lanes)] = self._samples
            lane_planes, states = lane_planes[len(lanes) :], states[1:]
        row_planes = (self._starts[rows, None] + states)[states < sizes[rows, None]]
        panels = as_panels(self._halves, lane_planes)
        return count_kernels.plane_informations(
            self._halves, self._totals, row_planes, sizes[rows],
            panels, margins, widths, places, *self._terms, gaps,
        )  # fmt: skip

    def stretch(self, done: int) -> int:
        if self._moments is None:
            return super().stretch(done)
        # Floors rise fast at first, so the first stretches are short.
        return min(2 * done + 64, _SCREENED_ROWS)

    def candidates(self, rows: Array, lanes: Array, floors: Array) -> tuple[Array, Array]:
        if self._moments is None:
            return super().candidates(rows, lanes, floors)
        # The floors are lowered by more than single precision can lose.
        floors = (floors * (1 - 1e-4) - 1e-10).astype(np.float32)
        return count_kernels.binary_candidates(
            self._halves.take(self._starts[rows] + 1, 0),
            np.arange(len(rows)),
            as_panels(self._halves, self._starts[lanes] + 1),
            np.ascontiguousarray(self._moments.take(rows, 0).T),
            np.ascontiguousarray(self._moments.take(lanes, 0).T),
            floors,
            *self._terms,
        )

    @cached_property
    def _terms(self) -> tuple[Array, float]:
        """``k log k`` as integers, which add alike in any order, and their unit."""
        table, scale = entropy_table(self._samples)
        return table, 1 / scale

    @cached_property
    def _moments(self) -> Array | None:
        """What `binary_candidates` needs of each variable, or None where it does not apply."""
        dataset, n = self.dataset, self._samples
        if dataset.has_gaps or dataset.sizes.max() > 2 or n > _MOST_SCREENED_SAMPLES:
            return None
        ones = n - self._totals[self._starts].astype(float)
        scales = 1 / np.sqrt(np.maximum(ones * (n - ones), 1))
        skews = (n - 2 * ones) * scales
        return np.column_stack([ones, scales, skews, 1 + skews**2]).astype(np.float32)
