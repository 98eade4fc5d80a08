"""Data matched to the nodes and states of a tree."""

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from exponents.data.cells import Cells, listed
from exponents.data.code_kernels import small_codes
from exponents.data.columns import Column, are_intervals, require_finite
from exponents.data.dataset import Dataset
from exponents.formulas.arithmetic import Array
from exponents.models.state_codes import StateCodes

_UNSEEN_STATE = "; to score a new state, fit with a pseudocount and a categorical that declares it"


def read_evidence(tree: Any, data: Any) -> Array:
    """One row a sample and one column a node: codes with -1, or floats with NaN, where unseen."""
    if isinstance(data, Dataset):
        return _spread(tree, data.nodes, data.values)
    cells = _matched(tree, Cells.read(_as_rows(data)))
    if tree.family == "gaussian":
        return _spread(tree, cells.names, _numbers(cells))
    alphabets = [tree.states[name] for name in cells.names]
    return _spread(tree, cells.names, _codes(cells, alphabets, isinstance(data, StateCodes)))


def evidence_row(tree: Any, given: dict[Hashable, Any]) -> Array:
    """The one row in which only the nodes of ``given`` are seen."""
    values = []
    for node, value in given.items():
        cell = np.empty(1, dtype=object)
        cell[0] = value
        states = tree.states[node] if tree.family == "discrete" else ()
        column = Column.read(node, cell, states)
        values.append((column.with_states(states).codes if states else column.numbers())[0])
    return _spread(tree, tuple(given), np.array([values]))


def _as_rows(data: Any) -> Any:
    """A lone row, as a dict, a series or a flat list, becomes a table of one row."""
    if hasattr(data, "to_frame") and data.ndim == 1:
        return [data.to_dict()]
    if isinstance(data, np.ndarray):
        return data[None] if data.ndim == 1 and not data.dtype.names else data
    if isinstance(data, dict | list | tuple):
        cells = data.values() if isinstance(data, dict) else data
        if data and all(isinstance(cell, str) or not np.iterable(cell) for cell in cells):
            return [data]
    return data


def _matched(tree: Any, cells: Cells) -> Cells:
    """The columns that belong to nodes, under the nodes' names."""
    if not cells.named:
        if len(cells.names) != len(tree.observed):
            raise ValueError(
                f"the data have {len(cells.names):,} columns, but the model has "
                f"{len(tree.observed):,} observed nodes: {listed(tree.observed)}"
            )
        return dataclasses.replace(cells, names=tree.observed)
    names, nodes = set(cells.names), set(tree.nodes)
    if absent := [node for node in tree.observed if node not in names]:
        raise ValueError(
            f"the data have no column for {listed(absent)}, only {listed(cells.names)}; "
            "to sum a node out, give it a column of None"
        )
    if names <= nodes:
        return cells
    return cells.select([position for position, name in enumerate(cells.names) if name in nodes])


def _spread(tree: Any, names: Sequence[Hashable], values: Array) -> Array:
    gap, kind = (np.nan, float) if tree.family == "gaussian" else (-1, np.int16)
    if names == tree.nodes:
        return np.ascontiguousarray(values, dtype=kind)
    evidence = np.full((len(values), len(tree.nodes)), gap, dtype=kind)
    evidence[:, tree.positions(names)] = values
    return evidence


def _numbers(cells: Cells) -> Array:
    if cells.numeric:
        require_finite(cells.names, cells.source.T)
        return cells.source
    columns = (Column.read(name, cells.column(i)) for i, name in enumerate(cells.names))
    return np.array([column.numbers() for column in columns]).T


def _codes(cells: Cells, alphabets: list[tuple[Hashable, ...]], sampled: bool) -> Array:
    """Labels as codes. A plain array that does not hold labels throughout may hold codes."""
    columns, readings = _columns(cells, alphabets), [alphabets]
    if cells.numeric and not cells.named:
        # Every code lies in some interval, so with bins, too, codes must be tried first.
        binned = cells.source.dtype.kind != "f" and any(map(are_intervals, alphabets))
        codes: list[tuple[Hashable, ...]] = [tuple(range(len(labels))) for labels in alphabets]
        readings.insert(0 if sampled or binned else 1, codes)
    failures = []
    for reading in readings:
        coded = []
        try:
            for column, states in zip(columns, reading, strict=True):
                coded.append(column.with_states(states, _UNSEEN_STATE).codes)
            return np.array(coded).T
        except ValueError as error:
            failures.append((len(coded), error))
    raise max(failures, key=lambda failure: failure[0])[1]


def _columns(cells: Cells, alphabets: list[tuple[Hashable, ...]]) -> list[Column]:
    if cells.numeric and (small := small_codes(cells.source)):
        columns = zip(cells.names, *small, strict=True)
        return [Column(name, codes, np.array(found, dtype=int)) for name, codes, found in columns]
    return [Column.read(name, cells.column(i), alphabets[i]) for i, name in enumerate(cells.names)]
