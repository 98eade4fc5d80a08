"""Bootstrap support for the edges of any learner, by running it on every resample."""

import collections
import itertools
import math
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, TypeAlias

import numpy as np

from exponents.data.cells import Cells, TableLike, as_frame
from exponents.data.columns import DataWarning
from exponents.data.dataset import Dataset
from exponents.data.labels import Node, Pair, checked_pair
from exponents.display.pictures import Picture
from exponents.formulas.arithmetic import Array
from exponents.learning.ising.learner import SpinLearner
from exponents.learning.protocol import as_learner
from exponents.learning.random_ties import ties_settled_by
from exponents.models.model import Model
from exponents.models.tree import Tree
from exponents.probabilities.tally import Z95
from exponents.results.result import Result
from exponents.results.table import Table
from exponents.runtime.checks import within_limit
from exponents.runtime.progress import progress
from exponents.topics.assessment.recovery import share_found
from exponents.topics.assessment.report import TITLE, EdgeMap, EdgeSupport

#: A support then has a standard error of at most 0.035.
RESAMPLES = 200
# For `recovery`: resamples of the data that stand in for the population, and studies of each.
_POPULATIONS, _STUDIES = 16, 6
# A resample may have to be written out row by row.
_MOST_CELLS = 10**8
# Pairs outside the fitted graph are listed from this support.
_LISTED_SUPPORT = 0.2

#: What identifies an edge from one resample to the next; see `_edge_keys`.
EdgeKey: TypeAlias = frozenset[Hashable]


class RowLearner(Protocol):
    """A learner, with the rows that it is resampled on."""

    nodes: tuple[Node, ...]
    #: Each row's share of the samples, and their number.
    shares: Array
    n: int

    def fit(self) -> object:
        """What the learner returns for the data as they are."""

    def refit(self, counts: Array, rng: np.random.Generator) -> object:
        """What it returns, or just the edges, when each row is there so many times."""


class BuiltInLearner:
    """A learner of this package. The table is read once, and resamples are weights on its rows."""

    def __init__(self, learner: Callable[[Dataset], object], dataset: Dataset) -> None:
        self._learner, self._dataset, self.nodes = learner, dataset, dataset.nodes
        self.shares, self.n = dataset.row_weights / dataset.total, round(dataset.samples)

    def fit(self) -> object:
        return self._learner(self._dataset)

    def refit(self, counts: Array, rng: np.random.Generator) -> object:
        # Shuffled columns leave no tie to their order.
        resample = self._dataset.select(rng.permutation(len(self.nodes)).tolist())
        resample = resample.take(counts > 0).with_weights(counts[counts > 0])
        if isinstance(quick := as_learner(self._learner), SpinLearner):
            return [(resample.nodes[u], resample.nodes[v]) for u, v in quick.links(resample)]
        return self._learner(resample)


class UserLearner:
    """A function of a table. It gets the resampled rows as a pandas frame, or as an array."""

    def __init__(self, learner: Callable[[TableLike], object], data: TableLike) -> None:
        cells = Cells.read(data)
        self._learner, self.nodes, self.n = learner, cells.names, len(cells)
        self._table = as_frame(data) if cells.named else cells.source
        self.shares = np.full(self.n, 1 / self.n)

    def fit(self) -> object:
        return self._learner(self._table)

    def refit(self, counts: Array, rng: np.random.Generator) -> object:
        rows, table = rng.permutation(np.arange(self.n).repeat(counts)), self._table
        if isinstance(table, np.ndarray):
            return self._learner(table[rows])
        return self._learner(table.iloc[rows].reset_index(drop=True))


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class GraphAssessment(EdgeSupport):
    """What `assess` found for a given learner. It shows as one table, and `plot` draws the graph.

    Attributes
    ----------
    model : object
        What the learner returned for the data.
    support : dict
        For each of its edges, the share of ``resamples`` resamples whose graph holds it. In a
        latent tree, an edge is known by how it splits the observed nodes.
    other_pairs : dict
        The support of the other pairs of columns that any resample joined, the highest first.
    notes : tuple of str
    """

    model: object
    other_pairs: Mapping[Pair, float]
    _nodes: tuple[Node, ...]

    @cached_property
    def table(self) -> Table:
        """A row for each edge, the least supported first, then for the likeliest other pairs."""
        rows = [(edge, share, "yes") for edge, share in self.support.items()]
        rows.sort(key=lambda row: row[1])
        rows += [(pair, s, "no") for pair, s in self.other_pairs.items() if s >= _LISTED_SUPPORT]
        fit = None if (model := _as_model(self.model)) is None else model.fit
        return Table(
            rows,
            columns=["edge", "support", "in the fitted graph"],
            caption=f"{fit or 'The edges learnt'}; support in {self.resamples:,} resamples",
            notes=self.notes,
            picture=self.picture(),
            digits=3,
        )

    def picture(self) -> Picture:
        """The graph with each edge's support."""
        weights = self._rounded_support()
        if (model := _as_model(self.model)) is not None:
            return model.picture(weights=weights, title=TITLE)
        return Picture(self._nodes, list(weights), weights, weights, title=TITLE)


def assess_learner(learner: RowLearner, rng: np.random.Generator) -> GraphAssessment:
    model = learner.fit()
    keys, counts = _edge_keys(model, learner.nodes), collections.Counter[EdgeKey]()
    with progress(RESAMPLES, "resamples") as advance:
        for _ in range(RESAMPLES):
            counts.update(_resampled_edges(learner, learner.shares, learner.n, rng))
            advance(1)
    place = {node: position for position, node in enumerate(learner.nodes)}
    other_pairs = EdgeMap[float]()
    for key, count in counts.most_common():
        if key not in keys and key <= place.keys():
            u, v = sorted(key, key=place.__getitem__)
            other_pairs[u, v] = count / RESAMPLES
    return GraphAssessment(
        model=model,
        support=EdgeMap((edge, counts[key] / RESAMPLES) for key, edge in keys.items()),
        other_pairs=other_pairs,
        resamples=RESAMPLES,
        notes=(),
        _nodes=learner.nodes,
        _study=LearnerRecovery(learner, frozenset(keys), learner.n, int(rng.integers(2**63))),
    )


@dataclass(frozen=True, eq=False)
class LearnerRecovery:
    """The `RecoveryStudy` of any learner. Its limits come from resampling the resamples."""

    learner: RowLearner
    edges: frozenset[EdgeKey]
    n: int
    seed: int

    def shares_found(self, sizes: list[int], seed: int) -> list[Result]:
        cells = max(sizes, default=0) * len(self.learner.nodes)
        within_limit(cells, _MOST_CELLS, "cells in a study for this learner")
        rng, shares = np.random.default_rng(seed), self.learner.shares
        populations = rng.multinomial(self.n, shares, _POPULATIONS) / self.n
        with progress(2 * _POPULATIONS * _STUDIES * len(sizes), "resamples") as advance:
            return [
                self._share_found(size, populations, np.random.default_rng([seed, size]), advance)
                for size in sizes
            ]

    def _share_found(
        self,
        size: int,
        populations: Array,
        rng: np.random.Generator,
        advance: Callable[[int], None],
    ) -> Result:
        def lost(shares: Array) -> int:
            advance(1)
            return len(self.edges - _resampled_edges(self.learner, shares, size, rng))

        direct = np.array([lost(self.learner.shares) for _ in range(_POPULATIONS * _STUDIES)])
        nested = np.array([[lost(shares) for _ in range(_STUDIES)] for shares in populations])
        # A second resampling shows how far the first may have moved the mean, and its scatter.
        between = max(0, nested.mean(1).var(ddof=1) - nested.var(1, ddof=1).mean() / _STUDIES)
        margin = (abs(nested.mean() - direct.mean()) + Z95 * math.sqrt(between)) / len(self.edges)
        return share_found(direct, len(self.edges), margin, margin)


def _resampled_edges(
    learner: RowLearner, shares: Array, size: int, rng: np.random.Generator
) -> set[EdgeKey]:
    """The edges learnt from one resample. What the data warrant was warned of in the fit."""
    with warnings.catch_warnings(), ties_settled_by(rng):
        warnings.simplefilter("ignore", DataWarning)
        try:
            learnt = learner.refit(rng.multinomial(size, shares), rng)
        except Exception as error:
            error.add_note(f"The learner failed on a resample of {size:,} rows, not on the data.")
            raise
    return set(_edge_keys(learnt, learner.nodes))


def _edge_keys(learnt: object, nodes: tuple[Node, ...]) -> dict[EdgeKey, Pair]:
    """Each edge under its two ends; or, if hidden nodes are named anew each time, its split."""
    tree = None if (model := _as_model(learnt)) is None else model.markov_tree
    if tree is not None and tree.hidden:
        return dict(zip(_splits(tree), tree.edges, strict=True))
    edges, known = list(_pairs(learnt)), set(nodes)
    for edge in edges:
        if len(set(edge) & known) < 2:
            raise ValueError(f"the learner's edge {edge!r} does not join two of the data's columns")
    return {frozenset(edge): edge for edge in edges}


def _as_model(learnt: object) -> Model | None:
    """A learner may return one of this package's models, or anything else that has edges."""
    return learnt if isinstance(learnt, Model) else None


def _splits(tree: Tree) -> Iterator[EdgeKey]:
    """For each edge, the observed nodes at its two ends."""
    observed = frozenset(tree.observed)
    for below in tree.forest.subtrees():
        part = observed.intersection(itertools.compress(tree.nodes, below))
        yield frozenset([part, observed - part])


def _pairs(learnt: object) -> Iterator[Pair]:
    edges = getattr(learnt, "edges", learnt)
    if isinstance(edges, str) or not isinstance(edges, Iterable):
        raise TypeError(
            "a learner must return pairs of column names, or something whose edges they are, "
            f"not {type(learnt).__name__}"
        )
    return map(checked_pair, edges.tolist() if isinstance(edges, np.ndarray) else edges)
