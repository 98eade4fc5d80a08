"""Crossover rates of a user's score: each is an I-projection, solved as by `sanov`.

A score that is linear in ``Q`` has Bernstein's bound, which leaves few swaps to solve. Any other
has none, so all its swaps are solved, the closest first.
"""

import math
from collections.abc import Hashable

import numpy as np
import sympy

from exponents.formulas.arithmetic import Array
from exponents.formulas.cramer import bernstein_bound
from exponents.models.constraints import EdgeConstraints
from exponents.models.empirical.event import Condition, EmpiricalEvent
from exponents.models.empirical.quantities import Mean
from exponents.models.forest import Link
from exponents.models.model import Model
from exponents.models.traced_score import ScoreGroup, TracedScore, renumbered
from exponents.rates.crossovers import Crossover
from exponents.rates.rankings.solver import ScoreSolver
from exponents.rates.rankings.swaps import AllPairs, Swaps, SwapSource
from exponents.rates.sanov.euclidean import euclidean_rate
from exponents.rates.sanov.projection import i_projection
from exponents.rates.solutions import FLOAT_DIGITS, Effort, Solution
from exponents.runtime.checks import within_limit

# Each pair takes its own table, and each swap of a score with no bound its own search.
_MOST_NODES, _MOST_UNBOUNDED_SWAPS = 1000, 20_000
# A proof that fails takes seconds. After so many, the other lower limits are left at 0.
_MOST_LEFT_OPEN = 3
# A lower limit is sought this far above the ceiling, so that it clears it beyond rounding.
_MARGIN = 1e-6


def overtaking(score: TracedScore, edge: Link, pair: Link) -> EmpiricalEvent:
    """The event that ``pair`` scores at least as much as ``edge``."""
    return EmpiricalEvent(((Condition(score.lead(edge, pair)),),))


class EventRates:
    """Solves events of one condition, and each distinct problem once."""

    def __init__(self, model: Model, method: str, digits: int) -> None:
        self._model, self._method, self._digits = model, method, digits
        self._solved: dict[Hashable, Solution] = {}
        self._left_open = 0

    def solve(self, event: EmpiricalEvent, ceiling: float) -> Solution:
        """Limits on its rate; a lower one of ``ceiling``, which must never rise, is enough."""
        if event.parameters:
            raise ValueError(f"this model has numbers, but the score holds {event.parameters}")
        (condition,), positions = event.conditions, list(event.positions)
        moved = renumbered(condition.margin, positions)
        # Equal floats need not be equal numbers, so they stand for the law only in a float result.
        law = self._model.joint_at(positions)
        nodes = (law.shape, law.tobytes()) if self._digits <= FLOAT_DIGITS else tuple(positions)
        key = moved.expression, tuple(moved.quantities.values()), condition.relation, nodes
        if key not in self._solved:
            self._solved[key] = self._afresh(event, ceiling)
        return self._solved[key]

    def _afresh(self, event: EmpiricalEvent, ceiling: float) -> Solution:
        if self._method != "exact":
            rate = euclidean_rate(self._model, event, self._digits)
            return Solution(rate, rate)
        wanted = ceiling * (1 + _MARGIN) if self._left_open < _MOST_LEFT_OPEN else 0.0
        found = i_projection(self._model, event, self._digits, wanted)
        self._left_open += bool(found.low < min(found.high, ceiling))
        return Solution(found.low, found.high)


class UserScoreSolver(ScoreSolver):
    """Any expression of ``Q``."""

    def __init__(self, model: Model, method: str, score: TracedScore) -> None:
        super().__init__(model, method)
        self._score = score
        self._rates: EventRates | None = None
        #: For each pair's score in one sample: a limit on its rounding under the model, on its
        #: standard deviation, and on its sub-gamma scale. The last two are infinite unless linear.
        self._rounding, self._deviations, self._scales = np.zeros((3, 0, 0))

    def solve(self, edge: Link, pair: Link, effort: Effort) -> Crossover:
        if self._rates is None:
            self._rates = EventRates(self.model, self.method, effort.digits)
        event = overtaking(self._score, edge, pair)
        return Crossover(edge, pair, self._rates.solve(event, effort.ceiling))

    def swaps(self, constraints: EdgeConstraints, least_only: bool) -> SwapSource:
        size, forest = len(self.model.nodes), self.model.as_forest_model().forest
        within_limit(size, _MOST_NODES, "nodes in the exponent of a score of your own")
        links, values = np.column_stack(np.triu_indices(size, 1)), np.zeros((4, size, size))
        for group in self._score.groups(links):
            u, v = links[group.places].T
            values[:, u, v] = values[:, v, u] = self._at_model(group)
        scores, self._rounding, self._deviations, self._scales = values
        for link in np.argwhere(~np.isfinite(scores)).tolist()[:1]:
            raise ValueError(
                f"the score of {self.model.pair(link)!r} is not finite under the model"
            )
        if np.isinf(self._deviations).any():
            below = forest.subtrees().sum(axis=1)
            count = int((below * (size - below) - 1).sum())
            within_limit(count, _MOST_UNBOUNDED_SWAPS, "crossovers of a score that is not linear")
        return AllPairs(forest, scores, scores, constraints)

    def _at_model(self, group: ScoreGroup) -> tuple[Array, Array, Array, Array]:
        """The scores of some pairs, their rounding, and the two limits of Bernstein's bound."""
        terms, positions = _linear_terms(group), group.positions
        unbounded = np.full(len(positions), np.inf)
        if self.model.is_gaussian:
            whole = self.model.joint_at(range(len(self.model.nodes)))
            correlations = whole[positions[:, :, None], positions[:, None]]
            scores = group.of_moments(correlations, None)
            if terms is None:
                return *scores, unbounded, unbounded
            form = terms.reshape(positions.shape[1] + 1, -1)
            product, linear = form[1:, 1:] @ correlations, 2 * form[0, 1:]
            variances = 2 * (product * product.mT).sum((1, 2)) + correlations @ linear @ linear
            return *scores, np.sqrt(variances), 2 * np.abs(np.linalg.eigvals(product)).max(axis=1)
        tables = np.array([self.model.joint_at(nodes) for nodes in positions.tolist()])
        scores = group.of_tables(tables)
        if terms is None:
            return *scores, unbounded, unbounded
        cells = tables.reshape(len(tables), -1)
        variances = (cells * (terms - (cells @ terms)[:, None]) ** 2).sum(axis=1)
        return *scores, np.sqrt(variances), np.full(len(tables), np.ptp(terms) / 3)

    def widest_gap(self, rate: float, edges: Array) -> Array:
        variance, scale = (2 * self._deviations.max()) ** 2, 2 * self._scales.max()
        if math.isinf(variance) or math.isinf(rate):
            return np.array(np.inf)
        linear = scale * rate
        return linear + np.sqrt(linear**2 + 2 * rate * variance) + 2 * self._rounding.max()

    def lower_bounds(self, swaps: Swaps) -> Array:
        rounding, deviation, scale = (
            each[swaps.i, swaps.j] + each[swaps.u, swaps.v]
            for each in (self._rounding, self._deviations, self._scales)
        )
        lead = np.maximum(swaps.edge - swaps.pair - rounding, 0)
        return bernstein_bound(lead, deviation**2, scale)


def _linear_terms(group: ScoreGroup) -> Array | None:
    """The values of the one `Mean` that the score is, but for a constant; None if it is not."""
    statistic, total = group.statistic, 0.0
    for symbol, quantity in statistic.quantities.items():
        slope = sympy.diff(statistic.expression, symbol)
        if not (isinstance(quantity, Mean) and slope.is_number):
            return None
        if len(quantity.positions) < group.positions.shape[1]:
            return None
        total = total + float(slope) * np.array(quantity.values, dtype=float)
    return total if isinstance(total, np.ndarray) else None
