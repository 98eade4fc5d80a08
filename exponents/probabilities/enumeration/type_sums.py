"""The compiled sum over types: every way in which ``n`` samples can fill a table's cells.

Consecutive types differ in at most three cells, so the weights of the pairs and the type's
log-probability are updated, never recomputed. Both are integers, so no rounding builds up.
"""

from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import inlined, kernel

# A share of tie-breaks is a ratio of small integers: below this it is the rounding of a zero.
_NO_SHARE = 1e-12


class CellMargins(NamedTuple):
    """How a table's cells add up to the weights of its pairs, and to the log-probability."""

    #: ``slots[c, m]`` is the counter that cell ``c`` feeds in margin ``m``: pairs, then nodes.
    slots: Array
    #: The two node margins of each pair.
    ends: Array
    #: What a counter adds to its margin's weight: for informations, ``k log k`` as integers.
    count_terms: Array
    #: ``log(p^k / k!)`` for each cell, in multiples of ``unit``.
    cell_terms: Array
    unit: float
    #: The value that each counter starts from.
    origins: Array


class Penalties(NamedTuple):
    """What is taken from the weights of the pairs, in the unit of ``count_terms``."""

    #: A few units for each pair: enough to settle a tie, and too few to change anything else.
    fixed: Array
    #: The chance level by the numbers of states that occur at the two ends; empty for no penalty.
    levels: Array
    #: The weight of each pair where one of its ends is constant.
    constant: Array
    #: The first counter of each margin, and one past the last.
    firsts: Array


class RightTrees(NamedTuple):
    """The right trees, each as the comparisons that make it the maximum spanning tree."""

    #: ``checks[t]`` holds rows (non-edge, edge on its path, that edge's place in tree ``t``),
    #: grouped by non-edge. ``lengths[t]`` of them are in use.
    checks: Array
    lengths: Array
    #: The number of edges in a tree.
    size: int
    ties_fail: bool


@kernel
def sum_errors(
    first: Array, steps: int, cells: CellMargins, trees: RightTrees, penalties: Penalties
) -> float:
    """``log(P(error) / n!)`` over ``steps`` types from ``first`` on, in colexicographic order."""
    slots, ends, count_terms, cell_terms, unit, origins = cells
    checks, lengths, size, ties_fail = trees
    counts, pairs, margins = first.copy(), len(ends), slots.shape[1]
    counters, sums = origins.copy(), np.zeros(margins, np.int64)
    weights, logarithm, lowest = np.zeros(pairs, np.int64), 0, 0
    for cell in range(len(counts) - 1, -1, -1):
        logarithm += cell_terms[cell, counts[cell]]
        lowest = cell if counts[cell] else lowest
        for margin in range(margins):
            sums[margin] += _add(counters, slots[cell, margin], counts[cell], count_terms)
    for pair in range(pairs):
        sums[pair] -= penalties.fixed[pair]
    penalised, seen = len(penalties.levels) > 0, np.zeros(margins, np.int64)
    needs, reached = np.zeros(pairs, np.int64), np.zeros(1 << size)
    peak, total = -np.inf, 0.0
    for step in range(steps):
        if step:
            # One sample of the lowest occupied cell moves up, and the rest return to cell 0.
            source, rest = lowest, counts[lowest] - 1
            for target, amount in ((source + 1, 1), (0, rest if source else 0)):
                if amount:
                    logarithm += _shift(counts, source, -amount, cell_terms)
                    logarithm += _shift(counts, target, amount, cell_terms)
                    for margin in range(margins):
                        old, new = slots[source, margin], slots[target, margin]
                        if old != new:
                            sums[margin] += _add(counters, old, -amount, count_terms)
                            sums[margin] += _add(counters, new, amount, count_terms)
            lowest = 0 if rest else source + 1
        for pair in range(pairs):
            weights[pair] = sums[pair] - sums[ends[pair, 0]] - sums[ends[pair, 1]]
        if penalised:
            _penalise(weights, ends, counters, seen, penalties)
        wrong = 1.0
        for tree in range(len(lengths)):
            least = 1
            for row in range(lengths[tree]):
                least = min(least, weights[checks[tree, row, 1]] - weights[checks[tree, row, 0]])
                if least < 0:
                    break
            if least > 0:
                wrong = 0.0
                break
            if least == 0:
                wrong -= _tied_share(checks[tree, : lengths[tree]], weights, needs, reached)
        if wrong > _NO_SHARE:
            level = logarithm * unit
            if level > peak:
                total, peak = total * np.exp(peak - level), level
            total += (1.0 if ties_fail else wrong) * np.exp(level - peak)
    return peak + np.log(total)


@kernel
def _penalise(
    weights: Array, ends: Array, counters: Array, seen: Array, penalties: Penalties
) -> None:
    """Take from each pair's weight the chance level of the states that occur at its ends."""
    for margin in range(len(ends), len(seen)):
        seen[margin] = 0
        for slot in range(penalties.firsts[margin], penalties.firsts[margin + 1]):
            seen[margin] += counters[slot] > 0
    for pair in range(len(ends)):
        rows, columns = seen[ends[pair, 0]], seen[ends[pair, 1]]
        weights[pair] -= penalties.levels[rows, columns]
        if min(rows, columns) == 1:
            weights[pair] = penalties.constant[pair]


@inlined
def _add(counters: Array, slot: int, amount: int, count_terms: Array) -> int:
    """Add to a counter, and return the change in its ``k log k``."""
    before = np.uint64(counters[np.uint64(slot)])
    counters[np.uint64(slot)] += amount
    return count_terms[np.uint64(counters[np.uint64(slot)])] - count_terms[before]


@inlined
def _shift(counts: Array, cell: int, amount: int, cell_terms: Array) -> int:
    """Add to a cell, and return the change in its ``log(p^k / k!)``."""
    counts[cell] += amount
    return cell_terms[cell, counts[cell]] - cell_terms[cell, counts[cell] - amount]


@kernel
def _tied_share(checks: Array, weights: Array, needs: Array, reached: Array) -> float:
    """The share of the orders of tied pairs in which Kruskal's algorithm finds this tree.

    Each tied non-edge must come after all the edges that tie with it. Of the edges still to come
    and the non-edges that still wait for one, each is as likely to be next. ``reached[s]`` is the
    chance that the edges in the bit set ``s`` come first.
    """
    rivals, last, involved = 0, -1, 0
    for row in range(len(checks)):
        if weights[checks[row, 0]] == weights[checks[row, 1]]:
            if checks[row, 0] != last:
                needs[rivals], last = 0, checks[row, 0]
                rivals += 1
            needs[rivals - 1] |= 1 << checks[row, 2]
            involved |= 1 << checks[row, 2]
    reached[: involved + 1] = 0.0
    reached[0], done = 1.0, 0
    while done != involved:
        candidates, edges = 0, involved & ~done
        for rival in range(rivals):
            candidates += (needs[rival] & edges) != 0
        while edges:
            candidates, edges = candidates + 1, edges & (edges - 1)
        edges = involved & ~done
        while edges:
            reached[done | (edges & -edges)] += reached[done] / candidates
            edges &= edges - 1
        done = (done - involved) & involved
    return reached[involved]
