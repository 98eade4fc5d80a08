"""Cheap lower bounds that tell the search which crossovers of a Markov tree to try first."""

import collections
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.tree import Tree
from exponents.rates.closed_forms import ClosedForm

# A hub of smaller degree has too few pairs of edges for equal leaves to matter.
_CROWDED = 12


@dataclass(frozen=True)
class Screen:
    """Directed edges: those from ``starts[j]`` to ``starts[j + 1]`` leave node ``j``.

    ``bound(edges, rivals)`` takes arrays of them. It holds for every pair whose path runs through
    both, and never falls along the rivals of one node.
    """

    starts: Array
    hubs: Array
    ends: Array
    bound: Callable[[Array, Array], Array]

    def first_rivals(self) -> tuple[Array, Array]:
        """The directed edges that have a rival at their hub, and the first rival of each."""
        edges = np.arange(len(self.hubs))
        rivals = self.starts[self.hubs] + (edges == self.starts[self.hubs])
        opposed = rivals < self.starts[self.hubs + 1]
        return edges[opposed], rivals[opposed]


def closed_screen(model: Tree, closed: ClosedForm, weakness: Array | None = None) -> Screen:
    """The closed form itself, which falls as the rival grows stronger."""
    children = np.tile(model.forest.children, 2)
    hubs, ends = np.split(children, 2)[0], model.forest.parents[model.forest.children]
    hubs, ends = np.concatenate([hubs, ends]), np.concatenate([ends, hubs])
    order = np.lexsort(((closed.floats.slack if weakness is None else weakness)[children], hubs))
    strength = closed.floats.at(children[order])

    def bound(edges: Array, rivals: Array) -> Array:
        with np.errstate(all="ignore"):
            rates = closed.rates(strength.at(edges), strength.at(rivals), np)
        return np.where(np.isfinite(rates), rates, 0.0)

    starts = np.concatenate([[0], np.cumsum(model.forest.degrees)])
    return Screen(starts, hubs[order], ends[order], bound)


def discrete_screen(model: DiscreteTree, method: str, copies: int) -> Screen:
    from exponents.rates.discrete.screen import directed_edges

    directed = directed_edges(model.arrays, model.margins, without_repeats(model, copies))
    if method == "exact":
        return Screen(
            *directed[:3],
            lambda edges, rivals: directed.edge_factor[edges] * directed.erasure[rivals],
        )
    # Both I_f and the spread of S_f are at most 1 - erasure times those of the edge.
    from exponents.rates.euclidean import euclidean_edge_factor

    by_link = np.array(
        [euclidean_edge_factor(model.joint_at(link)) for link in model.links.tolist()]
    )
    by_child = np.zeros(len(model.nodes))
    by_child[model.forest.children] = by_link
    factors = by_child[
        np.where(model.forest.parents[directed.ends] == directed.hubs, directed.ends, directed.hubs)
    ]
    return Screen(
        *directed[:3], lambda edges, rivals: factors[edges] * directed.erasure[rivals] ** 2
    )


def without_repeats(model: DiscreteTree, copies: int) -> Array:
    """The nodes that have a parent, with at most ``copies`` equal leaves under each."""
    forest = model.forest
    children = np.flatnonzero(forest.parents >= 0)
    if len(forest) <= _CROWDED:
        return children
    crowded = (forest.degrees[children] == 1) & (
        forest.degrees[forest.parents[children]] > _CROWDED
    )
    exact = model.given_numbers.rationals is not None
    seen: collections.Counter[object] = collections.Counter()
    kept = ~crowded
    for index in np.flatnonzero(crowded).tolist():
        rows = model.conditional_at(children[index], None if exact else np)
        key = forest.parents[children[index]], tuple(rows.flat)
        seen[key] += 1
        kept[index] = seen[key] <= copies
    return children[kept]
