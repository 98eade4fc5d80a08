"""The share of a Chow-Liu tree's edges that a study of another size would find.

The estimate is the mean share of the fitted edges in the trees of resamples of that size. For its
limits, the bootstrap moves every rival's gap down, at most to a tie, and up.
"""

import math
from dataclasses import dataclass

import numpy as np

from exponents.data.dataset import Dataset
from exponents.formulas.arithmetic import Array
from exponents.learning.pairs import pair_statistics
from exponents.learning.ranking import Penalty
from exponents.models.forest import Forest
from exponents.probabilities.tally import Z95, binomial_interval
from exponents.results.result import Result
from exponents.topics.assessment.bootstrap import Bootstrap
from exponents.topics.assessment.candidate_pairs import CandidatePairs, strength
from exponents.topics.assessment.report import METHOD
from exponents.topics.assessment.resampler import Resampler

# A mean share needs fewer resamples than a rare error: about this many edges in all.
_EDGES_DRAWN, _FEWEST_TRIALS = 8000, 256
# Gaps narrow by this share of their 95% margins, and by the rest over the root of the number of
# edges, since their errors partly cancel in a mean. They widen by whole margins: noise in the rows
# brings some rival of every edge closer, so the estimate tends to be low.
_UNAVERAGED_SHARE = 0.6


@dataclass(frozen=True, eq=False)
class TreeRecovery:
    """The `RecoveryStudy` of the tree ``forest``, which was fitted to ``dataset``."""

    dataset: Dataset
    forest: Forest
    penalty: Penalty
    n: int
    seed: int

    def shares_found(self, sizes: list[int], seed: int) -> list[Result]:
        rng, edges = np.random.default_rng(seed), len(self.forest.links)
        candidates = CandidatePairs(pair_statistics(self.dataset), self.forest, self.penalty, rng)
        resampler = Resampler(self.dataset, self.n, candidates)
        trials = min(max(_FEWEST_TRIALS, _EDGES_DRAWN // edges), resampler.affordable_trials)
        bootstrap, _ = resampler.bootstrap(trials, rng)
        populations, shares = [candidates.strengths, *_limiting_strengths(bootstrap)], []
        for size in sizes:
            rng = np.random.default_rng([seed, size])
            lost = resampler.lost_edges(bootstrap, size, trials, rng)
            own, narrow, wide = (bootstrap.lost(s, size, rng).mean() / edges for s in populations)
            spared = lost.mean() / edges * (1 - wide / own if own else 1)
            shares.append(share_found(lost, edges, narrow - own, spared))
        return shares


def _limiting_strengths(bootstrap: Bootstrap) -> tuple[Array, Array]:
    """The strengths with the narrowest and the widest gaps that the rows allow on average."""
    candidates = bootstrap.candidates
    share = _UNAVERAGED_SHARE + (1 - _UNAVERAGED_SHARE) / math.sqrt(len(candidates.edges))
    tied = strength(candidates.scores[candidates.bottlenecks] + candidates.penalties)
    narrow = np.minimum(candidates.strengths + share * bootstrap.margins, tied)
    return narrow, candidates.strengths - bootstrap.margins


def share_found(lost: Array, edges: int, below: float, above: float) -> Result:
    """The mean share of ``edges`` that resamples keep, given how many each ``lost``.

    The interval reaches ``below`` and ``above`` it for the rows being a sample, and further for
    the number of resamples.
    """
    total = len(lost) * edges
    value, (low, high) = 1 - lost.sum() / total, binomial_interval(total - lost.sum(), total)
    error = Z95 * lost.std() / edges / math.sqrt(len(lost))
    below = max(below, 0) + max(error, value - low)
    above = max(above, 0) + max(error, high - value)
    return Result.estimate(
        float(value), float(max(0, value - below)), float(min(1, value + above)), METHOD
    )
