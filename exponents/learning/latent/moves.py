"""Changes to a discrete latent tree that raise its likelihood, found from its messages.

A branch may move to a nearby node, and an edge at a hidden node may shrink to nothing. Each is
scored exactly, with all other parameters held fixed.
"""

import math
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.formulas.information import normalised_rows
from exponents.learning.latent.sum_product import FLOOR, SumProduct
from exponents.models.discrete_tree import DiscreteTree

# A branch looks this many edges away, at so many nodes at most. Later sweeps take it further.
_RADIUS, _MOST_TARGETS = 4, 60
# Only the targets that depend most on the branch are worth fitting an edge to.
_TRIED_TARGETS = 2
#: One move hardly changes the posterior of a node with this many edges, so moves may share it.
_HUB_DEGREE = 8
# EM on one edge gains nearly all that it can in so many steps.
_EDGE_STEPS = 8
#: A move must gain this many nats.
_LEAST_GAIN = 1.0


class TreeMove(NamedTuple):
    gain: float
    node: int
    #: The nodes from its parent to its new parent; only its parent if the two are to merge.
    path: tuple[int, ...]
    table: Array


class KeptMessages:
    """Sum-product with everything kept: one row per state, and one column per sample."""

    def __init__(self, tree: DiscreteTree, columns: Array, weights: Array) -> None:
        self.tree, self.weights, self.parents = tree, weights, tree.forest.parents.tolist()
        self.tables = [tree.conditional_at(node) + FLOOR for node in range(len(self.parents))]
        self._observed, sum_product = (
            len(columns),
            SumProduct(tree.forest, tree.sizes, len(weights)),
        )
        sum_product.run(tree.flat, columns, np.ones(len(weights)), np.zeros(len(tree.flat)))
        self.below, self.sent, self.above = sum_product.below, sum_product.sent, sum_product.above
        for above in self.above:
            above /= above.sum(0)

    def merger(self, node: int, node_penalty: float) -> Iterator[TreeMove]:
        """Shrinking the edge above ``node``, if an end is hidden and their states match up."""
        parent, table = self.parents[node], self.tables[node]
        merging = np.eye(table.shape[1])[table.argmax(1)]
        if max(parent, node) >= self._observed and (merging.sum(0) == 1).all():
            merged = self._log_likelihood(self.above[node], merging @ self.below[node] + FLOOR)
            gain = merged - self._log_likelihood(self.above[node], self.sent[node])
            saved = node_penalty + self._chance_gain(node, parent)
            yield TreeMove(gain + saved, node, (parent,), merging)

    def regrafts(self, node: int, node_penalty: float) -> Iterator[TreeMove]:
        """Hanging ``node`` on the nearby nodes that depend on it most."""
        parent, now = self.parents[node], self._log_likelihood(self.above[node], self.sent[node])
        frees_parent = parent >= self._observed and self.tree.forest.degrees[parent] == 3
        saved = node_penalty if frees_parent else 0.0
        margin = self.tree.margins[node, : self.tree.sizes[node]]
        ratios = self.below[node] * (self.weights / (margin @ self.below[node] + FLOOR))
        nearby = islice(self._nearby(node), _MOST_TARGETS)
        targets = [(at @ ratios.T * margin, path, at) for path, at in nearby]
        targets.sort(key=lambda target: -_dependence(target[0]))
        for _, path, posterior in targets[:_TRIED_TARGETS]:
            table = self._best_table(posterior, node, path)
            gain = self._log_likelihood(posterior, table @ self.below[node]) - now
            yield TreeMove(gain + saved, node, path, table)

    def _chance_gain(self, *ends: int) -> float:
        """What an edge gains by chance from dividing its ends' branches in the best of all ways,
        beyond the choice of two that is in a hidden node's node_penalty.
        """
        one, other = (int(self.tree.forest.degrees[end]) - (end >= self._observed) for end in ends)
        ways = math.comb(one + other, one)
        return max(0.0, math.log(ways) - math.log(math.comb(one + other, 2)))

    def _log_likelihood(self, posterior: Array, message: Array) -> float:
        return float(np.log(np.einsum("sn,sn->n", posterior, message)) @ self.weights)

    def _nearby(self, node: int) -> Iterator[tuple[tuple[int, ...], Array]]:
        """Paths from the node's parent, shortest first and hidden nodes first, with the posterior
        at their end if the node's branch is cut.
        """
        waiting: deque[tuple[tuple[int, ...], Array]] = deque()
        waiting.append(((self.parents[node],), self.above[node]))
        while waiting:
            path, posterior = waiting.popleft()
            here = path[-1]
            for there in reversed(self.tree.forest.neighbours[here]):
                if there == node or there in path:
                    continue
                if there == self.parents[here]:
                    table, prior = self.tables[here], self.above[here]
                    moved = prior * (table @ (posterior / (table.T @ prior)))
                else:
                    moved = self.below[there] * (
                        self.tables[there].T @ (posterior / self.sent[there])
                    )
                yield (*path, there), moved
                if len(path) < _RADIUS:
                    waiting.append(((*path, there), moved))

    def _best_table(self, posterior: Array, node: int, path: tuple[int, ...]) -> Array:
        """EM for the one new edge, from the table that the tree now implies."""
        below, joint = self.below[node], self.tree.joint_at([path[-1], node])
        for _ in range(_EDGE_STEPS):
            table = normalised_rows(joint + FLOOR)
            shares = self.weights / np.einsum("sn,sn->n", posterior, table @ below)
            joint = table * ((posterior * shares) @ below.T)
        return normalised_rows(joint + FLOOR)


def _dependence(table: Array) -> float:
    """Pearson's chi-squared statistic."""
    expected = np.outer(table.sum(1), table.sum(0)) / table.sum() + FLOOR
    return float(((table - expected) ** 2 / expected).sum())


def improved(
    tree: DiscreteTree, columns: Array, weights: Array, node_penalty: float
) -> tuple[dict[int, int], dict[int, Array]] | None:
    """The parents and tables of the remaining nodes after the best moves that do not meet."""
    messages, observed = KeptMessages(tree, columns, weights), len(tree.observed)
    kinds = messages.merger, messages.regrafts
    children = tree.forest.children.tolist()
    moves = [move for node in children for kind in kinds for move in kind(node, node_penalty)]
    parents, tables = dict(enumerate(messages.parents)), dict(enumerate(messages.tables))
    touched: set[int] = set()
    crossed: set[int] = set()
    for gain, node, path, table in sorted(moves, key=lambda move: -move.gain):
        absorbed = path if len(path) == 1 and node < observed else ()
        own = {node, *absorbed, *(at for at in path if tree.forest.degrees[at] < _HUB_DEGREE)}
        if gain < _LEAST_GAIN or not (touched.isdisjoint(path) and crossed.isdisjoint(own)):
            continue
        touched.update(own)
        crossed.update(own, path)
        _apply(TreeMove(gain, node, path, table), observed, parents, tables)
    for node in sorted(parents, reverse=True):
        if node >= observed and len(_children(node, parents)) < 2:
            _bypass(node, parents, tables)
    return (parents, tables) if touched else None


def _apply(
    move: TreeMove, observed: int, parents: dict[int, int], tables: dict[int, Array]
) -> None:
    _, node, path, table = move
    parents[node], tables[node] = path[-1], table
    if len(path) == 1 and node >= observed:
        _bypass(node, parents, tables)
    elif len(path) == 1:  # The observed node takes its hidden parent's other children.
        for sibling in _children(path[0], parents) - {node}:
            parents[sibling], tables[sibling] = node, table.T @ tables[sibling]


def _children(node: int, parents: dict[int, int]) -> set[int]:
    return {child for child, parent in parents.items() if parent == node}


def _bypass(node: int, parents: dict[int, int], tables: dict[int, Array]) -> None:
    parent, table = parents.pop(node), tables.pop(node)
    for child in _children(node, parents):
        parents[child], tables[child] = parent, table @ tables[child]
