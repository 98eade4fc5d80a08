"""Answers of the forest theory."""

from dataclasses import dataclass
from typing import Any

from exponents.data.labels import Pair
from exponents.display.text import pair_text
from exponents.formulas.arithmetic import Array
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
