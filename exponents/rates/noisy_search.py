"""The crossovers of a noisy tree, with whole branches ruled out at once.

Seen from an edge, the noisy nodes of a branch depend on all else only through the clean value of
the branch's first node. So the Lagrangian bound for that clean node holds for each of them, as in
Theorem 2 of the manual's proofs, and a branch is opened only while its bound still matters.
"""

import heapq
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from exponents.models.forest import Link, ordered
from exponents.models.noisy import NoisyTree
from exponents.rates.crossovers import Solver
from exponents.rates.solutions import Effort

_BOUNDING = Effort(digits=6, starts=0)


class End(NamedTuple):
    """One end of a pair: a noisy node, or the whole branch that leaves ``behind`` through it."""

    steps: int
    node: int
    behind: int | None = None


class Branches:
    """A queue whose entries are an edge, two ends, and a bound for all pairs between those."""

    def __init__(self, model: NoisyTree, solver: Solver) -> None:
        self.solver, self.size = solver, len(model.nodes)
        self.neighbours = model.forest.neighbours
        self._heap: list[tuple[float, int, Link, End, End]] = []
        self._turns = itertools.count()
        for i, j in model.links.tolist():
            for ends in itertools.product(self._parts(End(0, i, j)), self._parts(End(0, j, i))):
                if ends != (End(0, i), End(0, j)):
                    self._push(0.0, (i, j), *ends)

    def __iter__(self) -> Iterator[tuple[float, Link, Link | None]]:
        """By rising bound, each crossover, and with no pair each branch before it is opened."""
        while self._heap:
            bound, _, edge, near, far = heapq.heappop(self._heap)
            if near.behind is None and far.behind is None:
                yield bound, edge, ordered(near.node, far.node)
                continue
            yield bound, edge, None
            if near.behind is None or (far.behind is not None and far.steps < near.steps):
                near, far = far, near
            for part in self._parts(near):
                self._push(bound, edge, part, far)

    def _parts(self, branch: End) -> list[End]:
        """A branch's first node, and the branches beyond it; one of a lone leaf is that leaf."""
        steps, node, behind = branch
        return [End(steps, node)] + [
            End(steps + 1, onward, node if len(self.neighbours[onward]) > 1 else None)
            for onward in self.neighbours[node]
            if onward != behind
        ]

    def _push(self, inherited: float, edge: Link, *ends: End) -> None:
        if any(end.behind is not None for end in ends):
            u, v = (end.node + self.size * (end.behind is not None) for end in ends)
            bound = self.solver.solve(edge, ordered(u, v), _BOUNDING).solution.beyond
            inherited = max(inherited, bound * (1 - 10.0**-_BOUNDING.digits))
        heapq.heappush(self._heap, (inherited, next(self._turns), edge, ends[0], ends[1]))
