"""The error exponent of a rule that drops the edges whose score is below a fixed threshold.

It errs exactly when a pair overtakes an edge on its path, an edge falls below the threshold, or a
pair between two trees of the forest reaches it. The exponent is the least rate of these events.
"""

import itertools
import math
import operator
from collections.abc import Iterator

import numpy as np
import sympy

from exponents.display.text import pair_text
from exponents.formulas.arithmetic import Array
from exponents.formulas.expressions import without_floats
from exponents.models.constraints import EdgeConstraints
from exponents.models.empirical.event import Condition, EmpiricalEvent, Relation
from exponents.models.empirical.statistic import Statistic
from exponents.models.forest import Link
from exponents.models.model import ForestModel, Model
from exponents.models.scores import Score, ScoreFunction
from exponents.models.signs import GaussianSigns
from exponents.models.traced_score import TracedScore
from exponents.rates.error_exponent import Weakest
from exponents.rates.rankings.exponent import exponent_of_shape, weakest_ranked_swap
from exponents.rates.rankings.user_scores import EventRates, overtaking
from exponents.rates.solutions import meets
from exponents.runtime.checks import listed

_MOST_EVENTS = 20_000
_FUNCTIONS: dict[object, ScoreFunction] = {
    "information": lambda empirical, u, v: empirical.mutual_information(u, v),
    "agreement": lambda empirical, u, v: empirical.expectation(operator.eq, u, v),
    "sign": lambda empirical, u, v: abs(empirical.mean_product(u, v)),
    "product": lambda empirical, u, v: abs(empirical.mean_product(u, v)),
}


def thresholded_exponent(
    model: ForestModel,
    score: Score,
    constraints: EdgeConstraints,
    least: Array,
    method: str,
    digits: int,
) -> Weakest:
    """The exponent, where an edge needs the score in the matrix ``least`` to stay."""
    if (reason := constraints.conflict(model)) is not None:
        return Weakest(0.0, 0.0, note=reason)
    if not model.forest.connected and np.ptp(least):
        raise ValueError("on a forest, error_exponent takes one threshold for all pairs")
    best = Weakest(math.inf, math.inf, note="the constraints leave no error possible")
    if model.forest.connected and exponent_of_shape(model, constraints) is None:
        best = weakest_ranked_swap(model, score, constraints, method, digits)
    seen: Model = (
        GaussianSigns(model.as_gaussian()) if score == "sign" and model.is_gaussian else model
    )
    traced = TracedScore.of(score if callable(score) else _FUNCTIONS[score], seen)
    rates, low = EventRates(seen, method, digits), best.low
    errors = _errors(model, traced, constraints, least)
    for event, swap, note in listed(errors, "the ways in which this rule can err", _MOST_EVENTS):
        found = rates.solve(event, float(best.high))
        low = min(low, found.low)
        if found.high < best.high:
            best = Weakest(found.low, found.high, swap[0], swap[1], note)
    return best._replace(low=best.high if meets(low, best.high, digits) else low)


def _errors(
    model: ForestModel, score: TracedScore, constraints: EdgeConstraints, least: Array
) -> Iterator[tuple[EmpiricalEvent, tuple[Link, Link] | tuple[None, None], str]]:
    """Each error with its swap or its description. Those of a connected tree leave out swaps."""

    def crossing(link: Link, sign: int, relation: Relation) -> EmpiricalEvent:
        own, threshold = score.statistic(link), without_floats(sympy.Float(least[link]))
        margin = Statistic(sign * (own.expression - threshold), own.quantities)
        return EmpiricalEvent(((Condition(margin, relation),),))

    forest = model.forest
    for u, v in model.links.tolist():
        if (u, v) not in constraints.required:
            note = f"the likeliest error drops the edge {pair_text(model.pair((u, v)))}"
            yield crossing((u, v), -1, ">"), (None, None), note
    if forest.connected:
        return
    for link in itertools.combinations(range(len(forest)), 2):
        if forest.path(*link) is None and link not in constraints.forbidden:
            note = f"the likeliest error adds the edge {pair_text(model.pair(link))}"
            yield crossing(link, 1, ">="), (None, None), note
    for swap in forest.swaps():
        if constraints.allow(*swap):
            yield overtaking(score, *swap), swap, ""
