"""The cheapest crossovers of a model, solving as few as their lower bounds allow.

The error exponent is the least crossover rate over every edge and every pair that spans it (thesis,
theorem 3.4). Each kind of model lists its crossovers by a rising lower bound. A crossover first
gets its convex bound, which is cheap and mostly exact. One that stays open waits for its global
search until no other bound is lower, by when it need usually only be shown to exceed the best.
"""

import collections
import heapq
import math
from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.formulas.gaussian import separation_bound
from exponents.models.forest import Forest, Link, ordered
from exponents.models.model import Model
from exponents.models.noisy import NoisyTree
from exponents.rates.closed_forms import ClosedForm
from exponents.rates.crossovers import Crossover, Solver
from exponents.rates.noisy_search import NoisyCrossovers, always_closes
from exponents.rates.screens import Screen, closed_screen, discrete_screen
from exponents.rates.solutions import FLOAT_DIGITS, Effort
from exponents.runtime.checks import within_limit
from exponents.runtime.progress import progress

#: A lower bound, an edge and a pair. With no pair, the bound is for all that are still to come.
Candidate: TypeAlias = tuple[float, Link, Link | None]

MAX_CROSSOVERS = 10**6
# Larger alphabets may stay open. After so many have, the global search shrinks, and then stops.
_FULL_SEARCHES, _SHORT_SEARCHES = 3, 300
# In those alphabets, the pairs past this many keep their lower bounds.
_DISTANT_PAIRS = 20_000
# The steps that a noisy tree takes to bound the nearest branches of an edge, which are not counted.
_STEPS_PER_EDGE = 30
# Floats cannot order rates closer than this, so many digits must solve both.
_NEAR_TIE = 1e-9


class CrossoverSearch:
    """Collects the ``count`` cheapest crossovers, and all within ``window`` of the last of them.

    ``floor`` is a lower bound on the rate of every crossover that is not in ``found``.
    """

    def __init__(
        self,
        solver: Solver,
        effort: Effort,
        count: int = 1,
        window: float = 0.0,
        most: float = math.inf,
    ) -> None:
        self.solver, self.effort = solver, effort
        self.count, self.window, self.most = count, window, most
        self.found: list[Crossover] = []
        self.floor = math.inf
        self._highs: list[float] = []  # The least upper bounds, negated: a heap of the largest.
        self._waiting: list[tuple[float, Link, Link]] = []
        self._left_open = 0
        self._distant_pairs = MAX_CROSSOVERS if always_closes(solver.model) else _DISTANT_PAIRS

    @property
    def ceiling(self) -> float:
        """The rate above which a crossover is of no interest."""
        if len(self._highs) < self.count:
            return math.inf
        if not self._highs[0]:
            return self.window or -1.0
        # Near ties are all the same to a float result, but not beyond.
        slack = -(0.1 ** (FLOAT_DIGITS + 1)) if self.effort.digits <= FLOAT_DIGITS else _NEAR_TIE
        return -self._highs[0] * (1 + slack) + self.window

    def ranked(self) -> list[Crossover]:
        """What was found, cheapest first; equal rates keep the order of the nodes."""
        return sorted(self.found, key=lambda found: (found.solution.high, found.edge, found.pair))

    def run(self) -> "CrossoverSearch":
        """Search every edge of the model's tree against every pair that spans it."""
        model, method = self.solver.model.as_forest_model(), self.solver.method
        if model.noisy_tree is not None:
            return self.over(self._through_noise(model.noisy_tree))
        if (tree := model.markov_tree) is None:
            return self.over(by_bound(model, method, crossover_rows(model.forest)))
        if (closed := ClosedForm.of(tree, method)) is not None:
            screen = closed_screen(tree, closed)
        else:
            copies = len(tree.nodes) if self.window else self.count + 1
            screen = discrete_screen(tree.as_discrete_tree(), method, copies)
        return self.over(self._outwards(screen))

    def over(self, candidates: Iterable[Candidate]) -> "CrossoverSearch":
        """Solve candidates, which come in order of rising bound, while they matter."""
        with progress(None, "crossovers") as advance:
            for bound, edge, pair in candidates:
                self._close_below(bound)
                if bound > self.ceiling:
                    break
                if len(self.found) >= self.most:
                    self.floor = bound
                    break
                if pair is not None:
                    self._examine(bound, edge, pair)
                    advance(1)
            self._close_below(math.inf)
        return self

    def _examine(self, bound: float, edge: Link, pair: Link) -> None:
        """Keep a crossover that its convex bound settles, and queue any other that may matter."""
        starts = self.effort.starts if self.effort.explore else 0
        self._latest = found = self._solve(bound, edge, pair, starts)
        low, high = found.solution.low, found.solution.high
        if low == high or starts == self.effort.starts:
            self._keep(found)
        elif low <= self.ceiling:
            heapq.heappush(self._waiting, (float(low), edge, pair))

    def _close_below(self, bound: float) -> None:
        """Close the waiting crossovers up to ``bound``, and more until there is a ceiling."""
        while self._waiting and (self._waiting[0][0] <= bound or self.ceiling == math.inf):
            low, edge, pair = heapq.heappop(self._waiting)
            if low > self.ceiling:
                continue
            starts = 1 if self._left_open < _SHORT_SEARCHES else 0
            starts = self.effort.starts if self._left_open < _FULL_SEARCHES else starts
            found = self._solve(low, edge, pair, starts)
            if self._keep(found) and found.solution.low < found.solution.high:
                self._left_open += 1

    def _solve(self, bound: float, edge: Link, pair: Link, starts: int) -> Crossover:
        effort = self.effort._replace(ceiling=self.ceiling, starts=starts)
        return self.solver.solve(edge, pair, effort).at_least(bound, effort.digits)

    def _keep(self, found: Crossover) -> bool:
        """Add a crossover to ``found`` if it may matter, and say whether it does."""
        low, high = found.solution.low, found.solution.high
        if low > self.ceiling:
            return False
        self.found.append(found)
        heapq.heappush(self._highs, -max(float(high), math.ulp(0) if high else 0.0))
        if len(self._highs) > self.count:
            heapq.heappop(self._highs)
        return True

    def _through_noise(self, model: NoisyTree) -> Iterator[Candidate]:
        least_only = self.count == 1 and not self.window
        crossovers = NoisyCrossovers(
            model, self.solver, self.effort.digits, lambda: self.ceiling, least_only
        )
        if crossovers.strengths is None:
            nearest = int((model.forest.degrees[model.links].prod(axis=1) - 1).sum())
            within_limit(nearest, MAX_CROSSOVERS, "crossovers around the edges of a noisy tree")
        # Only the search for the exponent can do with a bound for what is left.
        budget = _STEPS_PER_EDGE * len(model.nodes) + self._distant_pairs
        for bound, edge, pair in crossovers:
            if pair is None and least_only:
                budget -= 1
            if budget < 0 and self.found and bound <= self.ceiling:
                self.floor = bound
                return
            yield bound, edge, pair

    def _outwards(self, screen: Screen) -> Iterator[Candidate]:
        """Crossovers of a Markov tree, cheapest bound first, moving out from each edge.

        A pair's lower bound holds for every pair whose path contains its own. An entry of the heap
        is a bound, a directed edge, the node that the pair reached last and the one before, the
        directed edge by which it goes on, and the bound that it inherits. An entry that does not go
        on is a pair that reaches out from both ends of the edge.
        """
        hubs, ends, starts = screen.hubs.tolist(), screen.ends.tolist(), screen.starts.tolist()
        edges, rivals = screen.first_rivals()
        heap = [
            (bound, edge, hubs[edge], ends[edge], rival, 0.0)
            for bound, edge, rival in zip(
                screen.bound(edges, rivals).tolist(), edges.tolist(), rivals.tolist(), strict=True
            )
        ]
        heapq.heapify(heap)
        reached: dict[Link, list[tuple[int, float]]] = collections.defaultdict(list)

        def offer(edge: int, node: int, behind: int, onward: int, inherited: float) -> None:
            if onward < starts[node + 1] and ends[onward] == behind:
                onward += 1
            if onward < starts[node + 1]:
                bound = max(inherited, screen.bound(np.array([edge]), np.array([onward]))[0])
                heapq.heappush(heap, (bound, edge, node, behind, onward, inherited))

        distant = 0
        while heap:
            bound, edge, node, behind, onward, inherited = heapq.heappop(heap)
            i, j = ends[edge], hubs[edge]
            if node != j and not self.window:
                distant += 1
            if distant > self._distant_pairs and node != j and bound <= self.ceiling:
                self.floor = min(self.floor, bound)
                continue
            yield (
                bound,
                ordered(i, j),
                ordered(node, behind) if onward < 0 else ordered(i, ends[onward]),
            )
            if onward < 0:
                continue
            offer(edge, node, behind, onward + 1, inherited)
            beyond, far = max(bound, self._latest.solution.beyond), ends[onward]
            if beyond <= self.ceiling:
                offer(edge, far, node, starts[far], beyond)
                reached[i, j].append((far, beyond))
                for near, other in reached[j, i]:
                    heapq.heappush(heap, (max(beyond, other), edge, far, near, -1, 0.0))


def crossover_rows(tree: Forest) -> Array:
    """Rows ``(i, j, u, v)`` of each edge of a tree with each other pair that spans it."""
    below = tree.subtrees()
    total = int((below.sum(axis=1) * (~below).sum(axis=1) - 1).sum())
    within_limit(total, MAX_CROSSOVERS, "crossovers in a model that is not a Markov tree")
    spanning = [np.sort(np.argwhere(mask[:, None] & ~mask), axis=1) for mask in below]
    edges = np.repeat(tree.links, list(map(len, spanning)), axis=0)
    rows = np.hstack([edges, np.concatenate(spanning)])
    return rows[(rows[:, :2] != rows[:, 2:]).any(axis=1)]


def by_bound(model: Model, method: str, rows: Array) -> Iterator[Candidate]:
    """Crossovers of a model that is not Markov, by rising bound and then by rising lead."""
    weights = model.information_order.weights
    ahead, behind = weights[rows[:, 0], rows[:, 1]], weights[rows[:, 2], rows[:, 3]]
    bounds = np.zeros(len(rows))
    if model.is_gaussian and method == "exact":
        slack = model.information_order.resolution
        bounds = separation_bound(np.maximum(ahead - slack, 0), np.minimum(behind, 1))
    for index in np.lexsort((ahead - behind, bounds)).tolist():
        u, v, a, b = rows[index].tolist()
        yield bounds[index], (u, v), (a, b)
