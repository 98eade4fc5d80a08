"""Choose the curves that show a table."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from exponents.display.cells import cell_text
from exponents.display.curves import Curve, plot_curves
from exponents.display.numbers import is_number, number_text, to_log10
from exponents.results.presentation import ResultDisplay
from exponents.results.typesetting import Cells, results_in

_STYLES = {"approximation": "dashed", "bound": "dotted"}
# Values whose greatest is this many times their least get a logarithmic axis.
_WIDE_RANGE = 200


def plot_columns(
    cells: Cells,
    inputs: Sequence[Any],
    x: Any,
    ys: Sequence[Any] | None,
    ax: Any,
    logx: bool | None,
    logy: bool | None,
) -> Any:
    """Draw ``ys`` against ``x``, with a curve for each value of the other ``inputs``."""
    if x is None:
        varied = (name for name in inputs if _numeric(cells[name]) and len(set(cells[name])) > 1)
        x = next(varied, next(iter(inputs or cells)))
    ys = ys or _plottable(cells, {x, *inputs})
    for y in ys:
        if not _numeric(cells[y]):
            raise ValueError(f"column {y!r} does not hold numbers, so it cannot be plotted")
    results = [result for y in ys for result in results_in(cells[y])]
    places = _places(cells[x])
    if logy is None:
        heights = [float(cell) for y in ys for cell in cells[y] if cell is not None]
        logs = [result.log10_range() for result in results]
        logy = any(log and log[2] > -math.inf for log in logs) or _spans_decades(heights)
    groups = _groups(cells, [name for name in inputs if name != x], places)
    # Where line styles tell the columns apart, colour is left to tell the groups apart.
    by_style = len(groups) > 1 and len({_style(cells[y]) for y in ys}) == len(ys) > 1
    curves: list[Curve] = []
    slopes: dict[str, Curve] = {}
    for (number, (group, rows)), y in itertools.product(enumerate(groups.items()), ys):
        if points := [(places[row], cells[y][row]) for row in rows if cells[y][row] is not None]:
            label = ", ".join(filter(None, [cell_text(y) if len(ys) > 1 else "", group]))
            curves.append(_curve(points, label, logy, f"C{number}" if by_style else None))
            if x == "n" and logy and (slope := _slope(curves[-1], points[-1][1])):
                slopes.setdefault(slope.label, slope)
    if logx is None:
        logx = not slopes and _spans_decades(places) and not _evenly_spaced(places)
    labels = {"xlabel": cell_text(x), "ylabel": _axis_label(ys, results)}
    return plot_curves([*curves, *slopes.values()], ax, logx=logx, logy=logy, **labels)


def _numeric(column: Sequence[Any]) -> bool:
    values = [cell.value if isinstance(cell, ResultDisplay) else cell for cell in column]
    values = [value for value in values if value is not None]
    return bool(values) and all(map(is_number, values))


def _plottable(cells: Cells, taken: set[Any]) -> list[Any]:
    """The columns of results that can share an axis with the first, or else all numbers."""
    names = [name for name, column in cells.items() if name not in taken and _numeric(column)]
    if not names:
        raise ValueError("there is no column of numbers to plot; formulas need values first")
    units = {name: found[0].unit for name in names if (found := results_in(cells[name]))}
    return [name for name, unit in units.items() if unit == next(iter(units.values()))] or names


def _places(column: Sequence[Any]) -> list[Any]:
    if _numeric(column):
        return [math.nan if cell is None else float(cell) for cell in column]
    return [str(cell_text(cell)) for cell in column]


def _groups(cells: Cells, names: Sequence[Any], places: list[Any]) -> dict[str, list[int]]:
    """The rows of each curve, from left to right."""
    groups: dict[str, list[int]] = {}
    for row in range(len(places)):
        parts = [
            value if isinstance(value := cells[name][row], str) else f"{name} = {cell_text(value)}"
            for name in names
        ]
        groups.setdefault(", ".join(parts), []).append(row)
    if isinstance(places[0], str):
        return groups
    return {label: sorted(rows, key=places.__getitem__) for label, rows in groups.items()}


def _style(column: Sequence[Any]) -> Any:
    kinds = {result.kind for result in results_in(column)}
    return _STYLES.get(kinds.pop(), "line") if len(kinds) == 1 else "line"


def _curve(points: list[tuple[Any, Any]], label: str, logy: bool, color: str | None) -> Curve:
    x, column = zip(*points, strict=True)
    y, low, high = zip(*(_heights(cell, logy) for cell in column), strict=True)
    # Points that share a place, or have names for places, are not steps along one curve.
    scattered = isinstance(x[0], str) or len(set(x)) < len(x) or len(x) == 1
    return Curve(x, y, low, high, label, "points" if scattered else _style(column), logy, color)


def _heights(cell: Any, logy: bool) -> Sequence[float]:
    if not isinstance(cell, ResultDisplay):
        return [math.log10(cell) if cell > 0 else -math.inf] * 3 if logy else [float(cell)] * 3
    found = cell.quantity()
    limits = [found.value] * 3 if cell.kind == "bound" else [found.value, found.low, found.high]
    return [to_log10(limit) if logy else float(limit) for limit in limits]


def _slope(curve: Curve, last: Any) -> Curve | None:
    """The line ``exp(-n K)`` through the last point of a curve of error probabilities."""
    seen = np.flatnonzero(np.isfinite(curve.y))
    if not isinstance(last, ResultDisplay) or last.kind == "bound" or len(seen) < 2:
        return None
    if not (rate := last.decay_rate()) or rate == math.inf:
        return None
    x = np.linspace(curve.x[0], curve.x[seen[-1]], 50)
    y = curve.y[seen[-1]] + rate * (x[-1] - x) / math.log(10)
    label = f"slope exp(-nK), K = {number_text(float(f'{rate:.4g}'))}"
    return Curve(x.tolist(), y.tolist(), label=label, style="dashed", log10=True, color="0.45")


def _spans_decades(values: Sequence[Any]) -> bool:
    finite = [value for value in values if not isinstance(value, str) and math.isfinite(value)]
    return bool(finite) and min(finite) > 0 and max(finite) > _WIDE_RANGE * min(finite)


def _evenly_spaced(places: Sequence[float]) -> bool:
    steps = np.diff(np.unique(places))
    return len(steps) > 1 and bool(steps.max() < 3 * np.median(steps))


def _axis_label(ys: Sequence[Any], results: Sequence[ResultDisplay]) -> str:
    headings, units = {r.heading for r in results}, {r.unit for r in results}
    if len(units) == 1 and all(units):  # The unit says more than the word "value".
        headings.discard(ResultDisplay.heading)
    name = cell_text(ys[0]) if len(ys) == 1 else headings.pop() if len(headings) == 1 else ""
    unit = units.pop() if len(units) == 1 else ""
    return f"{name} ({unit})" if name and unit else name or unit
