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
        (pulled,) = np.nonzero(fields)
        links = np.vstack([links, np.column_stack([pulled, np.full(len(pulled), len(fields))])])
        couplings, graph = np.append(couplings, fields[pulled]), adjacency(links, len(fields) + 1)
        if (turned := _turned_nodes(graph, couplings)) is None:
            return None
        chances = -np.expm1(-2 * np.abs(couplings))
        return cls(graph=graph, links=links, chances=chances, turned=turned)

    def run(self, keys: Array, sweeps: int) -> tuple[Array, Array]:
        codes = np.empty((len(self.graph.starts) - 1, len(keys)), dtype=np.uint8)
        met = np.empty(len(keys), dtype=bool)
        _sweep_links(self.graph, self.links, self.chances, keys, sweeps, codes, met)
        return (codes ^ self.turned[:, None])[:-1], met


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
def _search(graph: Adjacency, is_open: Array, marks: Array, queue: Array, seeds: np.int64) -> int:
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
    sweeps: int,
    codes: Array,
    met: Array,
) -> None:
    size, stride = len(codes), max(len(codes), len(links))
    bounds = np.empty((2, len(links)), dtype=np.bool_)
    marks, queue, mark = np.zeros(size, dtype=np.int64), np.empty(size, dtype=np.int64), 0
    for row, key in enumerate(keys):
        bounds[0], bounds[1] = False, True
        for age in range(sweeps, 0, -1):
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
                    if not _search(graph, bounds[bound], marks, queue, np.int64(2)):
                        bounds[bound, link] = bounds[1, link] = True
                        break
        met[row], painted = True, mark
        for link in range(len(links)):
            met[row] &= bounds[0, link] == bounds[1, link]
        for node in range(size - 1, -1, -1):
            if marks[node] <= painted:
                mark += 1
                queue[0], marks[node] = node, mark
                for member in queue[: _search(graph, bounds[0], marks, queue, np.int64(1))]:
                    codes[member, row] = node == size - 1 or replayed_uniform(key, node) < 0.5
