"""A proven lower bound on the error of the best test between any two distributions.

Let ``L`` be the log-likelihood ratio of ``Q`` to ``P`` in ``n`` samples. Under the tilted law
``P^(1-s) Q^s / Z``, the best test's mean error is

    Z^n / 2 * E exp(-phi(L)),    phi(L) = s L for L > 0, and -(1 - s) L otherwise.

At Chernoff's ``s``, ``Z = exp(-C)`` and ``L`` has mean 0. The expectation is bounded in two ways,
and the better is taken: by Jensen's inequality, and by its Gaussian value less the Berry-Esseen
error. The tilt is that of Shannon, Gallager and Berlekamp's lower bound.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy.optimize import brentq
from scipy.special import erfcx, logsumexp, softmax

from exponents.formulas.arithmetic import Array

# Shevtsova's constant in the Berry-Esseen theorem, for terms of one distribution.
_BERRY_ESSEEN = 0.4748
# The relative error allowed for in each probability or correlation. It is added to C.
_ROUNDING = 1e-14


@dataclass(frozen=True)
class TiltedTest:
    """The log-likelihood ratio of one sample, under the tilt ``s``.

    Attributes
    ----------
    chernoff : float
        ``-log Z``, raised by a bound on its rounding.
    mean, variance, third : float
        ``third`` is at least the third absolute central moment.
    """

    chernoff: float
    s: float = 0.5
    mean: float = 0.0
    variance: float = 0.0
    third: float = 0.0

    def log_error(self, n: int) -> float:
        """A lower bound on the logarithm of the best test's mean error."""
        mean, variance = n * self.mean, n * self.variance
        log_expectation = (0.5 - self.s) * mean - math.sqrt(variance + mean**2) / 2
        if variance > mean**2 and self.variance**1.5 > 0:
            sides = (self.s, mean), (1 - self.s, -mean)
            scaled = sum(erfcx((s * variance - m) / math.sqrt(2 * variance)) for s, m in sides)
            gaussian = scaled * math.exp(-(mean**2) / (2 * variance)) / 2
            # exp(-phi) rises to 1 and falls again, so its total variation is at most 2.
            error = 2 * _BERRY_ESSEEN * self.third / self.variance**1.5 / math.sqrt(n)
            if gaussian > error:
                log_expectation = max(log_expectation, math.log(gaussian - error))
        return log_expectation - n * self.chernoff - math.log(2)


def table_test(p: Array, q: Array) -> tuple[TiltedTest, Array]:
    """The test between two tables, and the tilted table."""
    shared = (p > 0) & (q > 0)
    if not shared.any():
        return TiltedTest(math.inf), p
    log_p = np.log(p[shared])
    ratio = np.log(q[shared]) - log_p
    close = np.abs(ratio) < 1
    ratio[close] = np.log(q[shared][close] / p[shared][close])
    s = _chernoff_tilt(lambda s: softmax(log_p + s * ratio) @ ratio)
    tilted = np.zeros(p.shape)
    tilted[shared] = weights = softmax(log_p + s * ratio)
    mean = float(weights @ ratio)
    variance, third = (float(weights @ np.abs(ratio - mean) ** power) for power in (2, 3))
    chernoff = -float(logsumexp(log_p + s * ratio))
    if chernoff < 0.5:  # 1 - Z is a sum of terms that are never negative, so nothing cancels.
        terms = (1 - s) * p + s * q - tilted * math.exp(-chernoff)
        near = shared.copy()
        near[shared] = close
        terms[near] = p[near] * (s * np.expm1(ratio[close]) - np.expm1(s * ratio[close]))
        chernoff = -math.log1p(-max(float(terms.sum()), 0.0))
    chernoff += _ROUNDING * (chernoff + math.sqrt(variance) + _ROUNDING)
    return TiltedTest(chernoff, s, mean, variance, third), tilted


def covariance_test(p: Array, q: Array) -> tuple[TiltedTest, Array]:
    """The test between two centred Gaussians, and the tilted covariance.

    In the coordinates that make ``p`` the identity and ``q`` diagonal, the ratio is a weighted sum
    of independent squares.
    """
    error = _ROUNDING * len(p) / max(min(np.linalg.eigvalsh(m)[0] for m in (p, q)), _ROUNDING)
    if error > 0.01:  # Floats cannot tell these matrices from singular ones.
        return TiltedTest(math.inf), p
    excess, axes = scipy.linalg.eigh(q - p, p)

    def weights(s: float) -> Array:
        return excess / (1 + (1 - s) * excess) / 2

    def mean(s: float) -> float:
        return float(np.sum(weights(s) - np.log1p(excess) / 2))

    s = _chernoff_tilt(mean)
    variance = float(2 * np.sum(weights(s) ** 2))
    fourth = float(48 * np.sum(weights(s) ** 4)) + 3 * variance**2
    chernoff = float(np.sum(np.log1p((1 - s) * excess) - (1 - s) * np.log1p(excess))) / 2
    chernoff = max(chernoff, 0.0) + error * (float(np.abs(weights(s)).sum()) + error)
    root = p @ axes * np.sqrt((1 + excess) / (1 + (1 - s) * excess))
    return TiltedTest(chernoff, s, mean(s), variance, math.sqrt(variance * fourth)), root @ root.T


def _chernoff_tilt(mean: Callable[[float], float]) -> float:
    """The ``s`` from 0 to 1 at which the ratio's mean, which rises with it, is nearest to 0."""
    if mean(0.0) >= 0 or mean(1.0) <= 0:
        return float(mean(0.0) < 0)
    return brentq(mean, 0.0, 1.0, xtol=1e-15)
