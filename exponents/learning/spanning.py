"""Maximum spanning trees, of a matrix or of pairs too many to hold.

The second kind is found by halves. Each half gets its own tree. Then each node of one half walks
once along the other, and keeps only its edges that are not the weakest of a cycle through that
half's tree: about two. Kruskal's algorithm merges these with the two trees. Every pair is
weighed once, and memory is linear in the number of nodes.

Ties go to the pair that comes first in node order, and a weight of -inf means no edge.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.spanning_kernels import NO_KEY, advance, kruskal, prim
from exponents.learning.statistics import PairRanking
from exponents.runtime.progress import progress
from exponents.runtime.workers import ordered_map, thread_count

_DENSE_NODES = 256
_LANES = 512


class _Tree(NamedTuple):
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
    if len(nodes) <= _DENSE_NODES:
        return _links(*prim(pairs.strengths(nodes, nodes), nodes))
    # The tree does not depend on the halves, but random ones keep the edges to merge few.
    shuffled = np.random.default_rng(0).permutation(nodes)
    with progress(len(nodes) * (len(nodes) - 1) // 2, "pairs") as count:
        tree = _by_halves(pairs, shuffled, count)
    return _links(tree.weights, tree.keys)


def _ends(keys: Array) -> Array:
    return np.column_stack(np.divmod(keys, 2**32))


def _links(weights: Array, keys: Array) -> Array:
    order = np.lexsort((keys, -weights))
    return _ends(keys[order[weights[order] > -np.inf]])


def _by_halves(pairs: PairRanking, nodes: Array, count: Callable[[int], None]) -> _Tree:
    if len(nodes) <= _DENSE_NODES:
        count(len(nodes) * (len(nodes) - 1) // 2)
        return _merged(nodes, [prim(pairs.strengths(nodes, nodes), nodes)])
    first, second = (_by_halves(pairs, half, count) for half in np.array_split(nodes, 2))
    edges = [(first.weights, first.keys), (second.weights, second.keys)]
    width = min(_LANES, 16 * -(-len(second.line) // (16 * thread_count())))
    groups = np.split(second.line, range(width, len(second.line), width))
    walks = ordered_map(functools.partial(_walk, pairs, first), groups)
    for lanes, kept in zip(groups, walks, strict=True):
        edges.append(kept)
        count(len(lanes) * len(first.line))
    return _merged(nodes, edges)


def _joined(edges: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    weights, keys = zip(*edges, strict=True)
    return np.concatenate(weights), np.concatenate(keys)


def _merged(nodes: Array, edges: list[tuple[Array, Array]]) -> _Tree:
    nodes, (weights, keys) = np.sort(nodes), _joined(edges)
    order = np.lexsort((keys, -weights))
    kept, line, joints = kruskal(nodes.searchsorted(_ends(keys[order])), len(nodes))
    return _Tree(weights[order[kept]], keys[order[kept]], nodes[line], joints)


def _walk(pairs: PairRanking, tree: _Tree, lanes: Array) -> tuple[Array, Array]:
    """The edges from ``lanes`` to the tree's nodes that no cycle through the tree rules out."""
    weights, keys = np.full(len(lanes), -np.inf), np.full(len(lanes), NO_KEY)
    own, edges, start = np.zeros(len(lanes), dtype=bool), [], 0
    while start < len(tree.line):
        stretch = slice(start, start + pairs.stretch(start))
        rows, joints = tree.line[stretch], tree.joints[stretch]
        floors = np.minimum(weights, tree.weights[joints.max()])
        places, tile = pairs.candidates(rows, lanes, floors)
        # Rows that are passed over leave only their weakest joint.
        ranks = np.maximum.reduceat(joints, np.append(0, places[:-1] + 1))
        joint = tree.weights[ranks], tree.keys[ranks]
        edges.append(advance(tile, rows[places], lanes, *joint, weights, keys, own))
        start = stretch.stop
    return _joined([*edges, (weights[own], keys[own])])
