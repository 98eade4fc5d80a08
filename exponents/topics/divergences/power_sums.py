"""Sums of ``Q^t P^(1 - t)`` over all states, by eliminating nodes from the union of two trees."""

import heapq
import math
from collections.abc import Callable, Sequence

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace
from exponents.runtime.checks import MAX_TABLE_CELLS
from exponents.topics.divergences.aligned_models import Side
from exponents.topics.divergences.discrete import conditional
from exponents.topics.divergences.precision import ROUNDING, Rounded

Scope = tuple[int, ...]


class PowerSum:
    """A plan for the sum. It is ``feasible`` if its tables are small enough to hold."""

    def __init__(self, q: Side, p: Side) -> None:
        self._sides, self._sizes = (q, p), q.sizes
        self._order: list[int] | None = None
        #: The number of table cells that one sum visits.
        self.work = q.cells
        if q.markov and p.markov and q.cells > 64:
            links = np.concatenate([q.forest.links, p.forest.links]).tolist()
            order, work = _elimination_order(links, q.sizes)
            if work < math.inf:
                self._order, self.work = order, work
        self.feasible = self._order is not None or q.cells <= MAX_TABLE_CELLS

    def function(self, xp: Namespace) -> Callable[[float], tuple[Array, int]]:
        """The sum as a function of ``t``, as a number and the power of 2 to multiply it by.

        States that are impossible in either model count as 0, whatever ``t`` is.
        """
        if self._order is None:
            q, p = (side.table(range(len(side)), xp).ravel() for side in self._sides)
            return lambda t: ((_power(q, t, xp) * _power(p, t, xp, complement=True)).sum(), 0)
        rank = np.argsort(self._order).tolist()
        first, second = (_factors(side, rank, xp) for side in self._sides)

        def total(t: float) -> tuple[Array, int]:
            factors = [(scope, _power(table, t, xp)) for scope, table in first]
            factors += [(scope, _power(table, t, xp, complement=True)) for scope, table in second]
            return _eliminate(factors, len(rank), xp)

        return total

    def chernoff_curve(self, xp: Namespace) -> Callable[[float], Rounded]:
        """The function ``t -> -log sum``."""
        total = self.function(xp)

        def curve(t: float) -> Rounded:
            number, shift = total(t)
            if number == 0:
                return Rounded(math.inf)
            value = -xp.log(number) - (shift * math.log(2) if shift else 0)
            return Rounded(value, ROUNDING * len(self._sizes))

        return curve

    def euclidean(self, xp: Namespace) -> Rounded:
        """``sum (Q - P)^2 / (2 P)``, given that Q is impossible wherever P is."""
        if self._order is None and xp is np:
            q, p = (side.table(range(len(side))) for side in self._sides)
            gaps = (q - p)[p > 0] / p[p > 0]
            error = ROUNDING * (np.abs(gaps) @ (q + p)[p > 0] + ROUNDING)
            return Rounded(gaps @ (q - p)[p > 0] / 2, error)
        number, shift = self.function(xp)(2)
        if xp is not np:
            return Rounded((number - 1) / 2)
        with np.errstate(over="ignore"):
            total = np.ldexp(number, shift)
        return Rounded(
            (total - 1) / 2, ROUNDING * math.sqrt(len(self._sizes)) * min(float(total), 1e300)
        )


def _power(table: Array, t: float, xp: Namespace, *, complement: bool = False) -> Array:
    exponent = t if xp is np else xp.number(t)
    held = np.asarray(table != 0)
    return np.where(held, np.where(held, table, 1) ** (1 - exponent if complement else exponent), 0)


def _factors(side: Side, rank: Sequence[int], xp: Namespace) -> list[tuple[Scope, Array]]:
    """Each node's conditional table, with its axes named and sorted by time of elimination."""
    pair_table, factors = side.pair_tables(xp), list[tuple[Scope, Array]]()
    for node, parent in enumerate(side.forest.parents.tolist()):
        table = conditional(pair_table(parent, node))
        if parent < 0:
            factors.append(((rank[node],), table[0]))
        elif rank[parent] < rank[node]:
            factors.append(((rank[parent], rank[node]), table))
        else:
            factors.append(((rank[node], rank[parent]), table.T))
    return factors


def _eliminate(factors: list[tuple[Scope, Array]], size: int, xp: Namespace) -> tuple[Array, int]:
    buckets: list[list[tuple[Scope, Array]]] = [[] for _ in range(size + 1)]
    for scope, table in factors:
        buckets[scope[0]].append((scope, table))
    shift = 0
    for bucket in buckets:
        axes = sorted({axis for scope, _ in bucket for axis in scope})
        product = np.ones((), dtype=int)
        for count, (scope, table) in enumerate(bucket, 1):
            lengths = dict(zip(scope, np.shape(table), strict=True))
            product = product * np.reshape(table, [lengths.get(axis, 1) for axis in axes])
            if xp is np and (count % 4 == 0 or count == len(bucket)):
                exponent = math.frexp(product.max())[1]  # Scaling by powers of 2 rounds nothing.
                product, shift = np.ldexp(product, -exponent), shift + exponent
        if axes:
            buckets[axes[1] if len(axes) > 1 else size].append((tuple(axes[1:]), product.sum(0)))
    return np.asarray(product)[()], shift


def _elimination_order(links: list[list[int]], sizes: Sequence[int]) -> tuple[list[int], float]:
    """Always eliminate the node with the smallest table; the work is infinite if one is too big."""
    around: list[set[int]] = [set() for _ in sizes]
    for u, v in links:
        around[u].add(v)
        around[v].add(u)

    def cells(node: int) -> float:
        if len(around[node]) > 30:
            return math.inf
        return sizes[node] * math.prod(sizes[other] for other in around[node])

    waiting = [(cells(node), node) for node in range(len(sizes))]
    heapq.heapify(waiting)
    done: dict[int, float] = {}
    while len(done) < len(sizes):
        cost, node = heapq.heappop(waiting)
        if node in done or cost != cells(node):
            continue
        if cost > MAX_TABLE_CELLS // 4:
            return [], math.inf
        done[node] = cost
        for other in around[node]:
            around[other] |= around[node]
            around[other] -= {node, other}
            heapq.heappush(waiting, (cells(other), other))
    return list(done), sum(done.values())
