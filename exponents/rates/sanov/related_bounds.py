"""Lower limits on a case's rate that come from a problem with a solver of its own."""

import math
from typing import NamedTuple

import numpy as np
import sympy

from exponents.formulas.arithmetic import Scalar, precise
from exponents.formulas.information import normalised_rows, table_divergence
from exponents.formulas.precision import FIRST_DIGITS
from exponents.models.empirical.event import Condition
from exponents.models.empirical.quantities import Correlation, Information
from exponents.models.model import Model
from exponents.rates.crossovers import Solver
from exponents.rates.discrete.nearest_product import nearest_product
from exponents.rates.sanov.at_the_model import margin_signs
from exponents.rates.sanov.family import Minimiser
from exponents.rates.solutions import Effort

# The projective diameter of a table takes its rows times its cells in time and memory.
_MOST_CROSS_RATIOS = 10**7
# The search for the nearest product gets about a second. Slower turns are left to Newton's method.
_PRODUCT_WORK, _MOST_TURNS = 5e7, 300


def tied_correlations_bound(model: Model, condition: Condition) -> Scalar:
    """A Gaussian crossover's rate, if the condition needs two correlations to pass each other.

    On the way there their sizes tie, and the divergence only grows along a segment from the model.
    """
    quantities = condition.margin.quantities
    if not model.is_gaussian or len(quantities) != 2:
        return 0.0
    if not all(isinstance(each, Correlation) for each in quantities.values()):
        return 0.0
    a, b = quantities
    ties = a - b, a + b, a**2 - b**2
    if not any(sympy.cancel(condition.margin.expression / tie).is_number for tie in ties):
        return 0.0
    if condition.holds(margin_signs(model, (condition,))[0]):
        return 0.0
    first, second = ((each.positions[0], each.positions[1]) for each in quantities.values())
    solver = Solver(model)
    return max(solver.solve(*x, Effort()).solution.low for x in ((first, second), (second, first)))


def pair_with_information_at_most(model: Model, condition: Condition) -> tuple[int, ...] | None:
    """The discrete pair, if the condition is an upper limit on its information."""
    if (limit := condition.limit) is None or limit.is_lower or condition.relation == "==":
        return None
    is_pair = isinstance(limit.quantity, Information) and len(limit.quantity.positions) == 2
    return limit.quantity.positions if is_pair and model.is_discrete else None


class NearestIndependence(NamedTuple):
    """The nearest product found, and a proven lower limit on the divergence of any."""

    minimiser: Minimiser
    low: float


def nearest_independence(
    model: Model, condition: Condition, digits: int
) -> NearestIndependence | None:
    """For the condition that a discrete pair is independent, where no multiplier is finite.

    The float optimum is refined by turns, each margin being the best reply to the other. None if
    the condition is another, or the turns converge too slowly for the digits.
    """
    pair = pair_with_information_at_most(model, condition)
    if pair is None or condition.limit is None or condition.limit.value != 0:
        return None
    floats, xp = model.joint_at(pair), precise(digits + FIRST_DIGITS)
    if not np.array_equal(floats > 0, model.as_discrete().log_joint_at(pair) > -np.inf):
        return None
    found, table = nearest_product(floats, math.inf, _PRODUCT_WORK), model.joint_at(pair, xp)
    block = np.ix_(*(margin > 0 for margin in found.margins))
    logs, rows = xp.log(table[block]), xp.number(found.margins[0][block[0].ravel()].astype(object))
    for _ in range(_MOST_TURNS):
        columns = normalised_rows(xp.exp(rows @ logs))
        weights = xp.exp(logs @ columns)
        change, rows = abs(normalised_rows(weights) - rows).max(), normalised_rows(weights)
        if change * 10 ** (digits + 3) <= 1:
            product = 0 * table
            product[block] = np.outer(rows, columns)
            minimiser = Minimiser(table_divergence(product, table, xp), product, None, (math.inf,))
            return NearestIndependence(minimiser, max(found.lower, 0.0))
    return None


def has_one_stationary_point(model: Model, condition: Condition, multiplier: float) -> bool:
    """Whether ``D + t I`` of one pair is shown to have no other stationary point.

    Its stationary margins are fixed points of a map that shrinks Hilbert's projective distance by
    ``t tanh(diameter / (4 + 4 t))``, where the diameter is the table's largest log cross-ratio.
    """
    if (pair := pair_with_information_at_most(model, condition)) is None:
        return False
    logs = model.as_discrete().log_joint_at(pair)
    if logs.min() == -np.inf or len(logs) * logs.size > _MOST_CROSS_RATIOS:
        return False
    (slope,) = condition.margin.affine_form[1].values()
    t, diameter = multiplier * abs(float(slope)), np.ptp(logs[:, None] - logs, axis=2).max()
    return t * math.tanh(diameter / (4 + 4 * t)) < 1 - 1e-9
