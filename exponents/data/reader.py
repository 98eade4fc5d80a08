"""The one reader of data: from a frame or an array to a checked `Dataset`.

A block of plain numbers is read all at once. Any other table is read column by column, and
`Column.kind` says what each holds. Measurements alone are Gaussian; beside categories they are
cut into bins.
"""

import contextlib
import dataclasses
from collections.abc import Hashable, Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from exponents.data import faults
from exponents.data.bins import binned, default_bins
from exponents.data.cells import Cells, TableLike, listed
from exponents.data.code_kernels import small_codes
from exponents.data.columns import (
    FEWEST_IDENTIFIERS,
    Column,
    ColumnKind,
    DataWarning,
    are_few,
    require_finite,
)
from exponents.data.dataset import (
    Dataset,
    DiscreteDataset,
    GaussianDataset,
    code_type,
    sample_worth,
)
from exponents.data.normal_scores import plainly_not_gaussian, with_normal_scores
from exponents.data.options import (
    GAP_RULES,
    Bins,
    StateLabels,
    States,
    read_bins,
    read_states,
    read_weights,
)
from exponents.data.pieces import mapped_empty, pieces
from exponents.formulas.arithmetic import Array
from exponents.runtime.checks import one_of
from exponents.runtime.kernels import small_job

__all__ = ["GAP_RULES", "DataWarning", "Dataset", "read_data", "table_job"]

# So many rows show of nearly every column of measurements that it is one.
_FIRST_ROWS = 32
# A piece of this many floats, and at most this wide, stays in the cache while it is transposed.
_CACHED_CELLS, _CACHED_COLUMNS = 2**15, 512
# Up to these sizes a tree takes about a second without the compiler, which needs four.
_SMALL_CELLS, _SMALL_COLUMNS = 300_000, 60


@contextlib.contextmanager
def table_job(data: "TableLike | Dataset") -> "Iterator[Cells | Dataset]":
    """Give ``data`` in a form for `read_data`; the work on a small table needs no compiler."""
    table = data if isinstance(data, Dataset) else Cells.read(data)
    rows, columns = (table.values if isinstance(table, Dataset) else table.source).shape
    with small_job(columns <= _SMALL_COLUMNS and rows * columns <= _SMALL_CELLS):
        yield table


def read_data(
    data: "TableLike | Cells | Dataset",
    *,
    family: str | None = None,
    weights: ArrayLike | None = None,
    bins: Bins | None = None,
    missing: str = "pairwise",
    states: States | None = None,
    allow_ranks: bool = False,
) -> Dataset:
    """Check a table and code it for a learner. `chow_liu` describes the arguments.

    Only with ``allow_ranks`` may measurements be replaced by their normal scores.
    """
    if isinstance(data, Dataset):
        return data
    one_of(missing, "missing", GAP_RULES)
    if family is not None:
        one_of(family, "family", ("discrete", "gaussian", "rank")[: 3 if allow_ranks else 2])
    measured = None if family is None else family != "discrete"
    if measured and (bins is not None or states is not None):
        raise ValueError(f"bins= and states= make the data discrete; leave out family={family!r}")
    cells = Cells.read(data).without_blank_end()
    faults.refuse_misread_table(cells)
    reading = _Reading(measured, read_bins(bins, cells.names), read_states(states, cells.names))
    dataset = reading.dataset(cells, read_weights(weights, cells), drop_gaps=missing == "drop")
    if not dataset.is_gaussian:
        return dataset
    _require_measurements(dataset)
    by_default = allow_ranks and family is None and plainly_not_gaussian(dataset)
    return with_normal_scores(dataset) if by_default or family == "rank" else dataset


@dataclasses.dataclass(frozen=True)
class _Reading:
    """What the user said of the columns."""

    #: True if all are measurements, False if all are categories, None if it was not said.
    measured: bool | None
    bins: int | Mapping[Hashable, object] | None
    declared: StateLabels

    def dataset(self, cells: Cells, weights: Array | None, drop_gaps: bool) -> Dataset:
        # Rows go first, so that those left out have no say in the family, the states or the bins.
        parsed = self._block(cells) or self._columns(cells)
        used = _rows_to_use(cells, parsed, weights, drop_gaps)
        if used is not None:
            cells, weights = cells.take(used), None if weights is None else weights[used]
            parsed = self._block(cells) or self._columns(cells)
        dataset = self._assembled(parsed, cells, weights) if isinstance(parsed, list) else parsed
        if weights is None and used is None:
            return dataset
        return dataclasses.replace(dataset, weights=weights, used=used)

    def _columns(self, cells: Cells) -> list[Column]:
        return [
            Column.read(name, cells.column(position), self.declared.get(name, ()))
            for position, name in enumerate(cells.names)
        ]

    def _block(self, cells: Cells) -> Dataset | None:
        """Plain numbers all at once, where no column needs a closer look."""
        if not cells.numeric or self.bins is not None:
            return None
        if self.measured or (self._is_open and _all_measurements(cells)):
            return GaussianDataset(cells.names, _transposed(cells.source))
        if (coded := small_codes(cells.source)) is None:
            return None
        columns, labels = coded
        for position, name in enumerate(cells.names if self.declared else ()):
            found, states = labels[position], self.declared.get(name)
            if states is None:
                continue
            if len(states) > np.iinfo(columns.dtype).max:
                return None
            if found != states[: len(found)]:
                columns[position] = Column(name, columns[position], found).with_states(states).codes
            labels[position] = states
        dataset = DiscreteDataset(cells.names, columns, labels)
        return dataset if self._all_categories(dataset) else None

    @property
    def _is_open(self) -> bool:
        """Whether nothing that was said makes the table discrete."""
        return self.measured is None and self.bins is None and not self.declared

    def _all_categories(self, dataset: Dataset) -> bool:
        several = (dataset.sizes >= FEWEST_IDENTIFIERS).nonzero()[0].tolist()
        if not (several := [i for i in several if dataset.nodes[i] not in self.declared]):
            return True
        filled = [np.count_nonzero(dataset.columns[position] >= 0) for position in several]
        return bool(are_few(dataset.sizes[several], filled, fractions=False).all())

    def _assembled(self, columns: list[Column], cells: Cells, weights: Array | None) -> Dataset:
        self._check(columns, cells)
        kinds = {column.kind for column in columns if not self._is_described(column)}
        measurements = ColumnKind.MEASUREMENTS in kinds
        if self.measured or (self._is_open and measurements and ColumnKind.CATEGORIES not in kinds):
            return GaussianDataset(cells.names, np.array([column.numbers() for column in columns]))
        bins = self.bins if isinstance(self.bins, int) else None
        if bins is None and measurements and self.measured is None:
            samples = len(cells) if weights is None else weights.sum() * sample_worth(weights)
            bins = default_bins(samples)
        return self._discrete(columns, bins, weights)

    def _is_described(self, column: Column) -> bool:
        named_in_bins = isinstance(self.bins, Mapping) and column.name in self.bins
        return named_in_bins or column.name in self.declared

    def _check(self, columns: list[Column], cells: Cells) -> None:
        """Refuse stray cells before anything else, since they make sound columns look wrong."""
        undeclared = [column for column in columns if column.name not in self.declared]
        faults.refuse_repeated_header(undeclared, cells)
        faults.refuse_rows_of_notes(undeclared, cells)
        for column in undeclared:
            faults.refuse_stray_cells(column, cells)
            if not (self.measured or self._is_described(column)):
                faults.refuse_serial_numbers(column)

    def _is_to_cut(self, column: Column) -> bool:
        if column.kind in (ColumnKind.MEASUREMENTS, ColumnKind.CODES):
            return True
        return column.has_long_tail and not isinstance(self.bins, int)

    def _discrete(self, columns: list[Column], bins: int | None, weights: Array | None) -> Dataset:
        """The columns with their states. Any that ``bins`` should cut are cut."""
        coded, medians = [], {}
        for column in columns:
            name = column.name
            if name in self.declared:
                column = column.with_states(self.declared[name])
            elif isinstance(self.bins, Mapping) and name in self.bins:
                column, medians[name] = binned(column, self.bins[name], weights)
            elif bins and self._is_to_cut(column):
                column, medians[name] = binned(column, bins, weights)
            else:
                faults.require_categories(column)
            coded.append(column)
        names, labels = tuple(c.name for c in coded), [column.states for column in coded]
        codes: Array = np.array([c.codes for c in coded], code_type(max(map(len, labels))))
        return DiscreteDataset(names, codes, labels, bin_medians=medians)


def _rows_to_use(
    cells: Cells, parsed: Dataset | list[Column], weights: Array | None, drop_gaps: bool
) -> Array | None:
    """A mask of the rows that count, or None if all do."""
    complete = not (isinstance(parsed, list) or parsed.has_gaps)
    if complete and weights is None:
        return None
    used = np.ones(len(cells), dtype=bool) if weights is None else weights > 0
    if not complete:
        filled, values = np.empty(len(cells.names), dtype=bool), np.zeros(len(cells), np.int32)
        for some in pieces(len(cells.names), len(cells)):
            if isinstance(parsed, list):
                present = np.array([column.codes >= 0 for column in parsed[some]])
            else:
                present = parsed.holds_value(parsed.columns[some])
            filled[some] = (present & used).any(1)
            values += present.sum(0, dtype=np.int32)
        if not filled.all():
            empty = listed(cells.names[position] for position in np.flatnonzero(~filled))
            raise ValueError(f"these columns hold no values; drop them: {empty}")
        used &= values == len(cells.names) if drop_gaps else values > 0
    if not used.any():
        raise ValueError("every row has a gap, so missing='drop' leaves none; use 'pairwise'")
    return None if used.all() else used


def _transposed(block: Array) -> Array:
    """Floats with one row per column."""
    if block.flags.f_contiguous and block.dtype == float:
        return block.T
    rows, width = block.shape
    columns, span = mapped_empty((width, rows), float), min(width, _CACHED_COLUMNS)
    for across in pieces(width, 1, span):
        for down in pieces(rows, span, _CACHED_CELLS):
            columns[across, down] = block[down, across].T
    return columns


def _all_measurements(cells: Cells) -> bool:
    """Whether every column is of that kind. The first rows show it of most, all at once."""
    if cells.source.dtype.kind != "f":
        return False
    head = cells.source[:_FIRST_ROWS]
    if not (fractions := (np.floor(head) < head).any(0)).any():
        return False
    head = np.sort(head, axis=0)
    sizes = 1 + (head[1:] > head[:-1]).sum(0)
    unsure = np.flatnonzero(~fractions | are_few(sizes, len(cells), fractions=True)).tolist()
    for position in unsure:
        column = Column.read(cells.names[position], cells.column(position))
        if column.kind is ColumnKind.CATEGORIES:
            return False
        faults.refuse_serial_numbers(column)
    return len(unsure) < len(cells.names)


def _require_measurements(dataset: Dataset) -> None:
    if dataset.has_gaps:  # NaN hides the extremes.
        for some in pieces(*dataset.columns.shape):
            require_finite(dataset.nodes[some], dataset.columns[some])
    else:
        require_finite(dataset.nodes, np.transpose(dataset.extremes))
    faults.refuse_row_numbers(dataset.nodes, dataset.columns)
