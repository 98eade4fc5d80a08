"""Samples of any discrete model, given the counts of a few nodes, by rejection.

Rows are drawn, and each is kept while its cell of those nodes still lacks some. Given its cell, a
kept row follows the model. Under a tilt ``Q`` this draws about ``n max(Q / P)`` rows.
"""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.running import OutOfReach
from exponents.probabilities.trials.rankings import RankedPairs
from exponents.probabilities.trials.row_statistics import RowStatistics

# A usual tilt takes about this many rows for each one kept, sorting included.
_USUAL_ROWS = 4
# A cell that this many rows for each one wanted do not fill is too rare.
_MOST_ROWS = 1000
_LEAST_BLOCK, _MOST_VALUES = 256, 2**20


class CompletedRows:
    """`RowStatistics` that can also be drawn given a few nodes' counts."""

    def __init__(self, rows: RowStatistics) -> None:
        self._rows, self.batch, self.seconds = rows, rows.batch, _USUAL_ROWS * rows.seconds

    def ranked(self, rng: np.random.Generator, trials: int, stop: Array) -> RankedPairs:
        return self._rows.ranked(rng, trials, stop)

    def ranked_given(
        self, rng: np.random.Generator, places: Array, given: Array, stop: Array
    ) -> RankedPairs:
        """The pairs of samples whose counts over the nodes ``places[i]`` are ``given[i]``."""
        rows = self._rows
        counts = np.zeros((len(given), rows.starts[-1], rows.starts[-1]), dtype=np.int64)
        for trial, (nodes, table) in enumerate(zip(places, given, strict=True)):
            self._complete(counts[trial : trial + 1], nodes, table, rng, stop)
        if stop[0]:  # The counts are unfinished.
            return RankedPairs(np.zeros((len(given), len(rows.pairs)), dtype=np.int64))
        return rows.ranking.rank(counts, rows.starts, rows.pairs)

    def _complete(
        self, counts: Array, nodes: Array, table: Array, rng: np.random.Generator, stop: Array
    ) -> None:
        rows, lacking, drawn = self._rows, table.ravel().astype(np.int64), 0
        while lacking.any() and not stop[0]:
            if drawn > _MOST_ROWS * max(rows.n, _LEAST_BLOCK):
                raise OutOfReach("the likeliest errors of this model fill cells too rare to draw")
            block = max(_LEAST_BLOCK, min(max(rows.n, drawn) // 2, _MOST_VALUES // len(rows.sizes)))
            codes, drawn = rows.source.draw(rng, block), drawn + block
            cells = np.ravel_multi_index(codes[nodes], table.shape)
            found = np.bincount(cells, minlength=len(lacking))
            order = np.argsort(cells.astype(np.min_scalar_type(len(lacking))), kind="stable")
            taken = np.minimum(found, lacking)
            kept = order[np.arange(block) < np.repeat(np.cumsum(found) - found + taken, found)]
            if len(kept):
                rows.count(counts, codes.take(kept, axis=1)[:, None])
            lacking -= taken
