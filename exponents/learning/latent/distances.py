"""Information distances, which add along the paths of a tree, and their sampling error."""

import abc
import itertools
import math
from collections.abc import Callable

import numpy as np
from scipy.special import chdtrc, chdtri

from exponents.data.dataset import Dataset
from exponents.data.pieces import pieces
from exponents.formulas.arithmetic import Array
from exponents.learning.correlations import Correlations
from exponents.learning.latent.joining import RESOLUTION
from exponents.learning.ranking import Penalty, best_links, is_penalised
from exponents.learning.spanning import maximum_spanning_links

#: The six pairs of a quartet ``a, b | c, e``: the two that lie on one side, then the four across.
QUARTET_PAIRS = np.array([(0, 1), (2, 3), *itertools.product((0, 1), (2, 3))])
#: One product of matrices makes at most this many multiplications, so that Ctrl-C is heard soon.
PRODUCTS_AT_ONCE = 2**32


class InformationDistances(abc.ABC):
    """The distances between observed nodes, estimated from ``rows`` rows (infinite if exact)."""

    size: int
    rows: float
    #: How many logarithms make up one distance: the states of a hidden node, less one.
    rank = 1
    #: See `noise_lengths`; None where all nodes count alike.
    noise_lengths: Array | None = None

    def critical(self, d: int) -> float:
        """How many standard errors show that two of ``d`` nodes are dependent.

        Its square is BIC's ``log n``, plus the ``4 log d`` that the best of all pairs gains by
        chance.
        """
        return math.sqrt(math.log(max(self.rows, 1)) + 4 * math.log(d))

    @property
    def _false_link_level(self) -> float:
        """How often an independent pair passes the test of dependence."""
        return chdtrc(1, self.critical(self.size) ** 2)

    @property
    def least_correlation(self) -> float:
        """A correlation below this is noise, and is raised to it."""
        return min(0.5, 0.5 / math.sqrt(self.rows))

    @abc.abstractmethod
    def between(self, first: Array, second: Array) -> Array:
        """The distances of the nodes in two arrays, which broadcast."""

    @abc.abstractmethod
    def spanning_links(self) -> Array:
        """The minimum spanning tree, where a penalty lengthens the pairs that chance favours."""

    def dependent(self, links: Array) -> Array:
        """The links without those whose ends may well be independent."""
        if self.rows == math.inf:
            return links
        deviances, freedom = self._deviances(links)
        return links[deviances > chdtri(freedom, self._false_link_level)]

    def significance(self, quartets: Array, lengths: Array) -> Array:
        """By how many standard errors each edge is longer than 0."""
        return _standard_scores(lengths, lambda some, terms: self._variances(quartets[some], terms))

    def pooled(self, leaves: Array, others: Array) -> tuple[Array, Array] | None:
        """The length and significance of each leaf's edge to a hidden node, as told by a row of
        ``others`` from its further branches, padded with the leaf. None if they cannot be pooled.
        """
        return None

    def wrong_signs(self, quartets: Array) -> Array:
        """Which quartets have correlations whose signs no tree can give."""
        return np.zeros(len(quartets), dtype=bool)

    @abc.abstractmethod
    def _deviances(self, links: Array) -> tuple[Array, Array | int]:
        """``2 n I`` for each link, and its degrees of freedom under independence."""

    @abc.abstractmethod
    def _variances(self, quartets: Array, coefficients: Array) -> Array:
        """The variance of each quartet's six distances, summed with these coefficients."""


class GaussianDistances(InformationDistances):
    """``-log |rho|``, given as a matrix."""

    def __init__(self, matrix: Array, rows: float) -> None:
        self._matrix, self.size, self.rows = matrix, len(matrix), rows
        self._farthest = math.inf if rows == math.inf else -math.log(self.least_correlation)

    def between(self, first: Array, second: Array) -> Array:
        return np.minimum(self._matrix[first, second], self._farthest)

    def correlations(self, first: Array, second: Array) -> Array:
        return np.exp(-self.between(first, second))

    def spanning_links(self) -> Array:
        return maximum_spanning_links(-self._matrix)

    def pooled(self, leaves: Array, others: Array) -> tuple[Array, Array] | None:
        """Two weighted sums of the others hang on the hidden node as two leaves would."""
        nodes, used = np.column_stack([leaves, others]), others != leaves[:, None]
        rho = self.correlations(nodes[:, :, None], nodes[:, None, :])
        slopes = used * rho[:, 0, 1:] / np.maximum(1 - rho[:, 0, 1:] ** 2, RESOLUTION)
        weights, odd = np.zeros((len(nodes), 4, nodes.shape[1])), used.cumsum(1) % 2
        weights[:, :2, 0] = 1
        weights[:, 2, 1:], weights[:, 3, 1:] = slopes * odd, slopes * (1 - odd)
        sums = np.maximum(weights @ rho @ weights.mT, 1e-300)
        scales = np.sqrt(np.einsum("qii->qi", sums))
        sums = np.clip(sums / scales[:, :, None] / scales[:, None, :], self.least_correlation**2, 1)
        lengths = np.log(sums[:, 2, 3] / sums[:, 0, 2] / sums[:, 0, 3]) / 2
        links = np.stack(np.broadcast_arrays(leaves[:, None], others), -1)
        rows = self._fewest_rows(links)
        return lengths, _standard_scores(
            lengths, lambda some, terms: _wishart_variances(sums[some], terms, rows[some])
        )

    def _fewest_rows(self, groups: Array) -> Array:
        return self._pair_rows(groups.reshape(-1, 2)).reshape(groups.shape[:2]).min(1)

    def _pair_rows(self, links: Array) -> Array:
        return np.full(len(links), self.rows)

    def _deviances(self, links: Array) -> tuple[Array, int]:
        unexplained = -np.expm1(-2 * self.between(*links.T))
        return -self._pair_rows(links) * np.log(np.maximum(unexplained, 1e-300)), 1

    def _variances(self, quartets: Array, coefficients: Array) -> Array:
        rho = self.correlations(quartets[:, :, None], quartets[:, None, :])
        return _wishart_variances(rho, coefficients, self._fewest_rows(quartets[:, QUARTET_PAIRS]))


class CorrelationDistances(GaussianDistances):
    """The distances of Gaussian data. Few are needed, so logarithms are taken on demand."""

    def __init__(self, pairs: Correlations, penalty: Penalty) -> None:
        self.pairs, self._penalised = pairs, is_penalised(pairs, penalty)
        self.noise_lengths = noise_lengths(pairs.dataset) if self._penalised else None
        self.size, self.rows = len(pairs.dataset.nodes), pairs.dataset.total
        rho = pairs.correlation_matrix()
        self._negative = rho < 0
        self._sizes = np.fmax(np.abs(rho, out=rho), self.least_correlation, out=rho)

    def between(self, first: Array, second: Array) -> Array:
        return -np.log(self._sizes[first, second])

    def correlations(self, first: Array, second: Array) -> Array:
        return self._sizes[first, second] * (1 - 2 * self._negative[first, second])

    def spanning_links(self) -> Array:
        return best_links(self.pairs) if self._penalised else maximum_spanning_links(self._sizes)

    def _pair_rows(self, links: Array) -> Array:
        return self.pairs.rows(links)

    def wrong_signs(self, quartets: Array) -> Array:
        (a, b, c, e), negative = quartets.T, self._negative
        return negative[a, b] ^ negative[c, e] ^ negative[a, c] ^ negative[b, e]


def _standard_scores(lengths: Array, variances: Callable[[Array, Array], Array]) -> Array:
    """``1 - exp(-2 length)`` in standard errors; a length that is not positive stands for itself.

    This difference of products of correlations is much closer to normal than the length.
    ``variances`` takes a mask of edges, and the coefficients of their six distances.
    """
    scores, positive = lengths.copy(), lengths > RESOLUTION
    shrunk = np.exp(-2 * lengths[positive, None])
    spreads = variances(positive, np.where(np.arange(6) < 2, 1, -shrunk / 2))
    scores[positive] = (1 - shrunk[:, 0]) / np.sqrt(np.maximum(spreads, RESOLUTION**2))
    return scores


def _wishart_variances(rho: Array, coefficients: Array, rows: Array) -> Array:
    """A sum of distances changes by ``tr(G dS) / 2`` with the covariance S, which is Wishart."""
    (first, second), each = QUARTET_PAIRS.T, np.arange(4)
    gradient = np.zeros(rho.shape)
    gradient[:, first, second] = gradient[:, second, first] = coefficients
    totals = gradient.sum(2)
    gradient /= rho
    gradient[:, each, each] = -totals
    product = gradient @ rho
    return np.einsum("qij,qji->q", product, product) / (2 * np.maximum(rows, 1e-9))


def gaussian_distances(correlations: Array) -> Array:
    """``-log |rho|``, infinite for a correlation of 0."""
    distances = np.abs(correlations)
    with np.errstate(divide="ignore"):
        return np.abs(np.log(distances, out=distances), out=distances)


def noise_lengths(dataset: Dataset) -> Array:
    """The length that would make each column's distances as noisy as its gaps do.

    A distance's variance is about ``exp(2 distance) / rows``.
    """
    filled = dataset.filled_weights
    return np.log(filled.max() / np.maximum(filled, filled.max() * RESOLUTION)) / 2


def unmet_pairs(dataset: Dataset) -> Array:
    """The pairs of columns that share too few rows to have a distance."""
    if not dataset.has_gaps:
        return np.empty((0, 2), np.int64)
    present = dataset.present.astype(np.float32)
    least = 3 if dataset.is_gaussian else 1  # Any two points lie on a line.
    found = [
        np.argwhere(np.triu(present[some] @ present[some.start :].T < least, 1)) + some.start
        for some in pieces(len(present), present.size, PRODUCTS_AT_ONCE)
    ]
    return np.concatenate(found)
