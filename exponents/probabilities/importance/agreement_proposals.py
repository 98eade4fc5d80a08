"""Tilted laws for a crossover of agreement counts or signs.

The pair's lead is a sum over the samples, so Cramér's tilt alone keeps the weights within a factor
of order ``sqrt(n)`` of their mean.
"""

from collections.abc import Sequence

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.formulas.information import normalised_rows
from exponents.models.scores import spin_tables
from exponents.probabilities.importance.count_proposals import CountProposal
from exponents.probabilities.importance.proposals import TiltedCrossover, row_products
from exponents.probabilities.importance.saddle_points import log_or_zero
from exponents.probabilities.trials.rankings import AgreementRanking


class AgreementProposal(CountProposal):
    """Multinomial laws of the counts."""

    def __init__(
        self, crossovers: Sequence[TiltedCrossover], n: int, ranking: AgreementRanking
    ) -> None:
        super().__init__(crossovers, n)
        own, laws = (
            (tables.sum(axis=-1) if self.axes == 3 else tables).reshape(len(tables), -1)
            for tables in self.model_and_tilts(crossovers)
        )
        self._laws, self._unsigned = normalised_rows(laws), ranking.unsigned
        self._slopes = log_or_zero(self._laws) - log_or_zero(own)
        links, spins = [(0, 1), (0, 2) if self.axes == 3 else (2, 3)], []
        for nodes in self.nodes.tolist():
            codes = [np.resize(ranking.codes[node], self.size) for node in nodes]
            spins.append(spin_tables(codes, range(self.axes), links))
        self._spins = np.reshape(spins, (len(spins), 2, -1))

    def draw(self, rng: np.random.Generator, components: Array) -> tuple[Array, Array]:
        counts = rng.multinomial(self.n, self._laws[components])
        sums = np.einsum("tc,tlc->lt", counts, self._spins[self.owners[components]])
        pair, edge = np.abs(sums) if self._unsigned else sums
        return counts.reshape(-1, *[self.size] * self.axes), np.sign(pair - edge)

    def log_ratios(self, statistics: Array, rows: Array, components: Array) -> Array:
        return row_products(statistics.reshape(-1, self.cells)[rows], self._slopes[components])
