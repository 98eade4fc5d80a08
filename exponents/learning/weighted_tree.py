"""The maximum spanning tree of weights that the user gives."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from exponents.data.labels import Node, Pair, distinct
from exponents.formulas.arithmetic import Array
from exponents.learning.spanning import maximum_spanning_links, sparse_spanning_links
from exponents.models.arguments import read_graph
from exponents.runtime.checks import MAX_DENSE_NODES, within_limit


class SpanningTree(tuple[Pair, ...]):
    """The edges of a spanning tree: a tuple of pairs that also knows its nodes and weights."""

    nodes: tuple[Node, ...]
    #: Each edge's weight.
    weights: dict[Pair, float]

    @property
    def edges(self) -> tuple[Pair, ...]:
        return tuple(self)

    def to_networkx(self) -> Any:
        """A ``networkx.Graph`` whose edges have a ``weight``."""
        import networkx as nx

        graph = nx.empty_graph(self.nodes)
        graph.add_weighted_edges_from((*pair, weight) for pair, weight in self.weights.items())
        return graph


def tree_from_weights(weights: Any) -> SpanningTree:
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
        listed = [((u, v), weight) for u, v, weight in weights.edges(data="weight")]
        nodes, chosen = _of_pairs(listed, list(weights))
    elif isinstance(weights, Mapping):
        nodes, chosen = _of_pairs(list(weights.items()), None)
    else:
        nodes, matrix = _read_matrix(weights)
        chosen = {(u, v): matrix[u, v] for u, v in maximum_spanning_links(matrix).tolist()}
    labelled = {(nodes[u], nodes[v]): float(chosen[u, v]) for u, v in sorted(chosen)}
    tree = SpanningTree(labelled)
    tree.nodes, tree.weights = nodes, labelled
    return tree


def _of_pairs(
    listed: list[tuple[Pair, Any]], nodes: list[Node] | None
) -> tuple[tuple[Node, ...], dict[tuple[int, int], float]]:
    labels, links = read_graph((pair for pair, _ in listed), nodes)
    given: dict[tuple[int, int], float] = {}
    for (u, v), (pair, weight) in zip(links, listed, strict=True):
        if not isinstance(weight, numbers.Real) or weight != weight:
            raise ValueError(f"the weight of {pair!r} must be a number, not {weight!r}")
        if given.setdefault((min(u, v), max(u, v)), float(weight)) != float(weight):
            raise ValueError(f"the pair {pair!r} is given twice, with different weights")
    ends = np.array(list(given), dtype=np.int64).reshape(-1, 2)
    kept = sparse_spanning_links(ends, np.array(list(given.values())), len(labels))
    return labels, {(u, v): given[u, v] for u, v in kept.tolist()}


def _read_matrix(weights: Any) -> tuple[tuple[Node, ...], Array]:
    shape = np.shape(weights)
    if len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
        raise ValueError(f"weights must be a square matrix or a dict of pairs, not shape {shape}")
    within_limit(shape[0], MAX_DENSE_NODES, "nodes in a matrix of weights")
    nodes = distinct(getattr(weights, "columns", range(shape[0])), "node")
    if hasattr(weights, "loc") and set(weights.index) == set(nodes):
        weights = weights.loc[list(nodes)]
    matrix = np.array(weights, dtype=float, order="C")
    np.fill_diagonal(matrix, 0)
    rows, columns = np.nonzero(matrix != matrix.T)
    if len(rows):
        one, other = matrix[rows, columns], matrix[columns, rows]
        size = np.abs(matrix).max(where=np.isfinite(matrix), initial=0)
        for i in np.flatnonzero(~(np.abs(one - other) <= 1e-9 * size))[:1]:
            raise ValueError(
                f"weights must be symmetric and free of NaN, but the pair "
                f"{nodes[rows[i]], nodes[columns[i]]!r} has {one[i]} and {other[i]}"
            )
        matrix[rows, columns] = (one + other) / 2
    return nodes, matrix
