"""Resamples of the data's own size ``n``, and what they imply for other sizes and other gaps.

At a size ``m`` the strengths stray ``sqrt(n / m)`` times as far, to first order. So rescaling one
set of resamples tells, roughly but cheaply, which trees other sizes would give. Moving each pair's
gap to its limits first tells the same of the populations that the rows cannot rule out.
"""

import math
from functools import cached_property

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import dual_use, kernel
from exponents.topics.assessment.candidate_pairs import CandidatePairs, strength
from exponents.topics.assessment.rough_sample_size import MOST_SAMPLES
from exponents.topics.assessment.spanning_forests import OpenPairs

# A pair is left out if it stays behind its path with both moved by this many standard errors.
# Each such pair would have entered in under one resample in a million.
_REACH = 3.5
# Sizes are bisected to this ratio, which is finer than the resamples can tell them.
_SIZE_RATIO = 1.02
# The resamples that are tried first, as a multiple of those that may fail.
_FIRST_MULTIPLE = 2


class Bootstrap:
    """``deviations[pair, resample]`` is how far a resample moved the pair's strength."""

    def __init__(self, candidates: CandidatePairs, n: int, deviations: Array) -> None:
        self.candidates, self.n, self.deviations = candidates, n, deviations
        self.trials = deviations.shape[1]
        self._errors = np.sqrt(np.einsum("pt,pt->p", deviations, deviations) / self.trials)

    def gaps(self, swaps: Array) -> tuple[Array, Array]:
        """By how much each edge is stronger than its rival, and how each resample moves that.

        The rival's strength is taken at the edge's penalty.
        """
        candidates, (edges, rivals) = self.candidates, swaps.T
        matched = strength(candidates.scores[rivals] + candidates.penalties[edges])
        return candidates.strengths[edges] - matched, self.deviations[edges] - self.deviations[
            rivals
        ]

    @cached_property
    def margins(self) -> Array:
        """For each pair, the 95% margin of its gap to the weakest edge on its path."""
        moves = self.deviations[self.candidates.bottlenecks]
        moves -= self.deviations
        rank = math.ceil(0.95 * (self.trials - 1))
        np.abs(moves, out=moves).partition(rank)
        return moves[:, rank].copy()

    def open_pairs(self, strengths: Array, size: float) -> OpenPairs:
        """The pairs whose place is open at ``size`` samples, were these the true strengths."""
        reach = _REACH * self._errors * math.sqrt(self.n / size)
        limits = (_signed_squares(strengths + sign * reach) for sign in (-1, 1))
        return self.candidates.open_pairs(*(each - self.candidates.penalties for each in limits))

    def lost(self, strengths: Array, size: float, rng: np.random.Generator) -> Array:
        """The edges that each resample would lose at ``size``, were these the true strengths."""
        pairs = self.open_pairs(strengths, size)
        return self._lost(pairs, strengths, size, np.arange(self.trials), rng)

    def _lost(
        self,
        pairs: OpenPairs,
        strengths: Array,
        size: float,
        trials: Array,
        rng: np.random.Generator,
    ) -> Array:
        scores = np.empty((len(pairs.indices), len(trials)))
        factor, penalties = math.sqrt(self.n / size), self.candidates.penalties
        _rescale(self.deviations, pairs.indices, trials, factor, strengths, penalties, scores)
        return pairs.lost(pairs.held(scores, rng))

    def size_for(
        self, strengths: Array, error: float, wrong_edges: int, rng: np.random.Generator
    ) -> float:
        """The size at which a share ``error`` of the resamples would lose too many edges."""
        undecided, allowed = np.arange(self.trials), error * self.trials
        failing, passing, size = 1.0, math.inf, float(MOST_SAMPLES)
        # A resample that fails at one size fails at smaller ones, so each verdict settles some.
        while passing > _SIZE_RATIO * failing and len(undecided):
            # A size that is far too small shows it in the first few.
            fails, pairs = np.ones(len(undecided), dtype=bool), self.open_pairs(strengths, size)
            first = slice(math.floor(_FIRST_MULTIPLE * allowed) + 1)
            for some in first, slice(first.stop, None):
                fails[some] = self._lost(pairs, strengths, size, undecided[some], rng) > wrong_edges
                if fails[first].sum() > allowed:
                    break
            if fails.sum() > allowed:
                if size == MOST_SAMPLES:
                    return math.inf
                failing, undecided = size, undecided[fails]
            else:
                passing, undecided, allowed = size, undecided[~fails], allowed - fails.sum()
            size = math.sqrt(failing * passing)
        return passing


@kernel
def _rescale(
    deviations: Array,
    pairs: Array,
    trials: Array,
    factor: float,
    strengths: Array,
    penalties: Array,
    scores: Array,
) -> None:
    """The scores of some pairs in some trials, with their deviations times ``factor``."""
    for place in range(len(pairs)):
        pair = np.uint32(pairs[place])
        for t in range(len(trials)):
            moved = strengths[pair] + factor * deviations[pair, np.uint32(trials[t])]
            scores[place, t] = _signed_squares(moved) - penalties[pair]


@dual_use
def _signed_squares(strengths: Array) -> Array:
    """Informations from moved strengths; one that was moved below 0 keeps its rank."""
    return strengths * np.abs(strengths)
