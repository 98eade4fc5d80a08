"""Every shape of tree, and the placement of given edges on it that is easiest to learn.

A placement's exponent is the least rate ``W`` of two touching edges. A depth-first search with
memory finds a placement whose touching pairs all exceed the best so far, until there is none. The
easiest chain bounds every shape from above, so reaching its value ends the search early.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.forest import Link
from exponents.topics.structures.easiest_chain import LEAST_GAIN, easiest_chain


class Placements:
    """The worst and the best way to put the edges on a shape, given the matrix ``rates`` of ``W``.

    A shape lists its links as ``(parent, child)``, parents first; a placement lists their edges.
    """

    def __init__(self, rates: Array) -> None:
        self.rates = np.where(np.eye(len(rates), dtype=bool), math.inf, rates)
        chain = easiest_chain(lambda first, second: self.rates[first, second], len(rates))
        self.ceiling = self.rates[chain[:-1], chain[1:]].min(initial=math.inf)

    def exponent(self, shape: Sequence[Link], placement: Sequence[int]) -> float:
        edges = np.array(placement)
        return float(self.rates[np.ix_(edges, edges)][_touches(shape)].min())

    def worst(self) -> list[int]:
        """The hardest two edges first: in every shape the first two links touch."""
        hardest = dict.fromkeys(divmod(int(self.rates.argmin()), len(self.rates)))
        return list(hardest | dict.fromkeys(range(len(self.rates))))

    def best(self, shape: Sequence[Link]) -> list[int]:
        best = list(range(len(shape)))
        while (reached := self.exponent(shape, best)) * LEAST_GAIN < self.ceiling:
            fits = self.rates > reached * LEAST_GAIN
            partners = (fits << np.arange(len(fits))).sum(axis=1).tolist()
            if (better := _place(shape, partners)) is None:
                break
            best = list(better)
        return best


def _touches(shape: Sequence[Link]) -> Array:
    ends = np.array(shape)
    return (ends[:, None, :, None] == ends[None, :, None, :]).any(axis=(2, 3))


def _place(shape: Sequence[Link], partners: list[int]) -> tuple[int, ...] | None:
    """A placement in which every two touching edges are partners; sets of edges are bit masks."""
    # Before each link is placed: the nodes already reached that still lack links, and how many.
    lacking = [
        {u: sum(parent == u for parent, _ in shape[done:]) for u, _ in shape[done:] if u <= done}
        for done in range(len(shape) + 1)
    ]

    @functools.cache
    def complete(done: int, unused: int, allowed: tuple[int, ...]) -> tuple[int, ...] | None:
        if not unused:
            return ()
        at = dict(zip(lacking[done], allowed, strict=True))
        if any(at[node].bit_count() < lack for node, lack in lacking[done].items()):
            return None
        parent, child = shape[done]
        for edge in range(len(shape)):
            if at[parent] >> edge & 1:
                left = unused ^ 1 << edge
                after = at | {parent: at[parent] & partners[edge], child: partners[edge]}
                rest = complete(done + 1, left, tuple(after[u] & left for u in lacking[done + 1]))
                if rest is not None:
                    return (edge, *rest)
        return None

    everything = (1 << len(shape)) - 1
    return complete(0, everything, (everything,))


def shapes(size: int) -> list[list[Link]]:
    """Every tree on ``size`` nodes up to isomorphism, with link ``k`` leading to node ``k + 1``."""
    import networkx as nx

    found = []
    for graph in nx.nonisomorphic_trees(size):
        # The busiest node constrains a search most; a chain reads best from its end.
        pick = max if max(dict(graph.degree).values()) > 2 else min
        root = pick(graph, key=graph.degree)
        children = nx.dfs_successors(graph, root)
        links = [(u, v) for u in nx.dfs_preorder_nodes(graph, root) for v in children.get(u, ())]
        number = {root: 0} | {v: k + 1 for k, (_, v) in enumerate(links)}
        found.append([(number[u], number[v]) for u, v in links])
    return found
