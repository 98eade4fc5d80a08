"""A rough local minimum refined to any digits, and confirmed to lie in the event.

Newton's method runs on the margins that bind, with residuals in many digits and a Jacobian in
floats. Only a point that meets every condition counts. One whose cells are all but empty is also
refined in the family without them.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from exponents.formulas.arithmetic import Array, Namespace, Scalar, precise
from exponents.formulas.precision import roundoff
from exponents.rates.sanov.constraints import Constraints
from exponents.rates.sanov.family import Minimiser
from exponents.rates.sanov.interior_point import (
    deviations,
    saddle_system,
)
from exponents.rates.sanov.local_minima import RoughMinimum
from exponents.rates.solutions import FLOAT_DIGITS

# Below this rate, floats do not give ten digits.
_SMALL_RATE = 1e-4
# Directions in which the Jacobian is flatter than this lead along a continuum of minima.
_FLAT = 1e-11
# Newton's steps before the fast convergence sets in, and the fewest digits that each then gains.
_FIRST_REFINEMENTS, _DIGITS_PER_STEP = 25, 4
_GUARD_DIGITS = 25
# The residual at which floats stop, as a share of the distance from the model.
_FLOAT_ACCURACY = 1e-12
# A margin whose deviation is below this share of its terms' is constant but for rounding.
_LEAST_VARIATION = 1e-7


class RefinedMinimum(NamedTuple):
    minimiser: Minimiser
    #: Whether the multipliers prove it stationary among all laws, not just those of a face.
    is_stationary: bool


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
    if rate > 0:
        yield precise(digits + 2 * _GUARD_DIGITS)
    if rate < _SMALL_RATE**2:  # A rate as small as any float still keeps its digits.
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
    theta, t = rough.theta[None], (rough.multipliers * active)[None]
    if xp is not np:
        theta, t = xp.number(theta.astype(object)), xp.number(t.astype(object))
    accuracy = _FLOAT_ACCURACY if xp is np else xp.library.mpf(10) ** -(digits + 3)
    noise, last = 0.0 if xp is np else roundoff(xp) * 10**_GUARD_DIGITS, math.inf
    for count in range(_FIRST_REFINEMENTS + digits // _DIGITS_PER_STEP):
        here = _Residuals(constraints, theta, t, active, xp)
        if not here.is_finite:
            return None
        error, rate = np.abs(here.residual).max(initial=0), here.rate
        if error <= accuracy * abs(rate) ** 0.5 and rate * accuracy > noise:
            return here.checked(rate, accuracy * rate**0.5, noise)
        if rough.rate == 0 and count == 0 and error <= noise:
            return here.checked(0 * rate, noise, noise)
        if not 0 < error < math.inf or (count > _FIRST_REFINEMENTS // 2 and error > last / 2):
            return None
        (theta, t), last = here.newton_step(error), error
    return None


class _Residuals:
    """How far one point is from stationary, in standard deviations of the features and margins."""

    def __init__(
        self, constraints: Constraints, theta: Array, t: Array, active: Array, xp: Namespace
    ) -> None:
        family, self.equal, self.active = constraints.family, constraints.equal, active
        self.family, self.theta, self.rounded = family, theta, family.at(theta.astype(float))
        self.floats, self.covariance = (
            constraints.at(self.rounded.means),
            family.covariance(self.rounded),
        )
        self.is_finite = all(
            np.isfinite(x).all() for x in (self.floats.values, self.floats.gradients)
        )
        if not self.is_finite:
            return
        self.tilted = self.rounded if xp is np else family.at(theta, xp)
        margins = self.floats if xp is np else constraints.at(self.tilted.means, xp)
        self.spread = np.sqrt(self.covariance[0].diagonal())
        self.unit = deviations(self.floats, self.covariance)[0]
        terms = np.abs(self.floats.gradients[0]) @ self.spread
        self.varies = (self.unit > _LEAST_VARIATION * terms) & (terms > 0)
        self.t, self.rows = t * self.varies, np.flatnonzero(active & self.varies)
        self.values, self.rate = margins.values[0], family.divergence(theta, self.tilted)[0]
        stationarity = (self.t[0] @ margins.gradients[0] - theta[0]) * self.spread
        self.residual = np.concatenate([stationarity, -(self.values / self.unit)[self.rows]])

    def checked(self, rate: Scalar, accuracy: Scalar, noise: Scalar) -> _StationaryPoint | None:
        """The point, unless it misses an active margin that no tilt can move."""
        tolerance = np.where(self.varies, accuracy * self.unit, noise)
        misses = np.where(self.equal, np.abs(self.values), -self.values)
        if (misses > tolerance)[self.active & ~self.varies].any():
            return None
        normals = self.floats.gradients[0] * (self.varies / self.unit)[:, None]
        between = normals @ self.covariance[0] @ normals.T
        return _StationaryPoint(
            rate, self.tilted.law[0], self.t[0], self.values, tolerance, between
        )

    def newton_step(self, error: Scalar) -> tuple[Array, Array]:
        """The tilt and multipliers after the shortest step that would remove the residual."""
        size, unit = len(self.family), self.unit[self.rows]
        gradients, covariance = self.floats.gradients[:, self.rows], self.covariance
        curvature = np.eye(size) - self.floats.hessian(self.t.astype(float)) @ covariance
        system = saddle_system(curvature, gradients, gradients @ covariance, 0 * unit)[0]
        spread = np.maximum(self.spread, np.finfo(float).tiny ** 0.5)
        columns = 1 / np.concatenate([spread, unit])
        scaled = np.nan_to_num(system * np.concatenate([spread, 1 / unit])[:, None] * columns)
        # The residual may lie below the range of floats.
        direction = (self.residual / error).astype(float)
        step = np.linalg.lstsq(scaled, direction, rcond=_FLAT)[0] * columns
        length = error * self.family.longest_step(self.rounded, step[None, :size] * float(error))[0]
        t = self.t.copy()
        t[0, self.rows] += step[size:] * length
        return self.theta + step[:size] * length, t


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
