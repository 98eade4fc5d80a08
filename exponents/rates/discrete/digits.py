"""Many digits of a stationary point, by Newton steps that each double the correct digits.

Logarithms dominate the time in many digits, so the point is evaluated only once for each doubling,
in the digits that the step can use. The step's linear equations are solved to that accuracy by
iterative refinement: conjugate gradients in floats, and residuals that need only multiplications.
"""

from collections.abc import Callable

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar, precise
from exponents.rates.discrete.descent import (
    DescentEnd,
    Iterate,
    evaluate,
    lagrangian_gradient,
    scaled_floats,
)
from exponents.rates.discrete.hessian import (
    CellLayout,
    NewtonMatrix,
    apply_lead_hessian,
    hessian_space,
    inner,
    newton_responses,
)
from exponents.rates.discrete.table import CrossoverTable

# A descent for a float result leaves the point with at least this many digits.
_FIRST_DIGITS = 11
# Digits that a doubling may lose to the conditioning of the equations.
_LOST_DIGITS = 3
# Floats solve the equations to this share, and a round that gains far less ends the refinement.
_FLOAT_SOLVE, _LEAST_GAIN = 1e-14, 1e-3


def refined_start(
    table_in: Callable[[Namespace], CrossoverTable], end: DescentEnd, digits: int, spare: int
) -> tuple[Array, Scalar]:
    """The ratio ``Q / P`` and the multiplier to ``digits``, working with ``spare`` more."""
    targets = [digits]
    while (half := targets[-1] // 2 + _LOST_DIGITS) > _FIRST_DIGITS:
        targets.append(half)
    ratio, t = end.point.ratio, end.multiplier
    for target in reversed(targets):
        xp = precise(target + spare)
        table, t = table_in(xp), xp.number(t)
        point = evaluate(table.p, table.layout, xp.number(ratio), xp.library)
        solved = _newton_step(table.layout, point, t, target // 2 + _LOST_DIGITS)
        if solved is None:
            break
        ratio, t = point.ratio + point.ratio * solved[0], t + solved[1]
    return ratio, t


def _newton_step(
    layout: CellLayout, point: Iterate, t: Scalar, digits: int
) -> tuple[Array, Scalar] | None:
    """The relative change of ``Q`` and the change of ``t``; None if the step is not a small one."""
    xp = precise(digits + 15)
    q, density, inner_t = xp.number(point.q), xp.number(point.density), xp.number(t)
    spread = xp.sqrt(xp.number(point.variance))
    if not spread > 0:
        return None
    normal, space, image = density / spread, hessian_space(layout, q), np.empty_like(q)
    matrix = NewtonMatrix(q.astype(float), normal.astype(float), float(t), 8 * (1 + float(t)))
    # What is left of the equations: the gradient, and the lead in units of the normal.
    gradient, lead = xp.number(lagrangian_gradient(point, t)), xp.number(point.lead) / spread
    step, shift, size = q * 0, lead * 0, xp.sqrt(inner(q, gradient, gradient) + lead**2)
    goal = size / 10**digits
    while size > goal:
        move, push = _rough_step(layout, matrix, scaled_floats(gradient, size), float(lead / size))
        move, push = xp.number(move), xp.number(push)
        apply_lead_hessian(layout, q, space, move, image)
        gradient += (move + image * inner_t + normal * push) * size
        lead += inner(q, normal, move) * size
        step, shift = step + move * size, shift + push * size
        previous, size = size, xp.sqrt(inner(q, gradient, gradient) + lead**2)
        if not size < _LEAST_GAIN * previous:
            break
    # A cell of no weight may be far from its place, and is left to the descent.
    step[~(abs(step) < 0.5)] = 0
    return (step, shift / spread) if abs(shift / spread) < t else None


def _rough_step(
    layout: CellLayout, matrix: NewtonMatrix, gradient: Array, lead: float
) -> tuple[Array, float]:
    """In floats, the move and the multiple of the normal that cancel a gradient and a lead."""
    to_gradient, to_normal, _ = newton_responses(layout, matrix, gradient, 0.0, _FLOAT_SOLVE)
    weights = matrix.q * matrix.normal
    with np.errstate(all="ignore"):
        push = (lead - weights @ to_gradient) / (weights @ to_normal)
        return -to_gradient - push * to_normal, push - matrix.stiffness * lead
