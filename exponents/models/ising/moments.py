"""Every marginal, and every mean product ``E[X_u X_v]``, from one elimination.

The clusters of an elimination form a junction tree. Going back through the steps, each cluster's
distribution is its conditional times a marginal of its parent's. Branches of the tree are
independent given the cluster where they meet, which gives the mean products of distant nodes.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from exponents.formulas import elimination
from exponents.formulas.arithmetic import Array, Namespace
from exponents.formulas.elimination import Neighbours, Scope, Step, spread
from exponents.formulas.precision import precisions
from exponents.models.ising.elimination import SPINS, affordable_steps
from exponents.runtime.checks import within_limit

if TYPE_CHECKING:
    from exponents.models.ising.sums import IsingSums

_MAX_BRANCH_CELLS = 2**27
# Table cells times nodes. Up to here a matrix in many digits takes a few seconds.
_AFFORDABLE_IN_DIGITS = 10**6


def spin_marginals(model: "IsingSums") -> Array:
    """The chances of -1 and +1, a row a node."""
    steps = affordable_steps(model.neighbours, (), np)
    conditionals, _ = elimination.conditionals(model.factors(model.neighbours), steps)
    marginals = np.empty((len(steps), 2))
    for step, joint in zip(steps, cluster_joints(steps, conditionals), strict=False):
        marginals[step.node] = np.moveaxis(joint, step.axis, 0).reshape(2, -1).sum(1)
    return marginals


def mean_products(model: "IsingSums", xp: Namespace = np, *, refine: bool = False) -> Array:
    """The matrix of ``E[X_u X_v]``. With ``refine``, small floats are redone in more digits.

    Where a component has no field, a leaf's row is ``tanh J`` times its neighbour's, and does not
    cancel. Only the core that remains without leaves needs elimination.
    """
    biased = elimination.reachable(model.neighbours, np.flatnonzero(model.has_field).tolist())
    leaves, core = elimination.plan(model.neighbours, keep=biased, max_degree=1)
    products = np.eye(len(model.nodes), dtype=float if xp is np else object)
    if core:
        nodes = list(core)
        products[np.ix_(nodes, nodes)] = _core_products(model, core, biased, xp, refine)
    slopes = xp.tanh(model.link_couplings.values(xp))
    for step in reversed(leaves):
        for neighbour in step.given:
            row = products[neighbour] * slopes[model.link_numbers[step.node, neighbour]]
            row[step.node] = 1
            products[step.node] = products[:, step.node] = row + 0  # The sum clears -0.0.
    return products


def _core_products(
    model: "IsingSums", core: Neighbours, biased: set[int], xp: Namespace, refine: bool
) -> Array:
    steps, related = affordable_steps(core, (), xp), _related(core, biased)
    refine &= len(core) * sum(step.cells() for step in steps) <= _AFFORDABLE_IN_DIGITS
    for each in precisions() if refine else [xp]:
        conditionals, _ = elimination.conditionals(model.factors(core, each), steps, each)
        products = np.where(related, _junction_tree_products(list(core), steps, conditionals), 0)
        if not refine or np.abs(products[related]).min() >= model.least_resolved(each):
            break
    return products


def _related(core: Neighbours, biased: set[int]) -> Array:
    """Which pairs may have a mean product other than 0: those joined, or both moved by fields."""
    groups = dict.fromkeys(biased, -1)
    for node in core:
        if node not in groups:
            groups |= dict.fromkeys(elimination.reachable(core, [node]), node)
    labels = np.array([groups[node] for node in core])
    return labels[:, None] == labels


def _junction_tree_products(
    nodes: list[int], steps: Sequence[Step], conditionals: Sequence[Array]
) -> Array:
    """Each branch hands up the conditional means of its spins, and two branches give a block."""
    joints, parents = cluster_joints(steps, conditionals), _parent_turns(steps)
    places = {node: place for place, node in enumerate(nodes)}
    branches: list[list[tuple[list[int], Scope, Array]]] = [[] for _ in joints]
    products = np.eye(len(nodes), dtype=conditionals[0].dtype)

    def meet(turn: int, cluster: Scope) -> tuple[list[int], Array]:
        weights, below = joints[turn].reshape(-1, 1), list[int]()
        count = sum(len(members) for members, _, _ in branches[turn])
        within_limit(len(weights) * count, _MAX_BRANCH_CELLS, "table cells for all correlations")
        means = np.empty((*joints[turn].shape, count), dtype=products.dtype)
        rows = means.reshape(-1, count)
        while branches[turn]:
            members, scope, table = branches[turn].pop()
            new = slice(len(below), len(below) + len(members))
            means[..., new] = spread(table, scope, cluster)
            block = (weights * rows[:, new]).T @ rows[:, : len(below)]
            products[np.ix_(members, below)], products[np.ix_(below, members)] = block, block.T
            below += members
        return below, means

    for turn, (step, conditional) in enumerate(zip(steps, conditionals, strict=True)):
        branches[turn].append(([places[step.node]], (step.node,), SPINS[:, None]))
        below, means = meet(turn, step.cluster)
        handed_up = (conditional[..., None] * means).sum(step.axis)
        branches[parents[turn]].append((below, step.given, handed_up))
    meet(len(steps), ())
    return products


def cluster_joints(steps: Sequence[Step], conditionals: Sequence[Array]) -> list[Array]:
    """Each cluster's distribution. Components meet in one last, empty cluster."""
    joints = [*conditionals, np.ones(())]
    clusters = [*(step.cluster for step in steps), ()]
    for turn, parent in reversed(list(enumerate(_parent_turns(steps)))):
        if given := steps[turn].given:
            others = tuple(axis for axis, node in enumerate(clusters[parent]) if node not in given)
            joints[turn] = joints[turn] * spread(joints[parent].sum(others), given, clusters[turn])
    return joints


def _parent_turns(steps: Sequence[Step]) -> list[int]:
    turns = {step.node: turn for turn, step in enumerate(steps)}
    return [min((turns[node] for node in step.given), default=len(steps)) for step in steps]
