"""Two models, and the searches for their most divergent subset."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from exponents.data.labels import Node
from exponents.formulas.arithmetic import Array
from exponents.models.forest import Forest
from exponents.models.joint_table import JointTable
from exponents.models.model import checked_model
from exponents.results.result import assumptions
from exponents.runtime.checks import whole_number
from exponents.topics.divergences.aligned_models import Side, matched_fully
from exponents.topics.divergences.precision import Rounded
from exponents.topics.divergences.questions import simplest
from exponents.topics.divergences.routes import exact_divergence
from exponents.topics.salient.exhaustive_decoder import (
    MOST_SECONDS,
    Choice,
    Search,
    most_cells,
    tie_floor,
)
from exponents.topics.salient.subset_divergences import (
    Added,
    Moments,
    Scorer,
    counted_divergences,
    normal_divergences,
    table_divergences,
)
from exponents.topics.salient.subtree_decoder import best_subtree, require_program
from exponents.topics.salient.trials import MOST_LISTED_CELLS, FullTables, listed_search
from exponents.topics.salient.two_samples import sample_search

DECODERS = ("auto", "exhaustive", "tree")
_QUICK_SECONDS = 0.5


def checked_size(k: Any, d: int) -> int:
    if (k := whole_number(k, "k")) > d:
        raise ValueError(f"k = {k:,} is larger than the number of nodes, d = {d:,}")
    return k


@dataclass(frozen=True, eq=False)
class TwoModels:
    """``p`` and ``q`` on their common observed nodes."""

    p: Side
    q: Side

    @classmethod
    def read(cls, first: Any, second: Any) -> "TwoModels":
        for model in first, second:
            checked_model(model).require_numeric("a salient subset")
        return cls(*matched_fully(simplest(first), simplest(second)))

    @property
    def nodes(self) -> tuple[Node, ...]:
        return self.p.model.observed

    @property
    def discrete(self) -> bool:
        return self.p.model.family == "discrete"

    @property
    def notes(self) -> tuple[str, ...]:
        return assumptions(self.p.model, self.q.model)

    def labels(self, positions: Sequence[int]) -> tuple[Node, ...]:
        return tuple(self.nodes[position] for position in positions)

    def divergence(self, positions: Sequence[int]) -> Rounded | None:
        """The divergence on some nodes, to full precision; None if no exact route is feasible."""
        return exact_divergence(self.p.restricted(positions), self.q.restricted(positions))

    @cached_property
    def common_forest(self) -> Forest | None:
        """The least forest on which both models are Markov, if there is one."""
        if not (self.p.markov and self.q.markov):
            return None
        links = np.unique(np.concatenate([self.p.forest.links, self.q.forest.links]), axis=0)
        try:
            return Forest.from_links(self.nodes, links.tolist())
        except ValueError:  # The two sets of edges close a cycle.
            return None

    def decode(self, k: int, method: str) -> tuple[Choice, str, bool]:
        """The choice, the decoder that made it, and whether no subset at all can beat it."""
        (search, scorer), forest = self._search(k), self.common_forest
        if method == "tree" and forest is None:
            raise ValueError(
                "method='tree' needs two trees or forests whose edges together close no cycle; "
                "take method='exhaustive'"
            )
        if k == len(self.nodes) and (whole := self.divergence(range(k))) is not None:
            return Choice(tuple(range(k)), whole.value), method.replace("auto", "exhaustive"), True
        slow = method == "auto" and search.total_seconds > _QUICK_SECONDS
        if forest is not None and (method == "tree" or slow):
            require_program(len(forest), k)
            choice = best_subtree(forest, self._scorer(dense=False), k)
            whole = self.divergence(range(len(forest)))
            assert whole is not None
            best = k == 1 or not len(forest.links) or choice.value >= tie_floor(whole.value)
            if best or method == "tree" or search.total_seconds > MOST_SECONDS:
                return choice, "tree", best
        search.require_affordable(
            "lower k" + (", or take method='tree'" if forest is not None else "")
        )
        return search.best(scorer()), "exhaustive", True

    def _search(self, k: int) -> tuple[Search, Callable[[], Scorer]]:
        """The cheapest exhaustive search, and what makes its scorer."""
        d = len(self.nodes)
        if not self.discrete:
            return sample_search(d, k, None, 0), lambda: self._scorer(dense=k > 1)
        sizes, listed = np.array(self.p.sizes), self.p.cells <= MOST_LISTED_CELLS
        tables = sum(isinstance(side.model, JointTable) for side in (self.p, self.q))
        seconds = 4e-5 * k + 1e-7 * most_cells(sizes, k) + (tables and 2e-8 * self.p.cells)
        if listed and (search := listed_search(self.p, k)).seconds < seconds:
            return search, self._listing_scorer
        return Search(d, k, seconds), lambda: self._scorer(dense=False)

    def _listing_scorer(self) -> Scorer:
        full = FullTables.of(self.p, self.q)
        weights = full.probabilities.reshape(1, -1)
        return lambda subsets: counted_divergences(*full.rows, weights, subsets, Added())[0]

    def _scorer(self, dense: bool) -> Scorer:
        if not self.discrete:
            p, q = (_moments(side, dense) for side in (self.p, self.q))
            return functools.partial(normal_divergences, p, q, self.nodes)
        makers = _table_maker(self.p), _table_maker(self.q)

        def score(subsets: Array) -> Array:
            tables = [make(subset) for subset in subsets.tolist() for make in makers]
            offsets = np.cumsum([0] + [table.size for table in tables])[::2].copy()
            return table_divergences(np.concatenate(tables, axis=None, dtype=float), offsets)

        return score

    def finite_best(self, k: int) -> Choice:
        """The subset that a decoder should find, whose divergence must be finite."""
        choice = self.decode(k, "exhaustive")[0]
        if choice.value == math.inf:
            raise ValueError(
                f"the divergence on {self.labels(choice.positions)!r} is infinite, as the second "
                "model forbids a state that the first allows; the theory needs it to be finite"
            )
        return choice


def _table_maker(side: Side) -> Callable[[list[int]], Array]:
    if not side.markov:
        return side.table
    pair = functools.cache(lambda: side.pair_tables(np))
    return lambda nodes: pair()(*[-1, *nodes][-2:]) if len(nodes) <= 2 else side.table(nodes)


def _moments(side: Side, dense: bool) -> Moments:
    model, positions = side.model, np.array(side.positions)
    means, scales = model.means[positions], model.scales_at(side.positions)
    if dense:
        matrix = model.joint_at(side.positions)
        return Moments(means, scales, lambda links: matrix[tuple(links.T)])

    def correlations(links: Array) -> Array:
        (u, v), rho = positions[links].T, np.full(len(links), np.nan)
        if side.markov:
            for child, parent in (u, v), (v, u):
                joined = model.forest.parents[child] == parent
                rho[joined] = model.rho.floats[child[joined]]
        for i in np.flatnonzero(np.isnan(rho)):
            rho[i] = model.joint_at([u[i], v[i]])[0, 1]
        return rho

    return Moments(means, scales, correlations)
