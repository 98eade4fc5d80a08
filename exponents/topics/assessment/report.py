"""How far a tree learnt from data can be trusted."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from exponents.data.labels import Pair
from exponents.display.pictures import Mark, Picture
from exponents.display.text import joined, pair_text, swap_text
from exponents.models.tree import Tree
from exponents.results.result import Result
from exponents.results.table import Table
from exponents.results.tabular import Tabular


class EdgeMap(dict[Pair, Any]):
    """A dict keyed by edges, which may be asked for either way round."""

    def __missing__(self, edge: Any) -> Any:
        if isinstance(edge, tuple) and edge[::-1] in self:
            return self[edge[::-1]]
        raise KeyError(edge)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class PlugInExponent(Result):
    """The exponent of a data set's rows, whose weakest swap puts ``pair`` in place of ``edge``."""

    heading = "exponent"

    edge: Pair | None = None
    pair: Pair | None = None

    def details(self) -> list[str]:
        if self.edge is None or self.pair is None:
            return []
        return [f"weakest swap {swap_text(self.edge, self.pair)}"]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class NeededSamples(Result):
    """The samples that lose over ``wrong_edges`` edges with probability at most ``error``.

    ``value``, ``low`` and ``high`` are ints of three digits, or ``inf`` where no size is enough.
    """

    heading = "sample size"

    error: float
    wrong_edges: int
    unit: str = "samples"

    def __index__(self) -> int:
        if self.value == math.inf:
            raise OverflowError("no sample size is enough; see partial_sample_size")
        return int(self.value)

    def details(self) -> list[str]:
        edges = f"all but {self.wrong_edges:,} of the edges" if self.wrong_edges else "every edge"
        return [f"to get {edges} right with probability {1 - self.error:g}"]


@dataclass(frozen=True)
class Rival:
    """The strongest pair that could replace an edge.

    ``gap`` is the information that it lacks, in nats, and ``support`` its own bootstrap support.
    """

    pair: Pair
    gap: float
    support: float


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Assessment(Tabular):
    """What `assess` found. It shows as one table, and `plot` draws the tree.

    Attributes
    ----------
    model : DiscreteTree or GaussianTree
        The Chow-Liu tree.
    support : dict
        For each edge, the share of ``resamples`` resamples whose tree holds it.
    rivals : dict
        For each edge that has one, its closest `Rival`.
    exponent, sample_size : Result
        The headline figures: the rows are taken as the population, gaps included.
    partial_sample_size : Result or None
        Where ``sample_size`` has no upper limit or is over ten times the data, the size for the
        fewest further ``wrong_edges`` that ten times the data would achieve.
    tree_exponent, tree_sample_size : Result or None
        The figures that take ``model`` as true. None if they could not be found; see ``notes``.
    not_a_tree : bool
        Whether the data clearly break a conditional independence that ``model`` claims.
    weak_edges : tuple of pairs
        The edges that chance could explain. If there are any, the data look like a forest.
    notes : tuple of str
    """

    model: Tree
    support: Mapping[Pair, float]
    rivals: Mapping[Pair, Rival]
    resamples: int
    exponent: PlugInExponent
    sample_size: NeededSamples
    partial_sample_size: NeededSamples | None
    tree_exponent: Result | None
    tree_sample_size: NeededSamples | None
    not_a_tree: bool
    weak_edges: tuple[Pair, ...]
    notes: tuple[str, ...]

    @cached_property
    def table(self) -> Table:
        """A row for each edge, the least supported first, with the figures under it."""
        rows = []
        for edge, information in zip(self.model.edges, self.model.fit.informations, strict=True):
            rival = self.rivals.get(edge)
            rows.append(
                {
                    "edge": edge,
                    "support": self.support[edge],
                    "information": float(information),
                    "closest rival": rival and rival.pair,
                    "its support": rival and round(rival.support, 3),
                    "gap": rival and rival.gap,
                }
            )
        figures = {
            "Sample size": self.sample_size,
            "Sample size for most of the tree": self.partial_sample_size,
            "Exponent": self.exponent,
            "Sample size if the fitted tree were true": self.tree_sample_size,
            "Exponent if the fitted tree were true": self.tree_exponent,
        }
        lines = [_line(name, figure) for name, figure in figures.items() if figure is not None]
        return Table(
            sorted(rows, key=lambda row: row["support"]),
            caption=f"{self.model.fit}; support in {self.resamples:,} resamples",
            notes=[*lines, *self.notes],
            picture=self.picture(),
            digits=3,
        )

    def picture(self) -> Picture:
        """The tree with each edge's support, and the least supported edge and its rival marked."""
        marks = []
        if self.rivals:
            edge = min(self.rivals, key=lambda edge: (self.support[edge], self.rivals[edge].gap))
            rival = self.rivals[edge].pair
            marks.append(Mark(edge, "weak", f"least supported edge {pair_text(edge)}"))
            marks.append(Mark(rival, "rival", f"its closest rival {pair_text(rival)}"))
        weights = {edge: round(support, 2) for edge, support in self.support.items()}
        return self.model.picture(weights=weights, marks=marks, title="Bootstrap support")

    def plot(self, ax: Any = None) -> Any:
        """Draw `picture`, and return the axes."""
        return self.picture().plot(ax)


def _line(name: str, figure: Result) -> str:
    phrases = [joined([name, ": ", figure._statement(3)]), *figure.details(), *figure.notes]
    return joined([joined(phrases, "; "), "."])
