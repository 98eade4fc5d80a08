"""Tabulate a function over grids of its arguments."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Mapping

import numpy as np

from exponents.results.presentation import ResultDisplay
from exponents.results.sequence import Results
from exponents.results.table import Row, Table
from exponents.runtime.checks import listed, within_limit
from exponents.runtime.progress import progress

MAX_POINTS = 10**7


def sweep(function: Callable[..., object], /, **grids: Iterable[object]) -> Table:
    """Call ``function`` at every combination of the grids, and tabulate what it returns.

    Parameters
    ----------
    function : callable
        Takes one keyword for each grid. It returns one cell (a result, a number, a formula), a
        dict or tuple of cells, or several rows as a `Table` or `Results`.
    **grids : sequence
        The values of each argument; the last varies fastest.

    Returns
    -------
    Table
        Its plot runs along the first numeric grid, with a curve for each value of the others.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.sweep(lambda rho: {"I": ex.GaussianTree.chain([rho]).mutual_information(0, 1)},
    ...          rho=[0.5, 0.75])
     rho          I
    ----  ---------
    0.5   0.1438410
    0.75  0.4133393
    """
    if not callable(function):
        raise TypeError(f"sweep needs a function of the grids, not {type(function).__name__}")
    if not grids:
        raise ValueError("sweep needs at least one grid, such as q=[0, 0.05, 0.1]")
    axes = {name: _grid(name, values) for name, values in grids.items()}
    size = math.prod(map(len, axes.values()))
    within_limit(size, MAX_POINTS, "points in a sweep")
    rows: list[Row] = []
    inputs: dict[Hashable, None] = dict.fromkeys(axes)
    notes: dict[str, None] = {}
    with progress(size, "points") as advance:
        for values in itertools.product(*axes.values()):
            point = dict(zip(axes, values, strict=True))
            try:
                answer = function(**point)
            except Exception as error:
                error.add_note(f"while sweeping, at {point}")
                raise
            answer = answer.table if isinstance(answer, Results) else answer
            if isinstance(answer, Table):
                inputs |= dict.fromkeys(answer.inputs)
                notes |= dict.fromkeys(answer.notes)
            rows += [_row(point.items(), cells) for cells in _rows(answer)]
            advance(1)
    return Table(rows, inputs=inputs, notes=notes)


def _grid(name: str, values: Iterable[object]) -> list[object]:
    if isinstance(values, str) or not np.iterable(values):
        raise TypeError(f"the grid {name} must be a list of values, such as {name}=[{values!r}]")
    points = listed(values, f"the grid {name} of a sweep", MAX_POINTS)
    if not points:
        raise ValueError(f"the grid {name} is empty; it needs at least one value")
    return values.tolist() if isinstance(values, np.ndarray) else points


def _rows(answer: object) -> Iterable[Row]:
    if isinstance(answer, Table):
        return answer.rows
    if isinstance(answer, Mapping):
        return [dict(answer)]
    if isinstance(answer, ResultDisplay):
        return [{answer.heading: answer}]
    if not isinstance(answer, tuple | list):
        return [{"value": answer}]
    names = getattr(answer, "_fields", None) or [getattr(cell, "method", "") for cell in answer]
    if not all(names) or len(set(names)) < len(names):
        names = [f"value {place + 1}" for place in range(len(answer))]
    return [dict(zip(names, answer, strict=True))]


def _row(point: Iterable[tuple[Hashable, object]], cells: Row) -> Row:
    """A returned cell never takes the place of a grid's value."""
    row: Row = dict(point)
    for name, cell in cells.items():
        repeated = name in row and not np.array_equal(cell, row[name])
        row[f"{name} (returned)" if repeated else name] = cell
    return row
