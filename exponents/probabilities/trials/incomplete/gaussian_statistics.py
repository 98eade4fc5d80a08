"""The pairs of a Gaussian sample with missing cells.

The rows are dealt among the patterns of gaps, and each pattern's sums are drawn at once, in a time
that does not depend on ``n``. With many nodes there are too many patterns, and rows are drawn.
"""

import functools
import itertools
import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.formulas.information import normalised_rows
from exponents.models.model import GaussianModel
from exponents.probabilities.running import batches
from exponents.probabilities.trials.discrete_statistics import require_affordable
from exponents.probabilities.trials.gaussian_statistics import (
    MOST_NODES,
    MOST_SAMPLES,
    checked_factor,
    independent_nodes,
)
from exponents.probabilities.trials.incomplete.pair_sums import PairSums, add_patterns, add_rows
from exponents.probabilities.trials.incomplete.rankings import IncompleteCorrelationRanking
from exponents.probabilities.trials.random_words import fresh_streams
from exponents.probabilities.trials.rankings import RankedPairs
from exponents.probabilities.trials.variates import standard_normals
from exponents.runtime.checks import within_limit

# The counts of this many patterns, or this many values, stay in the cache.
_BATCH_PATTERNS, _BATCH_VALUES, _MOST_TRIALS = 2**16, 2**15, 512
# Past this many nodes with gaps, the list of patterns itself takes over 50 MB.
_MOST_GAPPED_NODES = 18
# Measured costs: of a pattern, and of each pair of its nodes; of a value of a row, and of each node
# that it is multiplied with; and of ranking a pair.
_PATTERN_SECONDS, _PATTERN_PAIR_SECONDS = 5e-8, 5e-9
_VALUE_SECONDS, _PRODUCT_SECONDS = 8e-9, 2e-10
_PAIR_SECONDS = 3e-8


@dataclass(frozen=True)
class RowLaws:
    """Laws of a row that depend on its *case*: 1 if it holds a first pair, plus 2 for a second.

    The model is the law that treats all cases alike. Importance sampling tilts it.
    """

    #: ``[law, 4]``: the places of the first pair's ends, then the second's.
    ends: Array
    #: ``[law, case]``: in proportion to the factor on the probability of each case.
    weights: Array
    #: ``[law, case, node, node]``.
    covariances: Array

    @classmethod
    def of_model(cls, covariance: Array) -> Self:
        cases = np.broadcast_to(covariance, (1, 4, *covariance.shape))
        return cls(np.zeros((1, 4), dtype=int), np.ones((1, 4)), cases)

    @functools.cached_property
    def factors(self) -> Array:
        return np.linalg.cholesky(self.covariances)


class IncompleteGaussianStatistics:
    """Draws the `PairSums` of ``positions``, whose cells are lost in these ``shares``."""

    def __init__(
        self,
        model: GaussianModel,
        positions: Array,
        n: int,
        ranking: IncompleteCorrelationRanking,
        shares: Array,
    ) -> None:
        self.size = size = len(positions)
        within_limit(n, MOST_SAMPLES, "samples in a Gaussian trial")
        within_limit(size, MOST_NODES, "nodes to simulate")
        self.n, self.ranking, self.shares = n, ranking, shares
        gapped, by_patterns = int(np.count_nonzero(shares)), math.inf
        if gapped <= _MOST_GAPPED_NODES:
            pairs = (size - gapped / 2) ** 2 / 2
            by_patterns = 2**gapped * (_PATTERN_SECONDS + _PATTERN_PAIR_SECONDS * pairs)
        by_rows = n * size * (_VALUE_SECONDS + _PRODUCT_SECONDS * size)
        self.by_rows = by_rows < by_patterns
        self.seconds = min(by_rows, by_patterns) + _PAIR_SECONDS * size**2 / 2
        require_affordable(self.seconds, size, n)
        self.covariance = model.joint_at(positions.tolist())
        self._factor = checked_factor(self.covariance)
        self.batch = max(1, _BATCH_VALUES // (size * max(n, size)))
        if not self.by_rows:
            held = max(1 << gapped, size * size // 4)
            self.batch = min(max(8, _BATCH_PATTERNS // held), _MOST_TRIALS)

    def ranked(self, rng: np.random.Generator, trials: int, stop: Array) -> RankedPairs:
        own = np.zeros(trials, dtype=int)
        return self.ranking.rank(self.sums(rng, RowLaws.of_model(self.covariance), own, stop))

    def sums(self, rng: np.random.Generator, laws: RowLaws, chosen: Array, stop: Array) -> PairSums:
        """One trial for each law in ``chosen``. Law 0 must be the model."""
        sums = np.zeros((len(PairSums._fields), self.size * (self.size - 1) // 2, len(chosen)))
        if self.by_rows:
            for rows in batches(self.n, max(_BATCH_VALUES // self.size, 4 * self.size), stop):
                add_rows(sums, *self._rows(rng, laws, chosen, rows))
            return PairSums(*sums)
        patterns, masses = self._patterns
        distinct, places = np.unique(chosen, return_inverse=True)
        cases = _cases(patterns, laws.ends[distinct]) + 4 * distinct
        counts = rng.multinomial(
            self.n, normalised_rows(masses * laws.weights.take(cases.T))[places]
        )
        covariances = np.array(laws.covariances).reshape(-1, self.size, self.size)
        groups = patterns, counts.T.copy(), covariances, cases.take(places, axis=1)
        add_patterns(sums, *groups, independent_nodes(self.size), fresh_streams(rng), stop)
        return PairSums(*sums)

    @functools.cached_property
    def _patterns(self) -> tuple[Array, Array]:
        return _possible_patterns(self.shares)

    def _rows(
        self, rng: np.random.Generator, laws: RowLaws, chosen: Array, rows: int
    ) -> tuple[Array, Array]:
        """``values[trial, node, row]``, and which of them are seen."""
        white = standard_normals(len(chosen) * self.size * rows, rng).reshape(-1, self.size, rows)
        values, seen = self._factor @ white, rng.random(white.shape) >= self.shares[:, None]
        for trial in np.flatnonzero(chosen):
            # The gaps of the two pairs are drawn again, with the rows sorted by their case.
            law = chosen[trial]
            nodes, ends = np.unique(laws.ends[law], return_inverse=True)
            patterns, masses = _possible_patterns(self.shares[nodes])
            cases = _cases(patterns, ends[None])[:, 0]
            counts = rng.multinomial(rows, normalised_rows(masses * laws.weights[law, cases]))
            order = np.argsort(cases)
            seen[trial, nodes] = patterns[order].T.repeat(counts[order], axis=1)
            starts = np.cumsum([0, *np.bincount(cases, counts, 4)]).astype(int)
            for case, span in enumerate(itertools.starmap(slice, itertools.pairwise(starts))):
                values[trial, :, span] = laws.factors[law, case] @ white[trial, :, span]
        return values, seen


def _possible_patterns(shares: Array) -> tuple[Array, Array]:
    """Masks of the nodes that a row may hold, and their probabilities.

    The rarest come first, as a multinomial draw takes each from what the earlier ones leave.
    """
    gapped = np.flatnonzero(shares)
    patterns = np.ones((2 ** len(gapped), len(shares)), dtype=bool)
    patterns[:, gapped] = np.arange(len(patterns))[:, None] >> np.arange(len(gapped)) & 1
    masses = np.where(patterns, 1 - shares, shares).prod(axis=1)
    order = np.argsort(masses, kind="stable")
    return patterns[order], masses[order]


def _cases(patterns: Array, ends: Array) -> Array:
    """The case of each pattern, under each law with these ``ends``."""
    held = patterns[:, ends]
    return (held[..., 0] & held[..., 1]) + 2 * (held[..., 2] & held[..., 3])
