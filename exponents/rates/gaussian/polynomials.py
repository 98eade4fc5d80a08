"""Polynomials in two variables with exact coefficients, and proofs that one is positive.

Floats and mpmath numbers are integers times powers of two, and so are their sums and products.
Nothing here is rounded, so a proof does not depend on the working precision.
"""

import math
from dataclasses import dataclass

import numpy as np

from exponents.formulas.arithmetic import Array, Scalar

#: The highest power of either variable that the proofs allow for.
DEGREE = 8


@dataclass(slots=True)
class Polynomial:
    """``2^exponent * sum of terms[i, j] x^i y^j``, with integer terms."""

    terms: dict[tuple[int, int], int]
    exponent: int = 0

    @classmethod
    def constant(cls, number: Scalar) -> "Polynomial":
        if isinstance(number, int | float):
            numerator, denominator = number.as_integer_ratio()
            return cls({(0, 0): numerator}, 1 - denominator.bit_length())
        negative, mantissa, exponent, _ = number._mpf_
        return cls({(0, 0): int(-mantissa if negative else mantissa)}, exponent)

    def __add__(self, other: "Polynomial") -> "Polynomial":
        fine, coarse = (self, other) if self.exponent < other.exponent else (other, self)
        terms, shift = dict(fine.terms), coarse.exponent - fine.exponent
        for powers, term in coarse.terms.items():
            terms[powers] = terms.get(powers, 0) + (term << shift)
        return Polynomial(terms, fine.exponent)

    def __neg__(self) -> "Polynomial":
        return Polynomial({powers: -term for powers, term in self.terms.items()}, self.exponent)

    def __sub__(self, other: "Polynomial") -> "Polynomial":
        return self + -other

    def __mul__(self, other: "Polynomial") -> "Polynomial":
        terms: dict[tuple[int, int], int] = {}
        for (i, j), first in self.terms.items():
            for (k, m), second in other.terms.items():
                terms[i + k, j + m] = terms.get((i + k, j + m), 0) + first * second
        return Polynomial(terms, self.exponent + other.exponent)

    @property
    def positive_at_origin(self) -> bool:
        return self.terms.get((0, 0), 0) > 0

    def coefficients(self) -> Array:
        """The integer terms as a square array."""
        square = np.zeros((DEGREE + 1, DEGREE + 1), dtype=object)
        for powers, term in self.terms.items():
            square[powers] = term
        return square


X, Y = Polynomial({(1, 0): 1}), Polynomial({(0, 1): 1})

# Entry [k, i] over _DENOMINATOR is the k-th Bernstein coefficient of x^i on [-1, 1].
_DENOMINATOR = math.lcm(*(math.comb(DEGREE, i) for i in range(DEGREE + 1)))
_TO_BERNSTEIN = np.array(
    [
        [
            _DENOMINATOR
            // math.comb(DEGREE, i)
            * sum((-1) ** m * math.comb(DEGREE - k, m) * math.comb(k, i - m) for m in range(i + 1))
            for i in range(DEGREE + 1)
        ]
        for k in range(DEGREE + 1)
    ],
    dtype=object,
)


def _bernstein(coefficients: Array) -> Array:
    rows, columns = coefficients.shape
    return _TO_BERNSTEIN[:, :rows] @ coefficients @ _TO_BERNSTEIN[:, :columns].T


def _lower_bound(coefficients: Array) -> int:
    """A bound on ``[-1, 1]^2``: a polynomial is a weighted mean of its Bernstein coefficients."""
    return int(_bernstein(coefficients).min()) // _DENOMINATOR**2


def is_positive(polynomial: Polynomial) -> bool:
    """Whether the polynomial is proven positive on ``[-1, 1]^2``.

    Bernstein's bound falls short of a minimum inside the square. For one near the origin, the
    polynomial is bounded below by a convex quadratic with the same value and slope there.
    """
    terms = polynomial.coefficients()
    if terms[0, 0] <= 0:
        return False
    if _lower_bound(terms) > 0:
        return True
    # Every term of degree 3 or more is a multiple of x^2, or else of y^2.
    xx, yy, xy = _lower_bound(terms[2:]), _lower_bound(terms[:2, 2:]), terms[1, 1]
    discriminant, x, y = 4 * xx * yy - xy**2, terms[1, 0], terms[0, 1]
    if xx <= 0 or discriminant <= 0:
        return False
    return bool(terms[0, 0] * discriminant > yy * x**2 - xy * x * y + xx * y**2)


def shortfall(numerator: Polynomial, denominator: Polynomial) -> tuple[float, int]:
    """``log2`` of how far below 0 Bernstein's bound on a ratio lies, and its steeper variable."""
    below = _bernstein(denominator.coefficients())
    if below.min() <= 0:
        return math.inf, 0
    bits = int(below.max()).bit_length()
    ratios = (_bernstein(numerator.coefficients()) << bits) // below
    row, column = divmod(int(ratios.argmin()), DEGREE + 1)
    depth = math.log2(max(-ratios.min(), 1)) - bits + numerator.exponent - denominator.exponent
    return depth, int(ratios[row].max() > ratios[:, column].max())
