"""Resamples of the data's own size ``n``, and what they imply for other sizes and other gaps.

At a size ``m`` the strengths stray ``sqrt(n / m)`` times as far, to first order. So rescaling one
set of resamples tells, roughly but cheaply, which trees other sizes would give. Moving each pair's
gap to its limits first tells the same of the populations that the rows cannot rule out.
"""

import math
from functools import cached_property

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.topics.assessment.candidate_pairs import CandidatePairs, strength
from exponents.topics.assessment.rough_sample_size import MOST_SAMPLES
from exponents.topics.assessment.spanning_forests import spanning_forests

# A pair is left out if it stays behind its path with both moved by this many standard errors.
# Each such pair would have entered in under one resample in a million.
_REACH = 3.5
# Sizes are bisected to this ratio, which is finer than the resamples can tell them.
_SIZE_RATIO = 1.02


class Bootstrap:
    """``deviations[resample, pair]`` is how far a resample moved the pair's strength."""

    def __init__(self, candidates: CandidatePairs, n: int, deviations: Array) -> None:
        self.candidates, self.n, self.deviations = candidates, n, deviations
        self.trials = len(deviations)
        self._errors = np.sqrt(np.einsum("tp,tp->p", deviations, deviations) / self.trials)

    def gaps(self, swaps: Array) -> tuple[Array, Array]:
        """By how much each edge is stronger than its rival, and how each resample moves that.

        The rival's strength is taken at the edge's penalty.
        """
        candidates, (edges, rivals) = self.candidates, swaps.T
        matched = strength(candidates.scores[rivals] + candidates.penalties[edges])
        moves = self.deviations.take(edges, 1) - self.deviations.take(rivals, 1)
        return candidates.strengths[edges] - matched, moves

    @cached_property
    def margins(self) -> Array:
        """For each pair, the 95% margin of its gap to the weakest edge on its path."""
        candidates = self.candidates
        _, moves = self.gaps(
            np.column_stack([candidates.bottlenecks, range(len(candidates.links))])
        )
        rank = math.ceil(0.95 * (self.trials - 1))
        return np.partition(np.abs(moves.T, order="C"), rank)[:, rank]

    def within_reach(self, strengths: Array, size: float) -> Array:
        """The pairs that could enter the tree of ``size`` samples, were these the strengths."""
        if size < self.n:  # The bias of a smaller sample grows faster than its noise.
            return np.arange(len(strengths))
        reach = _REACH * self._errors * math.sqrt(self.n / size)
        limits = (_signed_squares(strengths + sign * reach) for sign in (-1, 1))
        return self.candidates.within_reach(*(each - self.candidates.penalties for each in limits))

    def lost(
        self,
        strengths: Array,
        size: float,
        rng: np.random.Generator,
        trials: Array | slice = slice(None),
    ) -> Array:
        """The edges that some resamples would lose at ``size``, were these the true strengths."""
        candidates, some = self.candidates, self.within_reach(strengths, size)
        moved = self.deviations[trials].take(some, 1)
        moved *= math.sqrt(self.n / size)
        moved += strengths[some]
        scores = _signed_squares(moved) - candidates.penalties[some] if candidates.chance else moved
        held = spanning_forests(candidates.links[some], scores, candidates.size, rng)
        return len(candidates.edges) - held[:, some.searchsorted(candidates.edges)].sum(1)

    def size_for(
        self, strengths: Array, error: float, wrong_edges: int, rng: np.random.Generator
    ) -> float:
        """The size at which a share ``error`` of the resamples would lose too many edges."""
        undecided, allowed = np.arange(self.trials), error * self.trials
        failing, passing, size = 1.0, math.inf, float(MOST_SAMPLES)
        # A resample that fails at one size fails at smaller ones, so each verdict settles some.
        while passing > _SIZE_RATIO * failing and len(undecided):
            fails = self.lost(strengths, size, rng, undecided) > wrong_edges
            if fails.sum() > allowed:
                if size == MOST_SAMPLES:
                    return math.inf
                failing, undecided = size, undecided[fails]
            else:
                passing, undecided, allowed = size, undecided[~fails], allowed - fails.sum()
            size = math.sqrt(failing * passing)
        return passing


def _signed_squares(strengths: Array) -> Array:
    """Informations from moved strengths; one that was moved below 0 keeps its rank."""
    return strengths * np.abs(strengths)
