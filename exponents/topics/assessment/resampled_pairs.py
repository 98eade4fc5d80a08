"""The informations of chosen pairs of columns, under many weightings of the rows at once.

Arrays have the weightings on their last axis, so that the innermost loops vectorise over them.
"""

from typing import Protocol

import numpy as np

from exponents.data.dataset import Dataset
from exponents.data.pieces import pieces
from exponents.formulas.arithmetic import Array
from exponents.formulas.information import flat_informations, gaussian_information
from exponents.learning.correlations import NEARLY_ONE
from exponents.learning.count_entropy import MOST_TABULATED, entropy_table
from exponents.runtime.kernels import kernel
from exponents.runtime.workers import ordered_map

# Products are formed in blocks that stay in the processor's cache.
_PRODUCT_CELLS = 2**17
# Tables are counted in pieces of at most this many cells and additions, so that Ctrl-C is heard.
_CELLS_AT_ONCE, _ADDITIONS_AT_ONCE = 2**19, 2**30
# With fewer pieces, it is whole batches that share out the cores.
_FEWEST_THREADED = 8
# A variance below this share of the mean square is rounding.
_CONSTANT = 1e-13
# Among this many samples, fewer than three distinct rows are too unlikely to look for.
_SURELY_DISTINCT = 40


class ResampledPairs(Protocol):
    """Columns, ready for their pairs to be weighed."""

    def seconds(self, links: Array) -> float:
        """A guess at the cost of one weighting, which sets how many resamples are drawn."""

    def informations(self, links: Array, rows: Array | slice, counts: Array) -> tuple[Array, Array]:
        """Each link's informations and samples, where ``counts[i]`` weighs ``rows[i]``.

        An information is NaN where too few rows hold both ends.
        """


def resampled_pairs(dataset: Dataset, columns: Array, nodes: Array | slice) -> ResampledPairs:
    """For ``columns`` that hold some rows of these ``nodes`` of ``dataset``."""
    if dataset.is_gaussian:
        return ResampledMoments(columns)
    return ResampledTables(columns, dataset.sizes[nodes])


class ResampledTables:
    """Discrete columns. Only rows where neither column has its commonest state are counted."""

    def __init__(self, columns: Array, sizes: Array) -> None:
        # A gap becomes one more state.
        self._codes = np.where(columns < 0, sizes[:, None], columns).astype(np.uint16)
        self._usual = np.array([np.bincount(codes).argmax() for codes in self._codes])
        self._sizes = sizes

    def seconds(self, links: Array) -> float:
        unusual = np.count_nonzero(self._codes != self._usual[:, None], axis=1)
        additions = unusual[links].prod(1, dtype=float).sum() / self._codes.shape[1]
        return 1e-9 * additions + 1.5e-8 * float(self._sizes[links].prod(1).sum())

    def informations(self, links: Array, rows: Array | slice, counts: Array) -> tuple[Array, Array]:
        n, trials = int(counts[:, 0].sum()), counts.shape[1]
        counts = np.ascontiguousarray(counts, np.int32 if n < 2**31 else np.int64)
        codes, cells = np.ascontiguousarray(self._codes[:, rows]), self._sizes[links].prod(1)
        margins = np.zeros((len(codes), self._sizes.max() + 1, trials), counts.dtype)
        for some in pieces(len(codes), counts.size, _ADDITIONS_AT_ONCE):
            _count_states(codes[some], counts, margins[some])
        work = np.maximum(cells * trials / _CELLS_AT_ONCE, counts.size / _ADDITIONS_AT_ONCE)
        groups = np.split(links, np.flatnonzero(np.diff(work.cumsum().astype(int))) + 1)
        run = ordered_map if len(groups) >= _FEWEST_THREADED else map
        parts = run(lambda group: self._piece(group, codes, counts, margins, n), groups)
        informations, samples = map(np.concatenate, zip(*parts, strict=True))
        return informations, samples

    def _piece(
        self, links: Array, codes: Array, counts: Array, margins: Array, n: int
    ) -> tuple[Array, Array]:
        (heights, widths), trials = np.ascontiguousarray(self._sizes[links].T), counts.shape[1]
        tables = np.empty((heights @ widths, trials), counts.dtype)
        table = np.empty((heights.max() + 1, widths.max() + 1, trials), counts.dtype)
        unusual, counted = np.empty((2, len(counts)), np.uint32)
        _count_tables(
            codes, self._sizes, self._usual, links, counts, margins, table, unusual, counted, tables
        )
        if n > MOST_TABULATED:
            shapes = np.tile(heights, trials), np.tile(widths, trials)
            informations = flat_informations(tables.T.astype(float).ravel(), *shapes)
            samples = np.add.reduceat(tables, (heights * widths).cumsum() - heights * widths)
            return informations.reshape(trials, -1).T, samples
        terms, scale = entropy_table(n)
        totals, samples = np.zeros((2, len(links), trials), np.int64)
        sums = np.empty((widths.max() + 1, trials), counts.dtype)
        _add_entropy_terms(tables, heights, widths, terms, sums, totals, samples)
        with np.errstate(invalid="ignore"):
            return totals / (scale * samples), samples


@kernel
def _count_states(codes: Array, counts: Array, margins: Array) -> None:
    for node in range(len(codes)):
        for row in range(len(counts)):
            state = codes[node, row]
            for t in range(counts.shape[1]):
                margins[node, state, t] += counts[row, t]


@kernel
def _count_tables(
    codes: Array,
    sizes: Array,
    usual: Array,
    links: Array,
    counts: Array,
    margins: Array,
    table: Array,
    unusual: Array,
    counted: Array,
    tables: Array,
) -> None:
    """Fill ``tables`` with each link's cells, row by row, without the gaps."""
    rows, trials = counts.shape
    listed_for, listed, cell = -1, 0, 0
    for index in range(len(links)):
        u, v = np.uint32(links[index, 0]), np.uint32(links[index, 1])
        usual_u, usual_v = np.uint32(usual[u]), np.uint32(usual[v])
        if u != listed_for:
            listed_for, listed = links[index, 0], 0
            for row in range(rows):
                unusual[listed] = row
                listed += codes[u, row] != usual_u
        count = 0
        for place in range(listed):
            counted[np.uint32(count)] = unusual[place]
            count += codes[v, unusual[place]] != usual_v
        # The usual states' cells start as the margins, and give up what the others count.
        for a in range(sizes[u] + 1):
            for b in range(sizes[v] + 1):
                for t in range(trials):
                    table[a, b, t] = margins[u, a, t] if b == usual_v else 0
        for place in range(count):
            drawn = counted[place]
            first, second = codes[u, drawn], codes[v, drawn]
            for t in range(trials):
                table[first, second, t] += counts[drawn, t]
        for b in range(sizes[v] + 1):
            for a in range(sizes[u] + 1 if b != usual_v else 0):
                for t in range(trials):
                    table[a, usual_v, t] -= table[a, b, t]
        for b in range(sizes[v] + 1):
            for t in range(trials):
                table[usual_u, b, t] = margins[v, b, t]
            for a in range(sizes[u] + 1):
                for t in range(trials if a != usual_u else 0):
                    table[usual_u, b, t] -= table[a, b, t]
        for a in range(sizes[u]):
            for b in range(sizes[v]):
                for t in range(trials):
                    tables[cell, t] = table[a, b, t]
                cell += 1


@kernel
def _add_entropy_terms(
    tables: Array,
    heights: Array,
    widths: Array,
    terms: Array,
    sums: Array,
    totals: Array,
    samples: Array,
) -> None:
    """``n I`` of each table, from ``terms`` of ``k log k``: the cells less the two margins."""
    trials, cell = tables.shape[1], 0
    for index in range(len(heights)):
        width = widths[index]  # ``sums`` holds the columns' sums, and then the current row's.
        for b in range(width + 1):
            for t in range(trials):
                sums[b, t] = 0
        for _ in range(heights[index]):
            for b in range(width):
                for t in range(trials):
                    sums[b, t] += tables[cell, t]
                    sums[width, t] += tables[cell, t]
                for t in range(trials):
                    totals[index, t] += terms[np.uint32(tables[cell, t])]
                cell += 1
            for t in range(trials):
                totals[index, t] -= terms[np.uint32(sums[width, t])]
                samples[index, t] += sums[width, t]
                sums[width, t] = 0
        for b in range(width):
            for t in range(trials):
                totals[index, t] -= terms[np.uint32(sums[b, t])]
        for t in range(trials):
            totals[index, t] += terms[samples[index, t]]


class ResampledMoments:
    """Measurements. Each weighted moment is one matrix product."""

    def __init__(self, columns: Array) -> None:
        gaps = np.isnan(columns)
        values = np.nan_to_num(columns - np.nanmean(columns, axis=1, keepdims=True))
        # At a size of about 1, products of any measurements stay within the range of floats.
        self._values = np.ldexp(values, -np.frexp(np.abs(values).max(1, keepdims=True))[1])
        self._squares = self._values**2
        self._present = 1.0 - gaps if gaps.any() else None

    def seconds(self, links: Array) -> float:
        moments = 1 if self._present is None else 6
        return len(links) * (3e-8 + 2e-10 * moments * self._values.shape[1])

    def informations(self, links: Array, rows: Array | slice, counts: Array) -> tuple[Array, Array]:
        values, weights, (u, v) = self._values[:, rows], counts.astype(float), links.T
        present = None if self._present is None else self._present[:, rows]

        def over_pairs(first: Array, second: Array, weights: Array = weights) -> Array:
            parts = np.array_split(links, 1 + len(links) * len(weights) // _PRODUCT_CELLS)
            return np.vstack([(first[part[:, 0]] * second[part[:, 1]]) @ weights for part in parts])

        def at_ends(power: Array) -> tuple[Array, Array]:
            """The sums of ``power`` at each link's two ends, over the rows that hold both."""
            if present is not None:
                return over_pairs(power, present), over_pairs(present, power)
            blocks = pieces(len(power), weights.size, _ADDITIONS_AT_ONCE)
            sums = np.vstack([power[some] @ weights for some in blocks])
            return sums[u], sums[v]

        def held(weights: Array) -> Array:
            if present is not None:
                return over_pairs(present, present, weights)
            return np.broadcast_to(weights.sum(0), (len(links), weights.shape[1]))

        samples, products = held(weights), over_pairs(values, values)
        squared = _squared_correlations(
            samples, at_ends(values), at_ends(self._squares[:, rows]), products
        )
        informations = gaussian_information(squared, np)
        if samples.min() < _SURELY_DISTINCT:  # Any two points lie on a line.
            informations[held(np.sign(weights)) < 3] = np.nan
        return informations, samples


def _squared_correlations(
    samples: Array, sums: tuple[Array, Array], squares: tuple[Array, Array], products: Array
) -> Array:
    """They are 0 where an end is constant."""
    with np.errstate(divide="ignore", invalid="ignore"):
        covariances = products - sums[0] * sums[1] / samples
        first, second = (squares[end] - sums[end] ** 2 / samples for end in (0, 1))
        varies = (first > _CONSTANT * squares[0]) & (second > _CONSTANT * squares[1])
        return np.where(varies, np.minimum(covariances**2 / (first * second), NEARLY_ONE**2), 0)
