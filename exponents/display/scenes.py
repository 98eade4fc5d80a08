"""A laid-out graph as TikZ, as SVG or on Matplotlib axes. Lengths are in centimetres."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from exponents.display.curves import add_legend, axes, write
from exponents.display.latex import fitted
from exponents.display.layout import NODE_HEIGHT, text_width
from exponents.display.text import html_block, html_text, latex_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

_POINTS = 28.45  # in a centimetre
_FONT, _LABEL_FONT = 9.0, 7.0
NODE_FILL = "#e8eef5"
#: Light enough for black text. The first eight stay apart under colour blindness.
GROUP_FILLS = (
    *("#99c7ee", "#f5b183", "#a5dcb8", "#f3e48a", "#f4b6cf", "#c6b9e8", "#cfd58a", "#c9c9c9"),
    *("#7fdbe0", "#f08f8f", "#d7b594", "#e39fe8", "#8fb89b", "#ffd1a8", "#9aa8d6", "#d2f5a0"),
    *("#c99aa8", "#d0f0ff", "#e6c23d", "#66c99a"),
)
# A wider picture may not fit one column of a two-column page.
_COLUMN_WIDTH = 7.0
THUMBNAIL_WIDTH = 5.5
# The longest side of a figure, and the most inches that stand for a centimetre.
_MOST_INCHES, _MOST_ZOOM = 18.0, 0.55


@dataclass(frozen=True)
class Pen:
    color: str
    width: float
    dashed: bool = False


#: The pens differ in more than colour, so they survive print and colour blindness.
PENS = {
    "edge": Pen("#555555", 0.8),
    "negative": Pen("#c2185b", 0.8, dashed=True),
    "weak": Pen("#d55e00", 2.2),
    "rival": Pen("#0072b2", 1.4, dashed=True),
}


@dataclass(frozen=True)
class Box:
    name: str
    centre: complex
    width: float
    hidden: bool
    fill: str

    @property
    def height(self) -> float:
        return min(self.width, NODE_HEIGHT)


@dataclass(frozen=True)
class Stroke:
    points: list[complex]
    pen: Pen
    label: str
    anchor: complex


@dataclass(frozen=True)
class Scene:
    boxes: list[Box]
    strokes: list[Stroke]
    legend: list[tuple[Pen, str]]
    title: str

    @property
    def frame(self) -> tuple[float, float, float, float]:
        """Left, bottom, width and height."""
        points = [point for stroke in self.strokes for point in stroke.points]
        for box in self.boxes:
            half = complex(box.width, box.height) / 2
            points += [box.centre - half, box.centre + half]
        xs, ys = [p.real for p in points], [p.imag for p in points]
        return min(xs) - 0.2, min(ys) - 0.2, max(xs) - min(xs) + 0.4, max(ys) - min(ys) + 0.4


def to_tikz(scene: Scene, *, compact: bool = False) -> str:
    """A ``tikzpicture``; a ``compact`` one is a thumbnail for a table cell."""
    left, bottom, width, height = scene.frame
    # Shrinking as it is drawn keeps every length within the range of TeX's arithmetic.
    scale = min(1.0, 18 / height, 40 / width)
    if compact:
        scale = min(0.8, THUMBNAIL_WIDTH / width, 2.7 / height)
    options = f"scale={scale:.3g}, transform shape, baseline=(current bounding box.center)"
    lines = [rf"\begin{{tikzpicture}}[{options}]"]
    for stroke in scene.strokes:
        path = " -- ".join(map(_tikz_point, stroke.points))
        lines.append(rf"\draw[{_tikz_pen(stroke.pen, scale)}] {path};")
    for stroke in scene.strokes:
        if stroke.label:
            style = "fill=white, inner xsep=2pt, inner ysep=1pt, font=" + (
                r"\small" if compact else r"\scriptsize"
            )
            lines.append(_tikz_node(style, stroke.anchor, stroke.label))
    for box in scene.boxes:
        fill = ("dashed, " if box.hidden else "") + f"fill={_tikz_color(box.fill)}"
        style = (
            rf"draw, {fill}, rounded corners={box.height / 2 * scale:.3f}cm, inner sep=0pt, "
            rf"minimum width={box.width:.2f}cm, minimum height={box.height}cm, font=\small"
        )
        lines.append(_tikz_node(style, box.centre, box.name))
    lines += [] if compact else _tikz_key(scene, complex(left + 0.2, bottom - 0.3))
    picture = "\n".join([*lines, r"\end{tikzpicture}"])
    may_overflow = not compact and (width * scale > _COLUMN_WIDTH or scene.legend or scene.title)
    return fitted(picture) if may_overflow else picture


def _tikz_key(scene: Scene, at: complex) -> list[str]:
    lines, style = [], r"anchor=west, font=\footnotesize"
    for pen, text in scene.legend:
        lines.append(rf"\draw[{_tikz_pen(pen, 1)}] {_tikz_point(at)} -- {_tikz_point(at + 0.7)};")
        lines.append(_tikz_node(style, at + 0.8, text))
        at -= 0.45j
    if scene.title:
        lines.append(_tikz_node(f"{style}, inner xsep=0pt", at, scene.title))
    return lines


def _tikz_point(point: complex) -> str:
    return f"({point.real:.2f},{point.imag:.2f})"


def _tikz_node(style: str, at: complex, text: str) -> str:
    return rf"\node[{style}] at {_tikz_point(at)} {{{latex_text(text)}}};"


def _tikz_color(color: str) -> str:
    return "{{rgb,255:red,{};green,{};blue,{}}}".format(*bytes.fromhex(color[1:]))


def _tikz_pen(pen: Pen, scale: float) -> str:
    width = max(0.2, pen.width * scale)
    style = f"draw={_tikz_color(pen.color)}, line width={width:.2f}pt"
    return f"{style}, dashed" if pen.dashed else style


def to_html(scene: Scene, *, compact: bool = False) -> str:
    """An inline SVG, with its title and legend as text."""
    left, bottom, width, height = scene.frame
    pixels = min(26, 240 / width, 130 / height) if compact else 46

    def place(point: complex) -> tuple[float, float]:
        x, y = point.real - left, bottom + height - point.imag
        return round(x * _POINTS, 1), round(y * _POINTS, 1)

    def text(point: complex, content: str, size: float) -> str:
        x, y = place(point)
        inside = html_text(str(content))  # The markup of a Markup is HTML, which SVG does not take.
        return f'<text x="{x}" y="{y}" dy=".35em" font-size="{size}">{inside}</text>'

    parts = []
    for stroke in scene.strokes:
        path = " ".join("{},{}".format(*place(point)) for point in stroke.points)
        parts.append(f'<polyline points="{path}" fill="none" {_svg_pen(stroke.pen)}/>')
    for stroke in scene.strokes:
        if stroke.label:  # On a white patch, so that the line does not run into a minus sign.
            wide = 0.75 * text_width(stroke.label) + 0.15
            x, y = place(stroke.anchor + complex(-wide, 0.28) / 2)
            size = f'width="{wide * _POINTS:.1f}" height="8"'
            parts.append(f'<rect x="{x}" y="{y}" {size} fill="white"/>')
            parts.append(text(stroke.anchor, stroke.label, _LABEL_FONT))
    for box in scene.boxes:
        x, y = place(box.centre + complex(-box.width, box.height) / 2)
        tall = box.height * _POINTS
        parts.append(
            f'<rect x="{x}" y="{y}" width="{box.width * _POINTS:.1f}" height="{tall:.1f}" '
            f'rx="{tall / 2:.1f}" fill="{box.fill}" {_svg_pen(Pen("black", 0.5, box.hidden))}/>'
        )
        parts.append(text(box.centre, box.name, _FONT))
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width * pixels:.0f}" '
        f'viewBox="0 0 {width * _POINTS:.1f} {height * _POINTS:.1f}" text-anchor="middle" '
        f'font-family="sans-serif" style="max-width:100%;background:white">{"".join(parts)}</svg>'
    )
    key = [
        f'<svg width="30" height="8"><path d="M0 4H26" {_svg_pen(pen)}/></svg> {html_text(words)}'
        for pen, words in scene.legend
    ]
    key = [] if compact else [*key, html_text(scene.title)]
    return html_block(svg + "".join(f"<div><small>{line}</small></div>" for line in key if line))


def _svg_pen(pen: Pen) -> str:
    dashes = ' stroke-dasharray="4 2.5"' if pen.dashed else ""
    return f'stroke="{pen.color}" stroke-width="{pen.width}"{dashes}'


def to_axes(scene: Scene, ax: "Axes | None" = None) -> "Axes":
    left, bottom, width, height = scene.frame
    inches = min(_MOST_ZOOM, _MOST_INCHES / width, _MOST_INCHES / height)
    figure_width = max(4.5, width * inches)
    legend_columns = 1 if len(scene.legend) < 4 else int(figure_width / 2)
    legend_rows = -(-len(scene.legend) // legend_columns)
    margins = 0.35 + 0.25 * legend_rows + (0.35 if scene.title else 0)
    ax = axes(ax, (figure_width, height * inches + margins))
    # Text is sized in points, so it is scaled by hand to the room that the axes have.
    room = np.multiply(ax.get_position().size, ax.figure.bbox.size) / ax.figure.dpi * 72
    zoom = min(1.5, *(room / (width, height) / _POINTS))
    for stroke in scene.strokes:
        ax.add_line(_line(stroke.points, stroke.pen, max(zoom, 0.5)))
        if stroke.label:
            _draw_text(ax, stroke.anchor, stroke.label, _LABEL_FONT * zoom, padding=2 * zoom)
    for box in scene.boxes:
        _draw_box(ax, box)
        _draw_text(ax, box.centre, box.name, _FONT * zoom)
    ax.set(xlim=(left, left + width), ylim=(bottom, bottom + height), aspect="equal")
    ax.set_axis_off()
    if scene.title:
        write(ax.set_title("", fontsize="medium", wrap=True), scene.title)
    if scene.legend:
        entries = {text: _line([], pen, 1) for pen, text in scene.legend}
        add_legend(ax, entries, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=legend_columns)
    return ax


def _line(points: list[complex], pen: Pen, zoom: float) -> "Line2D":
    from matplotlib.lines import Line2D

    xs, ys = [p.real for p in points], [p.imag for p in points]
    return Line2D(
        xs, ys, color=pen.color, linewidth=pen.width * zoom, ls="--" if pen.dashed else "-"
    )


def _draw_text(ax: "Axes", at: complex, text: str, size: float, padding: float = 0) -> None:
    """With ``padding``, the text stands on a white patch."""
    artist = ax.text(at.real, at.imag, "", ha="center", va="center_baseline", zorder=4)
    artist.set(size=max(1, size), in_layout=False)
    if padding:
        artist.set_bbox({"facecolor": "white", "edgecolor": "none", "pad": padding})
    write(artist, text)


def _draw_box(ax: "Axes", box: Box) -> None:
    from matplotlib.patches import Circle, FancyBboxPatch, Patch

    at, shape = box.centre, f"round,pad=0,rounding_size={NODE_HEIGHT / 2}"
    corner = (at.real - box.width / 2, at.imag - NODE_HEIGHT / 2)
    patch: Patch = FancyBboxPatch(corner, box.width, NODE_HEIGHT, shape)
    if box.width == box.height:
        patch = Circle((at.real, at.imag), box.height / 2)
    patch.set(zorder=3, linewidth=0.6, edgecolor="black", facecolor=box.fill)
    patch.set_linestyle("--" if box.hidden else "-")
    ax.add_artist(patch)
