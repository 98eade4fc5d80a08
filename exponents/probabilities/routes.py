"""The routes to a probability of error, and the choice of the cheapest."""

import contextlib
import functools
import math
from typing import Any

import numpy as np

from exponents.probabilities.enumeration.exact_probability import (
    enumerated_probability,
    enumeration_seconds,
)
from exponents.probabilities.running import (
    PATIENCE_SECONDS,
    Experiment,
    Goal,
    OutOfReach,
    run_until,
)
from exponents.probabilities.setting import Setting
from exponents.probabilities.tally import Z95, Tally
from exponents.probabilities.truth import Truth
from exponents.results.probabilities import Probability
from exponents.runtime.checks import SolverError

METHODS = ("auto", "exact", "importance", "simulate", "asymptotic", "bound")

_LEAST_GAUSSIAN_SAMPLES = 5
# Rough costs of finding and tuning the tilts, in seconds for each pair of nodes.
_TILT_SECONDS = {"gaussian": 1e-4, "discrete": 2e-3}


class Routes:
    """Answers for one setting, at any sample size."""

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self._options: dict[str, Any] = {
            name: getattr(setting, name) for name in ("ties", "wrong_edges", "crossover")
        }

    def probability(
        self, n: int, method: str, goal: Goal, quick_seconds: float = 0.25
    ) -> Probability:
        """By ``method``; "auto" enumerates if that takes at most ``quick_seconds``."""
        setting = self.setting
        if method not in ("auto", "simulate"):
            self.require_chow_liu(method)
        if method == "bound":
            from exponents.probabilities.bounds.upper_bounds import probability_bound

            return probability_bound(setting.model, n, **self._options)
        if method == "asymptotic":
            from exponents.probabilities.asymptotics.approximations import asymptotic_probability

            return asymptotic_probability(setting.model, n, **self._options)
        if self.certainty is not None:
            value, reason = self.certainty
            return Probability.between(value, value, value, "exact", "exact", n=n, notes=(reason,))
        if method == "exact" or (method == "auto" and self._exact_seconds(n) <= quick_seconds):
            return enumerated_probability(setting.model, n, **self._options)
        try:
            return self.tally(n, method, goal).probability(n)
        except OutOfReach:
            if method != "auto" or math.isinf(self._exact_seconds(n)):
                raise
        return enumerated_probability(setting.model, n, **self._options)

    def require_chow_liu(self, method: str) -> None:
        if not self.setting.is_chow_liu:
            raise ValueError(
                f"method={method!r} is for Chow-Liu on a model whose truth is a tree without "
                "hidden nodes; take method='simulate', which runs any learner"
            )

    @functools.cached_property
    def certainty(self) -> tuple[float, str] | None:
        """Chow-Liu's probability of error, with the reason, where the shape alone decides it."""
        setting = self.setting
        if not setting.is_chow_liu or setting.crossover is not None:
            return None
        learnt, true = len(setting.model.nodes) - 1, len(setting.model.links)
        if learnt - true > setting.wrong_edges:
            return 1.0, (
                f"the truth is a forest of {learnt - true + 1:,} trees, and Chow-Liu always "
                "joins them into one; learner=clthres can learn a forest"
            )
        # No spanning tree of three nodes can avoid both edges of another.
        if setting.wrong_edges >= learnt - (true == learnt <= 2):
            return 0.0, "every spanning tree is close enough to the truth"
        if getattr(setting.model, "truth", ()) is None and not np.ptp(Truth(setting.model).levels):
            return 0.0, "every tree is an optimal projection, so none is wrong"
        return None

    def _exact_seconds(self, n: int) -> float:
        if not self.setting.is_chow_liu:
            return math.inf
        return enumeration_seconds(self.setting.model, n, **self._options)

    def tally(self, n: int, method: str, goal: Goal) -> Tally:
        """Sample by "simulate", by "importance", or by whichever of them is cheaper."""
        plain = self.setting.trials(n)
        if method == "importance":
            return self._importance(plain, goal)
        if method == "simulate" or not self.setting.is_chow_liu:
            return self._run(plain, goal)
        try:
            return self._cheaper(plain, goal)
        except SolverError as refusal:
            with contextlib.suppress(OutOfReach):
                return self._run(plain, goal)
            raise OutOfReach(f"plain sampling would take too long, and {refusal}") from None

    def _run(self, trials: Experiment, goal: Goal, patience: float = PATIENCE_SECONDS) -> Tally:
        return run_until(trials, goal, self.setting.rng, self.setting.executor, patience)

    def _cheaper(self, plain: Experiment, goal: Goal) -> Tally:
        """Plain sampling gives way as soon as it must cost more than importance sampling."""
        model, samples = self.setting.model, (Z95 / goal.rtol) ** 2
        seconds = 0.05 + 2 * plain.seconds * samples
        if "_contenders" not in vars(self):
            tilting = _TILT_SECONDS[model.family] * len(model.nodes) ** 2 / 2
            with contextlib.suppress(OutOfReach):
                return self._run(plain, goal, min(seconds + tilting, PATIENCE_SECONDS))
        seconds += self._contenders.seconds * samples
        with contextlib.suppress(OutOfReach):
            return self._run(plain, goal, min(seconds, PATIENCE_SECONDS))
        return self._importance(plain, goal, or_plain=True)

    @functools.cached_property
    def _contenders(self) -> Any:
        from exponents.probabilities.importance.likely_crossovers import Contenders

        return Contenders(self.setting.model, self.setting.crossover, self.setting.wrong_edges)

    def _importance(self, plain: Any, goal: Goal, or_plain: bool = False) -> Tally:
        from exponents.probabilities.importance.mixture import ImportanceTrials

        setting, model, n = self.setting, self.setting.model, plain.n
        if model.family == "gaussian" and n < _LEAST_GAUSSIAN_SAMPLES:
            raise OutOfReach(
                f"importance sampling needs n of at least {_LEAST_GAUSSIAN_SAMPLES} for a "
                "Gaussian model; take method='simulate'"
            )
        cost, listed, tally = self._contenders.likely_cost(n), 0, Tally()
        while True:
            crossovers = self._contenders.matter(n, cost, goal.rtol)
            if (tilts := sum(len(each.tilts) for each in crossovers)) <= listed:
                return tally
            trials = ImportanceTrials(plain, crossovers, model.family, goal.rtol, setting.rng)
            if or_plain and trials.plain_seconds > plain.seconds:
                return self._run(plain, goal)
            tally, listed = self._run(trials, goal), tilts
            # An error that takes several crossovers is rarer than the likeliest of them, by more
            # than its prefactor. Dearer ones then matter too.
            rarity = -tally.probability(n).log10_high * math.log(10)
            cost = max(cost, rarity - math.log(10 + 10 * math.sqrt(cost)))
