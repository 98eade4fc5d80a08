"""Where the nodes of a graph go. Points are complex numbers, in centimetres."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from exponents.display.stress import MOST_NODES, stress_layout
from exponents.display.text import plain_text

Link = tuple[int, int]
Neighbours = list[list[int]]

NODE_HEIGHT = 0.56
_ROW = 0.72
PAGE = 15.0
_SMALL_TREE, _SHORT_NAME = 12, 1.0
# With a row for each leaf, a larger tree would not fit a page.
_LARGE_GRAPH = 60


@dataclass
class Plan:
    """The centre of each node, and the corners of any edge that is not straight."""

    points: dict[int, complex] = field(default_factory=dict)
    #: From parent to child; the edge's label lies between the last two corners.
    corners: dict[Link, list[complex]] = field(default_factory=dict)

    def add(self, other: "Plan", shift: complex) -> None:
        self.points |= {node: point + shift for node, point in other.points.items()}
        self.corners |= {link: [p + shift for p in path] for link, path in other.corners.items()}


def text_width(text: str) -> float:
    """About how wide ``text`` is set, in centimetres."""
    return sum(
        0.28 if c.isupper() or c in "mw%&@" or c > "\u2e80" else 0.19 for c in plain_text(text)
    )


def lay_out(widths: Sequence[float], links: Sequence[Link], gap: float, page: float = PAGE) -> Plan:
    """Place boxes of these ``widths``, leaving ``gap`` along each edge for its label.

    A chain turns back at the width of the ``page``.
    """
    neighbours: Neighbours = [[] for _ in widths]
    for u, v in links:
        neighbours[u].append(v)
        neighbours[v].append(u)
    components, seen = [], set()
    for node in range(len(widths)):
        if node not in seen:
            components.append(list(_parents(neighbours, node)))
            seen.update(components[-1])
    components.sort(key=len, reverse=True)
    return _packed(
        [_component(nodes, neighbours, widths, gap, page) for nodes in components], widths
    )


def _parents(neighbours: Neighbours, root: int) -> dict[int, int]:
    """Each node's parent, in breadth-first order."""
    parents, queue = {root: -1}, [root]
    for node in queue:
        for other in neighbours[node]:
            if other not in parents:
                parents[other] = node
                queue.append(other)
    return parents


def _component(
    nodes: list[int], neighbours: Neighbours, widths: Sequence[float], gap: float, page: float
) -> Plan:
    degrees = [len(neighbours[node]) for node in nodes]
    widest = max(widths[node] for node in nodes)
    if _LARGE_GRAPH < len(nodes) <= MOST_NODES and max(degrees) > 2:
        start = _radial(_parents(neighbours, _centre(neighbours, nodes[0])))
        return Plan(stress_layout(start, neighbours, widths, NODE_HEIGHT))
    if sum(degrees) > 2 * (len(nodes) - 1):
        return _spread(_by_springs(nodes, neighbours), neighbours, widths, gap)
    if max(degrees) <= 2:
        end = min(node for node in nodes if len(neighbours[node]) < 2)
        return _snake(list(_parents(neighbours, end)), widest + gap, page)
    star = max(degrees) == len(nodes) - 1
    if (star or len(nodes) <= _SMALL_TREE) and widest <= _SHORT_NAME:
        hub = nodes[degrees.index(max(degrees))]
        return _spread(_radial(_parents(neighbours, hub)), neighbours, widths, gap)
    return _layered(_parents(neighbours, _centre(neighbours, nodes[0])), widths, gap)


def _centre(neighbours: Neighbours, start: int) -> int:
    """The middle of a longest path."""
    parents = _parents(neighbours, list(_parents(neighbours, start))[-1])
    path = [list(parents)[-1]]
    while parents[path[-1]] >= 0:
        path.append(parents[path[-1]])
    return path[len(path) // 2]


def _snake(path: list[int], step: float, page: float) -> Plan:
    """A chain, in rows that run to and fro."""
    across = max(2, int(page / step) + 1, round(math.sqrt(2 * len(path) / step)))
    points = {}
    for place, node in enumerate(path):
        row, column = divmod(place, across)
        points[node] = complex(
            (across - 1 - column if row % 2 else column) * step, -min(1.4, step) * row
        )
    return Plan(points)


def _leaf_spans(parents: dict[int, int]) -> dict[int, tuple[int, int]]:
    """With the leaves in a line: where each node's leaves start, and how many it has."""
    leaves = dict.fromkeys(parents, 0)
    for node in reversed(parents):
        leaves[node] = leaves[node] or 1
        if parents[node] >= 0:
            leaves[parents[node]] += leaves[node]
    spans, free = {}, {-1: 0}
    for node, parent in parents.items():
        spans[node], free[node] = (free[parent], leaves[node]), free[parent]
        free[parent] += leaves[node]
    return spans


def _radial(parents: dict[int, int]) -> dict[int, complex]:
    """Each edge has unit length and points to the middle of its leaves, so none cross."""
    spans, root = _leaf_spans(parents), next(iter(parents))
    points = {root: 0j}
    for node, (start, count) in list(spans.items())[1:]:
        turn = (start + count / 2) / spans[root][1]
        points[node] = points[parents[node]] + cmath.exp(-2j * math.pi * turn)
    farthest = max(points.values(), key=lambda point: round(abs(point), 6))
    return {node: point * abs(farthest) / farthest for node, point in points.items()}


def _by_springs(nodes: list[int], neighbours: Neighbours) -> dict[int, complex]:
    import networkx as nx

    graph = nx.Graph({node: neighbours[node] for node in nodes})
    radial = _radial(_parents(neighbours, _centre(neighbours, nodes[0])))
    # The nudge takes a small cycle off the straight line that its spanning tree starts it on.
    start = {node: (p.real, p.imag + 0.2 * math.sin(node**2)) for node, p in radial.items()}
    return {node: complex(*xy) for node, xy in nx.kamada_kawai_layout(graph, pos=start).items()}


def _spread(
    points: dict[int, complex], neighbours: Neighbours, widths: Sequence[float], gap: float
) -> Plan:
    """Enlarge a layout until boxes are clear of one another and edges have room."""
    nodes, places = list(points), np.array(list(points.values()))
    sizes = np.array([widths[node] for node in nodes])
    first, second = np.triu_indices(len(nodes), 1)
    apart = places[first] - places[second]
    margin = np.array(
        [
            gap if nodes[v] in neighbours[nodes[u]] else 0.2
            for u, v in zip(first, second, strict=True)
        ]
    )
    room = np.hypot(
        apart.real / ((sizes[first] + sizes[second]) / 2 + margin),
        apart.imag / (min(NODE_HEIGHT, sizes.max()) + margin),
    )
    # Two nodes that the springs leave on top of one another must not blow up the whole picture.
    scale = 1 / max(room.min(), np.quantile(room, min(1, 0.25 / len(nodes))) / 1.5)
    return Plan({node: point * scale for node, point in points.items()})


def _layered(parents: dict[int, int], widths: Sequence[float], gap: float) -> Plan:
    """A tree from left to right with one row per leaf, which suits long names and many nodes."""
    depths = {-1: -1}
    columns: dict[int, float] = {}
    for node, parent in parents.items():
        depths[node] = depths[parent] + 1
        columns[depths[node]] = max(columns.get(depths[node], 0), widths[node])
    fan = 0.7
    lefts = np.cumsum([0, *(width + fan + gap for width in columns.values())]).tolist()
    plan = Plan()
    for node, (start, count) in _leaf_spans(parents).items():
        left, height = lefts[depths[node]], -1j * _ROW * (start + count / 2)
        plan.points[node] = left + widths[node] / 2 + height
        if (parent := parents[node]) >= 0:
            leaving = complex(left - gap - fan + 0.1, plan.points[parent].imag)
            plan.corners[parent, node] = [leaving, left - gap + height, left + height]
    return plan


def _packed(plans: list[Plan], widths: Sequence[float]) -> Plan:
    """Set the components in rows, like words on a page."""
    boxes = []
    for plan in plans:
        left = min(point.real - widths[node] / 2 for node, point in plan.points.items())
        right = max(point.real + widths[node] / 2 for node, point in plan.points.items())
        heights = [point.imag for point in plan.points.values()]
        boxes.append((complex(left, max(heights)), right - left + 0.6, np.ptp(heights) + 1))
    area = sum(width * height for _, width, height in boxes)
    line = max(0.7 * PAGE, math.sqrt(1.5 * area), *(width for _, width, _ in boxes))
    whole, x, top, bottom = Plan(), 0.0, 0.0, 0.0
    for plan, (corner, width, height) in zip(plans, boxes, strict=True):
        if x + width > line:
            x, top = 0.0, bottom
        whole.add(plan, complex(x, top) - corner)
        x, bottom = x + width, min(bottom, top - height)
    return whole


def arc(ends: Link, centres: Sequence[complex], widths: Sequence[float]) -> list[complex]:
    """The gentlest curve between two of these boxes that shows, and keeps clear of the others."""
    start, end = centres[ends[0]], centres[ends[1]]
    along, length = np.linspace(0, 1, 25), max(abs(end - start), 1e-9)
    bulge = 4j * (end - start) / length * along * (1 - along)

    def cost(rise: float) -> float:
        points = start + (end - start) * along + rise * bulge
        offsets = points[:, None] - np.array(centres)
        covered = (np.abs(offsets.real) < np.array(widths) / 2 + 0.08) & (
            np.abs(offsets.imag) < 0.36
        )
        steps = np.abs(np.gradient(points))
        visible = steps[~covered.any(axis=1)].sum()
        crossing = steps[np.delete(covered, ends, axis=1).any(axis=1)].sum()
        return 3 * crossing + 6 * max(0.0, 0.9 - visible) + abs(abs(rise) - length / 6)

    rise = min((sign * size for size in np.arange(0.3, 4, 0.25) for sign in (1, -1)), key=cost)
    return (start + (end - start) * along + rise * bulge).tolist()


def neighbourhood(links: np.ndarray, size: int, seeds: Sequence[int], limit: int) -> np.ndarray:
    """Up to ``limit`` of ``size`` nodes: ``seeds``, then those nearest to them."""
    if size <= limit:
        return np.arange(size)
    kept = np.zeros(size, dtype=bool)
    kept[list(seeds)[:limit]] = True
    starts, ends = np.ascontiguousarray(links.T)
    while (room := limit - np.count_nonzero(kept)) > 0:
        crossing = np.flatnonzero(kept[starts] != kept[ends])[:room]
        if len(crossing):
            kept[starts[crossing]] = kept[ends[crossing]] = True
        else:
            kept[np.argmin(kept)] = True
    return np.flatnonzero(kept)
