"""Descent to a stationary point of the discrete crossover problem, in floats or many digits.

The problem is ``min D(Q || P)`` subject to ``lead = I(Q_e) - I(Q_f) <= 0``. Newton steps lower an
augmented Lagrangian whose multiplier is held below a cap. With the cap inside the convex range,
the descent maximises the lower bound ``g(t)`` from any start; without one, it finds a local
optimum. Kernels compile these functions for floats. Called from Python with an mpmath context as
``xp``, the same code takes its residuals in many digits and only its directions in floats.
"""

from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.rates.discrete_hessian import Layout, add_up, inner, solve_hessian
from exponents.runtime.kernels import dual_use, kernel

FLOAT_ROUNDING = 2.0**-53
#: The least squared distance from a stationary point, relative to the rate, worth reaching.
FLOAT_TOLERANCE = 1e-22
_MOST_CUTS = 8


class Point(NamedTuple):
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


class Goal(NamedTuple):
    #: The Lagrangian is convex up to this multiplier: 1 for three nodes, 1/2 for four.
    convex: float
    cap: float
    #: The descent stops once the lower bound passes this.
    enough: float
    rounding: Scalar
    tolerance: Scalar
    steps: int


class Stop(NamedTuple):
    """Where a descent ended. ``low`` is a proven bound on the rate, wherever that was."""

    point: Point
    multiplier: Scalar
    value: Scalar
    low: Scalar
    noise: Scalar
    #: Whether the point is stationary and on the boundary, so that ``value`` is its rate.
    optimal: bool


@dual_use
def evaluate(p: Array, layout: Layout, weights: Array, xp: Namespace) -> Point:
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
    return Point(ratio, q, log_ratio, density, divergence, lead, variance, roughness)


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


@dual_use
def _merit(point: Point, centre: Scalar, penalty: Scalar, cap: float) -> tuple[Scalar, Scalar]:
    """The augmented Lagrangian around the multiplier ``centre``, and the multiplier it implies."""
    shift = min(max(penalty * point.lead, -centre), cap - centre)
    merit = point.divergence + (centre + shift) * point.lead - shift * shift / (2 * penalty)
    return merit, (cap if shift == cap - centre else centre + shift) + 0 * centre


@dual_use
def _floats(values: Array, scale: Scalar) -> Array:
    floats = np.empty(len(values))
    for cell in range(len(values)):
        floats[cell] = values[cell] / scale
    return floats


@dual_use
def _moved(point: Point, step: Array, length: Scalar, floor: Scalar, xp: Namespace) -> Array:
    weights = np.empty_like(point.ratio)
    for cell in range(len(step)):
        change = min(max(length * float(step[cell]), -30.0), 4.0)
        weights[cell] = max(point.ratio[cell] * xp.exp(change), floor)
    return weights


@kernel
def _direction(
    layout: Layout,
    q: Array,
    normal: Array,
    gradient: Array,
    multiplier: float,
    stiffness: float,
    damping: float,
    forcing: float,
) -> tuple[Array, Array, float]:
    """Newton's response to the unit gradient and to the unit normal, and the damping needed."""
    while True:
        fall, fine = solve_hessian(
            layout, q, normal, gradient, multiplier, stiffness, damping, forcing
        )
        push = fall
        if fine and stiffness > 0:
            push, fine = solve_hessian(
                layout, q, normal, normal, multiplier, stiffness, damping, forcing
            )
        if fine or not damping < 1e30:
            return fall, push, damping
        damping = max(4 * damping, 1e-3 * multiplier, 1e-6)


@dual_use
def descend(
    p: Array, layout: Layout, start: Array, centre: Scalar, goal: Goal, xp: Namespace
) -> Stop:
    """Descend from ``Q`` proportional to ``P * start`` and the multiplier ``centre``."""
    point, residual = evaluate(p, layout, start, xp), np.empty_like(p)
    floor, firmness = goal.rounding**8, 1.0 if goal.cap <= goal.convex else 8.0
    penalty = firmness * (1 + centre) / max(point.variance, floor)
    low, damping, optimal = p[0] * 0, 0.0, False
    for steps in range(goal.steps + 1):
        t = _merit(point, centre, penalty, goal.cap)[1]
        value = point.divergence + t * point.lead
        for cell in range(len(p)):
            residual[cell] = point.log_ratio[cell] - point.divergence + t * point.density[cell]
        noise = 4 * goal.rounding * (xp.sqrt(abs(point.divergence)) + value + t * point.roughness)
        noise, gap = abs(noise) + 64 * goal.rounding**2, low * 0
        if t <= goal.convex:
            gap = _convexity_gap(point.q, residual, 1 - t / goal.convex, xp)
            low = max(low, value - gap - noise)
        scale = max(abs(value), point.divergence, floor)
        slope, variance = max(inner(point.q, residual, residual), floor), max(point.variance, floor)
        # Rounding blurs the lead, and through it the multiplier and the gradient.
        blur = 4 * goal.rounding * point.roughness
        blurred = (64 * goal.rounding * (1 + t)) ** 2 + (penalty * blur) ** 2 * variance
        proven = goal.cap > goal.convex or gap <= xp.sqrt(goal.tolerance) * scale + noise
        settled = proven and slope <= goal.tolerance * scale + blurred
        off = max(abs(point.lead) - blur, 0.0)
        optimal = settled and off * off <= goal.tolerance * scale * variance
        if optimal or (settled and t == goal.cap) or low > goal.enough or steps == goal.steps:
            break

        # The step is worked out in floats, in units in which gradient and normal have length 1.
        reach, spread, q = xp.sqrt(slope), xp.sqrt(variance), _floats(point.q, 1.0)
        normal, gradient = _floats(point.density, spread), _floats(residual, reach)
        distance = float(xp.sqrt((slope + (off * off / variance if t < goal.cap else 0.0)) / scale))
        forcing = min(0.03, max(distance, 1e-14))
        stiffness = float(penalty * variance) if 0 < t < goal.cap else 0.0
        fall, push, damping = _direction(
            layout, q, normal, gradient, float(t), stiffness, damping, forcing
        )
        promise, shift = slope * inner(q, gradient, fall), low * 0
        if stiffness > 0:
            give = inner(q, normal, push)
            shift = (point.lead / spread - reach * inner(q, normal, fall)) / give
            # Far from the floor of the valley, the Newton step of the multiplier is a guess.
            if promise > 4 * shift * shift * give / (1 + steps // 8) and promise > 1e-3 * scale:
                shift *= 0
            change = min(max(shift / spread, -centre), goal.cap - centre, 1 + centre)
            centre, shift = centre + change, change * spread
        elif t == goal.cap and promise <= 1e-3 * scale:
            centre = t
        length = max(reach, abs(shift))
        step = np.empty(len(p))
        unseen = float(max(forcing**2 * slope, goal.tolerance * scale / 1000))
        for cell in range(len(p)):
            # Conjugate gradients cannot see a cell of no weight: it takes a fixed-point step.
            drop = fall[cell] if q[cell] > unseen else gradient[cell] / (1 + float(t))
            pushed = push[cell] if q[cell] > unseen else 0.0
            step[cell] = -drop * float(reach / length) - pushed * float(shift / length)

        merit, cuts = _merit(point, centre, penalty, goal.cap)[0], 0
        trial = evaluate(p, layout, _moved(point, step, length, floor, xp), xp)
        while (
            cuts < _MOST_CUTS
            and not _merit(trial, centre, penalty, goal.cap)[0] <= merit + 2 * noise
        ):
            length, cuts = length / 3, cuts + 1
            trial = evaluate(p, layout, _moved(point, step, length, floor, xp), xp)
        point = trial if cuts < _MOST_CUTS else point
        damping = max(2.0**cuts * damping, 1e-3) if cuts else damping / 16
        if damping > 1e20:
            break
        if shift != 0:
            penalty = firmness * (1 + centre) / max(point.variance, floor)
    return Stop(point, t, value, low, noise, optimal)


@kernel
def descend_in_floats(
    p: Array, layout: Layout, start: Array, centre: float, convex: float, cap: float, enough: float
) -> Stop:
    goal = Goal(convex, cap, enough, FLOAT_ROUNDING, FLOAT_TOLERANCE, 200)
    return descend(p, layout, start, centre, goal, np)
