"""Data matched to the nodes and states of a tree."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.cells import Cells, listed
from exponents.models.columns import Column, require_finite
from exponents.models.dataset import Dataset
from exponents.models.state_codes import StateCodes

_UNSEEN_STATE = "; to score a new state, fit with a pseudocount and a categorical that declares it"


def read_evidence(tree: Any, data: Any) -> Array:
    """One row a sample and one column a node: codes with -1, or floats with NaN, where unseen."""
    if isinstance(data, Dataset):
        return _spread(tree, data.nodes, data.values)
    cells = Cells.read(_as_rows(data))
    names = _matched_names(tree, cells)
    if tree.family == "gaussian":
        return _spread(tree, names, _numbers(names, cells))
    alphabets = [tree.states[name] for name in names]
    return _spread(tree, names, _codes(names, cells, alphabets, isinstance(data, StateCodes)))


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


def _matched_names(tree: Any, cells: Cells) -> tuple[Hashable, ...]:
    if not cells.named:
        if len(cells.names) != len(tree.observed):
            raise ValueError(
                f"the data have {len(cells.names):,} columns, but the model has "
                f"{len(tree.observed):,} observed nodes: {listed(tree.observed)}"
            )
        return tree.observed
    names, nodes = set(cells.names), set(tree.nodes)
    faults = []
    if absent := [node for node in tree.observed if node not in names]:
        faults.append(f"have no column for {listed(absent)} (a column of None is summed out)")
    if extra := [name for name in cells.names if name not in nodes]:
        faults.append(f"have columns that are not nodes of the model: {listed(extra)}")
    if faults:
        raise ValueError("the data " + ", and ".join(faults))
    return cells.names


def _spread(tree: Any, names: Sequence[Hashable], values: Array) -> Array:
    gap, kind = (np.nan, float) if tree.family == "gaussian" else (-1, np.int16)
    if names == tree.nodes:
        return np.ascontiguousarray(values, dtype=kind)
    evidence = np.full((len(values), len(tree.nodes)), gap, dtype=kind)
    evidence[:, tree.positions(names)] = values
    return evidence


def _numbers(names: Sequence[Hashable], cells: Cells) -> Array:
    if cells.numeric:
        require_finite(names, cells.source.T)
        return cells.source
    columns = (Column.read(name, cells.column(i)) for i, name in enumerate(names))
    return np.array([column.numbers() for column in columns]).T


def _codes(
    names: Sequence[Hashable], cells: Cells, alphabets: list[tuple[Hashable, ...]], sampled: bool
) -> Array:
    """Labels as codes. A plain array that does not hold labels throughout may hold codes."""
    from exponents.models.code_kernels import small_codes

    codes = {size: tuple(range(size)) for size in set(map(len, alphabets))}
    readings = [alphabets]
    if cells.numeric and not cells.named:
        readings.insert(0 if sampled else 1, [codes[len(labels)] for labels in alphabets])
    if cells.numeric and (small := small_codes(cells.source)):
        columns = [
            Column(name, ranks, np.array(found, dtype=int))
            for name, ranks, found in zip(names, *small, strict=True)
        ]
    else:
        columns = [Column.read(name, cells.column(i), alphabets[i]) for i, name in enumerate(names)]
    errors = []
    for reading in readings:
        try:
            pairs = zip(columns, reading, strict=True)
            return np.array([x.with_states(states, _UNSEEN_STATE).codes for x, states in pairs]).T
        except ValueError as error:
            errors.append(error)
    raise errors[readings.index(alphabets)]
