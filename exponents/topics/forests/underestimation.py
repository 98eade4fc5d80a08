"""How fast the chance falls that CLThres loses a true edge.

An edge is lost when its samples look independent, so the exponent is the least divergence of a
product from the table of any edge. All edges get a cheap lower bound at once, and
`nearest_product` solves those that may still matter, the likeliest first.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exponents.data.labels import Pair
from exponents.display.text import pair_text
from exponents.formulas.arithmetic import BEYOND_FLOATS, Array, Scalar, precise, symbols
from exponents.formulas.information import table_divergence
from exponents.models.forest import Link
from exponents.models.model import DiscreteModel, Model
from exponents.rates.closed_forms import ClosedForm
from exponents.rates.discrete.nearest_product import (
    BATCH_WORK,
    TOLERANCE,
    box_work,
    first_box_limits,
    nearest_product,
    spectral_bound,
)
from exponents.results.result import Result, assumptions
from exponents.runtime.workers import limits_blas
from exponents.topics.forests.arguments import observed_model
from exponents.topics.forests.projection import link_information, projection_links

# A few seconds of search, shared by all edges.
_BUDGET = 10**8
# Limits this close, relative to the rate, are the same to a float result.
_CERTIFIED_GAP = 1e-9
# Floats give a smaller rate to fewer than eight digits.
_SMALL_RATE = 1e-8
# Each gains as many digits as the rate has leading zeros.
_REFINEMENTS = 20
_LEAST_FLOAT = 1e-307


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Underestimation(Result):
    """The exponent of losing an edge to the threshold.

    Attributes
    ----------
    model : Model
    edge : pair or None
        The edge that is lost most easily.
    margins : pair of ndarray, or None
        For a discrete model, the margins of the product distribution that the edge then shows.
    """

    heading = "underestimation exponent"

    model: Model
    edge: Pair | None = None
    margins: tuple[Array, Array] | None = None

    def details(self) -> list[str]:
        return [] if self.edge is None else [f"weakest edge {pair_text(self.edge)}"]

    def columns(self) -> dict[str, object]:
        return {"weakest edge": self.edge}


class EdgeLoss(NamedTuple):
    """The cheapest product distribution found for an edge, and a limit that none is below."""

    link: Link
    rate: float
    lower: float
    margins: tuple[Array, Array]


@limits_blas
def underestimation_exponent(model: Model) -> Underestimation:
    """The exponent ``L`` in ``P(CLThres keeps too few edges) ~ exp(-n L)``, as ``eps_n -> 0``.

    ``L = min over edges e of min { D(Q || P_e) : Q a product }``. For a Gaussian edge that is its
    mutual information, and symbols give a formula. For a table the problem is not convex, and
    branch and bound finds its global minimum.

    Parameters
    ----------
    model : Model
        A tree or forest. Any other model is judged on the edges of its `forest_projection`.

    Returns
    -------
    Underestimation
        With the weakest ``edge``. Its ``kind`` is ``"bracket"`` where the search cannot prove nine
        digits within a few seconds, as with strong dependence between many states.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), eqs. 5.37 and 5.41.

    Examples
    --------
    >>> import exponents as ex
    >>> exponent = ex.underestimation_exponent(ex.DiscreteTree.chain([0.05, 0.3]))
    >>> round(exponent.value, 10), exponent.edge, exponent.kind
    (0.0871766936, (1, 2), 'exact')
    """
    links, notes = _true_links(model)
    shared = {"model": model, "unit": "nats per sample", "notes": notes}
    if not links:
        shared["notes"] = (*notes, "there is no edge to lose")
        return Underestimation.point(math.inf, "exact", "closed form", **shared)
    links = _unless_stronger(model, links)
    if model.is_gaussian:
        least, link = _least_information(model, links)
        edge = link and model.pair(link)
        is_tiny = not model.symbolic and least < _LEAST_FLOAT
        if is_tiny and link and not model.information_order.vanishes(link):
            return Underestimation.bracket(0.0, _LEAST_FLOAT, "closed form", edge=edge, **shared)
        return Underestimation.point(least, "exact", "closed form", edge=edge, **shared)
    model.require_numeric("the underestimation exponent of a discrete model")
    found = _cheapest_loss(model.as_discrete(), links)
    shared |= {"edge": model.pair(found.link), "margins": found.margins}
    return Underestimation.bracket(found.lower, found.rate, "branch and bound", **shared)


def _true_links(model: Model) -> tuple[list[Link], tuple[str, ...]]:
    """The edges that CLThres should keep, and the notes that go with an answer about them."""
    notes = assumptions(observed_model(model))
    if model.markov_tree is None:
        notes += ("unless the model is Markov on these edges, another pair may replace one",)
        if model.accepts_any_projection or not model.has_forest_truth:
            return projection_links(model), notes
    return [(u, v) for u, v in model.links.tolist()], notes


def _unless_stronger(model: Model, links: list[Link]) -> list[Link]:
    """In a Gaussian or symmetric tree only the weakest edge, which is a noisy copy of any other.

    Noise keeps a product a product, and never raises a divergence.
    """
    if model.symbolic or (closed := ClosedForm.of(model, "exact")) is None:
        return links
    size, slack = closed.floats.at(model.as_forest_model().forest.children)
    return [links[np.lexsort((-slack, size))[0]]]


def _least_information(model: Model, links: Sequence[Link]) -> tuple[Scalar, Link | None]:
    """The information of the weakest edge, and that edge unless symbols leave it open."""
    if model.symbolic:
        informations = [link_information(model, link) for link in links]
        least = symbols().library.Min(*informations)
        return least, links[informations.index(least)] if least in informations else None
    order = model.information_order
    link = min(links, key=lambda link: (link_information(model, link), order.weight(link)))
    return 0.0 if order.vanishes(link) else link_information(model, link), link


def _cheapest_loss(model: DiscreteModel, links: Sequence[Link]) -> EdgeLoss:
    """``min over links of min over products Q of D(Q || P_link)``; ``lower == rate`` if proven."""
    found: list[EdgeLoss] = []
    rate, unsearched, budget = math.inf, math.inf, float(_BUDGET)
    for guess, bound, link, table in sorted(_bounded_tables(model, links), key=lambda row: row[:3]):
        if bound >= rate * (1 - _CERTIFIED_GAP / 2):
            continue
        if budget <= 0 and guess >= rate:
            unsearched = min(unsearched, bound)
            continue
        nearest = nearest_product(table, rate, budget / 2)
        budget -= nearest.work
        cost = _cost(model, link, nearest.margins)
        settled = (nearest.unique and cost - nearest.lower <= 3 * TOLERANCE) or cost == 0
        found.append(EdgeLoss(link, cost, cost if settled else nearest.lower, nearest.margins))
        rate = min(rate, cost)
    best = min(found, key=lambda each: each.rate)
    lower = min(unsearched, *(each.lower for each in found))
    if 0 < rate < _LEAST_FLOAT:
        return best._replace(rate=_LEAST_FLOAT, lower=0.0)
    return best._replace(lower=rate if lower >= rate * (1 - _CERTIFIED_GAP) else lower)


def _bounded_tables(
    model: DiscreteModel, links: Sequence[Link]
) -> Iterator[tuple[float, float, Link, Array]]:
    """For each distinct table that may matter: a guess at its rate, a bound, an edge and itself."""
    ceiling, seen = math.inf, set()
    for batch in _batches(model, np.array(links)):
        tables = _edge_tables(model, batch)
        bounds = spectral_bound(tables)
        guesses = bounds.copy()
        for index in np.flatnonzero(bounds <= ceiling).tolist():
            # Weak tables that round to the same floats may still differ.
            key = (
                tables.shape[1],
                (tables if bounds[index] > _SMALL_RATE else batch)[index].tobytes(),
            )
            bounds[index] = math.inf if key in seen else bounds[index]
            seen.add(key)
        boxed = (bounds <= ceiling) & (bounds < math.inf) & tables.all((1, 2))
        if boxed.sum() > 1:
            lows, guesses[boxed] = first_box_limits(tables[boxed])
            bounds[boxed] = np.maximum(bounds[boxed], lows)
            ceiling = min(ceiling, guesses[boxed].min() + TOLERANCE)
        for index in np.flatnonzero((bounds <= ceiling) & (bounds < math.inf)).tolist():
            yield guesses[index], bounds[index], tuple(batch[index].tolist()), tables[index]


def _batches(model: DiscreteModel, links: Array) -> Iterator[Array]:
    """Edges whose tables have one shape, so few that each step is short."""
    shapes, which = np.unique(model.sizes[links], axis=0, return_inverse=True)
    for index, shape in enumerate(shapes.tolist()):
        alike, most = links[which.ravel() == index], max(1, BATCH_WORK // box_work(shape))
        yield from np.split(alike, range(most, len(alike), most))


def _edge_tables(model: DiscreteModel, links: Array) -> Array:
    """The tables of edges that have one shape."""
    if model.markov_tree is None:
        return np.array([model.joint_at(link) for link in links.tolist()])
    tree, (height, width) = model.as_discrete_tree(), model.sizes[links[0]]
    tables, downward = (
        np.empty((len(links), height, width)),
        tree.forest.parents[links[:, 1]] == links[:, 0],
    )
    for chosen, oriented, (parents, children) in (
        (downward, tables, links.T),
        (~downward, tables.transpose(0, 2, 1), links.T[::-1]),
    ):
        shape = oriented.shape[1:]
        cells = tree.offsets[children[chosen], None, None] + np.arange(height * width).reshape(
            shape
        )
        oriented[chosen] = tree.margins[parents[chosen], : shape[0], None] * tree.flat[cells]
    return tables


def _cost(model: Model, link: Link, margins: tuple[Array, Array]) -> float:
    """``D(q x r || P)``. A small one is refined from the exact parameters, with more digits."""
    if model.information_order.vanishes(link):
        return 0.0
    cost = table_divergence(np.outer(*margins), model.joint_at(link), np)
    if cost > _SMALL_RATE:
        return cost
    xp, (q, r) = precise(BEYOND_FLOATS), margins
    logs = xp.log(model.joint_at(link, xp)[np.ix_(q > 0, r > 0)])
    q = xp.number(q[q > 0])
    # Near independence, each turn shrinks the error by a factor of about the cost.
    for _ in range(_REFINEMENTS):
        r = xp.exp(q @ logs)
        q = xp.exp(logs @ (r / r.sum()))
        q = q / q.sum()
    return max(math.ulp(0), float(q @ xp.log(q) - xp.log(xp.exp(q @ logs).sum())))
