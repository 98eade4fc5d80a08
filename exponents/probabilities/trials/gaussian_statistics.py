"""The scatter matrix of a Gaussian sample, drawn in a time that does not depend on ``n``."""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.model import GaussianModel
from exponents.probabilities.trials.random_words import fresh_streams
from exponents.probabilities.trials.rankings import RankedPairs, ScatterRanking
from exponents.probabilities.trials.scatter import (
    LANES,
    MOST_NODES_IN_LANES,
    Scatter,
    fill_roots,
    fill_scatter,
    scatter_of,
)
from exponents.probabilities.trials.variates import chi_laws
from exponents.runtime.checks import within_limit

MOST_SAMPLES = 10**18
MOST_NODES = 5000
# With less of a node's variance left, rounding would decide between sample correlations.
_LEAST_UNEXPLAINED = 1e-13
# Smaller batches hold the GIL too often, and larger ones leave the cache.
_BATCH_CELLS, _MOST_TRIALS, _FEW_LANES = 2**17, 2**12, 32
# Measured costs of a trial, of an entry of its scatter matrix, and of a product within that.
_TRIAL_SECONDS, _ENTRY_SECONDS, _PRODUCT_SECONDS = 2e-8, 1.2e-9, 2e-11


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
        self._parents, self._steps = independent_nodes(size)
        self._factor = None
        tree = None if model.markov_tree is None else model.as_gaussian_tree()
        if tree is not None and np.array_equal(positions, tree.forest.order):
            self._parents, self._steps = tree_steps(tree)
            _require_unexplained(self._steps[:, 1].min() ** 2)
        else:
            self._factor = checked_factor(model.joint_at(positions.tolist()))
        self.batch = max(1, _BATCH_CELLS // size**2)
        if size <= MOST_NODES_IN_LANES:
            # A tree's roots are never held for the whole batch, which may then be larger.
            most = min(self.batch * (3 if self._factor is None else 1), _MOST_TRIALS)
            unit = LANES if most >= LANES else _FEW_LANES
            self.batch = max(1, most // unit) * unit

    def ranked(self, rng: np.random.Generator, trials: int, stop: Array) -> RankedPairs:
        if self._factor is not None or trials <= LANES:
            return self.ranking.rank(scatter_of(self._roots(rng, trials, 0), triangular=True))
        size = len(self.positions)
        entries = np.empty((size * (size + 1) // 2, trials))
        roots = np.zeros((size, min(size, self.freedom), LANES))
        laws = chi_laws(np.full(LANES, self.freedom), 0, size)
        fill_scatter(entries, roots, self._parents, self._steps, laws, fresh_streams(rng))
        return self.ranking.rank(Scatter.split(entries, size))

    def ranked_given(
        self, rng: np.random.Generator, places: Array, given: Array, stop: Array
    ) -> RankedPairs:
        """Rank samples whose scatter over the nodes ``places[i]`` has the root ``given[i]``.

        Other nodes keep their residuals from a regression on these. A place of -1 is padding.
        """
        size = places.shape[1]
        whole, real = self._roots(rng, len(places), size).transpose(2, 0, 1), places >= 0
        shifts = -np.take_along_axis(whole, places[..., None], axis=1)
        shifts[..., :size] += given
        columns = self.model.joint_at(self.positions.tolist())[places] * real[..., None]
        among = np.take_along_axis(columns, places[:, None], axis=2)
        among = np.where(real[:, None] & real[..., None], among, np.eye(size))
        whole += np.linalg.solve(among, columns).transpose(0, 2, 1) @ shifts
        return self.ranking.rank(scatter_of(whole.transpose(1, 2, 0)))

    def _roots(self, rng: np.random.Generator, trials: int, whole_columns: int) -> Array:
        roots = _tree_roots(self._parents, self._steps, self.freedom, whole_columns, trials, rng)
        if self._factor is None:
            return roots
        return (self._factor @ roots.reshape(len(roots), -1)).reshape(roots.shape)


def checked_factor(correlations: Array) -> Array:
    """Cholesky's factor of a correlation matrix that is not too close to singular."""
    try:
        factor = np.linalg.cholesky(correlations)
    except np.linalg.LinAlgError:
        factor = np.zeros((1, 1))
    _require_unexplained(factor.diagonal().min() ** 2)
    return factor


def _require_unexplained(least: float) -> None:
    if least < _LEAST_UNEXPLAINED:
        raise ValueError(
            f"a correlation is within {_LEAST_UNEXPLAINED:g} of 1 or -1, too close for floats "
            "to rank sample correlations; error_exponent has no such limit"
        )


def white_roots(rng: np.random.Generator, trials: int, size: int, freedom: int) -> Array:
    """For each trial, a root of the scatter of ``size <= freedom`` independent standard normals."""
    return _tree_roots(*independent_nodes(size), freedom, 0, trials, rng).transpose(2, 0, 1).copy()


def tree_steps(tree: GaussianTree) -> tuple[Array, Array]:
    """The parents and steps of `fill_roots`, for the nodes in the forest's order."""
    order = tree.forest.order
    parents = np.argsort(order)[np.maximum(tree.forest.parents[order], 0)]
    return parents, np.column_stack([tree.rho.floats, np.sqrt(tree.unexplained)])[order]


def independent_nodes(size: int) -> tuple[Array, Array]:
    """The parents and steps of `fill_roots` for nodes with no edges."""
    return np.zeros(size, dtype=np.int64), np.tile([0.0, 1.0], (size, 1))


def _tree_roots(
    parents: Array, steps: Array, freedom: int, whole: int, trials: int, rng: np.random.Generator
) -> Array:
    roots = np.zeros((len(parents), min(len(parents) + whole, freedom), trials))
    laws = chi_laws(np.full(trials, freedom), whole, len(parents))
    fill_roots(roots, parents, steps, laws, whole, fresh_streams(rng))
    return roots
