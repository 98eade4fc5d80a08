"""Compiled loops of the maximum spanning tree.

The edge between ``u < v`` has the key ``u << 32 | v``. Of two edges of equal weight the one with
the lower key is the stronger, so the tree is unique.
"""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import inlined, kernel

NO_KEY = 2**63 - 1


@inlined
def _key(u: int, v: int) -> int:
    return min(u, v) << 32 | max(u, v)


@inlined
def _beats(weight: float, key: int, other_weight: float, other_key: int) -> bool:
    return weight > other_weight or (weight == other_weight and key < other_key)


@kernel
def prim(matrix: Array, nodes: Array) -> tuple[Array, Array]:
    """The weights and keys of the tree of a symmetric matrix whose rows stand for ``nodes``."""
    count = len(nodes) - 1
    outside, weights, keys = np.empty(count, np.int64), np.empty(count), np.empty(count, np.int64)
    for i in range(count):
        outside[i], weights[i], keys[i] = i, -np.inf, NO_KEY
    joined = count
    for last in range(count - 1, -1, -1):
        row, best = matrix[joined], 0
        for i in range(last + 1):
            if row[outside[i]] >= weights[i]:
                key = _key(nodes[joined], nodes[outside[i]])
                if _beats(row[outside[i]], key, weights[i], keys[i]):
                    weights[i], keys[i] = row[outside[i]], key
            if _beats(weights[i], keys[i], weights[best], keys[best]):
                best = i
        joined, outside[best] = outside[best], outside[last]
        weights[best], weights[last] = weights[last], weights[best]
        keys[best], keys[last] = keys[last], keys[best]
    return weights, keys


@kernel
def kruskal(ends: Array, size: int) -> tuple[Array, Array, Array]:
    """Of connected edges listed strongest first: those kept, a line of the nodes, and its joints.

    Each kept edge joins two runs of the line end to end. ``joints[i]`` is the rank of the edge
    that joined place ``i`` to the place before, so the weakest edge on the tree's path between
    two nodes is the highest joint between them.
    """
    heads, tails, after = np.arange(size), np.arange(size), np.arange(size)
    ranks, kept, count = np.zeros(size, np.int64), np.empty(size - 1, np.int64), 0
    node = 0
    for edge in range(len(ends)):
        first, second = _head(heads, ends[edge, 0]), _head(heads, ends[edge, 1])
        if first != second:
            heads[second], after[tails[first]], tails[first] = first, second, tails[second]
            ranks[second], kept[count], node = count, edge, first
            count += 1
    line, joints = np.empty(size, np.int64), np.empty(size, np.int64)
    for place in range(size):
        line[place], joints[place], node = node, ranks[node], after[node]
    return kept, line, joints


@inlined
def _head(heads: Array, node: int) -> int:
    while heads[node] != node:
        heads[node] = heads[heads[node]]
        node = heads[node]
    return node


@kernel
def advance(
    tile: Array,
    rows: Array,
    lanes: Array,
    joint_weights: Array,
    joint_keys: Array,
    weights: Array,
    keys: Array,
    own: Array,
) -> tuple[Array, Array]:
    """Walk the lanes along some ``rows`` of a line, and give the edges that they must keep.

    For each lane, ``weights`` and ``keys`` hold the weakest edge on its best path to the current
    row, and ``own`` says if that edge is the lane's own. A stronger edge to the row closes a
    cycle and replaces it. A weaker joint shields it from all later cycles, so it is kept.
    """
    kept_weights, kept_keys, count = np.empty(tile.size), np.empty(tile.size, np.int64), 0
    for place in range(len(rows)):
        row, joint, joint_key = tile[place], joint_weights[place], joint_keys[place]
        for lane in range(len(lanes)):
            if joint <= weights[lane] and _beats(weights[lane], keys[lane], joint, joint_key):
                if own[lane]:
                    kept_weights[count], kept_keys[count] = weights[lane], keys[lane]
                    count += 1
                weights[lane], keys[lane], own[lane] = joint, joint_key, False
            if row[lane] >= weights[lane]:
                key = _key(rows[place], lanes[lane])
                if _beats(row[lane], key, weights[lane], keys[lane]):
                    weights[lane], keys[lane], own[lane] = row[lane], key, True
    return kept_weights[:count].copy(), kept_keys[:count].copy()
