"""How many samples keep the probability of error below a target?"""

import dataclasses
import math
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

from exponents.data.labels import Pair
from exponents.models.model import Seed
from exponents.probabilities.routes import Routes
from exponents.probabilities.running import Goal, OutOfReach
from exponents.probabilities.setting import Setting
from exponents.probabilities.size_search import smallest_sample_size
from exponents.probabilities.trials import discrete_statistics, gaussian_statistics
from exponents.questions.probabilities import exponent_of
from exponents.results.probabilities import Probability, SampleSize
from exponents.runtime.checks import real_number

# The search evaluates tens of sizes, so each must be cheap.
_QUICK_SECONDS = 0.05
_SLOWEST_TRIAL_SECONDS = 1.0


def sample_size(
    model: Any,
    error: float = 0.05,
    *,
    rtol: float = 0.01,
    learner: Callable[..., Any] | None = None,
    ties: str = "random",
    wrong_edges: int = 0,
    crossover: tuple[Pair, Pair] | None = None,
    rng: Seed = None,
    executor: Executor | None = None,
) -> SampleSize:
    """The sample size from which the probability of error stays at or below ``error``.

    That is one more than the last ``n`` at which the probability exceeds ``error``. Discrete
    errors can rise from one small ``n`` to the next, so an answer below 100 is also checked at
    each of the next seven sizes, and every answer at about twice its size.

    Parameters
    ----------
    model : Model or IsingEnsemble
    error : float
        The target, strictly between 0 and 1.
    rtol : float
        Half the width of the 95% interval, as a share of the answer.
    learner, ties, wrong_edges, crossover, rng, executor
        As in `simulate`.

    Returns
    -------
    SampleSize
        ``value`` is an int, and equals ``high``: the safe end of the interval.

    Raises
    ------
    ValueError
        If no sample size reaches the target, with the reason.

    Examples
    --------
    >>> import exponents as ex
    >>> chain = ex.GaussianTree.chain([0.5, 0.6])
    >>> round(ex.sample_size(chain, error=10**-29.18, rng=0).value, -2)
    2000
    """
    error, rtol = real_number(error, "error", 0, 1), real_number(rtol, "rtol", 0, 1)
    setting = Setting(model, learner, ties, wrong_edges, crossover, rng, executor)
    routes, gaussian = Routes(setting), model.family == "gaussian"
    least = 3 if gaussian else 1
    if routes.certainty is not None and routes.certainty[0] == 0:
        notes = (*setting.notes, routes.certainty[1])
        return SampleSize.point(least, "exact", "exact", error=error, notes=notes)
    seen: list[Probability] = []

    def curve(n: int, goal: Goal) -> Probability:
        if seen and seen[-1].n < n and setting.trials(n).seconds > _SLOWEST_TRIAL_SECONDS:
            raise OutOfReach(
                f"the error is {seen[-1].value:.2g} at n = {seen[-1].n:,}, and larger trials "
                "take over a second each"
            )
        seen.append(routes.probability(n, "auto", goal, _QUICK_SECONDS))
        return seen[-1]

    most = (gaussian_statistics if gaussian else discrete_statistics).MOST_SAMPLES
    try:
        start = _first_guess(routes, error)
        size = smallest_sample_size(
            curve, error, rtol, start=start, least=least, most=most, lattice=not gaussian
        )
    except OutOfReach as reason:
        raise OutOfReach(f"an error of {error:g} is out of reach: {reason}") from None
    return dataclasses.replace(size, notes=setting.notes)


def _first_guess(routes: Routes, error: float) -> float:
    """``log(1 / error) / K`` where the exponent ``K`` applies; refuses a hopeless target."""
    setting = routes.setting
    if routes.certainty is not None:
        raise OutOfReach(routes.certainty[1])
    if not setting.is_chow_liu or setting.wrong_edges:
        return 32
    exponent = exponent_of(setting.model, setting.crossover)
    if exponent.high > 0:
        return -math.log(error) / exponent.value
    if error < 0.5:  # At best the error is a tie that chance settles.
        raise OutOfReach("; ".join(["the error exponent is 0", *exponent.notes]))
    return 32
