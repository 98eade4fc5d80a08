"""The model tilted by the products of pairs of its variables, many tilts at a time.

The statistic ``s`` holds the product ``x_u x_v`` of each pair, in the order of `verdicts`, and then
the square of each variable. A binary variable is 1 in its first state, and else 0. A tilt is
``Q = P exp(slopes . s - log_sum)``. Informations depend on the means of ``s`` alone, so the law
nearest to ``P`` with given informations is such a tilt. An array's first axis runs over tilts.
"""

import abc
from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.annealing.alias_tables import AliasTable
from exponents.probabilities.annealing.count_moves import tables_of
from exponents.probabilities.annealing.scores import PairScores
from exponents.probabilities.trials.gaussian_statistics import white_roots
from exponents.probabilities.trials.rankings import RankedPairs
from exponents.probabilities.trials.scatter import Scatter

# Keeps the logarithm of an empty cell finite.
_LEAST_CELL = 1e-14
# At independence the derivative of a strength is 0 / 0, so no correlation counts as below this.
_LEAST_CORRELATION = 1e-10
# With more rows than this for each cell, a multinomial draw is quicker than drawing the rows.
_MOST_ROWS_PER_CELL = 12
# Measured costs: of an entry of a scatter matrix, of a row, and of a cell of a multinomial draw.
_ENTRY_SECONDS, _ROW_SECONDS, _CELL_SECONDS = 2e-8, 5e-9, 6e-8


class TiltMoments(NamedTuple):
    """The means of ``s``, and the covariances among some of its entries."""

    means: Array
    covariances: Array
    log_sums: Array


class PairTilts(abc.ABC):
    """A family of tilts, for samples of ``rows`` independent rows."""

    #: No step of a search changes a slope by more than this.
    largest_step = np.inf
    #: Whether the variance of a strength tells how hard it is to move far.
    has_normal_tails = True

    def __init__(self, scores: PairScores, rows: int) -> None:
        self.scores, self.rows, pairs = scores, rows, scores.pairs
        self.nodes = len(scores.positions)
        #: The two variables of each entry of ``s``.
        self.ends = np.vstack([pairs, np.arange(self.nodes).repeat(2).reshape(-1, 2)])
        #: For each pair, the places in ``s`` of its product and of the squares of its ends.
        self.places = np.column_stack([np.arange(len(pairs)), len(pairs) + pairs])

    @abc.abstractmethod
    def moments(self, slopes: Array, entries: Array) -> TiltMoments:
        """The moments of each tilt, with the covariances among its own ``entries`` of ``s``."""

    @abc.abstractmethod
    def strengths(self, both: Array, first: Array, second: Array) -> Array:
        """From a pair's means at `places`, a number with the sign of its correlation.

        Its size rises with the information, and its variance in one row is near 1 at any tilt.
        """

    @abc.abstractmethod
    def derivatives(self, both: Array, first: Array, second: Array) -> list[Array]:
        """Of `strengths`, by each argument."""

    @abc.abstractmethod
    def sums(self, rng: np.random.Generator, slopes: Array, rows: int, count: int) -> Array:
        """``[tilt, sample]``: the sum of ``s`` in ``count`` samples of ``rows`` from each tilt."""

    @abc.abstractmethod
    def sum_seconds(self, rows: int) -> float:
        """A guess at the time of one of those sums."""

    @abc.abstractmethod
    def ranked(self, sums: Array) -> RankedPairs:
        """The rule's exact ranking of whole samples."""


class GaussianTilts(PairTilts):
    """``factor`` is the Cholesky factor of the correlation matrix. A strength is Fisher's z."""

    def __init__(self, scores: PairScores, factor: Array, freedom: int) -> None:
        super().__init__(scores, freedom)
        self._factor = factor

    def _roots(self, slopes: Array) -> tuple[Array, Array]:
        """A root of each tilt's covariance, and its ``log_sum``."""
        halves = np.zeros((len(slopes), self.nodes, self.nodes))
        halves[:, *self.ends.T] = slopes
        falls, axes = np.linalg.eigh(self._factor.T @ (halves + halves.mT) @ self._factor)
        roots = self._factor @ axes / np.sqrt(1 - falls)[:, None]
        return roots, -np.log1p(-falls).sum(axis=1) / 2

    def moments(self, slopes: Array, entries: Array) -> TiltMoments:
        roots, log_sums = self._roots(slopes)
        covariances, tilts = roots @ roots.mT, np.arange(len(slopes))[:, None, None]
        u, v = np.moveaxis(self.ends[entries], -1, 0)

        def between(first: Array, second: Array) -> Array:
            return covariances[tilts, first[:, :, None], second[:, None]]

        crossed = between(u, v)
        of_products = between(u, u) * between(v, v) + crossed * crossed.mT  # Isserlis's theorem.
        return TiltMoments(covariances[:, *self.ends.T], of_products, log_sums)

    def strengths(self, both: Array, first: Array, second: Array) -> Array:
        return np.arctanh((both / np.sqrt(first * second)).clip(_LEAST_CELL - 1, 1 - _LEAST_CELL))

    def derivatives(self, both: Array, first: Array, second: Array) -> list[Array]:
        by_both = np.sqrt(first * second) / (first * second - both**2)
        return [by_both, -by_both * both / (2 * first), -by_both * both / (2 * second)]

    def sums(self, rng: np.random.Generator, slopes: Array, rows: int, count: int) -> Array:
        white = white_roots(rng, len(slopes) * count, self.nodes, rows)
        roots = self._roots(slopes)[0][:, None] @ white.reshape(len(slopes), count, self.nodes, -1)
        return (roots @ roots.mT.copy())[..., *self.ends.T]

    def sum_seconds(self, rows: int) -> float:
        return _ENTRY_SECONDS * self.nodes**2

    def ranked(self, sums: Array) -> RankedPairs:
        return self.scores.scatter_ranking.rank(Scatter.split(sums.T.copy(), self.nodes))


class BinaryTilts(PairTilts):
    """A strength is ``sqrt(2 I)``. A cell's number has a bit for each variable that is 1."""

    # A rare cell adds little to a variance, yet a long step would make it the commonest.
    largest_step, has_normal_tails = 1.0, False

    def __init__(self, scores: PairScores, joint: Array) -> None:
        super().__init__(scores, scores.n)
        law, cells = joint.T.ravel()[::-1], np.arange(joint.size)
        self._logs = np.log(law, out=np.full(len(law), -np.inf), where=law > 0)
        self._masks = np.bitwise_or.reduce(1 << self.ends, axis=1)
        self._products = _holds(cells, self._masks)
        high, low = np.arange(1 << self.nodes // 2), np.arange(1 << -(-self.nodes // 2))
        self._supersets = _holds(high, high).T, _holds(low, low)

    def _laws(self, slopes: Array) -> tuple[Array, Array]:
        laws = slopes @ self._products.T
        laws += self._logs
        laws -= (largest := laws.max(axis=1, keepdims=True))
        laws /= (sums := np.exp(laws, out=laws).sum(axis=1, keepdims=True))
        return laws, (largest + np.log(sums))[:, 0]

    def moments(self, slopes: Array, entries: Array) -> TiltMoments:
        (laws, log_sums), (high, low) = self._laws(slopes), self._supersets
        # The mean of every product of variables, summed over half of the bits at a time.
        means = (high @ laws.reshape(-1, len(high), len(low)) @ low).reshape(laws.shape)
        masks, tilts = self._masks[entries], np.arange(len(slopes))[:, None]
        own = means[tilts, masks]
        seconds = means[tilts[..., None], masks[:, :, None] | masks[:, None]]
        return TiltMoments(means[:, self._masks], seconds - own[..., None] * own[:, None], log_sums)

    @staticmethod
    def _log_ratios(both: Array, first: Array, second: Array) -> tuple[Array, list[Array]]:
        """The strengths, and the log of each of a pair's four cells over its margins' product."""
        first, second = (each.clip(_LEAST_CELL, 1 - _LEAST_CELL) for each in (first, second))
        products = [first * second, first * (1 - second), (1 - first) * second]
        products.append((1 - first) * (1 - second))
        covariance = both - products[0]
        least = _LEAST_CORRELATION * np.sqrt(products[0] * products[3])
        covariance = np.where(np.abs(covariance) < least, least, covariance)
        shifts = [covariance, -covariance, -covariance, covariance]
        cells = list(zip(products, shifts, strict=True))
        logs = [np.log1p(np.maximum(shift / product, _LEAST_CELL - 1)) for product, shift in cells]
        informations = sum(sum(cell) * log for cell, log in zip(cells, logs, strict=True))
        return np.copysign(np.sqrt(2 * np.abs(informations)), covariance), logs

    def strengths(self, both: Array, first: Array, second: Array) -> Array:
        return self._log_ratios(both, first, second)[0]

    def derivatives(self, both: Array, first: Array, second: Array) -> list[Array]:
        strengths, (a, b, c, d) = self._log_ratios(both, first, second)
        return [(a - b - c + d) / strengths, (b - d) / strengths, (c - d) / strengths]

    def sums(self, rng: np.random.Generator, slopes: Array, rows: int, count: int) -> Array:
        sums, size = np.empty((len(slopes), count, len(self._masks))), len(self._logs)
        for law, own in zip(self._laws(slopes)[0], sums, strict=True):
            if rows > _MOST_ROWS_PER_CELL * size:
                tables = rng.multinomial(rows, law, count)
            else:
                cells = AliasTable(law).draw(rng, count * rows)
                tables = tables_of(cells.reshape(count, rows), (size,))
            np.matmul(tables.astype(float), self._products, out=own)
        return sums

    def sum_seconds(self, rows: int) -> float:
        cells = len(self._logs)
        return min(_ROW_SECONDS * (rows + cells), _CELL_SECONDS * cells)

    def ranked(self, sums: Array) -> RankedPairs:
        counts = np.zeros((len(sums), self.nodes, self.nodes), dtype=np.int64)
        counts[:, *self.ends.T] = sums
        return self.scores.count_ranking.rank(counts, self.scores.starts, self.scores.pairs)


def _holds(cells: Array, masks: Array) -> Array:
    """``[cell, mask]``: 1 if the cell has every bit of the mask, and else 0."""
    return (cells[:, None] & masks == masks).astype(float)
