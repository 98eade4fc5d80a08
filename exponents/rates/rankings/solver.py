"""What the search for an exponent asks of a score, and that search.

A tree is the only best one unless a pair that may be used catches up with an edge on its path that
may be lost. So the exponent is the least rate over those swaps, as in theorem 3.4 of the thesis.
The closest swaps give an upper limit. That rules out all but a few gaps; lower bounds, worked out
for many swaps at once, rule out most of the rest; and what is left is solved.
"""

import abc
import functools
import math
from collections.abc import Callable, Hashable, Iterator

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar, precise
from exponents.formulas.precision import FIRST_DIGITS, precisions, roundoff
from exponents.models.constraints import EdgeConstraints
from exponents.models.forest import Link, ordered
from exponents.models.model import Model
from exponents.models.rounding import amplified, propagated_rounding
from exponents.rates.crossover_search import MAX_CROSSOVERS, Candidate, CrossoverSearch
from exponents.rates.crossovers import Crossover, Solver, axes
from exponents.rates.rankings.swaps import Swaps, SwapSource
from exponents.rates.solutions import FLOAT_DIGITS, Effort, Optimum, Solution
from exponents.runtime.checks import within_limit

#: The most nodes of a model whose pairs are all scored at once.
MOST_NODES = 5000
#: The rounding in a float score of order one.
SCORE_ROUNDING = 4e-15


class ScoreSolver(Solver, abc.ABC):
    """Solves the crossovers of one score."""

    def __init__(self, model: Model, method: str) -> None:
        super().__init__(model, method, closed_forms=False)

    @property
    def observed(self) -> Model:
        """The model whose tables or covariances the optima are."""
        return self.model

    @abc.abstractmethod
    def solve(self, edge: Link, pair: Link, effort: Effort) -> Crossover:
        """The rate at which the score of ``pair`` reaches that of ``edge``."""

    @abc.abstractmethod
    def swaps(self, constraints: EdgeConstraints, least_only: bool) -> SwapSource:
        """The model's swaps; with ``least_only``, it may leave out any but the cheapest."""

    @abc.abstractmethod
    def widest_gap(self, rate: float, edges: Array) -> Array:
        """For edges of these strengths, a gap in the scores past which every rate is higher."""

    @abc.abstractmethod
    def lower_bounds(self, swaps: Swaps) -> Array:
        """A lower bound on the rate of each swap."""

    def search(
        self,
        constraints: EdgeConstraints,
        effort: Effort,
        window: float = 0.0,
        most: float = math.inf,
    ) -> CrossoverSearch:
        """The cheapest swap, and all within ``window`` of it."""
        search, tried = CrossoverSearch(self, effort, window=window, most=most), set[Hashable]()
        source = self.swaps(constraints, least_only=not window)

        def candidates(swaps: Swaps) -> Iterator[Candidate]:
            with np.errstate(all="ignore"):
                bounds = np.fmax(self.lower_bounds(swaps), 0)
            hopeful = np.flatnonzero(bounds <= search.ceiling)
            for row in hopeful[np.argsort(bounds[hopeful], kind="stable")].tolist():
                i, j, u, v = (int(nodes[row]) for nodes in swaps[:4])
                if (swap := (ordered(i, j), ordered(u, v))) not in tried:
                    within_limit(len(tried), MAX_CROSSOVERS, "crossovers that may be the cheapest")
                    tried.add(swap)
                    yield float(bounds[row]), *swap

        for swaps in source.closest():
            search.over(candidates(swaps))
        if search.ceiling >= 0:
            for swaps in source.within(
                lambda edges: self.widest_gap(max(search.ceiling, 0), edges)
            ):
                search.over(candidates(swaps))
        return search


class LinearSolver(ScoreSolver):
    """A score that is a mean over the rows, or the size of one: a problem of Cramér's."""

    def __init__(self, model: Model, method: str) -> None:
        super().__init__(model, method)
        self._solved: dict[Hashable, Solution] = {}

    @abc.abstractmethod
    def score(self, link: Link, xp: Namespace) -> Scalar:
        """A pair's score under the model."""

    @abc.abstractmethod
    def optima(self, edge: Link, pair: Link, xp: Namespace) -> list[Optimum]:
        """The cheapest tilt for each sign that the pair may take, where the edge leads."""

    def solve(self, edge: Link, pair: Link, effort: Effort) -> Crossover:
        if (key := (self._problem(edge, pair), effort.digits)) not in self._solved:
            self._solved[key] = self._solution(edge, pair, effort.digits)
        return Crossover(edge, pair, self._solved[key])

    def _problem(self, edge: Link, pair: Link) -> Hashable:
        """Equal for touching edges with equal parameters."""
        positions, parameters = axes(edge, pair), self.model.one_parameter_edges
        if parameters is not None and len(positions) == 3:
            forest = self.model.as_forest_model().forest
            if forest.path(positions[0], positions[2]) == list(positions):
                children = [forest.child(*positions[:2]), forest.child(*positions[1:])]
                return parameters.values[children].key()
        return edge, pair

    def _solution(self, edge: Link, pair: Link, digits: int) -> Solution:
        def lead(xp: Namespace) -> Scalar:
            return self.score(edge, xp) - self.score(pair, xp)

        positions, first = axes(edge, pair), FIRST_DIGITS + digits
        last = 2 * self.model.resolving_digits + digits
        for xp in precisions(first, last, floats=digits <= FLOAT_DIGITS):
            gap, unexplained = lead(xp), self._least_unexplained(positions, xp)
            if abs(gap) * unexplained**2 <= roundoff(xp) * 10 ** (digits + 1):
                continue
            if gap < 0 or self._is_rounding(gap, lead, xp):
                break
            optima = sorted(self.optima(edge, pair, xp), key=lambda optimum: optimum.rate)
            # Floats may owe an infinite rate to underflow.
            if xp is not np or optima[0].rate < math.inf:
                return Solution(optima[0].rate, optima[0].rate, tuple(optima))
        itself = functools.partial(
            self.observed.joint_at, positions, np if digits < 15 else precise(first)
        )
        return Solution(0.0, 0.0, (Optimum(0.0, 0.0, itself),))

    def _least_unexplained(self, positions: tuple[int, ...], xp: Namespace) -> Scalar:
        """``1 - |rho|`` of the closest Gaussian pair: formulas lose digits as it nears 0."""
        if self.model.is_discrete:
            return 1
        correlations = self.model.joint_at(positions, xp)
        return 1 - np.abs(correlations[np.triu_indices(len(positions), 1)]).max()

    def _is_rounding(self, gap: Scalar, lead: Callable[[Namespace], Scalar], xp: Namespace) -> bool:
        """Whether the rounding of the model's float parameters can explain the edge's lead."""
        if gap > 4 * amplified(self.model.input_epsilon):
            return False
        digits = FIRST_DIGITS if xp is np else xp.library.dps
        return bool(gap <= propagated_rounding(lead, precise(digits)))


def ranks_by_size(strengths: Array) -> Array:
    """Integers that rise with the sizes of floats or Fractions."""
    return np.unique(np.abs(strengths), return_inverse=True)[1]
