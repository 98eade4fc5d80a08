"""The informations of chosen pairs of columns, under many weightings of the rows at once."""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.formulas.information import gaussian_information
from exponents.runtime.kernels import kernel

# Products are formed in blocks that stay in the processor's cache.
_PRODUCT_CELLS = 2**17
_MOST_SQUARED_CORRELATION = 1 - 1e-15


class TablePairs:
    """Discrete columns. Only rows where neither column has its commonest state are counted."""

    def __init__(self, columns: Array, sizes: Array, links: Array) -> None:
        # The gap becomes one more state, and the commonest state trades its code with code 0.
        self.codes = np.where(columns < 0, sizes[:, None], columns).astype(np.int16)
        usual = np.array([np.bincount(codes).argmax() for codes in self.codes])
        self.gaps = np.where(usual == sizes, 0, sizes)
        for codes, state in zip(self.codes, usual, strict=True):
            codes[:] = np.where(codes == state, 0, np.where(codes == 0, state, codes))
        self.widths, self.links = sizes + 1, links
        unusual, states = np.count_nonzero(self.codes, axis=1), sizes[links].prod(1)
        counted = unusual[links].prod(1, dtype=float).sum() / columns.shape[1]
        self.seconds = 1e-9 * counted + 1.5e-8 * float(states.sum())
        #: The numbers held for one resample.
        self.cells = int(self.widths.max() * (self.widths.max() + len(sizes))) + len(links)

    def informations(self, rows: Array, weights: Array) -> Array:
        """A row for each row of ``weights``, which says how often each of ``rows`` was drawn."""
        codes, by_row = self.codes.take(rows, 1), np.ascontiguousarray(weights.T)
        return _table_informations(codes, self.widths, self.gaps, self.links, by_row).T


@kernel
def _table_informations(
    codes: Array, widths: Array, gaps: Array, links: Array, weights: Array
) -> Array:
    rows, trials = weights.shape
    widest = widths.max()
    margins, totals = np.zeros((len(codes), widest, trials)), np.zeros(trials)
    for row in range(rows):
        _add(totals, weights[row], 1.0)
        for node in range(len(codes)):
            if codes[node, row]:
                _add(margins[node, codes[node, row]], weights[row], 1.0)
    informations, table = np.zeros((len(links), trials)), np.empty((widest, widest, trials))
    unusual, listed, count = np.empty(rows, dtype=np.int64), -1, 0
    for index in range(len(links)):
        u, v = links[index, 0], links[index, 1]
        if u != listed:
            listed, count = u, 0
            for row in range(rows):
                unusual[count] = row
                count += codes[u, row] != 0
        cells = table[: widths[u], : widths[v]]
        cells[:] = 0.0
        for row in unusual[:count]:
            if codes[v, row]:
                _add(table[codes[u, row], codes[v, row]], weights[row], 1.0)
        _complete(table, margins[u, : widths[u]], margins[v, : widths[v]], totals)
        cells[gaps[u]] = 0.0
        cells[:, gaps[v]] = 0.0
        _information(table, widths[u], widths[v], informations[index])
    return informations


@kernel
def _add(total: Array, part: Array, sign: float) -> None:
    for trial in range(len(total)):
        total[trial] += sign * part[trial]


@kernel
def _complete(table: Array, first: Array, second: Array, totals: Array) -> None:
    """Fill in row 0 and column 0 from the margins. The counts are whole, so this is exact."""
    _add(table[0, 0], totals, 1.0)
    for a in range(1, len(first)):
        _add(table[a, 0], first[a], 1.0)
        _add(table[0, 0], first[a], -1.0)
    for b in range(1, len(second)):
        _add(table[0, b], second[b], 1.0)
        for a in range(1, len(first)):
            _add(table[a, 0], table[a, b], -1.0)
            _add(table[0, b], table[a, b], -1.0)
        _add(table[0, 0], table[0, b], -1.0)


@kernel
def _information(table: Array, height: int, width: int, out: Array) -> None:
    trials = len(out)
    across, down, total = np.zeros((height, trials)), np.zeros((width, trials)), np.zeros(trials)
    for a in range(height):
        for b in range(width):
            _add(across[a], table[a, b], 1.0)
            _add(down[b], table[a, b], 1.0)
        _add(total, across[a], 1.0)
    for a in range(height):
        for b in range(width):
            for t in range(trials):
                count = table[a, b, t]
                if count > 0:
                    ratio = count * total[t] / (across[a, t] * down[b, t])
                    out[t] += count / total[t] * np.log(ratio)


class GaussianPairs:
    """Measurements. Each weighted moment is one matrix product."""

    def __init__(self, columns: Array, links: Array) -> None:
        centred = columns - np.nanmean(columns, axis=1, keepdims=True)
        self.values, self.links = np.nan_to_num(centred), links
        self.present = 1.0 - np.isnan(columns) if np.isnan(columns).any() else None
        moments = 1 if self.present is None else 6
        self.seconds = len(links) * (3e-8 + 2e-10 * moments * columns.shape[1])
        self.cells = 8 * len(links)

    def informations(self, rows: Array, weights: Array) -> Array:
        """A row for each row of ``weights``, which says how often each of ``rows`` was drawn."""
        values, (u, v) = self.values.take(rows, 1), self.links.T
        if self.present is None:
            count = weights.sum(1, keepdims=True)
            by_column = weights @ values.T, weights @ (values**2).T
            sums, squares = ((moment[:, u], moment[:, v]) for moment in by_column)
        else:
            seen = self.present.take(rows, 1)
            count = np.maximum(self._moment(weights, seen, seen), 1)
            sums, squares = (
                (self._moment(weights, power, seen), self._moment(weights, seen, power))
                for power in (values, values**2)
            )
        covariance = self._moment(weights, values, values) - sums[0] * sums[1] / count
        first, second = (squares[end] - sums[end] ** 2 / count for end in (0, 1))
        varies = (first > 1e-13 * squares[0]) & (second > 1e-13 * squares[1])
        slopes = [np.where(varies, covariance, 0) / np.where(varies, s, 1) for s in (first, second)]
        squared = np.minimum(slopes[0] * slopes[1], _MOST_SQUARED_CORRELATION)
        return gaussian_information(squared, np)

    def _moment(self, weights: Array, first: Array, second: Array) -> Array:
        parts = np.array_split(self.links, 1 + len(self.links) * first.shape[1] // _PRODUCT_CELLS)
        return np.hstack([weights @ (first[part[:, 0]] * second[part[:, 1]]).T for part in parts])
