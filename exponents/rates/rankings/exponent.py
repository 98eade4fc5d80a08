"""The cheapest crossovers of any score under any constraints: choose the solver, and search."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exponents.display.text import pair_text
from exponents.formulas.arithmetic import Scalar, precise, public_mpf
from exponents.models.constraints import EdgeConstraints
from exponents.models.forest import Link
from exponents.models.model import ForestModel, Model
from exponents.models.scores import Score
from exponents.models.signs import gaussian_behind_signs
from exponents.rates.crossover_search import CrossoverSearch
from exponents.rates.crossovers import Crossover, Solver, axes
from exponents.rates.error_exponent import Weakest, trivial_exponent
from exponents.rates.rankings.agreements import AgreementSolver, GaussianSignSolver
from exponents.rates.rankings.products import ProductSolver
from exponents.rates.rankings.solver import ScoreSolver
from exponents.rates.solutions import FLOAT_DIGITS, Effort, Optimum, Solution, meets


def score_solver(model: Model, score: Score, method: str = "exact") -> ScoreSolver:
    """The solver for any score but information."""
    if callable(score):
        from exponents.models.traced_score import TracedScore
        from exponents.rates.rankings.user_scores import UserScoreSolver

        return UserScoreSolver(model, method, TracedScore.of(score, model))
    if score == "product":
        return ProductSolver(model, method)
    if score == "sign" and (gaussian := gaussian_behind_signs(model)) is not None:
        return GaussianSignSolver(gaussian, method)
    return AgreementSolver(model, method, unsigned=score == "sign")


class ConstrainedSearch(CrossoverSearch):
    """Chow-Liu's search, without the swaps that the constraints rule out."""

    def __init__(
        self,
        solver: Solver,
        effort: Effort,
        constraints: EdgeConstraints,
        window: float = 0.0,
        most: float = math.inf,
    ) -> None:
        # With a window the search skips no swap for being like another, which may be ruled out.
        super().__init__(solver, effort, window=window or math.ulp(0), most=most)
        self._constraints = constraints

    def _examine(self, bound: float, edge: Link, pair: Link) -> None:
        if self._constraints.allow(edge, pair):
            super()._examine(bound, edge, pair)
        else:
            beyond = math.inf if edge in self._constraints.required else bound
            self._latest = Crossover(edge, pair, Solution(beyond))


def cheapest_swaps(
    solver: Solver,
    constraints: EdgeConstraints,
    effort: Effort,
    window: float = 0.0,
    most: float = math.inf,
) -> CrossoverSearch:
    """The finished search for the cheapest allowed swap, and all within ``window`` of it."""
    if isinstance(solver, ScoreSolver):
        return solver.search(constraints, effort, window, most)
    if constraints:
        return ConstrainedSearch(solver, effort, constraints, window, most).run()
    return CrossoverSearch(solver, effort, window=window, most=most).run()


def exponent_of_shape(model: ForestModel, constraints: EdgeConstraints) -> Weakest | None:
    """The exponent of a spanning tree, where the shape and the constraints alone settle it."""
    if (reason := constraints.conflict(model)) is not None:
        return Weakest(0.0, 0.0, note=reason)
    if (trivial := trivial_exponent(model)) is not None:
        return trivial
    if not constraints.most_lost(model.forest):
        return Weakest(math.inf, math.inf, note="the true tree alone meets the constraints")
    return None


def weakest_ranked_swap(
    model: ForestModel, score: Score, constraints: EdgeConstraints, method: str, digits: int
) -> Weakest:
    """The exponent of a numeric model with one right tree, where `exponent_of_shape` is None."""
    solver = Solver(model, method) if score == "information" else score_solver(model, score, method)
    search = cheapest_swaps(solver, constraints, Effort(digits))
    best = search.ranked()[0]
    high = best.solution.high
    low = min(search.floor, *(found.solution.low for found in search.found))
    note = ""
    if high == 0:
        lost, rival = (pair_text(model.pair(link)) for link in (best.edge, best.pair))
        note = f"under the model, the pair {rival} scores at least as much as the edge {lost}"
    return Weakest(high if meets(low, high, digits) else low, high, best.edge, best.pair, note)


@dataclass(frozen=True)
class ScoreOptimum:
    """What lies behind the rate of a swap, found on request."""

    model: Model
    score: Score
    edge: Link
    pair: Link
    digits: int | None

    certificate = None

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.model, self.score, self.edge, self.pair, self.digits)

    @cached_property
    def _solved(self) -> tuple[Model, Optimum]:
        solver = score_solver(self.model, self.score)
        effort = Effort(FLOAT_DIGITS if self.digits is None else max(self.digits + 5, 15))
        return solver.observed, solver.solve(self.edge, self.pair, effort).solution.optima[0]

    @property
    def multiplier(self) -> Scalar:
        multiplier = self._solved[1].multiplier
        if self.digits is None:
            return float(multiplier)
        return public_mpf(precise(self.digits + 5).number(multiplier))

    @cached_property
    def minimizer(self) -> Model:
        observed, joint = self._solved[0], self._solved[1].joint
        xp = precise(4 * (self.digits or FLOAT_DIGITS) + 50) if joint.dtype == object else np
        return observed.with_joint_at(axes(self.edge, self.pair), joint, xp)
