"""Floats first, then more digits: the one schedule for values that rounding may spoil.

A formula is written once, as a function of its arithmetic (see `arithmetic`). A caller runs it in
each arithmetic of `precisions` until the value is resolved, by a test that only the caller knows.
`refined` is that loop for the commonest test.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from exponents.formulas.arithmetic import BEYOND_FLOATS, Namespace, Scalar, precise

#: mpmath's time is mostly Python's overhead up to about here, so fewer digits save nothing.
FIRST_DIGITS = 60


def precisions(
    first: int = FIRST_DIGITS, last: int = BEYOND_FLOATS, *, floats: bool = True
) -> Iterator[Namespace]:
    """NumPy if ``floats``, then mpmath with ``first`` digits, twice as many, ... and ``last``.

    Doubling keeps the work of all the failed attempts below that of the one that succeeds.

    Examples
    --------
    >>> [xp.library.dps for xp in precisions(50, 360, floats=False)]
    [50, 100, 200, 360]
    """
    if floats:
        yield np
    digits = first
    while digits < last:
        yield precise(digits)
        digits *= 2
    yield precise(max(first, last))


def roundoff(xp: Namespace) -> Scalar:
    """A bound on the relative error of one operation in ``xp``."""
    return 2.0**-53 if xp is np else +xp.library.eps


def refined(evaluate: Callable[[Namespace], Scalar], small: float) -> float:
    """The float nearest to a difference of order-one terms, however nearly they cancel.

    ``evaluate(np)`` stands if it is finite and at least ``small`` in size. It may return NaN to
    say that floats will not do.

    Examples
    --------
    >>> refined(lambda xp: xp.exp(1e-30) - 1, small=1e-4)
    1e-30
    """
    for xp in precisions(BEYOND_FLOATS):
        value = float(evaluate(xp))
        if small <= abs(value) < math.inf:
            break
    return value
