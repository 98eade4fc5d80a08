"""The dynamic program for the connected subset of ``k`` nodes with the greatest divergence.

On a tree that two distributions share, a subtree's divergence is that of its top node plus the
conditional divergence of each other node given its parent. The trees of a forest are independent,
so each may add one subtree. This is proposition 7.8 and eq. 7.29 of the thesis.
"""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.forest import Forest
from exponents.runtime.checks import within_limit
from exponents.runtime.kernels import kernel
from exponents.topics.salient.exhaustive_decoder import ScoredSubset, tie_floor
from exponents.topics.salient.subset_divergences import Scorer

# The program's tables then take under 1 GB.
_MOST_ENTRIES = 5 * 10**7
_UNUSABLE = -1e6


def require_program(d: int, k: int) -> None:
    within_limit(d * k, _MOST_ENTRIES, "entries in the dynamic program's table, nodes times k")


def best_subtree(forest: Forest, score: Scorer, k: int) -> ScoredSubset:
    """The best ``k`` nodes among those whose part in each tree is connected.

    It has a runner-up only if that ties. ``forest.order`` must list one tree after another, as
    `Forest.from_links` does.
    """
    alone, given = _node_scores(forest, score)

    def best(alone: Array, given: Array) -> tuple[float, tuple[int, ...]]:
        value, chosen = _program(forest.order, forest.parents, alone, given, k)
        return float(value), tuple(np.flatnonzero(chosen).tolist())

    value, positions = best(alone, given)
    inside = np.isin(np.arange(len(forest)), positions)
    if value < np.inf:
        # With its own nodes worth a little less, a subtree that only ties gives way to another.
        handicap = inside * (value - tie_floor(value))
        rival = best(alone - handicap, given - handicap)[1]
    else:
        # Any infinite term will do. Look for one without each of the chosen nodes in turn.
        terms = np.isinf([alone, given]).astype(float)
        tries = (best(*(terms - (k + 1) * (np.arange(len(forest)) == v))) for v in positions)
        rival = next((nodes for infinite, nodes in tries if infinite > 0), positions)
    if rival == positions:
        return ScoredSubset(positions, value)
    return ScoredSubset(positions, value, ScoredSubset(rival, value), tied=True)


def subtree_score(forest: Forest, score: Scorer, positions: tuple[int, ...]) -> float:
    """The sum that the program gives to these nodes."""
    alone, given = (terms[list(positions)] for terms in _node_scores(forest, score))
    return float(np.where(np.isin(forest.parents[list(positions)], positions), given, alone).sum())


def _node_scores(forest: Forest, score: Scorer) -> tuple[Array, Array]:
    """Each node's divergence alone, and given its parent."""
    alone, given = score(np.arange(len(forest))[:, None]), np.zeros(len(forest))
    if len(children := forest.children):
        # Below a parent of infinite divergence, a child makes no difference.
        above = alone[forest.parents[children]]
        finite = above < np.inf
        given[children[finite]] = score(forest.links)[finite] - above[finite]
    # A column or a pair with too few rows has no score, and is taken only if all others are.
    return np.where(np.isnan(alone), _UNUSABLE, alone), np.where(np.isnan(given), _UNUSABLE, given)


@kernel
def _absorb(sums: Array, length: int, offer: Array, offered: int, taken: Array) -> int:
    """Let ``sums[j]``, the best of ``j`` nodes, draw on ``offer`` too; return its new length.

    ``taken[j]`` gets how many of the ``j`` came from the offer.
    """
    longer = min(len(sums), length + offered - 1)
    for total in range(longer - 1, -1, -1):
        best = -np.inf
        for part in range(max(0, total - length + 1), min(total, offered - 1) + 1):
            if sums[total - part] + offer[part] > best:
                best, taken[total] = sums[total - part] + offer[part], part
        sums[total] = best
    return longer


@kernel
def _program(
    order: Array, parents: Array, alone: Array, given: Array, k: int
) -> tuple[float, Array]:
    d = len(order)
    # below[v, j] is the best sum of conditional divergences of j descendants that hang from v.
    below, lengths = np.zeros((d, k)), np.ones(d, np.int64)
    taken, tops = np.zeros((d, k + 1), np.int32), np.zeros((d, k + 1), np.int32)
    offer, in_tree, overall, reach = np.zeros(k + 1), np.zeros(k + 1), np.zeros(k + 1), 1
    roots, span = np.empty(d, np.int64), 1
    for node in order:
        roots[node] = node if parents[node] < 0 else roots[parents[node]]
    for step in range(d - 1, -1, -1):
        node = order[step]
        parent, root = parents[node], roots[node]
        for j in range(1, lengths[node] + 1):
            offer[j] = given[node] + below[node, j - 1]
            if j >= span or alone[node] + below[node, j - 1] >= in_tree[j]:
                in_tree[j], tops[root, j] = alone[node] + below[node, j - 1], node
        span = max(span, int(lengths[node]) + 1)
        if parent < 0:
            reach, span = _absorb(overall, reach, in_tree, span, taken[node]), 1
        else:
            offered = int(lengths[node]) + 1
            lengths[parent] = _absorb(below[parent], lengths[parent], offer, offered, taken[node])
    return overall[k], _traced(order, parents, taken, tops, k)


@kernel
def _traced(order: Array, parents: Array, taken: Array, tops: Array, k: int) -> Array:
    """Undo the merges, last first. ``owed`` counts the descendants still to be found for a node."""
    chosen, owed = np.zeros(len(order), np.bool_), np.zeros(len(order), np.int64)
    left = k
    for node in order:
        parent = parents[node]
        part = taken[node, left if parent < 0 else owed[parent]]
        if part == 0:
            continue
        if parent < 0:
            top, left = tops[node, part], left - part
        else:
            top, owed[parent] = node, owed[parent] - part
        chosen[top], owed[top] = True, part - 1
    return chosen
