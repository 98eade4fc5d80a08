"""A sample size to a few percent, from a few thousand trials in all.

`sample_size` reaches any precision, but spends ten times as many trials on its way. Here a few
trials at each size bracket the answer. Each further run is made at the best estimate so far, and
all runs count: the normal quantile of the probability of error is taken as linear in ``sqrt(n)``.
That is the first-order law of one crossover, and near the target it also fits many.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import log_ndtr, ndtri

from exponents.formulas.arithmetic import Array
from exponents.probabilities.bracketing import bracket_size
from exponents.probabilities.tally import Z95

MOST_SAMPLES = 10**12
# Trials are planned from estimates of their cost, never from a clock, so that a seed repeats.
_SEARCH_SECONDS = 0.5
# The limits on the relative precision to which the error at the answer is estimated.
_FINEST, _COARSEST = 0.07, 0.35
# Where the error falls steeply, the search ends once the size is known to this share of that
# precision. Where it falls slowly, the trials are doubled while the limits are this far apart.
_STEEP_SHARE, _WIDEST_RATIO = 0.15, 1.2
# The start is usually within this share of the answer.
_FIRST_STEP = 0.4
# A run of the bracketing expects this many errors at the target.
_BRACKETING_ERRORS = 3
# To show the slope, each run has one of this share of its trials at a smaller size: where the
# quantile is this much higher, or at a quarter of the size.
_SLOPE_SHARE, _SLOPE_RISE = 0.125, 1.2
# Runs count while their size is within this factor of the estimate, which is also its longest step.
_WINDOW = 6.0
# The likelihood is summed on a grid: of log sizes, densest at the estimate, and of the rise of the
# quantile from the answer down to n = 0, which is 1.6 for one crossover at an error of 0.05.
_LOG_RATIOS = math.log(_WINDOW) * np.sinh(np.linspace(-5, 5, 81)) / math.sinh(5)
_RISES = np.geomspace(0.2, 100, 31)
_RISE_SPREAD = 0.2


def affordable_precision(error: float, seconds: float) -> float:
    """The relative precision of an estimate of ``error`` that suits trials of this cost."""
    rtol = Z95 * math.sqrt(seconds / (error * _SEARCH_SECONDS))
    return min(max(rtol, _FINEST), _COARSEST) * (1 - error)


def rough_size(
    run: Callable[[int, int], tuple[int, int]], error: float, rtol: float, start: float, least: int
) -> tuple[float, float]:
    """The 95% limits of the size at which trials fail with probability ``error``.

    ``run(n, trials)`` makes at least so many trials, and gives the errors and the trials made. The
    search spends what would estimate ``error`` to the relative precision ``rtol``. Both limits are
    infinite if `MOST_SAMPLES` are too few.
    """
    runs: list[tuple[int, int, int]] = []
    few = math.ceil(_BRACKETING_ERRORS / min(error, 1 - error))
    planned, spent = (Z95 / rtol) ** 2 * (1 - error) / error, 0

    def seems_enough(n: int) -> bool:
        runs.append((n, *run(n, few)))
        return runs[-1][1] <= error * runs[-1][2]

    step = max(1, round(_FIRST_STEP * start))
    failing, passing = bracket_size(
        seems_enough, round(start), least=least, most=MOST_SAMPLES, step=step, growth=4, width=1
    )
    if passing is None:
        return math.inf, math.inf
    narrow_ratio = (1 + _STEEP_SHARE * rtol) ** 2
    size = math.sqrt(max(failing, least) * passing)
    while True:
        (low, size, high), rise = _posterior(np.array(runs, dtype=float), error, size)
        size = min(max(size, least), MOST_SAMPLES)
        allowed = planned if high <= _WIDEST_RATIO * low else 2 * planned
        if spent >= allowed or high <= max(least, narrow_ratio * low):
            break
        # The limits close in with the root of the trials, which at most double at a time.
        lacking = spent * ((math.log(high / low) / math.log(narrow_ratio)) ** 2 - 1)
        trials = max(few, math.ceil(min(spent, allowed - spent, lacking)))
        smaller = max(least, round(size * (1 - min(_SLOPE_RISE / rise, 0.5)) ** 2))
        runs.append((smaller, *run(smaller, math.ceil(_SLOPE_SHARE * trials))))
        runs.append((round(size), *run(round(size), trials)))
        spent += runs[-1][2]
    if high > MOST_SAMPLES:
        return math.inf, math.inf
    return max(least, math.floor(low)), max(least, math.ceil(high))


def _posterior(runs: Array, error: float, guess: float) -> tuple[Array, float]:
    """The 2.5%, 50% and 97.5% points of the size, and the likely rise, given the runs.

    ``runs`` has the rows ``(n, errors, trials)``.
    """
    n, errors, trials = runs[np.abs(np.log(runs[:, 0] / guess)) <= 1.01 * math.log(_WINDOW)].T
    shortfalls = 1 - np.sqrt(n / (guess * np.exp(_LOG_RATIOS)[:, None]))
    quantiles = ndtri(error) + _RISES[:, None, None] * shortfalls
    logs = log_ndtr(quantiles) @ errors + log_ndtr(-quantiles) @ (trials - errors)
    # With no samples a crossover is a coin's toss, so a rise to less than that is unlikely.
    lacking = np.log(np.maximum(-ndtri(error) / _RISES, 1))
    logs -= (lacking[:, None] / _RISE_SPREAD) ** 2 / 2
    joint = np.exp(logs - logs.max()) * np.gradient(_LOG_RATIOS)
    masses = joint.sum(0)
    shares = (masses.cumsum() - masses / 2) / masses.sum()
    sizes = guess * np.exp(np.interp([0.025, 0.5, 0.975], shares, _LOG_RATIOS))
    return sizes, math.exp(np.average(np.log(_RISES), weights=joint.sum(1)))
