"""Information distances as a matrix, and the latent tree of such a matrix."""

import math
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from exponents.data.cells import TableLike, require_few_cells
from exponents.data.dataset import Dataset
from exponents.data.labels import Node, distinct
from exponents.data.pieces import pieces
from exponents.data.reader import read_data
from exponents.formulas.arithmetic import Array, precise
from exponents.learning.correlations import Correlations
from exponents.learning.latent.discrete_distances import distance_matrix, fewest_states
from exponents.learning.latent.distances import GaussianDistances, gaussian_distances, unmet_pairs
from exponents.learning.latent.gaussian_em import edge_correlations
from exponents.learning.latent.joining import RESOLUTION
from exponents.learning.latent.model_distances import model_distances
from exponents.learning.latent.options import LatentOptions
from exponents.learning.latent.shape import LatentShape
from exponents.learning.latent.structure import learn_shape
from exponents.learning.pairs import pair_statistics
from exponents.models.gaussian_tree import GaussianTree
from exponents.models.model import Model, checked_model
from exponents.runtime.checks import MAX_DENSE_NODES, MAX_STATES, whole_number, within_limit
from exponents.runtime.kernels import kernel
from exponents.runtime.workers import limits_blas

# The correlation of a longer edge is below the range of floats.
_LONGEST_IN_FLOATS = -math.log(sys.float_info.min)
# Up to here it is a fraction of under 4,300 digits, the most that Python turns into text.
_LONGEST_EDGE = 9000
# Columns of a matrix are read in blocks of this many, which stay in the cache.
_BLOCK = 64


@limits_blas
def information_distances(
    source: "Model | TableLike", *, hidden_states: int | None = None, **reading: Any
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
        For data, the options of `chow_liu` that say how to read them. Normal scores are used
        only with ``family="rank"``.

    Returns
    -------
    ndarray
        In the order of the observed nodes, or of the columns.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.information_distances(ex.GaussianTree.chain([0.5, -0.5])).round(3)
    array([[0.   , 0.693, 1.386],
           [0.693, 0.   , 0.693],
           [1.386, 0.693, 0.   ]])
    """
    options = LatentOptions(hidden_states=hidden_states)
    if not isinstance(source, Model):
        dataset = read_data(source, allow_ranks=reading.get("family") == "rank", **reading)
        if dataset.is_gaussian:
            options.refuse_discrete_only()
        return _of_data(dataset, options.hidden_states or MAX_STATES)
    if checked_model(source).is_gaussian:
        options.refuse_discrete_only()
    if reading:
        raise TypeError(f"{min(reading)} says how to read data, but the source is a model")
    within_limit(len(source.observed), MAX_DENSE_NODES, "nodes for a matrix of distances")
    source.require_numeric("a matrix of distances")
    return model_distances(source, options.hidden_states or MAX_STATES)


def _of_data(dataset: Dataset, most_states: int) -> Array:
    within_limit(len(dataset.nodes), MAX_DENSE_NODES, "columns for a matrix of distances")
    pairs = pair_statistics(dataset)
    if isinstance(pairs, Correlations):
        return gaussian_distances(pairs.correlation_matrix())
    fewest = fewest_states(np.where(dataset.constant, 1, dataset.sizes))
    matrix = distance_matrix(pairs, min(most_states, fewest))
    u, v = unmet_pairs(dataset).T
    matrix[u, v] = matrix[v, u] = np.nan
    return matrix


@limits_blas
def tree_from_distances(
    distances: ArrayLike,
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
        Each edge's correlation is ``exp(-length)``, kept exactly where a float would be 0.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.tree_from_distances([[0, 3, 4], [3, 0, 5], [4, 5, 0]], nodes="abc").edges
    (('a', 'h1'), ('b', 'h1'), ('c', 'h1'))
    """
    options = LatentOptions(method, shortest=shortest)
    require_few_cells(distances, "a matrix of distances")
    try:
        matrix = np.ascontiguousarray(distances, dtype=float)
    except (TypeError, ValueError):
        raise TypeError(
            f"distances must be a square matrix of numbers; this {type(distances).__name__} is not"
        ) from None
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise ValueError(f"distances must be a square matrix, not shape {matrix.shape}")
    within_limit(len(matrix), MAX_DENSE_NODES, "nodes for a latent tree")
    nodes = getattr(distances, "columns", range(len(matrix))) if nodes is None else nodes
    if len(labels := distinct(nodes, "node")) != len(matrix):
        raise ValueError(f"nodes names {len(labels)} nodes, but the matrix has {len(matrix)}")
    _require_symmetry(matrix, labels)
    if n is None:
        _require_whole_groups(matrix, labels)
    known = GaussianDistances(matrix, math.inf if n is None else whole_number(n, "n"))
    return _gaussian_tree(learn_shape(known, method, options.shortest)[0], known, labels)


def _gaussian_tree(
    shape: LatentShape, distances: GaussianDistances, labels: tuple[Node, ...]
) -> GaussianTree:
    hidden, ones = shape.hidden_names(labels), np.ones(shape.size)
    nodes, rho = labels + hidden, edge_correlations(shape, distances)
    if (longest := shape.lengths.max(initial=0)) <= _LONGEST_IN_FLOATS:
        return GaussianTree.from_arrays(nodes, shape.forest, rho, ones * 0, ones, hidden)
    if longest > _LONGEST_EDGE:
        raise ValueError(
            f"an edge of length {longest:.6g} is past the limit of {_LONGEST_EDGE:,}, as its "
            "correlation is exp(-length); divide the distances by a constant, which keeps the shape"
        )
    exp = precise(sys.float_info.dig + 2).exp
    correlations = {
        (nodes[u], nodes[v]): exp(-length)
        if length > _LONGEST_IN_FLOATS
        else rho[shape.forest.child(u, v)]
        for (u, v), length in zip(shape.links.tolist(), shape.lengths.tolist(), strict=True)
    }
    return GaussianTree(correlations, nodes=nodes, hidden=hidden)


def _require_symmetry(matrix: Array, labels: tuple[Node, ...]) -> None:
    for some in pieces(len(matrix), len(matrix)):
        u, v = _first_fault(matrix, some.start, some.stop)
        if u >= 0:
            raise ValueError(
                "distances must be symmetric, not negative, and 0 on the diagonal, but nodes "
                f"{labels[u]!r} and {labels[v]!r} have {matrix[u, v]} and {matrix[v, u]}"
            )


@kernel
def _first_fault(matrix: Array, first: int, stop: int) -> tuple[int, int]:
    for block in range(first, stop, _BLOCK):
        for u in range(block, len(matrix)):
            for v in range(block, min(block + _BLOCK, u + 1)):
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
