"""A user's event of the empirical distribution, as what counts as an error in a trial."""

import functools
from typing import TYPE_CHECKING

from exponents.models.empirical.cell_classes import CellClasses
from exponents.models.empirical.event import EmpiricalEvent
from exponents.models.model import Model
from exponents.probabilities.empirical.samplers import CountSampler, EventSampler, MomentSampler
from exponents.probabilities.empirical.trials import EventTrials
from exponents.probabilities.events import Event

if TYPE_CHECKING:
    from exponents.probabilities.setting import Setting


class UserEvent(Event):
    """The sample's empirical distribution lies in a set that the user has described."""

    def __init__(self, model: Model, event: object) -> None:
        self.model, self.parsed = model, EmpiricalEvent.of(model, event)
        if symbols := sorted(map(str, self.parsed.parameters)):
            raise ValueError(f"a probability needs numbers, but the event holds {symbols[0]}")

    @functools.cached_property
    def classes(self) -> CellClasses:
        return CellClasses(self.model.as_discrete(), self.parsed)

    def sampler(self, n: int) -> EventSampler:
        if self.model.is_discrete:
            return CountSampler(self.classes, n)
        return MomentSampler(self.model.as_gaussian(), self.parsed, n)

    def trials(self, setting: "Setting", n: int) -> EventTrials:
        return EventTrials(self.sampler(n))
