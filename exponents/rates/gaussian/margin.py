"""The correlation matrix of a crossover's nodes, in an arithmetic that can resolve it."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.formulas.linear_algebra import invert
from exponents.formulas.precision import precisions, roundoff
from exponents.rates.solutions import Optimum
from exponents.runtime.checks import MAX_DIGITS

# A divergence sums 16 rounded terms, each magnified at most by the trace of the precision matrix.
_ROUNDED_TERMS = 16
# Newton's equations have the square of the matrix's condition number, and need six digits left.
_COARSEST_STEP = 1e-6
_SPARE_DIGITS, _FEWEST_DIGITS = 20, 30


@dataclass(frozen=True)
class GaussianMargin:
    """The edge is nodes ``(0, 1)``; the pair is ``(0, 2)`` of three and ``(2, 3)`` of four."""

    matrix: Array
    precision: Array
    log_determinant: Scalar
    xp: Namespace

    @functools.cached_property
    def condition(self) -> Scalar:
        """The condition number, within a factor of 4."""
        return self.precision.trace()

    @functools.cached_property
    def noise(self) -> Scalar:
        """A bound on the rounding error of a divergence."""
        return _ROUNDED_TERMS * roundoff(self.xp) * self.condition

    def optimum(self, rate: Scalar, joint: Array, tilted: Array) -> Optimum:
        """Read the multiplier off the edge's entry of ``tilted``, the inverse of ``joint``."""
        spread = joint[0, 0] * joint[1, 1] - joint[0, 1] ** 2
        change = tilted[0, 1] - self.precision[0, 1]
        multiplier = change * spread / joint[0, 1] if joint[0, 1] else math.inf
        return Optimum(rate, multiplier, (joint + joint.T) / 2)


def resolved_margins(
    correlations: Callable[[Namespace], Array], digits: int
) -> Iterator[GaussianMargin]:
    """The margin in floats and then in doubling digits, leaving out those too coarse for it.

    One of the doublings lands just above ``digits``.
    """
    halvings = ((digits + _SPARE_DIGITS) // _FEWEST_DIGITS).bit_length() - 1
    first = math.ceil((digits + _SPARE_DIGITS) / 2 ** max(halvings, 0))
    for xp in precisions(first, 8 * MAX_DIGITS):
        matrix = correlations(xp)
        margin = GaussianMargin(matrix, *invert(matrix, xp), xp)
        with np.errstate(over="ignore"):
            resolved = margin.noise * margin.condition < _COARSEST_STEP
        if resolved:
            yield margin
