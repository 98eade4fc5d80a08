"""The sample correlations of a Gaussian sample, drawn in a time that does not depend on ``n``.

The scatter matrix of ``n`` centred rows is Wishart with ``n - 1`` degrees of freedom. Bartlett's
decomposition gives it as ``R R'``, where ``R`` has one row a node and at most ``d`` columns.
"""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.model import GaussianModel
from exponents.probabilities.trials.rankings import RankedPairs, ScatterRanking
from exponents.probabilities.trials.variates import standard_gammas, standard_normals
from exponents.runtime.checks import within_limit
from exponents.runtime.kernels import kernel
from exponents.runtime.random_bits import fresh_seed, random_word

MOST_SAMPLES = 10**18
MOST_NODES = 5000
# With less of a node's variance left, rounding would decide between sample correlations.
_LEAST_UNEXPLAINED = 1e-13
# Smaller batches hold the GIL too often; larger ones get fresh pages from the system each time.
_BATCH_CELLS = 2**16
# Measured costs of a trial, of an entry of its scatter matrix, and of a product within that.
_TRIAL_SECONDS, _ENTRY_SECONDS, _PRODUCT_SECONDS = 1e-7, 3e-9, 3e-11


class GaussianStatistics:
    """Draws the scatter matrix of ``positions``, and ranks pairs in the order of `verdicts`."""

    def __init__(
        self, model: GaussianModel, positions: Array, n: int, ranking: ScatterRanking
    ) -> None:
        if n < 3 and ranking.centred:
            raise ValueError(
                f"n must be at least 3 for a Gaussian model, not {n}: two samples make every "
                "correlation 1 or -1"
            )
        size = len(positions)
        within_limit(n, MOST_SAMPLES, "samples in a Gaussian trial")
        within_limit(size, MOST_NODES, "nodes to simulate")
        self.model, self.positions, self.ranking = model, positions, ranking
        self.n, self.freedom = n, n - 1 if ranking.centred else n
        self.seconds = _TRIAL_SECONDS + size**2 * (_ENTRY_SECONDS + _PRODUCT_SECONDS * min(size, n))
        self.batch = max(1, _BATCH_CELLS // (size * min(size, n)))
        self._parents, self._steps = _independent(size)
        self._factor = None
        tree = None if model.markov_tree is None else model.as_gaussian_tree()
        if tree is not None and np.array_equal(positions, tree.forest.order):
            self._parents = np.argsort(positions)[np.maximum(tree.forest.parents[positions], 0)]
            self._steps = np.column_stack([tree.rho.floats, np.sqrt(tree.unexplained)])[positions]
            least = self._steps[:, 1].min() ** 2
        else:
            try:
                self._factor = np.linalg.cholesky(model.joint_at(positions.tolist()))
                least = self._factor.diagonal().min() ** 2
            except np.linalg.LinAlgError:
                least = 0.0
        if least < _LEAST_UNEXPLAINED:
            raise ValueError(
                f"a correlation is within {_LEAST_UNEXPLAINED:g} of 1 or -1, too close for floats "
                "to rank sample correlations; error_exponent has no such limit"
            )

    def ranked(self, rng: np.random.Generator, trials: int, stop: Array) -> RankedPairs:
        return self.ranking.rank(self._roots(rng, trials, 0), True, stop)

    def ranked_given(
        self, rng: np.random.Generator, places: Array, given: Array, stop: Array
    ) -> RankedPairs:
        """Rank samples whose scatter over the nodes ``places[i]`` has the root ``given[i]``.

        Other nodes keep their residuals from a regression on these. A place of -1 is padding.
        """
        size = places.shape[1]
        whole, real = self._roots(rng, len(places), size), places >= 0
        shifts = -np.take_along_axis(whole, places[..., None], axis=1)
        shifts[..., :size] += given
        columns = self.model.joint_at(self.positions.tolist())[places] * real[..., None]
        among = np.take_along_axis(columns, places[:, None], axis=2)
        among = np.where(real[:, None] & real[..., None], among, np.eye(size))
        whole += np.linalg.solve(among, columns).transpose(0, 2, 1) @ shifts
        return self.ranking.rank(whole, False, stop)

    def _roots(self, rng: np.random.Generator, trials: int, whole_columns: int) -> Array:
        layout = self._parents, self._steps, self.freedom, whole_columns
        roots = _draw_roots(*layout, trials, fresh_seed(rng), rng)
        return roots if self._factor is None else self._factor @ roots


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
