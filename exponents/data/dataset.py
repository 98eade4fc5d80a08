"""Checked data, as every learner takes them."""

import dataclasses
from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np

from exponents.data.cells import listed
from exponents.data.columns import warn_of_data
from exponents.data.labels import Node
from exponents.formulas.arithmetic import Array


@dataclasses.dataclass(frozen=True, eq=False)
class Dataset:
    """Samples of named variables, all discrete or all Gaussian."""

    family: str
    nodes: tuple[Node, ...]
    #: One row a variable: state codes with -1 for a gap, or floats with NaN.
    columns: Array
    #: Each discrete variable's state labels, in the order of their codes.
    labels: Sequence[tuple[Hashable, ...]] = ()
    #: How many samples each row stands for.
    weights: Array | None = None
    #: Which rows of the user's table are used; None if all are.
    used: Array | None = None

    @classmethod
    def from_codes(cls, codes: Array, sizes: Array) -> "Dataset":
        """Wrap valid codes, one row a sample, without checking them."""
        labels = [tuple(range(size)) for size in sizes]
        columns: Array = np.ascontiguousarray(codes.T, dtype=code_type(max(sizes)))
        return cls("discrete", tuple(range(len(labels))), columns, labels)

    @classmethod
    def from_measurements(cls, nodes: tuple[Node, ...], columns: Array) -> "Dataset":
        """Wrap floats, one row a variable, without checking them."""
        return cls("gaussian", nodes, columns)

    @property
    def is_gaussian(self) -> bool:
        return self.family == "gaussian"

    @property
    def values(self) -> Array:
        """One row a sample."""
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

    @property
    def total(self) -> float:
        """The number of samples that the rows stand for."""
        return self.rows if self.weights is None else float(self.weights.sum())

    @cached_property
    def sample_worth(self) -> float:
        """The samples that one unit of weight is worth.

        Whole weights count repeated rows. Others have no natural unit, so together they are worth
        Kish's effective sample size, ``(sum w)^2 / sum w^2``.
        """
        weights = self.weights
        if weights is None or (weights == np.rint(weights)).all():
            return 1.0
        return 1 / float((weights / weights.sum()) @ weights)

    @property
    def samples(self) -> float:
        return self.total * self.sample_worth

    @cached_property
    def is_distribution(self) -> bool:
        """Whether the rows list combinations of states with their shares, and are no sample.

        A sample that filled a quarter of the combinations would repeat some.
        """
        if self.is_gaussian or self.sample_worth == 1:
            return False
        filled = np.log(self.sizes).sum() <= np.log(4 * self.rows_given)
        return bool(filled) and len(self.distinct_rows()[1]) == self.rows

    @cached_property
    def sizes(self) -> Array:
        return np.fromiter(map(len, self.labels), np.int64, len(self.labels))

    @cached_property
    def states(self) -> dict[Node, tuple[Hashable, ...]]:
        return dict(zip(self.nodes, self.labels, strict=self.family == "discrete"))

    @cached_property
    def has_gaps(self) -> bool:
        least = self.extremes[0]
        return bool((least < 0 if self.family == "discrete" else np.isnan(least)).any())

    @cached_property
    def extremes(self) -> tuple[Array, Array]:
        """Each variable's least and greatest entry, where a gap counts as -1 or NaN."""
        return self.columns.min(1), self.columns.max(1)

    @property
    def present(self) -> Array:
        """Which cells of ``columns`` are not gaps."""
        return self.holds_value(self.columns)

    def holds_value(self, cells: Array) -> Array:
        return cells >= 0 if self.family == "discrete" else ~np.isnan(cells)

    @cached_property
    def constant(self) -> Array:
        """Which variables take fewer than two values."""
        columns = self.columns
        if self.weights is not None and not self.weights.all():
            columns = columns[:, self.weights > 0]
        elif not self.has_gaps:
            return np.equal(*self.extremes)
        if self.family == "discrete":  # Read without its sign, a gap is above every code.
            return columns.view(f"u{columns.itemsize}").min(1) >= columns.max(1)
        return ~(np.fmin.reduce(columns, 1) < np.fmax.reduce(columns, 1))

    def take(self, rows: Array) -> "Dataset":
        """Some rows, by position or by mask, with the same states."""
        rows = np.arange(self.rows)[rows]
        weights = None if self.weights is None else self.weights[rows]
        return Dataset(self.family, self.nodes, self.columns.take(rows, 1), self.labels, weights)

    def distinct_rows(self) -> tuple[Array, Array]:
        """The columns of the distinct rows, and how many samples each row stands for."""
        rows = np.ascontiguousarray(self.values)
        records = rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel()
        _, first, kinds = np.unique(records, return_index=True, return_inverse=True)
        return self.columns.take(first, 1), np.bincount(kinds, self.row_weights)

    def with_weights(self, weights: Array | None) -> "Dataset":
        weights = None if weights is None else np.ascontiguousarray(weights, dtype=float)
        return dataclasses.replace(self, weights=weights)

    def select(self, positions: Sequence[int]) -> "Dataset":
        """Some variables."""
        return dataclasses.replace(
            self,
            nodes=tuple(self.nodes[position] for position in positions),
            columns=self.columns[list(positions)],
            labels=self.labels and [self.labels[position] for position in positions],
        )

    def warn_of_constants(self) -> None:
        if self.constant.any():
            names = listed(self.nodes[position] for position in np.flatnonzero(self.constant))
            warn_of_data(f"constant columns stay in the model as isolated nodes: {names}")


def code_type(most_states: int) -> type:
    return np.int8 if most_states <= 127 else np.int16
