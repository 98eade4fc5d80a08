"""Compiled searches for nodes that separate a pair. Entropies here are ``n`` times nats."""

from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.bits import popcount
from exponents.runtime.kernels import kernel

_LIKELY_SEPARATORS = 8


class Counts(NamedTuple):
    """Each node's row of bits, how often two nodes are both +1, and ``k log k`` up to ``n``."""

    bits: Array
    both: Array
    k_log_k: Array


@kernel
def _entropies(counts: Counts, nodes: Array, others: Array) -> Array:
    """``H(nodes[0] | nodes[1:], b)`` for each ``b`` of ``others``."""
    bits, both, k_log_k = counts
    cells, words, width = 1 << len(nodes), bits.shape[1], len(others)
    # Row T counts the samples where the subset T of nodes is all +1: with b = +1, and last in all.
    table = np.empty((cells, width + 1), dtype=np.int64)
    masks = np.empty((cells, words), dtype=np.uint64)
    for j in range(width):
        table[0, j] = both[others[j], others[j]]
    table[0, width] = len(k_log_k) - 1
    for place, node in enumerate(nodes):
        single = 1 << place
        for word in range(words):
            masks[single, word] = bits[node, word]
        for j in range(width):
            table[single, j] = both[node, others[j]]
        table[single, width] = both[node, node]
        for subset in range(single + 1, 2 * single):
            total = 0
            for word in range(words):
                masks[subset, word] = masks[subset - single, word] & bits[node, word]
                total += popcount(masks[subset, word])
            table[subset, width] = total
            for j in range(width):
                other, total = np.uint64(others[j]), 0
                for word in range(words):
                    total += popcount(masks[subset, word] & bits[other, word])
                table[subset, j] = total
    # Inclusion and exclusion leave the samples where just the subset is +1.
    for place in range(len(nodes)):
        for subset in range(cells):
            if not subset >> place & 1:
                smaller, larger = table[subset], table[subset | 1 << place]
                for j in range(width + 1):
                    smaller[j] -= larger[j]
    entropies = np.zeros(width)
    for subset in range(0, cells, 2):
        all_down, all_up = table[subset, width], table[subset + 1, width]
        for j in range(width):
            down, up = table[subset, j], table[subset + 1, j]
            for x, y in ((down, up), (all_down - down, all_up - up)):
                entropies[j] += (
                    k_log_k[np.uint64(x + y)] - k_log_k[np.uint64(x)] - k_log_k[np.uint64(y)]
                )
    return entropies


@kernel
def _likely_separators(correlations: Array, u: int, v: int) -> Array:
    """The nodes most correlated with both ``u`` and ``v``."""
    size = min(_LIKELY_SEPARATORS, len(correlations) - 2)
    nodes, scores = np.empty(size, dtype=np.int64), np.full(size, -1.0)
    for node in range(len(correlations) if size else 0):
        score = abs(correlations[u, node] * correlations[v, node])
        if score > scores[size - 1] and node != u and node != v:
            place = size - 1
            while place and score > scores[place - 1]:
                nodes[place], scores[place] = nodes[place - 1], scores[place - 1]
                place -= 1
            nodes[place], scores[place] = node, score
    return nodes


@kernel
def greedy_separators(
    counts: Counts, correlations: Array, u: int, floor: float, informations: Array, sets: Array
) -> None:
    """For each ``v > u``, add likely separators one by one until the information is at ``floor``.

    ``informations[v - u - 1, k]`` is the one given the first ``k`` of ``sets[v - u - 1]``. Entries
    that are not reached stay as they were.
    """
    k_log_k, ups, most = counts.k_log_k, counts.both[u, u], sets.shape[1]
    entropy = k_log_k[-1] - k_log_k[ups] - k_log_k[-1 - ups]
    alone, paired = np.full(most + 1, u), np.full(most + 2, u)
    later = np.arange(u + 1, len(correlations))
    for row, remaining in enumerate(_entropies(counts, alone[:1], later)):
        informations[row, 0] = entropy - remaining
        if informations[row, 0] <= floor:
            continue
        paired[1] = later[row]
        pool = _likely_separators(correlations, u, later[row])
        for size in range(min(most, len(pool))):
            before = _entropies(counts, alone[: size + 1], pool[size:])
            after = _entropies(counts, paired[: size + 2], pool[size:])
            best = 0
            for j in range(len(before)):
                if before[j] - after[j] < before[best] - after[best]:
                    best = j
            pool[size], pool[size + best] = pool[size + best], pool[size]
            alone[size + 1] = paired[size + 2] = sets[row, size] = pool[size]
            informations[row, size + 1] = before[best] - after[best]
            if informations[row, size + 1] <= floor:
                break


@kernel
def find_separators(counts: Counts, u: int, partners: Array, limit: float, sets: Array) -> None:
    """For each partner ``v``, write a smallest ``S`` with ``I(u; v | S) <= limit`` into ``sets``.

    Every set is covered, but few need the table of ``u``, ``v`` and ``S``. Conditioning lowers
    entropy, so ``I(u; v | S) >= H(u | S) - H(u | v, s)`` for each ``s`` in ``S``, and all the
    partners share the first term.
    """
    d, most = len(counts.bits), sets.shape[1]
    everyone, suspects = np.arange(d), np.empty(d, dtype=np.int64)
    alone, paired = np.full(most + 1, u), np.full(most + 2, u)
    ceilings = []
    for v in partners:
        paired[1] = v
        ceilings.append(_entropies(counts, paired[:2], everyone))
    left = len(partners)
    for size in range(1, most + 1):
        # alone[1:size] runs through the increasing sequences, and the last node through the rest.
        for place in range(1, size):
            alone[place] = place - 1
        while left:
            start = alone[size - 1] + 1 if size > 1 else 0
            before = _entropies(counts, alone[:size], everyone[start:])
            for row, v in enumerate(partners):
                ceiling, shared, usable = ceilings[row], np.inf, sets[row, 0] < 0
                for place in range(1, size):
                    shared = min(shared, ceiling[alone[place]])
                    usable &= alone[place] != u and alone[place] != v
                    paired[place + 1] = alone[place]
                count = 0
                for b in range(start, d if usable else 0):
                    if before[b - start] - min(shared, ceiling[b]) <= limit and b != u and b != v:
                        suspects[count] = b
                        count += 1
                if not count:
                    continue
                paired[1] = v
                for j, after in enumerate(_entropies(counts, paired[: size + 1], suspects[:count])):
                    if before[suspects[j] - start] - after <= limit:
                        for place in range(size):
                            sets[row, place] = alone[place] if place else suspects[j]
                        left -= 1
                        break
            place = size - 1
            while place and alone[place] == d - 1 - size + place:
                place -= 1
            if not place:
                break
            alone[place] += 1
            for later in range(place + 1, size):
                alone[later] = alone[later - 1] + 1
