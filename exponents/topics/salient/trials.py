"""Trials of the salient-subset decoders, which fail on a wrong subset or a tie."""

from typing import NamedTuple

import numpy as np

from exponents.data.dataset import Dataset, code_type
from exponents.formulas.arithmetic import Array
from exponents.probabilities.running import Experiment, batches
from exponents.probabilities.tally import Tally
from exponents.runtime.checks import within_limit
from exponents.topics.divergences.aligned_models import Side
from exponents.topics.salient.exhaustive_decoder import Search, tie_floor
from exponents.topics.salient.subset_divergences import Added, counted_divergences
from exponents.topics.salient.two_samples import FALLBACK, TwoSamples, sample_search

MOST_LISTED_CELLS = 2**16
_MOST_SAMPLED_VALUES = 10**8
_NUMBERS_AT_ONCE = 2**18


class FullTables(NamedTuple):
    """Every state, once for each model, as the ``rows`` that `counted_divergences` takes."""

    rows: tuple[Array, Array, Array]
    probabilities: Array

    @classmethod
    def of(cls, p: Side, q: Side) -> "FullTables":
        tables = np.array([side.table(range(len(side))).ravel() for side in (p, q)], dtype=float)
        states = np.indices(p.sizes, dtype=code_type(max(p.sizes))).reshape(len(p), -1)
        sides = np.repeat([False, True], tables.shape[1])
        return cls((np.tile(states, 2), np.array(p.sizes), sides), tables)


def decoder_trials(
    p: Side, q: Side, truth: tuple[int, ...], n: int, method: str, pseudocount: float | None
) -> Experiment:
    """Trials with ``n`` samples of each model; from counts alone where that is quicker."""
    sampled = _SampleTrials(p, q, truth, n, method, pseudocount)
    if method == "exhaustive" and p.model.family == "discrete" and p.cells <= MOST_LISTED_CELLS:
        search = listed_search(p, len(truth))
        if search.total_seconds < sampled.seconds:
            search.require_affordable("lower k")
            return _CountTrials(p, q, truth, n, pseudocount)
    within_limit(n * len(p), _MOST_SAMPLED_VALUES, "values in one trial's sample, n times d")
    if method == "exhaustive":
        sampled.search.require_affordable("lower k or n, or take method='tree'")
    return sampled


def listed_search(side: Side, k: int) -> Search:
    """The exhaustive search over `FullTables`."""
    return sample_search(len(side), k, np.array(side.sizes), 2 * int(side.cells), weighted=True)


class _CountTrials:
    threaded = True

    def __init__(
        self, p: Side, q: Side, truth: tuple[int, ...], n: int, pseudocount: float | None
    ) -> None:
        self.n, self.pseudocount, self.full = n, pseudocount, FullTables.of(p, q)
        search = listed_search(p, len(truth))
        self.subsets = np.concatenate(list(search.chunks()))
        self.right = (self.subsets == truth).all(1)
        self.seconds = search.total_seconds + 1.5e-7 * p.cells

    def run(self, rng: np.random.Generator, trials: int, stop: Array) -> Tally:
        tally, tables = Tally(), self.full.probabilities
        for size in batches(trials, 1 + _NUMBERS_AT_ONCE // (tables.size + len(self.right)), stop):
            counts = rng.multinomial(self.n, tables, (size, 2)).reshape(size, -1).astype(float)
            values = self._scores(counts, Added(self.pseudocount or 0.0))
            if self.pseudocount is None and (infinite := np.isinf(values).any(1)).any():
                values[infinite] = self._scores(counts[infinite], FALLBACK)
            failed = (values[:, ~self.right] >= tie_floor(values[:, self.right])).any(1)
            tally.count(failed, failed, 0)
        return tally

    def _scores(self, counts: Array, added: Added) -> Array:
        return counted_divergences(*self.full.rows, counts, self.subsets, added)


class _SampleTrials:
    threaded = False

    def __init__(
        self,
        p: Side,
        q: Side,
        truth: tuple[int, ...],
        n: int,
        method: str,
        pseudocount: float | None,
    ) -> None:
        self.sides, self.truth, self.n = (p, q), truth, n
        self.method, self.pseudocount = method, pseudocount
        self.sizes = np.array(p.sizes) if p.model.family == "discrete" else None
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
        values = np.concatenate([side.sample(self.n, rng) for side in self.sides])
        if self.sizes is None:
            rows = Dataset.from_measurements(self.sides[0].model.observed, values.T.copy())
        else:
            rows = Dataset.from_codes(values, self.sizes)
        choice = TwoSamples(rows, self.n).decode(len(self.truth), self.method, self.pseudocount)[0]
        return choice.tied or choice.positions != self.truth
