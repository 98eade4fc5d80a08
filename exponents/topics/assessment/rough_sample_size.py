"""A sample size to about ten percent, from a few thousand trials in all.

`smallest_sample_size` reaches any precision, but spends ten times as many trials on its way.
"""

import math
from collections.abc import Callable

from exponents.probabilities.running import Goal
from exponents.probabilities.tally import Z95, Tally

MOST_SAMPLES = 10**12
# Trials are planned from estimates of their cost, never from a clock, so that a seed repeats.
_POINT_SECONDS = 0.5
_FINEST, _COARSEST = 0.07, 0.35
_FIRST_STEP = 1.4


def affordable_goal(error: float, seconds: float) -> Goal:
    """A precision to suit trials of this cost, and a target that much below ``error``."""
    rtol = Z95 * math.sqrt(seconds / (error * _POINT_SECONDS))
    rtol = min(max(rtol, _FINEST), _COARSEST) * (1 - error)
    return Goal(rtol, error / (1 + rtol))


def rough_size(
    trials_at: Callable[[int], Tally], goal: Goal, start: float, least: int
) -> tuple[float, float]:
    """The 95% limits of the size that errs as often as `affordable_goal` was asked for.

    ``trials_at(n)`` runs until ``goal`` is met. The search brackets the target, then interpolates
    the logarithm of the error, which is about linear in ``n``. Both limits are infinite if
    `MOST_SAMPLES` are too few.
    """
    # The nearest size that failed (True) and that passed (False), with log(error / target).
    ends: dict[bool, tuple[int, float]] = {}

    def visit(n: int) -> bool:
        assert goal.target is not None
        tally = trials_at(n)
        excess = math.log(max(tally.errors, 0.5) / tally.trials / goal.target)
        ends[excess > 0] = n, excess
        return excess > 0

    def size_at(excess: float) -> int:
        (failing, above), (passing, below) = ends[True], ends[False]
        return math.ceil(failing + (passing - failing) * (above - excess) / (above - below))

    n, step = max(round(start), least), _FIRST_STEP
    fails = visit(n)
    while len(ends) < 2:
        if n == (MOST_SAMPLES if fails else least):
            return (math.inf, math.inf) if fails else (n, n)
        n = min(math.ceil(n * step), MOST_SAMPLES) if fails else max(int(n / step), least)
        step *= _FIRST_STEP
        visit(n)
    while ends[False][0] > 2 * ends[True][0]:
        visit(math.ceil(math.sqrt(ends[False][0] * ends[True][0])))
    # The slope is taken now: two closer sizes would give mostly noise.
    margin = size_at(0) - size_at(2 * math.log1p(goal.rtol))
    if min(abs(excess) for _, excess in ends.values()) > goal.rtol and size_at(0) < ends[False][0]:
        visit(size_at(0))
    return max(least, size_at(0) - margin), size_at(0)
