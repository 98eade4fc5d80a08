"""A latent tree's shape, with each edge measured from the observed nodes nearest to its ends."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.forest import Forest
from exponents.runtime.kernels import kernel


@dataclass(frozen=True, eq=False)
class LatentShape:
    """A forest whose nodes below ``observed`` are observed, and whose others have 3 edges or more.

    ``lengths`` holds one value a row of ``links``. An observed node counts as farther from all
    others by its entry in ``noise_lengths``, when the nearest ones are chosen.
    """

    observed: int
    links: Array
    lengths: Array
    noise_lengths: Array | None = None

    def with_links(self, links: Array, lengths: Array | None = None) -> "LatentShape":
        """Other edges on the same observed nodes; by default all are equally long."""
        return replace(
            self, links=links, lengths=np.ones(len(links)) if lengths is None else lengths
        )

    @cached_property
    def size(self) -> int:
        return max(self.observed, int(self.links.max(initial=0)) + 1)

    @cached_property
    def forest(self) -> Forest:
        return Forest.from_links(range(self.size), self.links.tolist())

    @cached_property
    def branches(self) -> Array:
        """Each node's number of edges, where an observed node counts itself as one more."""
        degrees = np.bincount(self.links.ravel(), minlength=self.size)
        return degrees + (np.arange(self.size) < self.observed)

    @property
    def crowded(self) -> Array:
        """Which nodes have enough branches to give two of them a new hidden parent."""
        return self.branches > np.where(np.arange(self.size) < self.observed, 2, 3)

    @property
    def groupings(self) -> int:
        """In about how many ways two branches of a node could be given a hidden parent."""
        branches = self.branches[self.crowded]
        return 1 + int(branches @ (branches - 1)) // 2

    def hidden_names(self, nodes: Iterable[Hashable]) -> tuple[str, ...]:
        """The names h1, h2 and so on, passing over those of the observed ``nodes``."""
        taken = set(nodes)
        names = (f"h{number}" for number in range(1, self.size + 1))
        return tuple(name for name in names if name not in taken)[: self.size - self.observed]

    @cached_property
    def _nearest(self) -> tuple[Array, Array]:
        extra = np.zeros(self.observed) if self.noise_lengths is None else self.noise_lengths
        return _nearest_observed(self.links, self.lengths, extra, self.size)

    @property
    def quartets(self) -> Array:
        """For each edge ``(u, v)``, observed nodes ``a, b | c, e`` with ``a`` nearest to ``u``.

        ``a`` and ``b`` lie in different branches behind ``u``; both are ``u`` if it is observed.
        """
        return self._nearest[0]

    @property
    def surrogates(self) -> Array:
        """The observed node nearest to each node."""
        return self._nearest[1]

    def representatives(self, hubs: Array, leaves: Array, most: int) -> Array:
        """For each hidden node, an observed one from each of its ``most`` shortest branches.

        Its leaf fills up the row.
        """
        ends, beyond = self.links.ravel(), self.quartets[:, [2, 0]].ravel()
        order = np.lexsort((self.lengths.repeat(2), ends))
        places = np.arange(min(most, self.branches[hubs].max()))
        slots = np.minimum(ends[order].searchsorted(hubs)[:, None] + places, len(order) - 1)
        return np.where(places < self.branches[hubs, None], beyond[order[slots]], leaves[:, None])

    def measured(self, between: Callable[[Array, Array], Array]) -> "LatentShape":
        """The shape with lengths by the four-point formula; a wrong edge comes out negative."""
        a, b, c, e = self.quartets.T
        across = between(a, c) + between(a, e) + between(b, c) + between(b, e)
        lengths = across / 4 - (between(a, b) + between(c, e)) / 2
        return self.with_links(self.links, lengths)

    def contracted(self, edges: Array) -> tuple["LatentShape", Array]:
        """Contract some of ``edges``, which have a hidden end, and tell which: at least the first.

        An edge waits if its measurement has just been changed by another contraction.
        """
        merged = _merged_nodes(self.links[edges], self.branches, self.observed)
        links = np.unique(merged, return_inverse=True)[1][self.links]
        left = links[:, 0] != links[:, 1]
        return self.with_links(links[left], self.lengths[left]), ~left[edges]


@kernel
def _merged_nodes(links: Array, degrees: Array, observed: int) -> Array:
    """Each node's least companion; two observed nodes never merge."""
    into, waits = np.arange(len(degrees)), np.zeros(len(degrees), np.bool_)
    for edge in range(len(links)):
        first, second = links[edge, 0], links[edge, 1]
        u, v = first, second
        while into[u] != u:
            u = into[u]
        while into[v] != v:
            v = into[v]
        if max(u, v) >= observed and not (waits[first] or waits[second]):
            into[max(u, v)] = min(u, v)
            for end in first, second:
                waits[end] = end >= observed and degrees[end] == 3
    for node in range(len(into)):
        into[node] = into[into[node]]
    return into


@kernel
def _nearest_observed(
    links: Array, lengths: Array, noise_lengths: Array, size: int
) -> tuple[Array, Array]:
    """Pass "the nearest observed node behind me" along every edge, inwards and then outwards."""
    # Each node keeps its three nearest: their distance, observed node and edge. An observed node
    # comes first in its own list, by a distance of -1.
    spans, nearest = np.full((size, 3), np.inf), np.full((size, 3, 2), -1)
    for node in range(len(noise_lengths)):
        for place in range(2):
            spans[node, place], nearest[node, place, 0] = -1.0, node
    senders, edges = _leaves_first(links, size)
    quartets = np.empty((len(links), 4), np.int64)
    for step in range(2 * len(links)):
        turn = min(step, 2 * len(links) - 1 - step)
        edge = edges[turn]
        side = 0 if (links[edge, 0] == senders[turn]) == (turn == step) else 1
        source, target = links[edge, side], links[edge, 1 - side]
        best = 1 if nearest[source, 0, 1] == edge else 0
        second = best + (2 if nearest[source, best + 1, 1] == edge else 1)
        quartets[edge, 2 * side] = nearest[source, best, 0]
        quartets[edge, 2 * side + 1] = nearest[source, second, 0]
        distance = noise_lengths[source] if spans[source, best] < 0 else spans[source, best]
        distance, place = distance + max(lengths[edge], 0.0), 3
        while place > 0 and distance < spans[target, place - 1]:
            place -= 1
            if place < 2:
                spans[target, place + 1] = spans[target, place]
                nearest[target, place + 1, 0] = nearest[target, place, 0]
                nearest[target, place + 1, 1] = nearest[target, place, 1]
        if place < 3:
            spans[target, place] = distance
            nearest[target, place, 0], nearest[target, place, 1] = nearest[source, best, 0], edge
    return quartets, nearest[:, 0, 0]


@kernel
def _leaves_first(links: Array, size: int) -> tuple[Array, Array]:
    """Strip the forest leaf by leaf: the leaves in turn, and the edge that goes with each."""
    degrees, remaining = np.zeros(size, np.int64), np.zeros(size, np.int64)
    for edge in range(len(links)):
        for side in range(2):
            degrees[links[edge, side]] += 1
            remaining[links[edge, side]] += edge  # At a leaf, the sum is its one edge.
    leaves, edges, count = np.empty(len(links), np.int64), np.empty(len(links), np.int64), 0
    for start in range(size):
        node = start
        while degrees[node] == 1:
            edge = remaining[node]
            leaves[count], edges[count], degrees[node] = node, edge, 0
            node = links[edge, 0] + links[edge, 1] - node
            degrees[node] -= 1
            remaining[node] -= edge
            count += 1
    return leaves, edges
