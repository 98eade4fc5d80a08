"""Moves of a discrete sample: some of its rows are dropped, and as many are drawn anew.

A small joint table is thinned by binomial draws, in a time that does not depend on ``n``. For a
large one the rows are kept, and a block of them is redrawn.
"""

import copy
import functools
import math
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import kl_div, logsumexp

from exponents.formulas.arithmetic import Array
from exponents.formulas.information import normalised_rows
from exponents.learning.bits import popcount
from exponents.models.model import DiscreteModel
from exponents.probabilities.annealing.alias_tables import AliasTable
from exponents.probabilities.annealing.stratum import Moves, Particles, Stratum, accept
from exponents.probabilities.importance.count_proposals import log_rising_ratio
from exponents.probabilities.running import OutOfReach
from exponents.runtime.kernels import kernel

#: No larger joint table is built.
MOST_CELLS = 2**20
#: A table up to this size is searched for local minima.
MOST_SEARCHED_CELLS = 100
# Up to here the table of one pair is moved as a table, which can be overdispersed.
_MOST_PAIR_CELLS = 1024
# Measured costs: of thinning and refilling a cell; of redrawing one value; of one count of a pair.
_CELL_SECONDS, _VALUE_SECONDS, _COUNT_SECONDS = 1.2e-7, 4e-9, 3e-9
# A step typically redraws this share of the rows.
_USUAL_SHARE = 0.03
# A fitted reference law makes steps on a table at least this many times as long.
_FITTED_GAIN = 10
# Rows drawn from the model hardly ever visit a pair's cell that expects fewer than this in all.
_RARE_COUNT = 0.01
# A population tells about as much as this share of as many independent samples.
_INDEPENDENT_SHARE = 0.3
# A population that varies less than this, relative to the reference law, leaves that as it is.
_LEAST_OVERDISPERSION, _SPARE_DISPERSION = 1.15, 2.0
# A tilt by the counts of pairs takes these steps, each within some milliseconds.
_NEWTON_STEPS, _MOST_FITTING_WORK = 2, 2**27
# Only an impossible cell can reach this, and its exponential must stay finite.
_LARGEST_LOG = 700.0


def pair_moves(model: DiscreteModel, positions: Array, n: int) -> Moves:
    """Moves whose statistics are the counts of pairs, as a `CountRanking` reads them."""
    cells, nodes = model.table_cells(positions.tolist()), positions.tolist()
    row_seconds = _row_seconds(model.sizes[positions], n)
    most = _MOST_PAIR_CELLS if len(nodes) == 2 else MOST_SEARCHED_CELLS
    if cells > max(most, _FITTED_GAIN * row_seconds / _CELL_SECONDS):
        tables = (model.joint_at([u, v]) for place, u in enumerate(nodes) for v in nodes[:place])
        if min(table[table > 0].min() for table in tables) * n >= _RARE_COUNT:
            return BlockMoves(model, positions, n)
    if cells > MOST_CELLS:
        raise OutOfReach(
            f"annealing cannot vouch for a model with {cells:.0e} joint states at n = {n:,}, if "
            "that is so large or some pairs of states are so rare; take method='simulate'"
        )
    return TableMoves(model.joint_at(nodes), n, pairwise=True)


def _row_seconds(sizes: Array, n: int) -> float:
    rows = max(1.0, _USUAL_SHARE * n)
    counts = float((sizes - 1).sum()) ** 2 * math.ceil(rows / 64)
    return rows * len(sizes) * _VALUE_SECONDS + counts * _COUNT_SECONDS


class TableMoves(Moves):
    """States are joint tables of counts. So are statistics, unless they are ``pairwise``."""

    def __init__(self, joint: Array, n: int, pairwise: bool = False) -> None:
        self.n, self._shape = n, joint.shape
        self._cells = np.flatnonzero(joint)
        self._model = self._reference = joint.ravel()[self._cells] / joint.sum()
        self._slopes = np.zeros(len(self._cells))
        #: With these, the reference law is Dirichlet-multinomial.
        self._alphas: Array | None = None
        self._width = sum(joint.shape) - joint.ndim
        self._pair_sums = pair_sums(joint.shape, self._cells) if pairwise else None
        self.seconds, self.size = _CELL_SECONDS * len(self._cells), 16 * joint.size
        self.dimension = len(self._cells) if len(self._cells) <= MOST_SEARCHED_CELLS else 0

    def statistics_of(self, counts: Array) -> Array:
        if self._pair_sums is None:
            return self._tables(counts)
        sums = np.ascontiguousarray((self._pair_sums @ counts.T).T)
        return sums.reshape(-1, self._width, self._width)

    def _tables(self, counts: Array) -> Array:
        tables = np.zeros((len(counts), math.prod(self._shape)), dtype=np.int64)
        tables[:, self._cells] = counts
        return tables.reshape(-1, *self._shape)

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        counts = self._further_rows(np.zeros((count, len(self._cells))), self.n, rng)
        return counts, self.statistics_of(counts)

    def _further_rows(self, kept: Array, rows: Array | int, rng: np.random.Generator) -> Array:
        """The counts of so many more rows of the reference law, given the counts ``kept``."""
        if self._alphas is None:
            return rng.multinomial(rows, self._reference, len(kept))
        return rng.multinomial(rows, normalised_rows(rng.standard_gamma(self._alphas + kept)))

    def step(
        self,
        particles: Particles,
        stratum: Stratum,
        multiplier: float,
        share: float,
        rng: np.random.Generator,
    ) -> float:
        dropped = rng.binomial(particles.states, share)
        counts = particles.states - dropped
        counts += self._further_rows(counts, dropped.sum(axis=1), rng)
        statistics = self.statistics_of(counts)
        deficits, gains = stratum.potentials(statistics), (counts - particles.states) @ self._slopes
        gains -= self._log_dispersion(counts) - self._log_dispersion(particles.states)
        moved = accept(particles, statistics, deficits, gains, multiplier, rng)
        particles.states[moved] = counts[moved]
        return len(moved) / len(counts)

    def fitted(self, particles: Particles) -> Self:
        fitted, expected = copy.copy(self), self.n * self._model
        shift = particles.states.mean(axis=0) - expected
        # James and Stein's shrinkage: the mean of a large table is mostly noise.
        noise = len(shift) / (_INDEPENDENT_SHARE * len(particles))
        shift *= 1 - noise / max(noise, float(shift**2 @ (1 / (expected + 1))))
        # An error may rest on cells too rare for the population to hold, so those are offered too.
        offered = np.minimum(self.n * np.sqrt(self._model), 1 / len(shift))
        counts = np.maximum(expected + shift, offered)
        fitted._reference = counts / counts.sum()
        fitted._slopes = np.log(self._model / fitted._reference)
        return fitted

    def overdispersed(self, particles: Particles) -> Self:
        expected = self.n * self._reference
        distances = kl_div(particles.states, expected).sum(axis=1)
        # Under the reference law a cell adds about 1/2 to a distance, or at most its mean count.
        freedom = max(np.minimum(2 * expected, 1).sum() - 1, 1)
        if (variance := 2 * distances.mean() / freedom) < _LEAST_OVERDISPERSION:
            return self
        # The population may be narrower than its stage, and can only widen under a wider law.
        variance *= 1 + _SPARE_DISPERSION / math.sqrt(freedom)
        wider = copy.copy(self)
        wider._alphas = self._reference * max((self.n - variance) / (variance - 1), len(expected))
        wider.seconds = 2 * self.seconds
        return wider

    def _log_dispersion(self, counts: Array) -> Array | float:
        """The log of the reference law over the multinomial one with its mean."""
        if self._alphas is None:
            return 0.0
        cells = log_rising_ratio(*np.broadcast_arrays(self._alphas, counts)).sum(axis=1)
        return cells - log_rising_ratio(self._alphas.sum(keepdims=True), np.array([self.n]))

    def displaced(self, offsets: Array) -> tuple[Array, Array, Array]:
        expected = self.n * self._model
        sums = np.cumsum(np.square(np.sqrt(expected) + offsets / 2), axis=1)
        counts = np.rint(sums * (self.n / sums[:, -1:])).astype(np.int64)
        counts[:, 1:] -= counts[:, :-1].copy()
        return counts, self.statistics_of(counts), kl_div(counts, expected).sum(axis=1)

    def log_ratios(self, states: Array, statistics: Array) -> Array:
        return states @ self._slopes - self._log_dispersion(states)

    def sufficient(self, particles: Particles) -> Array:
        return self._tables(particles.states)


def pair_sums(sizes: tuple[int, ...], cells: Array) -> csr_array:
    """The matrix that adds up the counts of some cells into the counts of pairs."""
    states, kept = np.array(np.unravel_index(cells, sizes)), np.array(sizes)[:, None] - 1
    rows, width = np.cumsum(kept, axis=0) - kept + states, int(kept.sum())
    later, earlier = np.tril_indices(len(sizes))
    pairs, columns = np.nonzero((states < kept)[later] & (states < kept)[earlier])
    entries = rows[later[pairs], columns] * width + rows[earlier[pairs], columns]
    return csr_array((np.ones_like(entries), (entries, columns)), (width**2, len(cells)))


class BlockMoves(Moves):
    """States are the rows themselves, and statistics the counts of pairs.

    A fitted reference law is the model tilted by those counts, where its table is small enough.
    """

    def __init__(self, model: DiscreteModel, positions: Array, n: int) -> None:
        self.model, self.positions, self.n = model, positions, n
        sizes = model.sizes[positions]
        self._starts = np.concatenate([[0], np.cumsum(sizes - 1)])
        self._table: AliasTable | None = None
        if model.table_cells(positions.tolist()) * len(sizes) <= MOST_CELLS:
            self._joint = model.joint_at(positions.tolist()).ravel()
            self._table = AliasTable(self._joint)
            self._codes = np.ascontiguousarray(
                np.indices(sizes, np.uint16).reshape(len(sizes), -1).T
            )
        self._slopes, self._offset = np.zeros(int(self._starts[-1]) ** 2), 0.0
        self.seconds = _row_seconds(sizes, n)
        self.size = 2 * n * len(sizes) + 8 * int(self._starts[-1]) ** 2

    def _rows(self, rng: np.random.Generator, count: int, rows: int) -> Array:
        if self._table is not None:
            codes = self._codes.take(self._table.draw(rng, count * rows), axis=0)
        else:
            codes = self.model.draw_codes(count * rows, rng)[:, self.positions]
        return np.ascontiguousarray(codes, dtype=np.uint16).reshape(count, rows, -1)

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        rows = self._rows(rng, count, self.n)
        return rows, pair_counts(rows, np.diff(self._starts) + 1)

    def step(
        self,
        particles: Particles,
        stratum: Stratum,
        multiplier: float,
        share: float,
        rng: np.random.Generator,
    ) -> float:
        blocks = min(self.n, round(1 / share))
        block = int(rng.integers(blocks))
        first, last = block * self.n // blocks, (block + 1) * self.n // blocks
        fresh, counts = self._rows(rng, len(particles), last - first), particles.statistics.copy()
        _count_pairs(particles.states, first, last, self._starts, -1, counts)
        _count_pairs(fresh, 0, last - first, self._starts, 1, counts)
        gains = (counts - particles.statistics).reshape(len(counts), -1) @ self._slopes
        moved = accept(particles, counts, stratum.potentials(counts), gains, multiplier, rng)
        particles.states[moved, first:last] = fresh[moved]
        return len(moved) / len(counts)

    @functools.cached_property
    def _indicators(self) -> tuple[Array, Array]:
        """The counts of pairs that can be above 0, and which of them each cell adds to."""
        sums = pair_sums(tuple(self.model.sizes[self.positions]), np.arange(len(self._joint)))
        used = np.flatnonzero(sums @ self._joint)
        return used, sums[used].toarray().astype(float)

    def fitted(self, particles: Particles) -> Self:
        if self._table is None or len(self._joint) * len(self._slopes) ** 2 > _MOST_FITTING_WORK:
            return self
        fitted, (used, indicators) = copy.copy(self), self._indicators
        wanted = particles.statistics.reshape(len(particles), -1)[:, used].mean(axis=0) / self.n
        tilt, law, log_sum = np.zeros(len(used)), self._joint, 0.0
        for _ in range(_NEWTON_STEPS):
            means = indicators @ law
            covariance = (indicators * law) @ indicators.T - np.outer(means, means)
            # The ridge is one row's worth, so that counts too rare to be fitted are left alone.
            step = np.linalg.solve(covariance + np.eye(len(used)) / self.n, wanted - means)
            tilt += step / max(1.0, math.sqrt(step @ covariance @ step))
            log_sum = float(logsumexp(tilt @ indicators, b=self._joint))
            law = self._joint * np.exp(np.minimum(tilt @ indicators - log_sum, _LARGEST_LOG))
        fitted._table, fitted._slopes = AliasTable(law), np.zeros(len(self._slopes))
        fitted._slopes[used], fitted._offset = -tilt, self.n * log_sum
        return fitted

    def log_ratios(self, states: Array, statistics: Array) -> Array:
        return statistics.reshape(len(states), -1) @ self._slopes + self._offset

    def sufficient(self, particles: Particles) -> Array:
        sizes = self.model.sizes[self.positions]
        cells = np.ravel_multi_index(tuple(np.moveaxis(particles.states, 2, 0)), sizes)
        return tables_of(cells, tuple(sizes))


def pair_counts(rows: Array, sizes: Array) -> Array:
    """The counts of pairs in each sample of rows."""
    starts = np.concatenate([[0], np.cumsum(sizes - 1)])
    counts = np.zeros((len(rows), starts[-1], starts[-1]), dtype=np.int64)
    _count_pairs(np.ascontiguousarray(rows, np.uint16), 0, rows.shape[1], starts, 1, counts)
    return counts


def tables_of(cells: Array, sizes: tuple[int, ...]) -> Array:
    """The joint table of each sample, from the cell of each of its rows."""
    size = math.prod(sizes)
    places = cells + size * np.arange(len(cells))[:, None]
    return np.bincount(places.ravel(), minlength=size * len(cells)).reshape(-1, *sizes)


@kernel
def _count_pairs(
    rows: Array, first: int, last: int, starts: Array, sign: int, counts: Array
) -> None:
    """Add ``sign`` times the counts of ``rows[:, first:last]``, 64 rows to a word."""
    nodes, width = rows.shape[2], counts.shape[1]
    # A node's last state is not counted. Its bits spill into the next word, which is set later.
    words = np.zeros(width + 1, dtype=np.uint64)
    for sample in range(len(rows)):
        for begin in range(first, last, 64):
            block = rows[sample, begin : min(begin + 64, last)]
            for node in range(nodes):
                start, end = np.uint64(starts[node]), np.uint64(starts[node + 1])
                if end == start + np.uint64(1):
                    word = np.uint64(0)
                    for row in range(len(block)):
                        word += word + np.uint64(block[row, node] == 0)
                    words[start] = word
                    continue
                words[start:end] = 0
                for row in range(len(block)):
                    words[start + block[row, node]] |= np.uint64(1) << np.uint64(
                        len(block) - 1 - row
                    )
            for one in range(width):
                for other in range(one + 1):
                    counts[sample, one, other] += sign * np.int64(
                        popcount(words[one] & words[other])
                    )
