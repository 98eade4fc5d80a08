"""Which graphs count as right for a model whose truth is a tree or forest."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.forest import Forest, Link
from exponents.models.projection import InformationOrder, Projected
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

    def __init__(self, model: Any) -> None:
        forest: Forest = model.forest
        self.order, self.connected = forest.order, forest.connected
        self._places = np.argsort(self.order)
        parents = forest.parents[self.order]
        self.parents = np.where(parents < 0, -1, self._places[parents])
        self.pairs = np.sort(self.order[np.column_stack(np.tril_indices(len(forest), -1))], axis=1)
        self.true = np.zeros(len(self.pairs), dtype=bool)
        self.true[self.index(forest.links)] = True
        self.levels, self.unique = self.true.astype(np.int64), True
        if isinstance(model, Projected) and model.truth is None:
            self._admit_ties(forest, model.information_order)

    def index(self, links: Any) -> Array:
        """Where pairs of positions stand in ``pairs``."""
        low, high = np.sort(self._places[np.array(links, dtype=int).reshape(-1, 2)], axis=1).T
        return high * (high - 1) // 2 + low

    def links(self, chosen: Array) -> tuple[Link, ...]:
        """The pairs under a mask or a list of indices, sorted."""
        return tuple(sorted(map(tuple, self.pairs[chosen].tolist())))

    def _admit_ties(self, forest: Forest, order: InformationOrder) -> None:
        """Rank the true edges together with the non-edges that could stand in for one."""
        equals = [f for f in order.close_rivals(forest) if _ties_an_edge(f, forest, order)]
        if equals:
            ranked = sorted(
                [*self.links(self.true), *equals], key=functools.cmp_to_key(order.compare)
            )
            steps = [1, *map(order.compare, ranked[1:], ranked)]
            self.levels[self.index(ranked)], self.unique = np.cumsum(steps), False

    def shared(self, learnt: Array) -> Array:
        """How many edges each graph, a mask over ``pairs``, shares with the nearest right one."""
        if self.unique:
            return np.count_nonzero(learnt & self.true, axis=1)
        keys, anyhow = 2 * self.levels + learnt, np.zeros((1, len(self.pairs)), dtype=np.int64)
        nearest = spanning_trees(keys, anyhow, np.uint64(0), len(self.order))
        return np.take_along_axis(learnt, nearest, axis=1).sum(axis=1)

    def mistakes(self, learnt: Array, weights: Array) -> Iterator[tuple[Mistake, Any]]:
        """The distinct graphs among some masks, each with the sum of its weights."""
        packed = np.packbits(learnt, axis=1)
        rows = packed.view(f"V{packed.shape[1]}").ravel()
        _, first, groups = np.unique(rows, return_index=True, return_inverse=True)
        totals = np.bincount(groups, weights).astype(weights.dtype)
        for graph, total in zip(learnt[first], totals.tolist(), strict=True):
            yield (self.links(self.true & ~graph), self.links(graph & ~self.true)), total


def _ties_an_edge(pair: Link, forest: Forest, order: InformationOrder) -> bool:
    return any(order.compare(pair, edge) == 0 for edge in forest.path_links(*pair))
