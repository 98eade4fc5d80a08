"""A direct way to samples in which an independent pair shows much information.

Such a table can gain information in every direction alike, so no tilt of its rows comes near. But
its margins are as usual, and given them its cells are only more widely spread. So the margins are
drawn from the model, and then the cells one by one, from beta-binomial laws with a multiple of the
hypergeometric variance. That multiple is tuned until the typical table just reaches the stratum.
"""

import functools
import math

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
        self._moves, self._spread, self.size = moves, spread, moves.size
        self._margins = [margin[margin > 0] for margin in (joint.sum(axis=1), joint.sum(axis=0))]
        self._shape = tuple(map(len, self._margins))

    def _cell_law(self, row: Array, column: Array, left: Array) -> tuple[Array, ...]:
        """A cell's least count, its range, and its beta law.

        ``row`` and ``column`` are what its margins still lack, and ``left`` is what the columns
        from its own on lack.
        """
        least = np.maximum(row + column - left, 0)
        width = np.minimum(row, column) - least
        left, trials = np.maximum(left, 2.0), np.maximum(width, 1.0)
        mean = row * (column / left)
        share = np.where(width > 0, (mean - least) / trials, 0.5)
        variance = self._spread * mean * (1 - row / left) * (left - column) / (left - 1)
        excess = variance / (trials * share * (1 - share)) - 1
        correlation = np.maximum(excess, _LEAST_CORRELATION) / np.maximum(trials - 1, 1)
        strength = 1 / np.minimum(correlation, _MOST_CORRELATION) - 1
        return least, width, strength * share, strength * (1 - share)

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        rows, columns = (rng.multinomial(self._moves.n, x, count).T.copy() for x in self._margins)
        tables = np.zeros((*self._shape, count), dtype=np.int64)
        for row, cells in zip(rows[:-1], tables[:-1], strict=True):
            lefts = _sums_to_the_end(columns, 0)
            for column, left, cell in zip(columns[:-1], lefts, cells, strict=False):
                least, width, alpha, beta = self._cell_law(row, column, left)
                cell[:] = least + rng.binomial(width, rng.beta(alpha, beta))
                row -= cell
            cells[-1] = row
            columns -= cells
        tables[-1] = columns
        counts = np.ascontiguousarray(tables.reshape(-1, count).T)
        return counts, self._moves.statistics_of(counts)

    def log_ratios(self, states: Array, statistics: Array) -> Array:
        tables = states.reshape(-1, *self._shape)
        rows, columns = _sums_to_the_end(tables, 2), _sums_to_the_end(tables, 1)
        # Given its margins, the model's table is hypergeometric.
        logs = gammaln(np.hstack([rows[:, :, 0], columns[:, 0]]) + 1).sum(axis=1)
        logs -= gammaln(self._moves.n + 1) + gammaln(states + 1).sum(axis=1)
        cells, *lacking = (
            each[:, :-1, :-1] for each in (tables, rows, columns, _sums_to_the_end(columns, 2))
        )
        least, width, alpha, beta = self._cell_law(*lacking)
        hits, misses = cells - least, least + width - cells
        own = betaln(alpha + hits, beta + misses) - betaln(alpha, beta)
        own -= np.log(width + 1) + betaln(hits + 1, misses + 1)
        return logs - own.sum(axis=(1, 2))


def _sums_to_the_end(counts: Array, axis: int) -> Array:
    return np.flip(np.cumsum(np.flip(counts, axis), axis), axis)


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
        # No spread reaches a stratum that needs unusual margins, and a common one needs none.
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
