"""Two ways to turn distances into a binary tree: neighbour joining and recursive grouping.

Both take the distances of ``m >= 3`` leaves, which they overwrite, and return each node's parent.
Nodes ``m .. 2m - 4`` are hidden, and so is the root ``2m - 3``, which is left out. Edges of
length zero, at observed inner nodes and in large families, are contracted afterwards.
"""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import kernel

#: Distances that differ by less than this are equal.
RESOLUTION = 1e-9


@kernel
def neighbour_joining(distances: Array) -> Array:
    """Keep joining the pair with the least ``d(i, j) - u(i) - u(j)``; ``u`` is the mean distance.

    ``floor[i]`` stays below every ``d(i, j) - u(j)``, so most rows need no search.
    """
    size = len(distances)
    parents, names = np.empty(2 * size - 3, np.int64), np.arange(size)
    totals, means, floor = np.zeros(size), np.zeros(size), np.full(size, -np.inf)
    for i in range(size):
        for j in range(size):
            totals[i] += distances[i, j]
        means[i], distances[i, i] = totals[i] / (size - 2), np.inf
    for active in range(size, 3, -1):
        i, j = _closest_pair(distances, means, floor, active)
        last, between = active - 1, distances[i, j]
        parents[names[i]] = parents[names[j]] = 2 * size - active
        names[i], totals[i], floor[i], rise = 2 * size - active, 0.0, -np.inf, -np.inf
        for k in range(active):
            if k != i and k != j:
                joined = (distances[i, k] + distances[j, k] - between) / 2
                totals[k] -= joined + between
                totals[i] += joined
                distances[i, k] = distances[k, i] = joined
                rise = max(rise, totals[k] / (active - 3) - means[k])
        for k in range(active):
            means[k] = totals[k] / (active - 3)
        for k in range(active):
            floor[k] = min(floor[k] - rise, distances[i, k] - means[i])
            distances[j, k] = distances[k, j] = distances[last, k]
        distances[j, j] = np.inf
        names[j], totals[j] = names[last], totals[last]
        means[j], floor[j] = means[last], floor[last]
    for i in range(3):
        parents[names[i]] = 2 * size - 3
    return parents


@kernel
def _closest_pair(distances: Array, means: Array, floor: Array, active: int) -> tuple[int, int]:
    start, best, first, second = 0, np.inf, 0, 1
    for i in range(active):
        if floor[i] - means[i] < floor[start] - means[start]:
            start = i
    for step in range(active):
        i = start + step - (active if start + step >= active else 0)
        if floor[i] - means[i] < best - 1e-12:
            row, least, partner = distances[i], np.inf, 0
            for j in range(active):
                if row[j] - means[j] < least:
                    least, partner = row[j] - means[j], j
            floor[i] = least
            if least - means[i] < best:
                best, first, second = least - means[i], i, partner
    return min(first, second), max(first, second)


def recursive_grouping(distances: Array, rows: float, rank: int) -> Array:
    """Group the nodes for which ``d(i, k) - d(j, k)`` is constant in ``k``, and repeat.

    Constant means within the sampling error of ``rows`` rows, where a distance is a sum of
    ``rank`` logarithms. If no pair passes, the tolerance widens until one does.
    """
    size = len(distances)
    parents, names = np.full(2 * size - 3, 2 * size - 3), np.arange(size)
    fresh = size
    while len(names) > 3:
        errors = np.full_like(distances, RESOLUTION)
        if rows < np.inf:
            errors += np.sqrt(rank * np.expm1(np.minimum(2 * distances / rank, 600)) / rows)
        width = np.sqrt(np.log(len(names)))
        while not len(pairs := _sibling_pairs(distances, errors, width)):
            width *= 1.5
        pairs = pairs[np.argsort(distances[pairs[:, 0], pairs[:, 1]], kind="stable")]
        left = _merge_families(distances, errors, pairs, names, parents, fresh)
        fresh += len(names) - int(left.sum())
        names, distances = names[left], distances[np.ix_(left, left)]
    return parents


@kernel
def _sibling_pairs(distances: Array, errors: Array, width: float) -> Array:
    """The pairs whose intervals for ``d(i, k) - d(j, k)`` have a point in common."""
    size, count = len(distances), 0
    pairs, nearest = np.empty((size * (size - 1) // 2, 2), np.int64), np.zeros(size, np.int64)
    for i in range(size):
        least = np.inf
        for k in range(size):
            if k != i and distances[i, k] < least:
                least, nearest[i] = distances[i, k], k
    for i in range(size):
        for j in range(i):
            # Far nodes would pass for lack of evidence, so they wait for a wider tolerance.
            if errors[i, j] > width / 16:
                continue
            low, high = -np.inf, np.inf
            for turn in range(-2, size):  # Most pairs fail on their nearest nodes alone.
                k = turn if turn >= 0 else nearest[i if turn == -2 else j]
                if k != i and k != j:
                    gap = distances[i, k] - distances[j, k]
                    slack = width * (errors[i, k] + errors[j, k])
                    low, high = max(low, gap - slack), min(high, gap + slack)
                    if low > high:
                        break
            if low <= high:
                pairs[count, 0], pairs[count, 1] = j, i
                count += 1
    return pairs[:count]


@kernel
def _merge_families(
    distances: Array, errors: Array, pairs: Array, names: Array, parents: Array, fresh: int
) -> Array:
    """Join disjoint pairs of siblings; the first of each then stands for both. Say who is left."""
    size = len(distances)
    left, untouched, count = np.ones(size, np.bool_), np.ones(size, np.bool_), size
    for pair in range(len(pairs)):
        i, j = pairs[pair, 0], pairs[pair, 1]
        if count == 3 or not (untouched[i] and untouched[j]):
            continue
        further, evidence = 0.0, 0.0
        for k in range(size):
            if left[k] and k != i and k != j:
                weight = 1 / (errors[i, k] + errors[j, k]) ** 2
                further += weight * (distances[i, k] - distances[j, k])
                evidence += weight
        # The nearer sibling has the less noisy distances, and counts for more.
        share = 1 / (1 + np.exp(2 * further / evidence))
        for k in range(size):
            if k != i:
                mean = share * distances[i, k] + (1 - share) * distances[j, k]
                distances[i, k] = distances[k, i] = mean
        parents[names[i]] = parents[names[j]] = fresh + size - count
        names[i] = fresh + size - count
        left[j] = untouched[i] = untouched[j] = False
        count -= 1
    return left
