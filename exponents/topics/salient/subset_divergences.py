"""The divergence of two discrete distributions, or samples, on each of many subsets of nodes.

The kernels fill the last axis of ``out``. If that has one place, it gets the divergence. With
three, the others get the information between the group and the subset, and the rows used.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.formulas.information import divergence_term, information_term
from exponents.learning.bits import popcount
from exponents.runtime.kernels import inlined, kernel

#: Takes subsets as rows of positions, and gives a divergence each.
Scorer = Callable[[Array], Array]

#: Up to this many cells, a step for each cell and 64 rows beats a step for each row.
MOST_PACKED_CELLS = 128
# Past this ratio of two probabilities, ``divergence_term`` would overflow.
_GREATEST_RATIO = 1e290


class Smoothing(NamedTuple):
    """Imaginary rows: so many to each cell of a table, and so many in all, spread evenly."""

    to_each: float = 0.0
    in_all: float = 0.0


@kernel
def _compare(counts: Array, cells: int, smoothing: Smoothing, out: Array) -> None:
    """Fill ``out`` for two tables that follow one another; with NaN if one is empty."""
    first = second = 0.0
    for cell in range(cells):
        first, second = first + counts[cell], second + counts[cell + cells]
    if first == 0 or second == 0:
        for place in range(len(out)):
            out[place] = np.nan
        return
    if len(out) > 1:
        rows, information = first + second, 0.0
        for cell in range(cells):
            both = counts[cell] + counts[cell + cells]
            information += information_term(counts[cell], first, both, rows)
            information += information_term(counts[cell + cells], second, both, rows)
        out[1], out[2] = information / rows, rows
    pseudocount = smoothing.to_each + smoothing.in_all / cells
    first, second, total = first + cells * pseudocount, second + cells * pseudocount, 0.0
    for cell in range(cells):
        p, q = (counts[cell] + pseudocount) / first, (counts[cell + cells] + pseudocount) / second
        if q * _GREATEST_RATIO > p:
            total += q * divergence_term((p - q) / q)
        elif p > 0:
            total += p * (np.log(p) - np.log(q) - 1)
    out[0] = total


@kernel
def counted_divergences(
    columns: Array,
    sizes: Array,
    groups: Array,
    weights: Array,
    subsets: Array,
    smoothing: Smoothing,
    out: Array,
) -> None:
    """Fill ``out[trial, subset]``, comparing the rows of group 0 with those of group 1.

    Each trial gives the rows its own weights. A subset uses the rows that hold all its nodes.
    Subsets that start alike share work, so give them in lexicographic order.
    """
    k, counts = subsets.shape[1], np.empty(1)
    # Row j holds each sample's cell in the tables of the first j nodes, or -1 after a gap.
    cells_of = np.empty((k + 1, len(groups)), np.int32)
    for i in range(len(groups)):
        cells_of[0, i] = groups[i]
    for index in range(len(subsets)):
        cells = place_rows(columns, sizes, subsets, index, cells_of)
        if len(counts) <= 2 * cells:
            counts = np.empty(2 * cells + 1)
        for trial in range(len(weights)):
            for cell in range(2 * cells + 1):
                counts[cell] = 0.0
            for i in range(len(groups)):
                counts[np.uint32(cells_of[k, i] + 1)] += weights[trial, i]
            _compare(counts[1:], cells, smoothing, out[trial, index])


@inlined
def place_rows(columns: Array, sizes: Array, subsets: Array, index: int, cells_of: Array) -> int:
    """Update ``cells_of`` from the subset before ``index``, and return the size of the table."""
    cells, shared = 1, index > 0
    for j in range(subsets.shape[1]):
        node = subsets[index, j]
        cells, shared = cells * sizes[node], shared and node == subsets[index - 1, j]
        if not shared:
            _refine(cells_of[j], columns[node], np.int32(sizes[node]), cells_of[j + 1])
    return cells


@kernel
def _refine(coarse: Array, column: Array, size: np.int32, fine: Array) -> None:
    """Each row's cell in a table with one more column; -1 after a gap."""
    for i in range(len(coarse)):
        fine[i] = -1 if (coarse[i] | column[i]) < 0 else coarse[i] * size + column[i]


@kernel
def packed_divergences(
    planes: Array,
    starts: Array,
    sizes: Array,
    split: int,
    subsets: Array,
    smoothing: Smoothing,
    out: Array,
) -> None:
    """Like `counted_divergences`, for small tables of unweighted rows, 64 rows at a time.

    ``planes`` are those of `pack_states`; the words before ``split`` are group 0's.
    """
    k, words = subsets.shape[1], planes.shape[1]
    # masks[j, cell] marks the samples in that cell of the table of the first j nodes.
    masks = np.empty((k, MOST_PACKED_CELLS, words), np.uint64)
    counts = np.empty(2 * MOST_PACKED_CELLS)
    for word in range(words):
        masks[0, 0, word] = ~np.uint64(0)
    for index in range(len(subsets)):
        cells, shared = 1, index > 0
        for j in range(k):
            node = subsets[index, j]
            size, shared = sizes[node], shared and j < k - 1 and node == subsets[index - 1, j]
            for cell in range(0 if shared else cells):
                for state in range(size):
                    mask, plane = masks[j, cell], planes[starts[node] + state]
                    fine = cell * size + state
                    if j < k - 1:
                        _intersect(mask, plane, masks[j + 1, fine])
                    else:
                        counts[fine] = _overlap(mask, plane, 0, split)
                        counts[fine + cells * size] = _overlap(mask, plane, split, words)
            cells *= size
        _compare(counts, cells, smoothing, out[index])


@inlined
def _intersect(first: Array, second: Array, both: Array) -> None:
    for word in range(len(both)):
        both[word] = first[word] & second[word]


@inlined
def _overlap(first: Array, second: Array, start: int, stop: int) -> int:
    count = 0
    for word in range(np.uint64(start), np.uint64(stop)):
        count += popcount(first[word] & second[word])
    return count


@kernel
def table_divergences(tables: Array, offsets: Array) -> Array:
    """The divergence of each pair of tables, which follow one another from each offset."""
    values = np.empty((len(offsets) - 1, 1))
    for i in range(len(values)):
        cells = (offsets[i + 1] - offsets[i]) // 2
        _compare(tables[offsets[i] :], cells, Smoothing(0.0, 0.0), values[i])
    return values.ravel()
