"""The pair counts of a discrete sample, drawn without its rows.

The counts of a node's states, given its context, are multinomial. So a sample can be split node
after node by binomial draws (`count_kernels`), or dealt 64 rows to a machine word (`bit_planes`),
and the cheaper is taken. A model need only give a Markov tree of which it is a marginal, or the
joint table of the nodes that are watched.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.formulas.information import normalised_rows
from exponents.learning.count_entropy import MOST_TABULATED
from exponents.models.discrete_tree import DiscreteTree
from exponents.models.model import DiscreteModel
from exponents.probabilities.trials.bit_planes import add_packed_counts
from exponents.probabilities.trials.count_kernels import split_counts
from exponents.probabilities.trials.random_words import fresh_streams
from exponents.probabilities.trials.rankings import CountRanking, RankedPairs
from exponents.runtime.checks import MAX_TABLE_CELLS, within_limit

MOST_SAMPLES = 10**12
MOST_STATES = 5000
_MOST_SECONDS = 100
# A batch's counts stay in the processor's cache.
_BATCH_CELLS = 2**17
# A joint table up to this size is quick to build, and may be cheaper to draw than a latent tree.
_SMALL_TABLE = 2**18
# Measured costs: of a binomial split and each earlier node that it adds to; of dealing 64 rows to a
# state, and of each of its contexts; of the overlap of two words; and of a cell of the counts.
_SPLIT_SECONDS, _EARLIER_NODE_SECONDS = 40e-9, 0.5e-9
_DEAL_SECONDS, _CONTEXT_SECONDS, _OVERLAP_SECONDS = 2.5e-9, 1e-9, 0.15e-9
_CELL_SECONDS = 2e-9


@dataclass(frozen=True)
class ChainRule:
    """A distribution as one conditional table a node, with the nodes in the order of drawing.

    A table has a row for each state of the node's parent or, with ``whole_past``, for each
    joint state of all earlier nodes. ``observed`` lists the nodes that a learner sees.
    """

    parents: Array
    tables: tuple[Array, ...]
    observed: Array
    whole_past: bool

    @classmethod
    def of_tree(cls, tree: DiscreteTree, observed: Array) -> Self:
        order = tree.forest.order
        places, parents = np.argsort(order), tree.forest.parents[order]
        tables = tuple(tree.conditional_at(node) for node in order.tolist())
        return cls(np.where(parents < 0, -1, places[parents]), tables, places[observed], False)

    @classmethod
    def of_table(cls, table: Array) -> Self:
        tables = []
        for size in reversed(table.shape):
            tables.append(table.reshape(-1, size))
            table = tables[-1].sum(axis=1)
        nodes = np.arange(len(tables))
        return cls(nodes - 1, tuple(map(normalised_rows, tables[::-1])), nodes, True)

    @property
    def sizes(self) -> Array:
        return np.array([table.shape[1] for table in self.tables])

    def splitting_seconds(self, n: int) -> float:
        patterns = np.exp(np.minimum(np.cumsum(np.log(self.sizes)), math.log(n)))
        return float(patterns @ (_SPLIT_SECONDS + _EARLIER_NODE_SECONDS * np.arange(len(patterns))))

    def packing_seconds(self, n: int) -> float:
        if self.whole_past:
            return math.inf
        dealt = sum(table.size - len(table) for table in self.tables)
        word = (self.sizes - 1).sum() * _DEAL_SECONDS + dealt * _CONTEXT_SECONDS
        return float(math.ceil(n / 64) * word)

    def with_gaps(self, shares: Array) -> Self:
        """A tree whose observed nodes are seen as their last state, a new one, in these shares."""
        sizes = self.sizes[self.observed].tolist()
        tables = (*self.tables, *map(_erasure, sizes, shares))
        observed = np.arange(len(self.tables), len(tables))
        return type(self)(np.append(self.parents, self.observed), tables, observed, False)

    def hazards(self, nodes: Array, states: Array) -> Array:
        """The kernels' hazards for each row of evidence: ``nodes`` hold ``states``."""
        below: list[Array | float] = [1.0] * len(self.tables)
        hazards = []
        for node, table in reversed(list(enumerate(self.tables))):
            differs = states[..., None] != np.arange(table.shape[1])
            allowed = ~(differs & (nodes == node)[..., None]).any(axis=1)
            weights = table * allowed[:, None] * below.pop()
            tails = np.cumsum(weights[..., ::-1], axis=2)[..., ::-1]
            hazard = np.divide(weights, tails, out=np.ones(tails.shape), where=tails > 0)
            hazards.append(hazard.reshape(len(nodes), -1))
            if (parent := self.parents[node]) >= 0:
                shape = len(nodes), -1, self.tables[parent].shape[1]
                below[parent] = below[parent] * tails[..., 0].reshape(shape)
        return np.hstack(hazards[::-1])


class DiscreteStatistics:
    """Draws the counts of ``positions``, and ranks their pairs in the order of `verdicts`.

    With ``shares``, each of those nodes loses that share of its cells, and a gap is its last state.
    """

    def __init__(
        self,
        model: DiscreteModel,
        positions: Array,
        n: int,
        ranking: CountRanking,
        shares: Array | None = None,
    ) -> None:
        within_limit(n, MOST_SAMPLES, "samples in a discrete trial")
        sizes = model.sizes[positions] + (shares is not None)
        within_limit(int(sizes.sum()), MOST_STATES, "states, over all nodes, to simulate")
        self.n, self.starts = n, np.concatenate([[0], np.cumsum(sizes - 1)])
        self.ranking = ranking
        self.pairs = np.column_stack(np.tril_indices(len(sizes), -1))
        counting = counting_seconds(sizes, n)
        self.law = law = min(
            _chain_rules(model, positions, shares),
            key=lambda law: min(law.splitting_seconds(n), law.packing_seconds(n) + counting),
        )
        cells = int(self.starts[-1]) ** 2 + len(self.pairs)
        if n > MOST_TABULATED:
            cells += 8 * len(self.pairs) * int(sizes.max()) ** 2
        packing = law.packing_seconds(n) + counting
        splitting = law.splitting_seconds(n) + counting_seconds(sizes, 0)
        self.packed, self.seconds = packing < splitting, min(packing, splitting)
        self.seconds += _CELL_SECONDS * cells if n > MOST_TABULATED else 0
        require_affordable(self.seconds, len(sizes), n)
        self.batch = max(1, _BATCH_CELLS // (cells + 1))
        firsts = np.full(len(law.tables), -1)
        firsts[law.observed] = self.starts[:-1]
        offsets = np.cumsum([0, *(table.size for table in law.tables[:-1])])
        self._layout = np.array([law.parents, law.sizes, offsets, firsts], dtype=np.int64)
        self._hazards = law.hazards(*np.empty((2, 1, 0), dtype=int))

    def ranked(self, rng: np.random.Generator, trials: int, stop: Array) -> RankedPairs:
        groups = np.zeros((trials, 3), dtype=np.int64)
        groups[:, 0], groups[:, 1] = np.arange(trials), self.n
        counts = self._no_counts(trials)
        self._add(counts, self._hazards, groups, rng, stop)
        return self._rank(counts, stop)

    def ranked_given(
        self, rng: np.random.Generator, places: Array, given: Array, stop: Array
    ) -> RankedPairs:
        """The pairs of samples whose counts over the nodes ``places[i]`` are ``given[i]``."""
        counts, cells = self._no_counts(len(given)), np.argwhere(given)
        step = max(1, 8 * _BATCH_CELLS // self._hazards.size)
        kinds = np.unique(places, axis=0, return_inverse=True)[1].ravel()
        for part in np.split(cells, range(step, len(cells), step)):
            if stop[0]:
                break
            trials, states = part[:, 0], part[:, 1:]
            # Many trials give the same states to the same nodes, and share one law.
            evidence = np.ravel_multi_index((kinds[trials], *states.T), given.shape)
            _, firsts, laws = np.unique(evidence, return_index=True, return_inverse=True)
            groups = np.column_stack([trials, given[tuple(part.T)], laws])
            hazards = self.law.hazards(self.law.observed[places[trials[firsts]]], states[firsts])
            self._add(counts, hazards, groups, rng, stop)
        return self._rank(counts, stop)

    def _no_counts(self, trials: int) -> Array:
        return np.zeros((trials, self.starts[-1], self.starts[-1]), dtype=np.int64)

    def _add(
        self, counts: Array, hazards: Array, groups: Array, rng: np.random.Generator, stop: Array
    ) -> None:
        if self.packed:
            add_packed_counts(self._layout, hazards, groups, fresh_streams(rng), counts, stop)
        else:
            split_counts(self._layout, self.law.whole_past, hazards, groups, rng, counts, stop)

    def _rank(self, counts: Array, stop: Array) -> RankedPairs:
        if stop[0]:  # The counts are unfinished.
            return RankedPairs(np.zeros((len(counts), len(self.pairs)), dtype=np.int64))
        return self.ranking.rank(counts, self.starts, self.pairs)


def counting_seconds(sizes: Array, n: int) -> float:
    """A guess at the time to count the overlaps of planes of ``n`` bits, and rank the pairs."""
    overlaps = float((sizes - 1).sum()) ** 2 / 2
    return overlaps * (math.ceil(n / 64) * _OVERLAP_SECONDS + 2 * _CELL_SECONDS)


def require_affordable(seconds: float, nodes: int, n: int) -> None:
    """Refuse a single trial that would take too long."""
    if seconds > _MOST_SECONDS:
        raise ValueError(
            f"one trial with {nodes:,} nodes and n = {n:,} would take about "
            f"{seconds:,.0f} s, where the limit is {_MOST_SECONDS} s; lower n"
        )


def _chain_rules(model: DiscreteModel, positions: Array, shares: Array | None) -> list[ChainRule]:
    """The ways to draw some nodes: down a tree if they are all the model's, or from their table."""
    laws, nodes = [], positions.tolist()
    if len(nodes) == len(model.nodes) and (latent := model.latent_form()) is not None:
        tree, first = latent
        # The kernels count pairs as they draw, so the nodes must be drawn in the order given.
        if (np.diff(np.argsort(tree.forest.order)[first + positions]) > 0).all():
            law = ChainRule.of_tree(tree.as_discrete_tree(), first + positions)
            laws.append(law if shares is None else law.with_gaps(shares))
    cells = math.prod((model.sizes[positions] + (shares is not None)).tolist())
    is_small = cells <= _SMALL_TABLE and (model.markov_tree is None or shares is not None)
    if not laws or is_small:
        within_limit(cells, MAX_TABLE_CELLS, "cells in a table to simulate")
        table = model.joint_at(nodes)
        # Each product takes the first axis, and puts it last.
        for share in () if shares is None else shares:
            table = np.tensordot(table, _erasure(len(table), share), (0, 0))
        laws.append(ChainRule.of_table(table))
    return laws


def _erasure(size: int, share: float) -> Array:
    """The channel that shows a state as it is, or as a gap."""
    return np.column_stack([(1 - share) * np.eye(size), np.full(size, share)])
