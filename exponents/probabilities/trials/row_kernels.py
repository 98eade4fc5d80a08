"""Compiled loops over the rows of discrete samples, held as ``codes[node, trial, row]``.

With many states a table has more cells than planes of bits can afford, so rows are drawn and
counted one at a time.
"""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.trials.random_words import fill_words
from exponents.runtime.kernels import dual_use, kernel
from exponents.runtime.random_bits import random_word

#: A guide table cuts the unit interval into this many slots (Chen and Asau's method).
SLOTS = 1024
#: Added to the first state of a slot in which a later state begins.
SHARED = 2**15
# A loop of fixed length is unrolled.
_RUN = 8


@kernel
def fill_tree_rows(
    codes: Array, parents: Array, guides: Array, ends: Array, words: Array, streams: Array
) -> None:
    """Fill ``codes[node]``, whose length is a multiple of 8, by inverting distribution functions.

    ``parents`` holds each node's parent and its first context. For each context, ``ends`` holds the
    distribution function times `SLOTS`, and ``guides`` the state at the start of each slot.
    """
    length, shorts = codes.shape[1], words.view(np.uint16)
    for node in range(len(parents)):
        parent, first = parents[node, 0], np.uint64(parents[node, 1])
        fill_words(words, length // 4 + 1, streams)
        own, above = codes[node], codes[parent]
        for start in range(0, length, _RUN):
            for step in range(_RUN):
                row = np.uint64(start + step)
                context, slot = first + above[row], shorts[row] & np.uint64(SLOTS - 1)
                state = np.uint64(guides[context * np.uint64(SLOTS) + slot])
                if state >= SHARED:
                    state -= np.uint64(SHARED)
                    word = random_word(words[length // 4], start + step)
                    within = np.int64(word >> np.uint64(11)) * 2.0**-53
                    while within >= ends[context, state] - slot:
                        state += np.uint64(1)
                own[row] = state


@kernel
def fill_bins(
    codes: Array, values: Array, parents: Array, steps: Array, cuts: Array, sizes: Array
) -> None:
    """Pass standard normals down a Gaussian tree, as `fill_roots` does, and find their bins."""
    for node in range(len(parents)):
        own, inherited, bins = values[node], values[parents[node]], codes[node]
        for row in range(len(own) if steps[node, 0] else 0):
            own[row] = steps[node, 0] * inherited[row] + steps[node, 1] * own[row]
        for row in range(len(own)):
            bins[row] = 0
        for place in range(sizes[node] - 1):
            cut = cuts[node, place]
            for row in range(len(own)):
                bins[row] += own[row] > cut


@kernel
def fill_information_keys(
    keys: Array, seen: Array, codes: Array, sizes: Array, entropy: Array, places: Array
) -> None:
    """The tabulated `InformationKeys`, as ``keys[pair, trial]``, and the states that occur.

    ``places`` is room for the cell of each row in a pair's table. The narrower, the quicker.
    """
    size, trials, n = codes.shape
    most = 0
    for node in range(size):
        most = max(most, sizes[node])
    table, margins = np.empty(most * most, dtype=np.uint32), np.empty(size, dtype=np.int64)
    for cell in range(len(table)):
        table[cell] = 0
    for trial in range(trials):
        for node in range(1, size):
            for other in range(node):
                width, cells = np.uint16(sizes[node]), sizes[node] * sizes[other]
                for row in range(n):
                    places[row] = codes[other, trial, row] * width + codes[node, trial, row]
                for row in range(n):
                    table[places[row]] += 1
                # A node's margin is read from the first table that holds it.
                if other == 0:
                    margin = _margin(table, sizes[node], 1, sizes[0], sizes[node], entropy)
                    margins[node], seen[trial, node] = margin
                if node == 1:
                    margin = _margin(table, sizes[0], sizes[1], sizes[1], 1, entropy)
                    margins[0], seen[trial, 0] = margin
                key = entropy[n] - margins[node] - margins[other]
                if cells > 2 * n:  # Most cells are empty, so those in use are found from the rows.
                    for row in range(n):
                        key += entropy[table[places[row]]]
                        table[places[row]] = 0
                else:
                    for cell in range(cells):
                        key += entropy[table[cell]]
                        table[cell] = 0
                keys[(node * (node - 1) >> 1) + other, trial] = key


@dual_use
def _margin(
    table: Array, states: int, step: int, others: int, other_step: int, entropy: Array
) -> tuple[int, int]:
    """The ``entropy`` of the counts of one end of a flat table, and how many of them are not 0."""
    total, seen = 0, 0
    for state in range(states):
        count = np.uint64(0)
        for other in range(others):
            count += table[np.uint64(state * step + other * other_step)]
        total, seen = total + entropy[count], seen + int(count > 0)
    return total, seen
