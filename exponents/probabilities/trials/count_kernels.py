"""Two compiled ways to draw the pair counts of a discrete sample without drawing its rows.

Both add to ``counts[trial]``, a lower triangle with a row and a column for each state of each
observed node but its last; ``starts`` gives a node's first row, or -1 if it is hidden. A trial is
made of groups of rows. Each group is ``(trial, rows, law)``, where ``hazards[law]`` holds every
``P(state | no earlier state, context)``, laid out like ``DiscreteTree.flat``.
"""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.bits import popcount
from exponents.runtime.kernels import inlined, kernel
from exponents.runtime.random_bits import random_word

_BLOCK_WORDS = 128


@kernel
def split_counts(
    layout: Array,
    whole_past: bool,
    hazards: Array,
    groups: Array,
    rng: np.random.Generator,
    counts: Array,
    stop: Array,
) -> None:
    """Split the rows by binomials, node after node, in a time that stops growing with ``n``.

    A node's context is its parent's state or, with ``whole_past``, all the states before it.
    """
    parents, sizes, offsets, starts = layout[0], layout[1], layout[2], layout[3]
    work = np.zeros((5, len(sizes) + 1), dtype=np.int64)
    left, states, contexts, filled, held = work[0], work[1], work[2], work[3], work[4]
    for group in range(len(groups)):
        trial, law = groups[group, 0], groups[group, 2]
        node, left[0], states[0] = 0, groups[group, 1], 0
        while node >= 0 and not stop[0]:
            if left[node] == 0:
                node -= 1
                continue
            state, rows = states[node], left[node]
            cell = (0 if parents[node] < 0 else contexts[parents[node]] * sizes[node]) + state
            hazard = hazards[law, offsets[node] + cell]
            if hazard < 1:
                rows = np.int64(rng.random() < hazard) if rows == 1 else rng.binomial(rows, hazard)
            states[node] += 1
            if rows == 0:
                continue
            left[node] -= rows
            contexts[node], known = cell if whole_past else state, filled[node]
            if starts[node] >= 0 and state < sizes[node] - 1:
                held[known] = own = np.uint64(starts[node] + state)
                known += 1
                for earlier in range(known):
                    counts[trial, own, np.uint64(held[earlier])] += rows
            if node + 1 < len(sizes):
                node += 1
                left[node], states[node], filled[node] = rows, 0, known


@kernel
def packed_counts(
    layout: Array, hazards: Array, groups: Array, seed: np.uint64, counts: Array, stop: Array
) -> None:
    """Draw a tree's rows 64 to a word, with a plane of bits for each state, and count overlaps."""
    parents, sizes, offsets, starts = layout[0], layout[1], layout[2], layout[3]
    # Plane 0 marks the rows that exist; `firsts` and `counted` say which plane is which state.
    firsts, counted = np.empty(len(sizes), np.int64), np.empty(counts.shape[1], np.uint64)
    total = 1
    for node in range(len(sizes)):
        firsts[node] = total
        for state in range(sizes[node] - 1 if starts[node] >= 0 else 0):
            counted[starts[node] + state] = total + state
        total += sizes[node]
    planes, drawn = np.empty((total + 2, _BLOCK_WORDS), dtype=np.uint64), 0
    for group in range(len(groups)):
        trial, left, law = groups[group, 0], groups[group, 1], groups[group, 2]
        while left > 0 and not stop[0]:
            words = min(_BLOCK_WORDS, (left + 511) // 512 * 8)
            for word in range(words):
                rows = min(left, 64)
                planes[0, word] = ~np.uint64(0) >> np.uint64(64 - rows) if rows else np.uint64(0)
                left -= rows
            for node in range(len(sizes)):
                first, size, parent = firsts[node], sizes[node], parents[node]
                for plane in range(first, first + size):
                    for word in range(words):
                        planes[plane, word] = 0
                for row in range(1 if parent < 0 else sizes[parent]):
                    source = 0 if parent < 0 else firsts[parent] + row
                    law_row = hazards[law, offsets[node] + row * size :]
                    drawn = _deal(planes, source, first, size, law_row, words, seed, drawn)
            for row in range(len(counted)):
                for column in range(row + 1):
                    one, other, both = counted[row], counted[column], 0
                    for word in range(words):
                        both += popcount(planes[one, word] & planes[other, word])
                    counts[trial, row, column] += both


@inlined
def _deal(
    planes: Array,
    source: int,
    first: int,
    size: int,
    hazards: Array,
    words: int,
    seed: np.uint64,
    drawn: int,
) -> int:
    """Deal the rows of one plane among ``size`` others; return the random words used so far.

    A row takes a state if its uniform number is below the hazard. The two are compared one
    binary digit at a time, and each digit settles half of the open rows.
    """
    waiting, undecided = planes[-1], planes[-2]
    for word in range(words):
        waiting[word] = planes[source, word]
    for state in range(size - 1):
        hazard, taken = hazards[state], planes[first + state]
        for word in range(words):
            undecided[word] = waiting[word]
        any_open = np.uint64(hazard > 0)
        while any_open:
            digit = ~np.uint64(0) if hazard >= 0.5 else np.uint64(0)
            hazard, any_open = 2 * hazard - (hazard >= 0.5), np.uint64(0)
            for word in range(words):
                differs = undecided[word] & random_word(seed, drawn + word)
                taken[word] |= differs & digit
                undecided[word] ^= differs
                any_open |= undecided[word]
            drawn += words
        for word in range(words):
            waiting[word] &= ~taken[word]
    for word in range(words):
        planes[first + size - 1, word] |= waiting[word]
    return drawn
