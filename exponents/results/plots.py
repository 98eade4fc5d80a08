"""Choose the curves that show a table."""

import itertools
import math
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, TypeAlias, TypedDict

import numpy as np

from exponents.display.cells import cell_text
from exponents.display.curves import Curve, LineStyle, plot_curves
from exponents.display.numbers import is_number, number_text, to_log10
from exponents.display.text import joined
from exponents.formulas.arithmetic import Scalar
from exponents.results.presentation import ResultDisplay
from exponents.results.typesetting import Cells, results_in

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Where a row lies on the horizontal axis.
Place: TypeAlias = float | str

_STYLES: dict[str, LineStyle] = {"approximation": "dashed", "bound": "dotted"}
# Values whose greatest is this many times their least get a logarithmic axis.
_WIDE_RANGE = 200


class PlotOptions(TypedDict, total=False):
    """The keywords of `Table.plot`."""

    x: Hashable
    y: Hashable | list[Hashable]
    logx: bool | None
    logy: bool | None
    label: str


def plot_columns(
    cells: Cells,
    inputs: Sequence[Hashable],
    x: Hashable,
    ys: Sequence[Hashable] | None,
    ax: "Axes | None",
    options: PlotOptions,
) -> "Axes":
    """Draw ``ys`` against ``x``, with a curve for each value of the other ``inputs``."""
    if x is None:
        varied = (name for name in inputs if _numeric(cells[name]) and len(set(cells[name])) > 1)
        x = next(varied, next(iter(inputs or cells)))
    ys = ys or _plottable(cells, {x, *inputs})
    for y in ys:
        if not _numeric(cells[y]):
            raise ValueError(f"column {y!r} does not hold numbers, so it cannot be plotted")
    results = [result for y in ys for result in results_in(cells[y])]
    places, logx, logy = _places(cells[x]), options.get("logx"), options.get("logy")
    if logy is None:
        heights = [_float(cell) for y in ys for cell in cells[y]]
        logs = [result.log10_range() for result in results]
        logy = any(log and log[2] > -math.inf for log in logs) or _spans_decades(heights)
    groups = _groups(cells, [name for name in inputs if name != x], places)
    label = cell_text(options.get("label"))
    # Where line styles tell the columns apart, colour is left to tell the groups apart.
    by_style = (len(groups) > 1 or label) and len({_style(cells[y]) for y in ys}) == len(ys) > 1
    curves: list[Curve] = []
    slopes: dict[float, Curve] = {}
    for (group, rows), y in itertools.product(groups.items(), ys):
        if points := [(places[row], cells[y][row]) for row in rows if cells[y][row] is not None]:
            name = joined(filter(None, [label, cell_text(y) if len(ys) > 1 else "", group]), ", ")
            curves.append(_curve(points, name, logy, f"{label}, {group}" if by_style else None))
            if x == "n" and logy and (rate := _decay_rate(curves[-1], points[-1][1])):
                slopes.setdefault(rate, _slope(curves[-1], rate, named=not label))
    if logx is None:
        logx = not slopes and _spans_decades(places) and not _evenly_spaced(places)
    xlabel, ylabel = cell_text(x), _axis_label(ys, results)
    curves += slopes.values()
    return plot_curves(curves, ax, xlabel=xlabel, ylabel=ylabel, logx=logx, logy=logy)


def _float(cell: "Scalar | None") -> float:
    return math.nan if cell is None else float(cell)


def _numeric(column: Sequence[object]) -> bool:
    values = [cell.value if isinstance(cell, ResultDisplay) else cell for cell in column]
    values = [value for value in values if value is not None]
    return bool(values) and all(map(is_number, values))


def _plottable(cells: Cells, taken: set[Hashable]) -> list[Hashable]:
    """The columns of results that can share an axis with the first, or else all numbers."""
    names = [name for name, column in cells.items() if name not in taken and _numeric(column)]
    if not names:
        raise ValueError("there is no column of numbers to plot; formulas need values first")
    units = {name: found[0].unit for name in names if (found := results_in(cells[name]))}
    return [name for name, unit in units.items() if unit == next(iter(units.values()))] or names


def _places(column: Sequence[object]) -> list[Place]:
    if _numeric(column):
        return list(map(_float, column))
    return [str(cell_text(cell)) for cell in column]


def _groups(cells: Cells, names: Sequence[Hashable], places: list[Place]) -> dict[str, list[int]]:
    """The rows of each curve, from left to right."""
    groups: dict[str, list[int]] = {}
    for row in range(len(places)):
        parts = [
            value
            if isinstance(value := cells[name][row], str)
            else joined([cell_text(name), cell_text(value)], " = ")
            for name in names
        ]
        groups.setdefault(joined(parts, ", "), []).append(row)
    if isinstance(places[0], str):
        return groups
    return {label: sorted(rows, key=places.__getitem__) for label, rows in groups.items()}


def _style(column: Sequence[object]) -> LineStyle:
    kinds = {result.kind for result in results_in(column)}
    return _STYLES.get(kinds.pop(), "line") if len(kinds) == 1 else "line"


def _curve(
    points: list[tuple[Place, object]], label: str, logy: bool, color_key: str | None
) -> Curve:
    x, column = zip(*points, strict=True)
    y, low, high = zip(*(_heights(cell, logy) for cell in column), strict=True)
    # Points that share a place, or have names for places, are not steps along one curve.
    scattered = isinstance(x[0], str) or len(set(x)) < len(x) or len(x) == 1
    style = "points" if scattered else _style(column)
    return Curve(x, y, low, high, label, style, logy, color_key=color_key)


def _heights(cell: Scalar, logy: bool) -> Sequence[float]:
    if not isinstance(cell, ResultDisplay):
        return [math.log10(cell) if cell > 0 else -math.inf] * 3 if logy else [float(cell)] * 3
    found = cell.quantity()
    limits = [found.value] * 3 if cell.kind == "bound" else [found.value, found.low, found.high]
    if found.logarithmic:
        return [float(limit) if logy else 0.0 for limit in limits]
    return [to_log10(limit) if logy else float(limit) for limit in limits]


def _decay_rate(curve: Curve, last: object) -> float | None:
    """The exponent of a curve of error probabilities, if there is a line to draw with it."""
    if not isinstance(last, ResultDisplay) or last.kind == "bound":
        return None
    rate = last.decay_rate() if np.isfinite(curve.y).sum() > 1 else None
    return None if rate == math.inf else rate


def _slope(curve: Curve, rate: float, *, named: bool) -> Curve:
    """The line ``exp(-n K)`` through a curve's last point. Unnamed ones share a legend entry."""
    last = np.flatnonzero(np.isfinite(curve.y))[-1]
    x = np.linspace(float(curve.x[0]), float(curve.x[last]), 50)
    y = curve.y[last] + rate * (x[-1] - x) / math.log(10)
    label = "slope exp(-nK)" + (f", K = {number_text(float(f'{rate:.4g}'))}" if named else "")
    return Curve(x.tolist(), y.tolist(), label=label, style="dashed", log10=True, color="0.45")


def _spans_decades(values: Sequence[Place]) -> bool:
    finite = [value for value in values if not isinstance(value, str) and math.isfinite(value)]
    return bool(finite) and min(finite) > 0 and max(finite) > _WIDE_RANGE * min(finite)


def _evenly_spaced(places: Sequence[Place]) -> bool:
    steps = np.diff(np.unique(np.array(places, dtype=float)))
    return len(steps) > 1 and bool(steps.max() < 3 * np.median(steps))


def _axis_label(ys: Sequence[Hashable], results: Sequence[ResultDisplay]) -> str:
    headings, units = {r.heading for r in results}, {r.unit for r in results}
    if len(units) == 1 and all(units):  # The unit says more than the word "value".
        headings.discard(ResultDisplay.heading)
    name = cell_text(ys[0]) if len(ys) == 1 else headings.pop() if len(headings) == 1 else ""
    unit = units.pop() if len(units) == 1 else ""
    return joined([name, f" ({unit})"]) if name and unit else name or unit
