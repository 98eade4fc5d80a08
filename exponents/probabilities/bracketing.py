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
# However poor the guesses are, one step in so many halves the bracket.
_BISECTING_TURN = 4


def bracket_size(
    enough: Callable[[int], bool],
    start: int,
    *,
    least: int = 1,
    most: float = math.inf,
    step: int = 1,
    growth: int = 2,
    width: float = 0.0,
    guess: Callable[[int, int], float | None] = lambda failing, passing: None,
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
        The two sizes are neighbours, or differ by at most this share of the smaller.
    guess : callable
        From a size on each side, the size at which the condition probably starts to hold.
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
    turn = 0
    while passing - failing > (close := max(1, int(width * failing))):
        n, turn = max(failing + 1, math.isqrt(failing * passing)), turn + 1
        may_guess = turn % _BISECTING_TURN and passing - failing > 2 * close
        if may_guess and (guessed := guess(failing, passing)) is not None:
            # Beside one end, a good guess ends the search by landing just beyond the answer.
            n = min(max(round(guessed), failing + close), passing - close)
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
