"""Cases that are problems in one number: Cramér's for a mean, and a Gaussian correlation."""

import math

import numpy as np
import sympy
from scipy.optimize import brentq

from exponents.formulas.arithmetic import Array, Namespace, Scalar, precise
from exponents.formulas.linear_algebra import schur_complement
from exponents.formulas.precision import precisions, roundoff
from exponents.models.empirical.cell_classes import CellClasses
from exponents.models.empirical.event import Condition, EmpiricalEvent
from exponents.models.empirical.quantities import Correlation, Information
from exponents.models.empirical.statistic import table_quantities
from exponents.models.model import DiscreteModel, GaussianModel
from exponents.rates.sanov.cases import Case, half_line
from exponents.rates.sanov.family import Minimiser
from exponents.runtime.checks import SolverError

_GUARD_DIGITS = 20
_MOST_STEPS = 200


def cramer_minimisers(classes: CellClasses, condition: Condition, digits: int) -> list[Minimiser]:
    """The minimiser for one linear condition that the model misses; none if it is impossible.

    For the mean of ``f`` the rate is ``-log min over t of E exp(t f)``.
    """
    values = classes.linear_values(condition.margin)
    floats = values.astype(float)
    for xp in _arithmetics(classes.model.resolving_digits, digits):
        model, numbers = classes.probabilities(xp), xp.number(values)
        sign = -1 if condition.relation == "==" and model @ numbers > 0 else 1
        top = max(sign * numbers)
        if top < 0 or (top == 0 and condition.relation == ">"):
            return []
        if top == 0:
            t, weights = math.inf, model * (numbers == 0)
        else:
            start = _float_multiplier(classes.log_probabilities, sign * floats)
            t, weights = _refined_multiplier(model, sign * numbers, start, xp)
        if _is_resolved(rate := -xp.log(weights.sum()), digits, xp):
            break
    return [
        Minimiser(
            max(rate, 0 * rate), classes.table(weights / weights.sum(), xp), None, (sign * t,)
        )
    ]


def _arithmetics(resolving: int, digits: int) -> list[Namespace]:
    return list(precisions(digits + 2 * _GUARD_DIGITS, digits + 2 * resolving, floats=False))


def _is_resolved(rate: Scalar, digits: int, xp: Namespace) -> bool:
    return bool(rate > roundoff(xp) * 10 ** (digits + _GUARD_DIGITS))


def _float_multiplier(logs: Array, values: Array) -> float:
    """The tilt that balances the positive and the negative values; 0 if floats see no need."""
    up, down = values > 0, values < 0
    if not (up.any() and down.any()):
        return 0.0

    def balance(t: float) -> float:
        gain, loss = (logs[x] + t * values[x] + np.log(np.abs(values[x])) for x in (up, down))
        return float(np.logaddexp.reduce(gain) - np.logaddexp.reduce(loss))

    if (shortfall := -balance(0.0)) <= 0:
        return 0.0
    high = shortfall / np.ptp(values)
    while balance(high) < 0:
        high *= 2
    return brentq(balance, 0, high, xtol=1e-15 * high)


def _refined_multiplier(
    model: Array, values: Array, t: Scalar, xp: Namespace
) -> tuple[Scalar, Array]:
    t = xp.number(t)
    for _ in range(_MOST_STEPS):
        weights = model * xp.exp(t * values)
        slope, curvature = weights @ values, weights @ values**2
        if slope**2 <= curvature * weights.sum() * roundoff(xp) ** 1.5:
            return t, weights
        t -= slope / curvature
    raise SolverError("Newton's method did not find the tilt of a linear event")


def constant_node_minimisers(model: DiscreteModel, case: Case, digits: int) -> list[Minimiser]:
    """The model given one state of a node, where that meets the case.

    The correlation of a constant node is 0, which no tilt nearby need come close to.
    """
    event, found = EmpiricalEvent((case,)), []
    pairs = [each.positions for each in event.quantities.values() if isinstance(each, Correlation)]
    for axis in sorted({event.positions.index(node) for pair in pairs for node in pair}):
        xp = precise(digits + 2 * _GUARD_DIGITS)
        joint = model.joint_at(event.positions, xp)
        for state in range(joint.shape[axis]):
            table = joint * (np.indices(joint.shape)[axis] == state)
            if (mass := table.sum()) > 0 and all(
                each.holds(
                    each.margin.precisely(
                        table_quantities(each.margin.quantities, table[None], event.positions, xp),
                        xp,
                    )
                ).all()
                for each in case
            ):
                found.append(Minimiser(-xp.log(mass), table / mass))
    return found


def correlation_rate(r: Scalar, c: Scalar, xp: Namespace) -> Scalar:
    """The rate at which a Gaussian pair of correlation ``r`` shows the correlation ``c``."""
    return xp.log((1 - r * c) / xp.sqrt((1 - r * r) * (1 - c * c)))


def is_about_one_correlation(event: EmpiricalEvent, case: Case) -> bool:
    """Whether every condition limits the correlation, or the information, of one Gaussian pair."""
    quantities = event.quantities.values()
    return (
        all(each.limit is not None for each in case)
        and all(isinstance(each, Correlation | Information) for each in quantities)
        and len({each.positions for each in quantities}) == 1
    )


def correlation_minimisers(model: GaussianModel, case: Case, digits: int) -> list[Minimiser]:
    """One for each end of the allowed correlations that has the model's beyond it, in any order.

    A partial correlation has the law of a plain one, and the rate rises on each side of ``r``.
    """
    allowed = sympy.Interval.open(-1, 1).intersect(sympy.Intersection(*map(_correlations, case)))
    pieces = allowed.args if isinstance(allowed, sympy.Union | sympy.FiniteSet) else [allowed]
    (quantity,) = case[0].margin.quantities.values()
    order, found = np.argsort(quantity.positions), []
    for piece in pieces if allowed is not sympy.S.EmptySet else ():
        ends = (piece.inf, piece.sup) if isinstance(piece, sympy.Set) else (piece, piece)
        for xp in _arithmetics(model.resolving_digits, digits)[-1 if _is_extreme(ends) else 0 :]:
            joint = model.joint_at(quantity.positions, xp)
            pair = schur_complement(joint, 2)
            scales = xp.sqrt(pair.diagonal())
            r = pair[0, 1] / scales[0] / scales[1]
            c = min(max(r, xp.number(ends[0])), xp.number(ends[1]))
            rate = correlation_rate(r, c, xp)
            if _is_resolved(rate * (1 - r * r) ** 2, digits, xp):
                break
        shown = np.outer(scales, scales) * np.array([[1, c], [c, 1]]) * ((1 - r * r) / (1 - r * c))
        joint[:2, :2] += shown - pair
        found.append(
            Minimiser(max(rate, 0 * r) * (c != r), joint[np.ix_(order, order)], 0 * joint[0])
        )
    return found


def _is_extreme(ends: tuple[sympy.Expr, sympy.Expr]) -> bool:
    return any(abs(end) != 1 and abs(float(end)) > 1 - 1e-10 for end in ends)


def _correlations(condition: Condition) -> sympy.Set:
    assert condition.limit is not None
    quantity, value, is_lower = condition.limit
    allowed = half_line(value, is_lower, condition.relation)
    if isinstance(quantity, Correlation):
        return allowed
    allowed &= sympy.Interval(0, sympy.oo)
    if allowed is sympy.S.EmptySet:
        return allowed
    low, high = (sympy.sqrt(1 - sympy.exp(-2 * end)) for end in (allowed.inf, allowed.sup))
    is_open = (allowed.left_open, allowed.right_open) if allowed.is_Interval else (False, False)
    return sympy.Interval(low, high, *is_open) | sympy.Interval(-high, -low, *is_open[::-1])
