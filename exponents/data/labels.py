"""Node labels, and pairs of them."""

import collections
import itertools
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

Node: TypeAlias = Hashable
Pair: TypeAlias = tuple[Node, Node]


def checked_pair(pair: Any) -> Pair:
    if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
        raise ValueError(f"expected a pair of nodes (u, v), not {pair!r}")
    u, v = pair
    return u, v


def locate(index: Mapping[Node, int], nodes: Iterable[Node]) -> list[int]:
    """Look up distinct nodes, naming any that is unknown or repeated."""
    nodes = list(nodes)
    for node in nodes:
        if not isinstance(node, Hashable) or node not in index:
            known = ", ".join(map(repr, itertools.islice(index, 12))) + ", ..." * (len(index) > 12)
            raise ValueError(f"unknown node {node!r}; the nodes are {known}")
    return [index[node] for node in distinct(nodes, "node")]


def distinct(labels: Iterable[Hashable], what: str) -> tuple[Hashable, ...]:
    """Labels as a tuple, none of them repeated."""
    labels = tuple(labels.tolist() if isinstance(labels, np.ndarray) else labels)
    if len(set(labels)) < len(labels):
        repeated = collections.Counter(labels).most_common(1)[0][0]
        raise ValueError(f"{what} {repeated!r} appears twice; each must be distinct")
    return labels
