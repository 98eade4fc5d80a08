"""Rows of codes or values written back in a user's terms: as a new frame, or into their gaps."""

import math
import numbers
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from exponents.data.cells import as_frame
from exponents.data.columns import are_intervals
from exponents.data.labels import Node
from exponents.formulas.arithmetic import Array
from exponents.models.evidence import is_lone_row, match_rows
from exponents.models.inference import unseen
from exponents.models.queries import ModelQueries
from exponents.models.state_codes import StateCodes

Rows = TypeVar("Rows")


def labelled_frame(model: ModelQueries, rows: Array) -> pd.DataFrame:
    """A sample under its nodes' names. Labels that are not numbers make categorical columns."""
    if model.is_gaussian:
        frame = pd.DataFrame(rows)
    else:
        alphabets = [model.states[node] for node in model.observed]
        frame = pd.DataFrame(dict(enumerate(map(_labelled_column, rows.T, alphabets))))
    frame.columns = pd.Index(list(model.observed), tupleize_cols=False)
    return frame


def _labelled_column(codes: Array, states: Sequence[Hashable]) -> "Array | pd.Categorical":
    labels = pd.Index(list(states), tupleize_cols=False)
    if labels.dtype.kind in "biuf" or labels.hasnans:
        return labels.to_numpy()[codes]
    return pd.Categorical.from_codes(codes, labels, ordered=are_intervals(states))


def filled(model: ModelQueries, data: Rows, complete: Callable[[Array], Array]) -> Rows:
    """A copy of ``data`` whose gaps hold what ``complete`` makes of its evidence."""
    evidence, names, alphabets = match_rows(model, data)
    gaps, completed = unseen(evidence), complete(evidence)
    frame, places = _as_frame(data, names)
    changed = []
    for index, position in enumerate(model.positions(names)):
        if len(rows := np.flatnonzero(gaps[:, position])):
            column, values = frame.iloc[:, places[index]], completed[rows, position]
            if alphabets:
                values = _cell_values(model, names[index], alphabets[index], column)[values]
            frame.isetitem(places[index], _with_cells(column, rows, values))
            changed.append(places[index])
    if hasattr(data, "with_columns") or hasattr(data, "set_column"):
        return cast(Rows, _in_other_frame(data, frame.iloc[:, changed]))
    return cast(Rows, _like(data, frame))


def _as_frame(data: object, names: Sequence[Node]) -> tuple[pd.DataFrame, list[int]]:
    """The data as a frame of our own, and the places of the named nodes among its columns."""
    if isinstance(data, pd.Series):
        data = data.to_dict()
    if is_lone_row(data):
        data = data[None] if isinstance(data, np.ndarray) else [data]
    if isinstance(data, list | tuple):
        is_named, frame = isinstance(data[0], dict), pd.DataFrame(list(data), dtype=object)
    elif isinstance(data, np.ndarray) and not data.dtype.names:
        is_named, frame = False, pd.DataFrame(data)
    else:
        is_named, frame = True, as_frame(data).copy()
    places = {name: place for place, name in enumerate(frame.columns)}
    return frame, [places[name] for name in names] if is_named else list(range(len(names)))


def _like(data: object, frame: pd.DataFrame) -> object:
    """The filled frame, in the kind of container that the data came in."""
    if isinstance(data, pd.Series):
        return pd.Series(frame.iloc[0].to_numpy(), data.index, name=data.name).infer_objects()
    if isinstance(data, np.ndarray):
        if data.dtype.names:
            return np.asarray(frame.to_records(index=False))
        array = frame.to_numpy(copy=True).reshape(data.shape)
        return array.view(StateCodes) if isinstance(data, StateCodes) else array
    if isinstance(data, dict):
        return frame.to_dict("records")[0] if is_lone_row(data) else frame.to_dict("list")
    if isinstance(data, list | tuple):
        rows = frame.to_dict("records") if isinstance(data[0], dict) else frame.to_numpy().tolist()
        return rows[0] if is_lone_row(data) else rows
    return frame


def _in_other_frame(data: Any, filled: pd.DataFrame) -> object:
    """A Polars or Arrow table with some columns replaced, and the others as they were."""
    for name, column in filled.items():
        kind = data[name].dtype if hasattr(data, "with_columns") else data[name].type
        values = column.round().astype(int) if "int" in str(kind).lower()[:4] else column
        if hasattr(data, "with_columns"):
            data = data.with_columns(type(data[name])(name, values.tolist()).cast(kind))
        else:
            new = data.from_pydict({name: values.tolist()})[name].cast(kind)
            data = data.set_column(data.column_names.index(name), data.field(name), new)
    return data


def _cell_values(
    model: ModelQueries, node: Node, states: tuple[Hashable, ...], column: pd.Series
) -> Array:
    """What to write for each state: its label, or among measurements a number in its bin."""
    values: Sequence[Hashable] = states
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    held = column.cat.categories if is_categorical else column.dropna()[:1]
    if are_intervals(states) and not are_intervals(list(held)):
        medians = ((model.fit and model.fit.bin_medians) or {}).get(node, [math.nan] * len(states))
        values = list(map(_inside, states, medians))
    return np.fromiter(values, dtype=object, count=len(values))


def _inside(interval: pd.Interval, median: float) -> float:
    """The bin's median where the fit knows it, and otherwise its middle or its finite end."""
    if median in interval:
        return median
    if math.isfinite(interval.length):
        return interval.mid
    if math.isfinite(interval.left):
        return math.nextafter(interval.left, math.inf)
    return math.nextafter(interval.right, -math.inf) if math.isfinite(interval.right) else 0.0


def _with_cells(column: pd.Series, rows: Array, values: Array) -> pd.Series:
    """The column with new values in some rows. Its type changes only if it cannot hold them."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        new = [value for value in dict.fromkeys(values) if value not in column.cat.categories]
        column = column.cat.add_categories(new) if new else column
    elif column.dtype.kind in "biuf":
        if not all(isinstance(value, numbers.Real) for value in set(values)):
            column = column.astype(object)
        elif column.dtype.kind in "iu" and not all(type(value) is int for value in set(values)):
            values = np.rint(values.astype(float))
    cells = column.array.copy()
    cells[rows] = pd.array(values, dtype=column.dtype)
    return pd.Series(cells, column.index, dtype=column.dtype)
