"""The routes to the probability of a user's event, beside plain trials and annealing."""

import math
from typing import TYPE_CHECKING, cast

import numpy as np

from exponents.probabilities.annealing.independent_pair import is_independent
from exponents.probabilities.empirical.enumeration import (
    MOST_SECONDS,
    enumeration_seconds,
    log_probability,
)
from exponents.probabilities.empirical.strata import sole_pair
from exponents.probabilities.empirical.tilting import TiltedEventTrials
from exponents.probabilities.route import ExactRoute, RareEventRoute, Route
from exponents.probabilities.running import (
    PATIENCE_SECONDS,
    Experiment,
    OutOfReach,
    StoppingRule,
    interruptibly,
)
from exponents.probabilities.setting import Setting
from exponents.probabilities.tally import Tally
from exponents.results.probabilities import Probability

if TYPE_CHECKING:
    from exponents.probabilities.empirical.event import UserEvent

# Measured: the search for minimisers, and the plain trials that an effective sample is worth.
_SEARCH_SECONDS, _TRIALS_PER_SAMPLE = 0.05, 20


class _EventRoute(Route):
    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self.event = cast("UserEvent", setting.event)


class EventEnumeration(_EventRoute, ExactRoute):
    """Sum the probabilities of the types in the event."""

    name = "exact"

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        if not self.event.model.is_discrete and setting.certainty is None:
            raise ValueError(
                "method='exact' lists types, so it needs a discrete model; use method='importance'"
            )

    def seconds(self, n: int) -> float:
        return enumeration_seconds(self.event.classes, n)

    def probability(self, n: int, stopping: StoppingRule) -> Probability:
        if math.isinf(self.seconds(n)):
            raise OutOfReach(
                f"n = {n:,} samples in {len(self.event.classes):,} classes of cells have too many "
                f"types to list in {MOST_SECONDS:.0f} s; take method='importance'"
            )
        log = log_probability(self.event.classes, n)
        return Probability.from_logs(log, log, log, "exact", "exact", n=n)


class EventTilting(_EventRoute, RareEventRoute):
    """Tilt the trials to every minimiser that matters."""

    name = "importance"

    def preparation_seconds(self) -> float:
        return _SEARCH_SECONDS

    def seconds(self, plain: Experiment, samples: float) -> float:
        # The minimisers of an independent pair's information form a sphere, which annealing takes.
        pair = sole_pair(self.event.classes) if self.event.model.is_discrete else None
        if pair is not None and pair.size > 4 and is_independent(pair):
            return PATIENCE_SECONDS
        return _TRIALS_PER_SAMPLE * plain.seconds * samples

    def tally(self, n: int, stopping: StoppingRule) -> Tally:
        return self.tally_if_cheaper(self.setting.trials(n), stopping, PATIENCE_SECONDS)

    def tally_if_cheaper(self, plain: Experiment, stopping: StoppingRule, patience: float) -> Tally:
        sampler, found = self.event.sampler(plain.n), self.event.local_minima
        if found is None or not found.minimisers:
            raise OutOfReach(
                "no minimiser of the event was found to tilt to; take method='annealing'"
            )
        laws = np.array([sampler.law_of(each.joint, each.means) for each in found.minimisers])
        rates = [float(each.rate) for each in found.minimisers]
        trials = interruptibly(TiltedEventTrials, sampler, laws, rates, self.setting.rng)
        return self.run(trials, stopping, patience)
