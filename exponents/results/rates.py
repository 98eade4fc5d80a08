"""Crossover rates and error exponents."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from exponents.data.labels import Pair
from exponents.display.text import swap_text
from exponents.models.model import Model
from exponents.results.result import Result


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Rate(Result):
    """The rate, in nats a sample, at which the probability of a crossover falls.

    Attributes
    ----------
    model : Model
    edge, pair : tuple or None
        The pair overtakes the edge.
    """

    heading: ClassVar[str] = "rate"
    unit: str = "nats a sample"
    model: Model
    edge: Pair | None = None
    pair: Pair | None = None
    #: Finds the minimiser and its multiplier, which most callers never ask for.
    locate: Callable[[], tuple[Model, Any]] | None = None

    @cached_property
    def _optimum(self) -> tuple[Model | None, Any]:
        return (None, None) if self.locate is None else self.locate()

    @property
    def minimizer(self) -> Model | None:
        """The closest distribution found, over the crossover's nodes, in which the pair wins.

        None for an approximation and for a formula.
        """
        return self._optimum[0]

    @property
    def multiplier(self) -> Any:
        """The Lagrange multiplier at `minimizer`; infinite where no tilt reaches it."""
        return self._optimum[1]

    def details(self) -> list[str]:
        return [f"{name} {swap}" for name, swap in self.columns().items()]

    def columns(self) -> dict[str, Any]:
        return self._swap("crossover")

    def _swap(self, name: str) -> dict[str, Any]:
        return {name: swap_text(self.edge, self.pair)} if self.edge and self.pair else {}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Exponent(Rate):
    """An error exponent: the rate of the weakest swap, in which ``pair`` replaces ``edge``."""

    heading: ClassVar[str] = "error exponent"
    #: The edges of the dominant error tree, where that is not the model's own after the swap.
    other_tree: tuple[Pair, ...] | None = None

    @cached_property
    def error_tree(self) -> tuple[Pair, ...] | None:
        """The edges of the likeliest wrong tree; None where no swap decides the exponent."""
        if self.other_tree is not None or self.edge is None or self.pair is None:
            return self.other_tree
        edges = [self.pair if edge == self.edge else edge for edge in self.model.edges]
        return tuple(sorted(edges, key=self.model.link))

    def columns(self) -> dict[str, Any]:
        return self._swap("weakest swap")
