"""The maximum spanning forests of many weightings of one sparse graph, by Borůvka's algorithm.

Each pass joins every component to its best neighbour, and forgets the links inside components.
Nothing is sorted, so a forest costs a few passes over the links.
"""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import kernel
from exponents.runtime.random_bits import fresh_seed, random_word

# A key is a weight in these steps, so that rounding does not choose between copies, and then
# random bits for ties. Weights lie within 2^5 of 0, so keys are positive and fit in 63 bits.
_KEY_SCALE, _TIE_BITS, _GREATEST_WEIGHT = 2.0**37, 19, 32.0
_WEIGHTS_AT_ONCE = 2**22


def spanning_forests(links: Array, weights: Array, size: int, rng: np.random.Generator) -> Array:
    """Which links the forest of each row of weights holds. Ties fall at random; -inf is no link."""
    links, weights = np.ascontiguousarray(links, np.uint32), np.ascontiguousarray(weights)
    held, step = np.zeros(weights.shape, dtype=bool), 1 + _WEIGHTS_AT_ONCE // len(links)
    # Work space is made here, since allocating in a kernel is slow to compile.
    keys, best_keys = np.empty(len(links), np.int64), np.empty(size, np.int64)
    alive, nodes = np.empty(len(links), np.uint32), np.empty((3, size), np.uint32)
    for start in range(0, len(weights), step):
        some = slice(start, start + step)
        _boruvka(links, weights[some], fresh_seed(rng), held[some], keys, alive, best_keys, *nodes)
    return held


@kernel
def _boruvka(
    links: Array,
    weights: Array,
    seed: np.uint64,
    held: Array,
    keys: Array,
    alive: Array,
    best_keys: Array,
    best_links: Array,
    components: Array,
    merged_into: Array,
) -> None:
    for trial in range(len(weights)):
        count = 0
        for link in range(len(links)):
            weight = weights[trial, link]
            steps = (weight + _GREATEST_WEIGHT) * _KEY_SCALE if weight > -_GREATEST_WEIGHT else 0.0
            noise = random_word(seed, trial * len(links) + link) >> np.uint64(64 - _TIE_BITS)
            keys[link] = np.int64(steps + 0.5) << _TIE_BITS | np.int64(noise)
            alive[count] = link
            count += weight > -np.inf
        for node in range(len(components)):
            components[node], merged_into[node], best_keys[node] = node, node, -1
        while count:
            # Find each component's best link, and forget those within a component.
            left = 0
            for place in range(count):
                link = alive[place]
                u, v = components[links[link, 0]], components[links[link, 1]]
                alive[left] = link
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
                    held[trial, link] = True
                    merged_into[u] = v
            for node in range(len(components)):
                u = components[node]
                while merged_into[u] != u:
                    merged_into[u] = merged_into[merged_into[u]]
                    u = merged_into[u]
                components[node] = u
