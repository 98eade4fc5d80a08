"""The shape of a tree or forest on nodes 0 .. d-1."""

import itertools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exponents.formulas.arithmetic import Array

Link = tuple[int, int]


def ordered(u: int, v: int) -> Link:
    return (u, v) if u < v else (v, u)


@dataclass(frozen=True, eq=False)
class Forest:
    """A rooted forest: ``parents`` is -1 at a root, and ``order`` lists parents before children.

    An edge is known by its child, so arrays of edge values have one entry a node.
    """

    parents: Array
    order: Array

    @classmethod
    def from_links(
        cls, nodes: Sequence[Hashable], links: Iterable[Link], roots: Iterable[int] = ()
    ) -> "Forest":
        """Root undirected links at ``roots``, and any other component at its first node."""
        neighbours: list[list[int]] = [[] for _ in nodes]
        for u, v in links:
            if u == v:
                raise ValueError(f"an edge joins node {nodes[u]!r} to itself; a tree has no loops")
            neighbours[u].append(v)
            neighbours[v].append(u)
        unseen = -2
        parents, order = [unseen] * len(nodes), []
        for root in (*roots, *range(len(nodes))):
            if parents[root] != unseen:
                continue
            parents[root], component = -1, [root]
            for u in component:
                for v in neighbours[u]:
                    if parents[v] == unseen:
                        parents[v] = u
                        component.append(v)
                    elif v != parents[u]:
                        fault = "is given twice" if parents[v] == u else "closes a cycle"
                        raise ValueError(
                            f"the edge between {nodes[u]!r} and {nodes[v]!r} {fault}; "
                            "a tree or forest has at most one path between two nodes"
                        )
            order += component
        return cls(np.array(parents, dtype=np.int64), np.array(order, dtype=np.int64))

    def __len__(self) -> int:
        return len(self.parents)

    @cached_property
    def children(self) -> Array:
        """The nodes that have a parent, in the order of `links`."""
        children = np.flatnonzero(self.parents >= 0)
        parents = self.parents[children]
        return children[np.lexsort((np.maximum(children, parents), np.minimum(children, parents)))]

    @cached_property
    def links(self) -> Array:
        """The edges as sorted rows ``(u, v)`` with ``u < v``."""
        return np.sort(np.column_stack([self.children, self.parents[self.children]]), axis=1)

    @cached_property
    def connected(self) -> bool:
        return np.count_nonzero(self.parents < 0) == 1

    @cached_property
    def degrees(self) -> Array:
        return np.bincount(self.links.ravel(), minlength=len(self))

    @cached_property
    def depths(self) -> list[int]:
        depths, parents = [0] * len(self), self.parents.tolist()
        for node in self.order.tolist():
            if parents[node] >= 0:
                depths[node] = depths[parents[node]] + 1
        return depths

    @cached_property
    def neighbours(self) -> list[list[int]]:
        neighbours: list[list[int]] = [[] for _ in range(len(self))]
        for u, v in self.links.tolist():
            neighbours[u].append(v)
            neighbours[v].append(u)
        return neighbours

    def child(self, u: int, v: int) -> int:
        """The end of the edge ``(u, v)`` that is further from the root."""
        return u if self.parents[u] == v else v

    def families(self) -> list[tuple[int, ...]]:
        """Each node after its parent, or a root alone."""
        return [(node,) if up < 0 else (up, node) for node, up in enumerate(self.parents.tolist())]

    def child_ends(self, links: Array) -> Array:
        """`child` of each row of ``links``."""
        u, v = links[:, 0], links[:, 1]
        return np.where(self.parents[u] == v, u, v)

    def by_child(self, links: Iterable[Link], values: Iterable[object]) -> list[object]:
        """The values of the edges, one a node, with 0 at a root."""
        parents = self.parents.tolist()
        listed: list[object] = [0.0] * len(self)
        for (u, v), value in zip(links, values, strict=True):
            listed[u if parents[u] == v else v] = value
        return listed

    def path(self, u: int, v: int) -> list[int] | None:
        """The nodes from ``u`` to ``v``, or None where they lie in different trees."""
        up, down = [u], [v]
        while up[-1] != down[-1]:
            deeper = up if self.depths[up[-1]] >= self.depths[down[-1]] else down
            deeper.append(int(self.parents[deeper[-1]]))
            if deeper[-1] < 0:
                return None
        return up + down[-2::-1]

    def path_links(self, u: int, v: int) -> list[Link]:
        """The edges between two nodes; none where they lie in different trees."""
        return list(itertools.starmap(ordered, itertools.pairwise(self.path(u, v) or ())))

    def swaps(self) -> Iterator[tuple[Link, Link]]:
        """Each edge with each other pair whose path runs through it, pair by pair."""
        for pair in itertools.combinations(range(len(self)), 2):
            if len(edges := self.path_links(*pair)) > 1:
                yield from ((edge, pair) for edge in edges)

    def subtrees(self) -> Array:
        """For each of `links`, a mask of the nodes below it."""
        below = np.eye(len(self), dtype=bool)
        for node in self.order[::-1].tolist():
            if self.parents[node] >= 0:
                below[self.parents[node]] |= below[node]
        return below[self.children]

    def bottlenecks(self, weights: Array) -> Array:
        """For each two nodes of a tree, the least of the ``weights`` on the path between them."""
        least = np.full(weights.shape, np.inf)
        for rank, node in enumerate(self.order.tolist()[1:], 1):
            earlier, parent = self.order[:rank], self.parents[node]
            on_path = np.minimum(least[parent, earlier], weights[node, parent])
            least[node, earlier] = least[earlier, node] = on_path
        return least
