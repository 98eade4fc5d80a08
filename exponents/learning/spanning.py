"""Maximum spanning trees, of a matrix or of pairs too many to hold.

The second kind is found by halves. Each half gets its own tree. Then each node of one half walks
once along the other, and keeps only its edges that are not the weakest of a cycle through that
half's tree: about two. Kruskal's algorithm merges these with the two trees. Every pair is
weighed once, and memory is linear in the number of nodes.

Ties go to the pair that comes first in node order, and a weight of -inf means no edge.
"""

import math
import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from exponents.data.pieces import pieces
from exponents.formulas.arithmetic import Array
from exponents.learning.bits import PANEL
from exponents.learning.spanning_kernels import NO_KEY, advance, kruskal, prim
from exponents.learning.statistics import PairRanking, tile_side
from exponents.runtime.progress import progress
from exponents.runtime.workers import ordered_map, thread_count

# Up to this many nodes, a matrix of all pairs stays in the cache.
_DENSE_NODES = 256
# So many nodes of one half go along the other together.
_LANES = 512


class _OrderedTree(NamedTuple):
    """Edges, strongest first, and the line and joints that `kruskal` describes."""

    weights: Array
    keys: Array
    line: Array
    joints: Array


def maximum_spanning_links(matrix: Array) -> Array:
    """The tree of a symmetric matrix, as rows ``(u, v)`` with ``u < v``, strongest first."""
    return _links(*prim(np.ascontiguousarray(matrix, dtype=float), np.arange(len(matrix))))


def sparse_spanning_links(links: Array, weights: Array, size: int) -> Array:
    """Like `maximum_spanning_links`, where only ``links`` (with ``u < v``) are on offer."""
    # Edges of weight -inf from node 0 connect the graph, and are left out again at the end.
    spokes = np.full(size, -np.inf), np.arange(size)
    tree = _merged(np.arange(size), [(weights, links[:, 0] << 32 | links[:, 1]), spokes])
    return _links(tree.weights, tree.keys)


def strongest_links(pairs: PairRanking, nodes: Array) -> Array:
    """Like `maximum_spanning_links`, for the strengths of some variables' pairs."""
    if len(nodes) < 2:
        return np.empty((0, 2), np.int64)
    side = tile_side(pairs)
    if len(nodes) <= min(_DENSE_NODES, side):
        return _links(*prim(pairs.strengths(nodes, nodes), nodes))
    # The tree does not depend on the halves, but random ones keep the edges to merge few.
    shuffled = np.random.default_rng(0).permutation(nodes)
    with progress(len(nodes) * (len(nodes) - 1) // 2, "pairs") as count:
        tree = _by_halves(pairs, shuffled, side, count)
    return _links(tree.weights, tree.keys)


def _ends(keys: Array) -> Array:
    return np.column_stack(np.divmod(keys, 2**32))


def _strongest_first(weights: Array, keys: Array) -> Array:
    order = np.argsort(keys)
    return order[np.argsort(-weights[order], kind="stable")]


def _links(weights: Array, keys: Array) -> Array:
    order = _strongest_first(weights, keys)
    return _ends(keys[order[weights[order] > -np.inf]])


def _by_halves(
    pairs: PairRanking, nodes: Array, side: int, count: Callable[[int], None]
) -> _OrderedTree:
    """The tree of ``nodes``, in pieces of work of about ``side`` squared pairs."""
    if len(nodes) <= min(_DENSE_NODES, side):
        count(len(nodes) * (len(nodes) - 1) // 2)
        return _merged(nodes, [prim(pairs.strengths(nodes, nodes), nodes)])
    first, second = (_by_halves(pairs, half, side, count) for half in np.array_split(nodes, 2))
    share = PANEL * math.ceil(len(second.line) / (PANEL * thread_count()))
    width = min(_LANES, share, side // PANEL * PANEL)
    scans = [_Scan(pairs, first, second.line[some]) for some in pieces(len(second.line), 1, width)]
    for rows in pieces(len(first.line), width, side**2):
        for weighed in ordered_map(operator.methodcaller("weigh", rows), scans):
            count(weighed)
    edges = [(first.weights, first.keys), (second.weights, second.keys)]
    return _merged(nodes, edges + [found for scan in scans for found in scan.edges()])


def _merged(nodes: Array, edges: list[tuple[Array, Array]]) -> _OrderedTree:
    """The tree of ``nodes`` among several lists of weights and keys."""
    weights, keys = map(np.concatenate, zip(*edges, strict=True))
    order, places = _strongest_first(weights, keys), np.empty(nodes.max() + 1, np.int64)
    places[nodes] = np.arange(len(nodes))
    kept, line, joints = kruskal(places[_ends(keys[order])], len(nodes))
    return _OrderedTree(weights[order[kept]], keys[order[kept]], nodes[line], joints)


class _Scan:
    """Finds the edges from ``lanes`` to a tree's nodes that no cycle through the tree rules out."""

    def __init__(self, pairs: PairRanking, tree: _OrderedTree, lanes: Array) -> None:
        self._pairs, self._tree, self._lanes = pairs, tree, lanes
        # The state that `advance` describes.
        self._weights, self._keys = np.full(len(lanes), -np.inf), np.full(len(lanes), NO_KEY)
        self._own = np.zeros(len(lanes), dtype=bool)
        self._kept: list[tuple[Array, Array]] = []

    def weigh(self, places: slice) -> int:
        """Go on along these places of the tree's line, and say how many pairs that was."""
        start, kept = places.start, []
        while start < places.stop:
            stop = min(start + self._pairs.stretch(start), places.stop)
            kept.append(self._advance(self._tree.line[start:stop], self._tree.joints[start:stop]))
            start = stop
        weights, keys = map(np.concatenate, zip(*kept, strict=True))
        self._kept.append((weights, keys))
        return (places.stop - places.start) * len(self._lanes)

    def _advance(self, rows: Array, joints: Array) -> tuple[Array, Array]:
        tree, lanes = self._tree, self._lanes
        floors = np.minimum(self._weights, tree.weights[joints.max()])
        places, tile = self._pairs.candidates(rows, lanes, floors)
        # Rows that are passed over leave only their weakest joint.
        ranks = np.maximum.reduceat(joints, np.append(0, places[:-1] + 1))
        state = self._weights, self._keys, self._own
        return advance(tile, rows[places], lanes, tree.weights[ranks], tree.keys[ranks], *state)

    def edges(self) -> list[tuple[Array, Array]]:
        """The weights and keys of the edges found, once the whole line has been weighed."""
        return [*self._kept, (self._weights[self._own], self._keys[self._own])]
