"""A graph with labelled, weighted or marked edges."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from exponents.display import numbers, scenes
from exponents.display.cells import cell_text
from exponents.display.latex import wrapped
from exponents.display.layout import NODE_HEIGHT, Plan, arc, lay_out, text_width
from exponents.display.scenes import PENS, Box, Scene, Stroke
from exponents.display.text import counted, plain_text

Pair = tuple[Hashable, Hashable]

_LABEL_DIGITS = 3


@dataclass(frozen=True)
class Mark:
    """Picks out a pair: an edge is recoloured, and any other pair is joined by an arc."""

    pair: Pair
    style: Literal["weak", "rival"]
    legend: str = ""


@dataclass(frozen=True, repr=False)
class Picture:
    """A drawing of a tree, a forest or a graph with loops.

    Parameters
    ----------
    nodes, edges : sequence
        Labels, and pairs of them.
    labels : dict, optional
        Maps a pair to the number, formula or text written on it.
    weights : dict, optional
        Maps a pair to a number from 0 to 1, which sets its thickness.
    hidden : sequence, optional
        Nodes drawn with a dashed outline.
    marks : sequence of Mark, optional
    title : str, optional
    """

    nodes: Sequence[Hashable]
    edges: Sequence[Pair]
    labels: Mapping[Pair, Any] = field(default_factory=dict)
    weights: Mapping[Pair, Any] = field(default_factory=dict)
    hidden: Sequence[Hashable] = ()
    marks: Sequence[Mark] = ()
    title: str = ""

    def plot(self, ax: Any = None) -> Any:
        """Draw on Matplotlib axes, and return them."""
        return scenes.to_axes(self._scene(), ax)

    def to_latex(
        self, *, caption: str = "", label: str = "", standalone: bool = False, compact: bool = False
    ) -> str:
        """TikZ; inside a ``figure`` if it has a ``caption`` or a ``label``."""
        tikz = scenes.to_tikz(self._scene(), compact=compact)
        return wrapped("figure", [tikz], caption, label, standalone)

    def to_svg(self, *, compact: bool = False) -> str:
        """HTML that holds the picture as SVG."""
        return scenes.to_html(self._scene(), compact=compact)

    def _repr_html_(self) -> str:
        return self.to_svg()

    def __repr__(self) -> str:
        sizes = f"Picture of {counted(len(self.nodes), 'node')}, {counted(len(self.edges), 'edge')}"
        return plain_text("; ".join(filter(None, [sizes, *(m.legend for m in self.marks)])))

    def _scene(self) -> Scene:
        index = {node: position for position, node in enumerate(self.nodes)}

        def link(pair: Pair) -> tuple[int, int]:
            u, v = sorted(index[node] for node in pair)
            return u, v

        names = [node if isinstance(node, str) else str(node) for node in self.nodes]
        widths = [NODE_HEIGHT if len(name) < 3 else text_width(name) + 0.3 for name in names]
        labels = {link(pair): _label(value) for pair, value in self.labels.items()}
        gap = max([0.7, *(0.75 * text_width(label) + 0.55 for label in labels.values())])
        edges = list(map(link, self.edges))
        plan = lay_out(widths, edges, gap)
        pens = dict.fromkeys(edges, PENS["edge"])
        pens |= {link(mark.pair): PENS[mark.style] for mark in self.marks}
        for pair, weight in self.weights.items():
            if link(pair) in pens:
                pens[link(pair)] = replace(pens[link(pair)], width=0.4 + 2.6 * float(weight))
        degrees = Counter(node for key in edges for node in key)
        strokes = [_stroke(plan, key, degrees, pens[key], labels.get(key, "")) for key in edges]
        centres = [plan.points[at] for at in range(len(names))]
        anchors = [stroke.anchor for stroke in strokes if stroke.label]
        for key in list(pens)[len(set(edges)) :]:
            points = arc(key, centres + anchors, widths + [gap - 0.5] * len(anchors))
            strokes.append(Stroke(points, pens[key], labels.get(key, ""), points[len(points) // 2]))
        hidden = set(self.hidden)
        boxes = [
            Box(names[at], plan.points[at], widths[at], node in hidden)
            for node, at in index.items()
        ]
        legend = dict.fromkeys((PENS[m.style], m.legend) for m in self.marks if m.legend)
        return Scene(boxes, strokes, list(legend), self.title)


def _stroke(
    plan: Plan, link: tuple[int, int], degrees: Counter[int], pen: scenes.Pen, label: str
) -> Stroke:
    u, v = link if link in plan.corners else link[::-1]
    start, end = plan.points[u], plan.points[v]
    if corners := plan.corners.get((u, v)):
        return Stroke([start, *corners, end], pen, label, (corners[-2] + corners[-1]) / 2)
    # Labels would crowd around a hub, so they move towards its leaves.
    shift = 0.25 * (degrees[u] - degrees[v]) / max(degrees[u], degrees[v], 20)
    return Stroke([start, end], pen, label, start + (0.5 + shift) * (end - start))


def _label(value: Any) -> str:
    """A result keeps its interval for the tables; on an edge there is room for its value only."""
    if hasattr(value, "quantity"):
        return value.quantity().rounded(_LABEL_DIGITS).number
    if isinstance(value, float):
        return numbers.number_text(value, _LABEL_DIGITS)
    return cell_text(value, _LABEL_DIGITS)
