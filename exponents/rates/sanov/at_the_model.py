"""Whether an event holds under the model itself, where its rate is 0."""

import functools
import math

import numpy as np

from exponents.formulas.arithmetic import Namespace, Scalar, precise
from exponents.formulas.expressions import evaluate
from exponents.formulas.precision import FIRST_DIGITS, precisions, roundoff
from exponents.models.empirical.statistic import Statistic, moment_quantities, table_quantities
from exponents.models.model import Model
from exponents.models.rounding import propagated_rounding
from exponents.rates.sanov.cases import Case
from exponents.rates.sanov.constraints import Constraints
from exponents.rates.sanov.local_minima import random_starts

# A margin this many times its rounding is not 0, and one this large is beyond the inputs' rounding.
_RESOLVED, _BEYOND_ROUNDING = 10**20, 1e-6
# Laws near the model are tried in so many directions, at these divergences.
_DIRECTIONS, _NEARBY_RATES = 128, (1e-6, 1e-10)
_FLOAT_ROUNDING = 1e-14


def value_at(model: Model, statistic: Statistic, xp: Namespace) -> Scalar:
    """A statistic of the model's own distribution."""
    joint, quantities = model.joint_at(statistic.positions, xp)[None], statistic.quantities
    if model.is_discrete:
        values = table_quantities(quantities, joint, statistic.positions, xp)
    else:
        values = moment_quantities(quantities, joint, None, statistic.positions, xp)
    found = evaluate(statistic.expression, values) if xp is np else statistic.precisely(values, xp)
    return found.flat[0]


def margin_signs(model: Model, case: Case) -> list[float]:
    """The sign of each margin under the model; NaN where it is undefined.

    It is 0 also where only the rounding of float parameters keeps the margin from 0.
    """
    return [_sign(model, condition.margin) for condition in case]


def _sign(model: Model, margin: Statistic) -> float:
    value_in = functools.partial(value_at, model, margin)
    with np.errstate(all="ignore"):
        if model.is_discrete and margin.is_affine:
            slopes = sum(abs(float(slope)) for slope in margin.affine_form[1].values())
            if abs(value := value_in(np)) > _BEYOND_ROUNDING * slopes * margin.largest_term:
                return math.copysign(1, value)
    for xp in precisions(FIRST_DIGITS, 2 * model.resolving_digits, floats=False):
        value = value_in(xp)
        if xp.library.isfinite(value) and abs(value) > _RESOLVED * roundoff(xp):
            is_close = model.input_epsilon and abs(value) < _BEYOND_ROUNDING
            if is_close and abs(value) <= propagated_rounding(value_in, precise(xp.library.dps)):
                return 0.0
            return 1.0 if value > 0 else -1.0
    return 0.0 if xp.library.isfinite(value) else float(np.sign(float(value)))


def meets_nearby(constraints: Constraints) -> bool:
    """Whether laws next to a model on the boundary of a case meet its strict conditions too."""
    if not len(constraints.family):
        return False
    for rate in _NEARBY_RATES:
        theta = random_starts(constraints, _DIRECTIONS, rate)
        values = constraints.at(constraints.family.at(theta).means).values
        met = np.where(constraints.strict, values > _FLOAT_ROUNDING, values >= 0)
        if not np.where(constraints.equal, values == 0, met).all(1).any():
            return False
    return True
