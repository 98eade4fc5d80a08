"""Two ways to turn distances into a binary tree: neighbour joining and recursive grouping.

Both take the distances of ``m >= 3`` leaves, which they overwrite, and return each node's parent.
Nodes ``m .. 2m - 4`` are hidden, and so is the root ``2m - 3``, which is left out. Edges of
length zero, at observed inner nodes and in large families, are contracted afterwards.
"""

import numpy as np

from exponents.data.pieces import STEPS_AT_ONCE, pieces
from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import kernel

#: Distances that differ by less than this are equal.
RESOLUTION = 1e-9
# A row that cannot beat the best pair by more than rounding needs no search.
_ROUNDING = 1e-12
# Writing down a column misses the cache, and costs about this many simple steps an entry.
_COLUMN_COST = 30
# An exponent up to this keeps a squared error within the floats.
_LARGEST_EXPONENT = 600
# Where no pair passes, the tolerance grows by this factor.
_WIDENING = 1.5
# Far nodes would pass for lack of evidence, so a pair waits until the tolerance is this many times
# its own standard error.
_FAR_ERRORS = 16
# Sorting this many pairs takes about a tenth of a second.
_PAIRS_SORTED_AT_ONCE = 2**19


def neighbour_joining(distances: Array) -> Array:
    """Keep joining the pair of least ``d(i, j) - u(i) - u(j)``; ``u`` is the mean distance."""
    active = size = len(distances)
    parents, names, sums = np.full(2 * size - 3, 2 * size - 3), np.arange(size), np.empty((3, size))
    while active > 3:
        active = _join_neighbours(distances, active, sums, names, parents)
    return parents


@kernel
def _join_neighbours(
    distances: Array, active: int, sums: Array, names: Array, parents: Array
) -> int:
    """Join pairs among the first ``active`` rows for a short while, and say how many are left.

    ``floor[i]`` stays below every ``d(i, j) - u(j)``, so most rows need no search.
    """
    size, work = len(distances), 0
    totals, means, floor = sums[0], sums[1], sums[2]
    for i in range(size if active == size else 0):
        total = 0.0
        for j in range(size):
            total += distances[i, j]
        totals[i], means[i], floor[i], distances[i, i] = total, total / (size - 2), -np.inf, np.inf
    while active > 3 and work < STEPS_AT_ONCE:
        i, j, searched = _closest_pair(distances, means, floor, active)
        last, between = active - 1, distances[i, j]
        # The new node takes row i.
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
        # The last row moves to row j.
        for k in range(active):
            floor[k] = min(floor[k] - rise, distances[i, k] - means[i])
            distances[j, k] = distances[k, j] = distances[last, k]
        distances[j, j] = np.inf
        names[j], totals[j] = names[last], totals[last]
        means[j], floor[j] = means[last], floor[last]
        active, work = last, work + active * (searched + _COLUMN_COST)
    return active


@kernel
def _closest_pair(
    distances: Array, means: Array, floor: Array, active: int
) -> tuple[int, int, int]:
    """The pair to join, and how many rows had to be searched."""
    start, best, first, second, searched = 0, np.inf, 0, 1, 0
    for i in range(active):
        if floor[i] - means[i] < floor[start] - means[start]:
            start = i
    for step in range(active):
        i = start + step - (active if start + step >= active else 0)
        if floor[i] - means[i] < best - _ROUNDING:
            row, least, partner = distances[i], np.inf, 0
            for j in range(active):
                if row[j] - means[j] < least:
                    least, partner = row[j] - means[j], j
            floor[i], searched = least, searched + 1
            if least - means[i] < best:
                best, first, second = least - means[i], i, partner
    return min(first, second), max(first, second), searched


def recursive_grouping(distances: Array, rows: float, rank: int) -> Array:
    """Group the nodes for which ``d(i, k) - d(j, k)`` is constant in ``k``, and repeat.

    Constant means within the sampling error of ``rows`` rows, where a distance is a sum of
    ``rank`` logarithms. If no pair passes, the tolerance widens until one does.
    """
    size = len(distances)
    parents, names = np.full(2 * size - 3, 2 * size - 3), np.arange(size)
    fresh = size
    while len(names) > 3:
        errors, width = _standard_errors(distances, rows, rank), np.sqrt(np.log(len(names)))
        while not len(pairs := _sibling_pairs(distances, errors, width)):
            width *= _WIDENING
        pairs = _nearest_disjoint(pairs, distances)[: len(names) - 3]
        left = np.ones(len(names), dtype=bool)
        for some in pieces(len(pairs), _COLUMN_COST * len(names)):
            _merge_siblings(distances, errors, pairs[some], left)
        merged = np.arange(fresh, fresh + len(pairs))
        parents[names[pairs]], names[pairs[:, 0]] = merged[:, None], merged
        names, distances, fresh = names[left], distances[np.ix_(left, left)], fresh + len(pairs)
    return parents


def _standard_errors(distances: Array, rows: float, rank: int) -> Array:
    errors = np.full_like(distances, RESOLUTION)
    for some in pieces(len(distances) if rows < np.inf else 0, _COLUMN_COST * len(distances)):
        exponents = np.minimum(2 * distances[some] / rank, _LARGEST_EXPONENT)
        errors[some] += np.sqrt(rank * np.expm1(exponents) / rows)
    return errors


def _sibling_pairs(distances: Array, errors: Array, width: float) -> Array:
    """The pairs whose intervals for ``d(i, k) - d(j, k)`` have a point in common."""
    size = len(distances)
    nearest = np.empty(size, dtype=np.int64)
    found = [
        _siblings_of_rows(distances, errors, width, some.start, some.stop, nearest)
        for some in pieces(size, size**2)
    ]
    return np.concatenate(found)


@kernel
def _siblings_of_rows(
    distances: Array, errors: Array, width: float, first: int, stop: int, nearest: Array
) -> Array:
    """Test these rows against all before them, whose ``nearest`` nodes are known by now."""
    size, count = len(distances), 0
    pairs = np.empty(((stop - first) * stop, 2), np.int64)
    for i in range(first, stop):
        least = np.inf
        for k in range(size):
            if k != i and distances[i, k] < least:
                least, nearest[i] = distances[i, k], k
        for j in range(i):
            if errors[i, j] > width / _FAR_ERRORS:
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


def _nearest_disjoint(pairs: Array, distances: Array) -> Array:
    """Take the nearest pair, then the nearest that shares no node with it, and so on."""
    taken, chosen = np.zeros(len(distances), dtype=bool), []
    lengths = distances[pairs[:, 0], pairs[:, 1]]
    while len(pairs):
        last = min(len(pairs), _PAIRS_SORTED_AT_ONCE) - 1
        (near,) = np.nonzero(lengths <= np.partition(lengths, last)[last])
        ordered = pairs[near[np.argsort(lengths[near], kind="stable")]]
        chosen.append(ordered[: _take_disjoint(ordered, taken)])
        if len(near) == len(pairs):
            break
        free = ~(taken[pairs[:, 0]] | taken[pairs[:, 1]])
        pairs, lengths = pairs[free], lengths[free]
    return np.concatenate(chosen)


@kernel
def _take_disjoint(pairs: Array, taken: Array) -> int:
    """Move to the front each pair whose nodes are not yet ``taken``, and count them."""
    count = 0
    for row in range(len(pairs)):
        i, j = pairs[row, 0], pairs[row, 1]
        if not (taken[i] or taken[j]):
            taken[i] = taken[j] = True
            pairs[count, 0], pairs[count, 1] = i, j
            count += 1
    return count


@kernel
def _merge_siblings(distances: Array, errors: Array, pairs: Array, left: Array) -> None:
    """Let the first of each pair stand for both, and strike the second from ``left``."""
    size = len(distances)
    for pair in range(len(pairs)):
        i, j = pairs[pair, 0], pairs[pair, 1]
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
        left[j] = False
