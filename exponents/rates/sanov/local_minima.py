"""Local minima of the divergence over one case, found in floats and refined to any digits.

Interior-point steps from many starts find the minima roughly. Newton's method on the margins that
bind then refines each, with residuals in many digits and a Jacobian in floats. Only a point that
meets every condition counts. One with empty cells is refined in the family without them.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from exponents.formulas.arithmetic import Array, Namespace, Scalar, precise
from exponents.formulas.precision import roundoff
from exponents.rates.sanov.constraints import Constraints, Linearisation
from exponents.rates.sanov.family import Minimiser
from exponents.rates.sanov.interior_point import (
    Iterates,
    deviations,
    first_iterates,
    newton_step,
    saddle_system,
)
from exponents.rates.solutions import FLOAT_DIGITS

_MOST_STEPS = 70
# A search stops this near to its minimum, and is worth refining from this near, as shares of it.
_CONVERGED, _PROMISING = 1e-11, 1e-4
# Floats resolve a divergence to about this many nats.
_RESOLUTION = 1e-15
# Below this rate, floats do not give ten digits.
_SMALL_RATE = 1e-4
# Points closer than this share of their distance from the model are one minimum.
_SAME_POINT = 1e-2
# Starts lie at these multiples of the distance at which the event is expected.
_START_DISTANCES = (0.5, 1.0, 2.0, 4.0)
# Directions in which the Jacobian is flatter than this lead along a continuum of minima.
_FLAT = 1e-11
# Newton's steps before the fast convergence sets in, and the fewest digits that each then gains.
_FIRST_REFINEMENTS, _DIGITS_PER_STEP = 25, 4
_GUARD_DIGITS = 25


class RoughMinimum(NamedTuple):
    rate: float
    theta: Array
    multipliers: Array
    #: Which margins bind.
    active: Array


class RefinedMinimum(NamedTuple):
    minimiser: Minimiser
    #: Whether the multipliers prove it stationary among all laws, not just those of a face.
    is_stationary: bool


def random_starts(constraints: Constraints, count: int, rate: float) -> Array:
    """Tilts in random directions, around the distance of an event of this rate."""
    family, rng = constraints.family, np.random.default_rng(0)
    theta = np.zeros((count, len(family)))
    scales = np.sqrt(family.model_variances + rate * family.model_variances.max())
    half = rng.standard_normal(((count + 1) // 2, len(family))) / scales
    # Opposite directions, since minima often come in pairs of opposite sign.
    directions = np.stack([half, -half], axis=1).reshape(-1, len(family))[:count]
    lengths = np.sqrt(
        ((directions @ family.covariance(family.at(theta[:1]))[0]) * directions).sum(1)
    )
    distances = np.resize(np.repeat(_START_DISTANCES, 2), count) * math.sqrt(2 * rate)
    step = directions * (distances / np.maximum(lengths, math.sqrt(rate)))[:, None]
    for _ in range(2):
        theta += step / 2 * family.longest_step(family.at(theta), step / 2)[:, None]
    return theta


def rough_minima(constraints: Constraints, starts: Array, descend: bool) -> list[RoughMinimum]:
    """The distinct points to which the starts lead, cheapest first."""
    family, equal = constraints.family, constraints.equal
    tilted = family.at(starts)
    margins, covariance = constraints.at(tilted.means), family.covariance(tilted)
    misses = np.where(equal, np.abs(margins.values), -margins.values) / deviations(
        margins, covariance
    )
    distance = np.sqrt(2 * np.abs(family.divergence(starts, tilted)))
    distance = np.clip(np.maximum(misses.max(1), distance), math.sqrt(_RESOLUTION), 1)
    now, ended = first_iterates(starts, margins, covariance, equal, distance), []
    for remaining in range(_MOST_STEPS, 0, -1):
        following, gaps = newton_step(family, now, tilted, margins, equal, descend)
        rates = np.abs(family.divergence(now.theta, tilted))
        alive = np.isfinite(following.theta).all(1) & (remaining > 1)
        done = ~alive | (gaps <= _CONVERGED * rates + _RESOLUTION)
        ended.append(now.rows(done & (gaps <= _PROMISING * rates + _RESOLUTION)))
        if done.all():
            break
        now = following.rows(~done)
        tilted = family.at(now.theta)
        margins = constraints.at(tilted.means)
    return _distinct(constraints, Iterates(*map(np.concatenate, zip(*ended, strict=True))))


def _distinct(constraints: Constraints, ends: Iterates) -> list[RoughMinimum]:
    if not len(ends.theta):
        return []
    family = constraints.family
    tilted = family.at(ends.theta)
    rates = family.divergence(ends.theta, tilted)
    unit = deviations(constraints.at(tilted.means), family.covariance(tilted))
    active = constraints.equal | (ends.multipliers * unit**2 > ends.slacks)
    kept: list[int] = []
    for row in np.argsort(rates).tolist():
        # The symmetric divergence between two tilts.
        apart = (
            (ends.theta[kept] - ends.theta[row]) * (tilted.means[kept] - tilted.means[row])
        ).sum(1)
        if (apart > _SAME_POINT**2 * rates[row] + _RESOLUTION).all():
            kept.append(row)
    return [RoughMinimum(rates[i], ends.theta[i], ends.multipliers[i], active[i]) for i in kept]


def refined_minimum(
    constraints: Constraints, rough: RoughMinimum, digits: int
) -> RefinedMinimum | None:
    """The minimum near a rough one, with that many digits; None if none is confirmed."""
    if (face := constraints.family.face(rough.theta)) is None:
        return _refined(constraints, rough, digits)
    restricted = Constraints(face[0], constraints.case)
    theta = face[0].parameters_of(face[1])
    if len(restricted.margins) == len(rough.active):
        start = rough._replace(theta=theta)
    else:
        start = RoughMinimum(rough.rate, theta, np.zeros(len(restricted.margins)), restricted.equal)
    found = [_refined(constraints, rough, digits)]
    if on_face := _refined(restricted, start, digits, exactly=True):
        found.append(RefinedMinimum(on_face.minimiser._replace(multipliers=()), False))
    return min(filter(None, found), key=lambda each: each.minimiser.rate, default=None)


def _arithmetics(rate: float, digits: int, exactly: bool) -> Iterator[Namespace]:
    if digits <= FLOAT_DIGITS and rate > _SMALL_RATE and not exactly:
        yield np
    yield precise(digits + 2 * _GUARD_DIGITS)
    if rate < _RESOLUTION:  # A rate as small as any float still keeps its digits.
        yield precise(digits + 2 * _GUARD_DIGITS - 2 * np.finfo(float).minexp // 3)


def _refined(
    constraints: Constraints, rough: RoughMinimum, digits: int, exactly: bool = False
) -> RefinedMinimum | None:
    for xp in _arithmetics(rough.rate, digits, exactly):
        active = rough.active.copy()
        for _ in range(2 * len(active) + 1):
            if (point := _stationary_point(constraints, rough, active, digits, xp)) is None:
                break
            violated = ~active & ~np.asarray(point.values >= -point.tolerance)
            pulling = active & ~constraints.equal & np.asarray(point.multipliers < 0)
            if not (violated.any() or pulling.any()):
                if not _is_approachable(constraints, point):
                    return None
                minimiser = constraints.family.minimiser(point.rate, point.law, xp)
                multipliers = tuple(point.multipliers) if constraints.is_as_written else ()
                return RefinedMinimum(minimiser._replace(multipliers=multipliers), True)
            active[np.argmax(violated if violated.any() else pulling)] ^= True
    return None


class _StationaryPoint(NamedTuple):
    rate: Scalar
    law: Array
    multipliers: Array
    values: Array
    #: Within this of 0, a margin counts as 0.
    tolerance: Array
    #: The correlations between the linearisations of the margins; 0 for one that does not vary.
    correlations: Array


def _stationary_point(
    constraints: Constraints, rough: RoughMinimum, active: Array, digits: int, xp: Namespace
) -> _StationaryPoint | None:
    """Newton's method on ``theta = J' t`` and ``g = 0`` for the ``active`` margins."""
    family, size = constraints.family, len(constraints.family)
    theta, t = rough.theta[None], (rough.multipliers * active)[None]
    if xp is not np:
        theta, t = xp.number(theta.astype(object)), xp.number(t.astype(object))
    accuracy, last = 1e-12 if xp is np else xp.library.mpf(10) ** -(digits + 3), math.inf
    for count in range(_FIRST_REFINEMENTS + digits // _DIGITS_PER_STEP):
        rounded = family.at(theta.astype(float))
        floats, covariance = constraints.at(rounded.means), family.covariance(rounded)
        if not (np.isfinite(floats.gradients).all() and np.isfinite(floats.values).all()):
            return None
        tilted = rounded if xp is np else family.at(theta, xp)
        margins = floats if xp is np else constraints.at(tilted.means, xp)
        unit, varies = _units(floats, covariance)
        t, rows = t * varies, np.flatnonzero(active & varies)
        stationarity = (t[0] @ margins.gradients[0] - theta[0]) * np.sqrt(covariance[0].diagonal())
        residual = np.concatenate([stationarity, -margins.values[0, rows] / unit[rows]])
        rate, error = family.divergence(theta, tilted)[0], np.abs(residual).max(initial=0)
        noise = roundoff(xp) * 10.0 ** (1 if xp is np else _GUARD_DIGITS)
        if error <= accuracy * abs(rate) ** 0.5 and (rate * accuracy > noise or xp is np):
            tolerance = np.where(varies, accuracy * abs(rate) ** 0.5 * unit, noise)
            if (np.abs(margins.values[0]) > tolerance)[constraints.equal].any():
                return None
            values = np.where(
                active & ~varies & (margins.values[0] < -noise), np.nan, margins.values[0]
            )
            normals = floats.gradients[0] * (varies / unit)[:, None]
            between = normals @ covariance[0] @ normals.T
            point = _StationaryPoint(rate, tilted.law[0], t[0], values, tolerance, between)
            return None if (values != values).any() else point
        if not 0 < error < math.inf or (count > _FIRST_REFINEMENTS // 2 and error > last / 2):
            return None
        last = error
        scaled = (residual / error).astype(float)
        step = _newton_direction(floats, covariance, t.astype(float), rows, unit, scaled)
        length = error * family.longest_step(rounded, step[None, :size] * float(error))[0]
        theta = theta + step[:size] * length
        t[0, rows] += step[size:] * length
    return None


def _units(margins: Linearisation, covariance: Array) -> tuple[Array, Array]:
    """Each margin's standard deviation, and whether that is more than the rounding of its terms."""
    unit = deviations(margins, covariance)[0]
    terms = np.abs(margins.gradients[0]) @ np.sqrt(covariance[0].diagonal())
    return unit, (unit > 1e-7 * terms) & (terms > 0)


def _newton_direction(
    margins: Linearisation, covariance: Array, t: Array, rows: Array, unit: Array, residual: Array
) -> Array:
    """The shortest step that removes a residual, which is given in standard deviations."""
    gradients = margins.gradients[:, rows]
    curvature = np.eye(covariance.shape[1]) - margins.hessian(t) @ covariance
    system = saddle_system(curvature, gradients, gradients @ covariance, 0 * unit[rows])[0]
    spread = np.sqrt(np.maximum(covariance[0].diagonal(), np.finfo(float).tiny))
    columns = 1 / np.concatenate([spread, unit[rows]])
    scaled = system * np.concatenate([spread, 1 / unit[rows]])[:, None] * columns
    return np.linalg.lstsq(np.nan_to_num(scaled), residual, rcond=_FLAT)[0] * columns


def _is_approachable(constraints: Constraints, point: _StationaryPoint) -> bool:
    """Whether laws that meet the strict conditions come arbitrarily near.

    They do unless the normals of the margins that are 0 have a positive combination that vanishes
    and holds a strict one (Motzkin's theorem of the alternative).
    """
    tight = np.asarray(np.abs(point.values) <= point.tolerance)
    if not (tight & constraints.strict).any():
        return True
    normals = point.correlations[:, tight]
    normals = np.hstack([normals, -point.correlations[:, constraints.equal]])
    weights = np.zeros(normals.shape[1])
    weights[: tight.sum()] = constraints.strict[tight]
    return nnls(np.vstack([normals, weights]), np.append(0 * normals[:, 0], 1))[1] > 1e-9
