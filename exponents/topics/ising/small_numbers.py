"""Values that may lie below the range of floats."""

import sys

from exponents.formulas.arithmetic import Scalar, public_mpf


def float_unless_tiny(value: Scalar) -> Scalar:
    """A many-digit number as a float, or as an ``mpmath.mpf`` where a float would lose it."""
    return public_mpf(value) if 0 < abs(value) < sys.float_info.min else float(value)
