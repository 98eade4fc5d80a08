"""Edges that a learnt tree must have, and edges that it may not have."""

import collections
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from exponents.data.cells import listed as shown
from exponents.data.labels import Node, Pair, checked_pair, locate
from exponents.formulas.arithmetic import Array
from exponents.models.forest import Forest, Link, ordered
from exponents.models.model import Model
from exponents.runtime.checks import listed


def checked_constraints(
    required: Iterable[Pair], forbidden: Iterable[Pair]
) -> tuple[tuple[Pair, ...], tuple[Pair, ...]]:
    """Two lists of pairs without repeats, refused if no tree on any nodes can meet them."""
    wanted, unwanted = (
        _distinct_pairs(required, "required"),
        _distinct_pairs(forbidden, "forbidden"),
    )
    if both := [pair for ends, pair in wanted.items() if ends in unwanted]:
        raise ValueError(f"these edges are both required and forbidden: {shown(both)}")
    _refuse_cycle(list(wanted.values()))
    return tuple(wanted.values()), tuple(unwanted.values())


def _distinct_pairs(pairs: Iterable[Pair], name: str) -> dict[frozenset[Node], Pair]:
    distinct: dict[frozenset[Node], Pair] = {}
    for pair in listed(pairs, name):
        try:
            u, v = (
                end.item() if isinstance(end, np.generic) else end for end in checked_pair(pair)
            )
        except (TypeError, ValueError):
            raise ValueError(
                f"{name} must be a list of pairs of nodes, such as [(0, 1)], but it holds {pair!r}"
            ) from None
        if not (isinstance(u, Hashable) and isinstance(v, Hashable)) or u == v:
            raise ValueError(f"each {name} edge must join two different nodes, unlike {pair!r}")
        distinct.setdefault(frozenset((u, v)), (u, v))
    return distinct


def _refuse_cycle(edges: list[Pair]) -> None:
    nodes = list(dict.fromkeys(end for edge in edges for end in edge))
    index = {node: position for position, node in enumerate(nodes)}
    links, leaders = [(index[u], index[v]) for u, v in edges], list(range(len(nodes)))

    def leader(node: int) -> int:
        while leaders[node] != node:
            leaders[node] = leaders[leaders[node]]
            node = leaders[node]
        return node

    for count, (u, v) in enumerate(links):
        if leader(u) == leader(v):
            path = Forest.from_links(nodes, links[:count]).path(u, v) or []
            cycle = " - ".join(repr(nodes[node]) for node in (*path, u))
            raise ValueError(f"the required edges form the cycle {cycle}, which no tree can hold")
        leaders[leader(u)] = leader(v)


@dataclass(frozen=True)
class EdgeConstraints:
    """The required and the forbidden edges, as positions in order."""

    required: frozenset[Link] = frozenset()
    forbidden: frozenset[Link] = frozenset()

    @classmethod
    def among(
        cls, nodes: Sequence[Node], required: Sequence[Pair], forbidden: Sequence[Pair]
    ) -> Self:
        """From `checked_constraints`, refused unless some tree on ``nodes`` meets them."""
        if not (required or forbidden):
            return cls()
        index = {node: position for position, node in enumerate(nodes)}
        wanted, unwanted = (
            frozenset(ordered(*locate(index, pair)) for pair in pairs)
            for pairs in (required, forbidden)
        )
        if len(part := _parts(len(nodes), unwanted)[0]) < len(nodes):
            rest = set(range(len(nodes))) - part
            first, second = (shown(nodes[node] for node in sorted(each)) for each in (part, rest))
            raise ValueError(
                f"every edge across the cut between {{{first}}} and {{{second}}} is forbidden, so "
                "no tree joins all the nodes"
            )
        return cls(wanted, unwanted)

    def __bool__(self) -> bool:
        return bool(self.required or self.forbidden)

    def allow(self, edge: Link, pair: Link) -> bool:
        """Whether ``pair`` may replace ``edge`` in a tree."""
        return edge not in self.required and pair not in self.forbidden

    def most_lost(self, tree: Forest) -> int:
        """The most of its edges that another tree can lack, where both meet the constraints."""
        optional = {(u, v) for u, v in tree.links.tolist()} - self.required
        # The other tree needs an optional edge only to join the parts that all other pairs leave.
        return len(optional) - (len(_parts(len(tree), self.forbidden | optional)) - 1)

    def conflict(self, model: Model, tolerated: int = 0) -> str | None:
        """Why every tree that meets the constraints has more than ``tolerated`` wrong edges."""
        true = set(map(tuple, model.links.tolist())) if self else set()
        if len(false := sorted(self.required - true)) > tolerated:
            return f"these required edges are not in the truth: {shown(map(model.pair, false))}"
        if len(lost := sorted(self.forbidden & true)) > tolerated:
            return f"these true edges are forbidden: {shown(map(model.pair, lost))}"
        return None

    def masks(self, first: Array, second: Array) -> tuple[Array, Array]:
        """Which pairs are required, and which forbidden. The arrays of their ends broadcast."""
        codes = np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)
        required, forbidden = (
            np.isin(codes, [u << 32 | v for u, v in links])
            for links in (self.required, self.forbidden)
        )
        return required, forbidden


def _parts(size: int, forbidden: Iterable[Link]) -> list[set[int]]:
    """The sets of nodes that allowed edges connect, in time about linear in ``forbidden``."""
    barred: dict[int, set[int]] = collections.defaultdict(set)
    for u, v in forbidden:
        barred[u].add(v)
        barred[v].add(u)
    parts, left = [], set(range(size))
    while left:
        left.remove(first := min(left))
        reached = [first]
        for node in reached:
            reached += left - barred[node]
            left = left & barred[node]
        parts.append(set(reached))
    return parts
