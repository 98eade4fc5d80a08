"""Node labels, and pairs of them."""

import collections
import itertools
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import TypeAlias

import numpy as np

from exponents.runtime.checks import listed

Node: TypeAlias = Hashable
Pair: TypeAlias = tuple[Node, Node]

_NODES_SHOWN = 12


def checked_pair(pair: object) -> Pair:
    is_single = isinstance(pair, str) or getattr(pair, "ndim", None) == 0
    if is_single or not isinstance(pair, Collection) or len(pair) != 2:
        raise ValueError(f"expected a pair of nodes (u, v), not {pair!r}")
    u, v = pair
    return u, v


def locate(index: Mapping[Node, int], nodes: Iterable[Node]) -> list[int]:
    """Look up distinct nodes, naming any that is unknown or repeated."""
    nodes = listed(nodes, "nodes")
    for node in nodes:
        if not isinstance(node, Hashable) or node not in index:
            known = ", ".join(map(repr, itertools.islice(index, _NODES_SHOWN)))
            if len(index) > _NODES_SHOWN:
                known += ", ..."
            raise ValueError(f"unknown node {node!r}; the nodes are {known}")
    return [index[node] for node in distinct(nodes, "node")]


def distinct(labels: Iterable[Hashable], what: str) -> tuple[Hashable, ...]:
    """Labels as a tuple, none of them repeated."""
    labels = labels.tolist() if isinstance(labels, np.ndarray) else labels
    labels = tuple(listed(labels, f"the {what} labels"))
    try:
        different = len(set(labels))
    except TypeError as error:
        raise TypeError(
            f"each {what} must be a label such as a name or a number ({error})"
        ) from None
    if different < len(labels):
        repeated = collections.Counter(labels).most_common(1)[0][0]
        raise ValueError(f"{what} {repeated!r} appears twice; each must be distinct")
    return labels
