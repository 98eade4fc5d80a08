"""How many samples keep the probability of error below a target?"""

import dataclasses
import functools
import math
from collections.abc import Iterator
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from exponents.data.labels import Pair
from exponents.learning.protocol import LearnerLike, Source
from exponents.learning.rule import ChowLiuRule
from exponents.models.model import Model, Seed
from exponents.probabilities.routes import Routes
from exponents.probabilities.running import OutOfReach, StoppingRule, run_trials
from exponents.probabilities.setting import Setting
from exponents.probabilities.size_search import smallest_sample_size
from exponents.probabilities.trials import discrete_statistics, gaussian_statistics
from exponents.probabilities.truth import has_several_right_trees
from exponents.probabilities.two_phase import TwoPhaseSampling
from exponents.questions.probabilities import exponent_of
from exponents.results.probabilities import Probability, SampleSize
from exponents.results.result import Result
from exponents.runtime.checks import real_number
from exponents.runtime.workers import limits_blas

if TYPE_CHECKING:
    from exponents.models.empirical.event import EventFunction

# The search evaluates tens of sizes, so each must be cheap.
_QUICK_SECONDS = 0.05
_SLOWEST_TRIAL_SECONDS = 1.0
# Where no exponent suggests a size.
_FIRST_GUESS = 32
_LIMIT_PRECISION = 0.05
# Sizes beyond the answer are screened in steps of this factor, with a few trials each, for as long
# as a trial is this quick.
_SCREEN_FACTOR, _SCREEN_TRIALS, _SCREEN_SECONDS = 8, 24, 0.03
# Even fair margins vary, so the ripple is only this measured share of a row's worth, for a true
# edge and for an independent pair. Margins further from 1/2 leave none.
_EDGE_RIPPLE, _PAIR_RIPPLE, _NEARLY_FAIR = 0.075, 0.165, 0.12


@limits_blas
def sample_size(
    model: Source,
    error: float = 0.05,
    *,
    rtol: float = 0.01,
    learner: LearnerLike | None = None,
    ties: str = "random",
    wrong_edges: int = 0,
    crossover: tuple[Pair, Pair] | None = None,
    event: "EventFunction | None" = None,
    rng: Seed = None,
    executor: Executor | None = None,
) -> SampleSize:
    """The sample size from which the probability of error stays at or below ``error``.

    That is one more than the last ``n`` at which the probability exceeds ``error``. Discrete
    errors can rise from one small ``n`` to the next, so an answer below 100 is also checked at
    each of the next seven sizes, and every answer at twice its size. A learner that converges to a
    wrong graph has no such size, however well it does on a few samples.

    Parameters
    ----------
    model : Model or IsingEnsemble
        The truth, as in `simulate`.
    error : float
        The target, strictly between 0 and 1.
    rtol : float
        Half the width of the 95% interval, as a share of the answer.
    learner, ties, wrong_edges, crossover, event, rng, executor
        As in `simulate`.

    Returns
    -------
    SampleSize
        ``value`` is an int, and equals ``high``: the safe end of the interval. It is 0 where no
        error is possible.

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
    setting = Setting(model, learner, ties, wrong_edges, crossover, rng, executor, event=event)
    if setting.certainty is not None and setting.certainty.value == 0:
        notes = (*setting.notes, setting.certainty.reason)
        return SampleSize.point(0, "exact", "exact", error=error, notes=notes)
    try:
        size = _SampleSizeQuestion(setting, error).answer(rtol)
    except OutOfReach as reason:
        raise OutOfReach(f"an error of {error:g} is out of reach: {reason}") from None
    return dataclasses.replace(size, notes=setting.notes)


@runtime_checkable
class _SawtoothEvent(Protocol):
    def sawtooth(self) -> int:
        """The further sample sizes within which the probability may rise again, at any size."""


class _SampleSizeQuestion:
    """Joins the search to a setting: its curve, where to start, and what the learner tends to."""

    def __init__(self, setting: Setting, error: float) -> None:
        self.setting, self.error, self.routes = (
            setting,
            error,
            Routes(setting, further=[TwoPhaseSampling]),
        )
        self.gaussian = setting.model is not None and setting.model.is_gaussian
        self.most = (gaussian_statistics if self.gaussian else discrete_statistics).MOST_SAMPLES
        self._last: Probability | None = None
        self._relapsed = False
        # Gaps slow the learner, but do not change what it tends to.
        self._limit = setting if setting.missing is None else setting.without_gaps()

    def answer(self, rtol: float) -> SampleSize:
        self._refuse_the_hopeless()
        event = self.setting.event
        start: float = _FIRST_GUESS
        if self._exponent is not None and 0 < self._exponent.high < math.inf:
            start = -math.log(self.error) / self._exponent.value
        return smallest_sample_size(
            self._curve,
            self.error,
            rtol,
            start=start,
            least=event.least_samples(3 if self.gaussian else 1),
            most=self.most,
            lattice=not self.gaussian,
            sawtooth=event.sawtooth() if isinstance(event, _SawtoothEvent) else 0,
            ripple=self._ripple,
            flattens=self._may_add_edges,
            suspects=self._suspects,
        )

    @property
    def _thresholded_model(self) -> Model | None:
        """The model, if its learner is a rule with a threshold."""
        rule = self.setting.rule
        return None if rule is None or rule.spans else self.setting.model

    @property
    def _may_add_edges(self) -> bool:
        """Whether a threshold must keep out independent pairs, which it does only slowly."""
        model = self._thresholded_model
        return model is not None and len(model.edges) < len(model.nodes) - 1

    def _ripple(self, n: int) -> float:
        """The nats by which the error leaves its trend, as whole counts pass a threshold.

        Two fair binary nodes are informative by the number of rows in which they agree, and at
        ``z`` standard deviations one row is worth ``2 z / sqrt(n)`` nats. Other tables are blurred
        by their margins.
        """
        if self.gaussian or (model := self._thresholded_model) is None:
            return 0.0
        binary = np.flatnonzero(model.as_discrete().sizes == 2).tolist()
        if sum(abs(model.joint_at([node])[0] - 0.5) < _NEARLY_FAIR for node in binary) < 2:
            return 0.0
        jump = 2 * math.sqrt(-2 * math.log(self.error) / n)
        return jump * (_PAIR_RIPPLE if self._may_add_edges else _EDGE_RIPPLE)

    @functools.cached_property
    def _exponent(self) -> Result | None:
        """The rate at which the error falls, where that is quick to find."""
        problem = self._limit.spanning_tree
        if problem is None:
            return self.setting.event.rate()
        if problem.wrong_edges:
            return None
        if problem.crossover is None and has_several_right_trees(problem.model):
            return None
        return exponent_of(problem)

    def _inconsistency(self, rule: ChowLiuRule) -> str | None:
        model = self.setting.model
        return None if model is None else self.setting.event.inconsistency(model, rule)

    def _refuse_the_hopeless(self) -> None:
        setting, exponent = self.setting, self._exponent
        if self._limit.certainty is not None and self._limit.certainty.value:
            raise OutOfReach(self._limit.certainty.reason)
        if setting.rule is not None and (reason := self._inconsistency(setting.rule)):
            raise OutOfReach(f"the error tends to 1, as {reason}")
        # With an exponent of 0 two pairs tie, and the error tends to what their tie leaves.
        if exponent is not None and exponent.high == 0:
            largest = max(self._later_sizes(1), default=_FIRST_GUESS)
            stopping = StoppingRule(_LIMIT_PRECISION * (1 - self.error), self.error)
            if (limit := self._curve(largest, stopping)).value > self.error:
                reasons = ["the error exponent is 0", *exponent.notes]
                reasons.append(f"the error is still {limit.value:.2g} at n = {largest:,}")
                raise OutOfReach("; ".join(reasons))

    def _curve(self, n: int, stopping: StoppingRule) -> Probability:
        last = self._last
        if last is not None and last.n < n:
            # An error that was small and has returned for certain is not followed as far.
            is_lost = self._relapsed and last.value == 1
            slowest = _SCREEN_SECONDS if is_lost else _SLOWEST_TRIAL_SECONDS
            if self._trial_seconds(n) > slowest:
                reason = (
                    "having been smaller before"
                    if is_lost
                    else "and larger trials take over a second each"
                )
                raise OutOfReach(f"the error is {last.value:.2g} at n = {last.n:,}, {reason}")
        self._last = self.routes.probability(n, stopping, _QUICK_SECONDS)
        return self._last

    def _trial_seconds(self, n: int) -> float:
        try:
            return self.setting.trials(n).seconds
        except ValueError:  # A trial of this size is refused.
            return math.inf

    def _later_sizes(self, n: int) -> Iterator[int]:
        while n < self.most:
            n = min(_SCREEN_FACTOR * n, self.most)
            if self._trial_seconds(n) > _SCREEN_SECONDS:
                return
            yield n

    def _suspects(self, n: int) -> Iterator[int]:
        """The sizes beyond ``n`` at which a few trials err too often."""
        setting = self.setting
        # Trials without an error end the screen, unless the error may yet return. A user's learner
        # can be far slower on many rows than is guessed, so it gets them only for a reason.
        if setting.rule is None:
            may_return = self._inconsistency(ChowLiuRule()) is not None
        else:
            may_return = self._exponent is None or self._exponent.high == 0
        for size in self._later_sizes(n):
            tally = run_trials(setting.trials(size), _SCREEN_TRIALS, setting.rng, setting.executor)
            if tally.errors > self.error * tally.trials:
                self._relapsed = True
                yield size
            elif not (tally.errors or may_return):
                return
