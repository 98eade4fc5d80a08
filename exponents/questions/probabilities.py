"""How likely is an error at this sample size?"""

import dataclasses
import functools
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from typing import Any

import numpy as np

from exponents.data.labels import Pair
from exponents.models.model import Seed
from exponents.probabilities.routes import METHODS, Routes
from exponents.probabilities.running import Goal, run_trials
from exponents.probabilities.setting import Setting
from exponents.results.probabilities import Probability
from exponents.results.sequence import Results
from exponents.runtime.checks import one_of, real_number, whole_number


def simulate(
    model: Any,
    n: int | Iterable[int],
    trials: int,
    *,
    learner: Callable[..., Any] | None = None,
    ties: str = "random",
    wrong_edges: int = 0,
    crossover: tuple[Pair, Pair] | None = None,
    rng: Seed = None,
    executor: Executor | None = None,
) -> Any:
    """Learn the structure from ``n`` samples, ``trials`` times over, and count the errors.

    Chow-Liu and CLThres see only counts or the scatter matrix, so those are drawn directly.

    Parameters
    ----------
    model : Model or IsingEnsemble
        The truth. Where it declares none, any optimal tree projection is right. Hidden nodes may
        be renamed. An ensemble draws a fresh model for each trial.
    n : int or list of int
        Samples in a trial; at least 3 for a Gaussian model.
    trials : int
    learner : callable, optional
        Takes ``model.sample(n)`` and returns something whose ``edges`` are pairs of column
        positions. The default is Chow-Liu; `latent_tree` with hidden nodes; and `cmit` for an
        Ising model with cycles or an ensemble. Give options through ``functools.partial``.
    ties : {"random", "fail"}
        Whether pairs of equal empirical information are ranked at random or against the truth.
    wrong_edges : int
        A trial fails if it loses more true edges than this, or adds more false ones.
    crossover : (edge, pair), optional
        Count instead the trials in which ``pair`` looks more informative than ``edge``.
    rng : int or numpy.random.Generator, optional
        One seed gives one answer, whatever the threads or the executor.
    executor : concurrent.futures.Executor, optional
        Where to run the trials, such as Dask's ``client.get_executor()``.

    Returns
    -------
    Probability, or Results for a list of ``n``
        The share of errors, with Clopper and Pearson's 95% interval.

    Examples
    --------
    >>> import exponents as ex
    >>> star = ex.GaussianTree.star([i / 10 for i in range(1, 10)])
    >>> round(ex.simulate(star, n=2500, trials=10**5, rng=0).value, 2)
    0.22
    """
    trials = whole_number(trials, "trials")
    setting = Setting(model, learner, ties, wrong_edges, crossover, rng, executor)

    def answer(n: int) -> Probability:
        return run_trials(setting.trials(n), trials, setting.rng, executor).probability(n)

    return at_each(n, answer, setting.notes, _decay(setting))


def error_probability(
    model: Any,
    n: int | Iterable[int],
    *,
    method: str = "auto",
    rtol: float = 0.02,
    learner: Callable[..., Any] | None = None,
    ties: str = "random",
    wrong_edges: int = 0,
    crossover: tuple[Pair, Pair] | None = None,
    rng: Seed = None,
    executor: Executor | None = None,
) -> Any:
    """The probability that the structure learnt from ``n`` samples is wrong, however small.

    Parameters
    ----------
    model : Model or IsingEnsemble
    n : int or list of int
    method : str
        ``"exact"`` enumerates the types of a small discrete problem. ``"simulate"`` samples
        plainly, and is the only route for learners other than Chow-Liu. ``"importance"`` tilts
        the samples to the minimiser of every competitive crossover. ``"auto"`` takes the cheapest
        of these three. ``"asymptotic"`` is an approximation, and ``"bound"`` an upper bound.
    rtol : float
        Sampling stops once half the 95% interval is at most this share of the value.
    learner, ties, wrong_edges, crossover, rng, executor
        As in `simulate`.

    Returns
    -------
    Probability, or Results for a list of ``n``
        ``log10`` stays right where ``value`` underflows.

    Raises
    ------
    ValueError
        If the method does not apply, or cannot reach ``rtol``. The message names another.

    Examples
    --------
    >>> import exponents as ex
    >>> chain = ex.GaussianTree.chain([0.5, 0.6])
    >>> round(ex.error_probability(chain, n=2000, rng=0).log10, 1)
    -29.2
    """
    method, goal = one_of(method, "method", METHODS), Goal(real_number(rtol, "rtol", 0, 1))
    setting = Setting(model, learner, ties, wrong_edges, crossover, rng, executor)
    routes = Routes(setting)
    return at_each(n, lambda n: routes.probability(n, method, goal), setting.notes, _decay(setting))


def at_each(
    n: Any,
    answer: Callable[[int], Probability],
    notes: tuple[str, ...],
    decay: Callable[[], float] | None,
) -> Any:
    """One result or a list of them, each with these notes and this rate of decay."""
    several = np.iterable(n) and not isinstance(n, str)
    sizes = [whole_number(each, "n") for each in (n if several else [n])]
    if not sizes:
        raise ValueError("n must be a sample size or a list of them, not an empty list")
    results = [
        dataclasses.replace(each, notes=(*dict.fromkeys(notes + each.notes),), decay=decay)
        for each in map(answer, sizes)
    ]
    return Results(results, n=sizes) if several else results[0]


def _decay(setting: Setting) -> Callable[[], float] | None:
    if setting.is_chow_liu and setting.wrong_edges == 0:
        return functools.partial(_decay_rate, setting.model, setting.crossover)
    return None


def _decay_rate(model: Any, crossover: Any) -> float:
    return float(exponent_of(model, crossover))


def exponent_of(model: Any, crossover: Any) -> Any:
    """The exact rate of Chow-Liu's error, or of one crossover given by positions."""
    from exponents.questions.rates import crossover_rate, error_exponent

    if crossover is None:
        return error_exponent(model)
    return crossover_rate(model, *map(model.pair, crossover))
