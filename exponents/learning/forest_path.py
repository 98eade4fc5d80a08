"""Every forest that a threshold can cut from one Chow-Liu tree."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, overload

import numpy as np

from exponents.data.dataset import Dataset
from exponents.data.labels import Pair
from exponents.display.curves import Curve, plot_curves
from exponents.display.numbers import number_text
from exponents.formulas.arithmetic import Array
from exponents.learning.fitting import fit_forest, optional_pseudocount
from exponents.learning.pairs import pair_statistics
from exponents.learning.ranking import Penalty, best_links, checked_penalty
from exponents.learning.thresholds import checked_cut, edge_threshold
from exponents.models.fit import Fit
from exponents.models.tree import Tree
from exponents.results.table import Table
from exponents.results.tabular import Tabular
from exponents.runtime.checks import MAX_NODES, whole_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# An information that falls short of its threshold by this share has only been rounded.
_ROUNDING = 1e-13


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


class ForestPath(Tabular, Sequence[Tree]):
    """The nested forests of one data set: entry ``k`` is fitted on its ``k`` best edges.

    Attributes
    ----------
    edges : tuple of pairs
        The Chow-Liu edges in the order of their ranking, best first.
    informations : ndarray
        Their empirical mutual informations, in nats.
    """

    def __init__(
        self, dataset: Dataset, pseudocount: float | None = None, penalty: Penalty = "chance"
    ) -> None:
        self.dataset, self.penalty = dataset, checked_penalty(penalty)
        self.pseudocount = optional_pseudocount(pseudocount, dataset.family)
        self.pairs = pair_statistics(dataset)
        self.links = best_links(self.pairs, penalty)
        self.informations = self.pairs.informations(self.links)
        self.samples = self.pairs.rows(self.links) * dataset.sample_worth

    @cached_property
    def edges(self) -> tuple[Pair, ...]:
        nodes = self.dataset.nodes
        return tuple((nodes[u], nodes[v]) for u, v in self.links.tolist())

    def __len__(self) -> int:
        return len(self.links) + 1

    @overload
    def __getitem__(self, index: int) -> Tree: ...
    @overload
    def __getitem__(self, index: slice) -> list[Tree]: ...
    def __getitem__(self, index: int | slice) -> Tree | list[Tree]:
        if isinstance(index, slice):
            return [self[k] for k in range(len(self))[index]]
        if not -len(self) <= whole_number(index, "the number of edges", -MAX_NODES) < len(self):
            raise IndexError(f"the forests have 0 to {len(self.links):,} edges, not {index}")
        return self._fit(self.links[: int(index) % len(self)])

    def __iter__(self) -> Iterator[Tree]:
        return map(self.__getitem__, range(len(self)))

    def _fit(self, links: Array, warn: bool = False) -> Tree:
        return fit_forest(
            self.pairs,
            links,
            pseudocount=self.pseudocount,
            penalty=self.penalty,
            learner="CLThres",
            warn=warn,
            raw=True,
        )

    def thresholds(self, *, beta: float | None = None, threshold: float | None = None) -> Array:
        """The information that each of ``edges`` must reach.

        Parameters
        ----------
        beta, threshold : float, optional
            As in `clthres`.

        Returns
        -------
        ndarray
            One ``eps_n`` for each edge, in nats.
        """
        seen, d = self.pairs.alphabets, len(self.dataset.nodes)
        sizes = None if seen is None else tuple(seen[self.links.T])
        return edge_threshold(self.samples, d, sizes, beta=beta, threshold=threshold)

    def kept(self, *, beta: float | None = None, threshold: float | None = None) -> Array:
        """Which of ``edges`` reach their `thresholds`.

        Parameters
        ----------
        beta, threshold : float, optional
            As in `clthres`.

        Returns
        -------
        ndarray of bool
        """
        return self._reach(self.thresholds(beta=beta, threshold=threshold))

    def _reach(self, thresholds: Array) -> Array:
        return self.informations >= thresholds * (1 - _ROUNDING)

    def at(self, *, beta: float | None = None, threshold: float | None = None) -> Tree:
        """The forest that `clthres` gives with these arguments.

        Parameters
        ----------
        beta, threshold : float, optional
            As in `clthres`.

        Returns
        -------
        DiscreteTree or GaussianTree
        """
        beta, threshold = checked_cut(beta, threshold)
        thresholds = self.thresholds(beta=beta, threshold=threshold)
        forest = self._fit(self.links[self._reach(thresholds)], warn=True)
        fit = ThresholdFit(
            **vars(forest.fit),
            threshold=float(thresholds.max(initial=threshold or 0)),
            beta=beta,
            samples=self.dataset.samples,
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
            "kept by default": np.where(self.kept(), "yes", "no"),
        }
        cells = {name: list(column) for name, column in columns.items()}
        return Table(cells, caption="The path of CLThres forests", inputs=["edges"], digits=4)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each edge's information and default threshold against its rank.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        ranks, thresholds = range(1, len(self)), self.thresholds().tolist()
        curves = [
            Curve(ranks, self.informations.tolist(), label="Chow-Liu edges"),
            Curve(ranks, thresholds, label="default threshold", style="dashed"),
        ]
        return plot_curves(curves, ax, xlabel="rank of the edge", ylabel="information (nats)")
