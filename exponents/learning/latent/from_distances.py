"""Information distances as a matrix, and the latent tree of such a matrix."""

import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from exponents.data.labels import Node, distinct
from exponents.data.reader import Dataset, read_data
from exponents.formulas.arithmetic import Array
from exponents.learning.latent.discrete_distances import (
    distance_matrix,
    fewest_states,
    table_distances,
)
from exponents.learning.latent.distances import GaussianDistances, gaussian_distances, unmet_pairs
from exponents.learning.latent.gaussian_em import edge_correlations
from exponents.learning.latent.joining import RESOLUTION
from exponents.learning.latent.options import Options
from exponents.learning.latent.structure import learn_shape
from exponents.learning.pairs import pair_statistics
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.model import DiscreteModel, Model
from exponents.runtime.checks import MAX_DENSE_NODES, MAX_STATES, whole_number, within_limit
from exponents.runtime.kernels import kernel


def information_distances(
    source: Any, *, hidden_states: int | None = None, **reading: Any
) -> Array:
    """The matrix of information distances between the observed nodes of a model or of data.

    A distance is ``-log |rho|``, or ``-log(|det P_uv| / sqrt(det diag P_u * det diag P_v))``,
    and it adds along the paths of a tree. It is infinite for independent nodes, and NaN for
    columns that gaps never leave together. Where alphabets differ, the smallest says how many
    singular values stand in for the determinant.

    Parameters
    ----------
    source : Model, data frame or 2-D array
    hidden_states : int, optional
        For discrete data, use no more singular values than this. A model's hidden nodes count
        among its alphabets.
    **reading
        For data, the options of `chow_liu` that say how to read them.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.information_distances(ex.GaussianTree.chain([0.5, -0.5])).round(3)
    array([[0.   , 0.693, 1.386],
           [0.693, 0.   , 0.693],
           [1.386, 0.693, 0.   ]])
    """
    options = Options(hidden_states=hidden_states)
    source = source if isinstance(source, Model) else read_data(source, **reading)
    if source.family == "gaussian":
        options.refuse_discrete_only()
    most = options.hidden_states or MAX_STATES
    if isinstance(source, Dataset):
        return _of_data(source, most)
    if reading:
        raise TypeError(f"{min(reading)} says how to read data, but the source is a model")
    within_limit(len(source.observed), MAX_DENSE_NODES, "nodes for a matrix of distances")
    source.require_numeric("a matrix of distances")
    positions = source.positions(source.observed)
    if not isinstance(source, DiscreteModel):
        return gaussian_distances(source.joint_at(positions))
    sizes, states = source.sizes[positions], min(most, fewest_states(source.sizes))
    matrix, width = np.zeros((len(sizes), len(sizes))), max(2, sizes.max())
    for u, v in itertools.combinations(range(len(sizes)), 2):
        table = np.zeros((1, width, width))
        table[0, : sizes[u], : sizes[v]] = source.joint_at([positions[u], positions[v]])
        matrix[u, v] = matrix[v, u] = table_distances(table, states)[0]
    return matrix


def _of_data(dataset: Dataset, most_states: int) -> Array:
    within_limit(len(dataset.nodes), MAX_DENSE_NODES, "columns for a matrix of distances")
    pairs = pair_statistics(dataset)
    if dataset.family == "gaussian":
        return gaussian_distances(pairs.correlation_matrix())
    fewest = fewest_states(np.where(dataset.constant, 1, dataset.sizes))
    matrix = distance_matrix(pairs, min(most_states, fewest))
    u, v = unmet_pairs(dataset).T
    matrix[u, v] = matrix[v, u] = np.nan
    return matrix


def tree_from_distances(
    distances: Any,
    *,
    method: str = "clnj",
    n: int | None = None,
    shortest: float | None = None,
    nodes: Iterable[Node] | None = None,
) -> GaussianTree:
    """The minimal latent tree with these information distances.

    Distances that no tree has give a tree near them: a branch of negative length is contracted.

    Parameters
    ----------
    distances : array_like
        A symmetric matrix, infinite between independent groups. A data frame names the nodes.
    method, shortest
        As in `latent_tree`.
    n : int, optional
        The number of Gaussian rows that the distances come from. By default they are exact.
    nodes : sequence, optional

    Returns
    -------
    GaussianTree
        Each edge's correlation is ``exp(-length)``.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.tree_from_distances([[0, 3, 4], [3, 0, 5], [4, 5, 0]], nodes="abc").edges
    (('a', 'h1'), ('b', 'h1'), ('c', 'h1'))
    """
    Options(method, shortest=shortest)
    matrix = np.ascontiguousarray(distances, dtype=float)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise ValueError(f"distances must be a square matrix, not shape {matrix.shape}")
    within_limit(len(matrix), MAX_DENSE_NODES, "nodes for a latent tree")
    nodes = getattr(distances, "columns", range(len(matrix))) if nodes is None else nodes
    if len(labels := distinct(nodes, "node")) != len(matrix):
        raise ValueError(f"nodes names {len(labels)} nodes, but the matrix has {len(matrix)}")
    u, v = _first_fault(matrix)
    if u >= 0:
        raise ValueError(
            "distances must be symmetric, not negative, and 0 on the diagonal, but nodes "
            f"{labels[u]!r} and {labels[v]!r} have {matrix[u, v]} and {matrix[v, u]}"
        )
    if n is None:
        _require_whole_groups(matrix, labels)
    known = GaussianDistances(matrix, math.inf if n is None else whole_number(n, "n"))
    shape = learn_shape(known, method, shortest)[0]
    hidden, ones = shape.hidden_names(labels), np.ones(shape.size)
    rho = edge_correlations(shape, known)
    return GaussianTree.from_arrays(labels + hidden, shape.forest, rho, ones * 0, ones, hidden)


@kernel
def _first_fault(matrix: Array) -> tuple[int, int]:
    for block in range(0, len(matrix), 64):  # Columns are read in blocks that stay in the cache.
        for u in range(block, len(matrix)):
            for v in range(block, min(block + 64, u + 1)):
                one, other = matrix[u, v], matrix[v, u] if u != v else 0.0
                if not (one >= -RESOLUTION and (one == other or abs(one - other) <= RESOLUTION)):
                    return v, u
    return -1, -1


def _require_whole_groups(matrix: Array, labels: tuple[Node, ...]) -> None:
    """In a forest, finite distances are those within one tree."""
    if matrix.max() < math.inf:
        return
    finite = matrix < math.inf
    groups = finite.argmax(1)
    for u, v in np.argwhere(finite != (groups[:, None] == groups))[:1]:
        others = np.flatnonzero(finite[u] != finite[v])
        u, v = (u, v) if not finite[u, v] else (u if finite[v, others[0]] else v, others[0])
        raise ValueError(
            f"nodes {labels[u]!r} and {labels[v]!r} are infinitely far apart (correlation 0), yet "
            "both depend on a third, which no tree allows; give n if the distances are estimates"
        )
