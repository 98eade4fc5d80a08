"""Trials of a `ChowLiuRule`, from sufficient statistics.

A batch of trials draws its counts or scatter matrices, ranks the pairs, and compares the maximum
spanning tree with the truth. Most verdicts need no tree: the truth wins unless a non-edge beats the
weakest edge on its path (thesis, section 3.4).
"""

from typing import Protocol, runtime_checkable

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.rule import ChowLiuRule
from exponents.models.forest import Link
from exponents.models.model import DiscreteModel, ForestModel, Model
from exponents.probabilities.running import batches
from exponents.probabilities.tally import Tally
from exponents.probabilities.trials.completed_rows import (
    MOST_TABLE_CELLS,
    CompletedRows,
    RejectedRows,
    RowsFromTable,
    RowsFromTree,
)
from exponents.probabilities.trials.discrete_statistics import MOST_SAMPLES, DiscreteStatistics
from exponents.probabilities.trials.gaussian_statistics import MOST_NODES, GaussianStatistics
from exponents.probabilities.trials.incomplete.gaussian_statistics import (
    IncompleteGaussianStatistics,
)
from exponents.probabilities.trials.incomplete.rankings import (
    IncompleteCorrelationRanking,
    IncompleteInformationRanking,
)
from exponents.probabilities.trials.rankings import (
    CountRanking,
    KnownEdges,
    RankedPairs,
    count_ranking,
    scatter_ranking,
)
from exponents.probabilities.trials.row_sources import LEAST_VALUE_SECONDS, TreeRows
from exponents.probabilities.trials.row_statistics import RowStatistics
from exponents.probabilities.trials.verdicts import pair_index, screen_trials, spanning_trees
from exponents.probabilities.truth import Truth
from exponents.runtime.checks import within_limit
from exponents.runtime.random_bits import fresh_seed

# The measured cost of a verdict, for each pair of nodes.
_PAIR_SECONDS = 5e-10
# Up to here few of a sample's rows differ in a crossover's nodes, and alike rows share the work.
_FEW_STATES = 4


class TrialStatistics(Protocol):
    """Draws the sufficient statistics of some nodes, and ranks their pairs."""

    #: A guess at one trial's time, and the number of trials that fit the processor's cache.
    seconds: float
    batch: int

    def ranked(self, rng: np.random.Generator, trials: int, stop: Array) -> RankedPairs:
        """The pairs of so many independent samples."""


@runtime_checkable
class CompletingStatistics(TrialStatistics, Protocol):
    """Statistics that can be drawn given those of a few nodes, as importance sampling needs."""

    def ranked_given(
        self, rng: np.random.Generator, places: Array, given: Array, stop: Array
    ) -> RankedPairs:
        """The pairs of samples whose statistic over the nodes ``places[i]`` is ``given[i]``."""


def statistics_of(
    model: Model, positions: Array, n: int, rule: ChowLiuRule, missing: Array | None = None
) -> TrialStatistics:
    """The sampler for some nodes of a model, with the ranking by the rule's score.

    ``missing`` is the share of its cells that each of the model's nodes loses.
    """
    if missing is not None:
        return _incomplete_statistics(model, positions, n, rule, missing[positions])
    if callable(rule.score):
        from exponents.probabilities.trials.user_scores import UserRanking, WholeSampleStatistics

        if not (own := UserRanking(rule, n, model, positions)).is_pairwise:
            return WholeSampleStatistics(model, n, own)
    if model.is_gaussian:
        ranking = scatter_ranking(rule, n, model, positions)
        return GaussianStatistics(model.as_gaussian(), positions, n, ranking)
    discrete = model.as_discrete()
    return _count_statistics(discrete, positions, n, count_ranking(rule, n, discrete, positions))


def _incomplete_statistics(
    model: Model, positions: Array, n: int, rule: ChowLiuRule, shares: Array
) -> TrialStatistics:
    if model.is_gaussian:
        of_sums = IncompleteCorrelationRanking(rule, n, len(model.nodes), positions)
        return IncompleteGaussianStatistics(model.as_gaussian(), positions, n, of_sums, shares)
    discrete = model.as_discrete()
    of_counts = IncompleteInformationRanking(rule, n, discrete.sizes, positions)
    return _count_statistics(discrete, positions, n, of_counts, shares)


def _count_statistics(
    model: DiscreteModel,
    positions: Array,
    n: int,
    ranking: CountRanking,
    shares: Array | None = None,
) -> TrialStatistics:
    """Counts drawn down a tree or from a table, unless counting rows is cheaper or the only way."""
    samplers: list[RowStatistics | DiscreteStatistics] = []
    refusals = []
    for sampler in (DiscreteStatistics, RowStatistics):
        if samplers and samplers[0].seconds < n * len(model.nodes) * LEAST_VALUE_SECONDS:
            break
        try:
            samplers.append(sampler(model, positions, n, ranking, shares))
        except ValueError as refusal:
            refusals.append(refusal)
    if not samplers:
        raise refusals[-1 if model.latent_form() is None and n <= MOST_SAMPLES else 0]
    cheapest = min(samplers, key=lambda each: each.seconds)
    if isinstance(cheapest, RowStatistics):
        cheapest.completing = _completing(model, positions, cheapest, samplers[0])
    return cheapest


def _completing(
    model: DiscreteModel, positions: Array, rows: RowStatistics, other: TrialStatistics
) -> DiscreteStatistics | CompletedRows | None:
    """What completes samples where plain trials count ``rows``, and could take ``other``."""
    # The hidden tree of a quantised model has too many states to complete samples on.
    is_tree = model.markov_tree is not None or model.noisy_tree is not None
    counts = other if isinstance(other, DiscreteStatistics) else None
    counts = counts if counts is not None and (is_tree or counts.law.whole_past) else None
    if rows.shares is not None or (counts is not None and model.sizes.max() <= _FEW_STATES):
        return counts
    if is_tree and isinstance(rows.source, TreeRows):
        return RowsFromTree(rows, rows.source.law)
    if model.table_cells(positions.tolist()) <= MOST_TABLE_CELLS:
        return RowsFromTable(rows, model, positions)
    return counts or RejectedRows(rows)


def crossing_share(ties: str, edge: Link, pair: Link) -> float:
    """The share of their ties in which ``pair`` is ranked above ``edge``."""
    return {"random": 0.5, "fail": 1.0, "order": float(pair < edge)}[ties]


class TreeTrials:
    """Trials that fail when the learnt forest is more than ``wrong_edges`` from a right one."""

    threaded = True

    def __init__(
        self,
        model: ForestModel,
        n: int,
        rule: ChowLiuRule,
        ties: str,
        wrong_edges: int,
        record: bool,
        missing: Array | None = None,
    ) -> None:
        within_limit(len(model.nodes), MOST_NODES, "nodes to simulate")
        self.n, self.wrong_edges, self.record = n, wrong_edges, record
        self.truth = Truth(model)
        self.statistics = statistics_of(model, self.truth.order, n, rule, missing)
        self.seconds = self.statistics.seconds + _PAIR_SECONDS * len(self.truth.pairs)
        self._known_edges = KnownEdges(rule, model, self.truth.order)
        self._priorities = self.truth.tie_priorities(ties)[None]

    def run(self, rng: np.random.Generator, trials: int, stop: Array) -> Tally:
        tally = Tally()
        for size in batches(trials, self.statistics.batch, stop):
            ranked = self.statistics.ranked(rng, size, stop)
            if stop[0]:
                break
            lost, added = self.count_wrong_edges(ranked, rng, tally, np.ones(size, dtype=int))
            tally.count(lost, added, self.wrong_edges)
            # With two batches alive the allocator would return pages, and fault them in again.
            del ranked
        return tally

    def failed(
        self, ranked: RankedPairs, rng: np.random.Generator, tally: Tally, weights: Array
    ) -> Array:
        """Which trials fail. The arguments are those of `count_wrong_edges`."""
        return np.maximum(*self.count_wrong_edges(ranked, rng, tally, weights)) > self.wrong_edges

    def count_wrong_edges(
        self, ranked: RankedPairs, rng: np.random.Generator, tally: Tally, weights: Array
    ) -> tuple[Array, Array]:
        """Each trial's lost and added edges, counted at least until it fails.

        If mistakes are recorded, they go into ``tally`` with these weights.
        """
        truth, (lost, unsettled) = self.truth, self._screen(self._known_edges.applied(ranked))
        added = lost.copy()
        if len(unsettled):
            learnt = self._learn(ranked, unsettled, rng)
            shared = truth.shared(learnt)
            lost[unsettled] = np.count_nonzero(truth.true) - shared
            added[unsettled] = np.count_nonzero(learnt, axis=1) - shared
            wrong = np.maximum(lost, added)[unsettled] > self.wrong_edges
            if self.record and wrong.any():
                for mistake, weight in truth.mistakes(learnt[wrong], weights[unsettled][wrong]):
                    tally.record(mistake, weight)
        return lost, added

    def _screen(self, ranked: RankedPairs) -> tuple[Array, Array]:
        """A 1 for each trial that surely fails, and the trials whose tree has to be built."""
        truth, failed = self.truth, np.zeros(len(ranked.keys), dtype=np.int64)
        if not truth.connected:
            return failed, np.arange(len(failed))
        verdicts = screen_trials(ranked.keys, truth.parents)
        if ranked.kept is not None:
            verdicts[~ranked.kept[:, truth.true].all(axis=1)] = 0
        elif truth.unique and self.wrong_edges == 0 and not self.record:
            return np.maximum(verdicts, 0), np.flatnonzero(verdicts == 0)
        return failed, np.flatnonzero(verdicts >= 0)

    def _learn(self, ranked: RankedPairs, trials: Array, rng: np.random.Generator) -> Array:
        """The edges of some trials, as masks over the pairs."""
        keys = ranked.keys[trials]
        trees = spanning_trees(keys, self._priorities, fresh_seed(rng), len(self.truth.order))
        learnt = np.zeros(keys.shape, dtype=bool)
        np.put_along_axis(learnt, trees, True, axis=1)
        return learnt if ranked.kept is None else learnt & ranked.kept[trials]


class CrossoverTrials:
    """Trials that fail when ``pair`` is ranked above ``edge``."""

    threaded = True

    def __init__(
        self,
        model: Model,
        n: int,
        rule: ChowLiuRule,
        ties: str,
        edge: Link,
        pair: Link,
        missing: Array | None = None,
    ) -> None:
        positions = sorted({*edge, *pair})
        self.n, self.tie_share = n, crossing_share(ties, edge, pair)
        self.statistics = statistics_of(model, np.array(positions), n, rule, missing)
        self.seconds = self.statistics.seconds
        self.columns = [pair_index(*map(positions.index, each)) for each in (edge, pair)]

    def run(self, rng: np.random.Generator, trials: int, stop: Array) -> Tally:
        tally = Tally()
        for size in batches(trials, self.statistics.batch, stop):
            crossed = self.failed(self.statistics.ranked(rng, size, stop), rng)
            tally.count(crossed, crossed, 0)
        return tally

    def failed(self, ranked: RankedPairs, rng: np.random.Generator, *records: object) -> Array:
        """Which trials show the crossover. Unlike `TreeTrials`, it has no mistakes to record."""
        edge, pair = ranked.keys[:, self.columns].T
        return (pair > edge) | (pair == edge) & (rng.random(len(edge)) < self.tie_share)
