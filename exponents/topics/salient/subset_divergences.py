"""The divergence of two distributions on each of many subsets of their nodes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from exponents.data.cells import listed
from exponents.data.labels import Node
from exponents.formulas.arithmetic import Array
from exponents.formulas.information import divergence_term
from exponents.learning.bits import popcount
from exponents.runtime.kernels import dual_use, inlined, kernel

dual_use(divergence_term)

#: Takes subsets as rows of positions, and gives a divergence each.
Scorer = Callable[[Array], Array]

#: Up to this many cells, a step for each cell and 64 rows beats a step for each row.
MOST_PACKED_CELLS = 128
# A node with less of its variance left than this is a function of the others, up to rounding.
_LEAST_VARIANCE = 1e-12


class Added(NamedTuple):
    """Imaginary rows: so many to each cell of a table, and so many in all, spread evenly."""

    to_each: float = 0.0
    in_all: float = 0.0


@inlined
def _counted_divergence(counts: Array, start: int, cells: int, added: Added) -> float:
    """The divergence of two tables that follow one another; NaN if one is empty."""
    first = second = 0.0
    for cell in range(start, start + cells):
        first, second = first + counts[cell], second + counts[cell + cells]
    if first == 0 or second == 0:
        return np.nan
    pseudocount = added.to_each + added.in_all / cells
    first, second, total = first + cells * pseudocount, second + cells * pseudocount, 0.0
    for cell in range(start, start + cells):
        p, q = (counts[cell] + pseudocount) / first, (counts[cell + cells] + pseudocount) / second
        if q > 1e-290 * p:
            total += q * divergence_term((p - q) / q)
        elif p > 0:
            total += p * (np.log(p) - np.log(q) - 1)
    return total


@kernel
def counted_divergences(
    columns: Array, sizes: Array, sides: Array, weights: Array, subsets: Array, added: Added
) -> Array:
    """``[trial, subset]``: the divergence of the rows of side 0 from those of side 1.

    Each trial gives the rows its own weights. A subset uses the rows that hold all its nodes.
    Subsets that start alike share work, so give them in lexicographic order.
    """
    k, values, counts = subsets.shape[1], np.empty((len(weights), len(subsets))), np.empty(1)
    # Row j holds each sample's cell in the tables of the first j nodes, or -1 after a gap.
    cells_of = np.empty((k + 1, len(sides)), np.int32)
    for i in range(len(sides)):
        cells_of[0, i] = sides[i]
    for index in range(len(subsets)):
        cells, shared = 1, index > 0
        for j in range(k):
            node = subsets[index, j]
            cells, shared = cells * sizes[node], shared and node == subsets[index - 1, j]
            if not shared:
                _refine(cells_of[j], columns[node], np.int32(sizes[node]), cells_of[j + 1])
        if len(counts) <= 2 * cells:
            counts = np.empty(2 * cells + 1)
        for trial in range(len(weights)):
            for cell in range(2 * cells + 1):
                counts[cell] = 0.0
            for i in range(len(sides)):
                counts[np.uint32(cells_of[k, i] + 1)] += weights[trial, i]
            values[trial, index] = _counted_divergence(counts, 1, cells, added)
    return values


@kernel
def _refine(coarse: Array, column: Array, size: np.int32, fine: Array) -> None:
    for i in range(len(coarse)):
        fine[i] = -1 if (coarse[i] | column[i]) < 0 else coarse[i] * size + column[i]


@kernel
def packed_divergences(
    planes: Array, starts: Array, sizes: Array, split: int, subsets: Array, added: Added
) -> Array:
    """Like `counted_divergences`, for small tables of unweighted rows, 64 rows at a time.

    ``planes`` are those of `pack_states`; the words before ``split`` are side 0's.
    """
    k, words, values = subsets.shape[1], planes.shape[1], np.empty(len(subsets))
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
        values[index] = _counted_divergence(counts, 0, cells, added)
    return values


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
    """The divergence of each pair of tables, which lie side by side from one offset to the next."""
    values = np.empty(len(offsets) - 1)
    for i in range(len(values)):
        values[i] = _counted_divergence(
            tables, offsets[i], (offsets[i + 1] - offsets[i]) // 2, Added(0.0, 0.0)
        )
    return values


class Moments(NamedTuple):
    """A normal distribution. ``correlations`` takes pairs of distinct positions, as rows."""

    means: Array
    scales: Array
    correlations: Callable[[Array], Array]


def normal_divergences(p: Moments, q: Moments, nodes: Sequence[Node], subsets: Array) -> Array:
    """Each subset's divergence, as a sum of terms that are never negative."""
    ratio, shift = (p.scales / q.scales)[subsets], ((p.means - q.means) / q.scales)[subsets]
    first = ratio[..., None] * _factors(p, nodes, subsets)
    whitened = np.concatenate([first, shift[..., None]], axis=2)
    second, steps = _factors(q, nodes, subsets), np.arange(subsets.shape[1])
    for row in steps:  # Forward substitution, for all subsets at once.
        whitened[:, row] -= np.einsum("sj,sjc->sc", second[:, row, :row], whitened[:, :row])
        whitened[:, row] /= second[:, row, row, None]
    variances = whitened[:, steps, steps] ** 2
    whitened[:, steps, steps] = 0
    return ((variances - 1 - np.log(variances)).sum(1) + (whitened**2).sum((1, 2))) / 2


def _factors(side: Moments, nodes: Sequence[Node], subsets: Array) -> Array:
    """The lower Cholesky factor of each subset's correlation matrix."""
    size = subsets.shape[1]
    matrices = np.tile(np.eye(size), (len(subsets), 1, 1))
    rows, columns = np.tril_indices(size, -1)
    links = np.column_stack([subsets[:, columns].ravel(), subsets[:, rows].ravel()])
    matrices[:, rows, columns] = side.correlations(links).reshape(len(subsets), len(rows))
    try:
        factors = np.linalg.cholesky(matrices)
        if (factors.diagonal(0, 1, 2) ** 2 > _LEAST_VARIANCE).all():
            return factors
    except np.linalg.LinAlgError:
        pass
    worst = subsets[np.linalg.eigvalsh(np.nan_to_num(matrices, nan=2))[:, 0].argmin()]
    raise ValueError(
        f"{listed(nodes[node] for node in worst)} have no positive definite covariance: one is a "
        "linear function of the others, or they have too few rows in common; drop one, or lower k"
    )
