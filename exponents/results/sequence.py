"""A list of results that also shows as a table and a plot."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar, Unpack, overload

import numpy as np

from exponents.results.plots import PlotOptions
from exponents.results.result import Result
from exponents.results.table import Table
from exponents.results.tabular import Tabular
from exponents.runtime.checks import listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import DTypeLike

Item = TypeVar("Item", bound=Result, covariant=True)


class Results(Tabular, Sequence[Item]):
    """An immutable sequence of results.

    Parameters
    ----------
    results : iterable of Result
    caption : str, optional
    **columns : sequence
        What each result was computed for, such as ``n=[100, 200]``.

    Examples
    --------
    >>> import exponents as ex
    >>> halves = ex.Results([ex.Result.point(2**-n, "exact", "exact") for n in (1, 2)], n=[1, 2])
    >>> halves[1].value, halves.table["n"]
    (0.25, [1, 2])
    """

    def __init__(
        self, results: Iterable[Item], *, caption: str = "", **columns: Iterable[object]
    ) -> None:
        self._results, self._caption = tuple(listed(results, "results")), caption
        self._columns = {name: tuple(listed(column, name)) for name, column in columns.items()}
        for name, column in self._columns.items():
            if len(column) != len(self):
                raise ValueError(f"{name} has {len(column)} entries for {len(self)} results")

    def __len__(self) -> int:
        return len(self._results)

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> "Results[Item]": ...
    def __getitem__(self, index: int | slice) -> "Item | Results[Item]":
        if not isinstance(index, slice):
            return self._results[index]
        columns = {name: column[index] for name, column in self._columns.items()}
        return Results(self._results[index], caption=self._caption, **columns)

    def __array__(self, dtype: "DTypeLike | None" = None, copy: bool | None = None) -> np.ndarray:
        return np.array([result.value for result in self._results], dtype=dtype)

    @cached_property
    def table(self) -> Table:
        """One row per result."""
        inputs = self._columns or {"index": tuple(range(len(self)))}
        rows = []
        for index, result in enumerate(self._results):
            given = {name: column[index] for name, column in inputs.items()}
            rows.append(given | {result.heading: result} | dict(result.columns()) | given)
        return Table(rows, caption=self._caption, inputs=inputs)

    def plot(self, ax: "Axes | None" = None, **options: Unpack[PlotOptions]) -> "Axes":
        """Draw the results. Error probabilities against ``n`` show the exponent's slope.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        **options
            Those of `Table.plot`.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return self.table.plot(ax, **options)
