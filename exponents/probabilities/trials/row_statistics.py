"""The pairs of a discrete sample, ranked from its rows.

This serves nodes with many states, and models whose table is too large to hold and whose latent
tree is missing or large, such as a quantised Gaussian tree.
"""

from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.count_entropy import MOST_TABULATED
from exponents.models.model import DiscreteModel
from exponents.probabilities.running import batches
from exponents.probabilities.trials.bit_planes import add_overlaps
from exponents.probabilities.trials.discrete_statistics import (
    MOST_STATES,
    DiscreteStatistics,
    counting_seconds,
    require_affordable,
)
from exponents.probabilities.trials.rankings import CountRanking, RankedPairs
from exponents.probabilities.trials.row_sources import row_source
from exponents.runtime.checks import within_limit

if TYPE_CHECKING:
    from exponents.probabilities.trials.completed_rows import CompletedRows

# The values that are drawn at once, and the cells of a batch's counts, stay in the cache.
_BATCH_VALUES, _BATCH_CELLS = 2**18, 2**17
# A ranking is handed whole samples of up to this many values.
_MOST_VALUES = 2**24
# Measured costs of marking one state of a value, of losing a value, and of counting one row into a
# pair's table or reading one of its cells.
_MARK_SECONDS, _LOSS_SECONDS, _TABLE_SECONDS = 1e-10, 2.5e-9, 2.5e-10
# The measured cost of starting a pair's table.
_PAIR_SECONDS = 3e-8


@runtime_checkable
class RowRanking(Protocol):
    """A `CountRanking` that can also do without the counts, which are many for large alphabets."""

    def rank_rows(self, codes: Array, sizes: Array) -> RankedPairs:
        """From ``codes[node, trial, row]``, for at most `MOST_TABULATED` rows."""


class RowStatistics:
    """Ranks the pairs among ``positions`` in the order of `verdicts`.

    With ``shares``, each of those nodes loses that share of its cells, and a gap is its last state.
    """

    #: A slower sampler of the same counts that importance sampling can use, if there is one.
    completing: "DiscreteStatistics | CompletedRows | None" = None

    def __init__(
        self,
        model: DiscreteModel,
        positions: Array,
        n: int,
        ranking: CountRanking,
        shares: Array | None = None,
    ) -> None:
        self.sizes = sizes = model.sizes[positions] + (shares is not None)
        within_limit(int(sizes.sum()), MOST_STATES, "states, over all nodes, to simulate")
        self.n, self.ranking, self.shares = n, ranking, shares
        self.source = row_source(model, positions)
        self.starts = np.concatenate([[0], np.cumsum(sizes - 1)])
        self.pairs = np.column_stack(np.tril_indices(len(sizes), -1))
        width, values = int(self.starts[-1]), n * len(model.nodes)
        by_planes = n * width * _MARK_SECONDS + counting_seconds(sizes, n)
        cells = min(2 * n, sizes.mean() ** 2)
        by_rows = len(self.pairs) * (_PAIR_SECONDS + (n + cells) * _TABLE_SECONDS)
        fits = n <= MOST_TABULATED and values <= _MOST_VALUES
        self.by_rows = isinstance(ranking, RowRanking) and fits and by_rows < by_planes
        self.seconds = n * self.source.seconds + (by_rows if self.by_rows else by_planes)
        self.seconds += 0 if shares is None else values * _LOSS_SECONDS
        require_affordable(self.seconds, len(sizes), n)
        self._block = 64 * max(16, _BATCH_VALUES // (64 * len(model.nodes)))
        held = len(self.pairs) if self.by_rows else width**2
        self.batch = max(1, min(_BATCH_VALUES // values, _BATCH_CELLS // (held + 1)))

    def ranked(self, rng: np.random.Generator, trials: int, stop: Array) -> RankedPairs:
        if self.by_rows and isinstance(self.ranking, RowRanking):
            return self.ranking.rank_rows(self._codes(rng, trials, self.n), self.sizes)
        counts = np.zeros((trials, self.starts[-1], self.starts[-1]), dtype=np.int64)
        for rows in batches(self.n, self._block, stop):
            self.count(counts, self._codes(rng, trials, rows))
        if stop[0]:  # The counts are unfinished.
            return RankedPairs(np.zeros((trials, len(self.pairs)), dtype=np.int64))
        return self.ranking.rank(counts, self.starts, self.pairs)

    def _codes(self, rng: np.random.Generator, trials: int, rows: int) -> Array:
        codes = self.source.draw(rng, trials * rows)
        if self.shares is not None:
            gaps = (rng.random(codes.shape) < self.shares[:, None]).view(np.uint8)
            codes = np.maximum(codes, gaps * (self.sizes[:, None] - 1).astype(np.uint16))
        return codes.reshape(-1, trials, rows)

    def count(self, counts: Array, codes: Array) -> None:
        """Mark each state but the last in a plane of bits, and add the planes' overlaps."""
        _, trials, rows = codes.shape
        words, width = -(-rows // 64), counts.shape[1]
        planes = np.zeros((width, trials, 8 * words), dtype=np.uint8)
        for state in range(self.sizes.max() - 1):
            nodes = slice(None) if state + 1 < self.sizes.min() else state + 1 < self.sizes
            marks = np.packbits(codes[nodes] == state, axis=2, bitorder="little")
            planes[self.starts[:-1][nodes] + state, :, : marks.shape[2]] = marks
        spans = np.arange(trials)[:, None] * [1, words, words] + [0, 0, words]
        lines = planes.view(np.uint64).reshape(width, trials * words)
        add_overlaps(counts, lines, np.arange(width), spans, trials)
