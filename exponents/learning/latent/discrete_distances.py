"""Information distances of discrete nodes, from the canonical correlations of their tables.

These are the singular values of ``P_uv / sqrt(P_u P_v)``; the first is 1. Their product is the
usual ratio of determinants, and the product of the first ``r`` still adds along paths where the
hidden nodes have ``r`` states and some leaves have more.
"""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.chow_liu import best_links
from exponents.learning.counts import Counts
from exponents.learning.latent.distances import QUARTET_PAIRS, Distances
from exponents.learning.spanning import maximum_spanning_links
from exponents.runtime.kernels import kernel

_CELLS_AT_ONCE = 2**20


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


def table_distances(tables: Array, states: int, faintest: float = 0.0) -> Array:
    """Minus the logarithm of the product of each table's first ``states`` singular values."""
    matrices = canonical(tables)[0]
    if matrices.shape[1] == 2:
        determinants = matrices[:, 0, 0] * matrices[:, 1, 1] - matrices[:, 0, 1] * matrices[:, 1, 0]
        values = np.abs(determinants)[:, None]
    else:
        values = np.linalg.svd(matrices, compute_uv=False)[:, 1:states]
    with np.errstate(divide="ignore"):
        return np.abs(np.log(np.where(values > max(faintest, 1e-15), values, faintest)).sum(1))


def distance_matrix(pairs: Counts, states: int, faintest: float = 0.0) -> Array:
    size, step = len(pairs.dataset.nodes), max(1, _CELLS_AT_ONCE // pairs.dataset.sizes.max() ** 2)
    matrix, links = np.zeros((size, size)), np.column_stack(np.triu_indices(size, 1))
    for some in np.split(links, range(step, len(links), step)):
        matrix[some[:, 0], some[:, 1]] = table_distances(
            padded_tables(pairs, some), states, faintest
        )
    return matrix + matrix.T


def fewest_states(sizes: Array) -> int:
    """The smallest alphabet among those that can vary."""
    return int(sizes[sizes > 1].min(initial=max(2, sizes.max())))


class DiscreteDistances(Distances):
    """Distances for hidden nodes of ``wanted`` states; by default as many as the data show.

    No distance can use more ``states`` than the smallest alphabet has.
    """

    def __init__(self, pairs: Counts, wanted: int | None) -> None:
        dataset = pairs.dataset
        self._pairs, self.rows, self.size = pairs, dataset.total, len(dataset.nodes)
        sizes = np.where(dataset.constant, 1, dataset.sizes)
        self.wanted = wanted or self._evident_states(int(sizes.max()))
        self.states = min(self.wanted, fewest_states(sizes))
        self.rank = self.states - 1
        #: Whether the distances of any latent tree with such alphabets add along its paths.
        self.additive = self.wanted == self.states >= sizes.max()
        self._matrix = distance_matrix(pairs, self.states, self.faintest)
        self._scores: dict[tuple[int, ...], float] = {}

    def between(self, first: Array, second: Array) -> Array:
        return self._matrix[first, second]

    def spanning_links(self) -> Array:
        return maximum_spanning_links(-self._matrix)

    def significance(self, quartets: Array, lengths: Array) -> Array:
        """Each test reads every row, and most quartets outlast a contraction, so they are kept."""
        keys = list(map(tuple, quartets.tolist()))
        if new := [place for place, key in enumerate(keys) if key not in self._scores]:
            scores = super().significance(quartets[new], lengths[new])
            self._scores.update(zip((keys[place] for place in new), scores, strict=True))
        return np.array([self._scores[key] for key in keys])

    def _evident_states(self, most: int) -> int:
        """The rank that more than half of the dependent Chow-Liu edges have beyond doubt."""
        if most <= 2:
            return 2
        links = best_links(self._pairs)
        tables, sizes = padded_tables(self._pairs, links), self._pairs.dataset.sizes[links]
        values = np.linalg.svd(canonical(tables)[0], compute_uv=False)[:, 1:most]
        free = np.maximum(sizes[:, :, None] - np.arange(1, most), 1)
        # A singular value of pure noise is about as large as that of a random normal matrix.
        noise = (np.sqrt(free) - 1).sum(1) + self.critical
        evident = (values * np.sqrt(tables.sum((1, 2)))[:, None] > noise).sum(0)
        return 1 + max(1, int(np.count_nonzero(evident > evident[0] / 2)))

    def _deviances(self, links: Array) -> tuple[Array, Array]:
        freedom = (self._pairs.dataset.sizes[links] - 1).prod(1)
        return 2 * self._pairs.rows(links) * self._pairs.informations(links), freedom

    def _variances(self, quartets: Array, coefficients: Array) -> Array:
        """The sum of each row's squared influence: a canonical correlation ``s`` between the
        scores ``x`` and ``y`` has its logarithm moved by ``(x y / s - (x^2 + y^2) / 2) / n``.
        """
        dataset, links = self._pairs.dataset, quartets[:, QUARTET_PAIRS]
        matrices, left, right = canonical(padded_tables(self._pairs, links.reshape(-1, 2)))
        first, values, second = np.linalg.svd(matrices)
        kept = slice(1, self.states)
        x, y = first[:, :, kept] * left[:, :, None], second[:, kept, :] * right[:, None, :]
        influence = x / np.maximum(values[:, None, kept], self.faintest) @ y
        influence -= ((x * x).sum(2)[:, :, None] + (y * y).sum(1)[:, None, :]) / 2
        influence *= np.where(links[:, :, 0] == links[:, :, 1], 0, coefficients).reshape(-1, 1, 1)
        weights = np.ones(dataset.rows) if dataset.weights is None else dataset.weights
        return _squared_sums(dataset.columns, weights, links.reshape(-1, 2), influence)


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
