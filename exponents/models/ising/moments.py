"""Every mean product ``E[X_u X_v]`` from one elimination."""

from collections.abc import Sequence

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.ising.elimination import SPINS, Scope, Step, spread
from exponents.runtime.checks import within_limit

_MAX_BRANCH_CELLS = 2**27


def mean_products(steps: Sequence[Step], conditionals: Sequence[Array]) -> Array:
    """The matrix of ``E[X_u X_v]``, given steps that remove every node.

    The clusters form a tree, whose branches are independent given the cluster where they meet.
    So each branch hands up the conditional means of its spins, and two of those give a block.
    """
    size = len(steps)
    turns = {step.node: turn for turn, step in enumerate(steps)}
    # Separate components meet in one last, empty cluster.
    parents = [min((turns[node] for node in step.given), default=size) for step in steps]
    joints = _cluster_joints(steps, conditionals, parents)
    branches: list[list[tuple[list[int], Scope, Array]]] = [[] for _ in range(size + 1)]
    products = np.eye(size)

    def meet(turn: int, cluster: Scope) -> tuple[list[int], Array]:
        weights, below = joints[turn].reshape(-1, 1), list[int]()
        count = sum(len(nodes) for nodes, _, _ in branches[turn])
        within_limit(len(weights) * count, _MAX_BRANCH_CELLS, "table cells for all correlations")
        means = np.empty((*joints[turn].shape, count))
        rows = means.reshape(-1, count)
        while branches[turn]:
            nodes, scope, table = branches[turn].pop()
            new = slice(len(below), len(below) + len(nodes))
            means[..., new] = spread(table, scope, cluster)
            block = (weights * rows[:, new]).T @ rows[:, : len(below)]
            products[np.ix_(nodes, below)], products[np.ix_(below, nodes)] = block, block.T
            below += nodes
        return below, means

    for turn, (step, conditional) in enumerate(zip(steps, conditionals, strict=True)):
        branches[turn].append(([step.node], (step.node,), SPINS[:, None]))
        below, means = meet(turn, step.cluster)
        handed_up = (conditional[..., None] * means).sum(step.axis)
        branches[parents[turn]].append((below, step.given, handed_up))
    meet(size, ())
    return products


def _cluster_joints(
    steps: Sequence[Step], conditionals: Sequence[Array], parents: Sequence[int]
) -> list[Array]:
    joints = [*conditionals, np.ones(())]
    clusters = [*(step.cluster for step in steps), ()]
    for turn in reversed(range(len(steps))):
        given, parent = steps[turn].given, parents[turn]
        others = tuple(axis for axis, node in enumerate(clusters[parent]) if node not in given)
        joints[turn] = joints[turn] * spread(joints[parent].sum(others), given, clusters[turn])
    return joints
