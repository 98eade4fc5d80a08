"""Limits on every learner, each with the second model that forces it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from exponents.data.labels import Pair
from exponents.display.text import joined, swap_text
from exponents.models.model import Model
from exponents.results.probabilities import Probability, SampleSize
from exponents.results.result import Result


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Limit(Result):
    """A bound that no learner beats on both ``model`` and ``rival``.

    Attributes
    ----------
    model : Model
    edge, pair : tuple or None
        The rival has ``pair`` in place of ``edge``.
    """

    model: Model
    edge: Pair | None = None
    pair: Pair | None = None
    #: Builds the rival, which for a large tree takes longer than the limit.
    build_rival: Callable[[], Model] | None = None

    @cached_property
    def rival(self) -> Model | None:
        """The second model; None if there is none, or if symbols leave open which it is."""
        return None if self.build_rival is None else self.build_rival()

    def details(self) -> list[str]:
        moved = (
            [joined(["rival ", swap_text(self.edge, self.pair)])] if self.edge and self.pair else []
        )
        return [*super().details(), *moved]

    def columns(self) -> dict[str, object]:
        return {"rival": swap_text(self.edge, self.pair)} if self.edge and self.pair else {}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class BestExponent(Limit):
    """An upper limit on the error exponent of every learner."""

    heading: ClassVar[str] = "best exponent"
    unit: str = "nats per sample"


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ErrorFloor(Limit, Probability):
    """A lower limit on every learner's probability of error."""

    heading: ClassVar[str] = "error floor"


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class NecessarySamples(Limit, SampleSize):
    """A lower limit on the samples that every learner needs."""

    heading: ClassVar[str] = "necessary samples"
    unit: str = "samples"
