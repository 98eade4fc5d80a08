"""Answers of the forest theory."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from exponents.display.text import pair_text
from exponents.formulas.arithmetic import Array
from exponents.models.labels import Pair
from exponents.models.model import Model
from exponents.results.result import Result


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Underestimation(Result):
    """The exponent of losing an edge to the threshold.

    Attributes
    ----------
    model : Model
    edge : pair or None
        The edge that is lost most easily.
    margins : pair of ndarray, or None
        For a discrete model, the margins of the product distribution that the edge then shows.
    """

    heading = "underestimation exponent"

    model: Model
    edge: Pair | None = None
    margins: tuple[Array, Array] | None = None

    def details(self) -> list[str]:
        return [] if self.edge is None else [f"weakest edge {pair_text(self.edge)}"]

    def columns(self) -> dict[str, Any]:
        return {"weakest edge": self.edge}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ScalingLaw(Result):
    """An asymptotic formula. ``constants`` holds, by name, the symbols that stay open."""

    constants: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, formula: Any, constants: list[Any], unit: str, note: str) -> Self:
        """The law ``formula``, in which the symbols ``constants`` stay open."""
        named = {str(symbol): symbol for symbol in constants}
        return cls.point(
            formula, "approximation", "scaling law", unit=unit, notes=(note,), constants=named
        )
