"""How far a tree learnt from data can be trusted."""

import dataclasses
import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Protocol, Self, SupportsIndex, TypeVar

import numpy as np

from exponents.data.labels import Node, Pair
from exponents.display.numbers import significant
from exponents.display.pictures import Mark, Picture
from exponents.display.text import joined, pair_text, swap_text
from exponents.models.model import Seed
from exponents.models.tree import Tree
from exponents.results.probabilities import SampleSize
from exponents.results.result import Result
from exponents.results.table import Table
from exponents.results.tabular import Tabular
from exponents.runtime.checks import listed, whole_number
from exponents.runtime.workers import limits_blas
from exponents.topics.assessment.rough_sample_size import MOST_SAMPLES

if TYPE_CHECKING:
    from matplotlib.axes import Axes

METHOD, TITLE = "resampled rows", "Bootstrap support"
_MOST_SIZES = 1000
# Without sizes, `recovery` takes these multiples of the data.
_USUAL_MULTIPLES = (0.25, 0.5, 1, 2, 4, 8, 16)

Value = TypeVar("Value")


class EdgeMap(dict[Pair, Value]):
    """A dict keyed by edges, which may be asked for either way round."""

    def __missing__(self, edge: object) -> Value:
        if isinstance(edge, tuple) and edge[::-1] in self:
            return self[edge[1], edge[0]]
        raise KeyError(edge)


class RecoveryStudy(Protocol):
    """Resamples of any size from data that hold ``n`` samples."""

    @property
    def n(self) -> int: ...

    @property
    def seed(self) -> int:
        """It stands in where the user gives no generator, so that a report's answers repeat."""

    def shares_found(self, sizes: list[int], seed: int) -> list[Result]:
        """For each size, the mean share of the fitted edges found, with its 95% interval."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class PlugInExponent(Result):
    """The exponent of a data set's rows, whose weakest swap puts ``pair`` in place of ``edge``."""

    heading = "exponent"

    unit: str = "nats per sample"
    edge: Pair | None = None
    pair: Pair | None = None

    def details(self) -> list[str]:
        if self.edge is None or self.pair is None:
            return []
        return [joined(["weakest swap ", swap_text(self.edge, self.pair)])]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class NeededSamples(SampleSize):
    """The samples that lose over ``wrong_edges`` edges with probability at most ``error``.

    ``value``, ``low`` and ``high`` are ints of three digits, or ``inf`` where no size is enough.
    """

    error: float
    wrong_edges: int

    @classmethod
    def rounded(
        cls,
        sizes: tuple[float, float, float],
        method: str,
        error: float,
        wrong_edges: int,
        notes: tuple[str, ...],
    ) -> Self:
        """From a value and its limits. The searches are good to a few percent, hence 3 digits."""
        roundings = ROUND_CEILING, ROUND_FLOOR, ROUND_CEILING
        value, low, high = (
            size if size == math.inf else int(significant(Decimal(size), 3, rounding))
            for size, rounding in zip(sizes, roundings, strict=True)
        )
        return cls.estimate(
            value, low, high, method, error=error, wrong_edges=wrong_edges, notes=notes
        )

    def details(self) -> list[str]:
        edges = f"all but {self.wrong_edges:,} of the edges" if self.wrong_edges else "every edge"
        return [f"to get {edges} right with probability {1 - self.error:g}"]


@dataclass(frozen=True)
class ClosestRival:
    """The strongest pair that could replace an edge.

    ``gap`` is the information that it lacks after any penalty, in nats, and ``support`` its own
    bootstrap support.
    """

    pair: Pair
    gap: float
    support: float


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class EdgeSupport(Tabular):
    """What every report of `assess` holds."""

    support: Mapping[Pair, float]
    resamples: int
    notes: tuple[str, ...]
    _study: RecoveryStudy

    @limits_blas
    def recovery(
        self, n: SupportsIndex | Iterable[SupportsIndex] | None = None, *, rng: Seed = None
    ) -> Table:
        """The share of the edges that a study of each size would find.

        It is the mean share of the fitted edges that the learner finds in resamples of ``n``
        rows, gaps included. Its 95% interval allows for the rows being a sample themselves.

        Parameters
        ----------
        n : int or iterable of int, optional
            The sizes; by default from a quarter of the data to 16 times the data.
        rng : int or Generator, optional
            By default a seed that the report keeps, so that the same call gives the same table.

        Returns
        -------
        Table
            With the columns ``n`` and ``share found``. Its ``plot()`` draws the curve.

        Examples
        --------
        >>> import exponents as ex
        >>> rows = ex.GaussianTree.chain([0.5] * 9).sample(500, rng=0)
        >>> few, many = ex.assess(rows, rng=0).recovery([20, 200])["share found"]
        >>> 0.5 < few.value < 0.8, many.value > 0.99
        (True, True)
        """
        study = self._study
        if n is None:
            n = sorted({max(3, round(study.n * multiple)) for multiple in _USUAL_MULTIPLES})
        given = listed(n, "n", _MOST_SIZES) if np.iterable(n) else [n]
        sizes = [whole_number(size, "n", 3, MOST_SAMPLES) for size in given]
        if not self.support:
            raise ValueError("the learner found no edge, so there is no share of edges to find")
        seed = study.seed if rng is None else int(np.random.default_rng(rng).integers(2**63))
        return Table(
            {"n": sizes, "share found": study.shares_found(sizes, seed)},
            caption=f"The share of the {len(self.support):,} edges that a study would find",
            inputs=["n"],
        )

    def picture(self) -> Picture:
        """The graph with each edge's support."""
        raise NotImplementedError

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        label: str | None = None,
        groups: Mapping[Node, Hashable] | None = None,
    ) -> "Axes":
        """Draw the graph with each edge's support.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        label : str, optional
            The title.
        groups : dict, optional
            Each node's group, by which it is coloured.

        Returns
        -------
        matplotlib.axes.Axes
        """
        picture = self.picture()
        drawn = {node: group for node, group in dict(groups or {}).items() if node in picture.nodes}
        title = picture.title if label is None else label
        return dataclasses.replace(picture, title=title, groups=drawn).plot(ax)

    def _rounded_support(self) -> dict[Pair, float]:
        return {edge: round(support, 2) for edge, support in self.support.items()}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Assessment(EdgeSupport):
    """What `assess` found. It shows as one table, and `plot` draws the tree.

    Attributes
    ----------
    model : DiscreteTree or GaussianTree
        The Chow-Liu tree.
    support : dict
        For each edge, the share of ``resamples`` resamples whose tree holds it.
    rivals : dict
        For each edge that has one, its `ClosestRival`.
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
    rivals: Mapping[Pair, ClosestRival]
    exponent: PlugInExponent
    sample_size: NeededSamples
    partial_sample_size: NeededSamples | None
    tree_exponent: Result | None
    tree_sample_size: NeededSamples | None
    not_a_tree: bool
    weak_edges: tuple[Pair, ...]

    @cached_property
    def table(self) -> Table:
        """A row for each edge, the least supported first, with the figures under it."""
        rows = []
        assert self.model.fit is not None
        informations = dict(
            zip(self.model.edges, self.model.fit.informations.tolist(), strict=True)
        )
        for edge in sorted(self.model.edges, key=self.support.__getitem__):
            rival = self.rivals.get(edge)
            rows.append(
                {
                    "edge": edge,
                    "support": self.support[edge],
                    "information": informations[edge],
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
            rows,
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
            marks.append(Mark(edge, "weak", joined(["least supported edge ", pair_text(edge)])))
            marks.append(Mark(rival, "rival", joined(["its closest rival ", pair_text(rival)])))
        return self.model.picture(weights=self._rounded_support(), marks=marks, title=TITLE)


def _line(name: str, figure: Result) -> str:
    phrases = [joined([name, ": ", figure.statement(digits=3)]), *figure.details(), *figure.notes]
    return joined([joined(phrases, "; "), "."])
