"""Tables of results."""

import sys
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeAlias, Unpack

from exponents.display.grids import Grid
from exponents.display.pictures import Picture
from exponents.results import exports
from exponents.results.plots import PlotOptions, plot_columns
from exponents.results.typesetting import typeset
from exponents.runtime.checks import checked_digits, listed

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

#: Maps each header to a cell, which may be anything.
Row: TypeAlias = dict[Hashable, Any]

# A longer table shows its first and last rows in a terminal or a notebook.
_SHOWN_ROWS = 60


class Table:
    r"""Rows of text, numbers, results, formulas and models.

    A result shows its trustworthy digits and its interval; notes under the table say what kind of
    number each column holds. Text stays text in every format.

    Parameters
    ----------
    rows : iterable of dict, dict of lists, or DataFrame
        A missing key or None leaves a blank. With ``columns``, rows are plain sequences. A
        frame's index comes first, unless it only counts the rows.
    columns : sequence, optional
        The headers, in order.
    caption, label : str, optional
        With either, `to_latex` gives a ``table`` float.
    notes : sequence of str, optional
    inputs : sequence, optional
        The columns that were varied; `plot` takes its horizontal axis and its curves from them.
    picture : Picture, optional
        A graph for `plot` to draw instead of curves.
    digits : int, optional
        Show at most this many digits.

    Examples
    --------
    >>> import exponents as ex
    >>> table = ex.Table([{"edge": ("a", "b"), "rate": 0.125}, {"edge": ("b", "c"), "rate": 12.5}])
    >>> table
    edge    rate
    ----  ------
    a-b    0.125
    b-c   12.5
    >>> table["rate"], table.to_frame().shape
    ([0.125, 12.5], (2, 2))
    """

    def __init__(
        self,
        rows: "Iterable[object] | pd.DataFrame",
        *,
        columns: Iterable[Hashable] | None = None,
        caption: str = "",
        notes: Iterable[str] = (),
        label: str = "",
        inputs: Iterable[Hashable] = (),
        picture: Picture | None = None,
        digits: int | None = None,
    ) -> None:
        self.columns, self.rows = _read(
            rows, None if columns is None else tuple(listed(columns, "columns"))
        )
        self.caption, self.label, self.picture = caption, label, picture
        self.notes = (notes,) if isinstance(notes, str) else tuple(listed(notes, "notes"))
        self.inputs = self._known(inputs) if self.rows else ()
        self.digits = checked_digits(digits)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __getitem__(self, key: object) -> Any:
        """A row by its position, a column by its header, or a table by a slice or a list."""
        if isinstance(key, slice):
            return self._with(self.rows[key], self.columns)
        if isinstance(key, list):
            return self._with(self.rows, self._known(key))
        if isinstance(key, SupportsIndex):
            return self.rows[key]
        return self._cells(self._known([key]))[key]

    def _with(self, rows: Sequence[Row], columns: Sequence[Hashable]) -> "Table":
        inputs = [name for name in self.inputs if name in columns]
        kept = {name: getattr(self, name) for name in ("caption", "notes", "label", "digits")}
        return Table(rows, columns=columns, inputs=inputs, **kept)

    def _known(self, names: Iterable[Hashable]) -> tuple[Hashable, ...]:
        names = (names,) if isinstance(names, str) else tuple(names)
        for name in names:
            if name not in self.columns:
                raise KeyError(f"no column {name!r}; the columns are {list(self.columns)}")
        return names

    def _cells(self, names: Iterable[Hashable] | None = None) -> dict[Hashable, list[object]]:
        names = self.columns if names is None else names
        return {name: [row[name] for row in self.rows] for name in names}

    def _grid(self, digits: int | None = None, most_rows: int | None = None) -> Grid:
        digits = checked_digits(digits) or self.digits
        return typeset(self._cells(), self.caption, self.notes, digits, most_rows)

    def __repr__(self) -> str:
        return self._grid(most_rows=_SHOWN_ROWS).to_text() or "Table with no rows"

    def _repr_html_(self) -> str:
        return self._grid(most_rows=_SHOWN_ROWS).to_html()

    def to_text(self, *, digits: int | None = None) -> str:
        """Every row as plain text.

        Parameters
        ----------
        digits : int, optional
            Show at most this many digits.

        Returns
        -------
        str
        """
        return self._grid(digits).to_text()

    def to_html(self, *, digits: int | None = None) -> str:
        """Every row as HTML.

        Parameters
        ----------
        digits : int, optional
            Show at most this many digits.

        Returns
        -------
        str
        """
        return self._grid(digits).to_html()

    def to_latex(
        self,
        *,
        caption: str | None = None,
        label: str | None = None,
        digits: int | None = None,
        standalone: bool = False,
    ) -> str:
        r"""A booktabs table, with numbers aligned on their decimal points.

        It needs ``\usepackage{amsmath,booktabs,tikz}``.

        Parameters
        ----------
        caption, label : str, optional
            In place of the table's own. With either, the table is a float.
        digits : int, optional
            Show at most this many digits.
        standalone : bool
            Give a whole document.

        Returns
        -------
        str
        """
        grid = replace(self._grid(digits), caption=self.caption if caption is None else caption)
        return grid.to_latex(self.label if label is None else label, standalone)

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame, unrounded. A column of results gains its limits and kind beside it."""
        import pandas as pd

        return pd.DataFrame(exports.flat_columns(self._cells()))

    def to_csv(self) -> str:
        """The columns of `to_frame` as CSV. Text that looks like a formula is quoted by ``'``."""
        return exports.to_csv(self._cells())

    def to_json(self) -> str:
        """Strict JSON with ``caption``, ``notes`` and ``rows``; a result is an object."""
        return exports.to_json(self.rows, self.caption, self.notes)

    def plot(self, ax: "Axes | None" = None, **options: Unpack[PlotOptions]) -> "Axes":
        """Draw columns against one another, with their intervals, and return the axes.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        x : header, optional
            By default the first of ``inputs``, or else the first column. Each value of the other
            ``inputs`` has its own curve.
        y : header or list of headers, optional
            By default the columns of results in the first one's unit, or else all numbers.
        logx, logy : bool, optional
            By default an axis is logarithmic for probabilities and where values span decades.
        label : str, optional
            Names this table's curves in the legend, where several are drawn on the same axes.

        Returns
        -------
        matplotlib.axes.Axes
        """
        if unknown := options.keys() - PlotOptions.__optional_keys__:
            raise TypeError(
                f"plot has no option {unknown.pop()!r}; it takes x, y, logx, logy, label"
            )
        x, y = options.get("x"), options.get("y")
        if self.picture is not None and x is None and y is None:
            return replace(self.picture, title=options.get("label") or self.picture.title).plot(ax)
        if not self.rows:
            raise ValueError("a table with no rows has nothing to plot")
        x = None if x is None else self._known([x])[0]
        ys = None if y is None else self._known(y if isinstance(y, list | tuple) else [y])
        return plot_columns(self._cells(), self.inputs, x, ys, ax, options)


def _read(
    rows: "Iterable[object] | pd.DataFrame", columns: tuple[Hashable, ...] | None
) -> tuple[tuple[Hashable, ...], tuple[Row, ...]]:
    """The headers, and rows that hold each of them."""
    if (pandas := sys.modules.get("pandas")) and isinstance(rows, pandas.DataFrame | pandas.Series):
        rows = _frame_columns(pandas.DataFrame(rows))
    if isinstance(rows, Mapping):
        given = {name: listed(cells, f"column {name!r}") for name, cells in rows.items()}
        if len(lengths := set(map(len, given.values()))) > 1:
            raise ValueError(f"columns must be equally long, but have lengths {sorted(lengths)}")
        rows = [dict(zip(given, row, strict=True)) for row in zip(*given.values(), strict=True)]
        columns = columns or tuple(given)
    _require_distinct(columns or ())
    named = [_named(row, columns) for row in listed(rows, "rows")]
    columns = columns or tuple(dict.fromkeys(name for row in named for name in row))
    return columns, tuple({name: row.get(name) for name in columns} for row in named)


def _frame_columns(frame: "pd.DataFrame") -> dict[Hashable, list[object]]:
    """The levels of a labelled index, then the columns."""
    _require_distinct(tuple(frame.columns))
    index, columns = frame.index, {}
    if any(name is not None for name in index.names) or list(index) != list(range(len(index))):
        for level, name in enumerate(index.names):
            header = "" if name is None else name
            while header in columns or header in frame.columns:
                header = f"{header} "
            columns[header] = list(index.get_level_values(level))
    return columns | {name: list(cells) for name, cells in frame.items()}


def _require_distinct(headers: tuple[Hashable, ...]) -> None:
    if len(set(headers)) < len(headers):
        raise ValueError(f"the headers must be distinct, not {headers}")


def _named(row: object, columns: tuple[Hashable, ...] | None) -> Row:
    if isinstance(row, Mapping):
        return dict(row)
    if columns is None or isinstance(row, str) or not isinstance(row, Collection):
        raise TypeError(
            "a row must be a dict such as {'n': 100}, or a sequence with the headers in columns=, "
            f"not {type(row).__name__}"
        )
    if len(row) != len(columns):
        raise ValueError(f"a row has {len(row)} cells, but there are {len(columns)} columns")
    return dict(zip(columns, row, strict=True))
