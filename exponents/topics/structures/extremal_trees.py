"""Which tree is hardest to learn, and which easiest, for a given set of edge parameters."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from exponents.data.labels import Pair
from exponents.formulas.arithmetic import BEYOND_FLOATS, Array, precise
from exponents.formulas.strength import Strength
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.forest import Link
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.parameters import Parameter
from exponents.models.tree import Tree, star_edges
from exponents.rates.closed_forms import FORMS, ClosedForm
from exponents.runtime.checks import one_of
from exponents.topics.structures.easiest_chain import easiest_chain

_BUILDERS: dict[str, Callable[[dict[Pair, Parameter]], Tree]] = {
    "gaussian": GaussianTree,
    "binary": DiscreteTree.symmetric,
}


class EdgeSet:
    """Edge parameters without a tree, numbered from the weakest to the strongest."""

    def __init__(self, parameters: Iterable[Parameter], family: str, method: str) -> None:
        self._build = _BUILDERS[one_of(family, "family", _BUILDERS)]
        one_of(method, f"method for {family} trees", [m for f, m in FORMS if f == family])
        given = star_edges(parameters)
        if not given:
            raise ValueError("parameters is empty; give one correlation or flip per edge")
        self.star: Tree = self._build(given)
        self.star.require_numeric("ranking structures")
        closed = ClosedForm.of(self.star, method)
        assert closed is not None
        self.closed, leaves = closed, slice(1, None)
        if closed.parameters.rationals is None:
            order = np.lexsort((-closed.floats.slack[leaves], closed.floats.size[leaves]))
        else:  # Exact parameters may differ by less than a float shows.
            order = np.argsort(closed.strengths(leaves, precise(BEYOND_FLOATS)).size, kind="stable")
        self.strengths = closed.floats.at(order + 1)
        self._parameters = np.fromiter(given.values(), dtype=object)[order]

    def __len__(self) -> int:
        return len(self._parameters)

    def against(self, edges: Array, others: Strength) -> Array:
        """``W``: the lesser of the two crossover rates of each of ``edges`` and its other."""
        own = self.strengths.at(edges)
        with np.errstate(under="ignore"):
            return np.minimum(
                self.closed.rates(own, others, np), self.closed.rates(others, own, np)
            )

    def touching(self, first: Array, second: Array) -> Array:
        return self.against(first, self.strengths.at(second))

    def on(self, shape: Iterable[Link], placement: Sequence[int] | Array) -> Tree:
        """The model with the edges ``placement`` on the links of ``shape``."""
        return self._build(dict(zip(shape, self._parameters[placement].tolist(), strict=True)))


def extremal_trees(
    parameters: Iterable[Parameter], *, family: str = "gaussian", method: str = "exact"
) -> tuple[Tree, Tree]:
    """The trees with these edge parameters that have the least and the greatest error exponent.

    The hardest is the star, in which every two edges touch. The easiest is the chain sorted by
    strength. Only the unit-variance form above ``rho_crit`` can prefer another order, which is
    then found exactly, at any size.

    Parameters
    ----------
    parameters : sequence of numbers
        One correlation or flip probability per edge.
    family : {"gaussian", "binary"}
    method : {"exact", "euclidean", "unit-variance"}

    Returns
    -------
    hardest, easiest : GaussianTree or DiscreteTree

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), theorem 4.7 and corollaries 4.8 and 4.9.

    Examples
    --------
    >>> import exponents as ex
    >>> hardest, easiest = ex.extremal_trees([0.9, 0.2, -0.5])
    >>> hardest.edges, easiest.correlations
    (((0, 1), (0, 2), (0, 3)), {(0, 1): 0.2, (1, 2): -0.5, (2, 3): 0.9})
    """
    edges = EdgeSet(parameters, family, method)
    count = len(edges)
    order = easiest_chain(edges.touching, count) if method == "unit-variance" else np.arange(count)
    return edges.star, edges.on(((node, node + 1) for node in range(count)), order)
