"""How likely is an error at this sample size?"""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from typing import TYPE_CHECKING, SupportsIndex, TypeAlias, TypeGuard, overload

import numpy as np

from exponents.data.labels import Pair
from exponents.learning.protocol import LearnerLike, Source
from exponents.learning.rule import ChowLiuRule
from exponents.models.model import Seed
from exponents.probabilities.events import Event
from exponents.probabilities.routes import METHODS, Routes
from exponents.probabilities.running import StoppingRule, run_trials
from exponents.probabilities.setting import ChowLiuProblem, Setting
from exponents.probabilities.truth import has_several_right_trees
from exponents.rates.rankings.exponent import score_solver
from exponents.rates.solutions import Effort
from exponents.results.probabilities import Probability
from exponents.results.result import Result
from exponents.results.sequence import Results
from exponents.runtime.checks import listed, one_of, real_number, whole_number
from exponents.runtime.workers import limits_blas

if TYPE_CHECKING:
    from exponents.models.empirical.event import EventFunction

#: A number of samples: an int, a `SampleSize`, or a whole float such as 1e6.
Size: TypeAlias = SupportsIndex | float

_MOST_SIZES = 100_000
# Beyond this, n times a rate could overflow.
_LARGEST_SIZE = 10**100


@overload
def simulate(
    model: Source,
    n: Size,
    trials: Size,
    *,
    learner: LearnerLike | None = ...,
    ties: str = ...,
    wrong_edges: int = ...,
    crossover: tuple[Pair, Pair] | None = ...,
    event: "EventFunction | None" = ...,
    rng: Seed = ...,
    executor: Executor | None = ...,
) -> Probability: ...
@overload
def simulate(
    model: Source,
    n: Iterable[Size],
    trials: Size,
    *,
    learner: LearnerLike | None = ...,
    ties: str = ...,
    wrong_edges: int = ...,
    crossover: tuple[Pair, Pair] | None = ...,
    event: "EventFunction | None" = ...,
    rng: Seed = ...,
    executor: Executor | None = ...,
) -> Results[Probability]: ...
@limits_blas
def simulate(
    model: Source,
    n: Size | Iterable[Size],
    trials: Size,
    *,
    learner: LearnerLike | None = None,
    ties: str = "random",
    wrong_edges: int = 0,
    crossover: tuple[Pair, Pair] | None = None,
    event: "EventFunction | None" = None,
    rng: Seed = None,
    executor: Executor | None = None,
) -> Probability | Results[Probability]:
    """Learn the structure from ``n`` samples, ``trials`` times over, and count the errors.

    Chow-Liu and CLThres see only counts or the scatter matrix, so those are drawn directly.

    Parameters
    ----------
    model : Model or IsingEnsemble
        The truth. Where it declares none, any optimal tree projection is right. Hidden nodes may
        be renamed. An ensemble draws a fresh model for each trial. With missing cells, each pair
        is scored on the rows that hold both its nodes.
    n : int or list of int
        Samples in a trial; at least 3 for a Gaussian model.
    trials : int
        The number of independent trials at each size.
    learner : callable, optional
        Takes ``model.sample(n)`` and returns something whose ``edges`` are pairs of column
        positions. The default is the thesis's Chow-Liu; `latent_tree` with hidden nodes; and
        `cmit` for an Ising model with cycles or an ensemble. Give options through
        ``functools.partial``. `chow_liu` and `clthres` rank pairs as they do on data, by
        information less its chance level.
    ties : {"random", "fail", "order"}
        Pairs of equal score are ranked at random, against the truth, or in the order of ``nodes``.
        Under ``"random"`` a learner gets the columns shuffled, so that their order tells it
        nothing. One that relies on their positions needs ``"order"``.
    wrong_edges : int
        A trial fails if it loses more true edges than this, or adds more false ones.
    crossover : (edge, pair), optional
        Count instead the trials in which ``pair`` looks more informative than ``edge``.
    event : callable, optional
        Count instead the samples whose empirical distribution ``Q`` meets a relation, such as
        ``lambda Q: Q.mutual_information(0, 1) <= 0.05``. See `sanov`.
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
    count = whole_number(trials, "trials")
    setting = Setting(model, learner, ties, wrong_edges, crossover, rng, executor, event=event)

    def answer(n: int) -> Probability:
        return run_trials(setting.trials(n), count, setting.rng, executor).probability(n)

    return at_each(n, answer, setting.notes, _decay(setting))


@overload
def error_probability(
    model: Source,
    n: Size,
    *,
    method: str = ...,
    rtol: float = ...,
    learner: LearnerLike | None = ...,
    ties: str = ...,
    wrong_edges: int = ...,
    crossover: tuple[Pair, Pair] | None = ...,
    event: "EventFunction | None" = ...,
    rng: Seed = ...,
    executor: Executor | None = ...,
) -> Probability: ...
@overload
def error_probability(
    model: Source,
    n: Iterable[Size],
    *,
    method: str = ...,
    rtol: float = ...,
    learner: LearnerLike | None = ...,
    ties: str = ...,
    wrong_edges: int = ...,
    crossover: tuple[Pair, Pair] | None = ...,
    event: "EventFunction | None" = ...,
    rng: Seed = ...,
    executor: Executor | None = ...,
) -> Results[Probability]: ...
@limits_blas
def error_probability(
    model: Source,
    n: Size | Iterable[Size],
    *,
    method: str = "auto",
    rtol: float = 0.02,
    learner: LearnerLike | None = None,
    ties: str = "random",
    wrong_edges: int = 0,
    crossover: tuple[Pair, Pair] | None = None,
    event: "EventFunction | None" = None,
    rng: Seed = None,
    executor: Executor | None = None,
) -> Probability | Results[Probability]:
    """The probability that the structure learnt from ``n`` samples is wrong, however small.

    Parameters
    ----------
    model : Model or IsingEnsemble
        The truth, as in `simulate`.
    n : int or list of int
        The sample size.
    method : str
        ``"exact"`` enumerates the types of a small discrete problem. ``"simulate"`` samples
        plainly, and runs any learner. ``"importance"`` tilts the samples to the minimisers of the
        crossovers or ``event``. ``"annealing"`` carries populations of samples into the error, and
        reaches many states, several crossovers at once and thresholds. ``"auto"`` takes the
        cheapest of these four. ``"asymptotic"`` is an approximation, and ``"bound"`` an upper
        bound. Missing cells take ``"simulate"`` and, in a Gaussian tree, ``"importance"``.
    rtol : float
        Sampling stops once half the 95% interval is at most this share of the value.
    learner, ties, wrong_edges, crossover, event, rng, executor
        As in `simulate`.

    Returns
    -------
    Probability, or Results for a list of ``n``
        ``log10`` stays right where ``value`` underflows.

    Raises
    ------
    ValueError
        If the method does not apply, or cannot reach ``rtol``. The message names another.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), sections 3.3 and 3.4.

    Examples
    --------
    >>> import exponents as ex
    >>> chain = ex.GaussianTree.chain([0.5, 0.6])
    >>> round(ex.error_probability(chain, n=2000, rng=0).log10, 1)
    -29.2
    """
    method = one_of(method, "method", METHODS)
    stopping = StoppingRule(real_number(rtol, "rtol", 0, 1))
    setting = Setting(model, learner, ties, wrong_edges, crossover, rng, executor, event=event)
    answer = functools.partial(Routes(setting, method).probability, stopping=stopping)
    # Where no error is possible `sample_size` answers 0, and that answer must serve as ``n``.
    least = 0 if setting.certainty is not None and setting.certainty.value == 0 else 1
    return at_each(n, answer, setting.notes, _decay(setting), least)


def checked_sizes(n: object, least: int = 1) -> list[int]:
    """A user's sample size, or list of them, as a list."""
    given = listed(n, "n", _MOST_SIZES) if _several(n) else [n]
    if not given:
        raise ValueError("n must be a sample size or a list of them, not an empty list")
    sizes = [whole_number(each, "n", least) for each in given]
    if max(sizes) > _LARGEST_SIZE:
        raise ValueError(f"n must be at most {_LARGEST_SIZE:.0e}")
    return sizes


def _several(n: object) -> TypeGuard[Iterable[object]]:
    return np.iterable(n) and not isinstance(n, str)


def at_each(
    n: object,
    answer: Callable[[int], Probability],
    notes: tuple[str, ...],
    decay: Callable[[], float] | None,
    least: int = 1,
) -> Probability | Results[Probability]:
    """One result or a list of them, each with these notes and this rate of decay."""
    sizes = checked_sizes(n, least)
    results = [
        dataclasses.replace(each, notes=(*dict.fromkeys(notes + each.notes),), decay=decay)
        for each in map(answer, sizes)
    ]
    return Results(results, n=sizes) if _several(n) else results[0]


def _decay(setting: Setting) -> Callable[[], float] | None:
    if setting.event.routes():
        return functools.partial(_event_decay, setting.event)
    if (problem := setting.spanning_tree) is None or problem.wrong_edges:
        return None
    if (
        not problem.is_plain
        and problem.crossover is None
        and has_several_right_trees(problem.model)
    ):
        return None
    return functools.partial(_decay_rate, problem)


def _event_decay(event: Event) -> float:
    rate = event.rate()
    return math.nan if rate is None else float(rate)


def _decay_rate(problem: ChowLiuProblem) -> float:
    return float(exponent_of(problem))


def exponent_of(problem: ChowLiuProblem) -> Result:
    """The exact rate of the learner's error, or of the crossover. A penalty does not change it."""
    from exponents.questions.rates import crossover_rate, error_exponent

    model, known = problem.model, problem.constraints
    if problem.crossover is None:
        required, forbidden = (map(model.pair, each) for each in (known.required, known.forbidden))
        rule = ChowLiuRule(score=problem.score, required=required, forbidden=forbidden)
        return error_exponent(model, learner=rule)
    if problem.is_plain:
        return crossover_rate(model, *map(model.pair, problem.crossover))
    solution = score_solver(model, problem.score).solve(*problem.crossover, Effort()).solution
    return Result.point(float(solution.high), "exact", "exact")
