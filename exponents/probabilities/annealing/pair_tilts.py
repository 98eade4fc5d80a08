"""The model tilted by the products of pairs of its variables, many tilts at a time.

With ``s`` the products ``x_u x_v`` for ``v <= u``, a tilt is ``Q = P exp(slopes . s - log_sum)``.
A binary variable is 1 in its first state, and else 0. The first axis of an array runs over tilts.
"""

import abc
import functools
from collections.abc import Callable

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.alias_tables import AliasTable
from exponents.probabilities.annealing.count_moves import tables_of
from exponents.probabilities.trials.gaussian_statistics import white_roots

#: Gives the states and statistics of a sample from each of the tilts that are listed, in order.
Sampler = Callable[[np.random.Generator, Array], tuple[Array, Array]]

# Keeps the logarithm of an empty cell finite.
_LEAST_CELL = 1e-14
# With more rows than this for each cell, a multinomial draw is quicker than drawing the rows.
_MOST_ROWS_PER_CELL = 6
# So many densities are held at once, which fit in the cache.
_DENSITIES = 2**17


class PairTilts(abc.ABC):
    """A family of tilts, for samples of ``rows`` independent rows that take ``size`` bytes."""

    def __init__(self, nodes: int, rows: int, size: int) -> None:
        self.rows, self.size, self.lower = rows, size, np.tril_indices(nodes)
        squares = np.flatnonzero(self.lower[0] == self.lower[1])
        #: For each pair, the places in ``s`` of its product and of the squares of its ends.
        self.places = np.vstack(
            [np.flatnonzero(self.lower[0] != self.lower[1]), squares[[*np.tril_indices(nodes, -1)]]]
        )

    @abc.abstractmethod
    def moments(self, slopes: Array) -> tuple[Array, Array]:
        """The mean of ``s``, and ``log_sum``, which is NaN where the slopes give no law."""

    @abc.abstractmethod
    def informations(self, both: Array, first: Array, second: Array) -> tuple[Array, list[Array]]:
        """The informations of pairs from their means at `places`, and the three derivatives."""

    @abc.abstractmethod
    def sampler(self, slopes: Array) -> Sampler:
        """Draws from these tilts."""


class GaussianTilts(PairTilts):
    """``factor`` is the Cholesky factor of the correlation matrix."""

    def __init__(self, factor: Array, freedom: int) -> None:
        super().__init__(len(factor), freedom, 32 * factor.size)
        self._factor = factor

    def _white_precisions(self, slopes: Array) -> Array:
        halves = np.zeros((len(slopes), *self._factor.shape))
        halves[:, *self.lower] = slopes
        return np.eye(len(self._factor)) - self._factor.T @ (halves + halves.mT) @ self._factor

    def moments(self, slopes: Array) -> tuple[Array, Array]:
        precisions, valid = self._white_precisions(slopes), np.ones(len(slopes), dtype=bool)
        try:
            roots = np.linalg.cholesky(precisions)
        except np.linalg.LinAlgError:
            valid = np.linalg.eigvalsh(precisions)[:, 0] > _LEAST_CELL**0.5
            precisions[~valid] = np.eye(len(self._factor))
            roots = np.linalg.cholesky(precisions)
        covariances = self._factor @ np.linalg.inv(precisions) @ self._factor.T
        log_sums = -np.log(np.einsum("tii->ti", roots)).sum(axis=1)
        return covariances[:, *self.lower], np.where(valid, log_sums, np.nan)

    def informations(self, both: Array, first: Array, second: Array) -> tuple[Array, list[Array]]:
        squares = np.minimum(both**2 / (first * second), 1 - _LEAST_CELL)
        odds = squares / (1 - squares)
        slope = both / (first * second * (1 - squares))
        return np.log1p(odds) / 2, [slope, -odds / (2 * first), -odds / (2 * second)]

    def sampler(self, slopes: Array) -> Sampler:
        white = np.linalg.cholesky(np.linalg.inv(self._white_precisions(slopes)))
        return functools.partial(self._draw, self._factor @ white)

    def _draw(self, factors: Array, rng: np.random.Generator, tilts: Array) -> tuple[Array, Array]:
        roots = factors[tilts] @ white_roots(rng, len(tilts), len(self._factor), self.rows)
        return roots, roots @ roots.mT.copy()


class BinaryTilts(PairTilts):
    """Statistics are the counts of pairs. No step follows a draw, so there are no states."""

    def __init__(self, joint: Array, n: int) -> None:
        super().__init__(joint.ndim, n, 4 * joint.size)
        cells, self._nodes = np.flatnonzero(joint), joint.ndim
        values = 1.0 - np.array(np.unravel_index(cells, joint.shape)).T
        self._products = values[:, self.lower[0]] * values[:, self.lower[1]]
        self._logs = np.log(joint.ravel()[cells])

    def _laws(self, slopes: Array) -> tuple[Array, Array]:
        laws = slopes @ self._products.T
        laws += self._logs
        laws -= (largest := laws.max(axis=1, keepdims=True))
        laws /= (sums := np.exp(laws, out=laws).sum(axis=1, keepdims=True))
        return laws, (largest + np.log(sums))[:, 0]

    def moments(self, slopes: Array) -> tuple[Array, Array]:
        laws, log_sums = self._laws(slopes)
        return laws @ self._products, log_sums

    def informations(self, both: Array, first: Array, second: Array) -> tuple[Array, list[Array]]:
        cells = np.array([both, first - both, second - both, 1 - first - second + both])
        margins = np.array([first, second, 1 - first, 1 - second]).clip(_LEAST_CELL)
        logs = np.log(cells.clip(_LEAST_CELL) / (margins[[0, 0, 2, 2]] * margins[[1, 3, 1, 3]]))
        slopes = [logs[0] - logs[1] - logs[2] + logs[3], logs[1] - logs[3], logs[2] - logs[3]]
        return (cells * logs).sum(axis=0), slopes

    def sampler(self, slopes: Array) -> Sampler:
        laws = self._laws(slopes)[0]
        if self.rows > _MOST_ROWS_PER_CELL * len(self._logs):
            return functools.partial(self._draw_tables, laws)
        return functools.partial(self._draw_rows, [AliasTable(law) for law in laws])

    def _draw_tables(
        self, laws: Array, rng: np.random.Generator, tilts: Array
    ) -> tuple[Array, Array]:
        return self._counted(rng.multinomial(self.rows, laws[tilts]))

    def _draw_rows(
        self, laws: list[AliasTable], rng: np.random.Generator, tilts: Array
    ) -> tuple[Array, Array]:
        runs = zip(*np.unique(tilts, return_counts=True), strict=True)
        cells = np.concatenate([laws[tilt].draw(rng, count * self.rows) for tilt, count in runs])
        return self._counted(tables_of(cells.reshape(len(tilts), -1), self._logs.shape))

    def _counted(self, tables: Array) -> tuple[Array, Array]:
        counts = np.zeros((len(tables), self._nodes, self._nodes), dtype=np.int64)
        counts[:, *self.lower] = tables.astype(float) @ self._products
        return np.empty((len(tables), 0)), counts


class TiltMixture:
    """A law of samples, each of which comes from one tilt, picked by its share."""

    def __init__(self, family: PairTilts, slopes: Array, shares: Array) -> None:
        self.size, self._lower, self._sampler = family.size, family.lower, family.sampler(slopes)
        self._slopes, self._shares = slopes, shares
        self._offsets = np.log(shares) - family.rows * family.moments(slopes)[1]

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        tilts = np.repeat(np.arange(len(self._shares)), rng.multinomial(count, self._shares))
        parts = np.array_split(tilts, 1 + count * self.size // (8 * _DENSITIES))
        drawn = [self._sampler(rng, part) for part in parts]
        states, statistics = map(np.concatenate, zip(*drawn, strict=True))
        return states, statistics

    def log_ratios(self, states: Array, statistics: Array) -> Array:
        sums, logs = statistics[:, *self._lower].astype(float), []
        for part in np.array_split(sums, 1 + len(sums) * len(self._shares) // _DENSITIES):
            terms = part @ self._slopes.T + self._offsets
            terms -= (largest := terms.max(axis=1, keepdims=True))
            logs.append(-largest[:, 0] - np.log(np.exp(terms, out=terms).sum(axis=1)))
        return np.concatenate(logs)
