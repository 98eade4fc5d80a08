"""Curves with intervals, on axes that reach below the smallest float."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from exponents.display.text import plain_text

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.legend import Legend
    from matplotlib.lines import Line2D
    from matplotlib.text import Text

LineStyle: TypeAlias = Literal["line", "dashed", "dotted", "points"]

_STYLES: dict[str, dict[str, Any]] = {
    "line": {"linestyle": "-", "marker": "."},
    "dashed": {"linestyle": "--"},
    "dotted": {"linestyle": ":"},
    "points": {"linestyle": "none", "marker": "o", "markersize": 4},
}
# Matplotlib's logarithmic axis overflows when its margins and ticks near the end of the floats.
_MOST_DECADES = 200
# Names longer than this in all are slanted, so that they do not overlap.
_LEVEL_TICK_CHARACTERS = 50


@dataclass(frozen=True)
class Curve:
    """Values of ``y``, with limits if they have any. With ``log10``, all three are logarithms."""

    x: Sequence[float | str]
    y: Sequence[float]
    low: Sequence[float] | None = None
    high: Sequence[float] | None = None
    label: str = ""
    style: LineStyle = "line"
    log10: bool = False
    color: str | None = None
    #: Curves of one key share their colour.
    color_key: str | None = None

    def heights(self, log10: bool) -> np.ndarray:
        """The rows ``y``, ``low`` and ``high``, as logarithms or not."""
        rows = [self.y if row is None else row for row in (self.y, self.low, self.high)]
        heights = np.array(rows, dtype=float)
        if log10 == self.log10:
            return heights
        with np.errstate(all="ignore"):
            return np.log10(np.maximum(heights, 0)) if log10 else 10**heights


def write(artist: Text, text: str) -> None:
    """Show ``text`` as it stands: only a formula in it is set as mathematics."""
    from matplotlib.mathtext import MathTextParser

    mathtext = getattr(text, "mathtext", None)
    if mathtext:
        try:
            MathTextParser("path").parse(mathtext)
        except ValueError:  # Matplotlib knows only part of LaTeX.
            mathtext = None
    artist.set(text=mathtext or str(plain_text(text)), parse_math=bool(mathtext), usetex=False)


def axes(ax: Axes | None = None, size: tuple[float, float] | None = None) -> Axes:
    """``ax``, or the axes of a new figure."""
    if ax is not None:
        if not hasattr(ax, "add_line"):
            raise TypeError(f"ax must be Matplotlib axes, not {type(ax).__name__}")
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=size, layout="constrained")[1]


def plot_curves(
    curves: Iterable[Curve],
    ax: Axes | None = None,
    *,
    xlabel: str = "",
    ylabel: str = "",
    logx: bool = False,
    logy: bool = False,
    title: str = "",
) -> Axes:
    """Draw curves and return the axes.

    Where values lie beyond the floats, the axis holds their logarithms and its ticks read as
    powers of ten. Curves whose ``x`` are strings share an axis of names.
    """
    from matplotlib.ticker import MaxNLocator

    curves, ax = list(curves), axes(ax)
    logy = logy or any(curve.log10 for curve in curves)
    logs = np.concatenate([[], *(curve.heights(True).ravel() for curve in curves)])
    logs = logs[np.isfinite(logs)]
    if logy and (np.abs(logs) > _MOST_DECADES).any():
        _count_decades(ax)
    in_decades = _counts_decades(ax)
    if logy and len(logs) and not in_decades:
        ax.set_yscale("log")
    if logx:
        ax.set_xscale("log")
    elif isinstance(ax.xaxis.get_major_locator(), MaxNLocator):
        whole = all(isinstance(x, float | int) and x % 1 == 0 for c in curves for x in c.x)
        ax.locator_params(axis="x", nbins=6, integer=whole)
    names = list(dict.fromkeys(x for curve in curves for x in curve.x if isinstance(x, str)))
    _draw_intervals(ax, _draw_lines(ax, curves, names, in_decades))
    if names:
        ax.set_xticks(
            range(len(names)), list(map(plain_text, names)), parse_math=False, usetex=False
        )
        if len("".join(names)) > _LEVEL_TICK_CHARACTERS:
            for tick in ax.get_xticklabels():
                tick.set(rotation=40, ha="right")
    for artist, text in (ax.xaxis.label, xlabel), (ax.yaxis.label, ylabel), (ax.title, title):
        if text:
            write(artist, text)
    ax.title.set_wrap(True)
    ax.grid(alpha=0.25)
    if entries := _legend_entries(ax):
        add_legend(ax, entries)
    return ax


def _legend_entries(ax: Axes) -> dict[str, Artist]:
    """Each name on the axes once, with the first artist that has it."""
    entries: dict[str, Artist] = {}
    for artist in [*ax.lines, *ax.get_legend_handles_labels()[0]]:
        name = getattr(artist, "exponents_label", None) or str(artist.get_label())
        if not name.startswith(("_child", "_nolegend_")):
            entries.setdefault(name, artist)
    return entries


def add_legend(ax: Axes, entries: Mapping[str, Artist], **placing: Any) -> Legend:
    # Labels are set afterwards, since Matplotlib drops one that starts with an underscore.
    handles = list(entries.values())
    legend = ax.legend(handles, ["."] * len(handles), frameon=False, fontsize="small", **placing)
    for artist, text in zip(legend.get_texts(), entries, strict=True):
        write(artist, text)
    return legend


def _draw_lines(
    ax: Axes, curves: list[Curve], names: list[str], in_decades: bool
) -> list[tuple[Line2D, np.ndarray]]:
    """Each curve's line and heights. A name that is on the axes already keeps its colour."""
    places = {name: place for place, name in enumerate(names)}
    colors = {line.get_label(): line.get_color() for line in ax.lines}
    drawn = []
    for curve in curves:
        heights = curve.heights(in_decades)
        if ax.get_yscale() == "log":
            heights[heights <= 0] = -np.inf
        x = [places[x] if isinstance(x, str) else x for x in curve.x]
        y = np.where(np.isfinite(heights[0]), heights[0], np.nan)
        key = curve.color_key or curve.label
        color = curve.color or colors.get(curve.label) or colors.get(key)
        (line,) = ax.plot(x, y, label=curve.label or None, color=color, **_STYLES[curve.style])
        vars(line)["exponents_label"] = curve.label  # Matplotlib's own label loses the markup.
        if key:
            colors[key] = line.get_color()
        drawn.append((line, heights))
    return drawn


def _draw_intervals(ax: Axes, drawn: list[tuple[Line2D, np.ndarray]]) -> None:
    """Bars from ``low`` to ``high``. A limit off the axis runs to the data's edge, uncapped."""
    heights = np.concatenate([[], *(rows.ravel() for _, rows in drawn)])
    finite = heights[np.isfinite(heights)]
    for line, (y, low, high) in drawn:
        x, color = np.asarray(line.get_xdata(), dtype=float), line.get_color()
        if (bars := (low < high) & np.isfinite(y)).any():
            ends = np.column_stack([low, high, np.full(len(x), np.nan)])[bars].ravel()
            capped, ends = np.isfinite(ends).tolist(), ends.clip(finite.min(), finite.max())
            ax.plot(np.repeat(x[bars], 3), ends, "-_", color=color, linewidth=1, markevery=capped)
        # No error seen: the value is off a logarithmic axis, but its upper limit is not.
        if (unseen := (y == -np.inf) & np.isfinite(high)).any():
            ax.plot(x[unseen], high[unseen], "v", color=color, fillstyle="none")


def _power_of_ten(exponent: float, _: object) -> str:
    return f"$10^{{{exponent:.10g}}}$"


def _counts_decades(ax: Axes) -> bool:
    return getattr(ax.yaxis.get_major_formatter(), "func", None) is _power_of_ten


def _count_decades(ax: Axes) -> None:
    """Make the vertical axis hold logarithms, moving the lines that are on it already."""
    if _counts_decades(ax):
        return
    ax.set_yscale("linear")
    for line in ax.lines:
        line.set_ydata(np.ma.log10(np.asarray(line.get_ydata(), dtype=float)).filled(np.nan))
    ax.relim()
    ax.yaxis.set_major_formatter(_power_of_ten)
