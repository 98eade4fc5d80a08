"""Arranging given edges so that the least rate of two touching ones is as large as it can be.

Edges are numbered from the weakest to the strongest, and ``W(u, v)`` is the lesser of their two
crossover rates when they touch. Every closed form falls with the onward strength and has at most
one peak in the edge's own, so ``W(u, v) >= W(u, w)`` whenever ``u < v < w``. The pairs with
``W >= t`` therefore form an interval graph. The touching pairs of a tree fall into at most
``k + 1`` parts when ``k`` edges are taken out, and an interval graph with that property has a
Hamiltonian path: some chain is always among the easiest trees.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.forest import Link

#: ``W`` for two arrays of edge numbers.
Touching: TypeAlias = Callable[[Array, Array], Array]

# An arrangement counts as better only if it gains more than rounding could.
_GAIN = 1 + 1e-12


def easiest_chain(touching: Touching, count: int) -> Array:
    """The order of ``count`` edges along the easiest chain; sorted, unless another is better."""

    def exponent(order: Array) -> float:
        return float(touching(order[:-1], order[1:]).min(initial=math.inf))

    best = np.arange(count)
    low, high = exponent(best), math.inf
    while 0 < low < math.inf and (better := _chain_above(touching, count, low * _GAIN)) is not None:
        best, low = better, max(exponent(better), low * _GAIN)
        # Small gains alone could take many rounds, so each is followed by a bisection step.
        target = min(4 * low, math.sqrt(low) * math.sqrt(high))
        if (better := _chain_above(touching, count, target)) is None:
            high = target
        else:
            best, low = better, exponent(better)
    return best


def _chain_above(touching: Touching, count: int, target: float) -> Array | None:
    """A chain whose rates all reach ``target``, if there is one.

    It starts at the strongest edge and always goes on to the strongest that fits, which in an
    interval graph finds a Hamiltonian path whenever one exists.
    """
    edges, reach = np.arange(count), _reach(touching, count, target)
    # An edge with no stronger partner has as its strongest the last one that reaches up to it.
    last = np.full(count, -1)
    np.maximum.at(last, reach[reach > edges], edges[reach > edges])
    strongest = np.where(reach > edges, reach, np.maximum.accumulate(last[::-1])[::-1]).tolist()
    # Following ``below`` from an edge leads to the strongest unused one that is no stronger.
    below, chain = [*range(count), -1], [count - 1]
    while len(chain) < count:
        below[chain[-1]] = chain[-1] - 1
        edge = strongest[chain[-1]]
        while below[edge] != edge:
            below[edge] = below[below[edge]]
            edge = below[edge]
        if edge < 0 or reach[min(edge, chain[-1])] < max(edge, chain[-1]):
            return None
        chain.append(edge)
    return np.array(chain[::-1])


def _reach(touching: Touching, count: int, target: float) -> Array:
    """The strongest edge that each may touch, or itself if it may touch no stronger one."""
    edges, reach = np.arange(count), np.arange(count)
    for power in reversed(range(count.bit_length())):
        further = np.minimum(reach + (1 << power), count - 1)
        reach = np.where(touching(edges, further) >= target, further, reach)
    return reach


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
        while (reached := self.exponent(shape, best)) * _GAIN < self.ceiling:
            fits = self.rates > reached * _GAIN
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
