"""The crossovers of a noisy tree, with whole branches ruled out at once.

Seen from an edge, the noisy nodes of a branch depend on all else only through the clean value of
the branch's first node. So the Lagrangian bound for that clean node holds for each of them, as in
Theorem 2 of the manual's proofs, and a branch is opened only while its bound still matters. In
Gaussian and symmetric trees the strongest noisy node of the branch gives a sharper bound
(`noisy_strengths`).
"""

import enum
import heapq
import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from exponents.formulas.gaussian import separation_bound
from exponents.models.forest import Link, ordered
from exponents.models.model import Model
from exponents.models.noisy import NoisyTree
from exponents.rates.crossovers import Solver
from exponents.rates.noisy_strengths import NoisyStrengths
from exponents.rates.solutions import FULL_SEARCH, Effort

# A bound for a clean node needs few digits, and is lowered by the last of them.
_BOUND_DIGITS = 6
# More than the rounding of a float correlation, as a share of it.
_ROUNDING = 1e-15
# In larger alphabets a global search is slow and seldom closes, so few may fail before they stop.
_FAILED_SEARCHES = 2


def always_closes(model: Model) -> bool:
    """Whether a global search proves every crossover: the model is Gaussian or binary."""
    return model.is_gaussian or bool(model.as_discrete().sizes.max() <= 2)


class NodeSet(NamedTuple):
    """The nodes at one end of some pairs: ``node``, those past it from ``behind``, or both."""

    node: int
    behind: int
    itself: bool
    onward: bool
    #: How far ``node`` lies from the edge.
    steps: int = 0


class Known(enum.IntEnum):
    """How much has been spent on the bound for a set of pairs."""

    INHERITED = 0
    CONVEX = 1
    SHARPEST = 2


class NoisyCrossovers:
    """A queue whose entries are an edge, two sets of nodes, and a bound for all pairs between them.

    ``ceiling()`` is the rate above which the search has lost interest. Where ``least_only``, a
    pair is left out if another one is proven to be no dearer.
    """

    def __init__(
        self,
        model: NoisyTree,
        solver: Solver,
        digits: int,
        ceiling: Callable[[], float],
        least_only: bool,
    ) -> None:
        self.model, self.solver, self.digits = model, solver, digits
        self.ceiling, self.least_only = ceiling, least_only
        self.neighbours = model.forest.neighbours
        self.strengths = NoisyStrengths.of(model, digits)
        self._heap: list[tuple[float, int, Known, Link, NodeSet, NodeSet]] = []
        self._turns = itertools.count()
        self._searches_left = math.inf if always_closes(model) else _FAILED_SEARCHES

    def __iter__(self) -> Iterator[tuple[float, Link, Link | None]]:
        """By rising bound, each crossover, and with no pair each set before it is opened."""
        for i, j in self.model.links.tolist():
            for near, far in itertools.product(self._split(i, j), self._split(j, i)):
                if near.onward or far.onward or (near.node, far.node) != (i, j):
                    bound = self._first_bound(near, far)
                    self._push(bound, Known.INHERITED, (i, j), near, far)
        while self._heap:
            bound, _, known, edge, near, far = heapq.heappop(self._heap)
            pair = ordered(self._representative(near), self._representative(far))
            if not (near.onward or far.onward):
                yield bound, edge, pair
                continue
            yield bound, edge, None
            if known == Known.SHARPEST:
                self._open(bound, edge, near, far)
            elif (sharper := self._bound(edge, pair, known)) is None:
                yield bound, edge, pair
            else:
                self._push(max(bound, sharper), Known(known + 1), edge, near, far)

    def _push(self, bound: float, known: Known, edge: Link, near: NodeSet, far: NodeSet) -> None:
        heapq.heappush(self._heap, (bound, next(self._turns), known, edge, near, far))

    def _split(self, node: int, behind: int, steps: int = 0) -> list[NodeSet]:
        """A branch as its first node and the rest, in one set if a node can represent that."""
        first = NodeSet(node, behind, True, False, steps)
        rest = first._replace(itself=False, onward=True)
        if self.strengths is None or len(self.neighbours[node]) == 1:
            return [first, *self._parts(rest)]
        return [first, rest]

    def _parts(self, nodes: NodeSet) -> list[NodeSet]:
        if nodes.itself:
            return self._split(nodes.node, nodes.behind, nodes.steps)
        return [
            NodeSet(onward, nodes.node, True, len(self.neighbours[onward]) > 1, nodes.steps + 1)
            for onward in self.neighbours[nodes.node]
            if onward != nodes.behind
        ]

    def _open(self, bound: float, edge: Link, near: NodeSet, far: NodeSet) -> None:
        """Split the set that starts closer to the edge."""
        if not near.onward or (far.onward and far.steps < near.steps):
            near, far = far, near
        for part in self._parts(near):
            self._push(bound, Known.INHERITED, edge, part, far)

    def _representative(self, nodes: NodeSet) -> int:
        """The position, of a noisy or a clean node, of which all in the set are noisy copies."""
        if not nodes.onward:
            return nodes.node
        if self.strengths is None:
            return len(self.neighbours) + nodes.node
        find = self.strengths.in_branch if nodes.itself else self.strengths.beyond
        strongest = find(nodes.node, nodes.behind)
        assert strongest is not None
        return strongest.node

    def _bound(self, edge: Link, pair: Link, known: Known) -> float | None:
        """The next better bound for the pairs beyond ``pair``; None if ``pair`` is the cheapest."""
        is_observed = max(pair) < len(self.neighbours)
        effort = Effort(self.digits if is_observed else _BOUND_DIGITS, self.ceiling(), starts=0)
        searches = known == Known.CONVEX and self._searches_left > 0
        if searches:
            effort = effort._replace(starts=FULL_SEARCH, outward=True)
        solution = self.solver.solve(edge, pair, effort).solution
        if searches and solution.beyond <= effort.ceiling:
            self._searches_left -= 1
        is_exact = solution.low == solution.high and solution.outward in (None, solution.low)
        if is_exact and not is_observed:
            return solution.beyond * (1 - 10.0**-_BOUND_DIGITS)
        return None if is_exact and self.least_only else solution.beyond

    def _first_bound(self, near: NodeSet, far: NodeSet) -> float:
        """For Gaussians, what the correlations of the edge and of the strongest pair imply."""
        if self.strengths is None or not self.model.is_gaussian or self.solver.method != "exact":
            return 0.0
        own, beyond = self.strengths.own, self.strengths.beyond
        edge = pair = self.strengths.edges[self.model.forest.child(near.node, far.node)]
        for end in near, far:
            edge *= own[end.node].strength
            strongest = beyond(end.node, end.behind) if end.onward else None
            pair *= (strongest or own[end.node]).strength
        edge, pair = float(edge) * (1 - _ROUNDING), float(pair) * (1 + _ROUNDING)
        return float(separation_bound(edge, pair)) if pair < edge else 0.0
