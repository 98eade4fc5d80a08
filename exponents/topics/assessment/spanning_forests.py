"""The maximum spanning forests of many weightings of a tree's edges and their rivals.

A rival that is lighter than every edge on its path is in no such forest, and a pass that runs over
all weightings at once drops it. Borůvka's algorithm settles the rest: it joins every component to
its best neighbour until one is left, and sorts nothing.
"""

from dataclasses import dataclass

import numpy as np

from exponents.data.pieces import pieces
from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import kernel
from exponents.runtime.random_bits import fresh_seed, random_word

# A key is a weight in these steps, so that rounding does not choose between copies, and then
# random bits for ties. Weights lie within 2^5 of 0, so keys are positive and fit in 63 bits.
_KEY_SCALE, _TIE_BITS, _GREATEST_WEIGHT = 2.0**37, 19, 32.0
# So many weights stay in the processor's cache.
_WEIGHTS_AT_ONCE, _FEWEST_AT_ONCE = 2**16, 16


@dataclass(frozen=True, eq=False)
class OpenPairs:
    """The edges that a resample could lose, and the rivals that it could gain.

    Attributes
    ----------
    indices : ndarray
        Which of the `CandidatePairs` they are. The other fields count within this list.
    links : ndarray
        Their ends, where nodes that other edges join are taken as one.
    edges : ndarray
        The tree's edges among them.
    path_edges, path_starts : ndarray
        The edges on each pair's path, one path after another, and where each starts; the last
        start is the end.
    """

    indices: Array
    links: Array
    edges: Array
    path_edges: Array
    path_starts: Array

    def held(self, weights: Array, rng: np.random.Generator) -> Array:
        """Which pairs the forest of each column of weights holds.

        Ties fall at random, and a weight of -inf is no link.
        """
        count, trials = weights.shape
        held, size = np.zeros(weights.shape, dtype=bool), int(self.links.max(initial=0)) + 1
        # Work space is made here, since allocating in a kernel is slow to compile.
        keys, best_keys = np.empty(count, np.int64), np.empty(size, np.int64)
        best_links, components, merged_into = np.empty((3, size), np.uint32)
        for some in pieces(trials, count, max(_WEIGHTS_AT_ONCE, _FEWEST_AT_ONCE * count)):
            part = np.ascontiguousarray(weights[:, some])
            alive = np.empty((part.shape[1], count), np.uint32)
            counts, floors = np.zeros(len(alive), np.uint32), np.empty(len(alive))
            _list_alive(part, self.path_edges, self.path_starts, floors, alive, counts)
            _boruvka(
                self.links, part, fresh_seed(rng), alive, counts, held, some.start,
                keys, best_keys, best_links, components, merged_into,
            )  # fmt: skip
        return held

    def lost(self, held: Array) -> Array:
        """How many of the tree's edges each forest lacks."""
        return len(self.edges) - np.count_nonzero(held[self.edges], axis=0)


@kernel
def _list_alive(
    weights: Array,
    path_edges: Array,
    path_starts: Array,
    floors: Array,
    alive: Array,
    counts: Array,
) -> None:
    """For each trial, list the pairs that are about as heavy as some edge on their path."""
    for pair in range(len(weights)):
        for t in range(len(floors)):
            floors[t] = np.inf
        for place in range(path_starts[pair], path_starts[pair + 1]):
            edge = path_edges[place]
            for t in range(len(floors)):
                floors[t] = weights[edge, t] if weights[edge, t] < floors[t] else floors[t]
        for t in range(len(floors)):
            if weights[pair, t] > floors[t] - 2 / _KEY_SCALE:
                alive[t, counts[t]] = pair
                counts[t] += 1


@kernel
def _boruvka(
    links: Array,
    weights: Array,
    seed: np.uint64,
    alive: Array,
    counts: Array,
    held: Array,
    first_trial: int,
    keys: Array,
    best_keys: Array,
    best_links: Array,
    components: Array,
    merged_into: Array,
) -> None:
    for t in range(len(alive)):
        count = np.int64(counts[t])
        for place in range(count):
            link = alive[t, place]
            weight = weights[link, t]
            steps = (weight + _GREATEST_WEIGHT) * _KEY_SCALE if weight > -_GREATEST_WEIGHT else 0.0
            noise = random_word(seed, t * len(links) + link) >> np.uint64(64 - _TIE_BITS)
            keys[link] = np.int64(steps + 0.5) << _TIE_BITS | np.int64(noise)
        for node in range(len(components)):
            components[node], merged_into[node], best_keys[node] = node, node, -1
        while count:
            # Find each component's best link, and forget those within a component.
            left = np.int64(0)
            for place in range(count):
                link = alive[t, place]
                u, v = components[links[link, 0]], components[links[link, 1]]
                alive[t, left] = link
                left += u != v
                key = keys[link] if u != v else -1
                if key > best_keys[u]:
                    best_keys[u], best_links[u] = key, link
                if key > best_keys[v]:
                    best_keys[v], best_links[v] = key, link
            count = left
            # Merge along those links. Two components may have chosen the same one.
            for node in range(len(components)):
                if best_keys[node] >= 0:
                    link, best_keys[node] = best_links[node], -1
                    u, v = components[links[link, 0]], components[links[link, 1]]
                    while merged_into[u] != u:
                        u = merged_into[u]
                    while merged_into[v] != v:
                        v = merged_into[v]
                    held[link, first_trial + t] |= u != v
                    merged_into[u] = v
            for node in range(len(components)):
                u = components[node]
                while merged_into[u] != u:
                    merged_into[u] = merged_into[merged_into[u]]
                    u = merged_into[u]
                components[node] = u
