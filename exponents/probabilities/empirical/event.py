"""A user's event of the empirical distribution, as what counts as an error in a trial."""

import functools
import math

import numpy as np

from exponents.models.empirical.cell_classes import CellClasses
from exponents.models.empirical.event import Condition, EmpiricalEvent
from exponents.models.empirical.quantities import Information
from exponents.models.forest import Link
from exponents.models.model import Model
from exponents.probabilities.annealing.stratum import Stratum
from exponents.probabilities.empirical.routes import EventEnumeration, EventTilting
from exponents.probabilities.empirical.samplers import (
    CountSampler,
    EventSampler,
    MomentSampler,
    least_gaussian_samples,
)
from exponents.probabilities.empirical.strata import (
    CountStatistics,
    EventStratum,
    ScatterStatistics,
)
from exponents.probabilities.empirical.trials import EventTrials
from exponents.probabilities.events import Certainty, Event
from exponents.probabilities.route import Route
from exponents.probabilities.setting import Setting
from exponents.rates.sanov.case_search import as_crossover
from exponents.rates.sanov.cases import Case, QuantityRanges
from exponents.rates.sanov.projection import IProjection, i_projection
from exponents.results.result import Result

# A longer tooth belongs to a rate so small that the sample size dwarfs it.
_LONGEST_SAWTOOTH = 1000


class UserEvent(Event):
    """The sample's empirical distribution lies in a set that the user has described."""

    def __init__(self, model: Model, event: object) -> None:
        self.model, self.parsed = model, EmpiricalEvent.of(model, event)
        if symbols := sorted(map(str, self.parsed.parameters)):
            raise ValueError(f"a probability needs numbers, but the event holds {symbols[0]}")

    @property
    def crossover(self) -> tuple[Link, Link] | None:
        """The edge and the pair, if the event is a crossover in which a tie counts."""
        counts_ties = all(each.relation == ">=" for each in self.parsed.conditions)
        return as_crossover(self.model, self.parsed) if counts_ties else None

    @functools.cached_property
    def classes(self) -> CellClasses:
        return CellClasses(self.model.as_discrete(), self.parsed)

    def sampler(self, n: int) -> EventSampler:
        if self.model.is_discrete:
            return CountSampler(self.classes, n)
        return MomentSampler(self.model.as_gaussian(), self.parsed, n)

    def trials(self, setting: Setting, n: int) -> EventTrials:
        return EventTrials(self.sampler(n))

    def least_samples(self, usual: int) -> int:
        return least_gaussian_samples(self.parsed) if self.model.is_gaussian else 1

    def routes(self) -> tuple[type[Route], ...]:
        return EventEnumeration, EventTilting

    @functools.cached_property
    def _possible_cases(self) -> list[Case]:
        """Cases with the event's probability, less those that plainly have none."""
        cases = QuantityRanges(self.model).reduced_cases(self.parsed)
        if self.model.is_gaussian:
            return [case for case in cases if not any(map(_is_null_for_gaussians, case))]
        return cases

    def certainty(self, setting: Setting) -> Certainty | None:
        if () in self._possible_cases:
            return Certainty(1.0, "every sample meets the event")
        if not self._possible_cases or self._is_shown_empty():
            return Certainty(0.0, "the model gives no sample that meets the event")
        return None

    def _is_shown_empty(self) -> bool:
        if any(len(case) == 1 and case[0].margin.is_linear for case in self._possible_cases):
            return False
        if self.model.is_gaussian or self.local_minima is None or self.local_minima.minimisers:
            return False
        return i_projection(self.model, self.parsed).low == math.inf

    @functools.cached_property
    def local_minima(self) -> IProjection | None:
        """Every local minimiser found; None if the event is too large to search."""
        try:
            return i_projection(self.model, self.parsed, explore=True)
        except ValueError:
            return None

    def rate(self) -> Result | None:
        found = self.local_minima
        if found is None or not found.minimisers:
            return None
        return Result.bracket(float(found.low), float(found.high), "exact")

    def sawtooth(self) -> int:
        """The sample sizes over which the probability may rise again, as counts are whole.

        One more row in the event's favour is worth the tilt's range; each sample costs the rate.
        """
        found = self.local_minima if self.model.is_discrete else None
        if found is None or not 0 < found.high < math.inf:
            return 0
        if not all(each.margin.is_linear for each in self.parsed.conditions):
            return 0
        model, tilted = (
            self.model.joint_at(found.positions),
            found.minimisers[0].joint.astype(float),
        )
        ratios = np.log(tilted[tilted > 0] / model[tilted > 0])
        return math.ceil(min(np.ptp(ratios) / float(found.high), _LONGEST_SAWTOOTH))

    def strata(self, setting: Setting, n: int) -> list[Stratum]:
        """One for each case, for annealing."""
        statistics: CountStatistics | ScatterStatistics
        if self.model.is_discrete:
            statistics = CountStatistics(self.classes, n)
        else:
            statistics = ScatterStatistics(self.model.as_gaussian(), self.parsed, n)
        cases, seconds = self._possible_cases, self.sampler(n).seconds
        return [EventStratum(statistics, cases, case, seconds) for case in cases]


def _is_null_for_gaussians(condition: Condition) -> bool:
    """Whether it needs a continuous statistic to take one value."""
    margin = condition.margin
    if not margin.is_affine:
        return False
    constant, slopes = margin.affine_form
    are_informations = all(isinstance(x, Information) for x in margin.quantities.values())
    is_independence = are_informations and constant == 0 and max(slopes.values()) < 0
    return is_independence or (condition.relation == "==" and len(slopes) == 1)
