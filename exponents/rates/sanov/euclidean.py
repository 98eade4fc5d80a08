"""The Euclidean approximation to Sanov's rate, in floats, many digits or symbols.

Near the model the divergence is half a chi-square distance, and a margin ``g`` is linear, with the
influence function ``dg/dQ``. One condition that the model misses then has the rate
``g(P)^2 / (2 Var(dg/dQ))``. Several have the value of the quadratic programme, which is the largest
``-t . g / 2`` over the sets of conditions whose multipliers ``t = -V^-1 g`` have the right signs.
"""

import itertools
import math

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar, precise, symbols
from exponents.formulas.expressions import evaluate_all
from exponents.formulas.linear_algebra import invert
from exponents.formulas.precision import roundoff
from exponents.models.empirical.event import EmpiricalEvent
from exponents.models.empirical.influence import influence_covariance, quantities_at
from exponents.models.model import Model
from exponents.rates.sanov.at_the_model import margin_signs
from exponents.rates.sanov.cases import Case, QuantityRanges, smooth_cases
from exponents.rates.sanov.feasibility import is_shown_empty
from exponents.runtime.checks import within_limit

# Every subset of a case's conditions is tried.
MOST_CONDITIONS = 10
_GUARD_DIGITS = 40
_NO_SLOPE = (
    "the event has no Euclidean approximation, as its margins do not vary to first order at the "
    "model in a direction that meets them; take method='exact'"
)


def euclidean_rate(model: Model, event: EmpiricalEvent, digits: int) -> Scalar:
    """The approximation, right to so many digits, for a model and an event without symbols."""
    ranges = QuantityRanges(model)
    cases = [
        case
        for case in smooth_cases(event)
        if not all(is_shown_empty(model, each) for each in ranges.reduced(case))
    ]
    signs = [margin_signs(model, case) for case in cases]
    for case, own in zip(cases, signs, strict=True):
        if all(sign == 0 or c.holds(sign) for c, sign in zip(case, own, strict=True)):
            return 0.0
    xp = precise(digits + 2 * model.resolving_digits)
    return min((_numeric_rate(model, case, xp) for case in cases), default=math.inf)


def linearised(model: Model, case: Case, xp: Namespace) -> tuple[Array, Array]:
    """The margins under the model, and the covariance of their influence functions."""
    quantities = EmpiricalEvent((case,)).quantities
    within_limit(len(case), MOST_CONDITIONS, "conditions joined by & in a Euclidean approximation")
    margins = [condition.margin.expression for condition in case]
    slopes = [margin.diff(symbol) for margin in margins for symbol in quantities]
    known = quantities_at(model, quantities, xp)
    if xp is symbols():
        found = [expression.xreplace(known) for expression in (*margins, *slopes)]
    else:
        found = evaluate_all([*margins, *slopes], known, xp)
    values, weights = np.split(np.array(found, dtype=object), [len(case)])
    weights = weights.reshape(len(case), len(quantities))
    return values, influence_covariance(model, list(quantities.values()), weights, xp)


def _subsets(case: Case) -> list[list[int]]:
    sizes = range(1, len(case) + 1)
    return [list(rows) for size in sizes for rows in itertools.combinations(range(len(case)), size)]


def _numeric_rate(model: Model, case: Case, xp: Namespace) -> Scalar:
    values, covariance = linearised(model, case, xp)
    if not all(map(xp.library.isfinite, [*values, *covariance.ravel()])):
        raise ValueError(_NO_SLOPE)
    equal = np.array([condition.relation == "==" for condition in case])
    noise = roundoff(xp) * 10**_GUARD_DIGITS
    for rows in _subsets(case):
        block = covariance[np.ix_(rows, rows)]
        if min(block.diagonal()) <= noise:
            continue
        inverse = invert(block, xp)
        if not inverse.log_determinant > xp.log(noise * block.diagonal().prod()):
            continue
        t = -inverse.matrix @ values[rows]
        reached = values + covariance[:, rows] @ t
        slack = noise**0.5 * max(abs(values))
        if all(equal[rows] | (t >= 0)) and all(np.where(equal, -abs(reached), reached) >= -slack):
            return -(t @ values[rows]) / 2
    raise ValueError(_NO_SLOPE)
