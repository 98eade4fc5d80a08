"""A laid-out graph as TikZ, as SVG or on Matplotlib axes. Lengths are in centimetres."""

from dataclasses import dataclass
from typing import Any

from exponents.display.curves import LITERAL, add_legend, axes
from exponents.display.latex import fitted
from exponents.display.layout import NODE_HEIGHT, text_width
from exponents.display.text import html_block, html_text, latex_text, plain_text

_POINTS = 28.45  # in a centimetre
_FONT, _LABEL_FONT = 9.0, 7.0
_NODE_FILL = "#e8eef5"
_TEXT_WIDTH = 12.0


@dataclass(frozen=True)
class Pen:
    color: str
    width: float
    dashed: bool = False


#: The two marks differ in more than colour, so they survive print and colour blindness.
PENS = {
    "edge": Pen("#555555", 0.8),
    "weak": Pen("#d55e00", 2.2),
    "rival": Pen("#0072b2", 1.4, dashed=True),
}


@dataclass(frozen=True)
class Box:
    name: str
    centre: complex
    width: float
    hidden: bool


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
            half = complex(box.width, NODE_HEIGHT) / 2
            points += [box.centre - half, box.centre + half]
        xs, ys = [p.real for p in points], [p.imag for p in points]
        return min(xs) - 0.2, min(ys) - 0.2, max(xs) - min(xs) + 0.4, max(ys) - min(ys) + 0.4


def to_tikz(scene: Scene, *, compact: bool = False) -> str:
    """A ``tikzpicture``; a ``compact`` one is a thumbnail for a table cell."""
    left, bottom, width, height = scene.frame
    # Shrinking as it is drawn keeps every length within the range of TeX's arithmetic.
    scale = min(1.0, 18 / height, 40 / width)
    if compact:
        scale = min(0.7, 6.5 / width, 2.5 / height)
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
        fill = "dashed, fill=white" if box.hidden else f"fill={_tikz_color(_NODE_FILL)}"
        style = (
            rf"draw, {fill}, rounded corners={NODE_HEIGHT / 2 * scale:.3f}cm, inner sep=0pt, "
            rf"minimum width={box.width:.2f}cm, minimum height={NODE_HEIGHT}cm, font=\small"
        )
        lines.append(_tikz_node(style, box.centre, box.name))
    lines += [] if compact else _tikz_key(scene, complex(left + 0.2, bottom - 0.3))
    picture = "\n".join([*lines, r"\end{tikzpicture}"])
    return fitted(picture) if width * scale > _TEXT_WIDTH else picture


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
    return f"draw={_tikz_color(pen.color)}, line width={width:.2f}pt" + ", dashed" * pen.dashed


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
        x, y = place(box.centre + complex(-box.width, NODE_HEIGHT) / 2)
        tall, fill = NODE_HEIGHT * _POINTS, "white" if box.hidden else _NODE_FILL
        parts.append(
            f'<rect x="{x}" y="{y}" width="{box.width * _POINTS:.1f}" height="{tall:.1f}" '
            f'rx="{tall / 2:.1f}" fill="{fill}" {_svg_pen(Pen("black", 0.5, box.hidden))}/>'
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
    dashes = ' stroke-dasharray="4 2.5"' * pen.dashed
    return f'stroke="{pen.color}" stroke-width="{pen.width}"{dashes}'


def to_axes(scene: Scene, ax: Any = None) -> Any:
    from matplotlib.lines import Line2D
    from matplotlib.patches import Circle, FancyBboxPatch

    left, bottom, width, height = scene.frame
    inches = min(0.55, 16 / width, 16 / height)
    margins = 0.35 + 0.25 * len(scene.legend) + 0.35 * bool(scene.title)
    ax = axes(ax, (max(4.5, width * inches), height * inches + margins))
    # Text is sized in points, so it is scaled by hand to the room that the axes have.
    room = ax.get_position().size * ax.figure.bbox.size / ax.figure.dpi * 72
    zoom = min(1.5, *(room / (width, height) / _POINTS))
    centred = {"ha": "center", "va": "center_baseline", "zorder": 4, **LITERAL}
    for stroke in scene.strokes:
        xs, ys = [p.real for p in stroke.points], [p.imag for p in stroke.points]
        ax.plot(xs, ys, **_line_style(stroke.pen, max(zoom, 0.5)))
        if stroke.label:
            at, size = stroke.anchor, max(1, _LABEL_FONT * zoom)
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 2 * zoom}
            ax.text(at.real, at.imag, plain_text(stroke.label), size=size, bbox=backing, **centred)
    for box in scene.boxes:
        at, shape = box.centre, f"round,pad=0,rounding_size={NODE_HEIGHT / 2}"
        corner = (at.real - box.width / 2, at.imag - NODE_HEIGHT / 2)
        patch: Any = FancyBboxPatch(corner, box.width, NODE_HEIGHT, shape)
        if box.width == NODE_HEIGHT:
            patch = Circle((at.real, at.imag), NODE_HEIGHT / 2)
        patch.set(zorder=3, linewidth=0.6, edgecolor="black")
        patch.set(facecolor="white" if box.hidden else _NODE_FILL, ls="--" if box.hidden else "-")
        ax.add_artist(patch)
        ax.text(at.real, at.imag, plain_text(box.name), size=max(1, _FONT * zoom), **centred)
    ax.set(xlim=(left, left + width), ylim=(bottom, bottom + height), aspect="equal")
    ax.set_axis_off()
    if scene.title:
        ax.set_title(plain_text(scene.title), fontsize="medium", wrap=True, **LITERAL)
    if scene.legend:
        handles = [Line2D([], [], label=text, **_line_style(pen, 1)) for pen, text in scene.legend]
        add_legend(ax, handles, loc="upper center", bbox_to_anchor=(0.5, 0))
    return ax


def _line_style(pen: Pen, zoom: float) -> dict[str, Any]:
    return {"color": pen.color, "linewidth": pen.width * zoom, "ls": "--" if pen.dashed else "-"}
