"""When a difference of rounded terms can be trusted, and what to report where floats lose it."""

import sys

from exponents.formulas.arithmetic import Namespace, Scalar, precise, public_mpf
from exponents.formulas.precision import roundoff


def least_resolved(xp: Namespace) -> Scalar:
    """The least difference of terms of order one that is right to ten digits in ``xp``."""
    return 10**10 * roundoff(xp)


def float_unless_tiny(value: Scalar) -> Scalar:
    """A many-digit number as a float, or below their range as an ``mpmath.mpf`` of 15 digits."""
    if 0 < abs(value) < sys.float_info.min:
        return public_mpf(precise(sys.float_info.dig).number(value))
    return float(value)
