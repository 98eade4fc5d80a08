"""Compiled searches for nodes that separate a pair. Entropies here are ``n`` times nats."""

from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.bits import popcount
from exponents.runtime.kernels import inlined, kernel

#: A first search for separators looks at this many likely nodes, which settles most pairs.
FEW_CANDIDATES = 8


class SpinCounts(NamedTuple):
    """Each node's row of bits, how often two nodes are both +1, and ``k log k`` up to ``n``."""

    bits: Array
    both: Array
    k_log_k: Array


@inlined
def _all_up_counts(counts: SpinCounts, nodes: Array, others: Array) -> Array:
    """Row ``T`` counts the samples where the subset ``T`` of ``nodes`` is all +1.

    Each of ``others`` has a column, for the samples where it is +1 too. The last is for all.
    """
    bits, both, k_log_k = counts
    cells, words, width = 1 << len(nodes), bits.shape[1], len(others)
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
    return table


@kernel
def _entropies(counts: SpinCounts, nodes: Array, others: Array) -> Array:
    """``H(nodes[0] | nodes[1:], b)`` for each ``b`` of ``others``."""
    table, k_log_k = _all_up_counts(counts, nodes, others), counts.k_log_k
    cells, width = len(table), len(others)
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
def likely_separators(correlations: Array, u: int, v: int, size: int) -> Array:
    """The ``size`` other nodes that are most correlated with both ``u`` and ``v``."""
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
    counts: SpinCounts,
    correlations: Array,
    first: Array,
    second: Array,
    floor: float,
    informations: Array,
    sets: Array,
) -> None:
    """`_greedy_from` for the pairs ``first, second``, in runs that share their first node."""
    start = 0
    for stop in range(1, len(first) + 1):
        if stop == len(first) or first[stop] != first[start]:
            later, found = second[start:stop], informations[start:stop]
            _greedy_from(counts, correlations, first[start], later, floor, found, sets[start:stop])
            start = stop


@inlined
def _greedy_from(
    counts: SpinCounts,
    correlations: Array,
    u: int,
    later: Array,
    floor: float,
    informations: Array,
    sets: Array,
) -> None:
    """For each of ``later``, add likely separators until its information with ``u`` is ``floor``.

    ``informations[row, k]`` is the one given the first ``k`` of ``sets[row]``. Entries that are
    not reached stay as they were.
    """
    k_log_k, ups, most = counts.k_log_k, counts.both[u, u], sets.shape[1]
    entropy = k_log_k[-1] - k_log_k[ups] - k_log_k[-1 - ups]
    alone, paired = np.full(most + 1, u), np.full(most + 2, u)
    candidates = min(FEW_CANDIDATES, len(correlations) - 2)
    for row, remaining in enumerate(_entropies(counts, alone[:1], later)):
        informations[row, 0] = entropy - remaining
        if informations[row, 0] <= floor:
            continue
        paired[1] = later[row]
        pool = likely_separators(correlations, u, later[row], candidates)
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
def find_separators(
    counts: SpinCounts, u: int, partners: Array, prefixes: Array, limit: float, sets: Array
) -> None:
    """Write the first ``S`` with ``I(u; v | S) <= limit`` into ``sets``, for each partner ``v``.

    ``S`` is a row of ``prefixes``, padded with -1, and any one later node. Few sets need the table
    of ``u``, ``v`` and ``S``. Conditioning lowers entropy, so for each ``s`` in ``S``,
    ``I(u; v | S) >= H(u | S) - H(u | v, s)``, and all the partners share the first term.
    """
    everyone = np.arange(len(counts.bits))
    alone, paired = np.full(sets.shape[1] + 1, u), np.full(sets.shape[1] + 2, u)
    ceilings, unsettled = [], 0
    for row, v in enumerate(partners):
        paired[1] = v
        ceilings.append(_entropies(counts, paired[:2], everyone))
        unsettled += sets[row, 0] < 0
    suspects = np.empty(len(everyone), dtype=np.int64)
    for prefix in prefixes:
        if not unsettled:
            break
        size = 1
        while prefix[size - 1] >= 0:
            alone[size] = paired[size + 1] = prefix[size - 1]
            size += 1
        start = alone[size - 1] + 1 if size > 1 else 0
        before = _entropies(counts, alone[:size], everyone[start:])
        for row, v in enumerate(partners):
            paired[1] = v
            if sets[row, 0] >= 0:
                continue
            count = _not_ruled_out(paired, size + 1, before, ceilings[row], limit, suspects)
            if not count:
                continue
            for j, after in enumerate(_entropies(counts, paired[: size + 1], suspects[:count])):
                if before[suspects[j] - start] - after <= limit:
                    for place in range(size):
                        sets[row, place] = alone[place] if place else suspects[j]
                    unsettled -= 1
                    break


@inlined
def _not_ruled_out(
    nodes: Array, width: int, entropies: Array, ceilings: Array, limit: float, suspects: Array
) -> int:
    """List the last nodes that the bound lets complete a set, after a pair and a prefix."""
    u, v, start = nodes[0], nodes[1], len(ceilings) - len(entropies)
    shared, usable, passing, count = np.inf, True, 0, 0
    for place in range(2, width):
        shared = min(shared, ceilings[nodes[place]])
        usable &= nodes[place] != u and nodes[place] != v
    # Mostly none passes, and unlike listing them, counting them vectorises.
    for j in range(len(entropies) if usable else 0):
        last = start + j
        bound = entropies[j] - min(shared, ceilings[np.uint64(last)])
        passing += (bound <= limit) & (last != u) & (last != v)
    for j in range(len(entropies) if passing else 0):
        last = start + j
        if entropies[j] - min(shared, ceilings[last]) <= limit and last != u and last != v:
            suspects[count] = last
            count += 1
    return count
