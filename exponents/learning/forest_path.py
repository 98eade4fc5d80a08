"""Every forest that a threshold can cut from one Chow-Liu tree."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from exponents.data.dataset import Dataset
from exponents.data.labels import Pair
from exponents.display.curves import Curve, plot_curves
from exponents.display.numbers import number_text
from exponents.formulas.arithmetic import Array
from exponents.learning.fitting import checked_pseudocount, fit_forest
from exponents.learning.pairs import pair_statistics
from exponents.learning.ranking import Penalty, best_links
from exponents.learning.thresholds import edge_threshold
from exponents.models.fit import Fit
from exponents.models.tree import Tree
from exponents.results.table import Table
from exponents.results.tabular import Tabular


@dataclasses.dataclass(frozen=True, eq=False)
class ThresholdFit(Fit):
    """The ``fit`` of a CLThres forest.

    Attributes
    ----------
    threshold : float
        ``eps_n`` in nats. Where it differs between the tree's edges, the greatest.
    beta : float or None
        The power in ``eps_n = n^-beta``, whether given or cross-validated.
    samples : float
        The ``n`` of the threshold for a pair without gaps.
    """

    threshold: float
    beta: float | None
    samples: float

    def __str__(self) -> str:
        text = f"{super().__str__()}; threshold {number_text(self.threshold)} nats"
        if self.beta is not None:
            text += f" (beta = {self.beta:g})"
        if self.samples != self.total:
            text += f", with the weights worth {self.samples:,.0f} samples"
        return text


def sample_worth(dataset: Dataset) -> float:
    return dataset.sample_worth


class ForestPath(Tabular, Sequence[Tree]):
    """The nested forests of one data set: entry ``k`` is fitted on its ``k`` strongest edges.

    Attributes
    ----------
    edges : tuple of pairs
        The Chow-Liu edges, strongest first.
    informations : ndarray
        Their empirical mutual informations, in nats.
    """

    def __init__(
        self, dataset: Dataset, pseudocount: float = 0, penalty: Penalty = "chance"
    ) -> None:
        self.dataset, self.pseudocount = dataset, checked_pseudocount(pseudocount, dataset.family)
        self.pairs = pair_statistics(dataset)
        self.links = best_links(self.pairs, penalty)
        self.informations = self.pairs.informations(self.links)
        self.samples = self.pairs.rows(self.links) * sample_worth(dataset)

    @cached_property
    def edges(self) -> tuple[Pair, ...]:
        nodes = self.dataset.nodes
        return tuple((nodes[u], nodes[v]) for u, v in self.links.tolist())

    def __len__(self) -> int:
        return len(self.links) + 1

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[k] for k in range(len(self))[index]]
        return self._fit(self.links[: range(len(self))[index]])

    def __iter__(self) -> Iterator[Tree]:
        return map(self.__getitem__, range(len(self)))

    def _fit(self, links: Array, warn: bool = False) -> Tree:
        return fit_forest(
            self.pairs, links, pseudocount=self.pseudocount, learner="CLThres", warn=warn
        )

    def thresholds(self, *, beta: float | None = None, threshold: float | None = None) -> Array:
        """The information that each of ``edges`` must reach."""
        seen, d = self.pairs.alphabets, len(self.dataset.nodes)
        sizes = None if seen is None else tuple(seen[self.links.T])
        return edge_threshold(self.samples, d, sizes, beta=beta, threshold=threshold)

    def at(self, *, beta: float | None = None, threshold: float | None = None) -> Tree:
        """The forest that `clthres` gives with these arguments."""
        thresholds = self.thresholds(beta=beta, threshold=threshold)
        forest = self._fit(self.links[self.informations >= thresholds], warn=True)
        fit = ThresholdFit(
            **vars(forest.fit),
            threshold=float(thresholds.max(initial=threshold or 0)),
            beta=beta,
            samples=self.dataset.total * sample_worth(self.dataset),
        )
        return forest.with_fit(fit)

    @cached_property
    def table(self) -> Table:
        """A row for each edge, with the least ``beta`` that keeps it."""
        with np.errstate(divide="ignore", invalid="ignore"):
            betas = np.maximum(0, -np.log(self.informations) / np.log(self.samples))
        columns = {
            "edges": range(1, len(self)),
            "edge added": self.edges,
            "information": self.informations.tolist(),
            "least beta": [float(beta) if beta < 1 else None for beta in betas],
            "kept by default": np.where(self.informations >= self.thresholds(), "yes", "no"),
        }
        cells = {name: list(column) for name, column in columns.items()}
        return Table(cells, caption="The path of CLThres forests", inputs=["edges"], digits=4)

    def plot(self, ax: Any = None) -> Any:
        """Draw each edge's information and default threshold against its rank; return the axes."""
        ranks, thresholds = range(1, len(self)), self.thresholds().tolist()
        curves = [
            Curve(ranks, self.informations.tolist(), label="Chow-Liu edges"),
            Curve(ranks, thresholds, label="default threshold", style="dashed"),
        ]
        return plot_curves(curves, ax, xlabel="rank of the edge", ylabel="information (nats)")
