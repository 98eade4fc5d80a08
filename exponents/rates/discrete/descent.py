"""Descent to a stationary point of the discrete crossover problem, in floats or many digits.

Problem: ``min D(Q || P)`` subject to ``lead = I(Q_e) - I(Q_f) <= 0`` (thesis, theorem 3.1).

Method: damped Newton steps lower an augmented Lagrangian whose multiplier is held below a cap.
With the cap inside the convex range, the descent maximises the lower bound ``g(t)`` from any start
(Theorem 1 of the manual's proofs); without one, it finds a local optimum. A kernel compiles these
functions for floats. Called from Python with an mpmath context as ``xp``, the same code takes its
residuals in many digits and only its directions in floats.
"""

from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.rates.discrete.hessian import (
    CellLayout,
    NewtonMatrix,
    add_up,
    inner,
    newton_responses,
)
from exponents.runtime.kernels import dual_use, dual_use_inlined, kernel

FLOAT_ROUNDOFF = 2.0**-53
#: The least squared distance from a stationary point, relative to the rate, worth reaching.
FLOAT_TOLERANCE = 1e-22
#: A descent that converges takes a tenth of this.
MOST_STEPS = 200
# A step that fails after this many cuts to a third is dropped, and the damping rises.
_MOST_CUTS = 8
# Outside the convex range a firmer penalty keeps the descent near the constraint.
_NONCONVEX_FIRMNESS = 8.0
# A step may empty a cell quickly, but fill one only as far as the quadratic model holds.
_LEAST_LOG_STEP, _LARGEST_LOG_STEP = -30.0, 4.0
# Conjugate gradients cut the residual at least to this share, and further near the optimum.
_ROUGHEST_SOLVE, _FINEST_SOLVE = 0.03, 1e-14
# The multiplier moves once the Lagrangian can fall by no more than this share of the rate.
_NEAR_VALLEY = 1e-3


class Iterate(NamedTuple):
    """A distribution ``Q`` on the possible cells of ``P``, and what the descent needs of it."""

    ratio: Array
    q: Array
    log_ratio: Array
    #: ``S_e - S_f`` less its mean, which is ``lead``.
    density: Array
    divergence: Scalar
    lead: Scalar
    variance: Scalar
    #: The rounding error of ``lead``, in units of the arithmetic's precision.
    roughness: Scalar


class DescentLimits(NamedTuple):
    #: The Lagrangian is convex up to this multiplier: 1 for three nodes, 1/2 for four.
    convex: float
    cap: float
    #: The descent stops once the lower bound passes this.
    enough: float
    roundoff: Scalar
    tolerance: Scalar
    steps: int


class DescentEnd(NamedTuple):
    """Where a descent ended. ``low`` is a proven bound on the rate, wherever that was."""

    point: Iterate
    multiplier: Scalar
    value: Scalar
    low: Scalar
    noise: Scalar
    #: Whether the point is stationary and on the boundary, so that ``value`` is its rate.
    optimal: bool


class _Optimality(NamedTuple):
    """How near an iterate is to a stationary point of the Lagrangian."""

    multiplier: Scalar
    value: Scalar
    noise: Scalar
    low: Scalar
    gradient: Array
    #: The gradient's squared length, and the size of the rate that it is measured against.
    slope: Scalar
    scale: Scalar
    variance: Scalar
    #: How far the lead is from 0, beyond its rounding.
    violation: Scalar
    stationary: bool
    optimal: bool


@dual_use
def evaluate(p: Array, layout: CellLayout, weights: Array, xp: Namespace) -> Iterate:
    """The point ``Q`` proportional to ``P * weights``.

    Divergences are sums of ``x log x - (x - 1)``, whose rounding errors shrink with ``x - 1``.
    """
    cells, zero = len(p), p[0] * 0
    ratio, q = np.empty_like(p), np.empty_like(p)
    log_ratio, density = np.empty_like(p), np.empty_like(p)
    total = divergence = lead = information = zero
    for cell in range(cells):
        total += p[cell] * weights[cell]
    for cell in range(cells):
        ratio[cell] = weights[cell] / total
        q[cell], log_ratio[cell] = p[cell] * ratio[cell], xp.log(ratio[cell])
        divergence += p[cell] * (ratio[cell] * log_ratio[cell] - (ratio[cell] - 1))
    pairs, singles = np.empty(len(layout.rows), p.dtype), np.empty(layout.columns[-1] + 1, p.dtype)
    add_up(layout, q, pairs, singles)
    for entry in range(len(pairs)):
        term = singles[layout.rows[entry]] * singles[layout.columns[entry]]
        if pairs[entry] > 0:
            lift = pairs[entry] / term
            pairs[entry] = xp.log(lift)
            term *= lift * pairs[entry] - (lift - 1)
        lead += term if entry < layout.split else -term
        information += term
    for cell in range(cells):
        density[cell] = pairs[layout.in_edge[cell]] - pairs[layout.in_pair[cell]] - lead
    variance, roughness = inner(q, density, density), xp.sqrt(abs(information)) + information
    return Iterate(ratio, q, log_ratio, density, divergence, lead, variance, roughness)


@dual_use
def _convexity_gap(q: Array, residual: Array, strength: Scalar, xp: Namespace) -> Scalar:
    """How far a convex Lagrangian can fall below its value at ``Q``, given its gradient there.

    It is ``strength``-convex relative to the divergence, so it falls by at most
    ``strength * log E exp(-residual / strength)``, and never by more than ``-min residual``.
    """
    steepest = excess = q[0] * 0
    for cell in range(len(q)):
        steepest = max(steepest, -residual[cell])
    if strength <= 0 or steepest > 500 * strength:
        return steepest
    for cell in range(len(q)):
        power = -residual[cell] / strength
        excess += q[cell] * (xp.exp(power) if power > 1 else min(power * power, abs(power)))
    return min(steepest, strength * (excess if excess < 1 else xp.log(1 + excess)))


@dual_use_inlined
def _merit(point: Iterate, centre: Scalar, penalty: Scalar, cap: float) -> tuple[Scalar, Scalar]:
    """The augmented Lagrangian around the multiplier ``centre``, and the multiplier it implies."""
    shift = min(max(penalty * point.lead, -centre), cap - centre)
    merit = point.divergence + (centre + shift) * point.lead - shift * shift / (2 * penalty)
    return merit, (cap if shift == cap - centre else centre + shift) + 0 * centre


@dual_use_inlined
def lagrangian_gradient(point: Iterate, t: Scalar) -> Array:
    gradient = np.empty_like(point.q)
    for cell in range(len(gradient)):
        gradient[cell] = point.log_ratio[cell] - point.divergence + t * point.density[cell]
    return gradient


@dual_use
def _optimality(
    point: Iterate, t: Scalar, penalty: Scalar, limits: DescentLimits, xp: Namespace
) -> _Optimality:
    roundoff, floor = limits.roundoff, limits.roundoff**8
    value, gradient = point.divergence + t * point.lead, lagrangian_gradient(point, t)
    noise = 4 * roundoff * (xp.sqrt(abs(point.divergence)) + value + t * point.roughness)
    noise, gap, low = abs(noise) + 64 * roundoff**2, value * 0, value * 0
    if t <= limits.convex:
        gap = _convexity_gap(point.q, gradient, 1 - t / limits.convex, xp)
        low = value - gap - noise
    scale = max(abs(value), point.divergence, floor)
    slope, variance = max(inner(point.q, gradient, gradient), floor), max(point.variance, floor)
    # Rounding blurs the lead, and through it the multiplier and the gradient.
    blur = 4 * roundoff * point.roughness
    blurred = (64 * roundoff * (1 + t)) ** 2 + (penalty * blur) ** 2 * variance
    proven = limits.cap > limits.convex or gap <= xp.sqrt(limits.tolerance) * scale + noise
    stationary = proven and slope <= limits.tolerance * scale + blurred
    violation = max(abs(point.lead) - blur, 0.0)
    optimal = stationary and violation * violation <= limits.tolerance * scale * variance
    return _Optimality(
        t, value, noise, low, gradient, slope, scale, variance, violation, stationary, optimal
    )


@dual_use_inlined
def scaled_floats(values: Array, scale: Scalar) -> Array:
    floats = np.empty(len(values))
    for cell in range(len(values)):
        floats[cell] = values[cell] / scale
    return floats


@dual_use
def _newton_step(
    layout: CellLayout,
    point: Iterate,
    now: _Optimality,
    centre: Scalar,
    penalty: Scalar,
    damping: float,
    steps: int,
    limits: DescentLimits,
    xp: Namespace,
) -> tuple[Array, Scalar, Scalar, float, bool]:
    """The step of ``log Q``, its length, the new centre and damping, and whether the centre moved.

    It is worked out in floats, in units in which gradient and normal have length 1.
    """
    t, reach, spread = now.multiplier, xp.sqrt(now.slope), xp.sqrt(now.variance)
    q, gradient = scaled_floats(point.q, 1.0), scaled_floats(now.gradient, reach)
    normal = scaled_floats(point.density, spread)
    infeasible = now.violation * now.violation / now.variance if t < limits.cap else 0.0
    distance = float(xp.sqrt((now.slope + infeasible) / now.scale))
    forcing = min(_ROUGHEST_SOLVE, max(distance, _FINEST_SOLVE))
    stiffness = float(penalty * now.variance) if 0 < t < limits.cap else 0.0
    to_gradient, to_normal, damping = newton_responses(
        layout, NewtonMatrix(q, normal, float(t), stiffness), gradient, damping, forcing
    )
    promise, shift = now.slope * inner(q, gradient, to_gradient), reach * 0
    in_valley = promise <= _NEAR_VALLEY * now.scale
    if stiffness > 0:
        give = max(inner(q, normal, to_normal), 1e-300)
        shift = (point.lead / spread - reach * inner(q, normal, to_gradient)) / give
        # Far from the floor of the valley, the Newton step of the multiplier is a guess.
        if promise > 4 * shift * shift * give / (1 + steps // 8) and not in_valley:
            shift *= 0
        change = min(max(shift / spread, -centre), limits.cap - centre, 1 + centre)
        centre, shift = centre + change, change * spread
    elif t == limits.cap and in_valley:
        centre = t
    length, step = max(reach, abs(shift)), np.empty(len(q))
    downhill, across = float(reach / length), float(shift / length)
    unseen = float(max(forcing**2 * now.slope, limits.tolerance * now.scale / 1000))
    for cell in range(len(q)):
        if q[cell] > unseen:
            step[cell] = -to_gradient[cell] * downhill - to_normal[cell] * across
        else:  # Conjugate gradients cannot see a cell of no weight: it takes a fixed-point step.
            step[cell] = -gradient[cell] / (1 + float(t)) * downhill
    return step, length, centre, damping, shift != 0


@dual_use_inlined
def _moved(point: Iterate, step: Array, length: Scalar, floor: Scalar, xp: Namespace) -> Array:
    weights = np.empty_like(point.ratio)
    for cell in range(len(step)):
        change = min(max(length * float(step[cell]), _LEAST_LOG_STEP), _LARGEST_LOG_STEP)
        weights[cell] = max(point.ratio[cell] * xp.exp(change), floor)
    return weights


@dual_use
def descend(
    p: Array, layout: CellLayout, start: Array, centre: Scalar, limits: DescentLimits, xp: Namespace
) -> DescentEnd:
    """Descend from ``Q`` proportional to ``P * start`` and the multiplier ``centre``."""
    point, floor, cap = evaluate(p, layout, start, xp), limits.roundoff**8, limits.cap
    firmness = 1.0 if cap <= limits.convex else _NONCONVEX_FIRMNESS
    penalty = firmness * (1 + centre) / max(point.variance, floor)
    low, damping = p[0] * 0, 0.0
    for steps in range(limits.steps + 1):
        now = _optimality(point, _merit(point, centre, penalty, cap)[1], penalty, limits, xp)
        low = max(low, now.low)
        finished = now.optimal or (now.stationary and now.multiplier == cap) or low > limits.enough
        if finished or steps == limits.steps or damping > 1e20 or layout.cancelled[0]:
            break
        step, length, centre, damping, centre_moved = _newton_step(
            layout, point, now, centre, penalty, damping, steps, limits, xp
        )
        allowed, cuts = _merit(point, centre, penalty, cap)[0] + 2 * now.noise, 0
        while cuts < _MOST_CUTS:
            trial = evaluate(p, layout, _moved(point, step, length, floor, xp), xp)
            if _merit(trial, centre, penalty, cap)[0] <= allowed:
                point = trial
                break
            length, cuts = length / 3, cuts + 1
        damping = max(2.0**cuts * damping, 1e-3) if cuts else damping / 16
        if centre_moved:
            penalty = firmness * (1 + centre) / max(point.variance, floor)
    return DescentEnd(point, now.multiplier, now.value, low, now.noise, now.optimal)


@kernel
def descend_in_floats(
    p: Array,
    layout: CellLayout,
    start: Array,
    centre: float,
    convex: float,
    cap: float,
    enough: float,
) -> DescentEnd:
    limits = DescentLimits(convex, cap, enough, FLOAT_ROUNDOFF, FLOAT_TOLERANCE, MOST_STEPS)
    return descend(p, layout, start, centre, limits, np)
