"""What the pair statistics of discrete and of Gaussian data share.

A *link* is a row of two positions of variables. A *tile* is a matrix with an entry for each
variable of one list, the ``rows``, and each of another, the ``lanes``.
"""

import abc
import itertools
import math
from collections.abc import Callable

import numpy as np

from exponents.data.dataset import Dataset
from exponents.data.pieces import mapped_empty, pieces
from exponents.formulas.arithmetic import Array
from exponents.runtime.checks import MAX_DENSE_NODES, within_limit

# A tile of this many rows stays in the cache.
_TILE_ROWS = 512
# Ctrl-C is heard between tiles, so one should take about a tenth of a second.
_TILE_NANOSECONDS = 2**27
_LEAST_TILE_SIDE = 16
#: Samples are taken in pieces of about this many cells, so that copies of them stay small.
CELLS_AT_ONCE = 2**20


class PairRanking(abc.ABC):
    """The weights that a maximum spanning tree is found for, computed a tile at a time."""

    @property
    def pair_cost(self) -> float:
        """Roughly the nanoseconds that a pair takes. It keeps each piece of work short."""
        return 100.0

    @abc.abstractmethod
    def strengths(self, rows: Array, lanes: Array) -> Array:
        """A tile of weights; -inf where a pair has too few samples in common."""

    def stretch(self, done: int) -> int:
        """How many rows to give `candidates` next, when the lanes have met ``done`` rows."""
        return _TILE_ROWS

    def candidates(self, rows: Array, lanes: Array, floors: Array) -> tuple[Array, Array]:
        """Some places in ``rows``, the last among them, and their strengths.

        A strength below its lane's floor may be given as -inf, and a row of those left out.
        """
        return np.arange(len(rows)), self.strengths(rows, lanes)


class PairStatistics(PairRanking):
    """Each pair of variables, over the rows that hold both. Strengths rise with information."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    @property
    def alphabets(self) -> Array | None:
        """How many states each variable shows in the data; None for measurements."""
        return None

    @abc.abstractmethod
    def informations(self, links: Array) -> Array:
        """Each link's empirical mutual information in nats, to full relative precision."""

    @abc.abstractmethod
    def rows(self, links: Array) -> Array:
        """For each link, the summed weight of the rows that hold both its ends."""

    def information_tile(self, rows: Array, lanes: Array) -> Array:
        """A tile of informations; -inf where a pair has too few samples in common."""
        return self.strengths(rows, lanes)

    def row_tile(self, rows: Array, lanes: Array) -> Array:
        """A tile of the summed weights of the rows that hold both variables."""
        dataset, tile = self.dataset, np.zeros((len(rows), len(lanes)))
        for some in pieces(dataset.rows, len(rows) + len(lanes), CELLS_AT_ONCE):
            first = dataset.holds_value(dataset.columns[rows, some]) * dataset.row_weights[some]
            tile += first @ dataset.holds_value(dataset.columns[lanes, some]).T.astype(float)
        return tile

    def information_matrix(self) -> Array:
        """All informations: 0 on the diagonal, NaN where too few samples are in common."""
        matrix = self._whole_matrix(self.information_tile)
        matrix[matrix == -np.inf] = np.nan
        np.fill_diagonal(matrix, 0)
        return matrix

    def _whole_matrix(self, tile_of: Callable[[Array, Array], Array]) -> Array:
        """A symmetric matrix of all pairs, put together from its tiles."""
        d = len(self.dataset.nodes)
        within_limit(d, MAX_DENSE_NODES, "columns for a matrix of all pairs")
        nodes, matrix = np.arange(d), mapped_empty((d, d), float)
        groups = list(pieces(d, 1, tile_side(self)))
        for first, second in itertools.combinations_with_replacement(groups, 2):
            rows = nodes[first]
            tile = tile_of(rows, rows if first is second else nodes[second])
            matrix[second, first], matrix[first, second] = tile.T, tile
        return matrix


def tile_side(ranking: PairRanking) -> int:
    """The side of a square tile that takes no longer than a piece of work should."""
    return max(_LEAST_TILE_SIDE, math.isqrt(int(_TILE_NANOSECONDS / ranking.pair_cost)))


def as_links(links: Array) -> Array:
    return np.ascontiguousarray(links, dtype=np.int64).reshape(-1, 2)
