"""A list of results that also shows as a table and a plot."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from exponents.results.table import Table
from exponents.results.tabular import Tabular


class Results(Tabular, Sequence[Any]):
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

    def __init__(self, results: Iterable[Any], *, caption: str = "", **columns: Iterable[Any]):
        self._results, self._caption = tuple(results), caption
        self._columns = {name: tuple(column) for name, column in columns.items()}
        for name, column in self._columns.items():
            if len(column) != len(self):
                raise ValueError(f"{name} has {len(column)} entries for {len(self)} results")

    def __len__(self) -> int:
        return len(self._results)

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return self._results[index]
        columns = {name: column[index] for name, column in self._columns.items()}
        return Results(self._results[index], caption=self._caption, **columns)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array([result.value for result in self._results], dtype=dtype)

    @cached_property
    def table(self) -> Table:
        """One row a result."""
        inputs = self._columns or {"index": tuple(range(len(self)))}
        rows = []
        for index, result in enumerate(self._results):
            given = {name: column[index] for name, column in inputs.items()}
            rows.append(given | {result.heading: result} | result.columns() | given)
        return Table(rows, caption=self._caption, inputs=inputs)

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """See `Table.plot`. Error probabilities against ``n`` show the exponent's slope."""
        return self.table.plot(ax, **options)
