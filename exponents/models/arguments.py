"""Reading a model's graph, and the values that are given for each of its nodes."""

import itertools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeAlias, Union

import numpy as np

from exponents.data.labels import Node, checked_pair, distinct, locate
from exponents.formulas.arithmetic import Array
from exponents.models.forest import Link
from exponents.models.parameters import Numbers, Parameter
from exponents.runtime.checks import MAX_NODES, listed, within_limit

#: One number for all nodes, a sequence in node order, or a mapping from some nodes.
PerNode: TypeAlias = Union[Parameter, Iterable[Parameter], Mapping[Node, Parameter]]  # noqa: UP007


def read_labels(
    labels: Iterable[Hashable], name: str, what: str, limit: int = MAX_NODES
) -> tuple[Hashable, ...]:
    """The argument ``name`` as distinct labels, each of which is called a ``what``."""
    found = listed(labels.tolist() if isinstance(labels, np.ndarray) else labels, name, limit)
    try:
        return distinct(found, what)
    except TypeError as error:
        raise TypeError(f"{name} must hold labels, such as text or numbers ({error})") from None


def one_or_more_nodes(nodes: Node | Iterable[Node], name: str) -> list[Node]:
    """A list of nodes, from one or from several."""
    if nodes is None:
        return []
    return (
        listed(nodes, name) if isinstance(nodes, Iterable) and type(nodes) is not str else [nodes]
    )


def read_graph(
    pairs: Iterable[object], nodes: Iterable[Node] | None, first: Iterable[Node] = ()
) -> tuple[tuple[Node, ...], list[Link]]:
    """The nodes, in order of first appearance unless given, and the pairs as positions."""
    ends = [
        pair if type(pair) is tuple and len(pair) == 2 else checked_pair(pair) for pair in pairs
    ]
    mentioned = dict.fromkeys(itertools.chain(first, itertools.chain.from_iterable(ends)))
    labels = tuple(mentioned) if nodes is None else read_labels(nodes, "nodes", "node")
    if not labels:
        raise ValueError("a model needs at least one node")
    within_limit(len(labels), MAX_NODES, "nodes")
    index = {node: position for position, node in enumerate(labels)}
    if nodes is not None:
        locate(index, mentioned)
    return labels, [(index[u], index[v]) for u, v in ends]


def one_a_node(values: object, nodes: Sequence[Node], name: str, default: object) -> list[object]:
    """Spread one value, a sequence in node order, or a mapping from nodes, over the nodes."""
    if hasattr(values, "items"):
        by_node = dict(values.items())
        locate({node: position for position, node in enumerate(nodes)}, by_node)
        return [by_node.get(node, default) for node in nodes]
    if isinstance(values, np.ndarray) and values.ndim == 0:
        values = values[()]
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [default if values is None else values] * len(nodes)
    if isinstance(values, set | frozenset):
        raise TypeError(f"{name} must be in the order of the nodes, but a set has no order")
    entries = listed(values, name)
    if len(entries) != len(nodes):
        raise ValueError(f"{name} has {len(entries)} entries, but there are {len(nodes)} nodes")
    return entries


def read_means(means: PerNode | None, nodes: Sequence[Node]) -> Array:
    given = one_a_node(means, nodes, "means", 0.0)
    numbers = Numbers.read(given, lambda i: f"the mean of node {nodes[i]!r}")
    return numbers.exact() if numbers.symbolic else numbers.floats


def read_rng(rng: object) -> np.random.Generator:
    """A generator from a seed, or the generator itself."""
    if isinstance(rng, range):
        rng = listed(rng, "rng")
    try:
        return np.random.default_rng(rng)  # type: ignore[arg-type]
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"rng must be a whole number of at least 0 or a numpy Generator, not {rng!r}"
        ) from None


def require_mapping(value: object, name: str, example: str) -> None:
    if not isinstance(value, Mapping):
        raise TypeError(f"{name} must be a dict such as {example}, not {type(value).__name__}")
