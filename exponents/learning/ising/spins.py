"""Two-valued data in any coding, as rows of bits."""

import collections
import dataclasses
from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exponents.data.cells import listed
from exponents.data.columns import TooManyValues
from exponents.data.dataset import Dataset
from exponents.data.reader import read_data
from exponents.formulas.arithmetic import Array
from exponents.formulas.information import count_informations
from exponents.learning.bits import overlaps, pack_states

# So many rows of the matrix of correlations are worked out at a time, to keep copies small.
_MATRIX_ROWS = 256
_WORDS_AT_ONCE = 2**18


class SpinPairCounts(NamedTuple):
    """For pairs of nodes: the rows that hold both, and how often each, and both, are +1 in them.

    The four arrays broadcast.
    """

    rows: Array
    first: Array
    second: Array
    both: Array

    def _spreads(self) -> Array:
        """``rows^2`` times the product of the standard deviations; inf cancels a constant."""
        first, second = (np.sqrt(ups * (self.rows - ups)) for ups in (self.first, self.second))
        return np.where(first > 0, first, np.inf) * np.where(second > 0, second, np.inf)

    def correlations(self) -> Array:
        """Pearson's correlations."""
        return (self.both * self.rows - self.first * self.second) / self._spreads()

    def mean_products(self) -> Array:
        """The means of ``x_u x_v``; 0 for a constant."""
        totals = (self.rows - 2 * self.first) - 2 * self.second + 4.0 * self.both
        return totals / np.where(np.isinf(self._spreads()), np.inf, self.rows)

    def informations(self) -> Array:
        """The empirical mutual informations; 0 without rows."""
        rows, first, second, both = self
        cells = np.stack([rows - first - second + both, second - both, first - both, both], -1)
        return np.nan_to_num(count_informations(cells.reshape(*both.shape, 2, 2)))

    def scores(self) -> Array:
        """``sqrt(2 n I)``, with each pair's own ``n``."""
        return np.sqrt(2 * self.rows * self.informations())


@dataclasses.dataclass(frozen=True, eq=False)
class Spins:
    """``codes`` has one row per node, with 1 for spin +1, 0 for spin -1, and -1 for a gap."""

    codes: Array
    has_gaps: bool = False

    @property
    def d(self) -> int:
        return self.codes.shape[0]

    @property
    def n(self) -> int:
        return self.codes.shape[1]

    @cached_property
    def planes(self) -> Array:
        """Rows ``2 u`` and ``2 u + 1`` have a bit for each sample in which ``u`` is -1 and +1."""
        return pack_states(self.codes, np.full(self.d, 2))

    @cached_property
    def bits(self) -> Array:
        """Where each spin is +1."""
        return np.ascontiguousarray(self.planes[1::2])

    @cached_property
    def _present(self) -> Array:
        return self.planes[0::2] | self.bits

    @cached_property
    def ups(self) -> Array:
        """How often each spin is +1."""
        return _set_bits(self.bits)

    @cached_property
    def filled(self) -> Array:
        """How many rows hold each spin."""
        return _set_bits(self._present) if self.has_gaps else np.full(self.d, float(self.n))

    def tile(self, first: slice, second: slice) -> SpinPairCounts:
        """The counts of each node of one range with each of another."""
        both = overlaps(self.bits[first], self.bits[second])
        if not self.has_gaps:
            rows = np.array(float(self.n))
            return SpinPairCounts(rows, self.ups[first, None], self.ups[second], both)
        up, present = self.bits, self._present
        operands = (present, present), (up, present), (present, up)
        rows, left, right = (overlaps(u[first], v[second]).astype(float) for u, v in operands)
        return SpinPairCounts(rows, left, right, both)

    def counts(self, links: Array) -> SpinPairCounts:
        """The counts of each link."""

        def shared(first: Array, second: Array) -> Array:
            pieces = np.array_split(links, 1 + len(links) * first.shape[1] // _WORDS_AT_ONCE)
            return np.concatenate([_set_bits(first[u] & second[v]) for u, v in map(_ends, pieces)])

        both = shared(self.bits, self.bits)
        if not self.has_gaps:
            left, right = self.ups[links.T]
            return SpinPairCounts(np.full(len(links), float(self.n)), left, right, both)
        up, present = self.bits, self._present
        return SpinPairCounts(
            shared(present, present), shared(up, present), shared(present, up), both
        )

    def row_blocks(self) -> list[slice]:
        """Ranges of nodes, each few enough to `tile` against all others."""
        return [slice(start, start + _MATRIX_ROWS) for start in range(0, self.d, _MATRIX_ROWS)]


def _ends(links: Array) -> tuple[Array, Array]:
    return links[:, 0], links[:, 1]


def _set_bits(planes: Array) -> Array:
    return np.bitwise_count(planes).sum(1, dtype=np.int64).astype(float)


def read_spins(data: object, missing: str) -> tuple[Spins, Dataset]:
    """The spins, and the data set with two labels for each column."""
    try:
        dataset = read_data(data, family="discrete", missing=missing)
    except TooManyValues as error:
        raise ValueError(f"{error.fault}; a spin has two values, so recode it or drop it") from None
    if dataset.is_gaussian:
        raise ValueError("a spin has two values, but these data are measurements")
    if dataset.weights is not None:
        dataset = _repeated_rows(dataset)
    if (dataset.sizes != 2).any():
        dataset = _with_two_labels(dataset)
    codes = np.ascontiguousarray(dataset.columns, dtype=np.int8)
    return Spins(codes, dataset.has_gaps), dataset


def _repeated_rows(dataset: Dataset) -> Dataset:
    """Weighted rows written out, since bits carry no weights."""
    counts = dataset.row_weights.astype(np.int64)
    if (counts != dataset.row_weights).any():
        raise ValueError("cmit and corr_thres count rows, so their weights must be whole numbers")
    return dataset.with_weights(None).take(np.arange(dataset.rows).repeat(counts))


def _with_two_labels(dataset: Dataset) -> Dataset:
    """Drop the categories that never occur, and give a constant the label that it lacks."""
    columns, labels = dataset.columns.copy(), list(dataset.labels)
    usual = [two for two, _ in collections.Counter(labels).most_common() if len(two) == 2]
    for position in np.flatnonzero(dataset.sizes != 2):
        column = columns[position]
        codes = np.unique(column[column >= 0]).tolist()
        seen: tuple[Hashable, ...] = tuple(labels[position][code] for code in codes)
        if len(seen) > 2:
            raise ValueError(
                f"column {dataset.nodes[position]!r} has {len(seen)} values ({listed(seen)}), but "
                "a spin has two; recode it, or use chow_liu, which takes any number of states"
            )
        fitting = (two for two in usual if set(seen) <= set(two))
        labels[position] = seen if len(seen) == 2 else next(fitting, (*seen, None, None)[:2])
        recoded = np.full_like(column, -1)
        for code, label in zip(codes, seen, strict=True):
            recoded[column == code] = labels[position].index(label)
        columns[position] = recoded
    return dataclasses.replace(dataset, columns=columns, labels=labels)
