"""The sums of Gaussian pairs over the rows that hold both ends.

Rows that lack the same cells are a complete sample of the other nodes. So their sums and products
come from one root, as in `scatter`, whose first column is their sum over the root of their number.
"""

from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.probabilities.trials.scatter import fill_products, fill_roots
from exponents.probabilities.trials.variates import chi_laws
from exponents.runtime.kernels import kernel, reordering_kernel


class PairSums(NamedTuple):
    """Arrays with a row for each pair, in the order of `verdicts`, and a column for each trial.

    ``x`` is the later node of a pair and ``y`` the earlier, both standardised by the model.
    """

    rows: Array
    x: Array
    y: Array
    xx: Array
    yy: Array
    xy: Array

    def squared_correlations(self) -> Array:
        """About each pair's own means. It means nothing with fewer than three rows."""
        rows, x, y, xx, yy, xy = self
        with np.errstate(divide="ignore", invalid="ignore"):
            return (xy - x * y / rows) ** 2 / ((xx - x * x / rows) * (yy - y * y / rows))


def add_rows(sums: Array, values: Array, seen: Array) -> None:
    """Add ``values[trial, node, row]``, where they are ``seen``, to stacked `PairSums`."""
    later, earlier = np.tril_indices(values.shape[1], -1)
    marks = seen.astype(float)
    values *= marks
    sums[5] += (values @ values.mT)[:, later, earlier].T
    sums[0] += (marks @ marks.mT)[:, later, earlier].T
    for first in (1, 3):
        totals = values @ marks.mT
        sums[first] += totals[:, later, earlier].T
        sums[first + 1] += totals[:, earlier, later].T
        values *= values


@kernel
def add_patterns(
    sums: Array,
    patterns: Array,
    counts: Array,
    covariances: Array,
    laws: Array,
    white: tuple[Array, Array],
    streams: Array,
    stop: Array,
) -> None:
    """Add ``counts[p, trial]`` rows of the nodes marked in ``patterns[p]`` to stacked `PairSums`.

    They have the covariance ``covariances[laws[p, trial]]``. ``white`` is `independent_nodes`.
    """
    nodes, trials = np.empty(patterns.shape[1], dtype=np.int64), counts.shape[1]
    for pattern in range(len(patterns)):
        size, most, rows = 0, 0, counts[pattern]
        for node in range(len(nodes)):
            nodes[size] = node
            size += patterns[pattern, node]
        for trial in range(trials):
            most = max(most, rows[trial])
        if size < 2 or most == 0 or stop[0]:
            continue
        roots = np.zeros((size, min(size + 1, most), trials))
        fill_roots(roots, *white, chi_laws(rows, np.int64(1), size), np.int64(1), streams)
        _correlate(roots, rows, _factors(covariances, laws[pattern], nodes[:size]))
        entries = np.empty((size * (size + 1) // 2, trials))
        fill_products(entries, np.int64(0), roots, np.bool_(False))
        _add_scatter(sums, nodes, rows, roots, entries)


@reordering_kernel
def _factors(covariances: Array, laws: Array, nodes: Array) -> Array:
    """Cholesky's factor of each trial's covariance of some nodes, with the trial last."""
    factors = np.empty((len(nodes), len(nodes), len(laws)))
    for i in range(len(nodes)):
        for j in range(i + 1):
            u, v = np.uint64(nodes[i]), np.uint64(nodes[j])
            for trial in range(len(laws)):
                factors[i, j, trial] = covariances[np.uint64(laws[trial]), u, v]
            for k in range(j):
                for trial in range(len(laws)):
                    factors[i, j, trial] -= factors[i, k, trial] * factors[j, k, trial]
            for trial in range(len(laws) if j < i else 0):
                factors[i, j, trial] /= factors[j, j, trial]
        for trial in range(len(laws)):
            factors[i, i, trial] = np.sqrt(factors[i, i, trial])
    return factors


@reordering_kernel
def _correlate(roots: Array, rows: Array, factors: Array) -> None:
    """Multiply white roots by their factors, and clear the columns beyond each trial's rows."""
    size, width, trials = roots.shape
    for node in range(size - 1, -1, -1):
        for column in range(min(node + 2, width)):
            for trial in range(trials):
                roots[node, column, trial] *= factors[node, node, trial]
            for earlier in range(max(column - 1, 0), node):
                for trial in range(trials):
                    factor = factors[node, earlier, trial]
                    roots[node, column, trial] += factor * roots[earlier, column, trial]
            for trial in range(trials):
                roots[node, column, trial] *= column < rows[trial]


@reordering_kernel
def _add_scatter(sums: Array, nodes: Array, rows: Array, roots: Array, entries: Array) -> None:
    size, _, trials = roots.shape
    squares, totals = entries[len(entries) - size :], np.empty((size, trials))
    for i in range(size):
        for trial in range(trials):
            totals[i, trial] = np.sqrt(rows[trial]) * roots[i, 0, trial]
        for j in range(i):
            pair, own = (nodes[i] * (nodes[i] - 1) >> 1) + nodes[j], (i * (i - 1) >> 1) + j
            for trial in range(trials):
                sums[0, pair, trial] += rows[trial]
                sums[5, pair, trial] += entries[own, trial]
            for trial in range(trials):
                sums[1, pair, trial] += totals[i, trial]
                sums[3, pair, trial] += squares[i, trial]
            for trial in range(trials):
                sums[2, pair, trial] += totals[j, trial]
                sums[4, pair, trial] += squares[j, trial]
