"""The parameters of a Gaussian latent tree, by EM.

The E step is belief propagation. Complete rows share their posterior variances, and their
posterior means are linear in the row, so a square root of the correlation matrix stands in for all
of them. Rows with gaps are passed one by one. The M step reads each edge's correlation off the
expected moments.
"""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from exponents.data.pieces import pieces
from exponents.formulas.arithmetic import Array
from exponents.learning.correlations import NEARLY_ONE, Correlations
from exponents.learning.latent.distances import PRODUCTS_AT_ONCE, GaussianDistances
from exponents.learning.latent.shape import LatentShape
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.inference import gaussian_posteriors
from exponents.runtime.kernels import kernel, reordering_kernel

# The posteriors of rows with gaps are held for this many cells at a time.
_CELLS_AT_ONCE = 2**20
# So many columns of the root go through the tree, or are factored, together, within the cache.
_ROOTS_AT_ONCE = 128
# A variance below this is rounding. It lets duplicates, whose correlation is kept inside 1, be
# exact copies again.
_LOST_VARIANCE = 10 * (1 - NEARLY_ONE)
# Up to this many rows a column, a Cholesky factor costs more than it saves.
_FEW_ROWS = 1.5


def edge_correlations(shape: LatentShape, distances: GaussianDistances) -> Array:
    """Each node's correlation with its parent; a hidden node has the sign of its surrogate."""
    (u, v), rho = shape.links.T, np.zeros(shape.size)
    signs = distances.correlations(shape.surrogates[u], shape.surrogates[v])
    sizes = np.minimum(np.exp(-shape.lengths), NEARLY_ONE)
    rho[np.where(shape.forest.parents[u] == v, u, v)] = np.copysign(sizes, signs)
    return rho


class GaussianEM:
    """The parameters are ``atanh(rho)``, and means and log scales relative to the sample's.

    A step lets the hidden nodes' means and scales move, and then standardises them again.
    """

    def __init__(
        self,
        pairs: Correlations,
        distances: GaussianDistances,
        shape: LatentShape,
    ) -> None:
        hidden = shape.hidden_names(pairs.dataset.nodes)
        self._dataset, self._shape, self._hidden = pairs.dataset, shape, hidden
        self._rho = edge_correlations(shape, distances)
        scales = np.where(pairs.scales > 0, pairs.scales, np.spacing(np.abs(pairs.means) + 1))
        self._means = np.append(pairs.means, np.zeros(len(hidden)))
        self._scales = np.append(scales, np.ones(len(hidden)))
        self._varies = np.append(pairs.scales > 0, np.zeros(len(hidden), dtype=bool))
        if not self._dataset.has_gaps:
            self._roots = _correlation_root(pairs)

    def start(self) -> Array:
        return np.concatenate([np.arctanh(self._rho), np.zeros(2 * self._shape.size)])

    def model(self, parameters: Array) -> GaussianTree:
        angles, shifts, stretches = parameters.reshape(3, -1)
        return GaussianTree.from_arrays(
            self._dataset.nodes + self._hidden,
            self._shape.forest,
            _correlations(angles),
            self._means + shifts * self._scales,
            self._scales * np.exp(stretches),
            self._hidden,
        )

    def step(self, parameters: Array) -> tuple[float, Array]:
        angles, shifts, stretches = parameters.reshape(3, -1)
        if self._dataset.has_gaps:
            moments = self._from_rows(self.model(parameters))
        else:
            moments = self._from_roots(_correlations(angles))
        parents = self._shape.forest.parents
        log_likelihood, means, squares, products = moments
        scales = np.sqrt(np.maximum(squares - means**2, 1e-300))
        rho = np.where(parents < 0, 0, products - means * means[parents]) / scales / scales[parents]
        moved = shifts + means * np.exp(stretches), stretches + np.log(scales)
        free = self._varies & self._dataset.has_gaps
        angles = np.arctanh(rho.clip(-NEARLY_ONE, NEARLY_ONE))
        return log_likelihood, np.concatenate([angles, moved[0] * free, moved[1] * free])

    def log_likelihood(self, parameters: Array) -> float:
        return self.step(parameters)[0]

    def _from_roots(self, rho: Array) -> tuple[float, Array, Array, Array]:
        """The log-likelihood, and each node's mean, mean square and product with its parent."""
        forest, observed = self._shape.forest, self._shape.observed
        layout, left = (forest.order, forest.parents), (1 - rho) * (1 + rho)
        gains, kept, variances = _posterior_spreads(*layout, rho, left, observed)
        sums = np.zeros((3, len(forest)))
        for some in pieces(self._roots.shape[1], len(forest)):
            _add_root_moments(
                *layout, rho, left, gains, kept, self._roots, some.start, some.stop, sums
            )
        squares, products, residuals = sums
        squares += variances
        products += kept * rho * variances[forest.parents]
        # The density of all nodes at the hidden ones' posterior means, less the posterior's.
        spreads = np.log(left[:observed]).sum() - np.log(kept[observed:]).sum()
        mean_log = -(spreads + (residuals / left).sum()) / 2
        mean_log -= np.log(np.sqrt(2 * np.pi) * self._scales[:observed]).sum()
        return self._dataset.total * mean_log, np.zeros(len(forest)), squares, products

    def _from_rows(self, tree: GaussianTree) -> tuple[float, Array, Array, Array]:
        """The same where rows have gaps."""
        dataset, size = self._dataset, self._shape.size
        log_likelihood, sums = 0.0, np.zeros((3, size))
        for rows in pieces(dataset.rows, size, _CELLS_AT_ONCE):
            some = dataset.row_weights[rows]
            evidence = np.full((len(some), size), np.nan)
            evidence[:, : self._shape.observed] = dataset.values[rows]
            logs, means, variances, covariances = gaussian_posteriors(tree, evidence)
            products = covariances + means * means[:, tree.forest.parents]
            sums += [some @ means, some @ (variances + means**2), some @ products]
            log_likelihood += float(some @ logs)
        sums /= dataset.total
        return log_likelihood, sums[0], sums[1], sums[2]


def _correlations(angles: Array) -> Array:
    return np.tanh(angles).clip(-NEARLY_ONE, NEARLY_ONE)


def _correlation_root(pairs: Correlations) -> Array:
    """A matrix ``R`` with ``R R'`` the correlations, which are all that EM needs of full rows."""
    dataset, varies = pairs.dataset, pairs.scales > 0
    if dataset.rows <= _FEW_ROWS * len(varies):
        root = dataset.columns - pairs.means[:, None]
        root /= np.where(varies, pairs.scales, np.inf)[:, None]
        root *= np.sqrt(dataset.row_weights / dataset.total)
        return root
    root = _semidefinite_root(pairs.correlation_matrix())
    root[~varies] = 0
    return root


def _semidefinite_root(matrix: Array) -> Array:
    """Cholesky's factor, a block at a time so that Ctrl-C is heard, without dependent columns."""
    root, rank = np.zeros(matrix.shape), 0
    for block in pieces(len(matrix), 1, _ROOTS_AT_ONCE):
        done, panel = root[block.start :, :rank], matrix[block.start :, block].copy()
        width = panel.shape[1]
        for some in pieces(len(panel), width * rank, PRODUCTS_AT_ONCE):
            panel[some] -= done[some] @ done[:width].T
        if panel.diagonal().max() > _LOST_VARIANCE:  # LAPACK takes any positive first pivot.
            factor, pivots, new, _ = dpstrf(panel[:width], _LOST_VARIANCE, lower=True)
            independent = panel[:, pivots[:new] - 1].T
            solved = solve_triangular(
                factor[:new, :new], independent, lower=True, check_finite=False
            )
            root[block.start :, rank : rank + new] = solved.T
            rank += new
    return np.ascontiguousarray(root[:, :rank])


@kernel
def _posterior_spreads(
    order: Array, parents: Array, rho: Array, unexplained: Array, observed: int
) -> tuple[Array, Array, Array]:
    """What all full rows share.

    That is each node's gain towards its parent, the share of its parent's prediction that it
    keeps, and its posterior variance.
    """
    precisions, gains = np.zeros(len(rho)), np.zeros(len(rho))
    kept, variances = np.zeros(len(rho)), np.zeros(len(rho))
    for step in range(len(rho) - 1, -1, -1):
        node = order[step]
        if node < observed:
            gains[node] = rho[node] / unexplained[node]
        else:
            kept[node] = 1 / (1 + precisions[node] * unexplained[node])
            gains[node] = rho[node] * kept[node]
        if parents[node] >= observed:
            certainty = 1.0 if node < observed else precisions[node]
            precisions[parents[node]] += gains[node] * rho[node] * certainty
    for node in order:
        inherited = (kept[node] * rho[node]) ** 2 * variances[parents[node]]
        variances[node] = kept[node] * unexplained[node] + inherited
    return gains, kept, variances


@reordering_kernel
def _add_root_moments(
    order: Array,
    parents: Array,
    rho: Array,
    unexplained: Array,
    gains: Array,
    kept: Array,
    roots: Array,
    first: int,
    stop: int,
    sums: Array,
) -> None:
    """Add three sums over some columns of ``roots``, of each node's posterior mean.

    They are its square, its product with its parent's, and its squared error of prediction.
    """
    size, observed = len(rho), len(roots)
    squares, products, residuals = sums[0], sums[1], sums[2]
    means = np.empty((size - observed, _ROOTS_AT_ONCE))
    for start in range(first, stop, _ROOTS_AT_ONCE):
        width = min(_ROOTS_AT_ONCE, stop - start)
        means[:] = 0.0
        for step in range(size - 1, -1, -1):
            node = order[step]
            if parents[node] >= observed:
                own = roots[node, start:] if node < observed else means[node - observed]
                above, gain = means[parents[node] - observed], gains[node]
                for k in range(width):
                    above[k] += gain * own[k]
        for node in order:
            parent = max(parents[node], 0)  # A root has rho = 0, so any node can stand in.
            own = roots[node, start:] if node < observed else means[node - observed]
            above = roots[parent, start:] if parent < observed else means[parent - observed]
            slope, square, product, residual = rho[node], 0.0, 0.0, 0.0
            if node >= observed:
                inherited, gathered = kept[node] * slope, kept[node] * unexplained[node]
                for k in range(width):
                    own[k] = inherited * above[k] + gathered * own[k]
            for k in range(width):
                square += own[k] * own[k]
                product += own[k] * above[k]
                residual += (own[k] - slope * above[k]) ** 2
            squares[node] += square
            products[node] += product
            residuals[node] += residual
