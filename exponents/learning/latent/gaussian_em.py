"""The parameters of a Gaussian latent tree."""

import numpy as np
from scipy.linalg.lapack import dpstrf

from exponents.formulas.arithmetic import Array
from exponents.learning.correlations import NEARLY_ONE, Correlations
from exponents.learning.latent.distances import GaussianDistances
from exponents.learning.latent.shape import Shape
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.inference import gaussian_posteriors
from exponents.runtime.kernels import reordering_kernel

_CELLS_AT_ONCE = 2**20


def edge_correlations(shape: Shape, distances: GaussianDistances) -> Array:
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
        shape: Shape,
    ) -> None:
        hidden = shape.hidden_names(pairs.dataset.nodes)
        self._dataset, self._shape, self._hidden = pairs.dataset, shape, hidden
        self._rho = edge_correlations(shape, distances)
        scales = np.where(pairs.scales > 0, pairs.scales, np.spacing(np.abs(pairs.means) + 1))
        self._means = np.append(pairs.means, np.zeros(len(hidden)))
        self._scales = np.append(scales, np.ones(len(hidden)))
        self._varies = np.append(pairs.scales > 0, np.zeros(len(hidden), dtype=bool))
        if not self._dataset.has_gaps:
            # Full rows count only through their correlations, so a root of these stands for them.
            factor, pivots, rank, _ = dpstrf(distances.signed, lower=True)
            self._roots = np.zeros((shape.size, rank))
            self._roots[pivots - 1] = np.tril(factor[:, :rank])
            self._roots[: shape.observed] *= self._varies[: shape.observed, None]

    def start(self) -> Array:
        return np.concatenate([np.arctanh(self._rho), np.zeros(2 * self._shape.size)])

    def model(self, parameters: Array) -> GaussianTree:
        angles, shifts, stretches = parameters.reshape(3, -1)
        return GaussianTree.from_arrays(
            self._dataset.nodes + self._hidden,
            self._shape.forest,
            np.tanh(angles).clip(-NEARLY_ONE, NEARLY_ONE),
            self._means + shifts * self._scales,
            self._scales * np.exp(stretches),
            self._hidden,
        )

    def step(self, parameters: Array) -> tuple[float, Array]:
        tree, parents = self.model(parameters), self._shape.forest.parents
        moments = self._from_rows(tree) if self._dataset.has_gaps else self._from_roots(tree)
        height, means, squares, products = moments
        scales = np.sqrt(np.maximum(squares - means**2, 1e-300))
        rho = np.where(parents < 0, 0, products - means * means[parents]) / scales / scales[parents]
        _, shifts, stretches = parameters.reshape(3, -1)
        moved = shifts + means * np.exp(stretches), stretches + np.log(scales)
        free = self._varies & self._dataset.has_gaps
        angles = np.arctanh(rho.clip(-NEARLY_ONE, NEARLY_ONE))
        return height, np.concatenate([angles, moved[0] * free, moved[1] * free])

    def log_likelihood(self, parameters: Array) -> float:
        return self.step(parameters)[0]

    def _from_roots(self, tree: GaussianTree) -> tuple[float, Array, Array, Array]:
        """The log-likelihood, and each node's mean, mean square and product with its parent."""
        forest, observed = tree.forest, self._shape.observed
        mean_log, squares, products = _root_moments(
            forest.order, forest.parents, tree.rho.floats, tree.unexplained, observed, self._roots
        )
        mean_log -= np.log(np.sqrt(2 * np.pi) * self._scales[:observed]).sum()
        return self._dataset.total * mean_log, np.zeros(len(forest)), squares, products

    def _from_rows(self, tree: GaussianTree) -> tuple[float, Array, Array, Array]:
        """The same where rows have gaps."""
        dataset, size = self._dataset, self._shape.size
        weights = np.ones(dataset.rows) if dataset.weights is None else dataset.weights
        height, sums, step = 0.0, np.zeros((3, size)), max(1, _CELLS_AT_ONCE // size)
        for start in range(0, dataset.rows, step):
            some = weights[start : start + step]
            evidence = np.full((len(some), size), np.nan)
            evidence[:, : self._shape.observed] = dataset.values[start : start + step]
            logs, means, variances, covariances = gaussian_posteriors(tree, evidence)
            products = covariances + means * means[:, tree.forest.parents]
            sums += [some @ means, some @ (variances + means**2), some @ products]
            height += some @ logs
        return height, *(sums / dataset.total)


@reordering_kernel
def _root_moments(
    order: Array, parents: Array, rho: Array, unexplained: Array, observed: int, means: Array
) -> tuple[float, Array, Array]:
    """One E step for full rows, which share their posterior variances.

    The observed rows of ``means`` hold a root of the correlation matrix, and the hidden ones get
    their posterior means. The mean log-likelihood is that of all nodes at those means, less the
    posterior's, and leaves out the constant.
    """
    size, width = means.shape
    precisions, variances = np.zeros(size), np.zeros(size)
    squares, products, mean_log = np.zeros(size), np.zeros(size), 0.0
    means[observed:] = 0.0
    for step in range(size - 1, -1, -1):
        node = order[step]
        if parents[node] >= observed:
            own, above, left = means[node], means[parents[node]], unexplained[node]
            gain = rho[node] / (left if node < observed else 1 + precisions[node] * left)
            precisions[parents[node]] += (
                gain * rho[node] * (1 if node < observed else precisions[node])
            )
            for k in range(width):
                above[k] += gain * own[k]
    for node in order:
        parent = max(parents[node], 0)  # A root has rho = 0, so any node can stand in.
        own, above, left, slope = means[node], means[parent], unexplained[node], rho[node]
        if node >= observed:
            kept = 1 / (1 + precisions[node] * left)
            for k in range(width):
                own[k] = kept * (slope * above[k] + left * own[k])
            variances[node] = kept * left + (kept * slope) ** 2 * variances[parent]
            products[node] = kept * slope * variances[parent]
            mean_log += np.log(kept * left) / 2
        square = product = residual = 0.0
        for k in range(width):
            square += own[k] * own[k]
            product += own[k] * above[k]
            residual += (own[k] - slope * above[k]) ** 2
        squares[node], products[node] = square + variances[node], product + products[node]
        mean_log -= (np.log(left) + residual / left) / 2
    return mean_log, squares, products
