"""Trials of Chow-Liu and its thresholded form, from sufficient statistics."""

from typing import Any

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.rule import ChowLiuRule
from exponents.learning.thresholds import edge_threshold
from exponents.models.forest import Link
from exponents.probabilities.running import batches
from exponents.probabilities.tally import Tally
from exponents.probabilities.trials.discrete_statistics import DiscreteStatistics
from exponents.probabilities.trials.gaussian_statistics import MOST_NODES, GaussianStatistics
from exponents.probabilities.trials.verdicts import pair_index, screen_trials, spanning_trees
from exponents.probabilities.truth import Truth
from exponents.runtime.checks import within_limit
from exponents.runtime.random_bits import fresh_seed


def statistics_of(
    model: Any, positions: Array, n: int, rule: ChowLiuRule
) -> DiscreteStatistics | GaussianStatistics:
    if model.family == "gaussian":
        return GaussianStatistics(model, positions, n, rule.raw_products)
    if rule.raw_products:
        raise ValueError("raw products rank the pairs of a Gaussian model, but this is discrete")
    return DiscreteStatistics(model, positions, n)


class TreeTrials:
    """Trials that fail when the learnt forest is more than ``wrong_edges`` from a right one."""

    threaded = True

    def __init__(
        self, model: Any, n: int, rule: ChowLiuRule, ties: str, wrong_edges: int, record: bool
    ) -> None:
        within_limit(len(model.nodes), MOST_NODES, "nodes to simulate")
        self.n, self.wrong_edges, self.record = n, wrong_edges, record
        self.truth = truth = Truth(model)
        self.statistics = statistics_of(model, truth.order, n, rule)
        self.seconds = self.statistics.seconds + 2e-9 * len(truth.pairs)
        # Ties go against the truth, or are left to chance.
        self._priorities = -truth.levels[None] * (ties == "fail")
        self._floors = None
        if not rule.spans:
            d, sizes = len(model.nodes), getattr(model, "sizes", None)
            nats = rule.fixed_thresholds(d)
            if rule.thresholds_at_chance or rule.beta is not None:
                ends = None if sizes is None else (sizes[:, None], sizes)
                nats = nats + edge_threshold(n, d, ends, beta=rule.beta)
            self._floors = self.statistics.key(nats[tuple(truth.pairs.T)].astype(float))

    def run(self, rng: np.random.Generator, trials: int, stop: Array) -> Tally:
        tally = Tally()
        for size in batches(trials, self.statistics.batch, stop):
            keys = self.statistics.keys(rng, size, stop)
            tally.count(*self.judge(keys, rng, tally, np.ones(size, dtype=int)), self.wrong_edges)
        return tally

    def judge(
        self, keys: Array, rng: np.random.Generator, tally: Tally, weights: Array
    ) -> tuple[Array, Array]:
        """Each trial's lost and added edges, counted at least until it fails.

        If mistakes are recorded, they go into ``tally`` with these weights.
        """
        truth, (lost, added) = self.truth, np.zeros((2, len(keys)), dtype=np.int64)
        unsettled = np.arange(len(keys))
        if truth.connected and self._floors is None:
            verdicts = screen_trials(keys, truth.parents)
            if truth.unique and self.wrong_edges == 0 and not self.record:
                lost = added = np.maximum(verdicts, 0)
            unsettled = np.flatnonzero((verdicts >= 0) & (lost == 0))
        if len(unsettled):
            learnt = self._learn(keys[unsettled], rng)
            shared = truth.shared(learnt)
            lost[unsettled] = np.count_nonzero(truth.true) - shared
            added[unsettled] = np.count_nonzero(learnt, axis=1) - shared
            wrong = np.maximum(lost, added)[unsettled] > self.wrong_edges
            if self.record and wrong.any():
                for mistake, weight in truth.mistakes(learnt[wrong], weights[unsettled][wrong]):
                    tally.record(mistake, weight)
        return lost, added

    def _learn(self, keys: Array, rng: np.random.Generator) -> Array:
        """Each trial's edges, as a mask over the pairs."""
        trees = spanning_trees(keys, self._priorities, fresh_seed(rng), len(self.truth.order))
        trials, learnt = np.arange(len(keys))[:, None], np.zeros(keys.shape, dtype=bool)
        learnt[trials, trees] = self._floors is None or keys[trials, trees] >= self._floors[trees]
        return learnt


class CrossoverTrials:
    """Trials that fail when ``pair`` looks more informative than ``edge``."""

    threaded = True

    def __init__(
        self, model: Any, n: int, rule: ChowLiuRule, ties: str, edge: Link, pair: Link
    ) -> None:
        positions = sorted({*edge, *pair})
        self.n, self.ties = n, ties
        self.statistics = statistics_of(model, np.array(positions), n, rule)
        self.seconds = self.statistics.seconds
        self._columns = [pair_index(*map(positions.index, each)) for each in (edge, pair)]

    def run(self, rng: np.random.Generator, trials: int, stop: Array) -> Tally:
        tally = Tally()
        for size in batches(trials, self.statistics.batch, stop):
            edge, pair = self.statistics.keys(rng, size, stop)[:, self._columns].T
            tie_crosses = self.ties == "fail" or rng.random(size) < 0.5
            crossed = (pair > edge) | (pair == edge) & tie_crosses
            tally.count(crossed, crossed, 0)
        return tally
