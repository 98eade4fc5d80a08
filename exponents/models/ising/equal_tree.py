"""An Ising model on a forest, rewritten as root distributions and transitions."""

import math
from typing import TYPE_CHECKING

import numpy as np

from exponents.formulas.arithmetic import Namespace, precise, symbols
from exponents.formulas.elimination import Step, conditionals
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.forest import Forest
from exponents.models.ising.parameters import nonzero

if TYPE_CHECKING:
    from exponents.models.ising.model import IsingModel

_FLOAT_DIGITS = 17
# These absorb the rounding that piles up along the longest chain.
_GUARD_DIGITS = 20


def equal_tree(model: "IsingModel", forest: Forest, digits: int | None) -> DiscreteTree:
    """The `DiscreteTree` equal to the Ising ``model``, whose graph is ``forest``."""
    xp, nodes = _arithmetic(model, digits), model.nodes
    if not model.has_field.any():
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


def _arithmetic(model: "IsingModel", digits: int | None) -> Namespace:
    """Enough digits that no probability loses its distance from 0, 1/2 or 1."""
    if model.symbolic:
        return symbols()
    parameters = model.link_couplings, model.node_fields
    sizes = np.abs(np.concatenate([each.floats for each in parameters]))
    smallest = math.log10(sizes[sizes > 0].min(initial=1))
    rough = precise(_FLOAT_DIGITS)
    for each in parameters:  # An exact parameter may be too small for a float.
        for value in each[nonzero(each) & (each.floats == 0)].exact():
            smallest = min(smallest, float(rough.library.log10(abs(rough.number(value)))))
    lost = 2 * model.largest_parameter / math.log(10) - smallest
    return precise((digits or _FLOAT_DIGITS) + _GUARD_DIGITS + math.ceil(lost))
