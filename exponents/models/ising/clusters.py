"""Coupling from the past on random clusters, for ferromagnets too cold for Gibbs sweeps to mix.

A link is open with probability ``1 - exp(-2J)`` if its ends agree, and given the open links each
cluster takes a uniform spin. The links alone have monotone updates and no barrier between the
phases. A field is a link to one more node, whose spin is fixed.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.ising.past import Adjacency, PastChain, adjacency, replayed_uniform
from exponents.runtime.kernels import kernel


@dataclass(frozen=True, eq=False, kw_only=True)
class ClusterChain(PastChain):
    """Updates of each link in turn. The last node is the fixed one, with state ``favoured``."""

    links: Array
    chances: Array
    favoured: int
    visit_cost = 100

    @classmethod
    def from_links(cls, links: Array, couplings: Array, fields: Array) -> Self | None:
        """The chain, or None if a coupling is negative or two fields are opposed."""
        if couplings.min() < 0 or fields.min() < 0 < fields.max():
            return None
        (pulled,) = np.nonzero(fields)
        links = np.vstack([links, np.column_stack([pulled, np.full(len(pulled), len(fields))])])
        chances = -np.expm1(-2 * np.append(couplings, np.abs(fields[pulled])))
        graph = adjacency(links, len(fields) + 1)
        return cls(graph=graph, links=links, chances=chances, favoured=int(fields.max() > 0))

    def run(self, keys: Array, sweeps: int) -> tuple[Array, Array]:
        codes = np.empty((len(self.graph.starts) - 1, len(keys)), dtype=np.uint8)
        met = np.empty(len(keys), dtype=bool)
        _sweep_links(self.graph, self.links, self.chances, keys, sweeps, codes, met)
        return codes[:-1] ^ np.uint8(1 - self.favoured), met


@kernel
def _search(graph: Adjacency, is_open: Array, marks: Array, queue: Array, seeds: int) -> int:
    """Spread the marks of ``queue[:seeds]`` along open links, to nodes with older marks.

    Return how many nodes are in the queue, or 0 if two seeds meet. It stops as soon as the marks
    of one seed can spread no further. The seeds' marks are the highest, and consecutive.
    """
    starts, others, rows = graph
    oldest, head, tail = marks[queue[0]], 0, seeds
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
