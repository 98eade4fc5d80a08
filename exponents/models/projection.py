"""Models that are not Markov trees: their truth is given, or else their optimal tree projection."""

from collections.abc import Iterable
from functools import cached_property

from exponents.data.labels import Node, Pair
from exponents.models.arguments import read_labels
from exponents.models.forest import Forest
from exponents.models.model import ForestModel
from exponents.runtime.checks import listed


class Projected(ForestModel):
    """A model whose ``edges`` are ``truth`` if that is given, else its first optimal tree."""

    #: The shape that the user declared true. With None, any optimal tree projection is right.
    truth: Forest | None = None

    def _declare(
        self, size: int, nodes: Iterable[Node] | None, truth: Iterable[Pair] | None
    ) -> None:
        labels = read_labels(range(size) if nodes is None else nodes, "nodes", "node")
        if len(labels) != size:
            raise ValueError(f"nodes names {len(labels)} nodes, but the distribution has {size}")
        self._set(nodes=labels)
        if truth is not None:
            links = map(self.link, listed(getattr(truth, "edges", truth), "truth"))
            self._set(truth=Forest.from_links(labels, links))

    @cached_property
    def forest(self) -> Forest:  # type: ignore[override]
        """The shape of ``edges``. The model need not be Markov on it."""
        if self.truth is not None:
            return self.truth
        return Forest.from_links(self.nodes, self.information_order.first_optimal_tree())

    @property
    def accepts_any_projection(self) -> bool:
        return self.truth is None
