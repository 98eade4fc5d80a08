"""Reading a model's graph, and the values that are given for each of its nodes."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from exponents.data.labels import Node, checked_pair, distinct, locate
from exponents.formulas.arithmetic import Array
from exponents.models.forest import Link
from exponents.models.parameters import Numbers
from exponents.runtime.checks import MAX_NODES, within_limit


def read_graph(
    pairs: Iterable[Any], nodes: Iterable[Node] | None, first: Iterable[Node] = ()
) -> tuple[tuple[Node, ...], list[Link]]:
    """The nodes, in order of first appearance unless given, and the pairs as positions."""
    pairs = [
        pair if type(pair) is tuple and len(pair) == 2 else checked_pair(pair) for pair in pairs
    ]
    mentioned = dict.fromkeys(itertools.chain(first, itertools.chain.from_iterable(pairs)))
    labels = distinct(mentioned if nodes is None else nodes, "node")
    if not labels:
        raise ValueError("a model needs at least one node")
    within_limit(len(labels), MAX_NODES, "nodes")
    index = {node: position for position, node in enumerate(labels)}
    if nodes is not None:
        locate(index, mentioned)
    return labels, [(index[u], index[v]) for u, v in pairs]


def one_a_node(values: Any, nodes: Sequence[Node], name: str, default: Any) -> list[Any]:
    """Spread one value, a sequence in node order, or a mapping from nodes, over the nodes."""
    if hasattr(values, "items"):
        values = dict(values.items())
        locate({node: position for position, node in enumerate(nodes)}, values)
        return [values.get(node, default) for node in nodes]
    if isinstance(values, str) or not np.iterable(values):
        return [default if values is None else values] * len(nodes)
    values = list(values)
    if len(values) != len(nodes):
        raise ValueError(f"{name} has {len(values)} entries, but there are {len(nodes)} nodes")
    return values


def read_means(means: Any, nodes: Sequence[Node]) -> Array:
    given = one_a_node(means, nodes, "means", 0.0)
    numbers = Numbers.read(given, lambda i: f"the mean of node {nodes[i]!r}")
    return numbers.exact() if numbers.symbolic else numbers.floats


def require_mapping(value: Any, name: str, example: str) -> None:
    if not isinstance(value, Mapping):
        raise TypeError(f"{name} must be a dict such as {example}, not {type(value).__name__}")
