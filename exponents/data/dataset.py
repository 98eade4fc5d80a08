"""Checked data, as every learner takes them."""

import abc
import dataclasses
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from exponents.data.cells import listed
from exponents.data.columns import warn_of_data
from exponents.data.labels import Node
from exponents.data.pieces import pieces
from exponents.formulas.arithmetic import Array

# A sample that filled this share of the combinations of states would repeat some.
_TABULATED_SHARE = 0.25


@dataclasses.dataclass(frozen=True, eq=False)
class Dataset(abc.ABC):
    """Samples of named variables: a `DiscreteDataset` or a `GaussianDataset`."""

    #: The word that users give and read.
    family: ClassVar[str]
    is_gaussian: ClassVar[bool]

    nodes: tuple[Node, ...]
    #: One row per variable: state codes with -1 for a gap, or floats with NaN.
    columns: Array
    #: Each discrete variable's state labels, in the order of their codes.
    labels: Sequence[tuple[Hashable, ...]] = ()
    #: How many samples each row stands for.
    weights: Array | None = None
    #: Which rows of the user's table are used; None if all are.
    used: Array | None = None
    #: For each variable that was cut into bins, the median measurement of each bin.
    bin_medians: Mapping[Node, tuple[float, ...]] = dataclasses.field(default_factory=dict)
    #: The measurements, where ``columns`` holds their normal scores.
    raw_columns: Array | None = None

    @staticmethod
    def from_codes(codes: Array, sizes: Array) -> "DiscreteDataset":
        """Wrap valid codes, one row per sample, without checking them."""
        labels = [tuple(range(size)) for size in sizes]
        columns: Array = np.ascontiguousarray(codes.T, dtype=code_type(max(sizes)))
        return DiscreteDataset(tuple(range(len(labels))), columns, labels)

    @staticmethod
    def from_measurements(nodes: tuple[Node, ...], columns: Array) -> "GaussianDataset":
        """Wrap floats, one row per variable, without checking them."""
        return GaussianDataset(nodes, columns)

    @abc.abstractmethod
    def holds_value(self, cells: Array) -> Array:
        """Which of some entries of ``columns`` are not gaps."""

    @abc.abstractmethod
    def _vary(self, columns: Array) -> Array:
        """Which of these columns take two values or more, gaps apart."""

    @property
    def is_distribution(self) -> bool:
        """Whether the rows are no sample, but list combinations of states with their shares."""
        return False

    @property
    def normal_scores(self) -> bool:
        return self.raw_columns is not None

    @property
    def raw(self) -> Self:
        """The data before any normal scores were taken."""
        if self.raw_columns is None:
            return self
        return dataclasses.replace(self, columns=self.raw_columns, raw_columns=None)

    @property
    def values(self) -> Array:
        """One row per sample."""
        return self.columns.T

    @property
    def rows(self) -> int:
        return self.columns.shape[1]

    @property
    def rows_given(self) -> int:
        return self.rows if self.used is None else len(self.used)

    @property
    def kept(self) -> Array:
        """Each row's position in the user's table."""
        return np.arange(self.rows) if self.used is None else np.flatnonzero(self.used)

    @cached_property
    def row_weights(self) -> Array:
        return np.ones(self.rows) if self.weights is None else self.weights

    @cached_property
    def total(self) -> float:
        """The summed weight of the rows."""
        return self.rows if self.weights is None else float(self.weights.sum())

    @cached_property
    def sample_worth(self) -> float:
        """The samples that one unit of weight is worth."""
        return sample_worth(self.weights)

    @property
    def samples(self) -> float:
        """The number of samples that the rows are worth."""
        return self.total * self.sample_worth

    @cached_property
    def sizes(self) -> Array:
        return np.fromiter(map(len, self.labels), np.int64, len(self.labels))

    @cached_property
    def states(self) -> dict[Node, tuple[Hashable, ...]]:
        return dict(zip(self.nodes, self.labels, strict=not self.is_gaussian))

    @cached_property
    def has_gaps(self) -> bool:
        return not self.holds_value(self.extremes[0]).all()

    @cached_property
    def extremes(self) -> tuple[Array, Array]:
        """Each variable's least and greatest entry, where a gap counts as -1 or NaN."""
        least, greatest = np.empty((2, len(self.nodes)), self.columns.dtype)
        for some in pieces(*self.columns.shape):
            least[some], greatest[some] = self.columns[some].min(1), self.columns[some].max(1)
        return least, greatest

    @property
    def present(self) -> Array:
        """Which cells of ``columns`` are not gaps."""
        return self.holds_value(self.columns)

    @cached_property
    def filled_weights(self) -> Array:
        """For each variable, the summed weight of the rows that hold it."""
        parts = (self.holds_value(self.columns[some]) for some in pieces(*self.columns.shape))
        if self.weights is None:
            return np.concatenate([np.count_nonzero(part, axis=1) for part in parts])
        return np.concatenate([(part * self.weights).sum(1) for part in parts])

    @cached_property
    def constant(self) -> Array:
        """Which variables take fewer than two values."""
        counted = None if self.weights is None or self.weights.all() else self.weights > 0
        if counted is None and not self.has_gaps:
            return np.equal(*self.extremes)
        rows = slice(None) if counted is None else counted
        parts = (self.columns[some, rows] for some in pieces(*self.columns.shape))
        return ~np.concatenate([self._vary(part) for part in parts])

    def take(self, rows: Array) -> Self:
        """Some rows, by position or by mask, with the same states."""
        rows = np.arange(self.rows)[rows]
        return dataclasses.replace(
            self,
            columns=self.columns.take(rows, 1),
            weights=None if self.weights is None else self.weights[rows],
            used=None,
            raw_columns=None if self.raw_columns is None else self.raw_columns.take(rows, 1),
        )

    def distinct_rows(self) -> tuple[Array, Array]:
        """The columns of the distinct rows, and how many samples each row stands for."""
        rows = np.ascontiguousarray(self.values)
        records = rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel()
        _, first, kinds = np.unique(records, return_index=True, return_inverse=True)
        return self.columns.take(first, 1), np.bincount(kinds, self.row_weights)

    def with_weights(self, weights: Array | None) -> Self:
        weights = None if weights is None else np.ascontiguousarray(weights, dtype=float)
        return dataclasses.replace(self, weights=weights)

    def select(self, positions: Sequence[int]) -> Self:
        """Some variables."""
        positions, medians = list(positions), self.bin_medians
        nodes = tuple(self.nodes[position] for position in positions)
        return dataclasses.replace(
            self,
            nodes=nodes,
            columns=self.columns[positions],
            labels=self.labels and [self.labels[position] for position in positions],
            bin_medians={node: medians[node] for node in nodes if node in medians},
            raw_columns=None if self.raw_columns is None else self.raw_columns[positions],
        )

    def warn_of_constants(self) -> None:
        if self.constant.any():
            names = listed(self.nodes[position] for position in np.flatnonzero(self.constant))
            warn_of_data(f"constant columns stay in the model as isolated nodes: {names}")


class DiscreteDataset(Dataset):
    family, is_gaussian = "discrete", False

    def holds_value(self, cells: Array) -> Array:
        return cells >= 0

    def _vary(self, columns: Array) -> Array:
        # Read without its sign, a gap is above every code.
        return columns.view(f"u{columns.itemsize}").min(1) < columns.max(1)

    @cached_property
    def is_distribution(self) -> bool:
        if self.weights is None or _are_whole(self.weights):
            return False
        filled = np.log(self.sizes).sum() <= np.log(self.rows_given / _TABULATED_SHARE)
        return bool(filled) and len(self.distinct_rows()[1]) == self.rows


class GaussianDataset(Dataset):
    family, is_gaussian = "gaussian", True

    def holds_value(self, cells: Array) -> Array:
        return ~np.isnan(cells)

    def _vary(self, columns: Array) -> Array:
        return np.fmin.reduce(columns, 1) < np.fmax.reduce(columns, 1)


def sample_worth(weights: Array | None) -> float:
    """The samples that one unit of weight is worth.

    Whole weights count repeated rows. Others have no natural unit, so together they are worth
    Kish's effective sample size, ``(sum w)^2 / sum w^2``.
    """
    if weights is None or _are_whole(weights):
        return 1.0
    return 1 / float((weights / weights.sum()) @ weights)


def _are_whole(weights: Array) -> bool:
    return bool((weights == np.rint(weights)).all())


def code_type(most_states: int) -> type:
    return np.int8 if most_states <= 127 else np.int16
