"""Where a new leaf costs a tree the least, and the most, of its error exponent."""

import math

import numpy as np

from exponents.data.labels import Node
from exponents.formulas.arithmetic import Array
from exponents.models.model import checked_model
from exponents.models.parameters import Parameter
from exponents.models.tree import Tree
from exponents.questions.rates import error_exponent
from exponents.rates.closed_forms import ClosedForm
from exponents.rates.solutions import RELIABLE_FLOATS
from exponents.results.rates import Exponent
from exponents.results.result import Result, assumptions
from exponents.results.table import Table
from exponents.topics.structures.extremal_trees import EdgeSet


def extremal_leaves(
    tree: Tree, parameter: Parameter, *, method: str = "exact"
) -> tuple[Node, Node]:
    """The worst and the best node at which to attach a new leaf.

    A leaf weaker than every edge is best attached at the node whose strongest edge is weakest.
    For any other leaf, each node's crossovers with it are compared.

    Parameters
    ----------
    tree : GaussianTree or symmetric binary DiscreteTree
    parameter : number
        The correlation or flip probability of the new edge.
    method : {"exact", "euclidean", "unit-variance"}

    Returns
    -------
    worst, best : nodes
        Of nodes that leave the same exponent, those where the new crossovers are likeliest, and
        least likely.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), proposition 4.11.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.extremal_leaves(ex.GaussianTree({("a", "b"): 0.5, ("b", "c"): 0.9}), 0.3)
    ('b', 'a')
    """
    _, rates = _new_rates(tree, parameter, method)
    return tree.nodes[rates.argmin()], tree.nodes[rates.argmax()]


def compare_leaves(tree: Tree, parameter: Parameter, *, method: str = "exact") -> Table:
    """The error exponent that a new leaf leaves, for each node at which it could be attached.

    Parameters
    ----------
    tree : GaussianTree or symmetric binary DiscreteTree
    parameter : number
        The correlation or flip probability of the new edge.
    method : {"exact", "euclidean", "unit-variance"}

    Returns
    -------
    Table
        With the columns ``node`` and ``exponent``, the worst place first.

    Examples
    --------
    >>> import exponents as ex
    >>> table = ex.compare_leaves(ex.GaussianTree({("a", "b"): 0.5, ("b", "c"): 0.9}), 0.3)
    >>> table["node"], [round(exponent.value, 5) for exponent in table["exponent"]]
    (['b', 'c', 'a'], [0.00247, 0.00247, 0.00826])
    """
    before, rates = _new_rates(tree, parameter, method)
    fields = {"unit": before.unit, "notes": assumptions(tree)}

    def after(rate: float) -> Result:
        if before.value <= rate:
            return before
        if rate < RELIABLE_FLOATS and before.certified:  # It may have underflowed.
            return Result.bracket(0.0, RELIABLE_FLOATS, method, value=rate, **fields)
        return Result.point(rate, before.kind, method, **fields)

    order = np.argsort(rates, kind="stable").tolist()
    return Table(
        [{"node": tree.nodes[node], "exponent": after(float(rates[node]))} for node in order],
        caption="Error exponents with a new leaf, worst place first",
    )


def _new_rates(tree: Tree, parameter: Parameter, method: str) -> tuple[Exponent, Array]:
    """The exponent as it is, and for each node the least rate that a leaf there would add."""
    checked_model(tree).require_numeric("placing a leaf")
    closed = ClosedForm.of(tree, method)
    if closed is None or closed.states != 2:
        raise ValueError(
            "a new leaf is placed on a Gaussian or a symmetric binary tree; for another model, "
            "build each larger tree and call error_exponent"
        )
    if not tree.forest.connected:
        raise ValueError("a forest has exponent 0 wherever a leaf goes; ask about one tree of it")
    leaf, children = EdgeSet([parameter], closed.family, method), tree.forest.children
    added = leaf.against(np.zeros_like(children), closed.floats.at(children))
    rates = np.full(len(tree.nodes), math.inf)
    np.minimum.at(rates, tree.links, added[:, None])
    return error_exponent(tree, method=method), rates
