"""Bracket the sample size at which a condition starts to hold.

Steps that grow geometrically find a size on each side, and bisection brings the two together. Every
search for a sample size starts here, whether its condition is a formula or a simulation.
"""

import math
from collections.abc import Callable

from exponents.probabilities.running import OutOfReach

# A step down keeps this share of the size: small sizes have many competing crossovers, which are
# slow to list.
_STEEPEST_DESCENT = 3, 4


def bracket_size(
    enough: Callable[[int], bool],
    start: int,
    *,
    least: int = 1,
    most: float = math.inf,
    step: int = 1,
    growth: int = 2,
    width: float = 0.0,
) -> tuple[int, int | None]:
    """A size that is not enough, and a larger one close to it that is.

    Parameters
    ----------
    enough : callable
        It is called once at most for each size, and only from ``least`` to ``most``.
    start : int
    least, most : int
        If ``least`` is enough, the first size is ``least - 1``. If ``most`` is not, the second is
        None.
    step, growth : int
        The first step away from ``start``, and the factor by which each next one is longer.
    width : float
        The two sizes are neighbours, or differ by at most this share of the larger.
    """
    n = int(min(max(start, least), most))
    failing, passing = (None, n) if enough(n) else (n, None)
    while failing is None or passing is None:
        if passing is None:
            if n >= most:
                return n, None
            n = int(min(n + step, most))
        else:
            n = max(n - step, n * _STEEPEST_DESCENT[0] // _STEEPEST_DESCENT[1], least)
            if n == passing:
                return least - 1, passing
        failing, passing = (failing, n) if enough(n) else (n, passing)
        step *= growth
    while passing - failing > max(1, width * passing):
        n = max(failing + 1, math.isqrt(failing * passing))
        failing, passing = (failing, n) if enough(n) else (n, passing)
    return failing, passing


def first_enough(
    enough: Callable[[int], bool], start: int = 1, *, least: int = 1, most: float = math.inf
) -> int:
    """A size near ``start`` that is enough, while the one before it is not or is below ``least``.

    Examples
    --------
    >>> first_enough(lambda n: 0.5**n <= 1e-3)
    10
    """
    failing, passing = bracket_size(enough, start, least=least, most=most)
    if passing is None:
        raise OutOfReach(f"the error cannot be shown to meet the target by n = {failing:,}")
    return passing
