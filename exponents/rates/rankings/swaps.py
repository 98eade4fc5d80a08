"""The swaps in which a pair's score is within some gap of that of an edge on its path.

Only those can have a small rate. `AllPairs` finds them in a matrix of all scores. In a tree whose
correlations multiply along paths, `NearbyPairs` walks out from each edge, and needs no matrix.
"""

import heapq
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from exponents.data.pieces import pieces
from exponents.formulas.arithmetic import Array
from exponents.models.constraints import EdgeConstraints
from exponents.models.forest import Forest, ordered

# The bounds of this many swaps are worked out together.
_BATCH = 2**15
# So many of the closest swaps give a first upper limit on the exponent.
_CLOSEST = 16


class Swaps(NamedTuple):
    """Swaps of the edge ``(i, j)`` for the pair ``(u, v)``, whose path runs ``u, i, j, v``.

    The other fields are the strengths of pairs: correlations, or what stands for them.
    """

    i: Array
    j: Array
    u: Array
    v: Array
    edge: Array
    pair: Array
    #: Of ``(i, u)`` and of ``(j, v)``; 1 for a node with itself.
    near: Array
    far: Array
    #: Of ``(j, u)`` and of ``(i, v)``, whose paths include the edge.
    to_near: Array
    to_far: Array


class SwapSource(Protocol):
    """Lists the swaps that the constraints allow."""

    def closest(self) -> Iterator[Swaps]:
        """A few swaps with the smallest gaps; none only if no swap is allowed."""

    def within(self, widest: Callable[[Array], Array]) -> Iterator[Swaps]:
        """Every swap whose gap is at most ``widest`` of its edge's strength, and maybe others."""


class AllPairs:
    """The swaps of any model, from matrices of the ``strengths`` and ``scores`` of its pairs."""

    def __init__(
        self, tree: Forest, strengths: Array, scores: Array, constraints: EdgeConstraints
    ) -> None:
        self._tree, self._strengths, self._depths = tree, strengths, np.array(tree.depths)
        self._scores = scores = scores.copy()
        for u, v in constraints.required:
            scores[u, v] = scores[v, u] = np.inf
        with np.errstate(invalid="ignore"):
            self._gaps = gaps = tree.bottlenecks(scores) - scores
        gaps[np.tri(len(gaps), dtype=bool)] = gaps[tuple(tree.links.T)] = np.inf
        for link in constraints.forbidden:
            gaps[link] = np.inf

    def closest(self) -> Iterator[Swaps]:
        partners = self._gaps.argmin(axis=1)
        gaps = self._gaps[np.arange(len(partners)), partners]
        rows = np.argsort(gaps, kind="stable")[:_CLOSEST]
        rows = rows[gaps[rows] < np.inf]
        return self._along_paths(rows, partners[rows], gaps[rows])

    def within(self, widest: Callable[[Array], Array]) -> Iterator[Swaps]:
        strongest = np.abs(self._strengths[tuple(self._tree.links.T)]).max()
        u, v = np.nonzero(self._gaps <= min(widest(strongest), np.finfo(float).max))
        for some in pieces(len(u), 1, _BATCH):
            yield from self._along_paths(u[some], v[some], widest(strongest) + 0 * u[some])

    def _along_paths(self, u: Array, v: Array, widest: Array) -> Iterator[Swaps]:
        """Climb from both ends of each pair until they meet, always from the deeper."""
        lower, other, strengths = u, v, self._strengths
        while len(u):
            turn = self._depths[lower] < self._depths[other]
            u, v, lower, other = np.where(turn, [v, u, other, lower], [u, v, lower, other])
            upper = self._tree.parents[lower]
            gaps = self._scores[lower, upper] - self._scores[u, v]
            if (close := (gaps <= widest) & (gaps < np.inf)).any():
                i, j, a, b = lower[close], upper[close], u[close], v[close]
                among = strengths[i, j], strengths[a, b], strengths[i, a], strengths[j, b]
                yield Swaps(i, j, a, b, *among, strengths[j, a], strengths[i, b])
            apart = upper != other
            u, v, lower, other, widest = (x[apart] for x in (u, v, upper, other, widest))


class PathStrengths(NamedTuple):
    """How a score depends on a tree in which the strengths of edges multiply along paths."""

    #: For each node, the strength of the edge to its parent, and its rank by exact size.
    strengths: Array
    ranks: Array
    #: The score of a strength, which it rises with, and the inverse.
    score: Callable[[Array], Array]
    strength: Callable[[Array], Array]
    #: Whether the two ends of a path act as one, so that a rate depends on their product alone.
    ends_merge: bool


class NearbyPairs:
    """The swaps of such a tree.

    A rate falls as the path beyond the edge gets stronger. So with ``least_only``, a path that
    goes on from one end only need be just the strongest that is allowed.
    """

    def __init__(
        self, tree: Forest, paths: PathStrengths, constraints: EdgeConstraints, least_only: bool
    ) -> None:
        self._paths, self._constraints, self._degrees = paths, constraints, tree.degrees
        self._enough = 2 + len(constraints.forbidden)
        self._strongest_only = least_only and bool((paths.strengths >= 0).all())
        children = np.tile(tree.children, 2)
        hubs = np.concatenate([tree.children, tree.parents[tree.children]])
        ends = np.roll(hubs, len(tree.children))
        order = np.lexsort((ends, -paths.ranks[children], hubs))
        starts, onward = np.append(0, np.cumsum(tree.degrees)), paths.strengths[children[order]]
        self._starts, self._ends, self._onward = starts, ends[order], onward
        allowed = tree.children[~constraints.masks(*tree.links.T)[0]]
        self._edges = np.column_stack([allowed, tree.parents[allowed]])
        self._own = paths.strengths[allowed]
        rivals = np.maximum(
            *(self._strongest_rival(*each.T) for each in (self._edges, self._edges[:, ::-1]))
        )
        self._gaps = paths.score(self._own) - paths.score(np.abs(self._own) * rivals)

    def _strongest_rival(self, hubs: Array, ends: Array) -> Array:
        """The size of the strongest other edge at each hub; 0 if there is none."""
        first = self._starts[hubs] + (self._ends[self._starts[hubs]] == ends)
        exists = first < self._starts[hubs + 1]
        return np.abs(self._onward[np.where(exists, first, 0)]) * exists

    def closest(self) -> Iterator[Swaps]:
        edges = np.argsort(self._gaps, kind="stable")[: _CLOSEST + self._enough**2]
        return self._swaps(edges, np.zeros(len(edges)), strongest_only=True)

    def within(self, widest: Callable[[Array], Array]) -> Iterator[Swaps]:
        reach = widest(self._own) + 0 * self._own
        edges = np.flatnonzero(self._gaps <= reach)
        own = self._own[edges]
        weakest = self._paths.strength(self._paths.score(own) - reach[edges])
        least = np.divide(weakest, np.abs(own), out=0 * own, where=own != 0)
        return self._swaps(edges, least, strongest_only=False)

    def _swaps(self, edges: Array, least: Array, strongest_only: bool) -> Iterator[Swaps]:
        """The swaps of some edges in which the rest of the path has at least a given size."""
        rows: list[tuple[float, ...]] = []
        forbidden = self._constraints.forbidden
        listed = zip(
            self._edges[edges].tolist(), self._own[edges].tolist(), least.tolist(), strict=True
        )
        for (i, j), own, floor in listed:
            nears, fars = (
                self._beyond(hub, end, floor, strongest_only or self._few_suffice(end))
                for hub, end in ((i, j), (j, i))
            )
            for u, near in nears:
                for v, far in fars:
                    if abs(near * far) < floor:
                        break
                    if (u, v) != (i, j) and ordered(u, v) not in forbidden:
                        rows.append((i, j, u, v, own, near, far))
                if len(rows) >= _BATCH:
                    yield _batch(rows)
                    rows = []
        if rows:
            yield _batch(rows)

    def _few_suffice(self, other_end: int) -> bool:
        return self._strongest_only and (self._paths.ends_merge or self._degrees[other_end] == 1)

    def _beyond(self, hub: int, end: int, floor: float, few: bool) -> list[tuple[int, float]]:
        """``hub`` and the nodes past it as seen from ``end``, strongest first, down to a size."""
        found, heap = [(hub, 1.0)], list[tuple[float, int, int, int, float]]()

        def offer(place: int, node: int, behind: int, product: float) -> None:
            stop = self._starts.item(node + 1)
            place += place < stop and self._ends.item(place) == behind
            if place < stop and (size := abs(product * self._onward.item(place))) >= floor:
                heapq.heappush(heap, (-size, place, node, behind, product))

        offer(self._starts.item(hub), hub, end, 1.0)
        while heap and not (few and len(found) >= self._enough):
            _, place, node, behind, product = heapq.heappop(heap)
            reached, further = self._ends.item(place), product * self._onward.item(place)
            found.append((reached, further))
            offer(place + 1, node, behind, product)
            offer(self._starts.item(reached), reached, node, further)
        return found


def _batch(rows: list[tuple[float, ...]]) -> Swaps:
    columns = np.array(rows).T
    (i, j, u, v), (edge, near, far) = columns[:4].astype(np.int64), columns[4:]
    return Swaps(i, j, u, v, edge, edge * near * far, near, far, edge * near, edge * far)
