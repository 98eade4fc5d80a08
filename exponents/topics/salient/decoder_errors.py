"""How fast, and how often, does a decoder miss the most divergent subset?"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from typing import Any

import numpy as np

from exponents.learning.fitting import checked_pseudocount
from exponents.models.model import Seed
from exponents.probabilities.running import Experiment, Goal, run_trials, run_until
from exponents.probabilities.size_search import smallest_sample_size
from exponents.questions.probabilities import at_each
from exponents.results.probabilities import Probability, SampleSize
from exponents.runtime.checks import one_of, real_number, whole_number, within_limit
from exponents.topics.salient.error_exponent import CLOSED, Rival, rival_rates
from exponents.topics.salient.exhaustive_decoder import Choice, Search, most_cells, tie_floor
from exponents.topics.salient.results import SalientExponent
from exponents.topics.salient.trials import decoder_trials
from exponents.topics.salient.two_models import TwoModels, checked_size

_MOST_SUBSET_CELLS = 128
_ROUNDING = 2e-15
_EMPTY_CELL = (
    "the likeliest error is an empty cell in the second sample, which a pseudocount puts off "
    "until n is very large"
)


def salient_exponent(first: Any, second: Any, k: int) -> SalientExponent:
    """The exponent with which the exhaustive decoder's error falls, for two discrete models.

    With ``n`` samples of each model, and ``S`` the best subset, the error falls like ``exp(-n C)``:

        C = min over T != S of min { D(P' || P) + D(Q' || Q) : D(P'_T || Q'_T) >= D(P'_S || Q'_S) }

    Returns
    -------
    SalientExponent
        Has ``nodes`` and their ``rival``. The problem is not convex: the result is exact where the
        optimum is proven, and else a bracket whose ``value`` is the best found.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), proposition 7.2.

    Examples
    --------
    >>> import exponents as ex
    >>> p, q = ex.DiscreteTree.chain([0.2, 0.25]), ex.DiscreteTree.chain([0.35, 0.25])
    >>> exponent = ex.salient_exponent(p, q, 2)
    >>> exponent.nodes, exponent.rival, round(exponent.value, 6), exponent.kind
    ((0, 1), (0, 2), 0.00755, 'exact')
    """
    return exponent_and_rivals(TwoModels.read(first, second), k)[0]


def exponent_and_rivals(models: TwoModels, k: int) -> tuple[SalientExponent, list[Rival]]:
    """The exponent, and every rival's limits; none if the exponent is 0 or infinite outright."""
    _require_solvable(models, k := checked_size(k, len(models.nodes)))
    best = models.finite_best(k)
    fields: dict[str, Any] = {"nodes": models.labels(best.positions), "notes": models.notes}
    if best.runner_up is None:
        return SalientExponent.point(math.inf, "exact", "exact", **fields), []
    if best.tied:
        fields |= {"rival": models.labels(best.runner_up.positions)}
        fields["notes"] = ("the two subsets tie, up to rounding", *models.notes)
        return SalientExponent.point(0.0, "exact", "exact", **fields), []
    subsets = itertools.combinations(range(len(models.nodes)), k)
    others = (subset for subset in subsets if subset != best.positions)
    rivals = rival_rates(models.p, models.q, best.positions, others)
    nearest = min(rivals, key=lambda rival: rival.high)
    low, high = min(nearest.high, *(rival.low for rival in rivals)), nearest.high
    fields["rival"] = models.labels(nearest.positions)
    if nearest.high >= nearest.emptying * (1 - 1e-6):
        fields["notes"] = (_EMPTY_CELL, *models.notes)
    # A rate goes with the square of the lead, which rounding of the tables blurs.
    blur = _ROUNDING * (best.value + math.sqrt(best.value)) / (best.value - best.runner_up.value)
    if low >= high * (1 - CLOSED + blur):
        return SalientExponent.point(high, "exact", "exact", **fields), rivals
    limits: dict[str, Any] = {
        "value": high,
        "low": low * max(0, 1 - blur),
        "high": high * (1 + blur),
    }
    return SalientExponent(**limits, kind="bracket", method="exact", **fields), rivals


def _require_solvable(models: TwoModels, k: int) -> None:
    if not models.discrete:
        raise ValueError(
            "the decoder's error exponent is for discrete models; simulate_salient and "
            "salient_sample_size also take Gaussian ones"
        )
    if k < len(models.nodes):
        cells = math.prod(sorted(models.p.sizes)[-k:])
        within_limit(cells, _MOST_SUBSET_CELLS, "cells in a subset's table for an exponent")
        seconds = 5e-4 + 2e-4 * k + 1e-5 * most_cells(models.p.sizes, min(2 * k, len(models.nodes)))
        Search(len(models.nodes), k, seconds).require_affordable("lower k, or use simulate_salient")


def simulate_salient(
    first: Any,
    second: Any,
    k: int,
    n: int | Iterable[int],
    trials: int,
    *,
    method: str = "exhaustive",
    pseudocount: float | None = None,
    rng: Seed = None,
    executor: Executor | None = None,
) -> Any:
    """Run `salient_subset` on ``n`` samples of each model, ``trials`` times, and count the errors.

    A trial fails unless it finds the models' own best subset, with no tie.

    Parameters
    ----------
    first, second : Model
    k : int
    n : int or list of int
    trials : int
    method : {"exhaustive", "tree"}
    pseudocount : float, optional
        As in `salient_subset`.
    rng, executor
        As in `simulate`.

    Returns
    -------
    Probability, or Results for a list of ``n``
        The share of errors, with Clopper and Pearson's 95% interval.

    Examples
    --------
    >>> import exponents as ex
    >>> p, q = ex.DiscreteTree.chain([0.2, 0.25]), ex.DiscreteTree.chain([0.35, 0.25])
    >>> round(ex.simulate_salient(p, q, 2, n=200, trials=20_000, rng=0).value, 1)
    0.1
    """
    models, trials = TwoModels.read(first, second), whole_number(trials, "trials")
    at, rng = _trials_at(models, k, method, pseudocount), np.random.default_rng(rng)

    decay = functools.partial(_decay_rate, models, k) if method == "exhaustive" else None

    def answer(n: int) -> Probability:
        return run_trials(at(n), trials, rng, executor).probability(n)

    return at_each(n, answer, models.notes, decay)


def _decay_rate(models: TwoModels, k: int) -> float:
    try:
        return exponent_and_rivals(models, k)[0].value
    except ValueError:  # These models have no exponent, so a plot shows no slope.
        return 0.0


def salient_sample_size(
    first: Any,
    second: Any,
    k: int,
    error: float = 0.05,
    *,
    rtol: float = 0.02,
    method: str = "exhaustive",
    pseudocount: float | None = None,
    rng: Seed = None,
    executor: Executor | None = None,
) -> SampleSize:
    """The samples of each model from which the decoder errs at most at ``error``, by simulation.

    The arguments are those of `simulate_salient`, and the search is that of `sample_size`.

    Examples
    --------
    >>> import exponents as ex
    >>> p, q = ex.DiscreteTree.chain([0.2, 0.25]), ex.DiscreteTree.chain([0.35, 0.25])
    >>> round(ex.salient_sample_size(p, q, 2, rng=0).value, -2)
    200
    """
    error, rtol = real_number(error, "error", 0, 1), real_number(rtol, "rtol", 0, 1)
    models, rng = TwoModels.read(first, second), np.random.default_rng(rng)
    at = _trials_at(models, k, method, pseudocount)
    least = 1 if models.discrete else int(k) + 2
    if k == len(models.nodes):
        return SampleSize.point(least, "exact", "exact", error=error, notes=models.notes)

    def curve(n: int, goal: Goal) -> Probability:
        return run_until(at(n), goal, rng, executor).probability(n)

    size = smallest_sample_size(curve, error, rtol, least=least, lattice=models.discrete)
    return dataclasses.replace(size, notes=models.notes)


def _trials_at(
    models: TwoModels, k: int, method: str, pseudocount: Any
) -> Callable[[int], Experiment]:
    one_of(method, "method", ("exhaustive", "tree"))
    if pseudocount is not None:
        pseudocount = checked_pseudocount(pseudocount, models.p.model.family)
    truth = single_best(models, checked_size(k, len(models.nodes))).positions

    def at(n: int) -> Experiment:
        n = whole_number(n, "n", 1 if models.discrete else len(truth) + 2, 10**12)
        return decoder_trials(models.p, models.q, truth, n, method, pseudocount)

    return at


def single_best(models: TwoModels, k: int) -> Choice:
    """The models' best subset; refuses them if it is seen to tie with another."""
    best = models.decode(k, "auto")[0]
    # The dynamic program names no runner-up, but a node that adds nothing shows a tie.
    untested = best.runner_up is None and 1 < k < len(models.nodes)
    if best.tied or (untested and models.decode(k - 1, "tree")[0].value >= tie_floor(best.value)):
        raise ValueError(
            f"{models.labels(best.positions)!r} ties with another subset of {k:,} nodes, so there "
            "is no single right answer; if fewer nodes hold all the divergence, lower k"
        )
    return best
