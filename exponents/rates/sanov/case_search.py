"""The limits on the rate of one case: a list of smooth conditions that must all hold.

A case goes to a closed form, or to the crossover solver, if it is one of theirs. Otherwise local
searches give an upper limit, and convexity or branch and bound a lower one.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from exponents.formulas.arithmetic import Array, Scalar
from exponents.models.empirical.cell_classes import CellClasses
from exponents.models.empirical.event import EmpiricalEvent
from exponents.models.empirical.quantities import Information
from exponents.models.forest import Link
from exponents.models.model import Model
from exponents.rates.crossovers import Solver, axes
from exponents.rates.sanov.at_the_model import margin_signs, meets_nearby
from exponents.rates.sanov.cases import Case
from exponents.rates.sanov.closed_forms import (
    constant_node_minimisers,
    correlation_minimisers,
    cramer_minimisers,
    is_about_one_correlation,
)
from exponents.rates.sanov.constraints import Constraints
from exponents.rates.sanov.convexity import convex_bound, is_convex, tangent_bound
from exponents.rates.sanov.count_family import CountFamily
from exponents.rates.sanov.family import Minimiser, TiltFamily
from exponents.rates.sanov.feasibility import is_shown_empty
from exponents.rates.sanov.gaussian_family import GaussianFamily
from exponents.rates.sanov.local_minima import (
    RoughMinimum,
    at_no_tilt,
    random_starts,
    rough_minima,
)
from exponents.rates.sanov.mean_boxes import TOLERANCE, BoxSearch
from exponents.rates.sanov.refinement import refined_minimum
from exponents.rates.sanov.related_bounds import (
    has_one_stationary_point,
    nearest_independence,
    tied_correlations_bound,
)
from exponents.rates.solutions import FLOAT_DIGITS, Effort

# Branch and bound gets about this much processor time for each case.
_SEARCH_SECONDS = 2.5
# The number of starts, for a rate and for a sampler; fewer where a step on each costs too much.
_STARTS, _EXPLORING_STARTS, _FEWEST_STARTS, _START_WORK = 32, 128, 2, 2e6
# Where no minimum is known yet, the starts are placed for this rate.
_USUAL_RATE = 0.1
# Rough minima within this share of the least are refined, but only so many.
_NEAR_TIE, _MOST_REFINED = 1e-6, 4


def as_crossover(model: Model, event: EmpiricalEvent) -> tuple[Link, Link] | None:
    """The edge and the pair, if the event is that one's information reaches the other's."""
    if len(event.cases) != 1 or len(event.conditions) != 1:
        return None
    (condition,) = event.conditions
    margin = condition.margin
    if len(margin.quantities) != 2 or not margin.is_affine or condition.relation == "==":
        return None
    if not all(
        type(x) is Information and len(x.positions) == 2 for x in margin.quantities.values()
    ):
        return None
    constant, slopes = margin.affine_form
    if constant != 0 or sum(slopes.values()) != 0 or margin.parameters:
        return None
    if condition.relation == ">" and model.is_discrete and not model.symbolic:
        # With empty cells, a tie may be all that the pair can reach.
        logs = model.as_discrete().log_joint_at(event.positions)
        if min(logs.shape) == 1 or logs.min() == -np.inf:
            return None
    edge, pair = (margin.quantities[x].positions for x in sorted(slopes, key=slopes.__getitem__))
    return (edge[0], edge[1]), (pair[0], pair[1])


class CaseSearch:
    """The limits on the rate of one case. They start with the local searches' upper one."""

    def __init__(self, model: Model, case: Case, digits: int, explore: bool) -> None:
        self.model, self.case, self.digits, self.explore = model, case, digits, explore
        self.event = EmpiricalEvent((case,))
        self.low: Scalar = 0.0
        self.high: Scalar = math.inf
        self.minimisers: list[Minimiser] = []
        self._best: RoughMinimum | None = None
        self._is_closed = False
        if (closed := self._closed_form()) is not None:
            self._keep(closed)
            self.low, self._is_closed = self.high, True
        elif crossover := as_crossover(model, self.event):
            self._solve_crossover(*crossover)
        elif len(case) == 1 and (product := nearest_independence(model, case[0], digits)):
            self._keep([product.minimiser])
            self.low = min(product.low, self.high)
            if explore:
                self._search()
        else:
            self._search()
        if self.high == math.inf and not self._is_closed and is_shown_empty(model, case):
            self.low, self.minimisers, self._is_closed = math.inf, [], True

    def _keep(self, minimisers: list[Minimiser]) -> None:
        self.minimisers += minimisers
        self.high = min([self.high, *(each.rate for each in minimisers)])

    @functools.cached_property
    def _classes(self) -> CellClasses:
        return CellClasses(self.model.as_discrete(), self.event)

    @functools.cached_property
    def _constraints(self) -> Constraints:
        if self.model.is_discrete:
            family: TiltFamily = CountFamily(self._classes)
        else:
            family = GaussianFamily(self.model.as_gaussian(), self.event)
        return Constraints(family, self.case)

    def _closed_form(self) -> list[Minimiser] | None:
        """The minimisers, where no search is needed."""
        signs = margin_signs(self.model, self.case)
        if all(c.holds(sign) for c, sign in zip(self.case, signs, strict=True)):
            return [self._the_model]
        if self.model.is_gaussian and is_about_one_correlation(self.event, self.case):
            return correlation_minimisers(self.model.as_gaussian(), self.case, self.digits)
        if self.model.is_discrete and len(self.case) == 1 and self.case[0].margin.is_linear:
            return cramer_minimisers(self._classes, self.case[0], self.digits)
        on_boundary = all(x == 0 or c.holds(x) for c, x in zip(self.case, signs, strict=True))
        with np.errstate(all="ignore"):
            return [self._the_model] if on_boundary and meets_nearby(self._constraints) else None

    @property
    def _the_model(self) -> Minimiser:
        """The model itself, as a law of no nodes that `_extended` completes."""
        joint = np.zeros((0, 0)) if self.model.is_gaussian else np.ones(())
        return Minimiser(0.0, joint, None, (0.0,) * len(self.case))

    def _solve_crossover(self, edge: Link, pair: Link) -> None:
        effort = Effort(self.digits, explore=self.explore, prove=not self.explore)
        solution = Solver(self.model, closed_forms=False).solve(edge, pair, effort).solution
        order = np.argsort(axes(edge, pair))
        for optimum in solution.optima:
            joint = optimum.joint
            joint = (
                joint.transpose(order) if self.model.is_discrete else joint[np.ix_(order, order)]
            )
            self._keep([Minimiser(optimum.rate, joint, None, (optimum.multiplier,))])
        self.low, self.high, self._is_closed = solution.low, solution.high, True

    @np.errstate(all="ignore")
    def _search(self) -> None:
        constraints = self._constraints
        size = len(constraints.family)
        if not size:  # The margins are constant, and the model has been seen to miss them.
            self.low, self._is_closed = math.inf, True
            return
        rough = rough_minima(constraints, np.zeros((1, size)), descend=False)
        if rough and not self.explore and self._is_global(rough[0].multipliers * (1 - _NEAR_TIE)):
            self._refine(rough)
        if not self._is_closed:
            wanted = _EXPLORING_STARTS if self.explore else _STARTS
            count = max(_FEWEST_STARTS, min(wanted, int(wanted / _STARTS * _START_WORK / size**3)))
            rate = min(max(rough[0].rate, 1e-12), 1) if rough else _USUAL_RATE
            starts = np.vstack([np.zeros(size), random_starts(constraints, count, rate)])
            more = rough_minima(constraints, starts, descend=True)
            least = more[0].rate * (1 - _NEAR_TIE) if more else math.inf
            self._refine([each for each in rough if each.rate < least] + more)
        if self.model.is_discrete:
            self._keep(constant_node_minimisers(self.model.as_discrete(), self.case, self.digits))
        if not self.minimisers:
            self._refine([at_no_tilt(constraints)], keep_rough=False)

    def _is_global(self, multipliers: Sequence[Scalar] | Array) -> bool:
        """Whether a stationary point with these multipliers is shown to be the global minimum."""
        if is_convex(self._constraints, multipliers):
            return True
        is_plain = len(self.case) == len(multipliers) == 1 and self._constraints.is_as_written
        return is_plain and has_one_stationary_point(
            self.model, self.case[0], float(multipliers[0])
        )

    def _refine(self, rough: list[RoughMinimum], keep_rough: bool = True) -> None:
        """Refine the cheapest of some rough minima. For a sampler, keep the others as they are."""
        constraints, family = self._constraints, self._constraints.family
        for count, each in enumerate(rough):
            matters = count < _MOST_REFINED and each.rate <= self.high * (1 + _NEAR_TIE) + 1e-15
            if (
                matters
                and not self._is_closed
                and (found := refined_minimum(constraints, each, self.digits))
            ):
                if found.minimiser.rate < self.high:
                    self._best = each
                self._keep([found.minimiser])
                if found.is_stationary and self._is_global(found.minimiser.multipliers):
                    self.low, self._is_closed = self.high, True
            elif self.explore and keep_rough:
                law = family.at(each.theta[None]).law[0]
                self.minimisers.append(family.minimiser(max(each.rate, 0.0), law, np))

    @np.errstate(all="ignore")
    def prove(self, ceiling: Scalar, seconds: float = _SEARCH_SECONDS) -> None:
        """Raise the lower limit to the upper one or to ``ceiling``, as far as the effort allows."""
        if self._is_closed or ceiling <= 0:
            return
        goal = min(self.high, ceiling) * (1 - 2 * TOLERANCE)
        for bound in self._quick_bound, self._box_bound, self._convex_bound, self._looser_bound:
            if self.low < goal:
                self.low = max(self.low, min(bound(min(self.high, ceiling), seconds), self.high))
                goal = min(goal, self.high * (1 - 2 * TOLERANCE))

    def _quick_bound(self, ceiling: Scalar, seconds: float) -> Scalar:
        bounds = [tied_correlations_bound(self.model, condition) for condition in self.case]
        if (best := self._best) is not None:
            bounds.append(tangent_bound(self._constraints, best.theta, best.multipliers))
        return max(bounds)

    def _box_bound(self, ceiling: Scalar, seconds: float) -> Scalar:
        low = BoxSearch(self._constraints, float(ceiling), self._search_from).lower_limit(seconds)
        is_empty = (
            self.high == math.inf and low > self._constraints.family.largest_divergence + 1e-9
        )
        return math.inf if is_empty else low

    def _search_from(self, theta: Array) -> float:
        """Look for a better minimum near a tilt, and give the least rate known."""
        rough = rough_minima(self._constraints, theta[None], descend=True)
        self._refine([each for each in rough if each.rate < self.high * (1 - TOLERANCE)])
        return float(self.high)

    def _convex_bound(self, ceiling: Scalar, seconds: float) -> Scalar:
        best = self._best
        return 0.0 if best is None else convex_bound(self._constraints, best.multipliers)

    def _looser_bound(self, ceiling: Scalar, seconds: float) -> Scalar:
        """The highest rate of one condition alone."""
        low = 0.0
        for condition in self.case if len(self.case) > 1 else ():
            alone = CaseSearch(self.model, (condition,), FLOAT_DIGITS, explore=False)
            alone.prove(ceiling, seconds / len(self.case) / 2)
            low = max(low, alone.low)
        return low
