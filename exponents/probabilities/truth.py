"""Which graphs count as right for a model whose truth is a tree or forest.

Where no truth is declared, every optimal tree projection is right, and there may be very many. They
are the maximum spanning trees of one integer level for each pair, so the one nearest to a learnt
graph is the maximum spanning tree that settles ties in that graph's favour.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array

from exponents.formulas.arithmetic import Array
from exponents.models.forest import Forest, Link
from exponents.models.information_order import InformationOrder
from exponents.models.model import ForestModel, Model
from exponents.probabilities.tally import Mistake
from exponents.probabilities.trials.verdicts import spanning_trees


class Truth:
    """A model's true forest, numbered as the kernels want it.

    Attributes
    ----------
    order : ndarray
        The positions of the nodes, parents first.
    parents : ndarray
        Each node's parent as a place in ``order``; -1 at a root.
    pairs : ndarray
        Every pair as sorted positions, in the kernels' order.
    true : ndarray
        Which pairs are the model's ``edges``.
    levels : ndarray
        An integer for each pair. The right trees are those whose levels add up to the most.
    unique : bool
        False where the model declares no truth and has several optimal tree projections.
    """

    def __init__(self, model: ForestModel) -> None:
        forest = model.forest
        self.order, self.connected = forest.order, forest.connected
        self._places = np.argsort(self.order)
        parents = forest.parents[self.order]
        self.parents = np.where(parents < 0, -1, self._places[parents])
        self.pairs = np.sort(self.order[np.column_stack(np.tril_indices(len(forest), -1))], axis=1)
        self.true = self.mask(forest.links)
        self.levels, self.unique = self.true.astype(np.int64), True
        if model.accepts_any_projection:
            self._admit_ties(forest, model.information_order)

    def index(self, links: ArrayLike) -> Array:
        """Where pairs of positions stand in ``pairs``."""
        low, high = np.sort(self._places[np.array(links, dtype=int).reshape(-1, 2)], axis=1).T
        return high * (high - 1) // 2 + low

    def mask(self, links: ArrayLike) -> Array:
        """Which of ``pairs`` are among some pairs of positions."""
        mask = np.zeros(len(self.pairs), dtype=bool)
        mask[self.index(links)] = True
        return mask

    def links(self, chosen: Array) -> tuple[Link, ...]:
        """The pairs under a mask or a list of indices, sorted."""
        return tuple(sorted(map(tuple, self.pairs[chosen].tolist())))

    def _admit_ties(self, forest: Forest, order: InformationOrder) -> None:
        """Rank the true edges together with the non-edges that could stand in for one."""
        edges = list(self.links(self.true))
        links = edges + order.close_rivals(forest)
        if len(links) == len(edges):
            return
        ranks = dict(zip(links, order.ranks(links), strict=True))
        equals = [
            pair
            for pair in links[len(edges) :]
            if any(ranks[pair] >= ranks[edge] for edge in forest.path_links(*pair))
        ]
        if equals:
            usable, self.unique = edges + equals, False
            levels = np.unique([ranks[link] for link in usable], return_inverse=True)[1]
            self.levels[self.index(usable)] = 1 + levels

    def tie_priorities(self, ties: str) -> Array:
        """A number for each pair. Of two that tie the higher wins; equals are left to chance."""
        if ties == "order":
            return -(self.pairs[:, 0] * len(self.order) + self.pairs[:, 1])
        return -self.levels if ties == "fail" else np.zeros_like(self.levels)

    def fewest_shared(self) -> int:
        """A number of edges that every spanning tree shares with some right one.

        Where the other pairs leave the nodes in parts, a tree must join those by optimal pairs.
        """
        if self.unique:
            return 0
        from scipy.sparse.csgraph import connected_components

        def joins(others: Array) -> int:
            graph = coo_array((others[others], self.pairs[others].T), (len(self.order),) * 2)
            return int(connected_components(graph, directed=False)[0]) - 1

        # The strongest pairs can all be in one optimal tree; of the rest, only one is sure to be.
        return max(joins(self.levels < self.levels.max()), min(1, joins(self.levels == 0)))

    def shared(self, learnt: Array) -> Array:
        """How many edges each graph, a mask over ``pairs``, shares with the nearest right one."""
        if self.unique:
            return np.count_nonzero(learnt & self.true, axis=1)
        keys, anyhow = 2 * self.levels + learnt, np.zeros((1, len(self.pairs)), dtype=np.int64)
        nearest = spanning_trees(keys, anyhow, np.uint64(0), len(self.order))
        return np.take_along_axis(learnt, nearest, axis=1).sum(axis=1)

    def mistakes(self, learnt: Array, weights: Array) -> Iterator[tuple[Mistake, float]]:
        """The distinct graphs among some masks, each with the sum of its weights."""
        packed = np.packbits(learnt, axis=1)
        rows = packed.view(f"V{packed.shape[1]}").ravel()
        _, first, groups = np.unique(rows, return_index=True, return_inverse=True)
        totals = np.bincount(groups, weights).astype(weights.dtype)
        for graph, total in zip(learnt[first], totals.tolist(), strict=True):
            yield (self.links(self.true & ~graph), self.links(graph & ~self.true)), total


def has_several_right_trees(model: Model) -> bool:
    """Whether the model declares no truth, and more than one tree projection is optimal."""
    return model.accepts_any_projection and not Truth(model.as_forest_model()).unique


def edges_outside_optimal_trees(model: ForestModel) -> int:
    """The fewest true edges that any optimal tree projection lacks."""
    if model.markov_tree is not None or model.accepts_any_projection:
        return 0
    from scipy.sparse.csgraph import minimum_spanning_tree

    order, edges = model.information_order, [(u, v) for u, v in model.links.tolist()]
    # A pair that trails every edge on its path is in no optimal tree.
    links = edges + order.close_rivals(model.forest)
    if len(links) == len(edges):
        return 0
    ranks = np.array(order.ranks(links))
    # True edges get the odd costs, and so win their ties.
    costs = 2 * (1 + ranks.max() - ranks) - (np.arange(len(links)) < len(edges))
    graph = coo_array((costs, np.array(links, dtype=np.int32).T), (len(model.nodes),) * 2)
    return len(edges) - int(np.count_nonzero(minimum_spanning_tree(graph).data % 2))
