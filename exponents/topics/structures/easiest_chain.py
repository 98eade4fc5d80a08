"""Arranging given edges so that the least rate of two touching ones is as large as it can be.

Edges are numbered from the weakest to the strongest, and ``W(u, v)`` is the lesser of their two
crossover rates when they touch. Every closed form falls with the onward strength and has at most
one peak in the edge's own, so ``W(u, v) >= W(u, w)`` whenever ``u < v < w``. The pairs with
``W >= t`` therefore form an interval graph. The touching pairs of a tree fall into at most
``k + 1`` parts when ``k`` edges are taken out, and an interval graph with that property has a
Hamiltonian path: some chain is always among the easiest trees.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from exponents.formulas.arithmetic import Array

#: ``W`` for two arrays of edge numbers.
Touching: TypeAlias = Callable[[Array, Array], Array]

# An arrangement counts as better only if it gains more than rounding could.
LEAST_GAIN = 1 + 1e-12


def easiest_chain(touching: Touching, count: int) -> Array:
    """The order of ``count`` edges along the easiest chain; sorted, unless another is better."""

    def exponent(order: Array) -> float:
        return float(touching(order[:-1], order[1:]).min(initial=math.inf))

    best = np.arange(count)
    low, high = exponent(best), math.inf
    while (
        0 < low < math.inf
        and (better := _chain_above(touching, count, low * LEAST_GAIN)) is not None
    ):
        best, low = better, max(exponent(better), low * LEAST_GAIN)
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
