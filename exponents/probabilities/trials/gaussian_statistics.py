"""The sample correlations of a Gaussian sample, drawn in a time that does not depend on ``n``.

The scatter matrix of ``n`` centred rows is Wishart with ``n - 1`` degrees of freedom. Bartlett's
decomposition gives it as ``R R'``, where ``R`` has one row a node and at most ``d`` columns.
"""

from typing import Any

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.gaussian_tree import GaussianTree
from exponents.probabilities.trials.variates import standard_gammas, standard_normals
from exponents.runtime.checks import within_limit
from exponents.runtime.kernels import kernel, reordering_kernel
from exponents.runtime.random_bits import fresh_seed, random_word

MOST_SAMPLES = 10**18
MOST_NODES = 5000
_LEAST_UNEXPLAINED = 1e-13
# Smaller batches hold the GIL too often; larger ones get fresh pages from the system each time.
_BATCH_CELLS = 2**16


class GaussianStatistics:
    """Draws the keys of all pairs among ``positions``, in the order of `judge`.

    A key is the bits of a squared correlation or, with ``raw_products``, of a squared sum of
    products of the standardised values.
    """

    def __init__(self, model: Any, positions: Array, n: int, raw_products: bool = False) -> None:
        if n < 3 and not raw_products:
            raise ValueError(
                f"n must be at least 3 for a Gaussian model, not {n}: two samples make every "
                "correlation 1 or -1"
            )
        size = len(positions)
        within_limit(n, MOST_SAMPLES, "samples in a Gaussian trial")
        within_limit(size, MOST_NODES, "nodes to simulate")
        self.model, self.positions, self.raw_products = model, positions, raw_products
        self.n, self.freedom = n, n if raw_products else n - 1
        self.seconds = 1e-7 + 3e-9 * size**2 + 3e-11 * size**2 * min(size, n)
        self.batch = max(1, _BATCH_CELLS // (size * min(size, n)))
        self._parents, self._steps = _independent(size)
        self._factor = None
        if isinstance(model, GaussianTree) and np.array_equal(positions, model.forest.order):
            self._parents = np.argsort(positions)[np.maximum(model.forest.parents[positions], 0)]
            self._steps = np.column_stack([model.rho.floats, np.sqrt(model.unexplained)])[positions]
            least = self._steps[:, 1].min() ** 2
        else:
            variances, axes = np.linalg.eigh(model.joint_at(positions.tolist()))
            least = variances[0]
            self._factor = np.linalg.qr((axes * np.sqrt(np.abs(variances))).T).R.T
        if least < _LEAST_UNEXPLAINED:
            raise ValueError(
                f"a correlation is within {_LEAST_UNEXPLAINED:g} of 1 or -1, too close for floats "
                "to rank sample correlations; error_exponent has no such limit"
            )

    def key(self, nats: Array) -> Array:
        """The least key of a pair with this much information."""
        return np.abs(np.expm1(-2 * nats)).view(np.int64)

    def keys(self, rng: np.random.Generator, trials: int, stop: Array) -> Array:
        return self._keys(self._roots(rng, trials, 0), True, stop)

    def keys_given(
        self, rng: np.random.Generator, places: Array, roots: Array, stop: Array
    ) -> Array:
        """Keys of samples whose scatter over the nodes ``places[i]`` is ``roots[i] roots[i]'``.

        Other nodes keep their residuals from a regression on these. A place of -1 is padding.
        """
        given = places.shape[1]
        whole, real = self._roots(rng, len(places), given), places >= 0
        shifts = -np.take_along_axis(whole, places[..., None], axis=1)
        shifts[..., :given] += roots
        columns = self.model.joint_at(self.positions.tolist())[places] * real[..., None]
        among = np.take_along_axis(columns, places[:, None], axis=2)
        among = np.where(real[:, None] & real[..., None], among, np.eye(given))
        whole += np.linalg.solve(among, columns).transpose(0, 2, 1) @ shifts
        return self._keys(whole, False, stop)

    def _roots(self, rng: np.random.Generator, trials: int, whole_columns: int) -> Array:
        layout = self._parents, self._steps, self.freedom, whole_columns
        roots = _draw_roots(*layout, trials, fresh_seed(rng), rng)
        return roots if self._factor is None else self._factor @ roots

    def _keys(self, roots: Array, triangular: bool, stop: Array) -> Array:
        return _squared_products(roots, triangular, not self.raw_products, stop).view(np.int64)


def white_roots(rng: np.random.Generator, trials: int, size: int, freedom: int) -> Array:
    """Roots of the scatter matrices of ``size <= freedom`` independent standard normals."""
    return _draw_roots(*_independent(size), freedom, 0, trials, fresh_seed(rng), rng)


def _independent(size: int) -> tuple[Array, Array]:
    return np.zeros(size, dtype=np.int64), np.tile([0.0, 1.0], (size, 1))


@kernel
def _draw_roots(
    parents: Array,
    steps: Array,
    freedom: int,
    whole_columns: int,
    trials: int,
    seed: np.uint64,
    rng: np.random.Generator,
) -> Array:
    """Bartlett's factor, after some columns of plain normals, passed down a tree.

    ``steps`` holds each node's correlation with its parent and the size of its own noise.
    """
    size, entries, used = len(parents), 0, 0
    width = min(size + whole_columns, freedom)
    for node in range(size):
        entries += min(whole_columns + node + 1, width)
    normals = standard_normals(trials * entries, random_word(seed, size), rng)
    roots = np.zeros((trials, size, width))
    for node in range(size):
        parent, rho, spread = np.uint64(parents[node]), steps[node, 0], steps[node, 1]
        diagonal = whole_columns + node
        below = min(diagonal, width)
        for trial in range(trials):
            for column in range(below):
                noise = spread * normals[np.uint64(used + column)]
                roots[trial, node, column] = rho * roots[trial, parent, column] + noise
            used += below
        if diagonal < width:
            halves = normals[used : used + trials]
            standard_gammas((freedom - diagonal) / 2, halves, random_word(seed, node), rng)
            for trial in range(trials):
                roots[trial, node, diagonal] = spread * np.sqrt(2 * halves[trial])
            used += trials
    return roots


@reordering_kernel
def _squared_products(roots: Array, triangular: bool, normalise: bool, stop: Array) -> Array:
    trials, size, width = roots.shape
    products, scales = np.zeros((trials, size * (size - 1) // 2)), np.ones(size)
    for trial in range(trials):
        for node in range(size):
            if stop[0]:
                return products
            first = node * (node - 1) // 2
            for other in range(node, -1, -1):
                total = 0.0
                for column in range(min(other + 1, width) if triangular else width):
                    total += roots[trial, node, column] * roots[trial, np.uint64(other), column]
                if other < node:
                    total *= total * scales[node] * scales[np.uint64(other)]
                    products[trial, np.uint64(first + other)] = total
                elif normalise:
                    scales[node] = 1 / total
    return products
