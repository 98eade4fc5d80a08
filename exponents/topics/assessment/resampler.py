"""Chow-Liu on rows drawn with replacement, and how many of them it needs.

Resamples up to the data's own size are ranked exactly as `chow_liu` would rank them. Larger ones
keep the penalties of the data's size: the chance dependence in these rows stays in every
resample, however large, and without its penalty a column of noise would again become a hub.
"""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from exponents.data.dataset import Dataset
from exponents.formulas.arithmetic import Array
from exponents.runtime.progress import progress
from exponents.runtime.workers import ordered_map
from exponents.topics.assessment.bootstrap import Bootstrap
from exponents.topics.assessment.candidate_pairs import CandidatePairs, strength
from exponents.topics.assessment.resampled_pairs import resampled_pairs
from exponents.topics.assessment.resampled_rows import ResampledRows
from exponents.topics.assessment.rough_sample_size import affordable_precision, rough_size
from exponents.topics.assessment.spanning_forests import OpenPairs

# The bootstrap gets the resamples that this guessed time allows, within these limits.
_BOOTSTRAP_SECONDS = 1.0
_FEWEST_TRIALS, _MOST_TRIALS = 200, 2000
# The guessed cost of drawing a row's count, and of a spanning tree for each pair of columns.
_ROW_SECONDS, _PAIR_SECONDS = 5e-8, 4e-9
# A batch fills the processor's vector lanes, within this many counts.
_BATCH, _BATCH_CELLS = 64, 2**23
_LONGEST_THREADED_SECONDS = 1.0
# The bootstrap has too few trials for a rarer error. Ratios of sizes hardly depend on the level.
_RAREST_LEVEL = 0.05


@dataclass(frozen=True)
class ResampledTrees:
    """A batch of resamples: a column for each, and a row for each pair that took part."""

    scores: Array
    held: Array


class Resampler:
    """Draws resamples of a data set that holds ``n`` samples, and finds their trees."""

    def __init__(self, dataset: Dataset, n: int, candidates: CandidatePairs) -> None:
        self.n, self.candidates, self._dataset = n, candidates, dataset
        #: The fewest samples that give an information.
        self.least = 3 if dataset.is_gaussian else 2
        self._rows = rows = ResampledRows(dataset)
        columns = resampled_pairs(dataset, rows.columns, slice(None))
        #: A guess at one resample's cost. It never depends on a clock, so that a seed repeats.
        self.seconds = (
            columns.seconds(candidates.links) * rows.distinct / len(rows.shares)
            + _ROW_SECONDS * rows.distinct
            + _PAIR_SECONDS * candidates.size**2
        )
        trials = math.ceil(_BOOTSTRAP_SECONDS / self.seconds)
        self.affordable_trials = min(max(trials, _FEWEST_TRIALS), _MOST_TRIALS)
        most_states = 0 if dataset.is_gaussian else int(dataset.sizes.max())
        cells = max(len(rows.shares), most_states * (most_states + candidates.size))
        self.batch = min(_BATCH, 1 << max(0, (_BATCH_CELLS // cells).bit_length() - 1))

    def resamples(
        self, size: int, pairs: OpenPairs, trials: int, rng: np.random.Generator
    ) -> Iterator[ResampledTrees]:
        """At least ``trials`` resamples of ``size`` rows, whose trees choose among some pairs."""
        entropy, some = rng.integers(2**63, size=2).tolist(), pairs.indices
        nodes, links = np.unique(self.candidates.links[some], return_inverse=True)
        columns = resampled_pairs(self._dataset, self._rows.columns[nodes], nodes)

        def batch(index: int) -> ResampledTrees:
            rng = np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=(index,)))
            drawn = self._rows.draw(size, self.batch, rng)
            informations, samples = columns.informations(links.reshape(-1, 2), *drawn)
            samples = samples if self._dataset.has_gaps else samples[:, :1]
            penalties = self.candidates.penalties_at(samples * min(1, self.n / size), some)
            scores = np.fmax(informations - penalties, -np.inf)
            return ResampledTrees(scores, pairs.held(scores, rng))

        count = math.ceil(trials / self.batch)
        # Ctrl-C waits for the batches on other threads, so long ones stay on this one.
        threaded = self.seconds * self.batch < _LONGEST_THREADED_SECONDS
        batches = ordered_map(batch, range(count)) if threaded else (batch(i) for i in range(count))
        with progress(count * self.batch, "resamples") as advance, contextlib.closing(batches):
            for drawn in batches:
                advance(self.batch)
                yield drawn

    def bootstrap(self, trials: int, rng: np.random.Generator) -> tuple[Bootstrap, Array]:
        """Resamples of the data's own size, and the share of their trees that hold each pair."""
        candidates, support = self.candidates, []
        deviations = np.empty((len(candidates.links), math.ceil(trials / self.batch), self.batch))
        for index, drawn in enumerate(self.resamples(self.n, candidates.open_pairs(), trials, rng)):
            strengths = strength(drawn.scores + candidates.penalties[:, None])
            np.subtract(strengths, candidates.strengths[:, None], out=deviations[:, index])
            support.append(drawn.held.mean(1))
        bootstrap = Bootstrap(candidates, self.n, deviations.reshape(len(deviations), -1))
        return bootstrap, np.mean(support, axis=0)

    def lost_edges(
        self, bootstrap: Bootstrap, size: int, trials: int, rng: np.random.Generator
    ) -> Array:
        """How many fitted edges each of at least ``trials`` resamples of ``size`` rows loses."""
        if size < self.n:  # The bias of a smaller sample grows faster than the bootstrap allows.
            pairs = self.candidates.open_pairs()
        else:
            pairs = bootstrap.open_pairs(self.candidates.strengths, size)
        if not len(pairs.indices):
            return np.zeros(trials, dtype=int)
        batches = self.resamples(size, pairs, trials, rng)
        return np.concatenate([pairs.lost(drawn.held) for drawn in batches])

    def sample_size(
        self, bootstrap: Bootstrap, error: float, wrong_edges: int, rng: np.random.Generator
    ) -> tuple[float, float, float]:
        """The size of resample that errs with probability at most ``error``, and its 95% limits.

        The size comes from resamples of that size, and is the upper limit of their search. Its
        limits scale it as the bootstrap says that moving every gap to its own limit would.
        """

        def run(size: int, trials: int) -> tuple[int, int]:
            lost = self.lost_edges(bootstrap, size, trials, rng)
            return int(np.count_nonzero(lost > wrong_edges)), len(lost)

        rtol = affordable_precision(error, self.seconds)
        level, margin = max(error, _RAREST_LEVEL), 1 + rtol
        strengths = self.candidates.strengths
        narrow, wide = strengths + bootstrap.margins, strengths - bootstrap.margins
        low = bootstrap.size_for(wide, level * margin, wrong_edges, rng)
        guess = bootstrap.size_for(strengths, level / margin, wrong_edges, rng)
        least = size = guess
        if guess < math.inf:
            least, size = rough_size(run, error, rtol, guess, self.least)
        if size == math.inf:
            # Columns that are copies in these rows may yet differ in about one row in n.
            return math.inf, max(self.least, math.floor(min(low, self.n))), math.inf
        high = bootstrap.size_for(narrow, level / margin, wrong_edges, rng)
        low, high = min(least, size * low / guess), size * max(1, high / guess)
        return size, max(self.least, math.floor(low)), high if high == math.inf else math.ceil(high)
