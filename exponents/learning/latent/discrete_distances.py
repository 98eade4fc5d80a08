"""Information distances of discrete nodes, from the canonical correlations of their tables.

These are the singular values of ``P_uv / sqrt(P_u P_v)``; the first is 1. Their product is the
usual ratio of determinants, and the product of the first ``r`` still adds along paths where the
hidden nodes have ``r`` states and some leaves have more.
"""

from functools import cached_property

import numpy as np

from exponents.data.pieces import pieces
from exponents.formulas.arithmetic import Array
from exponents.learning.counts import Counts
from exponents.learning.latent.distances import QUARTET_PAIRS, InformationDistances, noise_lengths
from exponents.learning.ranking import AboveChance, Penalty, best_links, is_penalised
from exponents.learning.spanning import maximum_spanning_links
from exponents.learning.thresholds import chance_information
from exponents.runtime.kernels import kernel

# Singular values of this many cells of small tables take about a tenth of a second.
_CELLS_AT_ONCE = 2**17
# Decomposing a table costs about this many simple steps a cell.
_SVD_COST = 256
#: A canonical correlation below this is the rounding of 0.
ROUNDED_ZERO = 1e-15
# A pair that chance explains comes after every other in the spanning tree.
_BEYOND_ALL_DISTANCES = 1e6


def padded_tables(pairs: Counts, links: Array) -> Array:
    """The links' counts, each in the corner of a square as large as the largest alphabet."""
    sizes = pairs.dataset.sizes
    held = np.arange(sizes.max()) < sizes[links][:, :, None]
    cells = held[:, 0, :, None] & held[:, 1, None, :]
    tables = np.zeros(cells.shape)
    tables[cells] = pairs.tables(links)[0]
    return tables


def canonical(tables: Array) -> tuple[Array, Array, Array]:
    """``P_uv / sqrt(P_u P_v)``, with the two factors ``1 / sqrt(count)`` that give it."""
    left, right = np.einsum("qab->qa", tables), np.einsum("qab->qb", tables)
    left, right = (1 / np.sqrt(np.where(total > 0, total, np.inf)) for total in (left, right))
    return tables * left[:, :, None] * right[:, None, :], left, right


def table_distances(tables: Array, states: int, least_correlation: float = 0.0) -> Array:
    """Minus the logarithm of the product of each table's first ``states`` singular values."""
    matrices = canonical(tables)[0]
    if matrices.shape[1] == 2:
        determinants = matrices[:, 0, 0] * matrices[:, 1, 1] - matrices[:, 0, 1] * matrices[:, 1, 0]
        values = np.abs(determinants)[:, None]
    else:
        values = np.linalg.svd(matrices, compute_uv=False)[:, 1:states]
    with np.errstate(divide="ignore"):
        return np.abs(
            np.log(
                np.where(values > max(least_correlation, ROUNDED_ZERO), values, least_correlation)
            ).sum(1)
        )


def distance_matrix(pairs: Counts, states: int, least_correlation: float = 0.0) -> Array:
    size, cells = len(pairs.dataset.nodes), pairs.dataset.sizes.max() ** 2
    matrix = np.zeros((size, size))
    for rows in pieces(size, size, _CELLS_AT_ONCE):
        links = np.argwhere(np.arange(size)[rows, None] < np.arange(size))
        links[:, 0] += rows.start
        for some in pieces(len(links), cells, _CELLS_AT_ONCE):
            (u, v), tables = links[some].T, padded_tables(pairs, links[some])
            matrix[u, v] = matrix[v, u] = table_distances(tables, states, least_correlation)
    return matrix


def fewest_states(sizes: Array) -> int:
    """The smallest alphabet among those that can vary."""
    return int(sizes[sizes > 1].min(initial=max(2, sizes.max())))


class DiscreteDistances(InformationDistances):
    """Distances for hidden nodes of ``wanted`` states; by default as many as the data show.

    No distance can use more ``states`` than the smallest alphabet has.
    """

    def __init__(self, pairs: Counts, wanted: int | None, penalty: Penalty) -> None:
        dataset = pairs.dataset
        self.pairs, self.rows, self.size = pairs, dataset.total, len(dataset.nodes)
        self._penalty = penalty if is_penalised(pairs, penalty) else None
        sizes = np.where(dataset.constant, 1, dataset.sizes)
        if self._penalty and len(self.chow_liu_links):
            # A column that depends on no other has no say in the alphabets.
            sizes[np.setdiff1d(np.arange(self.size), self.chow_liu_links)] = 1
        self.wanted = wanted or self._evident_states(int(sizes.max()))
        self.states = min(self.wanted, fewest_states(sizes))
        self.rank = self.states - 1
        #: Whether the distances of any latent tree with such alphabets add along its paths.
        self.additive = self.wanted == self.states >= sizes.max()
        self._matrix = distance_matrix(pairs, self.states, self.least_correlation)
        self.noise_lengths = noise_lengths(dataset) * self.rank if self._penalty else None
        self._scores: dict[tuple[int, ...], float] = {}

    def between(self, first: Array, second: Array) -> Array:
        return self._matrix[first, second]

    def spanning_links(self) -> Array:
        if not self._penalty:
            return maximum_spanning_links(-self._matrix)
        return maximum_spanning_links(-self._lengthened_by_chance())

    def dependent(self, links: Array) -> Array:
        """Under the penalty the test allows for tables with few rows in each cell."""
        if not self._penalty:
            return super().dependent(links)
        sizes = self.pairs.alphabets[links[:, 0]], self.pairs.alphabets[links[:, 1]]
        chance = chance_information(self.pairs.rows(links), self._false_link_level, sizes)
        return links[self.pairs.informations(links) > chance]

    def _lengthened_by_chance(self) -> Array:
        """The distances, had each pair lost its chance level from its information.

        An information is about half the sum of the squared canonical correlations, so each of
        those shrinks by the root of the share that is left. Only the excess over the least level
        counts, so that pairs that are alike keep their order.
        """
        nodes, chance = np.arange(self.size), AboveChance(self.pairs)
        least = chance.levels(self.chow_liu_links).min(initial=np.inf)
        lengthened = np.empty_like(self._matrix)
        for some in pieces(self.size, self.size * self.pairs.pair_cost):
            informations = self.pairs.information_tile(nodes[some], nodes)
            left = informations - np.maximum(chance.level_tile(nodes[some], nodes) - least, 0)
            with np.errstate(divide="ignore", invalid="ignore"):
                longer = self._matrix[some] - self.rank * np.log(left / informations) / 2
            lengthened[some] = np.where(left > 0, longer, _BEYOND_ALL_DISTANCES - left)
        return lengthened

    @cached_property
    def chow_liu_links(self) -> Array:
        """The edges of the Chow-Liu tree whose ends are dependent."""
        return self.dependent(best_links(self.pairs, self._penalty))

    def significance(self, quartets: Array, lengths: Array) -> Array:
        """Each test reads every row, and most quartets outlast a contraction, so they are kept."""
        keys = list(map(tuple, quartets.tolist()))
        if new := [place for place, key in enumerate(keys) if key not in self._scores]:
            scores = super().significance(quartets[new], lengths[new])
            self._scores.update(zip((keys[place] for place in new), scores, strict=True))
        return np.array([self._scores[key] for key in keys])

    def _evident_states(self, most: int) -> int:
        """The rank that more than half of the dependent Chow-Liu edges clearly have."""
        if most <= 2 or not len(links := self.chow_liu_links):
            return 2
        tables, sizes = padded_tables(self.pairs, links), self.pairs.dataset.sizes[links]
        values = np.linalg.svd(canonical(tables)[0], compute_uv=False)[:, 1:most]
        free = np.maximum(sizes[:, :, None] - np.arange(1, most), 1)
        # A singular value of pure noise is about as large as that of a random normal matrix.
        noise = (np.sqrt(free) - 1).sum(1) + self.critical(len(np.unique(links)))
        evident = (values * np.sqrt(tables.sum((1, 2)))[:, None] > noise).sum(0)
        return 1 + max(1, int(np.count_nonzero(evident > evident[0] / 2)))

    def _deviances(self, links: Array) -> tuple[Array, Array]:
        freedom = (self.pairs.dataset.sizes[links] - 1).prod(1)
        return 2 * self.pairs.rows(links) * self.pairs.informations(links), freedom

    def _variances(self, quartets: Array, coefficients: Array) -> Array:
        dataset, variances = self.pairs.dataset, np.empty(len(quartets))
        cost = len(QUARTET_PAIRS) * (dataset.rows + _SVD_COST * dataset.sizes.max() ** 2)
        for some in pieces(len(quartets), cost):
            variances[some] = self._squared_influences(quartets[some], coefficients[some])
        return variances

    def _squared_influences(self, quartets: Array, coefficients: Array) -> Array:
        """The sum of each row's squared influence: a canonical correlation ``s`` between the
        scores ``x`` and ``y`` has its logarithm moved by ``(x y / s - (x^2 + y^2) / 2) / n``.
        """
        dataset, links = self.pairs.dataset, quartets[:, QUARTET_PAIRS]
        matrices, left, right = canonical(padded_tables(self.pairs, links.reshape(-1, 2)))
        first, values, second = np.linalg.svd(matrices)
        kept = slice(1, self.states)
        x, y = first[:, :, kept] * left[:, :, None], second[:, kept, :] * right[:, None, :]
        influence = x / np.maximum(values[:, None, kept], self.least_correlation) @ y
        influence -= ((x * x).sum(2)[:, :, None] + (y * y).sum(1)[:, None, :]) / 2
        influence *= np.where(links[:, :, 0] == links[:, :, 1], 0, coefficients).reshape(-1, 1, 1)
        return _squared_sums(dataset.columns, dataset.row_weights, links.reshape(-1, 2), influence)


@kernel
def _squared_sums(columns: Array, weights: Array, links: Array, influence: Array) -> Array:
    """For each run of six links, the sum over rows of their squared total influence."""
    sums, totals = np.zeros(len(links) // 6), np.zeros(len(weights))
    for link in range(len(links)):
        first, second, table = columns[links[link, 0]], columns[links[link, 1]], influence[link]
        for row in range(len(weights) if links[link, 0] != links[link, 1] else 0):
            if first[row] >= 0 and second[row] >= 0:
                totals[row] += table[first[row], second[row]]
        if link % 6 == 5:
            for row in range(len(weights)):
                sums[link // 6] += weights[row] * totals[row] ** 2
                totals[row] = 0.0
    return sums
