"""How fast, and how often, does a decoder miss the most divergent subset?"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterable
from concurrent.futures import Executor

import numpy as np

from exponents.learning.fitting import optional_pseudocount
from exponents.models.model import Model, Seed
from exponents.probabilities.running import Experiment, StoppingRule, run_trials, run_until
from exponents.probabilities.size_search import smallest_sample_size
from exponents.questions.probabilities import at_each
from exponents.results.probabilities import Probability, SampleSize
from exponents.results.sequence import Results
from exponents.runtime.checks import one_of, real_number, whole_number, within_limit
from exponents.runtime.workers import limits_blas
from exponents.topics.salient.error_exponent import (
    CLOSED,
    BeyondFloats,
    RivalLimits,
    Subset,
    rival_rates,
    unresolved_rate,
)
from exponents.topics.salient.exhaustive_decoder import ScoredSubset, SubsetSearch, most_cells
from exponents.topics.salient.results import SalientExponent
from exponents.topics.salient.trials import decoder_trials
from exponents.topics.salient.two_models import TwoModels, checked_size

# The local searches take time cubic in this.
_MOST_SUBSET_CELLS = 128
# Rounded tables move a divergence v by about this times v + sqrt(v).
_ROUNDING = 2e-15
# Past this relative error of the lead, the solvers in floats say nothing.
_MOST_BLUR = 0.01
_EMPTY_CELL = (
    "the likeliest error is an empty cell in the second sample, which a pseudocount puts off "
    "until n is very large"
)


@limits_blas
def salient_exponent(first: Model, second: Model, k: int) -> SalientExponent:
    """The exponent with which the exhaustive decoder's error falls, for two discrete models.

    With ``n`` samples of each model, and ``S`` the best subset, the error falls like ``exp(-n C)``:

        C = min over T != S of min { D(P' || P) + D(Q' || Q) : D(P'_T || Q'_T) >= D(P'_S || Q'_S) }

    Parameters
    ----------
    first, second : Model
        Two discrete models, for ``P`` and ``Q``.
    k : int
        The size of the subsets.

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


def exponent_and_rivals(models: TwoModels, k: int) -> tuple[SalientExponent, list[RivalLimits]]:
    """The exponent, and every rival's limits; none if the exponent is 0 or infinite outright."""
    _require_solvable(models, k := checked_size(k, len(models.nodes)))
    best = models.finite_best(k)
    nodes, notes = models.labels(best.positions), models.notes
    if best.runner_up is None:
        return SalientExponent.point(math.inf, "exact", "exact", nodes=nodes, notes=notes), []
    if best.tied:
        rival = models.labels(best.runner_up.positions)
        notes = ("the two subsets tie, up to rounding", *notes)
        return SalientExponent.point(
            0.0, "exact", "exact", nodes=nodes, rival=rival, notes=notes
        ), []
    # A rate goes with the square of the lead, which rounding of the tables blurs.
    blur = _ROUNDING * (best.value + best.value**0.5) / (best.value - best.runner_up.value)
    if blur > _MOST_BLUR:
        return _beyond_floats(models, best, best.runner_up.positions), []
    subsets = itertools.combinations(range(len(models.nodes)), k)
    others = (subset for subset in subsets if subset != best.positions)
    try:
        rivals = rival_rates(models.p, models.q, best.positions, others)
    except BeyondFloats as beyond:
        return _beyond_floats(models, best, beyond.rival), []
    return _least_rate(models, best, rivals, float(blur)), rivals


def _least_rate(
    models: TwoModels, best: ScoredSubset, rivals: list[RivalLimits], blur: float
) -> SalientExponent:
    nearest = min(rivals, key=lambda rival: rival.high)
    low, high = min(nearest.high, *(rival.low for rival in rivals)), nearest.high
    by_emptying = high >= nearest.emptying * (1 - 1e-6)
    met = low >= high * (1 - CLOSED + blur)
    return SalientExponent.bracket(
        high if met else low * (1 - blur),
        high if met else high * (1 + blur),
        "exact",
        value=high,
        nodes=models.labels(best.positions),
        rival=models.labels(nearest.positions),
        notes=(_EMPTY_CELL, *models.notes) if by_emptying else models.notes,
    )


def _beyond_floats(models: TwoModels, best: ScoredSubset, rival: Subset) -> SalientExponent:
    value, high = unresolved_rate(models.p, models.q, best.positions, rival)
    note = "too small for the solver: the value is this rival's rate to second order"
    nodes, other, notes = models.labels(best.positions), models.labels(rival), (note, *models.notes)
    return SalientExponent.bracket(
        0.0, high, "exact", value=value, nodes=nodes, rival=other, notes=notes
    )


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
        SubsetSearch(len(models.nodes), k, seconds).require_affordable(
            "lower k, or use simulate_salient"
        )


@limits_blas
def simulate_salient(
    first: Model,
    second: Model,
    k: int,
    n: int | Iterable[int],
    trials: int,
    *,
    method: str = "exhaustive",
    pseudocount: float | None = None,
    rng: Seed = None,
    executor: Executor | None = None,
) -> Probability | Results[Probability]:
    """Run the decoder on ``n`` samples of each model, ``trials`` times, and count the errors.

    The decoder is that of the thesis: `salient_subset` with ``penalty=None``.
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


@limits_blas
def salient_sample_size(
    first: Model,
    second: Model,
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

    Parameters
    ----------
    first, second, k, method, pseudocount, rng, executor
        As in `simulate_salient`.
    error, rtol : float
        The target, and the relative margin of the search, which is that of `sample_size`.

    Returns
    -------
    SampleSize
        An estimate whose ``value`` is the safe end of its 95% interval.

    Examples
    --------
    >>> import exponents as ex
    >>> p, q = ex.DiscreteTree.chain([0.2, 0.25]), ex.DiscreteTree.chain([0.35, 0.25])
    >>> round(ex.salient_sample_size(p, q, 2, rng=0).value, -2)
    200
    """
    error, rtol = real_number(error, "error", 0, 1), real_number(rtol, "rtol", 0, 1)
    models, rng = TwoModels.read(first, second), np.random.default_rng(rng)
    k = checked_size(k, len(models.nodes))
    at = _trials_at(models, k, method, pseudocount)
    least = 1 if models.discrete else k + 2
    if k == len(models.nodes):
        return SampleSize.point(least, "exact", "exact", error=error, notes=models.notes)

    def curve(n: int, rule: StoppingRule) -> Probability:
        return run_until(at(n), rule, rng, executor).probability(n)

    size = smallest_sample_size(curve, error, rtol, least=least, lattice=models.discrete)
    return dataclasses.replace(size, notes=models.notes)


def _trials_at(
    models: TwoModels, k: int, method: str, pseudocount: float | None
) -> Callable[[int], Experiment]:
    one_of(method, "method", ("exhaustive", "tree"))
    pseudocount = optional_pseudocount(pseudocount, models.p.model.family)
    truth = models.single_best(checked_size(k, len(models.nodes))).positions

    def at(n: int) -> Experiment:
        n = whole_number(n, "n", 1 if models.discrete else len(truth) + 2, 10**12)
        return decoder_trials(models.p, models.q, truth, n, method, pseudocount)

    return at
