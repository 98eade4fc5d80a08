"""The stratum of a crossover among many states, with its own moves and its shortcut.

An edge below its threshold is a crossover too: the rival is a pair of constants, and the threshold
is the edge's penalty.
"""

import functools
import math

import numpy as np
from scipy.sparse import csr_array

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.comparisons import Comparison, ComparisonStratum
from exponents.probabilities.annealing.count_moves import MOST_CELLS, MOST_SEARCHED_CELLS, pair_sums
from exponents.probabilities.annealing.estimator import Shortcut
from exponents.probabilities.annealing.many_states.filtered_crossover import CrossoverFilter
from exponents.probabilities.annealing.many_states.lead import Lead
from exponents.probabilities.annealing.many_states.row_moves import ROW_SECONDS, RowMoves
from exponents.probabilities.annealing.scores import InformationScores, PairScores
from exponents.probabilities.annealing.stratum import Moves, Particles
from exponents.probabilities.tally import Tally

# With more rows than this for each cell, steps on the table mix sooner than sweeps over the rows.
_MOST_ROWS_PER_CELL = 50
# Measured: the sweeps for an effective sample, for each nat of a stratum's cost; and the time to
# build and read a sample's joint table, for each of its cells and rows.
_SWEEPS_PER_NAT, _TABLE_SECONDS = 8, 1e-8


def has_many_states(scores: PairScores, comparison: Comparison) -> bool:
    """Whether a comparison is one for `ManyStateCrossover`."""
    if not (isinstance(scores, InformationScores) and comparison.edge):
        return False
    nodes = comparison.nodes
    return 2 ** max(len(nodes), 3) < scores.model.as_discrete().table_cells(nodes) <= MOST_CELLS


class ManyStateCrossover(ComparisonStratum):
    """A crossover of informations."""

    @functools.cached_property
    def _shape(self) -> tuple[int, ...]:
        return tuple(self.scores.model.as_discrete().sizes[self.comparison.nodes].tolist())

    @property
    def _by_rows(self) -> bool:
        cells = math.prod(self._shape)
        return cells > MOST_SEARCHED_CELLS and self.scores.n < _MOST_ROWS_PER_CELL * cells

    def _lead(self) -> Lead:
        nodes, n = self.comparison.nodes, self.scores.n
        joint = self.scores.model.joint_at(nodes)
        if self.comparison.pair is None:
            return Lead(joint[..., None, None], [0, 1, 2, 3], n)
        return Lead(joint, [nodes.index(end) for link in self.comparison for end in link or ()], n)

    def _penalties(self) -> Array | None:
        if self.comparison.pair is not None:
            return self.scores.penalties
        assert isinstance(self.scores, InformationScores)
        floors = self.scores.floors_by_states()
        floors[1, 1] = 0  # The constants need nothing.
        return floors

    @functools.cached_property
    def moves(self) -> Moves:
        if self._by_rows:
            return RowMoves(self._lead(), self._penalties())
        return self.scores.moves()

    def shortcut(self) -> Shortcut:
        rival = _SWEEPS_PER_NAT * ROW_SECONDS * self.scores.n if self._by_rows else math.inf
        return CrossoverFilter(self._lead(), self._penalties(), self, self._table_shares, rival)

    def deficits(self, statistics: Array) -> Array:
        return RowMoves.deficits(statistics) if self._by_rows else super().deficits(statistics)

    @property
    def verdict_seconds(self) -> float:
        cells = math.prod(self._shape)
        rows = min(self.scores.n, _MOST_ROWS_PER_CELL * cells)
        return super().verdict_seconds + _TABLE_SECONDS * (cells + rows)

    def shares(
        self, inside: Particles, rng: np.random.Generator, tally: Tally, weight: float, stop: Array
    ) -> Array:
        return self._table_shares(self.moves.sufficient(inside), rng, tally, weight, stop)

    def _table_shares(
        self, tables: Array, rng: np.random.Generator, tally: Tally, weight: float, stop: Array
    ) -> Array:
        if self._verdict is not None:
            return self._verdict.shares(tables.reshape(-1, *self._shape), rng, tally, weight, stop)
        starts, pairs = self.scores.starts, self.scores.pairs
        counts = np.ascontiguousarray((self._pair_sums @ tables.reshape(len(tables), -1).T).T)
        counts = counts.reshape(-1, starts[-1], starts[-1])
        return self._wins(self.scores.count_ranking.rank(counts, starts, pairs).keys)

    @functools.cached_property
    def _pair_sums(self) -> csr_array:
        return pair_sums(self._shape, np.arange(math.prod(self._shape)))
