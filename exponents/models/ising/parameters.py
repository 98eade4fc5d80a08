"""Couplings and fields as users give them: a dict of edges, or a weights matrix."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias, Union

import numpy as np
from numpy.typing import ArrayLike

from exponents.data.cells import require_few_cells
from exponents.data.labels import Node, Pair, distinct
from exponents.formulas.arithmetic import Array
from exponents.models.arguments import one_a_node, read_graph
from exponents.models.parameters import Numbers
from exponents.runtime.checks import MAX_DENSE_NODES, listed, within_limit

if TYPE_CHECKING:
    import pandas as pd

Couplings: TypeAlias = Union[Mapping[Pair, object], ArrayLike, "pd.DataFrame"]

#: Sums of parameters up to this size keep ten digits of every probability.
MAX_PARAMETER = 10**4
# The two halves of a computed matrix may differ by this many roundings of its largest entry.
_ROUNDINGS = 16


def read_parameters(
    couplings: Couplings, nodes: Iterable[Node] | None, fields: object
) -> tuple[tuple[Node, ...], Array, Numbers, Numbers]:
    """The nodes, the pairs as positions, one coupling a pair, and one field a node."""
    if not isinstance(couplings, Mapping):
        couplings, nodes = _matrix_entries(couplings, nodes)
    labels, pairs = read_graph(couplings, nodes)
    return (
        labels,
        np.array(pairs, dtype=np.int64).reshape(-1, 2),
        _read(couplings.values(), "the coupling of edge", list(couplings)),
        _read(one_a_node(fields, labels, "fields", 0.0), "the field at node", labels),
    )


def nonzero(numbers: Numbers) -> Array:
    """Which parameters are not exactly 0; a symbol is not."""
    return np.asarray((numbers.floats if numbers.rationals is None else numbers.rationals) != 0)


def _read(values: Iterable[object], what: str, owners: Sequence[object]) -> Numbers:
    def describe(index: int) -> str:
        return f"{what} {owners[index]!r}"

    numbers = Numbers.read(values, describe)
    numbers.require(describe, -MAX_PARAMETER, MAX_PARAMETER)
    return numbers


def _matrix_entries(
    weights: "ArrayLike | pd.DataFrame", nodes: Iterable[Node] | None
) -> tuple[dict[Pair, object], Iterable[Node]]:
    """A symmetric or triangular matrix as a dict of edges, and the model's nodes."""
    require_few_cells(weights, "a weights matrix")
    try:
        matrix = np.asarray(weights)
    except ValueError:
        raise ValueError("the rows of a weights matrix must all have the same length") from None
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1]:
        found = f"shape {matrix.shape}" if matrix.ndim else type(weights).__name__
        raise (ValueError if matrix.ndim else TypeError)(
            f"couplings must be a dict such as {{('a', 'b'): 0.3}} or a square matrix, not {found}"
        )
    within_limit(len(matrix), MAX_DENSE_NODES, "nodes in a weights matrix")
    nodes = None if nodes is None else listed(nodes, "nodes")
    if hasattr(weights, "columns"):
        labels = distinct(weights.columns, "node")
        matrix = matrix[_row_order(list(getattr(weights, "index", labels)), labels)]
    else:
        labels = distinct(range(len(matrix)) if nodes is None else nodes, "node")
    if len(labels) != len(matrix):
        raise ValueError(f"nodes names {len(labels)} nodes, but the matrix has {len(matrix)}")
    matrix = _upper_triangle(matrix, labels)
    entries = {(labels[u], labels[v]): matrix[u, v] for u, v in np.argwhere(matrix != 0).tolist()}
    return entries, labels if nodes is None else nodes


def _row_order(rows: list[Node], columns: tuple[Node, ...]) -> list[int]:
    """Where each column's row stands in a frame. Rows that are merely numbered go in order."""
    places = {label: place for place, label in enumerate(rows)}
    if places.keys() == set(columns):
        return [places[label] for label in columns]
    if rows == list(range(len(rows))):
        return list(range(len(rows)))
    stranger = next(label for label in columns if label not in places)
    raise ValueError(f"the weights matrix has a column {stranger!r}, but no row of that name")


def _upper_triangle(matrix: Array, labels: tuple[Node, ...]) -> Array:
    if matrix.dtype.kind in "US":
        raise TypeError("a weights matrix must hold numbers, not text")
    # Reading the entries names any that is no number, before it can be called asymmetric.
    held = np.argwhere(matrix != 0)
    sizes = np.zeros(matrix.shape)
    owners = [(labels[u], labels[v]) for u, v in held.tolist()]
    sizes[tuple(held.T)] = _read(matrix[tuple(held.T)], "the coupling of edge", owners).floats
    for u in np.flatnonzero(sizes.diagonal() != 0):
        raise ValueError(
            f"the diagonal of a weights matrix must be 0, but node {labels[u]!r} has "
            f"{matrix[u, u]}; give thresholds as fields, or as biases to from_binary"
        )
    above = held[:, 0] < held[:, 1]
    if above.all() or not above.any():
        return matrix if above.all() else matrix.T
    precision = np.finfo(matrix.dtype if matrix.dtype.kind == "f" else float).eps
    alike = np.abs(sizes - sizes.T) <= _ROUNDINGS * precision * np.fmax.reduce(np.abs(sizes), None)
    for u, v in np.argwhere(~alike & (matrix != matrix.T)):
        raise ValueError(
            f"a weights matrix must be symmetric, but nodes {labels[u]!r} and {labels[v]!r} have "
            f"{matrix[u, v]} and {matrix[v, u]}"
        )
    return np.triu(matrix, 1)
