"""Sum spins out one at a time.

This is enumeration with the sums nested along the graph, so its cost is exponential in the width
of the graph and not in its size. A table has one axis a node, in increasing order of position.
"""

import heapq
import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace

Scope: TypeAlias = tuple[int, ...]
Neighbours: TypeAlias = dict[int, set[int]]
#: Weights over some nodes: logarithms in floats, which would overflow, and else plain weights.
Factor: TypeAlias = tuple[Scope, Array]

SPINS = np.array([-1, 1])
PRODUCTS = np.outer(SPINS, SPINS)


class Step(NamedTuple):
    """A node to sum out, and its cluster: itself and the neighbours that it has by then."""

    node: int
    cluster: Scope

    @property
    def axis(self) -> int:
        return self.cluster.index(self.node)

    @property
    def given(self) -> Scope:
        return tuple(other for other in self.cluster if other != self.node)


def neighbour_sets(nodes: Iterable[int], links: Iterable[Sequence[int]]) -> Neighbours:
    neighbours: Neighbours = {node: set() for node in nodes}
    for u, v in links:
        neighbours[u].add(v)
        neighbours[v].add(u)
    return neighbours


def reachable(
    neighbours: Neighbours, starts: Iterable[int], blocked: Collection[int] = ()
) -> set[int]:
    """The nodes joined to ``starts`` by paths that avoid ``blocked``."""
    found = set(starts)
    waiting = list(found)
    while waiting:
        new = (neighbours[waiting.pop()] - found).difference(blocked)
        found |= new
        waiting += new
    return found


def plan(
    graph: Neighbours, keep: Collection[int] = (), max_degree: float = math.inf
) -> tuple[list[Step], Neighbours]:
    """Remove a node of least degree, join its neighbours, and repeat; also return what is left."""
    left = {node: set(others) for node, others in graph.items()}
    waiting = sorted((len(others), node) for node, others in left.items())
    steps = []
    while waiting and waiting[0][0] <= max_degree:
        degree, node = heapq.heappop(waiting)
        if node in keep or node not in left or len(left[node]) != degree:
            continue
        others = left.pop(node)
        steps.append(Step(node, tuple(sorted((node, *others)))))
        for other in others:
            left[other] |= others
            left[other] -= {node, other}
            heapq.heappush(waiting, (len(left[other]), other))
    return steps, left


def plan_within(graph: Neighbours, cells: int, keep: Collection[int] = ()) -> list[Step] | None:
    """Steps that remove all but ``keep``, or None if their large tables would exceed ``cells``."""
    steps, left = plan(graph, keep, math.log2(cells))
    # Tables over three nodes cost no more than the model itself, however many there are.
    needed = sum(2 ** len(step.cluster) for step in steps if len(step.cluster) > 3)
    return steps if len(left) == len(keep) and needed <= cells else None


def spin_factors(
    nodes: Sequence[int], fields: Array, links: Array, couplings: Array, xp: Namespace = np
) -> list[Factor]:
    """One factor a node and one a link."""
    single, double = fields[:, None] * SPINS, couplings[:, None, None] * PRODUCTS
    if xp is not np:
        single, double = xp.exp(single), xp.exp(double)
    scopes = [*((node,) for node in nodes), *map(tuple, links.tolist())]
    return list(zip(scopes, [*single, *double], strict=True))


def spread(table: Array, scope: Scope, cluster: Scope) -> Array:
    """A table over ``scope``, and any further axes, shaped to broadcast over ``cluster``."""
    return table.reshape(*(1 + (node in scope) for node in cluster), *table.shape[len(scope) :])


def combine(factors: Iterable[Factor], cluster: Scope, xp: Namespace = np) -> Array:
    """The product of factors that together cover ``cluster``."""
    times = np.add if xp is np else np.multiply
    first, *others = (spread(table, scope, cluster) for scope, table in factors)
    for table in others:
        first = times(first, table)
    return first


def eliminate(
    factors: Iterable[Factor], steps: Sequence[Step], xp: Namespace = np
) -> tuple[list[Array], list[Factor]]:
    """Each step's table ``P(node | rest of its cluster)``, and the factors of the other nodes."""
    plus, over = (np.logaddexp, np.subtract) if xp is np else (np.add, np.divide)
    turns, last = {step.node: turn for turn, step in enumerate(steps)}, len(steps)
    buckets: list[list[Factor]] = [[] for _ in range(last + 1)]

    def file(scope: Scope, table: Array) -> None:
        buckets[min(turns.get(node, last) for node in scope)].append((scope, table))

    for factor in factors:
        file(*factor)
    conditionals = []
    for step, bucket in zip(steps, buckets, strict=False):
        weights = combine(bucket, step.cluster, xp)
        bucket.clear()
        total = plus.reduce(weights, step.axis, keepdims=True)
        shares = over(weights, total)
        conditionals.append(np.exp(shares) if xp is np else shares)
        if given := step.given:
            # Constants are dropped: they would pile up in logarithms and clutter formulas.
            file(given, over(total, total.flat[0]).squeeze(step.axis))
    return conditionals, buckets[last]


def joint_table(factors: Iterable[Factor], cluster: Scope, xp: Namespace = np) -> Array:
    """The distribution proportional to the product of ``factors``."""
    weights = combine(factors, cluster, xp)
    if xp is np:
        weights = np.exp(weights - weights.max())
    return weights / weights.sum()
