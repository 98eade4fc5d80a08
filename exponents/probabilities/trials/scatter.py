"""Scatter matrices of standard Gaussian samples, with the trial as the last and fastest index.

A trial's few nodes make loops too short to vectorise, so each loop here runs across trials. The
scatter matrix of ``m`` rows is Wishart, and Bartlett's decomposition gives it as ``R R'``. These
*roots* are laid out as ``[node, column, trial]``, with at most as many columns as nodes.
"""

from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.trials.variates import fill_chis, fill_normals
from exponents.runtime.kernels import kernel, reordering_kernel
from exponents.runtime.random_bits import random_word

#: The trials whose roots are held at once: enough to fill the vectors, yet within the cache.
LANES = 96
#: With more nodes, or fewer trials, a matrix product for each trial is quicker.
MOST_NODES_IN_LANES, LEAST_LANES = 40, 8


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
    if size <= MOST_NODES_IN_LANES and trials >= LEAST_LANES:
        entries = np.empty((size * (size + 1) // 2, trials))
        fill_products(entries, 0, np.ascontiguousarray(roots), triangular)
        return Scatter.split(entries, size)
    roots = np.ascontiguousarray(roots.transpose(2, 0, 1))
    return Scatter.split(_lower_triangles(roots @ roots.mT), size)


@kernel
def _lower_triangles(matrices: Array) -> Array:
    trials, size, _ = matrices.shape
    entries, pair = np.empty((size * (size + 1) // 2, trials)), 0
    for node in range(size):
        for trial in range(trials):
            entries[len(entries) - size + node, trial] = matrices[trial, node, node]
            for other in range(node):
                entries[np.uint64(pair + other), trial] = matrices[trial, node, other]
        pair += node
    return entries


@kernel
def tree_scatter(
    parents: Array, steps: Array, freedom: int, trials: int, seed: np.uint64
) -> Array:
    """The entries of a `Scatter`, from roots that are drawn a few at a time, within the cache."""
    size = len(parents)
    entries = np.empty((size * (size + 1) // 2, trials))
    roots, degrees = np.empty((size, min(size, freedom), LANES)), np.empty(LANES)
    for lane in range(LANES):
        degrees[lane] = freedom
    for start in range(0, trials, LANES):
        fill_roots(roots, parents, steps, degrees, np.int64(0), random_word(seed, start))
        fill_products(entries, start, roots, np.bool_(True))
    return entries


@reordering_kernel
def fill_roots(
    roots: Array, parents: Array, steps: Array, freedom: Array, whole: int, seed: np.uint64
) -> None:
    """Bartlett's factor, after ``whole`` columns of plain normals, passed down a tree.

    ``steps`` holds each node's correlation with its parent and the size of its own noise, and
    ``freedom`` each trial's degrees. The caller must ignore the columns beyond those.
    """
    size, width, lanes = roots.shape
    normals, rows = np.empty(width * lanes + 1), roots.reshape(size, width * lanes)
    for node in range(size):
        rho, spread, diagonal = steps[node, 0], steps[node, 1], whole + node
        below, filled = min(diagonal, width) * lanes, min(diagonal + 1, width) * lanes
        fill_normals(normals[: filled + filled % 2], random_word(seed, 2 * node))
        own, inherited = rows[node], rows[parents[node]]
        if rho == 0:
            inherited = normals
        for cell in range(below):
            own[cell] = rho * inherited[cell] + spread * normals[cell]
        chis, rest = own[below:filled], own[filled:]
        fill_chis(chis, freedom, diagonal, normals[below:], random_word(seed, 2 * node + 1))
        for cell in range(len(chis)):
            chis[cell] *= spread
        for cell in range(len(rest)):
            rest[cell] = 0.0


@reordering_kernel
def fill_products(entries: Array, start: int, roots: Array, triangular: bool) -> None:
    """Write ``R R'`` to the entries of a `Scatter`, from the trial ``start`` on."""
    size, width, lanes = roots.shape
    lanes, first = min(lanes, entries.shape[1] - start), np.uint64(start)
    for node in range(size):
        for other in range(node + 1):
            entry = (node * (node - 1) >> 1) + other if other < node else len(entries) - size + node
            columns = min(other + 1, width) if triangular else width
            for lane in range(np.uint64(lanes)):
                product = roots[node, 0, lane] * roots[other, 0, lane]
                entries[entry, first + lane] = product if columns % 2 else 0.0
            # Two columns at a time halve the traffic to memory.
            for column in range(columns % 2, columns, 2):
                for lane in range(np.uint64(lanes)):
                    entries[entry, first + lane] += (
                        roots[node, column, lane] * roots[other, column, lane]
                        + roots[node, column + 1, lane] * roots[other, column + 1, lane]
                    )
