"""A rule's scores of the pairs as real numbers, from which the deficits of annealing are made.

A ranking's keys only order the pairs. Annealing also needs to know by how much one pair trails
another. So a new score is a new `PairScores`, named in `pair_scores`. The verdict on a sample
always comes from the ranking's own keys.
"""

import abc
from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.rule import ChowLiuRule
from exponents.learning.thresholds import chance_level, edge_threshold
from exponents.models.model import Model
from exponents.probabilities.annealing.count_moves import pair_moves
from exponents.probabilities.annealing.scatter_moves import ScatterMoves
from exponents.probabilities.annealing.stratum import Moves, Particles
from exponents.probabilities.trials.count_keys import InformationKeys, states_seen
from exponents.probabilities.trials.rankings import RankedPairs, count_ranking, scatter_ranking
from exponents.probabilities.trials.scatter import scatter_of

# Scores that differ by less than this, or by this share of ``n``, may be equal but for rounding.
_ROUNDING, _ROUNDING_PER_SAMPLE = 1e-8, 1e-14


class Scored(NamedTuple):
    """Arrays with a row for each sample and a column for each pair, in the order of `verdicts`."""

    scores: Array
    #: How far a pair is above the threshold that an edge needs; None if every edge stays.
    surpluses: Array | None = None


class PairScores(abc.ABC):
    """Scores the pairs among some nodes. Gaps between scores should grow in proportion to ``n``."""

    #: Scores this close may be a tie.
    rounding: float
    #: What a pair loses, by the numbers of states that its ends show.
    penalties: Array | None = None

    def __init__(self, model: Model, positions: Array, n: int, rule: ChowLiuRule) -> None:
        self.model, self.positions, self.n, self.rule = model, positions, n, rule
        self.pairs = np.column_stack(np.tril_indices(len(positions), -1))
        self.rounding = _ROUNDING + _ROUNDING_PER_SAMPLE * n
        if model.is_gaussian:
            self.scatter_ranking = scatter_ranking(rule, n, model, positions)
        else:
            sizes = model.as_discrete().sizes
            self.count_ranking = count_ranking(rule, n, model.as_discrete(), positions)
            self.starts = np.concatenate([[0], np.cumsum(sizes[positions] - 1)])

    @abc.abstractmethod
    def scored(self, statistics: Array) -> Scored:
        """From scatter matrices, or from counts laid out as for a `CountRanking`."""

    def moves(self) -> Moves:
        """Chains whose statistics `scored` reads."""
        if not self.model.is_gaussian:
            return pair_moves(self.model.as_discrete(), self.positions, self.n)
        factor = self.model.as_gaussian().factor_at(self.positions.tolist())
        return ScatterMoves(factor, self.n - self.scatter_ranking.centred)

    def ranked(self, particles: Particles, stop: Array) -> RankedPairs:
        """The rule's own exact ranking."""
        if self.model.is_gaussian:
            return self.scatter_ranking.rank(scatter_of(particles.states.transpose(1, 2, 0), True))
        return self.count_ranking.rank(particles.statistics, self.starts, self.pairs)

    def thresholds(self, sizes: tuple[Array, Array] | None) -> Array:
        """The nats that each pair needs to stay, if its ends show these numbers of states."""
        rule, d = self.rule, len(self.model.nodes)
        nats = rule.fixed_thresholds(d)[tuple(np.sort(self.positions[self.pairs]).T)]
        if rule.thresholds_at_chance or rule.beta is not None:
            return nats + edge_threshold(self.n, d, sizes, beta=rule.beta)
        return nats


def pair_scores(model: Model, positions: Array, n: int, rule: ChowLiuRule) -> PairScores:
    """The rule's scores of the pairs among some nodes."""
    if not (rule.by_information or rule.raw_products):
        from exponents.probabilities.annealing.other_scores import AgreementScores, ExpressionScores

        return (ExpressionScores if callable(rule.score) else AgreementScores)(
            model, positions, n, rule
        )
    return (GaussianScores if model.is_gaussian else InformationScores)(model, positions, n, rule)


class GaussianScores(PairScores):
    """``n`` times the information of the sample correlation, or the size of the sum of products."""

    def __init__(self, model: Model, positions: Array, n: int, rule: ChowLiuRule) -> None:
        super().__init__(model, positions, n, rule)
        self._entries = self.pairs[:, 0] * len(positions) + self.pairs[:, 1]
        self._floors = None if rule.spans else n * self.thresholds(None)
        if self._floors is not None and rule.raw_products:
            self._floors = n * np.sqrt(-np.expm1(-2 * self._floors / n))

    def scored(self, statistics: Array) -> Scored:
        scores = statistics.reshape(len(statistics), -1).take(self._entries, axis=1)
        if self.rule.raw_products:
            scores = np.abs(scores)
        else:
            precisions = 1 / np.einsum("tii->ti", statistics)
            scores *= -scores
            for end in self.pairs.T:
                scores *= precisions.take(end, axis=1)
            scores = np.log1p(np.maximum(scores, np.nextafter(-1, 0))) * (-self.n / 2)
        return Scored(scores, None if self._floors is None else scores - self._floors)


class InformationScores(PairScores):
    """``n`` times the empirical information, less any penalty for the states that occur."""

    def __init__(self, model: Model, positions: Array, n: int, rule: ChowLiuRule) -> None:
        super().__init__(model, positions, n, rule)
        sizes, self._keys = model.as_discrete().sizes, InformationKeys(n)
        self._most_states = int(sizes[positions].max())
        seen = np.maximum(np.arange(self._most_states + 1), 1)
        levels = n * chance_level(n, len(sizes), (seen[:, None], seen))
        self._levels = levels if rule.thresholds_at_chance and sizes.max() > 2 else None
        self._floors = None if rule.spans else n * self.thresholds((np.array(2), np.array(2)))
        if rule.penalty is not None:
            # A constant column ranks below every other.
            self.penalties = np.where(np.minimum.outer(seen, seen) > 1, levels, levels.max() + 1)

    def floors_by_states(self) -> Array:
        """The ``n I`` that the first pair needs to stay, by the numbers of states that it shows."""
        assert self._floors is not None
        if self._levels is not None:
            return self._levels.copy()
        return np.full((self._most_states + 1,) * 2, self._floors[0])

    def scored(self, statistics: Array) -> Scored:
        keys = self._keys.keys(statistics, self.starts, self.pairs)
        if self._keys.tabulated:
            informations = keys * (self.n / float(self._keys.in_units(np.ones(1))[0]))
        else:
            informations = self.n * keys.view(float) ** 2
        scores, floors = informations, self._floors
        if self.penalties is not None or self._levels is not None:
            seen = states_seen(statistics, self.starts, self.n)
            ends = seen[:, self.pairs[:, 0]], seen[:, self.pairs[:, 1]]
            if self.penalties is not None:
                scores = informations - self.penalties[ends]
            if self._levels is not None:
                floors = self._levels[ends]
        return Scored(scores, None if floors is None else informations - floors)
