"""A graph with labelled, weighted or marked edges."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, SupportsFloat

from exponents.display import numbers, scenes
from exponents.display.cells import cell_text
from exponents.display.latex import wrapped
from exponents.display.layout import NODE_HEIGHT, PAGE, Link, Plan, arc, lay_out, text_width
from exponents.display.scenes import GROUP_FILLS, NODE_FILL, PENS, Box, Pen, Scene, Stroke
from exponents.display.text import Markup, counted, name_text, plain_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Pair = tuple[Hashable, Hashable]

_LABEL_DIGITS = 3
_DOT = 0.12
# In a larger graph, numbers on the edges would crowd out the names; widths still show them.
_MOST_LABELLED_NODES = 60
# The widths, in points, of an edge of weight 0 and of weight 1.
_THINNEST, _THICKEST = 0.4, 3.0
_THINNEST_MARK, _SWATCH_WIDTH = 1.4, 7.0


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
        Maps a pair to a number from -1 to 1. Its size sets the width, and its sign the colour.
    hidden : sequence, optional
        Nodes drawn with a dashed outline.
    marks : sequence of Mark, optional
    title : str, optional
    groups : dict, optional
        Maps a node to its group, which sets its colour.
    named : bool
        Whether nodes show their names. Otherwise they are dots, and the picture is smaller.
    """

    nodes: Sequence[Hashable]
    edges: Sequence[Pair]
    labels: Mapping[Pair, object] = field(default_factory=dict)
    weights: Mapping[Pair, SupportsFloat] = field(default_factory=dict)
    hidden: Sequence[Hashable] = ()
    marks: Sequence[Mark] = ()
    title: str = ""
    groups: Mapping[Hashable, Hashable] = field(default_factory=dict)
    named: bool = True

    def plot(self, ax: "Axes | None" = None) -> "Axes":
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

    def _cell_text(self) -> Markup:
        """In a table, a thumbnail."""
        latex, html = self.to_latex(compact=True), self.to_svg(compact=True)
        return Markup(repr(self), latex=latex, html=html)

    def __repr__(self) -> str:
        sizes = f"Picture of {counted(len(self.nodes), 'node')}, {counted(len(self.edges), 'edge')}"
        return plain_text("; ".join(filter(None, [sizes, *(m.legend for m in self.marks)])))

    @cached_property
    def _index(self) -> dict[Hashable, int]:
        return {node: position for position, node in enumerate(self.nodes)}

    def _link(self, pair: Pair) -> Link:
        u, v = sorted(self._index[node] for node in pair)
        return u, v

    def _scene(self) -> Scene:
        names = list(map(name_text, self.nodes))
        widths = [NODE_HEIGHT if len(name) < 3 else text_width(name) + 0.3 for name in names]
        labels = {}
        if len(names) <= _MOST_LABELLED_NODES:
            labels = {self._link(pair): _label(value) for pair, value in self.labels.items()}
        gap = max([0.7, *(0.75 * text_width(label) + 0.55 for label in labels.values())])
        page = PAGE
        if not self.named:
            gap -= 0.2
            names, widths, page = [""] * len(names), [_DOT] * len(names), scenes.THUMBNAIL_WIDTH - 1
        edges, pens = list(map(self._link, self.edges)), self._pens()
        plan = lay_out(widths, edges, gap, page)
        degrees = Counter(node for key in edges for node in key)
        strokes = [_stroke(plan, key, degrees, pens[key], labels.get(key, "")) for key in edges]
        centres = [plan.points[at] for at in range(len(names))]
        anchors = [stroke.anchor for stroke in strokes if stroke.label]
        for key in list(pens)[len(set(edges)) :]:  # The marked pairs that are not edges.
            points = arc(key, centres + anchors, widths + [gap - 0.5] * len(anchors))
            strokes.append(Stroke(points, pens[key], labels.get(key, ""), points[len(points) // 2]))
        hidden, fills = set(self.hidden), self._fills()
        boxes = []
        for node, at in self._index.items():
            plain = "#ffffff" if node in hidden else NODE_FILL
            fill = fills[self.groups[node]] if node in self.groups else plain
            boxes.append(Box(names[at], plan.points[at], widths[at], node in hidden, fill))
        return Scene(boxes, strokes, self._legend(pens, fills), self.title)

    def _pens(self) -> dict[Link, Pen]:
        """The pen of each edge, and then of each other pair that is marked."""
        pens = dict.fromkeys(map(self._link, self.edges), PENS["edge"])
        weights = {self._link(pair): float(weight) for pair, weight in self.weights.items()}
        pens |= {link: PENS["negative"] for link in pens if weights.get(link, 0) < 0}
        marked = {self._link(mark.pair): PENS[mark.style] for mark in self.marks}
        pens |= marked
        for link in weights.keys() & pens.keys():
            width = _THINNEST + (_THICKEST - _THINNEST) * abs(weights[link])
            least = _THINNEST_MARK if link in marked else 0
            pens[link] = replace(pens[link], width=max(width, least))
        return pens

    def _fills(self) -> dict[Hashable, str]:
        groups = dict.fromkeys(group for node, group in self.groups.items() if node in self._index)
        if len(groups) > len(GROUP_FILLS):
            raise ValueError(
                f"too many groups to colour: {len(groups)}, where the limit is {len(GROUP_FILLS)}"
            )
        return dict(zip(groups, GROUP_FILLS, strict=False))

    def _legend(self, pens: dict[Link, Pen], fills: dict[Hashable, str]) -> list[tuple[Pen, str]]:
        legend = list(dict.fromkeys((PENS[m.style], m.legend) for m in self.marks if m.legend))
        if any(pen.color == PENS["negative"].color for pen in pens.values()):
            legend.append((PENS["negative"], "negative dependence"))
        return legend + [
            (Pen(fill, _SWATCH_WIDTH), name_text(name)) for name, fill in fills.items()
        ]


def _stroke(plan: Plan, link: Link, degrees: Counter[int], pen: Pen, label: str) -> Stroke:
    u, v = link if link in plan.corners else link[::-1]
    start, end = plan.points[u], plan.points[v]
    if corners := plan.corners.get((u, v)):
        return Stroke([start, *corners, end], pen, label, (corners[-2] + corners[-1]) / 2)
    # Labels would crowd around a hub, so they move towards its leaves.
    shift = 0.25 * (degrees[u] - degrees[v]) / max(degrees[u], degrees[v], 20)
    return Stroke([start, end], pen, label, start + (0.5 + shift) * (end - start))


def _label(value: object) -> str:
    """A result keeps its interval for the tables; on an edge there is room for its value only."""
    if hasattr(value, "quantity"):
        return value.quantity().rounded(_LABEL_DIGITS).number
    if isinstance(value, float):
        return numbers.number_text(value, _LABEL_DIGITS)
    return cell_text(value, _LABEL_DIGITS)
