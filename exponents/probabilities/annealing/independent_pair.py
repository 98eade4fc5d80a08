"""A direct way to samples in which an independent pair shows much information.

Such a table can gain information in every direction alike, so no tilt of its rows comes near. But
its margins are as usual, and given them its cells are only more widely spread. So the margins are
drawn from the model, and then the cells one by one, from beta-binomial laws with a multiple of the
hypergeometric variance. That multiple is tuned until the typical table just reaches the stratum.
"""

import functools
import math
from collections.abc import Iterator

import numpy as np
from scipy.special import betaln, gammaln

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.count_moves import TableMoves
from exponents.probabilities.annealing.estimator import Tuning
from exponents.probabilities.annealing.stratum import Stratum
from exponents.probabilities.annealing.tempering import (
    INFINITE,
    Schedule,
    Start,
    drawn,
    log_weights,
)
from exponents.probabilities.annealing.weights import effective_share, log_mean

# Beyond this the log-gamma functions are too large for their differences to keep five digits.
_MOST_ROWS = 10**9
# This share of the draws is to be inside the stratum. So many find the spread, in so many steps.
_INSIDE, _TUNING_DRAWS, _BISECTIONS = 0.35, 256, 12
# So many batches of draws weigh the law, at most, until they tell as much as so many samples.
_MOST_BATCHES, _BATCH, _LEAST_EFFECTIVE = 24, 2048, 20
# The limits of a beta-binomial's variance, as a share of the way from the binomial's to the most.
_LEAST_CORRELATION, _MOST_CORRELATION = 1e-3, 0.4


def is_independent(joint: Array) -> bool:
    """Whether the table of a pair is the product of its margins, but for rounding."""
    return np.allclose(joint, np.outer(joint.sum(axis=1), joint.sum(axis=0)), rtol=1e-12, atol=0)


def independent_pair(stratum: Stratum, joint: Array) -> "IndependentPair | None":
    """The shortcut, if it takes this stratum of the information of the pair ``joint``."""
    moves = stratum.moves
    if isinstance(moves, TableMoves) and moves.n <= _MOST_ROWS and is_independent(joint):
        return IndependentPair(stratum, moves, joint)
    return None


class SpreadTables:
    """A `Law` whose states and statistics are those of ``moves``, with ``spread`` as above."""

    def __init__(self, moves: TableMoves, joint: Array, spread: float) -> None:
        self._moves, self._spread, self.size = moves, spread, 8 * moves.size
        self._margins = [margin[margin > 0] for margin in (joint.sum(axis=1), joint.sum(axis=0))]
        self._shape = tuple(map(len, self._margins))

    def _cells(self, rows: Array, columns: Array, tables: Array) -> Iterator[tuple[Array, ...]]:
        """Each free cell, its least and its range, and its beta law. The caller may fill it in.

        Arrays have the sample as their last axis, and what is left of the margins is kept in them.
        """
        for row, cells in zip(rows[:-1], tables[:-1], strict=True):
            left = columns.sum(axis=0)
            for column, cell in zip(columns[:-1], cells[:-1], strict=True):
                least = np.maximum(row + column - left, 0)
                width = np.minimum(row, column) - least
                yield cell, least, width, *self._beta(row, column, left, least, width)
                left -= column
                row -= cell
                column -= cell
            cells[-1] = row
            columns[-1] -= row
        tables[-1] = columns

    def _beta(self, row: Array, column: Array, left: Array, least: Array, width: Array) -> Array:
        left, trials = np.maximum(left, 2.0), np.maximum(width, 1.0)
        mean = row * (column / left)
        share = np.where(width > 0, (mean - least) / trials, 0.5)
        variance = self._spread * mean * (1 - row / left) * (left - column) / (left - 1)
        excess = variance / (trials * share * (1 - share)) - 1
        correlation = np.maximum(excess, _LEAST_CORRELATION) / np.maximum(trials - 1, 1)
        return np.array([share, 1 - share]) * (1 / np.minimum(correlation, _MOST_CORRELATION) - 1)

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        rows, columns = (rng.multinomial(self._moves.n, x, count).T.copy() for x in self._margins)
        tables = np.zeros((*self._shape, count), dtype=np.int64)
        for cell, least, width, alpha, beta in self._cells(rows, columns, tables):
            cell[:] = least + rng.binomial(width, rng.beta(alpha, beta))
        counts = np.ascontiguousarray(tables.reshape(-1, count).T)
        return counts, self._moves.statistics_of(counts)

    def log_ratios(self, states: Array, statistics: Array) -> Array:
        tables = states.T.reshape(*self._shape, -1).copy()
        rows, columns = tables.sum(axis=1), tables.sum(axis=0)
        # Given its margins, the model's table is hypergeometric.
        logs = gammaln(np.vstack([rows, columns]) + 1).sum(axis=0) - gammaln(self._moves.n + 1)
        logs -= gammaln(states + 1).sum(axis=1)
        for cell, least, width, alpha, beta in self._cells(rows, columns, tables):
            hits, misses = cell - least, least + width - cell
            logs += np.log(width + 1) + betaln(hits + 1, misses + 1)
            logs += betaln(alpha, beta) - betaln(alpha + hits, beta + misses)
        return logs


class IndependentPair:
    """A `Shortcut` to a stratum that depends on the information of the pair ``joint`` alone."""

    distance = 0.0

    def __init__(self, stratum: Stratum, moves: TableMoves, joint: Array) -> None:
        self._stratum, self._law = stratum, functools.partial(SpreadTables, moves, joint)
        self._widest = float(moves.n)

    def tuned(self, log_negligible: float, rng: np.random.Generator, stop: Array) -> Tuning:
        low, high = 1.0, self._widest
        for _ in range(_BISECTIONS):
            if stop[0]:
                return Tuning()
            spread = math.sqrt(low * high)
            deficits = self._stratum.deficits(self._law(spread).draw(rng, _TUNING_DRAWS)[1])
            low, high = (spread, high) if np.mean(deficits == 0) < _INSIDE else (low, spread)
        # No spread reaches a stratum that needs unusual margins, and none is needed for a common one.
        if high == self._widest or low == 1:
            return Tuning()
        return self._weighed(self._law(high), rng, stop)

    def _weighed(self, law: SpreadTables, rng: np.random.Generator, stop: Array) -> Tuning:
        logs = np.empty(0)
        while len(logs) < _MOST_BATCHES * _BATCH and not stop[0]:
            fresh = drawn(self._stratum, law, _BATCH, rng)
            logs = np.append(logs, log_weights(law, INFINITE, fresh))
            if (
                logs.max() > -INFINITE
                and (share := effective_share(logs)) * len(logs) >= _LEAST_EFFECTIVE
            ):
                start = Start(INFINITE, law, math.ceil(1 / share))
                schedule = Schedule(self._stratum, [], log_mean(logs), True, start)
                return Tuning(schedule, log_total=schedule.log_total)
        return Tuning()
