"""Every marginal, and every mean product ``E[X_u X_v]``, from one elimination."""

from collections.abc import Sequence

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.formulas.elimination import Scope, Step, spread
from exponents.models.ising.elimination import SPINS
from exponents.runtime.checks import within_limit

_MAX_BRANCH_CELLS = 2**27


def spin_marginals(steps: Sequence[Step], conditionals: Sequence[Array]) -> Array:
    """The chances of -1 and +1, a row a node, given steps that remove every node."""
    marginals = np.empty((len(steps), 2))
    for step, joint in zip(steps, _cluster_joints(steps, conditionals)[0], strict=False):
        marginals[step.node] = np.moveaxis(joint, step.axis, 0).reshape(2, -1).sum(1)
    return marginals


def mean_products(steps: Sequence[Step], conditionals: Sequence[Array]) -> Array:
    """The matrix of ``E[X_u X_v]``, given steps that remove every node.

    The clusters form a tree, whose branches are independent given the cluster where they meet.
    So each branch hands up the conditional means of its spins, and two of those give a block.
    """
    size, (joints, parents) = len(steps), _cluster_joints(steps, conditionals)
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
    steps: Sequence[Step], conditionals: Sequence[Array]
) -> tuple[list[Array], list[int]]:
    """Each cluster's distribution and its parent. Components meet in one last, empty cluster."""
    turns = {step.node: turn for turn, step in enumerate(steps)}
    parents = [min((turns[node] for node in step.given), default=len(steps)) for step in steps]
    joints = [*conditionals, np.ones(())]
    clusters = [*(step.cluster for step in steps), ()]
    for turn in reversed(range(len(steps))):
        given, parent = steps[turn].given, parents[turn]
        others = tuple(axis for axis, node in enumerate(clusters[parent]) if node not in given)
        joints[turn] = joints[turn] * spread(joints[parent].sum(others), given, clusters[turn])
    return joints, parents
