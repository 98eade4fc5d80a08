"""The pair counts of a discrete sample, counted from its rows.

This serves a model whose table is too large to hold, and whose latent tree is missing or has many
states, such as a large quantised Gaussian tree. It asks the model for nothing but rows.
"""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.model import DiscreteModel
from exponents.probabilities.running import batches
from exponents.probabilities.trials.discrete_statistics import (
    MOST_STATES,
    DiscreteStatistics,
    require_affordable,
)
from exponents.probabilities.trials.rankings import CountRanking, RankedPairs
from exponents.runtime.checks import within_limit

# Rows are drawn in blocks of this many indicators, so their sums are exact in single precision.
_BLOCK_CELLS = 2**18
# Measured costs of drawing one value, and of one product of two indicators.
_VALUE_SECONDS, _PRODUCT_SECONDS = 4e-8, 3e-11


class RowStatistics:
    """Counts the pairs among ``positions`` in rows, and ranks them in the order of `verdicts`."""

    #: A slower sampler of the same counts that importance sampling can use, if there is one.
    completing: DiscreteStatistics | None = None

    def __init__(self, model: DiscreteModel, positions: Array, n: int, ranking: CountRanking):
        sizes = model.sizes[positions]
        within_limit(int(sizes.sum()), MOST_STATES, "states, over all nodes, to simulate")
        self.model, self.n, self.ranking = model, n, ranking
        self.starts = np.concatenate([[0], np.cumsum(sizes - 1)])
        self.pairs = np.column_stack(np.tril_indices(len(sizes), -1))
        # One indicator for each state of each node but its last, as in `count_kernels`.
        self._nodes = positions.repeat(sizes - 1)
        self._states = np.arange(len(self._nodes)) - self.starts[:-1].repeat(sizes - 1)
        width = len(self._nodes)
        self.seconds = n * (_VALUE_SECONDS * len(model.nodes) + _PRODUCT_SECONDS * width**2)
        require_affordable(self.seconds, len(sizes), n)
        self._block = max(width, _BLOCK_CELLS // width)
        self.batch = max(1, _BLOCK_CELLS // (width * max(n, width)))

    def ranked(self, rng: np.random.Generator, trials: int, stop: Array) -> RankedPairs:
        counts = np.zeros((trials, len(self._nodes), len(self._nodes)), dtype=np.int64)
        for rows in batches(self.n, self._block, stop):
            codes = self.model.draw_codes(trials * rows, rng).reshape(trials, rows, -1)
            indicators = (codes[..., self._nodes] == self._states).astype(np.float32)
            counts += (indicators.mT @ indicators).astype(np.int64)
        if stop[0]:  # The counts are unfinished.
            return RankedPairs(np.zeros((trials, len(self.pairs)), dtype=np.int64))
        return self.ranking.rank(counts, self.starts, self.pairs)
