"""Coupling from the past on random clusters, for ferromagnets too cold for Gibbs sweeps to mix.

A link is open with probability ``1 - exp(-2J)`` if its ends agree, and given the open links each
cluster takes a uniform spin. The links alone have monotone updates and no barrier between the
phases. A field is a link to one more node, whose spin is fixed. Any model without a frustrated
cycle becomes a ferromagnet when some of its spins are turned over.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.ising.past import Adjacency, PastChain, adjacency, replayed_uniform
from exponents.runtime.kernels import kernel


@dataclass(frozen=True, eq=False, kw_only=True)
class ClusterChain(PastChain):
    """Updates of each link in turn. The last node is the fixed one, with spin +1."""

    links: Array
    chances: Array
    #: For each node, 1 if its spin is the opposite of the ferromagnet's.
    turned: Array
    visit_cost = 100

    @classmethod
    def from_links(cls, links: Array, couplings: Array, fields: Array) -> Self | None:
        """The chain, or None if no state satisfies every coupling and field."""
        (biased,) = np.nonzero(fields)
        links = np.vstack([links, np.column_stack([biased, np.full(len(biased), len(fields))])])
        couplings, graph = np.append(couplings, fields[biased]), adjacency(links, len(fields) + 1)
        if (turned := _turned_nodes(graph, couplings)) is None:
            return None
        chances = -np.expm1(-2 * np.abs(couplings))
        return cls(graph=graph, links=links, chances=chances, turned=turned)

    def _extreme_states(self, rows: int) -> Array:
        bounds = np.zeros((rows, 2, len(self.links)), dtype=np.bool_)
        bounds[:, 1] = True
        return bounds

    def _sweep(self, keys: Array, bounds: Array, oldest: int, newest: int) -> None:
        _sweep_links(self.graph, self.links, self.chances, keys, bounds, oldest, newest)

    def _at_time_zero(self, keys: Array, bounds: Array) -> tuple[Array, Array]:
        codes = np.empty((len(self.turned), len(keys)), dtype=np.uint8)
        _assign_spins(self.graph, keys, bounds, codes)
        return (codes ^ self.turned[:, None])[:-1], (bounds[:, 0] == bounds[:, 1]).all(1)


def _turned_nodes(graph: Adjacency, couplings: Array) -> Array | None:
    """The nodes to turn over so that no coupling is negative, sparing the last; None if none do."""
    starts, others, signs = graph.starts, graph.others.tolist(), couplings[graph.rows].tolist()
    turned: dict[int, bool] = {}
    for root in reversed(range(len(starts) - 1)):
        waiting = [] if root in turned else [(root, False)]
        while waiting:
            node, turn = waiting.pop()
            if node not in turned:
                turned[node] = turn
                own = range(starts[node], starts[node + 1])
                waiting += [(others[at], turn != (signs[at] < 0)) for at in own if signs[at]]
            elif turned[node] != turn:
                return None
    return np.array([turned[node] for node in range(len(turned))], dtype=np.uint8)


@kernel
def _spread_marks(
    graph: Adjacency, is_open: Array, marks: Array, queue: Array, seeds: np.int64
) -> int:
    """Spread the marks of ``queue[:seeds]`` along open links, to nodes with older marks.

    Return how many nodes are in the queue, or 0 if two seeds meet. It stops as soon as the marks
    of one seed can spread no further. The seeds' marks are the highest, and consecutive.
    """
    starts, others, rows = graph
    oldest, head, tail = marks[queue[0]], 0, int(seeds)
    first, second = 1, 1
    while first and second:
        node = queue[head]
        head, added = head + 1, -1
        for link in range(starts[node], starts[node + 1]):
            other = others[link]
            if is_open[rows[link]] and marks[other] != marks[node]:
                if marks[other] >= oldest:
                    return 0
                marks[other], queue[tail] = marks[node], other
                tail, added = tail + 1, added + 1
        if marks[node] == oldest:
            first += added
        else:
            second += added
    return tail


@kernel
def _sweep_links(
    graph: Adjacency,
    links: Array,
    chances: Array,
    keys: Array,
    all_bounds: Array,
    oldest: int,
    newest: int,
) -> None:
    size = len(graph.starts) - 1
    stride = max(size, len(links))
    marks, queue, mark = np.zeros(size, dtype=np.int64), np.empty(size, dtype=np.int64), 0
    for row, key in enumerate(keys):
        bounds = all_bounds[row]
        for age in range(oldest, newest, -1):
            for link, chance in enumerate(chances):
                uniform = replayed_uniform(key, age * stride + link)
                # Joining two clusters halves the number of ways to give them spins.
                surely = uniform < chance / (2 - chance)
                bounds[0, link] = bounds[1, link] = surely
                if surely or uniform >= chance:
                    continue
                for bound in range(2):
                    for end in range(2):
                        mark += 1
                        queue[end], marks[links[link, end]] = links[link, end], mark
                    if not _spread_marks(graph, bounds[bound], marks, queue, np.int64(2)):
                        bounds[bound, link] = bounds[1, link] = True
                        break


@kernel
def _assign_spins(graph: Adjacency, keys: Array, all_bounds: Array, codes: Array) -> None:
    """Give each cluster of the lower state one uniform spin, and the fixed node's cluster +1."""
    size = len(codes)
    marks, queue, mark = np.zeros(size, dtype=np.int64), np.empty(size, dtype=np.int64), 0
    for row, key in enumerate(keys):
        last_row_mark = mark
        for node in range(size - 1, -1, -1):
            if marks[node] <= last_row_mark:
                mark += 1
                queue[0], marks[node] = node, mark
                members = _spread_marks(graph, all_bounds[row, 0], marks, queue, np.int64(1))
                for member in queue[:members]:
                    codes[member, row] = node == size - 1 or replayed_uniform(key, node) < 0.5
