"""The information distances of a model.

On a tree they are summed along paths, so that no product of correlations underflows. Otherwise
they come from each pair's joint distribution.
"""

import itertools
import math

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar, precise
from exponents.formulas.precision import FIRST_DIGITS, precisions
from exponents.formulas.resolution import least_resolved
from exponents.learning.latent.discrete_distances import fewest_states, table_distances
from exponents.learning.latent.distances import gaussian_distances
from exponents.models.forest import Forest
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.model import DiscreteModel, Model

# Between these sizes the logarithm of a float correlation keeps ten digits.
_PLAIN_CORRELATIONS = 1e-300, 1 - 1e-5


def model_distances(model: Model, most_states: int) -> Array:
    """The matrix over the observed nodes, from at most ``most_states`` singular values."""
    positions, model = np.array(model.positions(model.observed)), model.simplest()
    if model.is_gaussian:
        if (latent := model.latent_form()) is None:
            return gaussian_distances(model.joint_at(positions.tolist()))
        tree = latent[0].as_gaussian_tree()
        return _path_sums(tree.forest, _gaussian_lengths(tree), positions + latent[1])
    discrete = model.as_discrete()
    states = min(most_states, fewest_states(discrete.sizes))
    if (markov := model.markov_tree) is not None and (discrete.sizes == states).all():
        lengths = np.zeros(len(model.nodes))
        lengths[markov.forest.children] = [
            _distance(discrete, u, v, states) for u, v in model.links
        ]
        return _path_sums(markov.forest, lengths, positions)
    matrix = np.zeros((len(positions), len(positions)))
    for u, v in itertools.combinations(range(len(positions)), 2):
        matrix[u, v] = matrix[v, u] = _distance(discrete, positions[u], positions[v], states)
    return matrix


def _gaussian_lengths(tree: GaussianTree) -> Array:
    """The length of the edge above each node."""
    sizes, (least, most) = np.abs(tree.rho.floats), _PLAIN_CORRELATIONS
    lengths = gaussian_distances(sizes)
    near_one, tiny = sizes > most, np.flatnonzero((sizes < least) & (tree.forest.parents >= 0))
    lengths[near_one] = -np.log1p(-tree.unexplained[near_one]) / 2
    if len(tiny):
        xp = precise(FIRST_DIGITS)
        lengths[tiny] = -xp.log(np.abs(tree.rho[tiny].values(xp)))
    return lengths


def _path_sums(forest: Forest, lengths: Array, positions: Array) -> Array:
    """The summed ``lengths`` between nodes; infinite between trees."""
    parents, rows = forest.parents.tolist(), np.empty((len(forest), len(positions)))
    # First each node's distance to the positions below it, and then to the rest through its parent.
    rows[:] = np.inf
    rows[positions, np.arange(len(positions))] = 0
    children = [node for node in forest.order.tolist() if parents[node] >= 0]
    for node in reversed(children):
        np.minimum(rows[parents[node]], rows[node] + lengths[node], out=rows[parents[node]])
    for node in children:
        np.minimum(rows[node], rows[parents[node]] + lengths[node], out=rows[node])
    matrix = rows[positions]
    return np.minimum(matrix, matrix.T)  # The two orders of a sum round differently.


def _distance(model: DiscreteModel, u: int, v: int, states: int) -> float:
    height, width = model.sizes[[u, v]]
    if height == width == 2:
        return _binary_distance(model, [int(u), int(v)])
    table = np.zeros((1, *[max(2, height, width, states)] * 2))
    table[0, :height, :width] = model.joint_at([int(u), int(v)])
    return table_distances(table, states)[0]


def _binary_distance(model: DiscreteModel, pair: list[int]) -> float:
    """``-log |rho|``, in as many digits as a correlation near 0 or 1 needs."""
    for xp in precisions():
        size, least = _binary_correlation(model.joint_at(pair, xp), xp), least_resolved(xp)
        if least <= size <= 1 - least:
            break
        if xp is np and size < least and model.information_order.vanishes(pair):
            return math.inf
    return abs(float(xp.log(size))) if size >= least else math.inf


def _binary_correlation(table: Array, xp: Namespace) -> Scalar:
    spread = xp.sqrt(table.sum(0)).prod() * xp.sqrt(table.sum(1)).prod()
    return abs(table[0, 0] * table[1, 1] - table[0, 1] * table[1, 0]) / spread if spread else 0
