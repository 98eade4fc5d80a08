"""The one reader of data: from a frame or an array to a checked `Dataset`."""

import dataclasses
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from exponents.data.cells import Cells, listed
from exponents.data.code_kernels import small_codes
from exponents.data.columns import (
    FEW_LEVELS,
    FEW_STATES,
    FEWEST_IDENTIFIERS,
    Column,
    DataWarning,
    identifier_error,
    like_identifiers,
    require_finite,
)
from exponents.data.dataset import Dataset, code_type
from exponents.data.labels import distinct
from exponents.formulas.arithmetic import Array
from exponents.runtime.checks import MAX_STATES, one_of, whole_number, within_limit

__all__ = ["GAP_RULES", "DataWarning", "Dataset", "read_data"]

GAP_RULES = ("pairwise", "drop")

Alphabets = dict[Hashable, tuple[Hashable, ...]]


def read_data(
    data: Any,
    *,
    family: str | None = None,
    weights: Any = None,
    bins: Any = None,
    missing: str = "pairwise",
    states: Any = None,
    allow_ranks: bool = False,
) -> Dataset:
    """Check a table and code it for a learner. `chow_liu` describes the arguments."""
    if isinstance(data, Dataset):
        return data
    one_of(missing, "missing", GAP_RULES)
    if family is not None:
        one_of(family, "family", ("discrete", "gaussian"))
    if family == "gaussian" and (bins is not None or states is not None):
        raise ValueError("bins= and states= make the data discrete; leave out family='gaussian'")
    cells = Cells.read(data)
    weights = _read_weights(weights, data, len(cells))
    declared, bins = _read_states(states, cells.names), _read_bins(bins, cells.names)

    # Rows go first, so that those left out have no say in the family, the states or the bins.
    block = _read_block(cells, family, bins, declared)
    columns = [] if block else _read_columns(cells, declared)
    used = _rows_to_use(cells, block, columns, weights, missing)
    if used is not None:
        cells, weights = cells.take(used), None if weights is None else weights[used]
        block = _read_block(cells, family, bins, declared)
        columns = [] if block else _read_columns(cells, declared)
    dataset = block or _from_columns(columns, family, bins, declared, weights)
    if dataset.family == "gaussian":
        _require_measurements(dataset)
    if weights is None and used is None:
        return dataset
    return dataclasses.replace(dataset, weights=weights, used=used)


def _read_weights(weights: Any, data: Any, rows: int) -> Array | None:
    if weights is None:
        return None
    by_label = hasattr(weights, "reindex") and hasattr(data, "reindex")
    if by_label and len(weights) == rows and not weights.index.equals(data.index):
        if not (weights.index.is_unique and data.index.isin(weights.index).all()):
            raise ValueError("weights and data have different indexes; pass weights.to_numpy()")
        weights = weights.reindex(data.index)
    try:
        values = np.array(weights, dtype=float)
    except (TypeError, ValueError):
        raise ValueError("weights must be numbers, one a row") from None
    if values.shape != (rows,):
        raise ValueError(f"weights has shape {values.shape}, but the data have {rows:,} rows")
    if not (valid := (values >= 0) & (values < 1e290)).all():
        row = np.argmin(valid)
        raise ValueError(f"weights must be finite and not negative; row {row} has {values[row]}")
    if not values.any():
        raise ValueError("weights are all zero")
    return values


def _require_known(option: Mapping[Hashable, Any], names: Sequence[Hashable], what: str) -> None:
    if unknown := option.keys() - set(names):
        raise ValueError(f"{what}= names {listed(unknown)}, but the columns are {listed(names)}")


def _read_states(states: Any, names: Sequence[Hashable]) -> Alphabets:
    def alphabet(labels: Any) -> tuple[Hashable, ...]:
        if isinstance(labels, str) or not np.iterable(labels):
            raise TypeError(f"states must list the labels, such as [0, 1], not {labels!r}")
        checked = distinct(labels, "state")
        within_limit(len(checked), MAX_STATES, "states")
        return checked

    if not isinstance(states, Mapping):
        return {} if states is None else dict.fromkeys(names, alphabet(states))
    _require_known(states, names, "states")
    return {name: alphabet(labels) for name, labels in states.items()}


def _read_bins(bins: Any, names: Sequence[Hashable]) -> Any:
    if isinstance(bins, Mapping):
        _require_known(bins, names, "bins")
        return bins
    return None if bins is None else whole_number(bins, "bins", 2, MAX_STATES)


def _read_columns(cells: Cells, declared: Alphabets) -> list[Column]:
    return [
        Column.read(name, cells.column(position), declared.get(name, ()))
        for position, name in enumerate(cells.names)
    ]


def _rows_to_use(
    cells: Cells, block: Dataset | None, columns: list[Column], weights: Array | None, missing: str
) -> Array | None:
    """A mask of the rows that count, or None if all do."""
    used = np.ones(len(cells), dtype=bool) if weights is None else weights > 0
    if block is None or block.has_gaps:
        present = block.present if block else np.array([column.codes >= 0 for column in columns])
        if not (filled := present.any(1, where=used)).all():
            empty = listed(cells.names[position] for position in np.flatnonzero(~filled))
            raise ValueError(f"these columns hold no values; drop them: {empty}")
        used &= present.all(0) if missing == "drop" else present.any(0)
    if not used.any():
        raise ValueError("every row has a gap, so missing='drop' leaves none; use 'pairwise'")
    return None if used.all() else used


def _read_block(cells: Cells, family: str | None, bins: Any, declared: Alphabets) -> Dataset | None:
    """Read plain numbers all at once, where no column needs a closer look."""
    if not cells.numeric or bins is not None:
        return None
    if family == "gaussian" or (family is None and not declared and _plainly_continuous(cells)):
        return Dataset("gaussian", cells.names, _transposed(cells.source))
    if (coded := small_codes(cells.source)) is None:
        return None
    columns, labels = coded
    for position, name in enumerate(cells.names if declared else ()):
        found, states = labels[position], declared.get(name)
        if states is not None:
            if len(states) > np.iinfo(columns.dtype).max:
                return None
            if found != states[: len(found)]:
                columns[position] = Column(name, columns[position], found).with_states(states).codes
            labels[position] = states
    dataset = Dataset("discrete", cells.names, columns, labels)
    for position in np.flatnonzero(dataset.sizes >= FEWEST_IDENTIFIERS).tolist():
        size, filled = len(labels[position]), np.count_nonzero(columns[position] >= 0)
        doubtful = size > FEW_STATES or like_identifiers(size, int(filled))
        if doubtful and cells.names[position] not in declared:
            return None
    return dataset


def _transposed(block: Array) -> Array:
    """Floats with one row a column, copied in pieces that stay in the cache."""
    if block.flags.f_contiguous:
        return np.asarray(block.T, dtype=float)
    columns, step = np.empty(block.shape[::-1]), max(64, 2**15 // block.shape[1])
    for top in range(0, len(block), step):
        columns[:, top : top + step] = block[top : top + step].T
    return columns


def _plainly_continuous(cells: Cells) -> bool:
    """Whether the first rows already show many values, and a fraction, in every column."""
    if cells.source.dtype.kind != "f":
        return False
    head = cells.source[:32]
    if not (np.floor(head) < head).any(0).all():
        return False
    head = np.sort(head, axis=0)
    return len(cells) < 30 or bool(((head[1:] > head[:-1]).sum(0) >= FEW_LEVELS).all())


def _from_columns(
    columns: list[Column], family: str | None, bins: Any, declared: Alphabets, weights: Array | None
) -> Dataset:
    names = tuple(column.name for column in columns)
    if family != "gaussian":
        columns = [_as_told(column, bins, declared, weights) for column in columns]
        undeclared = [column for column in columns if column.name not in declared]
        for column in undeclared:
            if not column.numeric:
                column.require_categories()
        if family is None:
            family = _family(columns, settled=bins is not None)
    if family == "gaussian":
        return Dataset(family, names, np.array([column.numbers() for column in columns]))
    for column in undeclared:
        if column.numeric:
            column.require_categories()
    labels = [column.states for column in columns]
    codes: Array = np.array([column.codes for column in columns], code_type(max(map(len, labels))))
    return Dataset("discrete", names, codes, labels)


def _as_told(column: Column, bins: Any, declared: Alphabets, weights: Array | None) -> Column:
    """The column with the states or the bins that the user asked for."""
    if column.name in declared:
        return column.with_states(declared[column.name])
    if isinstance(bins, Mapping) and column.name in bins:
        return column.binned(bins[column.name], weights)
    column.refuse_serial_numbers()
    return column.binned(bins, weights) if isinstance(bins, int) and column.measured else column


def _family(columns: list[Column], settled: bool) -> str:
    """The family that the columns leave no doubt about. ``settled``: levels are categories."""
    kinds: dict[str, list[Hashable]] = {}
    for column in columns:
        kind = "discrete" if settled and column.kind == "levels" else column.kind
        kinds.setdefault(kind, []).append(column.name)
    continuous = kinds.get("continuous", []) + kinds.get("counts", [])
    discrete = kinds.get("discrete", []) + kinds.get("levels", [])
    if continuous and discrete:
        raise ValueError(
            f"the data mix continuous columns ({listed(continuous)}) with discrete ones "
            f"({listed(discrete)}); cut the continuous ones with bins=, such as bins=4, or set "
            "family='gaussian' or 'discrete' if all are of one kind"
        )
    if "continuous" in kinds:
        return "gaussian"
    if doubtful := kinds.get("counts") or kinds.get("levels"):
        raise ValueError(
            f"columns {listed(doubtful)} could hold measurements or categories; "
            "set family='gaussian' or 'discrete', or cut them with bins="
        )
    return "discrete"


def _require_measurements(dataset: Dataset) -> None:
    columns = dataset.columns
    require_finite(dataset.nodes, columns if dataset.has_gaps else np.transpose(dataset.extremes))
    if dataset.rows > FEW_STATES:
        for position in np.flatnonzero(columns[:, 1] == columns[:, 0] + 1):
            if (np.diff(columns[position]) == 1).all():
                raise identifier_error(dataset.nodes[position])
