"""Data matched to the nodes and states of a model.

Evidence has one row for each sample and one column for each node. It holds state codes with -1
where a node is unseen, or Gaussian values with NaN.
"""

import dataclasses
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from exponents.data.cells import Cells, listed
from exponents.data.code_kernels import small_codes
from exponents.data.columns import Column, are_intervals, require_finite
from exponents.data.dataset import Dataset
from exponents.formulas.arithmetic import Array
from exponents.models.queries import ModelQueries
from exponents.models.state_codes import StateCodes, may_be_codes

Alphabets = list[tuple[Hashable, ...]]

_UNSEEN_STATE = "; to score a new state, fit with a categorical or states= that declares it"
_CODES_OR_LABELS = (
    "these columns seem to hold the state codes of a sample, but could be read as labels or "
    "measurements too; sample(n, frame=True) gives a frame of labels. If they are not codes, "
    "convert them with .astype(float)"
)
# In so many rows, measurements that all happen to be valid codes are too much of a coincidence.
_TELLING_ROWS = 10


class MatchedRows(NamedTuple):
    """Evidence, with the nodes that the data's columns hold and how those name their states."""

    evidence: Array
    names: tuple[Hashable, ...]
    alphabets: Alphabets


def read_evidence(model: ModelQueries, data: object) -> Array:
    """The evidence in a table or a lone row, which must cover every observed node."""
    if isinstance(data, Dataset):
        return _spread(model, data.nodes, data.values)
    return match_rows(model, data).evidence


def match_rows(model: ModelQueries, data: object, *, partial: bool = False) -> MatchedRows:
    """Read a user's table. With ``partial``, an observed node may have no column."""
    cells = _matched(model, Cells.read(_as_rows(data)), partial)
    if model.is_gaussian:
        return MatchedRows(_spread(model, cells.names, _numbers(cells)), cells.names, [])
    codes, alphabets = _codes(model, cells, data)
    return MatchedRows(_spread(model, cells.names, codes), cells.names, alphabets)


def is_assignment(given: object) -> bool:
    """Whether ``given`` maps nodes to single values, as a dict or a pandas Series."""
    if isinstance(given, Mapping):
        return all(isinstance(value, Hashable) for value in given.values())
    return hasattr(given, "to_dict") and getattr(given, "ndim", None) == 1


def read_given(model: ModelQueries, given: object) -> Array:
    """The evidence in an assignment to some nodes, or in a table."""
    if is_assignment(given):
        return evidence_row(model, given)
    if isinstance(given, str) or not (np.iterable(given) or hasattr(given, "columns")):
        raise TypeError(
            f"given must be a dict such as {{'a': 1}}, or a table, not {type(given).__name__}"
        )
    return match_rows(model, given, partial=True).evidence


def evidence_row(model: ModelQueries, given: object) -> Array:
    """The one row in which only the nodes of ``given`` are seen."""
    if not hasattr(given, "items") or hasattr(given, "columns"):
        raise TypeError(
            f"given must be a dict such as {{'rain': 'yes'}}, not {type(given).__name__}"
        )
    assignment, values = dict(given.items()), []
    model.positions(assignment)
    for node, value in assignment.items():
        cell, states = np.empty(1, dtype=object), model.states.get(node, ())
        cell[0] = value
        column = Column.read(node, cell, states)
        values.append((column.with_states(states).codes if states else column.numbers())[0])
    return _spread(model, tuple(assignment), np.array([values]))


def is_lone_row(data: object) -> bool:
    """Whether ``data`` is one row, as a dict, a series, a flat list or a 1-D array."""
    if isinstance(data, np.ndarray):
        return data.ndim == 1 and not data.dtype.names
    if isinstance(data, dict | list | tuple):
        cells = data.values() if isinstance(data, dict) else data
        return bool(data) and all(isinstance(x, str) or not np.iterable(x) for x in cells)
    return hasattr(data, "to_frame") and getattr(data, "ndim", None) == 1


def _as_rows(data: object) -> object:
    if not is_lone_row(data):
        return data
    if isinstance(data, np.ndarray):
        return data[None]
    return [data.to_dict() if hasattr(data, "to_dict") else data]


def _matched(model: ModelQueries, cells: Cells, partial: bool) -> Cells:
    """The columns that belong to nodes, under the nodes' names."""
    if not cells.named:
        if len(cells.names) != len(model.observed):
            raise ValueError(
                f"the data have {len(cells.names):,} columns, but the model has "
                f"{len(model.observed):,} observed nodes: {listed(model.observed)}"
            )
        return dataclasses.replace(cells, names=model.observed)
    names, nodes = set(cells.names), set(model.nodes)
    absent = [node for node in model.observed if node not in names]
    if absent and not (partial and names <= nodes):
        raise ValueError(
            f"the data have no column for {listed(absent)}, only {listed(cells.names)}; "
            "to sum a node out, give it a column of None"
        )
    if names <= nodes:
        return cells
    return cells.select([position for position, name in enumerate(cells.names) if name in nodes])


def _spread(model: ModelQueries, names: Sequence[Hashable], values: Array) -> Array:
    gap, kind = (np.nan, float) if model.is_gaussian else (-1, np.int16)
    if names == model.nodes:
        return np.ascontiguousarray(values, dtype=kind)
    evidence = np.full((len(values), len(model.nodes)), gap, dtype=kind)
    evidence[:, model.positions(names)] = values
    return evidence


def _numbers(cells: Cells) -> Array:
    if cells.numeric:
        require_finite(cells.names, cells.source.T)
        return cells.source
    columns = (Column.read(name, cells.column(i)) for i, name in enumerate(cells.names))
    return np.array([column.numbers() for column in columns]).T


def _codes(model: ModelQueries, cells: Cells, data: object) -> tuple[Array, Alphabets]:
    """The cells as codes, and the alphabets that they were written in: labels, or a sample's."""
    labels = [model.states[name] for name in cells.names]
    columns = _columns(cells, labels)
    if not cells.numeric:
        return _first_reading(columns, [labels])
    by_size = {size: model.sampled_states(size) for size in set(map(len, labels))}
    sampled: Alphabets = [by_size[len(states)] for states in labels]
    has_integers = cells.source.dtype.kind != "f"
    binned = [states for states in labels if are_intervals(states)] if has_integers else []
    if not cells.named and (isinstance(data, StateCodes) or binned):
        # Every code lies in some interval, so with bins, too, codes must be tried first.
        return _first_reading(columns, [sampled, labels])
    dtypes = getattr(data, "dtypes", [getattr(data, "dtype", None)])
    if any(map(may_be_codes, dtypes if np.iterable(dtypes) else [dtypes])) or (
        len(cells) >= _TELLING_ROWS and any(map(_unlike_codes, binned))
    ):
        found = _first_reading(columns, [sampled, labels])
        if (found[0] != _first_reading(columns, [labels, sampled])[0]).any():
            raise ValueError(_CODES_OR_LABELS)
        return found
    return _first_reading(columns, [labels] if cells.named else [labels, sampled])


def _unlike_codes(bins: Sequence[Hashable]) -> bool:
    """Whether the measurements that were cut into these bins were not themselves small codes."""
    cuts = [getattr(each, "right", 0) for each in bins[:-1]]
    return any(cut not in range(len(bins)) for cut in cuts)


def _first_reading(columns: list[Column], readings: list[Alphabets]) -> tuple[Array, Alphabets]:
    """The codes under the first reading that covers every cell."""
    failures = []
    for reading in readings:
        coded = []
        try:
            for column, states in zip(columns, reading, strict=True):
                coded.append(column.with_states(states, _UNSEEN_STATE).codes)
            return np.array(coded).T, reading
        except ValueError as error:
            failures.append((len(coded), error))
    raise max(failures, key=lambda failure: failure[0])[1]


def _columns(cells: Cells, alphabets: Alphabets) -> list[Column]:
    if cells.numeric and (small := small_codes(cells.source)):
        columns = zip(cells.names, *small, strict=True)
        return [Column(name, codes, np.array(found, dtype=int)) for name, codes, found in columns]
    return [Column.read(name, cells.column(i), alphabets[i]) for i, name in enumerate(cells.names)]
