"""An Ising model on a forest, rewritten as root distributions and transitions."""

import math
from typing import Any

import numpy as np

from exponents.formulas.arithmetic import Namespace, precise, symbols
from exponents.formulas.elimination import Step, conditionals
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.forest import Forest
from exponents.runtime.checks import MAX_DIGITS, whole_number

_GUARD_DIGITS = 20


def equal_tree(model: Any, forest: Forest, digits: int | None) -> DiscreteTree:
    """The `DiscreteTree` equal to the Ising ``model``, whose graph is ``forest``."""
    xp, nodes = _arithmetic(model, digits), model.nodes
    if not model.has_fields:
        flips = 1 / (1 + xp.exp(2 * model.link_couplings.values(xp)))
        tree = DiscreteTree.symmetric(dict(zip(model.edges, flips, strict=True)), nodes=nodes)
        tree._set(states=model.states)
        return tree
    parents = forest.parents.tolist()
    leaves_first = forest.order[::-1].tolist()
    steps = [Step(node, tuple(sorted({node, parents[node]} - {-1}))) for node in leaves_first]
    tables, _ = conditionals(model.factors(leaves_first, xp), steps, xp)
    roots, transitions = {}, {}
    for step, table in zip(steps, tables, strict=True):
        if step.given:
            transitions[nodes[step.given[0]], nodes[step.node]] = table if step.axis else table.T
        else:
            roots[nodes[step.node]] = table
    return DiscreteTree(roots, transitions, nodes=nodes, states=model.states)


def _arithmetic(model: Any, digits: int | None) -> Namespace:
    """Enough digits that no probability loses its distance from 0, 1/2 or 1."""
    if model.symbolic:
        return symbols()
    wanted = 17 if digits is None else whole_number(digits, "digits", 1, MAX_DIGITS)
    sizes = np.abs(np.concatenate([model.link_couplings.floats, model.node_fields.floats]))
    lost = 2 * sizes.max() / math.log(10) - math.log10(sizes[sizes > 0].min(initial=1))
    return precise(wanted + _GUARD_DIGITS + math.ceil(lost))
