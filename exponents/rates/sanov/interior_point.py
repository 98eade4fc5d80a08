"""Newton steps of a primal-dual interior-point method, on many problems at once.

The least ``D`` with margins ``g(y) >= 0`` has ``theta = J' t``, with ``J`` the gradient of ``g``
and ``t >= 0``; and ``g = s >= 0`` with ``t s = 0``. Each step is Newton's for ``t s = mu``, with
``mu`` falling. With ``V`` the covariance of the features and ``C`` the Hessian of ``t . g``,

    (I - C V) d(theta) - J' dt = J' t - theta,      J V d(theta) + (s / t) dt = mu / t - g.

No inverse of ``V`` occurs, so features may be redundant and cells tiny. Nothing that is proven
rests on convergence: upper limits are checked afterwards, and lower ones hold at any iterate.
"""

from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.rates.sanov.constraints import Linearisation
from exponents.rates.sanov.family import Tilted, TiltFamily

# ``mu`` is this share of the mean of ``t s``, and of the cost of what is still infeasible.
_CENTRING = 0.1
# In one step a slack or a multiplier changes by at most this factor.
_MOST_CHANGE = 50.0
# Keeps the system regular where the gradients of equalities are dependent.
_RIDGE = 1e-13
# Directions with less variance than this, relative to the features' own, are left alone.
_LEAST_VARIANCE, _FROZEN_SHARE = 1e-12, 1e-10
# The least curvature that a descent step assumes, and the most that a margin's barrier adds.
_LEAST_CURVATURE, _STIFFEST = 1e-4, 1e3


class Iterates(NamedTuple):
    """For each problem: the tilt, and a multiplier and a slack for each margin."""

    theta: Array
    multipliers: Array
    slacks: Array

    def rows(self, which: Array) -> "Iterates":
        return Iterates(*(part[which] for part in self))


def deviations(margins: Linearisation, covariance: Array) -> Array:
    """The standard deviation of each margin's linearisation, per sample."""
    variances = ((margins.gradients @ covariance) * margins.gradients).sum(2)
    return np.sqrt(np.maximum(variances, np.finfo(float).tiny))


def first_iterates(
    theta: Array, margins: Linearisation, covariance: Array, equal: Array, distance: Array
) -> Iterates:
    """Multipliers and slacks for a minimum about ``distance`` standard deviations away."""
    unit = deviations(margins, covariance)
    slacks = np.maximum(np.abs(margins.values), distance[:, None] * unit)
    return Iterates(theta, np.where(equal, 0, distance[:, None] ** 2 / slacks), slacks * ~equal)


def newton_step(
    family: TiltFamily,
    now: Iterates,
    tilted: Tilted,
    margins: Linearisation,
    equal: Array,
    descend: bool = False,
) -> tuple[Iterates, Array]:
    """The next iterates, and how far each problem is from solved, in nats.

    With ``descend`` negative curvature is reversed, so that saddle points repel.
    """
    theta, t, s = now
    covariance, values, gradients = family.covariance(tilted), margins.values, margins.gradients
    slack_cost, miss_cost = (t * s).sum(1), np.abs(t * (values - s)).sum(1)
    mu = _CENTRING * np.maximum(slack_cost, miss_cost)[:, None] / max(np.count_nonzero(~equal), 1)
    variances = deviations(margins, covariance) ** 2
    softness = np.where(equal, 0, s / t) + _RIDGE * variances
    targets = np.where(equal, 0, mu / t) - values
    residual = (t[:, None] @ gradients)[:, 0] - theta
    hessian = margins.hessian(t)
    if descend:
        step, change = _descent(family, covariance, hessian, gradients, softness, residual, targets)
    else:
        curvature = np.eye(len(family)) - hessian @ covariance
        system = saddle_system(curvature, gradients, gradients @ covariance, softness)
        step, change = np.split(_solve(system, np.hstack([residual, targets])), [len(family)], 1)
    share = family.longest_step(tilted, step)[:, None]
    moved = (covariance @ step[:, :, None])[:, :, 0]
    new_s = s + share * (values - s + (gradients @ moved[:, :, None])[:, :, 0])
    new_t = t + share * change
    new_t = np.where(equal, new_t, np.clip(new_t, t / _MOST_CHANGE, t * _MOST_CHANGE))
    new_s = np.where(equal, 0, np.maximum(new_s, s / _MOST_CHANGE))
    distance = slack_cost + miss_cost + np.abs((step * moved).sum(1))
    return Iterates(theta + share * step, new_t, new_s), distance


def saddle_system(curvature: Array, gradients: Array, responses: Array, softness: Array) -> Array:
    """The matrices ``[[curvature, -gradients'], [responses, diag(softness)]]``."""
    points, margins, size = gradients.shape
    system, own = (
        np.zeros((points, size + margins, size + margins)),
        np.arange(size, size + margins),
    )
    system[:, :size, :size], system[:, :size, size:] = curvature, -gradients.transpose(0, 2, 1)
    system[:, size:, :size], system[:, own, own] = responses, softness
    return system


def _descent(
    family: TiltFamily,
    covariance: Array,
    hessian: Array,
    gradients: Array,
    softness: Array,
    residual: Array,
    targets: Array,
) -> tuple[Array, Array]:
    """The step in coordinates that whiten the features, with the curvature made positive."""
    floor = _FROZEN_SHARE * family.model_variances + np.finfo(float).tiny
    scales = np.sqrt(np.maximum(np.einsum("bii->bi", covariance), floor))[:, :, None]
    variances, axes = _eigh(covariance / scales / scales.transpose(0, 2, 1))
    roots = np.sqrt(np.where(variances > _LEAST_VARIANCE, variances, np.inf))[:, None]
    to_theta, to_means = axes / roots / scales, axes * np.nan_to_num(roots, posinf=0) * scales
    normals = gradients @ to_means
    curvature = np.eye(len(family)) - to_means.transpose(0, 2, 1) @ hessian @ to_means
    stiffness = 1 / (softness + (normals**2).sum(2) / _STIFFEST)
    sizes, axes = _eigh(curvature + (normals.transpose(0, 2, 1) * stiffness[:, None]) @ normals)
    added = np.maximum(np.abs(sizes), _LEAST_CURVATURE) - sizes
    curvature += (axes * added[:, None]) @ axes.transpose(0, 2, 1)
    right = np.hstack([(residual[:, None] @ to_means)[:, 0], targets])
    solved = _solve(saddle_system(curvature, normals, normals, softness), right)
    return (to_theta @ solved[:, : len(family), None])[:, :, 0], solved[:, len(family) :]


def _eigh(matrices: Array) -> tuple[Array, Array]:
    return np.linalg.eigh(np.nan_to_num(matrices, posinf=0, neginf=0))


def _solve(systems: Array, right: Array) -> Array:
    """NaN for a problem whose system is singular or not finite."""
    try:
        return np.linalg.solve(systems, right[:, :, None])[:, :, 0]
    except np.linalg.LinAlgError:
        regular = np.linalg.slogdet(systems).sign != 0
        solved = np.full(right.shape, np.nan)
        solved[regular] = np.linalg.solve(systems[regular], right[regular, :, None])[:, :, 0]
        return solved
