"""Importance sampling of Chow-Liu's errors.

Every error holds a crossover. If ``N`` counts the crossovers ``A_c`` that occur,

    P(error) = sum over c of P(A_c) E[1{error} / N | A_c].

The first factor concerns three or four nodes, so it takes many cheap tilted trials. The second is
of order one, so it takes few whole ones. A block draws many tilted trials, picks one of them in
proportion to its weight, and completes it by drawing the other nodes from the model. The block's
mean weight times ``1{error} / N`` is unbiased, and blocks are independent.
"""

import math
from collections.abc import Sequence

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.importance.agreement_proposals import AgreementProposal
from exponents.probabilities.importance.count_proposals import DiscreteProposal
from exponents.probabilities.importance.proposals import GaussianProposal, Proposal, TiltedCrossover
from exponents.probabilities.importance.weighted_tally import (
    LEAST_BLOCKS,
    LEAST_EFFECTIVE,
    WeightedTally,
)
from exponents.probabilities.running import OutOfReach, batches
from exponents.probabilities.tally import Z95, Tally
from exponents.probabilities.trials.discrete_statistics import DiscreteStatistics
from exponents.probabilities.trials.from_statistics import (
    CompletingStatistics,
    CrossoverTrials,
    TreeTrials,
)
from exponents.probabilities.trials.gaussian_statistics import GaussianStatistics
from exponents.probabilities.trials.rankings import AgreementRanking
from exponents.probabilities.trials.row_statistics import RowStatistics

# The pilot run need only find the shares and the variances to within some tens of percent.
_PILOT_ROUNDS, _PILOT_TRIALS, _PILOT_BLOCKS = 3, 2000, 32
# However well the pilot run went, the rest of the trials follow the prior shares.
_MOST_TRUST = 0.85
# A batch's statistics stay in the processor's cache.
_BATCH_CELLS = 2**16


def completing_statistics(trials: TreeTrials) -> CompletingStatistics:
    """The trials' sampler, if it can draw the other nodes given those of a crossover."""
    if isinstance(trials.statistics, RowStatistics) and trials.statistics.completing is not None:
        return trials.statistics.completing
    if not isinstance(trials.statistics, CompletingStatistics):
        raise OutOfReach(
            "importance sampling cannot complete the samples of a model that is no tree and too "
            "large for a table; take method='simulate' or 'asymptotic'"
        )
    return trials.statistics


def _proposal(
    plain: TreeTrials | CrossoverTrials, crossovers: Sequence[TiltedCrossover]
) -> Proposal:
    statistics = plain.statistics
    if isinstance(statistics, GaussianStatistics):
        return GaussianProposal(crossovers, plain.n, statistics.ranking.centred)
    assert isinstance(statistics, DiscreteStatistics | RowStatistics)
    if isinstance(statistics.ranking, AgreementRanking):
        return AgreementProposal(crossovers, plain.n, statistics.ranking)
    return DiscreteProposal(crossovers, plain.n, statistics.ranking)


class ImportanceTrials:
    """Blocks of tilted trials, tuned by a pilot run that takes no part in the estimate."""

    threaded = True

    def __init__(
        self,
        plain: TreeTrials | CrossoverTrials,
        crossovers: Sequence[TiltedCrossover],
        rtol: float,
        rng: np.random.Generator,
        stop: Array,
    ) -> None:
        self.n, self.whole = plain.n, plain if isinstance(plain, TreeTrials) else None
        # A whole trial settles its own ties.
        self._tie = plain.tie_share if isinstance(plain, CrossoverTrials) else 1.0
        self.proposal = _proposal(plain, crossovers)
        self._firsts = np.searchsorted(self.proposal.owners, np.arange(len(crossovers) + 1))
        self._batch = max(16, _BATCH_CELLS // self.proposal.cells)
        if self.whole is not None:
            truth, self._completing = self.whole.truth, completing_statistics(self.whole)
            self._edges = truth.index([each.edge for each in crossovers])
            self._pairs = truth.index([each.nodes[:2] for each in crossovers])
            self._places = np.append(np.argsort(truth.order), -1)[self.proposal.nodes]
        crossing, variance = self._learn_shares(rng)
        self._size_blocks(variance, rtol, rng, stop)
        #: The time in which blocks tell as much as one plain trial.
        self.plain_seconds = self.seconds * crossing * (1 + variance / self.block)

    def _learn_shares(self, rng: np.random.Generator) -> tuple[float, float]:
        """Move the trials to the components that explain the weight.

        Gives the weight's mean, which is the sum of the ``P(A_c)``, and its relative variance.
        """
        prior = self.shares = self.proposal.prior
        unknowns = math.exp(-prior @ np.log(prior))
        self.log_unit, variance = -self.n * self.proposal.least_rate, float(_PILOT_TRIALS)
        mean = 0.0
        for _ in range(_PILOT_ROUNDS):
            credit = np.zeros(len(prior))
            size = min(_PILOT_TRIALS, 16 * self._batch)
            logs = self._tilted(rng, size, credit)[2]
            if credit.any():
                self.log_unit = float(logs.max())
                weights = np.exp(logs - self.log_unit)
                mean = math.exp(self.log_unit) * float(weights.mean())
                effective = weights.sum() ** 2 / (weights @ weights)
                trust = _MOST_TRUST * effective / (effective + 3 * unknowns)
                variance = size / effective
                self.shares = trust * credit / credit.sum() + (1 - trust) * prior
        return mean, variance

    def _size_blocks(
        self, variance: float, rtol: float, rng: np.random.Generator, stop: Array
    ) -> None:
        """Balance the variance and the cost of the tilted trials against those of whole ones."""
        self.block, whole_seconds, spread = min(math.ceil(variance), self._batch), 0.0, rtol
        if self.whole is not None:
            whole_seconds = (
                3 * max(self.whole.seconds, self._completing.seconds)
                + 2e-9 * len(self._edges)
                + 5e-6
            )
            shares = self._blocks(rng, _PILOT_BLOCKS, stop, WeightedTally())[1]
            shares = shares[~np.isnan(shares)]
            spread += shares.var() / shares.mean() ** 2 if shares.any() else _PILOT_BLOCKS
            if self.whole.record:  # Which mistake a whole trial makes is uncertain too.
                spread += 1
            best = math.sqrt(variance * (1 + 1 / spread) * whole_seconds / self.proposal.seconds)
            enough = 2 * variance * max(LEAST_EFFECTIVE, (Z95 / rtol) ** 2) / LEAST_BLOCKS
            self.block = math.ceil(min(best, enough, 4 * self._batch))
        self.seconds = whole_seconds + self.block * self.proposal.seconds

    def _tilted(
        self, rng: np.random.Generator, size: int, credit: Array | None = None
    ) -> tuple[Array, Array, Array]:
        """The crossover, statistic and log weight of each tilted trial.

        Each component's part in the weights is added to ``credit``.
        """
        components = rng.choice(len(self.shares), size, p=self.shares)
        statistics, signs = self.proposal.draw(rng, components)
        owners = self.proposal.owners[components]
        crossed = np.flatnonzero(signs >= 0 if self._tie else signs > 0)
        logs = np.full(size, -np.inf)
        if len(crossed):
            firsts, counts = self._firsts[owners[crossed]], np.diff(self._firsts)[owners[crossed]]
            starts, rows = np.cumsum(counts) - counts, np.repeat(np.arange(len(crossed)), counts)
            siblings = (firsts - starts)[rows] + np.arange(len(rows))
            terms = self.proposal.log_ratios(statistics[crossed], rows, siblings)
            largest = np.maximum.reduceat(terms, starts)
            parts = self.shares[siblings] * np.exp(terms - largest[rows])
            sums = np.add.reduceat(parts, starts)
            logs[crossed] = np.log(np.where(signs[crossed] == 0, self._tie, 1) / sums) - largest
            if credit is not None:
                weights = np.exp(logs[crossed] - logs.max()) / sums
                np.add.at(credit, siblings, parts * weights[rows])
        return owners, statistics, logs

    def run(self, rng: np.random.Generator, trials: int, stop: Array) -> Tally:
        tally = WeightedTally(log_unit=self.log_unit)
        most = 4 * self._batch // self.block
        if self.whole is not None:
            most = min(most, 4 * self._completing.batch)
        for size in batches(trials, most, stop):
            means, shares = self._blocks(rng, size, stop, tally)
            values = means * np.nan_to_num(shares)
            tally.trials += size
            tally.total += float(values.sum())
            tally.squares += float(np.square(values).sum())
        return tally

    def _blocks(
        self, rng: np.random.Generator, size: int, stop: Array, tally: WeightedTally
    ) -> tuple[Array, Array]:
        """Each block's mean weight, and its ``1{error} / N``, which is NaN if nothing crossed."""
        owners, statistics, logs = self._tilted(rng, size * self.block)
        weights = np.exp(logs - self.log_unit).reshape(size, self.block)
        tally.tilted += weights.size
        tally.errors += int(np.isfinite(logs).sum())
        tally.weights += float(weights.sum())
        tally.squared_weights += float(np.square(weights).sum())
        sums = np.cumsum(weights, axis=1)
        means, live = sums[:, -1] / self.block, np.flatnonzero(sums[:, -1])
        shares = np.where(means > 0, 1.0, np.nan)
        if self.whole is not None and len(live):
            marks = rng.random((len(live), 1)) * sums[live, -1:]
            picked = live * self.block + np.count_nonzero(sums[live, :-1] <= marks, axis=1)
            owners = owners[picked]
            given = self.proposal.in_model_units(statistics[picked], owners)
            ranked = self._completing.ranked_given(rng, self._places[owners], given, stop)
            if stop[0]:
                return means, shares
            keys = ranked.keys
            crossings = np.count_nonzero(keys[:, self._pairs] >= keys[:, self._edges], axis=1)
            share = 1 / np.maximum(crossings, 1)
            lost, _ = self.whole.count_wrong_edges(ranked, rng, tally, means[live] * share)
            shares[live] = share * (lost > self.whole.wrong_edges)
        return means, shares
