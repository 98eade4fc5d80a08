"""Find the cheapest crossovers of a model, solving as few as their lower bounds allow."""

import collections
import heapq
import math
from collections.abc import Iterable, Iterator

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.forest import Link, ordered
from exponents.models.noisy import NoisyTree
from exponents.models.projection import Projected
from exponents.models.tree import Tree
from exponents.rates.closed_forms import ClosedForm
from exponents.rates.crossovers import Crossover, Solver
from exponents.rates.noisy_search import Branches
from exponents.rates.screens import Screen, closed_screen, discrete_screen
from exponents.rates.solutions import FLOAT_DIGITS, Effort
from exponents.runtime.checks import within_limit
from exponents.runtime.workers import progress

MAX_CROSSOVERS = 10**6
# Past these counts, open crossovers keep their lower bounds and the bracket stays honest.
_GLOBAL_SEARCHES = 300
_DISTANT_PAIRS = 20_000


class Search:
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
        self._searches = 0

    @property
    def ceiling(self) -> float:
        """The rate above which a crossover is of no interest."""
        if len(self._highs) < self.count:
            return math.inf
        # Floats cannot order near ties. They are all the same to a float result, but not beyond.
        slack = -(0.1 ** (FLOAT_DIGITS + 1)) if self.effort.digits <= FLOAT_DIGITS else 1e-9
        return (
            -self._highs[0] * (1 + slack) + self.window if self._highs[0] else self.window or -1.0
        )

    def ranked(self) -> list[Crossover]:
        """What was found, cheapest first; equal rates keep the order of the nodes."""
        return sorted(self.found, key=lambda found: (found.solution.high, found.edge, found.pair))

    def run(self) -> "Search":
        """Search every edge of the model's tree against every pair that spans it."""
        model = self.solver.model
        if isinstance(model, NoisyTree):
            return self.over(self._through_noise(model))
        if isinstance(model, Projected):
            return self.over(_by_bound(model, self.solver.method))
        assert isinstance(model, Tree)
        if (closed := ClosedForm.of(model, self.solver.method)) is not None:
            screen = closed_screen(model, closed)
        else:
            assert isinstance(model, DiscreteTree)
            copies = len(model.nodes) if self.window else self.count + 1
            screen = discrete_screen(model, self.solver.method, copies)
        return self.over(self._outwards(screen))

    def over(self, candidates: Iterable[tuple[float, Link, Link]]) -> "Search":
        """Solve ``(lower bound, edge, pair)`` in order of rising bound, while they matter."""
        with progress(None, "crossovers") as advance:
            for bound, edge, pair in candidates:
                if bound > self.ceiling:
                    break
                if len(self.found) >= self.most:
                    self.floor = bound
                    break
                self._solve(bound, edge, pair)
                advance(1)
        return self

    def _solve(self, bound: float, edge: Link, pair: Link) -> None:
        starts = self.effort.starts * (self.effort.explore or self._searches < _GLOBAL_SEARCHES)
        effort = self.effort._replace(ceiling=self.ceiling, starts=starts)
        self._latest = found = self.solver.solve(edge, pair, effort).at_least(bound, effort.digits)
        solution = found.solution
        if solution.low > effort.ceiling:
            return
        self.found.append(found)
        self._searches += solution.low < solution.high
        heapq.heappush(self._highs, -max(float(solution.high), 5e-324 * bool(solution.high)))
        if len(self._highs) > self.count:
            heapq.heappop(self._highs)

    def _through_noise(self, model: NoisyTree) -> Iterator[tuple[float, Link, Link]]:
        degrees = model.forest.degrees
        nearest = int((degrees[model.links].prod(axis=1) - 1).sum())
        within_limit(nearest, MAX_CROSSOVERS, "crossovers around the edges of a noisy tree")
        # Only the search for the exponent can do with a bound for what is left.
        lists = self.count > 1 or self.window
        budget = math.inf if lists else 4 * len(degrees) + _DISTANT_PAIRS
        for bound, edge, pair in Branches(model, self.solver):
            if pair is not None:
                yield bound, edge, pair
            elif bound > self.ceiling:
                return
            elif (budget := budget - 1) < 0 and self.found:
                self.floor = bound
                return

    def _outwards(self, screen: Screen) -> Iterator[tuple[float, Link, Link]]:
        """Crossovers of a Markov tree, cheapest bound first, moving out from each edge.

        A pair's lower bound holds for every pair whose path contains its own. An entry of the heap
        is a bound, an edge's arm, the node that the pair reached last and the one before, the arm
        by which it goes on, and the bound that it inherits. An entry with no arm is a pair that
        reaches out from both ends of the edge.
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

        def offer(edge: int, node: int, behind: int, arm: int, inherited: float) -> None:
            arm += arm < starts[node + 1] and ends[arm] == behind
            if arm < starts[node + 1]:
                bound = max(inherited, screen.bound(np.array([edge]), np.array([arm]))[0])
                heapq.heappush(heap, (bound, edge, node, behind, arm, inherited))

        distant = 0
        while heap:
            bound, edge, node, behind, arm, inherited = heapq.heappop(heap)
            i, j = ends[edge], hubs[edge]
            distant += node != j and not self.window
            if distant > _DISTANT_PAIRS and node != j and bound <= self.ceiling:
                self.floor = min(self.floor, bound)
                continue
            yield bound, ordered(i, j), ordered(node, behind) if arm < 0 else ordered(i, ends[arm])
            if arm < 0:
                continue
            offer(edge, node, behind, arm + 1, inherited)
            beyond, far = max(bound, self._latest.solution.beyond), ends[arm]
            if beyond <= self.ceiling:
                offer(edge, far, node, starts[far], beyond)
                reached[i, j].append((far, beyond))
                for near, other in reached[j, i]:
                    heapq.heappush(heap, (max(beyond, other), edge, far, near, -1, 0.0))


def _by_bound(model: Projected, method: str) -> Iterator[tuple[float, Link, Link]]:
    """All crossovers of a model that is not Markov, by rising bound and then by rising lead."""
    sides, weights = model.forest.subtrees(), model.information_order.weights
    total = int((sides.sum(axis=1) * (~sides).sum(axis=1) - 1).sum())
    within_limit(total, MAX_CROSSOVERS, "crossovers in a model that is not a Markov tree")
    rows = np.concatenate(list(map(_crossovers_of, model.links, sides)))
    ahead, behind = weights[rows[:, 0], rows[:, 1]], weights[rows[:, 2], rows[:, 3]]
    bounds = np.zeros(len(rows))
    if model.family == "gaussian" and method == "exact":
        from exponents.formulas.gaussian import separation_bound

        bounds = separation_bound(np.maximum(ahead - 1e-14, 0), np.minimum(behind + 1e-14, 1))
    for index in np.lexsort((ahead - behind, bounds)).tolist():
        u, v, a, b = rows[index].tolist()
        yield bounds[index], (u, v), (a, b)


def _crossovers_of(edge: Array, side: Array) -> Array:
    """Rows of the edge and each other pair that has one end on ``side``."""
    pairs = np.sort(np.argwhere(side[:, None] & ~side), axis=1)
    pairs = pairs[(pairs != edge).any(axis=1)]
    return np.hstack([np.broadcast_to(edge, pairs.shape), pairs])
