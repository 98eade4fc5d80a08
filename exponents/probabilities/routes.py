"""The list of routes to a probability of error, and the choice of the cheapest."""

import contextlib
import itertools
import math
from collections.abc import Sequence

from exponents.probabilities.annealing.route import Annealing
from exponents.probabilities.asymptotics.route import Asymptotics
from exponents.probabilities.bounds.route import UpperBound
from exponents.probabilities.enumeration.route import Enumeration
from exponents.probabilities.importance.incomplete import IncompleteImportance
from exponents.probabilities.importance.route import ImportanceSampling
from exponents.probabilities.route import ExactRoute, RareEventRoute, Route, SamplingRoute
from exponents.probabilities.running import PATIENCE_SECONDS, Experiment, OutOfReach, StoppingRule
from exponents.probabilities.setting import Setting
from exponents.probabilities.tally import Z95, Tally
from exponents.probabilities.trials.route import PlainTrials
from exponents.results.probabilities import Probability
from exponents.runtime.checks import SolverError

ROUTES: tuple[type[Route], ...] = (
    Enumeration,
    ImportanceSampling,
    Annealing,
    PlainTrials,
    Asymptotics,
    UpperBound,
)
METHODS = ("auto", *(route.name for route in ROUTES))
SAMPLING_METHODS = ("auto", *(route.name for route in ROUTES if issubclass(route, SamplingRoute)))

# An exact answer is worth this much waiting, even where sampling would be quicker.
_QUICK_SECONDS = 0.25
_PILOT_SECONDS = 0.05
# The guesses are for errors near 1e-6, so a sampler may overrun the next one's by this factor.
_OVERRUN = 10


def _with_gaps(method: str) -> tuple[type[Route], ...]:
    """The routes that allow for missing cells, if ``method`` is among them."""
    if method not in ("auto", IncompleteImportance.name, PlainTrials.name):
        raise ValueError(
            f"method={method!r} does not allow for missing cells; 'auto', 'simulate' and, for a "
            "Gaussian tree, 'importance' do"
        )
    return IncompleteImportance, PlainTrials


class Routes:
    """Answers for one setting, at any sample size, by ``method`` or by the cheapest route.

    ``further`` routes are considered beside `ROUTES`.
    """

    def __init__(
        self, setting: Setting, method: str = "auto", further: Sequence[type[Route]] = ()
    ) -> None:
        self.setting, self.plain = setting, PlainTrials(setting)
        # An event's own routes take the place of those with their names.
        general = (*ROUTES, *further) if setting.missing is None else _with_gaps(method)
        routes = {route.name: route for route in (*general, *setting.event.routes())}.values()
        self._named = next((route(setting) for route in routes if route.name == method), None)
        self._willing: list[Route] = []
        for route in routes if self._named is None else ():
            with contextlib.suppress(ValueError):
                self._willing.append(route(setting))

    def probability(
        self, n: int, stopping: StoppingRule, quick_seconds: float = _QUICK_SECONDS
    ) -> Probability:
        """The probability of error; an exact route is preferred if it takes ``quick_seconds``."""
        if (certain := self._certain(n)) is not None:
            return certain
        if self._named is not None:
            return self._named.probability(n, stopping)
        costs = {each: each.seconds(n) for each in self._willing if isinstance(each, ExactRoute)}
        exact = min(costs, key=costs.__getitem__, default=None)
        if exact is not None and costs[exact] <= quick_seconds:
            return exact.probability(n, stopping)
        try:
            return self.tally(n, stopping).probability(n)
        except OutOfReach:
            if exact is None or math.isinf(costs[exact]):
                raise
        return exact.probability(n, stopping)

    def _certain(self, n: int) -> Probability | None:
        if self.setting.certainty is None:
            return None
        value, reason = self.setting.certainty
        # An approximation or a bound describes an error that decays, and says itself if none does.
        if value and not isinstance(self._named, ExactRoute | SamplingRoute | None):
            return None
        return Probability.point(value, "exact", "exact", n=n, notes=(reason,))

    def tally(self, n: int, stopping: StoppingRule) -> Tally:
        """Sample by the route that was named, or else by the cheapest that succeeds."""
        if isinstance(self._named, SamplingRoute):
            return self._named.tally(n, stopping)
        plain = self.setting.trials(n)
        if not (samplers := [each for each in self._willing if isinstance(each, RareEventRoute)]):
            return self.plain.run(plain, stopping)
        try:
            return self._cheapest(plain, samplers, stopping)
        except SolverError as refusal:
            with contextlib.suppress(OutOfReach):
                return self.plain.run(plain, stopping)
            raise OutOfReach(f"plain sampling would take too long, and {refusal}") from None

    def _cheapest(
        self, plain: Experiment, samplers: list[RareEventRoute], stopping: StoppingRule
    ) -> Tally:
        """Plain trials give way as soon as they must cost more than a sampler of rare events."""
        samples, costs, refusals = (Z95 / stopping.rtol) ** 2, {}, []
        # Every sampler spends about two plain trials on an effective sample, and a pilot run.
        least = _PILOT_SECONDS + 2 * plain.seconds * samples
        if preparation := sum(each.preparation_seconds() for each in samplers):
            with contextlib.suppress(OutOfReach):
                return self.plain.run(plain, stopping, min(least + preparation, PATIENCE_SECONDS))
        for sampler in samplers:
            try:
                costs[sampler] = least + sampler.seconds(plain, samples)
            except SolverError as refusal:
                refusals.append(str(refusal))
        ranked = sorted(costs, key=costs.__getitem__)
        # Each gives way when the next is overdue. If all fail, they get the full patience.
        turns = [(each, _OVERRUN * costs[then]) for each, then in itertools.pairwise(ranked)]
        turns += [(each, PATIENCE_SECONDS) for each in ranked[-1:] + ranked[:-1]]
        for sampler, patience in turns:
            with contextlib.suppress(OutOfReach):
                return self.plain.run(plain, stopping, min(costs[sampler], PATIENCE_SECONDS))
            try:
                return sampler.tally_if_cheaper(plain, stopping, min(patience, PATIENCE_SECONDS))
            except SolverError as refusal:
                refusals.append(str(refusal))
        raise OutOfReach("; and ".join(dict.fromkeys(refusals)))
