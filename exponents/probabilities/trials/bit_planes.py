"""Draw the rows of a discrete tree 64 to a word, with a plane of bits for each state.

A row takes a state if its uniform number is below that state's hazard. The first binary digit at
which the two differ decides, and each digit differs with probability 1/2. So one random word
settles half of 64 rows, and the law is exact for any hazard.

The arguments are those of `count_kernels`.
"""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.learning.bit_instructions import popcount
from exponents.probabilities.trials.random_words import WORD_BLOCK, fill_words
from exponents.runtime.kernels import inlined, kernel
from exponents.runtime.random_bits import random_word

# The words of a plane that are dealt together. Their random words stay in the first cache.
_BLOCK_WORDS = 256
# So many digits are compared for every row, in vectors. One row in 4,096 then needs more.
_DIGITS = 12
# The planes of a large model are kept within this many words.
_MOST_WORDS = 2**17


def add_packed_counts(
    layout: Array, hazards: Array, groups: Array, streams: Array, counts: Array, stop: Array
) -> None:
    """Deal the groups' rows among the planes, and count the planes' overlaps."""
    _, sizes, _, starts = layout
    # Plane 0 marks the rows that exist. `firsts` and `counted` say which plane is which state.
    firsts = np.cumsum(sizes) - sizes + 1
    listed = np.where(starts < 0, 0, sizes - 1)
    counted = (firsts - starts).repeat(listed) + np.arange(counts.shape[1])
    height = int(sizes.sum()) + 1
    planes = np.empty((height, _BLOCK_WORDS if height * _BLOCK_WORDS < _MOST_WORDS else 64), "u8")
    work = np.empty((_DIGITS + 2) * _BLOCK_WORDS + WORD_BLOCK, dtype=np.uint64)
    spans = np.empty((_BLOCK_WORDS, 3), dtype=np.int64)
    tree = layout, firsts, counted
    _add_packed_counts(*tree, hazards, groups, streams, planes, work, spans, counts, stop)


@kernel
def _add_packed_counts(
    layout: Array,
    firsts: Array,
    counted: Array,
    hazards: Array,
    groups: Array,
    streams: Array,
    planes: Array,
    work: Array,
    spans: Array,
    counts: Array,
    stop: Array,
) -> None:
    group, done = 0, 0
    while group < len(groups) and not stop[0]:
        # Groups of one law share a block. Each takes a span of words, and a long one several.
        law, words, filled = groups[group, 2], np.int64(0), np.int64(0)
        while group < len(groups) and groups[group, 2] == law and words < planes.shape[1]:
            spans[filled, 0], spans[filled, 1] = groups[group, 0], words
            while done < groups[group, 1] and words < planes.shape[1]:
                rows = groups[group, 1] - done
                planes[0, words] = -1 if rows >= 64 else (1 << rows) - 1
                words, done = words + 1, done + 64
            spans[filled, 2] = words
            filled += 1
            if done >= groups[group, 1]:
                group, done = group + 1, 0
        for node in range(len(firsts)):
            parent, size, offset = layout[0, node], layout[1, node], layout[2, node]
            source, contexts = (0, 1) if parent < 0 else (firsts[parent], layout[1, parent])
            table = hazards[law, offset:]
            _deal(planes, words, source, contexts, firsts[node], size, table, work, streams)
        add_overlaps(counts, planes, counted, spans, filled)


@inlined
def _deal(
    planes: Array,
    words: np.int64,
    source: int,
    contexts: int,
    first: int,
    size: int,
    hazards: Array,
    work: Array,
    streams: Array,
) -> None:
    """Deal the rows of the planes from ``source`` on among those from ``first`` on.

    No row is in two contexts, so all the contexts use the same random words.
    """
    last, width = first + size - 1, np.uint64(words)
    undecided = work[len(work) - _BLOCK_WORDS :]
    for word in range(width):
        planes[last, word] = planes[0, word]
    for state in range(size - 1):
        plane = first + state
        fill_words(work, _DIGITS * int(words) + 1, streams)
        for word in range(width):
            planes[plane, word] = 0
        for context in range(contexts):
            scaled = hazards[context * size + state] * 2**_DIGITS
            digits = np.int64(scaled) - (scaled == 2**_DIGITS)
            any_undecided = np.uint64(0)
            for word in range(width):
                rows, taken = planes[source + context, word] & planes[last, word], np.uint64(0)
                for place in range(_DIGITS):
                    differs = rows & work[np.uint64(place) * width + word]
                    taken |= differs & np.uint64(-(digits >> (_DIGITS - 1 - place) & 1))
                    rows ^= differs
                planes[plane, word] |= taken
                undecided[word] = rows
                any_undecided |= rows
            for word in range(width if any_undecided else np.uint64(0)):
                if undecided[word]:
                    seed = random_word(work[_DIGITS * words], int(word))
                    planes[plane, word] |= _below(scaled - digits, undecided[word], seed)
        for word in range(width):
            planes[last, word] ^= planes[plane, word]


@inlined
def _below(hazard: float, rows: np.uint64, seed: np.uint64) -> np.uint64:
    """Those of a word's rows whose uniform numbers are below ``hazard``, one digit at a time."""
    taken = np.uint64(0)
    while rows:
        seed = random_word(seed, 1)
        is_one = hazard >= 0.5
        taken |= rows & seed & np.uint64(-np.int64(is_one))
        rows, hazard = rows & ~seed, 2 * hazard - is_one
    return taken


@kernel
def add_overlaps(
    counts: Array, planes: Array, counted: Array, spans: Array, filled: int | np.int64
) -> None:
    """Count the bits that the ``counted`` planes share in each span ``(trial, start, end)``."""
    for span in range(filled):
        trial, start, end = spans[span, 0], np.uint64(spans[span, 1]), np.uint64(spans[span, 2])
        for row in range(len(counted)):
            one = np.uint64(counted[row])
            for column in range(row + 1):
                other, both = np.uint64(counted[column]), 0
                for word in range(start, end):
                    both += popcount(planes[one, word] & planes[other, word])
                counts[trial, row, column] += both
