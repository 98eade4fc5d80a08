"""Trials of the salient-subset decoders of the thesis, which fail on a wrong subset or a tie."""

import itertools
from typing import NamedTuple

import numpy as np

from exponents.data.dataset import Dataset, code_type
from exponents.formulas.arithmetic import Array
from exponents.probabilities.running import Experiment, batches
from exponents.probabilities.tally import Tally
from exponents.runtime.checks import within_limit
from exponents.topics.divergences.aligned_models import AlignedModel
from exponents.topics.salient.exhaustive_decoder import SubsetSearch, tie_floor
from exponents.topics.salient.subset_divergences import Smoothing, counted_divergences
from exponents.topics.salient.two_samples import FALLBACK, Decoder, TwoSamples, sample_search

MOST_LISTED_CELLS = 2**16
_MOST_SAMPLED_VALUES = 10**8
# A batch of trials holds this many numbers and takes this long, at most.
_NUMBERS_AT_ONCE, _BATCH_SECONDS = 2**18, 0.1


class FullTables(NamedTuple):
    """Every state, once for each model, as the ``rows`` that `counted_divergences` takes."""

    rows: tuple[Array, Array, Array]
    probabilities: Array

    @classmethod
    def of(cls, p: AlignedModel, q: AlignedModel) -> "FullTables":
        tables = np.array([model.table(range(len(model))).ravel() for model in (p, q)], dtype=float)
        states = np.indices(p.sizes, dtype=code_type(max(p.sizes))).reshape(len(p), -1)
        groups = np.repeat([False, True], tables.shape[1])
        return cls((np.tile(states, 2), np.array(p.sizes), groups), tables)

    def divergences(self, weights: Array, subsets: Array, smoothing: Smoothing) -> Array:
        """``[trial, subset]``, where each trial gives the rows its own ``weights``."""
        out = np.empty((len(weights), len(subsets), 1))
        counted_divergences(*self.rows, weights, subsets, smoothing, out)
        return out[..., 0]


def decoder_trials(
    p: AlignedModel,
    q: AlignedModel,
    truth: tuple[int, ...],
    n: int,
    method: str,
    pseudocount: float | None,
) -> Experiment:
    """Trials with ``n`` samples of each model; from counts alone where that is quicker."""
    sampled = _SampleTrials(p, q, truth, n, method, pseudocount)
    if method == "exhaustive" and p.model.is_discrete and p.cells <= MOST_LISTED_CELLS:
        search = listed_search(p, len(truth))
        if search.total_seconds < sampled.seconds:
            search.require_affordable("lower k")
            return _CountTrials(p, q, truth, n, pseudocount)
    within_limit(n * len(p), _MOST_SAMPLED_VALUES, "values in one trial's sample, n times d")
    if method == "exhaustive":
        sampled.search.require_affordable("lower k or n, or take method='tree'")
    return sampled


def listed_search(model: AlignedModel, k: int) -> SubsetSearch:
    """The exhaustive search over `FullTables`."""
    return sample_search(len(model), k, np.array(model.sizes), 2 * int(model.cells), weighted=True)


class _CountTrials:
    """Each trial draws the counts of the two full tables."""

    threaded = True

    def __init__(
        self,
        p: AlignedModel,
        q: AlignedModel,
        truth: tuple[int, ...],
        n: int,
        pseudocount: float | None,
    ) -> None:
        self.n, self.pseudocount, self.full = n, pseudocount, FullTables.of(p, q)
        search = listed_search(p, len(truth))
        self.truth, self.chunks = np.array([truth]), list(search.chunks())
        self.seconds = search.total_seconds + 1.5e-7 * p.cells
        numbers = self.full.probabilities.size + len(self.chunks[0])
        self.batch = 1 + int(min(_NUMBERS_AT_ONCE / numbers, _BATCH_SECONDS / self.seconds))

    def run(self, rng: np.random.Generator, trials: int, stop: Array) -> Tally:
        tally, tables = Tally(), self.full.probabilities
        for size in batches(trials, self.batch, stop):
            counts = rng.multinomial(self.n, tables, (size, 2)).reshape(size, -1).astype(float)
            failed, infinite = self._failures(counts, Smoothing(self.pseudocount or 0.0), stop)
            if self.pseudocount is None and infinite.any():
                failed[infinite] = self._failures(counts[infinite], FALLBACK, stop)[0]
            tally.count(failed, failed, 0)
        return tally

    def _failures(self, counts: Array, smoothing: Smoothing, stop: Array) -> tuple[Array, Array]:
        """Which trials fail, and which have an infinite divergence."""
        right, rival = np.zeros(len(counts)), np.full(len(counts), -np.inf)
        for subsets in itertools.takewhile(lambda _: not stop[0], self.chunks):
            values = self.full.divergences(counts, subsets, smoothing)
            is_truth = (subsets == self.truth).all(1)
            right += values[:, is_truth].sum(1)
            rival = np.maximum(rival, values[:, ~is_truth].max(1, initial=-np.inf))
        return rival >= tie_floor(right), np.maximum(right, rival) == np.inf


class _SampleTrials:
    """Each trial draws two samples and decodes them."""

    threaded = False

    def __init__(
        self,
        p: AlignedModel,
        q: AlignedModel,
        truth: tuple[int, ...],
        n: int,
        method: str,
        pseudocount: float | None,
    ) -> None:
        self.models, self.truth, self.n = (p, q), truth, n
        self.decoder = Decoder(len(truth), method, pseudocount)
        self.sizes = np.array(p.sizes) if p.model.is_discrete else None
        self.seconds = 4e-4 + 3e-8 * n * len(p)
        if method == "tree":
            self.seconds += 1e-10 * (n + 100) * len(p) ** 2
        else:
            self.search = sample_search(len(p), len(truth), self.sizes, 2 * n)
            self.seconds += self.search.total_seconds

    def run(self, rng: np.random.Generator, trials: int, stop: Array) -> Tally:
        tally = Tally()
        failed = np.array([self._fails(rng) for _ in batches(trials, 1, stop)], dtype=bool)
        tally.count(failed, failed, 0)
        return tally

    def _fails(self, rng: np.random.Generator) -> bool:
        values = np.concatenate([model.sample(self.n, rng) for model in self.models])
        # A tie between two spanning trees goes to the earlier columns, so their order is random.
        d = values.shape[1]
        order = rng.permutation(d) if self.decoder.method == "tree" else np.arange(d)
        rows: Dataset
        if self.sizes is None:
            nodes = self.models[0].model.observed
            rows = Dataset.from_measurements(tuple(nodes[i] for i in order), values.T[order])
        else:
            rows = Dataset.from_codes(values[:, order], self.sizes[order])
        best = TwoSamples(rows, self.n).decode(self.decoder).best
        return best.tied or tuple(sorted(order[list(best.positions)].tolist())) != self.truth
