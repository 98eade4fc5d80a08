"""A user's table, whatever holds it, as named columns of raw cells."""

import itertools
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from exponents.data.labels import distinct
from exponents.formulas.arithmetic import Array
from exponents.runtime.checks import MAX_NODES, within_limit


@dataclass(frozen=True, eq=False)
class Cells:
    """``source`` is a 2-D array of plain numbers where that loses nothing, else a data frame."""

    names: tuple[Hashable, ...]
    source: Any
    #: Whether the names came with the data; otherwise they are positions.
    named: bool

    @classmethod
    def read(cls, data: Any) -> "Cells":
        if hasattr(data, "toarray"):
            data = data.toarray()
        records = isinstance(data, list) and data and isinstance(data[0], Mapping)
        fields = isinstance(data, np.ndarray) and data.dtype.names
        if records or fields or isinstance(data, Mapping) or hasattr(data, "columns"):
            frame = as_frame(data)
            cells = cls(distinct(frame.columns.tolist(), "column"), _simplified(frame), True)
        else:
            source = _as_grid(data)
            cells = cls(tuple(range(source.shape[1])), source, False)
        if 0 in cells.source.shape:
            raise ValueError(f"the data are empty: their shape is {cells.source.shape}")
        within_limit(len(cells.names), MAX_NODES, "columns")
        return cells

    def __len__(self) -> int:
        return len(self.source)

    @property
    def numeric(self) -> bool:
        return isinstance(self.source, np.ndarray)

    def column(self, position: int) -> Any:
        return self.source[:, position] if self.numeric else self.source.iloc[:, position]

    def take(self, rows: Array) -> "Cells":
        source = self.source[rows] if self.numeric else self.source.iloc[rows]
        return Cells(self.names, source, self.named)

    def select(self, positions: list[int]) -> "Cells":
        source = self.source[:, positions] if self.numeric else self.source.iloc[:, positions]
        names = tuple(self.names[position] for position in positions)
        return Cells(names, source if self.numeric else _simplified(source), self.named)


def listed(names: Iterable[Any], most: int = 8) -> str:
    """Some names for a message, and how many more there are."""
    names = list(names)
    shown = ", ".join(map(repr, itertools.islice(names, most)))
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def as_frame(data: Any) -> Any:
    import pandas as pd

    if isinstance(data, pd.DataFrame):
        return data
    if hasattr(data, "columns"):
        names = getattr(data, "column_names", data.columns)
        data = {name: np.asarray(data[name]) for name in names}
    return pd.DataFrame(data)


def _as_grid(data: Any) -> Any:
    if isinstance(data, str | bytes) or not np.iterable(data):
        raise TypeError(
            f"data must be a data frame or a 2-D array, not {type(data).__name__}; "
            "pandas.read_csv reads a file"
        )
    if np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(float if data.dtype.kind in "biuf" else object), np.nan)
    # As objects, the numbers in rows that also hold text stay numbers.
    grid = np.asarray(data) if hasattr(data, "__array__") else np.array(list(data), dtype=object)
    if grid.ndim != 2:
        raise ValueError(
            "data must be 2-D, with one row a sample and rows of equal length, "
            f"not of shape {grid.shape}"
        )
    if grid.dtype.kind in "biuf":
        return _native(grid)
    return _simplified(as_frame(grid).infer_objects())


def _simplified(frame: Any) -> Any:
    kinds = {kind.kind if isinstance(kind, np.dtype) else "O" for kind in set(frame.dtypes)}
    return _native(frame.to_numpy()) if kinds <= set("iuf") or kinds == {"b"} else frame


def _native(block: Array) -> Array:
    """The block in a type that compiled loops take."""
    if block.dtype.kind == "f" and block.itemsize not in (4, 8):
        return block.astype(float)
    return block.astype(block.dtype.newbyteorder("="), copy=False)
