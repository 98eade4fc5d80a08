"""A user's table, whatever holds it, as named columns of raw cells."""

import itertools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from exponents.data.labels import distinct
from exponents.formulas.arithmetic import Array
from exponents.runtime import checks

if TYPE_CHECKING:
    import pandas as pd

#: What users pass as data. Frames of other libraries come through their ``to_pandas``.
TableLike: TypeAlias = "pd.DataFrame | Array | Mapping[Hashable, object] | Iterable[object]"

#: From here on, floats cannot tell neighbouring whole numbers apart.
INEXACT_FROM = 2**53
# Rows that come one at a time are Python objects, at some hundred bytes each.
_MOST_LISTED_ROWS = 10**7
# Nested lists of more cells than this take tens of gigabytes once they are read.
_MOST_LISTED_CELLS = 10**9
# NumPy takes no more axes, and a list that holds itself has no end of them.
_MOST_AXES = 64


@dataclass(frozen=True, eq=False)
class Cells:
    """``source`` is a 2-D array of plain numbers where that loses nothing, else a data frame."""

    names: tuple[Hashable, ...]
    source: "Array | pd.DataFrame"
    #: Whether the names came with the data; otherwise they are positions.
    named: bool
    #: The labels of the rows, if they came with the data.
    index: "pd.Index | None" = None

    @classmethod
    def read(cls, data: object) -> "Cells":
        if isinstance(data, Cells):
            return data
        if hasattr(data, "toarray") and hasattr(data, "shape") and hasattr(data, "dtype"):
            size = data.dtype.itemsize * np.prod(data.shape, dtype=float)
            checks.within_memory(int(size), "the sparse matrix, with its zeros written out,")
            data = data.toarray()
        records = isinstance(data, list) and data and isinstance(data[0], Mapping)
        fields = isinstance(data, np.ndarray) and data.dtype.names
        if records or fields or isinstance(data, Mapping) or _has_columns(data):
            frame = as_frame(data)
            names = distinct(frame.columns.tolist(), "column")
            cells = cls(names, _simplified(frame), True, frame.index)
        else:
            source = _as_grid(data)
            checks.within_limit(source.shape[1], checks.MAX_NODES, "columns")
            cells = cls(tuple(range(source.shape[1])), source, False)
        if 0 in cells.source.shape:
            raise ValueError(f"the data are empty: their shape is {cells.source.shape}")
        checks.within_limit(len(cells.names), checks.MAX_NODES, "columns")
        return cells

    def __len__(self) -> int:
        return len(self.source)

    @property
    def numeric(self) -> bool:
        return isinstance(self.source, np.ndarray)

    def column(self, position: int) -> "Array | pd.Series":
        source = self.source
        return source[:, position] if isinstance(source, np.ndarray) else source.iloc[:, position]

    def take(self, rows: Array) -> "Cells":
        source = self.source
        source = source[rows] if isinstance(source, np.ndarray) else source.iloc[rows]
        return Cells(self.names, source, self.named)

    def without_blank_end(self) -> "Cells":
        """Without the nameless, empty columns that separators at the ends of lines leave."""
        width = len(self.names)
        while width > 1 and self.names[width - 1] == f"Unnamed: {width - 1}":
            if not as_frame({0: self.column(width - 1)}).isna().all(axis=None):
                break
            width -= 1
        return self if width == len(self.names) else self.select(list(range(width)))

    def select(self, positions: list[int]) -> "Cells":
        names, source = tuple(self.names[position] for position in positions), self.source
        if isinstance(source, np.ndarray):
            return Cells(names, source[:, positions], self.named, self.index)
        return Cells(names, _simplified(source.iloc[:, positions]), self.named, self.index)


def listed(names: Iterable[object], most: int = 8) -> str:
    """Some names for a message, and how many more there are."""
    names = list(names)
    shown = ", ".join(map(repr, itertools.islice(names, most)))
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def require_few_cells(values: object, name: str, limit: int = _MOST_LISTED_CELLS) -> None:
    """Refuse nested sequences, such as a list of huge ranges, before NumPy writes them out."""
    first, cells = values, 1
    for _ in range(_MOST_AXES):
        if not isinstance(first, Sequence) or isinstance(first, str) or not first:
            break
        first, cells = first[0], cells * len(first)
    checks.within_limit(cells, limit, f"cells in {name}")


def as_frame(data: object) -> "pd.DataFrame":
    """A table of any library, a dict of columns or a list of rows, as a pandas frame."""
    import pandas as pd

    if isinstance(data, pd.DataFrame):
        return data
    if hasattr(data, "to_pandas"):
        try:
            return data.to_pandas()
        except ImportError as error:
            raise ImportError(
                f"reading this frame needs pyarrow: pip install pyarrow ({error})"
            ) from None
    if _has_columns(data):
        raise TypeError(
            f"this {type(data).__name__} has no to_pandas(); if it is lazy, collect or compute it"
        )
    if isinstance(data, Mapping):
        data = {k: v.to_pandas() if hasattr(v, "to_pandas") else v for k, v in data.items()}
        require_few_cells(list(data.values()), "the data")
    try:
        return pd.DataFrame(data)
    except ValueError as error:
        raise ValueError(f"the data must be columns of equal length, or rows ({error})") from None


def _has_columns(data: object) -> bool:
    # Asking the class first spares a lazy frame the work of finding them.
    return hasattr(type(data), "columns") or hasattr(data, "columns")


def _as_grid(data: object) -> "Array | pd.DataFrame":
    if isinstance(data, str | bytes) or hasattr(data, "read") or not isinstance(data, Iterable):
        raise TypeError(
            f"data must be a data frame or a 2-D array, not {type(data).__name__}; "
            "pandas.read_csv reads a file"
        )
    if isinstance(data, np.ma.MaskedArray):
        grid = np.ma.filled(data.astype(float if data.dtype.kind in "biuf" else object), np.nan)
    elif hasattr(data, "__array__"):
        grid = np.asarray(data)
    else:  # As objects, the numbers in rows that also hold text stay numbers.
        rows = checks.listed(data, "data", _MOST_LISTED_ROWS)
        require_few_cells(rows, "the data")
        grid = np.array(rows, dtype=object)
    if grid.ndim != 2:
        raise ValueError(
            "data must be 2-D, with one row per sample and rows of equal length, "
            f"not of shape {grid.shape}"
        )
    if grid.dtype.kind in "biuf":
        return _native(grid)
    return _simplified(as_frame(grid).infer_objects())


def _simplified(frame: "pd.DataFrame") -> "Array | pd.DataFrame":
    kinds = {kind.kind if isinstance(kind, np.dtype) else "O" for kind in set(frame.dtypes)}
    if not (kinds <= set("iuf") or kinds == {"b"}):
        return frame
    block = frame.to_numpy()
    if len(kinds) > 1 and ((block >= INEXACT_FROM).any() or (block <= -INEXACT_FROM).any()):
        return frame
    return _native(block)


def _native(block: Array) -> Array:
    """The block in a type that compiled loops take."""
    if block.dtype.kind == "f" and block.itemsize not in (4, 8):
        return block.astype(float)
    return block.astype(block.dtype.newbyteorder("="), copy=False)
