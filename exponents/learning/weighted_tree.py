"""The maximum spanning tree of weights that the user gives."""

import itertools
import numbers
from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from exponents.data.cells import INEXACT_FROM, require_few_cells
from exponents.data.labels import Node, Pair, distinct
from exponents.data.pieces import pieces
from exponents.formulas.arithmetic import Array
from exponents.learning.spanning import maximum_spanning_links, sparse_spanning_links
from exponents.models.arguments import read_graph
from exponents.runtime.checks import MAX_DENSE_NODES, within_limit

if TYPE_CHECKING:
    import networkx as nx

# The two sides of a matrix may differ by this share of its greatest entry, or by this many
# roundings of its own type of float.
_ASYMMETRY, _ROUNDINGS = 1e-9, 8
# A transposed square of this side stays in the cache.
_SIDE = 512

#: The nodes, and the weight of each edge by the positions of its ends.
_Chosen: TypeAlias = tuple[tuple[Node, ...], dict[tuple[int, int], float]]


class SpanningTree(tuple[Pair, ...]):
    """The edges of a spanning tree: a tuple of pairs that also knows its nodes and weights."""

    nodes: tuple[Node, ...]
    #: Each edge's weight.
    weights: dict[Pair, float]

    @property
    def edges(self) -> tuple[Pair, ...]:
        """The pairs, as a plain tuple."""
        return tuple(self)

    def to_networkx(self) -> "nx.Graph":
        """The tree as a graph.

        Returns
        -------
        networkx.Graph
            Each edge has its ``weight``.
        """
        import networkx as nx

        graph = nx.empty_graph(self.nodes)
        graph.add_weighted_edges_from((*pair, weight) for pair, weight in self.weights.items())
        return graph


def tree_from_weights(weights: "ArrayLike | Mapping[Pair, float] | nx.Graph") -> SpanningTree:
    """The spanning tree of greatest total weight.

    Zero and negative weights count like any other, and of pairs that tie the first in node order
    wins. If the pairs on offer do not connect the nodes, the result is a forest.

    Parameters
    ----------
    weights : square array, square data frame, dict or networkx.Graph
        A symmetric matrix, whose diagonal is ignored and where ``-inf`` forbids an edge; or a
        dict from pairs to weights; or a graph whose edges have a ``weight``.

    Returns
    -------
    SpanningTree
        A tuple of edges, with ``nodes``, ``edges``, ``weights`` and ``to_networkx()``. Weights
        alone fix no distribution, so it is not a model.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.tree_from_weights({("a", "b"): 2, ("b", "c"): 0, ("a", "c"): -1}).edges
    (('a', 'b'), ('b', 'c'))
    """
    if hasattr(weights, "adj"):
        nodes, chosen = _of_graph(weights)
    elif isinstance(weights, Mapping):
        nodes, chosen = _of_pairs(list(weights.items()), None)
    else:
        nodes, chosen = _of_matrix(weights)
    labelled = {(nodes[u], nodes[v]): float(chosen[u, v]) for u, v in sorted(chosen)}
    tree = SpanningTree(labelled)
    tree.nodes, tree.weights = nodes, labelled
    return tree


def _of_graph(graph: "nx.Graph") -> _Chosen:
    return _of_pairs([((u, v), weight) for u, v, weight in graph.edges(data="weight")], list(graph))


def _of_pairs(listed: list[tuple[Pair, float]], nodes: list[Node] | None) -> _Chosen:
    labels, links = read_graph((pair for pair, _ in listed), nodes)
    given: dict[tuple[int, int], float] = {}
    for (u, v), (pair, weight) in zip(links, listed, strict=True):
        if not isinstance(weight, numbers.Real) or weight != weight:
            raise ValueError(f"the weight of {pair!r} must be a number, not {weight!r}")
        if given.setdefault((min(u, v), max(u, v)), weight) != weight:
            raise ValueError(f"the pair {pair!r} is given twice, with different weights")
    ends = np.array(list(given), dtype=np.int64).reshape(-1, 2)
    order = _as_floats_in_order(np.array(list(given.values()), dtype=object))
    kept = sparse_spanning_links(ends, order, len(labels))
    return labels, {(u, v): given[u, v] for u, v in kept.tolist()}


def _as_floats_in_order(weights: Array) -> Array:
    """The weights as floats; or their ranks, where floats would merge some that differ."""
    floats = weights.astype(float)
    if (floats == weights).all():
        return floats
    ranks = np.unique(weights, return_inverse=True)[1].reshape(weights.shape)
    return np.where(floats == -np.inf, floats, ranks)


def _of_matrix(weights: object) -> _Chosen:
    nodes, given = _read_matrix(weights)
    matrix = np.empty(given.shape)
    try:
        for some in pieces(len(nodes), given.itemsize * len(nodes)):
            matrix[some] = given[some]
    except (TypeError, ValueError) as error:
        raise ValueError(f"weights must be numbers ({error})") from None
    precision = np.finfo(given.dtype if given.dtype.kind == "f" else float).eps
    _symmetrise(matrix, nodes, max(_ASYMMETRY, _ROUNDINGS * float(precision)))
    order = matrix
    if given.dtype.kind == "O" and not any(isinstance(x, float | str) for x in given.flat):
        order = _as_floats_in_order(np.maximum(given, given.T))
    elif given.dtype.kind in "iu" and max(-matrix.min(), matrix.max()) >= INEXACT_FROM:
        order = _as_floats_in_order(np.maximum(given, given.T).astype(object))
    return nodes, {(u, v): matrix[u, v] for u, v in maximum_spanning_links(order).tolist()}


def _read_matrix(weights: object) -> tuple[tuple[Node, ...], Array]:
    require_few_cells(weights, "a matrix of weights")
    shape = np.shape(weights)  # type: ignore[call-overload]
    if len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
        raise ValueError(f"weights must be a square matrix or a dict of pairs, not shape {shape}")
    within_limit(shape[0], MAX_DENSE_NODES, "nodes in a matrix of weights")
    nodes = distinct(getattr(weights, "columns", range(shape[0])), "node")
    if hasattr(weights, "loc") and hasattr(weights, "index") and set(weights.index) == set(nodes):
        weights = weights.loc[list(nodes)]
    return nodes, np.asarray(weights)


def _symmetrise(matrix: Array, nodes: tuple[Node, ...], tolerance: float) -> None:
    """Clear the diagonal and average the two sides, which may differ only by rounding."""
    np.fill_diagonal(matrix, 0)
    groups = list(pieces(len(nodes), 1, _SIDE))
    size = max(np.abs(matrix[g]).max(where=np.isfinite(matrix[g]), initial=0) for g in groups)
    for first, second in itertools.combinations_with_replacement(groups, 2):
        upper, lower = matrix[first, second], matrix[second, first].T
        rows, columns = np.nonzero(upper != lower)
        one, other = upper[rows, columns], lower[rows, columns]
        for i in np.flatnonzero(~(np.abs(one - other) <= tolerance * size))[:1]:
            pair = nodes[first.start + rows[i]], nodes[second.start + columns[i]]
            raise ValueError(
                f"weights must be symmetric and free of NaN, but the pair {pair!r} has "
                f"{one[i]} and {other[i]}"
            )
        upper[rows, columns] = lower[rows, columns] = one / 2 + other / 2
