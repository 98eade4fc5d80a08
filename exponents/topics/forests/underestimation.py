"""A model's best forest, and the cost of making one of its edges look independent."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from exponents.formulas.arithmetic import BEYOND_FLOATS, Array, precise
from exponents.formulas.information import table_divergence
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.forest import Forest, Link
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.model import DiscreteModel, GaussianModel, Model
from exponents.models.projection import InformationOrder
from exponents.models.tree import Tree
from exponents.topics.forests.nearest_product import TOLERANCE, nearest_product, spectral_bound

# A few seconds of search, shared by all edges.
_BUDGET = 10**8
_CERTIFIED_GAP = 1e-9
_SMALL_RATE = 1e-8


@dataclass(frozen=True)
class Vanishing:
    """The cheapest product distribution found for an edge, and a limit that none is below."""

    link: Link
    rate: float
    lower: float
    margins: tuple[Array, Array]


def link_information(model: Model, link: Link) -> float:
    return model.mutual_information(*model.pair(link))


def projection_links(model: Model) -> list[Link]:
    """The edges of the first optimal tree that carry information."""
    if isinstance(model, Tree):
        links = [(u, v) for u, v in model.links.tolist()]
    else:
        model.require_numeric("the forest projection")
        links = sorted(InformationOrder(model).first_optimal_tree())
    return [link for link in links if link_information(model, link) != 0]


def project(model: Model, links: Iterable[Link]) -> Tree:
    """The forest with these edges that has the model's margins on each of them."""
    model.require_numeric("the forest projection")
    forest = Forest.from_links(model.nodes, links)
    families = [[u, v] if u >= 0 else [v] for v, u in enumerate(forest.parents.tolist())]
    joints = [model.joint_at(family) for family in families]
    if isinstance(model, GaussianModel):
        rho = np.array([joint[0, 1] if len(joint) == 2 else 0.0 for joint in joints])
        return GaussianTree.from_arrays(model.nodes, forest, rho, model.means, model.scales)
    assert isinstance(model, DiscreteModel)
    flat = np.concatenate([_conditional(np.atleast_2d(joint)).ravel() for joint in joints])
    return DiscreteTree.from_arrays(model.nodes, forest, model.sizes, flat, model.states)


def _conditional(table: Array) -> Array:
    """Each row over its sum; a parent state that never occurs gets the child's margin."""
    table = np.where(table.any(1, keepdims=True), table, table.sum(0))
    return table / table.sum(1, keepdims=True)


def cheapest_vanishing(model: DiscreteModel, links: Sequence[Link]) -> Vanishing:
    """``min over links of min over products Q of D(Q || P_link)``; ``lower == rate`` if proven."""
    distinct: dict[tuple[int, bytes], tuple[float, Link, Array]] = {}
    for link in links:
        table = model.joint_at(link)
        bound = spectral_bound(table)
        # Weak tables that round to the same floats may still differ.
        key = len(table), (table if bound > _SMALL_RATE else np.array(link)).tobytes()
        distinct.setdefault(key, (bound, link, table))
    found: list[Vanishing] = []
    rate, budget = np.inf, float(_BUDGET)
    for bound, link, table in sorted(distinct.values(), key=lambda entry: entry[:2]):
        if bound >= rate:
            break
        nearest = nearest_product(table, rate, budget / 2)
        budget -= nearest.work
        cost = _cost(model, link, nearest.margins)
        gap = cost - nearest.lower
        settled = (nearest.unique and gap <= 3 * TOLERANCE) or cost == 0
        found.append(Vanishing(link, cost, cost if settled else nearest.lower, nearest.margins))
        rate = min(rate, cost)
    best, lower = min(found, key=lambda each: each.rate), min(each.lower for each in found)
    proven = lower >= rate * (1 - _CERTIFIED_GAP)
    return Vanishing(best.link, rate, rate if proven else lower, best.margins)


def _cost(model: Model, link: Link, margins: tuple[Array, Array]) -> float:
    """``D(q x r || P)``. A small one is refined from the exact parameters, with more digits."""
    cost = table_divergence(np.outer(*margins), model.joint_at(link), np)
    if cost > _SMALL_RATE:
        return cost
    xp, (q, r) = precise(BEYOND_FLOATS), margins
    logs = xp.log(model.joint_at(link, xp)[np.ix_(q > 0, r > 0)])
    q = xp.number(q[q > 0])
    # Near independence, each turn shrinks the error by a factor of about the cost.
    for _ in range(20):
        r = xp.exp(q @ logs)
        q = xp.exp(logs @ (r / r.sum()))
        q = q / q.sum()
    return max(0.0, float(q @ xp.log(q) - xp.log(xp.exp(q @ logs).sum())))
