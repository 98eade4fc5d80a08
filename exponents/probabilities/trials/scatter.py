"""Scatter matrices of standard Gaussian samples, with the trial as the last and fastest index.

A trial's few nodes make loops too short to vectorise, so each loop here runs across trials. The
scatter matrix of ``m`` rows is Wishart, and Bartlett's decomposition gives it as ``R R'``. These
*roots* are laid out as ``[node, column, trial]``, with at most as many columns as nodes.
"""

from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.trials.random_words import WORD_BLOCK, fill_words
from exponents.probabilities.trials.variates import fill_chis, fill_normals
from exponents.runtime.kernels import kernel, reordering_kernel

#: The trials whose roots are held at once: enough to fill the vectors, yet within the cache.
LANES = 256
#: With more nodes, or fewer trials, a matrix product for each trial is quicker.
MOST_NODES_IN_LANES, _LEAST_LANES = 128, 8
# Those products take this many rows at a time, which skips most of the zeros.
_BAND = 64


class Scatter(NamedTuple):
    """Sums over the rows of standardised nodes, with a column for each trial."""

    #: Of each pair's products, in the order of `verdicts`.
    products: Array
    #: Of each node's squares.
    squares: Array

    @classmethod
    def split(cls, entries: Array, size: int) -> "Scatter":
        return cls(entries[:-size], entries[-size:])


def scatter_of(roots: Array, triangular: bool = False) -> Scatter:
    """``R R'``, for roots that may be known to be 0 above the diagonal."""
    size, _, trials = roots.shape
    entries = np.empty((size * (size + 1) // 2, trials))
    if size <= MOST_NODES_IN_LANES and trials >= _LEAST_LANES:
        fill_products(entries, 0, np.ascontiguousarray(roots), triangular)
        return Scatter.split(entries, size)
    roots = np.ascontiguousarray(roots.transpose(2, 0, 1))
    for top in range(0, size, _BAND):
        earlier = roots[:, : top + _BAND, : top + _BAND if triangular else None]
        _copy_band(entries, size, top, earlier[:, top:] @ earlier.mT)
    return Scatter.split(entries, size)


@kernel
def _copy_band(entries: Array, size: int, top: int, band: Array) -> None:
    """Copy the lower triangle of some rows of each trial's matrix, from the row ``top`` on."""
    for trial in range(len(band)):
        for node in range(top, top + band.shape[1]):
            row, first = band[trial, node - top], np.uint64(node * (node - 1) >> 1)
            entries[len(entries) - size + node, trial] = row[node]
            for other in range(np.uint64(node)):
                entries[first + other, trial] = row[other]


@kernel
def fill_scatter(
    entries: Array, roots: Array, parents: Array, steps: Array, laws: Array, streams: Array
) -> None:
    """Write the entries of a `Scatter`, with ``roots`` as room for a few trials at a time."""
    for start in range(0, entries.shape[1], roots.shape[2]):
        # Plain literals would make Numba compile both kernels a second time.
        fill_roots(roots, parents, steps, laws, np.int64(0), streams)
        fill_products(entries, start, roots, np.bool_(True))


@reordering_kernel
def fill_roots(
    roots: Array, parents: Array, steps: Array, laws: Array, whole: int | np.int64, streams: Array
) -> None:
    """Bartlett's factor, after ``whole`` columns of plain normals, passed down a tree.

    ``steps`` holds each node's correlation with its parent and the size of its own noise, and
    ``laws`` the `chi_laws` of the diagonal. Above that, ``roots`` must hold zeros.
    """
    size, width, lanes = roots.shape
    normals, rows = np.empty(width * lanes + WORD_BLOCK), roots.reshape(size, width * lanes)
    words = np.empty((width + 1) * lanes + WORD_BLOCK, dtype=np.uint64)
    for node in range(size):
        rho, spread, diagonal = steps[node, 0], steps[node, 1], whole + node
        below, filled = min(diagonal, width) * lanes, min(diagonal + 1, width) * lanes
        fill_words(words, filled + lanes, streams)
        fill_normals(normals, filled, words)
        own, inherited = rows[node], rows[parents[node]]
        if rho == 0:
            inherited = normals
        for cell in range(below):
            own[cell] = rho * inherited[cell] + spread * normals[cell]
        chis = own[below:filled]
        fill_chis(chis, laws[node], normals[below:], words[filled:])
        for cell in range(len(chis)):
            chis[cell] *= spread


@reordering_kernel
def fill_products(
    entries: Array, start: int | np.int64, roots: Array, triangular: bool | np.bool_
) -> None:
    """Write ``R R'`` to the entries of a `Scatter`, from the trial ``start`` on."""
    size, width, lanes = roots.shape
    lanes, first = min(lanes, entries.shape[1] - start), np.uint64(start)
    for node in range(size):
        for other in range(node + 1):
            entry = (node * (node - 1) >> 1) + other if other < node else len(entries) - size + node
            columns = min(other + 1, width) if triangular else width
            # Two columns at a time halve the traffic to memory. The first pass takes any odd one.
            second = 1 - columns % 2
            for lane in range(np.uint64(lanes)):
                entries[entry, first + lane] = (
                    roots[node, 0, lane] * roots[other, 0, lane]
                    + roots[node, second, lane] * roots[other, second, lane] * second
                )
            for column in range(1 + second, columns, 2):
                for lane in range(np.uint64(lanes)):
                    entries[entry, first + lane] += (
                        roots[node, column, lane] * roots[other, column, lane]
                        + roots[node, column + 1, lane] * roots[other, column + 1, lane]
                    )
