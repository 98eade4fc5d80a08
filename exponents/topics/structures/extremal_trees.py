"""Which tree is hardest to learn, and which easiest, for a given set of edge parameters."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from exponents.formulas.arithmetic import BEYOND_FLOATS, Array, precise
from exponents.formulas.strength import Strength
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.forest import Link
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.tree import Tree, star_edges
from exponents.questions.rates import error_exponent
from exponents.rates.closed_forms import FORMS, ClosedForm
from exponents.results.table import Table
from exponents.runtime.checks import one_of
from exponents.topics.structures.arrangements import Placements, easiest_chain, shapes

MAX_COMPARED_NODES = 12
_BUILDERS: dict[str, Any] = {"gaussian": GaussianTree, "binary": DiscreteTree.symmetric}


class EdgeSet:
    """Edge parameters without a tree, numbered from the weakest to the strongest."""

    def __init__(self, parameters: Iterable[Any], family: str, method: str) -> None:
        self._build = _BUILDERS[one_of(family, "family", _BUILDERS)]
        one_of(method, f"method for {family} trees", [m for f, m in FORMS if f == family])
        given = star_edges(parameters)
        if not given:
            raise ValueError("parameters is empty; give one correlation or flip an edge")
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
    parameters: Iterable[Any], *, family: str = "gaussian", method: str = "exact"
) -> tuple[Tree, Tree]:
    """The trees with these edge parameters that have the least and the greatest error exponent.

    The hardest is the star, in which every two edges touch. The easiest is the chain sorted by
    strength. Only the unit-variance form above ``rho_crit`` can prefer another order, which is
    then found exactly, at any size.

    Parameters
    ----------
    parameters : sequence of numbers
        One correlation or flip probability an edge.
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


def compare_structures(
    parameters: Iterable[Any], *, family: str = "gaussian", method: str = "exact"
) -> Table:
    """Every shape of tree, with the worst and the best placement of these parameters on it.

    Parameters
    ----------
    parameters : sequence of numbers
        One correlation or flip probability an edge, at most 11.
    family : {"gaussian", "binary"}
    method : {"exact", "euclidean", "unit-variance"}

    Returns
    -------
    Table
        One row a shape, from the hardest to the easiest. ``worst`` and ``best`` are error
        exponents, and ``worst placement`` and ``best placement`` the models that have them.
        Shapes of equal ``best`` are ranked by their number of ``touching pairs`` of edges.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), section 4.6.

    Examples
    --------
    >>> import exponents as ex
    >>> table = ex.compare_structures([0.1, 0.4, 0.7, 0.9])
    >>> table["shape"], [round(exponent.value, 6) for exponent in table["best"]]
    (['star', 'degrees 3, 2', 'chain'], [0.000252, 0.001512, 0.001512])
    """
    edges = EdgeSet(parameters, family, method)
    count = len(edges)
    if count >= MAX_COMPARED_NODES:
        raise ValueError(
            f"too many nodes to list every shape: {count + 1:,}, where the limit is "
            f"{MAX_COMPARED_NODES}; extremal_trees gives the hardest and the easiest at any size"
        )
    rates = edges.touching(*np.indices((count, count)).reshape(2, -1)).reshape(count, count)
    placements, rows = Placements(rates), []
    for shape in shapes(count + 1):
        placement = placements.best(shape)
        worst, best = edges.on(shape, placements.worst()), edges.on(shape, placement)
        row: dict[str, Any] = _description(shape) | {
            "worst": error_exponent(worst, method=method),
            "best": error_exponent(best, method=method),
            "worst placement": worst,
            "best placement": best,
        }
        rows.append((placements.exponent(shape, placement), -row["touching pairs"], row))
    rows.sort(key=lambda ranked: ranked[:2])
    return Table(
        [row for *_, row in rows],
        caption="Error exponents by shape, hardest first",
        notes=[
            "Every shape has the star's worst exponent: the hardest two edges can always touch."
        ],
    )


def _description(shape: Sequence[Link]) -> dict[str, Any]:
    degrees = Counter(node for link in shape for node in link).values()
    inner = sorted((degree for degree in degrees if degree > 1), reverse=True)
    name = "chain" if max(degrees) <= 2 else f"degrees {', '.join(map(str, inner))}"
    return {
        "shape": "star" if len(inner) == 1 and len(shape) > 2 else name,
        "touching pairs": sum(degree * (degree - 1) // 2 for degree in inner),
    }
