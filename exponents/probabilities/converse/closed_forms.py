"""The error of the best test between a Gaussian or symmetric tree and its rival.

With equal priors the best test takes the likelier model. For Gaussians it errs with probability
``P(T < -sqrt(n x))``, with Student's ``T`` on ``n`` degrees of freedom and ``x = exp(2 C) - 1``.
For a symmetric tree it errs when a walk of steps -1, 0 and 1 ends on the wrong side of 0, and in
half of the ties. Both probabilities are

    exp(-n C) / pi * integral over all tau of g(tau)^n / (2 cosh tau),    |g| <= 1,

which costs the same at any ``n`` and never underflows. The manual derives ``g`` in each case.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit, logsumexp

from exponents.formulas.arithmetic import Array, Scalar, precise
from exponents.formulas.chernoff import (
    gaussian_chernoff,
    gaussian_separation,
    symmetric_chernoff,
    symmetric_votes,
)

# The integrand is analytic within pi/4 of the real line, so with this step the trapezoidal rule
# errs by about exp(-49). Beyond this reach, 1/cosh leaves less than 1e-17.
_STEP, _REACH = 0.1, 40.0
# Beyond exp(this), a power of g is 0 for all purposes, and floats would overflow.
_LARGEST_LOG = 700.0


@dataclass(frozen=True)
class GaussianTest:
    """For the exact correlation ``a`` of the edge that moves, and the size ``b`` of the next."""

    a: Scalar
    b: Scalar
    digits: int

    @property
    def chernoff(self) -> Scalar:
        xp = precise(self.digits)
        return gaussian_chernoff(xp.number(self.a), xp.number(self.b), xp)

    def log_error(self, n: int) -> float:
        """With ``g = (1 + x / (1 + x) exp(2 tau))^(-1/2)``."""
        xp = precise(self.digits)
        x = gaussian_separation(xp.number(self.a), xp.number(self.b))
        if not x:
            return -math.log(2)
        log_weight = float(xp.log(x / (1 + x)))
        tau = _grid(math.log(n) + log_weight)
        log_g = _log_power(log_weight + 2 * tau, 1, n) / -2
        return _log_integral(tau, log_g, 1.0) - float(n * self.chernoff)


@dataclass(frozen=True)
class SymmetricTest:
    """For the exact flip probabilities ``u`` of the edge that moves, and ``v`` of the next."""

    u: Scalar
    v: Scalar
    states: int
    digits: int

    @property
    def chernoff(self) -> Scalar:
        xp = precise(self.digits)
        if self.u * self.states == self.states - 1:  # Independence, which two roots would blur.
            return xp.number(0)
        return symmetric_chernoff(xp.number(self.u), xp.number(self.v), self.states, xp)

    def log_error(self, n: int) -> float:
        """With ``g = 1 - c z / (1 + z)`` and ``z = kappa^2 exp(2 tau)``."""
        xp, chernoff = precise(self.digits), self.chernoff
        votes = symmetric_votes(xp.number(self.u), xp.number(self.v), self.states)
        right, wrong = map(xp.sqrt, votes)
        if not (chernoff and right * wrong):  # Only a walk that never moves can mislead.
            return -math.log(2) - float(n * chernoff)
        log_c = float(xp.log(4 * right * wrong) + chernoff)
        log_kappa = float(xp.log(abs(right - wrong) / (right + wrong)))
        tau = _grid(math.log(n) + log_c + 2 * log_kappa)
        log_fall = log_c + log_expit(2 * (log_kappa + tau))
        signs = np.where(log_fall > 0, (-1.0) ** (n % 2), 1.0)
        return _log_integral(tau, _log_power(log_fall, -1, n), signs) - float(n * chernoff)


def _grid(log_steepness: float) -> Array:
    """Values of ``tau``, where ``g^n`` falls like ``exp(-steepness exp(2 tau))``."""
    return _STEP * np.arange((min(0, -log_steepness / 2) - _REACH) // _STEP, _REACH / _STEP)


def _log_power(log_x: Array, sign: int, n: int) -> Array:
    """``n log |1 + sign x|``, where ``n`` may overflow a float and ``x`` underflow it."""
    x = sign * np.exp(np.maximum(log_x, -_LARGEST_LOG))
    with np.errstate(divide="ignore"):
        log_base = np.log1p(np.where(x < -1, -2 - x, x))
    return sign * (log_base / x) * np.exp(np.minimum(math.log(n) + log_x, _LARGEST_LOG))


def _log_integral(tau: Array, log_integrand: Array, signs: Array | float) -> float:
    terms = log_integrand - np.logaddexp(tau, -tau)
    return float(logsumexp(terms, b=signs)) + math.log(_STEP / math.pi)
