"""A touching crossover of large alphabets, in Gallager's form.

Problem: ``J = min D(Q || P)`` subject to ``H(i | k) <= H(i | j)``.

Method: each conditional entropy is a least cross entropy, over ``V(i | k)`` and ``U(i | j)``. For a
fixed ``V`` the rest has a closed form:

    J = min over V of max over t >= 0 of -log F(V, t)
    F = sum_j (sum_i A(i, j)^(1 / (1 + t)))^(1 + t),    A = sum_k P V^t
    U proportional to A^(1 / (1 + t)),                  Q = P (V / U)^t / F

The step ``V <- Q(i | k)`` never raises this upper limit. Anderson's extrapolation speeds it up,
and is shortened whenever it would. For ``t <= 1`` each ``U`` gives a lower limit, which meets the
upper one at the optimum. A step costs three sums of a `Triple`, and memory for a few pair tables.

Source: Theorem 6 of the manual's proofs.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.rates.discrete.triple_products import Triple

# Stands for an impossible entry, so that logarithms and quotients stay finite.
_TINY = 1e-300
# ``V`` is held above e^-230 = 1e-100, which no rate can tell from 0.
_LEAST_LOG = -230.0
# Anderson's extrapolation remembers this many steps, which is two pair tables each.
_MEMORY = 8
# Near ``t = 1`` an extrapolation often overshoots, where a part of it still gains much.
_EXTRAPOLATION_SHARES = 1.0, 1 / 5, 1 / 25
# The multiplier is solved until it has this share of the last step's worth still to gain.
_MULTIPLIER_SHARE = 1e-3
_MOST_MULTIPLIER_STEPS = 40


class GallagerPoint(NamedTuple):
    """The closed form at one ``V`` and ``t``."""

    log_v: Array
    t: float
    #: ``-log F``, and its first derivative and negated second derivative in ``t``.
    value: Scalar
    slope: float
    bend: float
    log_u: Array
    #: ``sum over j of P U^-t / F``, which times ``V^t`` is the table ``pair`` of ``Q``.
    reply: Array
    pair: Array

    @property
    def unsolved(self) -> float:
        """What a Newton step of the multiplier would add to the value."""
        return self.slope**2 / (2 * self.bend)

    def lower_limit(self, xp: Namespace = np) -> float:
        """``-log sum_k (sum_i B^(1/(1-t)))^(1-t)`` with ``B = sum_j P U^-t``, for ``t <= 1``."""
        norms = self.reply.max(axis=0)
        if self.t < 1:
            shares = np.maximum(self.reply / np.maximum(norms, _TINY), _TINY)
            norms = norms * xp.exp(xp.log(shares) / (1 - self.t)).sum(axis=0) ** (1 - self.t)
        return float(self.value - xp.log(norms.sum()))

    def tilt(self) -> Array:
        """``Q / P``, over ``(i, j, k)``."""
        log_v, log_u = self.log_v.astype(float), self.log_u.astype(float)
        return np.exp(self.t * (log_v[:, None] - log_u[:, :, None]) + float(self.value))


def gallager_point(triple: Triple, log_v: Array, t: float, xp: Namespace = np) -> GallagerPoint:
    """The closed form, in the arithmetic of ``log_v``."""
    one = log_v.flat[0] * 0 + 1  # ``1 + t`` must not be rounded to a float.
    powers = xp.exp(log_v * t)
    sums = triple.over_k(powers)
    positive = np.maximum(sums, _TINY)
    log_u = xp.log(positive) / (one + t)
    u = xp.exp(log_u) * (sums > 0)
    norms = np.maximum(u.sum(axis=0), _TINY)
    u /= norms
    log_u -= xp.log(norms)
    margin = norms * norms**t
    total = margin.sum()
    margin /= total
    edge = u * margin
    reply = triple.over_j(edge / positive)
    pair = powers * reply

    # The derivatives are the mean and a variance of ``log U - log V`` under ``Q``.
    mean_log_v = triple.over_k(powers * log_v) / positive
    given_edge = log_u - mean_log_v
    given_j = (u * given_edge).sum(axis=0)
    slope = margin @ given_j
    bend = (
        max(np.vdot(pair * log_v, log_v) - np.vdot(edge * mean_log_v, mean_log_v), 0)
        + np.vdot(edge, (given_edge - given_j) ** 2) / (1 + t)
        + margin @ (given_j - slope) ** 2
    )
    return GallagerPoint(
        log_v, t, -xp.log(total), float(slope), max(float(bend), _TINY), log_u, reply, pair
    )


def with_best_multiplier(
    triple: Triple, log_v: Array, t: float, cap: float, tolerance: float, xp: Namespace = np
) -> GallagerPoint:
    """Maximise over ``t <= cap`` by Newton's method, kept between points of opposite slope."""
    below, above = 0.0, math.inf
    for _ in range(_MOST_MULTIPLIER_STEPS):
        point = gallager_point(triple, log_v, t, xp)
        if point.unsolved <= tolerance or (t == cap and point.slope > 0):
            break
        below, above = (t, above) if point.slope > 0 else (below, t)
        t = min(t + point.slope / point.bend, 2 * t + 1, cap)
        t = t if below < t < above else (below + min(above, cap)) / 2
    return point


def log_conditional(pair: Array, xp: Namespace = np) -> Array:
    """``log V`` for the ``V(i | k)`` of a table of weights."""
    conditional = pair / np.maximum(pair.sum(axis=0), _TINY)
    return xp.log(np.maximum(conditional, math.exp(_LEAST_LOG)))


def descending_points(
    triple: Triple, log_v: Array, t: float, cap: float, noise: float
) -> Iterator[tuple[GallagerPoint, float]]:
    """Points of falling upper limit, each with about what a plain step from it would gain."""

    def limit(point: GallagerPoint) -> float:
        return point.value + (0 if point.t == cap and point.slope > 0 else point.unsolved)

    point = with_best_multiplier(triple, log_v, t, cap, _MULTIPLIER_SHARE)
    history = _Anderson(log_v.size)
    while True:
        target = log_conditional(point.pair)
        residual = (target - point.log_v) * np.sqrt(point.pair)
        gain = float(np.vdot(residual, residual)) / 2
        yield point, gain
        tolerance = max(_MULTIPLIER_SHARE * gain, noise**2)
        t = min(max(point.t + point.slope / point.bend, point.t / 2), 2 * point.t, cap)
        guess, allowed = history.extrapolate(target, residual), limit(point) + noise
        for share in _EXTRAPOLATION_SHARES if guess is not None else ():
            log_v = target + share * (guess - target)
            log_v = log_conditional(np.exp(log_v - log_v.max(axis=0)))
            point = with_best_multiplier(triple, log_v, t, cap, tolerance)
            if limit(point) <= allowed:
                break
        else:
            if guess is not None:
                history.forget()
            point = with_best_multiplier(triple, target, t, cap, tolerance)


class _Anderson:
    """The mixture of recent steps whose residuals nearly cancel."""

    def __init__(self, size: int) -> None:
        self._targets, self._residuals = np.empty((2, _MEMORY, size))
        self._products, self._count = np.empty((_MEMORY, _MEMORY)), 0

    def forget(self) -> None:
        self._count = 0

    def extrapolate(self, target: Array, residual: Array) -> Array | None:
        row, self._count = self._count % _MEMORY, self._count + 1
        kept = min(self._count, _MEMORY)
        self._targets[row], self._residuals[row] = target.ravel(), residual.ravel()
        products = self._products[:kept, :kept]
        products[row] = products[:, row] = self._residuals[:kept] @ self._residuals[row]
        if kept == 1:
            return None
        # The small addition keeps the equations solvable when residuals repeat.
        steadied = products + np.diag(1e-10 * products.diagonal() + _TINY)
        shares = np.linalg.solve(steadied / steadied.max(), np.ones(kept))
        return (shares / shares.sum() @ self._targets[:kept]).reshape(target.shape)
