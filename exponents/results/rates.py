"""Crossover rates and error exponents."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Protocol

from exponents.data.labels import Pair
from exponents.display.text import joined, swap_text
from exponents.formulas.arithmetic import Scalar
from exponents.models.model import Model
from exponents.results.certificates import Certificate
from exponents.results.result import Result


class RateDetails(Protocol):
    """What lies behind a rate. Most callers never ask, so each part is found on request."""

    @property
    def minimizer(self) -> Model: ...
    @property
    def multiplier(self) -> Scalar: ...
    @property
    def certificate(self) -> Certificate | None: ...


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Rate(Result):
    """The rate, in nats per sample, at which the probability of a crossover falls.

    Attributes
    ----------
    model : Model
    edge, pair : tuple or None
        The pair overtakes the edge.
    """

    heading: ClassVar[str] = "rate"
    unit: str = "nats per sample"
    model: Model
    edge: Pair | None = None
    pair: Pair | None = None
    optimum: RateDetails | None = None

    @property
    def minimizer(self) -> Model | None:
        """The closest distribution found, over the crossover's nodes, in which the pair wins.

        None for an approximation and for a formula.
        """
        return None if self.optimum is None else self.optimum.minimizer

    @property
    def multiplier(self) -> Scalar | None:
        """The Lagrange multiplier at `minimizer`; infinite where no tilt reaches it."""
        return None if self.optimum is None else self.optimum.multiplier

    @property
    def certificate(self) -> Certificate | None:
        """The numbers from which both limits on the crossover's rate follow in closed form.

        None unless the rate is exact and positive, with a multiplier in the convex range. That of
        an exponent is the certificate of its weakest swap.

        Examples
        --------
        >>> import exponents as ex
        >>> rate = ex.crossover_rate(ex.DiscreteTree.chain([0.2, 0.2]), (0, 1), (0, 2))
        >>> round(float(rate.certificate.t), 4), rate.certificate.check()
        (0.6309, True)
        """
        return self.optimum.certificate if self.optimum is not None and self.certified else None

    def details(self) -> list[str]:
        return [joined([name, swap], " ") for name, swap in self.columns().items()]

    def columns(self) -> dict[str, str]:
        return self._swap("crossover")

    def _swap(self, name: str) -> dict[str, str]:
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

    def columns(self) -> dict[str, str]:
        return self._swap("weakest swap")
