"""Curves with intervals, on axes that reach below the smallest float."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from exponents.display.text import plain_text

#: Keyword arguments under which Matplotlib leaves ``$`` and ``\`` alone.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}

_STYLES: dict[str, dict[str, Any]] = {
    "line": {"linestyle": "-", "marker": "."},
    "dashed": {"linestyle": "--"},
    "dotted": {"linestyle": ":"},
    "points": {"linestyle": "none", "marker": "o", "markersize": 4},
}
# Matplotlib's logarithmic axis overflows when its margins and ticks near the end of the floats.
_MOST_DECADES = 200


@dataclass(frozen=True)
class Curve:
    """Values of ``y``, with limits if they have any. With ``log10``, all three are logarithms."""

    x: Sequence[Any]
    y: Sequence[float]
    low: Sequence[float] | None = None
    high: Sequence[float] | None = None
    label: str = ""
    style: Literal["line", "dashed", "dotted", "points"] = "line"
    log10: bool = False
    color: str | None = None

    def heights(self, log10: bool) -> np.ndarray:
        """The rows ``y``, ``low`` and ``high``, as logarithms or not."""
        rows = [self.y if row is None else row for row in (self.y, self.low, self.high)]
        heights = np.array(rows, dtype=float)
        if log10 == self.log10:
            return heights
        with np.errstate(all="ignore"):
            return np.log10(np.maximum(heights, 0)) if log10 else 10**heights


def axes(ax: Any = None, size: tuple[float, float] | None = None) -> Any:
    """``ax``, or the axes of a new figure."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=size, layout="constrained")[1]


def plot_curves(
    curves: Iterable[Curve],
    ax: Any = None,
    *,
    xlabel: str = "",
    ylabel: str = "",
    logx: bool = False,
    logy: bool = False,
    title: str = "",
) -> Any:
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
    places = {name: place for place, name in enumerate(names)}
    drawn = [_draw(ax, curve, [places.get(x, x) for x in curve.x], in_decades) for curve in curves]
    _draw_intervals(ax, drawn)
    if names:
        slant = {"rotation": 40, "ha": "right"} if len("".join(names)) > 50 else {}
        ax.set_xticks(range(len(names)), list(map(plain_text, names)), **slant, **LITERAL)
    for setter, text in (ax.set_xlabel, xlabel), (ax.set_ylabel, ylabel), (ax.set_title, title):
        if text:
            setter(plain_text(text), wrap=setter == ax.set_title, **LITERAL)
    ax.grid(alpha=0.25)
    named = [line for line in ax.lines if not line.get_label().startswith(("_child", "_nolegend_"))]
    if handles := list(dict.fromkeys([*named, *ax.get_legend_handles_labels()[0]])):
        add_legend(ax, handles)
    return ax


def add_legend(ax: Any, handles: Sequence[Any], **options: Any) -> None:
    # Labels are set afterwards, since Matplotlib drops one that starts with an underscore.
    legend = ax.legend(handles, ["."] * len(handles), frameon=False, fontsize="small", **options)
    for text, handle in zip(legend.get_texts(), handles, strict=True):
        text.set(text=plain_text(handle.get_label()), **LITERAL)


def _draw(ax: Any, curve: Curve, x: list[Any], in_decades: bool) -> tuple[Any, np.ndarray]:
    heights = curve.heights(in_decades)
    if ax.get_yscale() == "log":
        heights[heights <= 0] = -np.inf
    y = np.where(np.isfinite(heights[0]), heights[0], np.nan)
    (line,) = ax.plot(x, y, label=curve.label or None, color=curve.color, **_STYLES[curve.style])
    return line, heights


def _draw_intervals(ax: Any, drawn: list[tuple[Any, np.ndarray]]) -> None:
    """Bars from ``low`` to ``high``. A limit off the axis runs to the data's edge, uncapped."""
    heights = np.concatenate([[], *(rows.ravel() for _, rows in drawn)])
    finite = heights[np.isfinite(heights)]
    for line, (y, low, high) in drawn:
        x, color = np.asarray(line.get_xdata(), dtype=float), line.get_color()
        if (bars := (low < high) & np.isfinite(y)).any():
            ends = np.column_stack([low, high, np.full(len(x), np.nan)])[bars].ravel()
            style = {"color": color, "linewidth": 1, "markevery": np.isfinite(ends).tolist()}
            ax.plot(np.repeat(x[bars], 3), ends.clip(finite.min(), finite.max()), "-_", **style)
        # No error seen: the value is off a logarithmic axis, but its upper limit is not.
        if (unseen := (y == -np.inf) & np.isfinite(high)).any():
            ax.plot(x[unseen], high[unseen], "v", color=color, fillstyle="none")


def _power_of_ten(exponent: float, _: Any) -> str:
    return f"$10^{{{exponent:.10g}}}$"


def _counts_decades(ax: Any) -> bool:
    return getattr(ax.yaxis.get_major_formatter(), "func", None) is _power_of_ten


def _count_decades(ax: Any) -> None:
    """Make the vertical axis hold logarithms, moving the lines that are on it already."""
    if _counts_decades(ax):
        return
    ax.set_yscale("linear")
    for line in ax.lines:
        line.set_ydata(np.ma.log10(np.asarray(line.get_ydata(), dtype=float)).filled(np.nan))
    ax.relim()
    ax.yaxis.set_major_formatter(_power_of_ten)
