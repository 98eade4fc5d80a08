"""Information distances, which add along the paths of a tree, and their sampling error."""

import abc
import itertools
import math
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, chdtri

from exponents.formulas.arithmetic import Array
from exponents.learning.latent.joining import RESOLUTION
from exponents.learning.spanning import maximum_spanning_links
from exponents.learning.statistics import PairStatistics

#: The six pairs of a quartet ``a, b | c, e``: the two that lie on one side, then the four across.
QUARTET_PAIRS = np.array([(0, 1), (2, 3), *itertools.product((0, 1), (2, 3))])


class Distances(abc.ABC):
    """The distances between observed nodes, estimated from ``rows`` rows (infinite if exact)."""

    matrix: Array
    rows: float
    #: How many logarithms make up one distance: the states of a hidden node, less one.
    rank = 1

    @cached_property
    def critical(self) -> float:
        """How many standard errors show that two nodes are dependent.

        Its square is BIC's ``log n``, plus the ``4 log d`` that the best of all pairs gains by
        chance.
        """
        return math.sqrt(math.log(max(self.rows, 1)) + 4 * math.log(len(self.matrix)))

    @property
    def faintest(self) -> float:
        """A correlation below this is noise, and is raised to it."""
        return min(0.5, 0.5 / math.sqrt(self.rows))

    def spanning_links(self) -> Array:
        """The minimum spanning tree, without the edges whose ends may well be independent."""
        links = maximum_spanning_links(-self.matrix)
        if self.rows == math.inf:
            return links
        deviances, freedom = self._deviances(links)
        return links[deviances > chdtri(freedom, chdtrc(1, self.critical**2))]

    def significance(self, quartets: Array, lengths: Array) -> Array:
        """By how many standard errors each edge is longer than 0.

        The statistic is ``1 - exp(-2 length)``, a difference of products of correlations, which
        is much closer to normal than the length itself.
        """
        scores, positive = lengths.copy(), lengths > RESOLUTION
        shrunk = np.exp(-2 * lengths[positive, None])
        coefficients = np.where(np.arange(6) < 2, 1, -shrunk / 2)
        variances = self._variances(quartets[positive], coefficients)
        scores[positive] = (1 - shrunk[:, 0]) / np.sqrt(np.maximum(variances, RESOLUTION**2))
        return scores

    @abc.abstractmethod
    def _deviances(self, links: Array) -> tuple[Array, Array | int]:
        """``2 n I`` for each link, and its degrees of freedom under independence."""

    @abc.abstractmethod
    def _variances(self, quartets: Array, coefficients: Array) -> Array:
        """The variance of each quartet's six distances, summed with these coefficients."""


class GaussianDistances(Distances):
    """``-log |rho|``. With data, ``signed`` holds the correlations and ``pairs`` their rows."""

    def __init__(
        self, matrix: Array, rows: float, signed: Array | None, pairs: PairStatistics | None
    ) -> None:
        self.rows, self.signed, self._pairs = rows, signed, pairs
        self.matrix = matrix if rows == math.inf else np.fmin(matrix, -math.log(self.faintest))

    def correlations(self, first: Array, second: Array) -> Array:
        sizes = np.exp(-self.matrix[first, second])
        return sizes if self.signed is None else np.copysign(sizes, self.signed[first, second])

    def _pair_rows(self, links: Array) -> Array:
        return np.full(len(links), self.rows) if self._pairs is None else self._pairs.rows(links)

    def _deviances(self, links: Array) -> tuple[Array, int]:
        unexplained = -np.expm1(-2 * self.matrix[links[:, 0], links[:, 1]])
        return -self._pair_rows(links) * np.log(np.maximum(unexplained, 1e-300)), 1

    def _variances(self, quartets: Array, coefficients: Array) -> Array:
        """The sum changes by ``tr(G dS) / 2`` with the covariance S, which is Wishart."""
        rho = self.correlations(quartets[:, :, None], quartets[:, None, :])
        (first, second), each = QUARTET_PAIRS.T, np.arange(4)
        gradient = np.zeros(rho.shape)
        gradient[:, first, second] = gradient[:, second, first] = coefficients
        totals = gradient.sum(2)
        gradient /= rho
        gradient[:, each, each] = -totals
        product = gradient @ rho
        rows = self._pair_rows(quartets[:, QUARTET_PAIRS].reshape(-1, 2)).reshape(-1, 6).min(1)
        return np.einsum("qij,qji->q", product, product) / (2 * np.maximum(rows, 1e-9))


def gaussian_distances(correlations: Array) -> Array:
    """``-log |rho|``, infinite for a correlation of 0."""
    distances = np.abs(correlations)
    with np.errstate(divide="ignore"):
        return np.abs(np.log(distances, out=distances), out=distances)
