"""Integer keys that order pairs by their empirical information, with true ties kept exact.

``n I`` is a signed sum of ``k log k`` over a pair's counts. Up to `MOST_TABULATED` samples those
come from a table of integers, in which equal sums are equal. Beyond, a key is the bits of
``sqrt(I)``, and pairs that floats cannot tell apart are ordered from their counts.
"""

import numpy as np
from scipy.special import xlog1py, xlogy

from exponents.formulas.arithmetic import Array, Scalar, precise
from exponents.formulas.information import count_informations
from exponents.learning.count_entropy import MOST_TABULATED, entropy_table
from exponents.probabilities.trials.row_kernels import fill_information_keys
from exponents.runtime.kernels import inlined, kernel

# Floats give the root of an information to about 1e-15; closer ones are settled from the counts.
_NEAR = 1e-13
# A gap in ``n I`` with more rounding than this is worked out again, in this many digits.
_COARSE, _DIGITS = 1e-9, 45
# Rounding may leave the key of an information of 0 a little below 0.
_BELOW_ALL = -(2**62)


class InformationKeys:
    """The keys of samples of size ``n``, with room for the chance level of ``most_states``."""

    def __init__(self, n: int, most_states: int = 0) -> None:
        self.n, self.tabulated = n, n <= MOST_TABULATED
        # A longer table has a coarser unit, and ``n`` times a chance level is about its cells / 2.
        self._length = min(max(n, most_states**2), MOST_TABULATED)

    @property
    def entropy(self) -> Array:
        """``k log k`` in the unit of tabulated keys, for ``k`` up to ``n``."""
        return entropy_table(self._length)[0][: self.n + 1]

    def in_units(self, nats: Array) -> Array:
        """Informations in the unit of tabulated keys, rounded up."""
        return np.ceil(nats * self.n * entropy_table(self._length)[1]).astype(np.int64)

    def keys(self, counts: Array, starts: Array, pairs: Array) -> Array:
        """A key for each trial and each pair ``(later node, earlier node)``.

        ``counts`` is as in `count_kernels`; node ``i`` has the rows ``starts[i]:starts[i + 1]``.
        """
        most = int(np.diff(starts).max()) + 1
        if self.tabulated:
            keys = np.empty((len(counts), len(pairs)), dtype=np.int64)
            work = np.empty((most, most), dtype=np.int64), np.empty(len(starts) - 1, dtype=np.int64)
            _fill_tabulated_keys(keys, counts, starts, pairs, self.n, self.entropy, *work)
            return keys
        tables = pair_tables(counts, starts, pairs, self.n, most)
        return _settled(np.sqrt(count_informations(tables)), tables)

    def of_rows(self, codes: Array, sizes: Array) -> tuple[Array, Array]:
        """The tabulated `keys` of all pairs and the `states_seen`, from ``codes[node, trial]``."""
        size, trials, n = codes.shape
        keys = np.empty((size * (size - 1) // 2, trials), dtype=np.int64)
        seen = np.zeros((trials, size), dtype=np.int64)
        places = np.empty(n, dtype=np.uint16 if sizes.max() <= 2**8 else np.uint32)
        fill_information_keys(keys, seen, codes, sizes, self.entropy, places)
        return keys.T, seen

    def of_shared_rows(self, counts: Array, starts: Array, pairs: Array) -> tuple[Array, Array]:
        """The `keys` where the last state is a gap, and the rows that hold each pair."""
        most = int(np.diff(starts).max())
        if self.tabulated:
            keys, rows = np.empty((2, len(counts), len(pairs)), dtype=np.int64)
            _fill_shared_keys(keys, rows, counts, starts, pairs, self.n, most, self.entropy)
            return keys, rows
        tables = pair_tables(counts, starts, pairs, self.n, most + 1)
        sizes, states = np.diff(starts)[pairs], np.arange(most + 1)
        tables *= (states[:, None] < sizes[:, :1, None]) & (states < sizes[:, 1:, None])
        weights = np.sqrt(np.nan_to_num(count_informations(tables)))
        return _settled(weights, tables), tables.sum(axis=(2, 3))

    def least_key(self, nats: Array) -> Array:
        """The least key of a pair with at least this information."""
        nats = np.minimum(nats, np.log(self.n) + 1e-9)
        if self.tabulated:
            return np.where(nats > 0, self.in_units(nats), _BELOW_ALL)
        return np.sqrt(nats).view(np.int64)

    def less(self, keys: Array, nats: Array, chosen: Array) -> Array:
        """Keys that order the informations less ``nats.take(chosen)``."""
        if self.tabulated:
            return keys - self.in_units(nats).take(chosen)
        return self.less_each(keys, nats.take(chosen))

    def less_each(self, keys: Array, nats: Array) -> Array:
        """Like `less`, with a number for each key."""
        if self.tabulated:
            return keys - self.in_units(nats)
        return float_keys(keys.view(float) ** 2 - nats)


def float_keys(scores: Array) -> Array:
    """Integers in the order of some floats."""
    return np.sign(scores).astype(np.int64) * np.abs(scores).view(np.int64)


def states_seen(counts: Array, starts: Array, n: int) -> Array:
    """For each trial and node, the number of states that occur."""
    listed = np.einsum("tii->ti", counts)
    states, rows = node_sums(np.array([listed > 0, listed]), starts)
    return states + (rows < n)


def node_sums(values: Array, starts: Array) -> Array:
    """Sums along the last axis, over each node's places ``starts[i]:starts[i + 1]``."""
    running = np.zeros((*values.shape[:-1], starts[-1] + 1), dtype=np.int64)
    np.cumsum(values, axis=-1, out=running[..., 1:])
    return np.diff(running[..., starts], axis=-1)


@kernel
def _fill_shared_keys(
    keys: Array,
    rows: Array,
    counts: Array,
    starts: Array,
    pairs: Array,
    n: int,
    most: int,
    entropy: Array,
) -> None:
    """``m I`` times ``n / m``, rounded down, for a pair in ``m`` rows. Equal ratios stay equal."""
    columns = np.empty(most, dtype=np.int64)
    for trial in range(len(counts)):
        for pair in range(len(pairs)):
            u, v, key, total = pairs[pair, 0], pairs[pair, 1], 0, 0
            left, width = np.uint64(starts[v]), np.uint64(starts[v + 1] - starts[v])
            for column in range(width):
                columns[column] = 0
            for row in range(starts[u], starts[u + 1]):
                margin = 0
                for column in range(width):
                    count = counts[trial, np.uint64(row), left + column]
                    key, margin = key + entropy[np.uint64(count)], margin + count
                    columns[column] += count
                key, total = key - entropy[np.uint64(margin)], total + margin
            for column in range(width):
                key -= entropy[np.uint64(columns[column])]
            whole, rest = divmod(key + entropy[total], max(total, 1))
            keys[trial, pair], rows[trial, pair] = whole * n + rest * n // max(total, 1), total


@kernel
def _fill_tabulated_keys(
    keys: Array,
    counts: Array,
    starts: Array,
    pairs: Array,
    n: int,
    entropy: Array,
    table: Array,
    margins: Array,
) -> None:
    binary = len(table) == 2 and starts[-1] == len(margins)
    for trial in range(len(counts)):
        own = counts[trial]
        for node in range(len(margins)):
            margins[node], last = 0, n
            for row in range(starts[node], starts[node + 1]):
                margins[node] += entropy[own[row, row]]
                last -= own[row, row]
            margins[node] += entropy[last]
        for pair in range(len(pairs)):
            u, v = np.uint64(pairs[pair, 0]), np.uint64(pairs[pair, 1])
            key = entropy[n] - margins[u] - margins[v]
            if binary:
                both, first, second = own[u, v], own[u, u], own[v, v]
                key += entropy[np.uint64(both)] + entropy[np.uint64(n - first - second + both)]
                key += entropy[np.uint64(first - both)] + entropy[np.uint64(second - both)]
            else:
                rows, columns = fill_table(own, starts, pairs[pair, 0], pairs[pair, 1], n, table)
                for row in range(rows):
                    for column in range(columns):
                        key += entropy[np.uint64(table[row, column])]
            keys[trial, pair] = key


@kernel
def pair_tables(counts: Array, starts: Array, pairs: Array, n: int, most: int) -> Array:
    tables = np.zeros((len(counts), len(pairs), most, most), dtype=np.int64)
    for trial in range(len(counts)):
        for pair in range(len(pairs)):
            u, v = pairs[pair, 0], pairs[pair, 1]
            fill_table(counts[trial], starts, u, v, n, tables[trial, pair])
    return tables


@inlined
def fill_table(
    counts: Array, starts: Array, u: int, v: int, n: int, table: Array
) -> tuple[int, int]:
    """Write a pair's table, its last row and column found by subtraction, and give its shape."""
    top, left = starts[u], starts[v]
    rows, columns = starts[u + 1] - top, starts[v + 1] - left
    corner = n
    for column in range(columns):
        table[rows, column] = counts[left + column, left + column]
        corner -= table[rows, column]
    for row in range(rows):
        rest = counts[top + row, top + row]
        for column in range(columns):
            table[row, column] = cell = counts[top + row, left + column]
            table[rows, column] -= cell
            rest -= cell
        table[row, columns] = rest
        corner -= rest
    table[rows, columns] = corner
    return rows + 1, columns + 1


def _settled(weights: Array, tables: Array) -> Array:
    """Keys in the order of ``weights``, with each run of near ties reordered from its counts."""
    keys = weights.view(np.int64)
    close = np.flatnonzero((np.diff(np.sort(weights), axis=1) < _NEAR).any(axis=1))
    if not len(close):
        return keys
    order = np.argsort(weights[close], axis=1)
    trials, pairs = np.repeat(close, order.shape[1]), order.ravel()
    opens = np.diff(np.take_along_axis(weights[close], order, 1), prepend=-1).ravel() >= _NEAR
    leaders = np.flatnonzero(opens)[np.cumsum(opens) - 1]
    gaps, noise = _information_gaps(tables[trials, pairs], tables[trials, pairs[leaders]])
    ranked = np.lexsort((gaps, leaders))
    rises = np.diff(gaps[ranked], prepend=0) > noise[ranked] + np.roll(noise[ranked], 1)
    steps = np.cumsum(rises & ~opens)
    keys[trials, pairs[ranked]] = keys[trials, pairs[leaders]] + steps - steps[leaders]
    return keys


def _information_gaps(first: Array, second: Array) -> tuple[Array, Array]:
    """``n (I(first) - I(second))`` and its rounding error.

    The gap is a sum of ``k log k`` over some counts, less the same over others. Paired off by
    size, equal counts cancel exactly and close ones nearly so. Unlike tables need more digits,
    and so do tables of different totals, where ``n`` is that of ``second``.
    """

    def counts(joint: Array, other: Array) -> Array:
        return np.sort(np.hstack([joint.reshape(len(joint), -1), other.sum(1), other.sum(2)]))

    added, removed = counts(first, second), counts(second, first)
    larger, smaller = np.maximum(added, removed), np.minimum(added, removed)
    step = larger - smaller
    terms = xlogy(step, larger) + xlog1py(smaller, step / np.maximum(smaller, 1))
    gaps, noise = (np.sign(added - removed) * terms).sum(axis=1), 1e-15 * terms.sum(axis=1)
    n = second.sum(axis=(1, 2))
    for row in np.flatnonzero((noise > _COARSE) | (first.sum(axis=(1, 2)) != n)):
        rows = max(int(n[row]), 1)
        gaps[row] = rows * (_precise_information(first[row]) - _precise_information(second[row]))
        noise[row] = 1e-15 * abs(gaps[row]) + rows * 10.0 ** (5 - _DIGITS)
    return gaps, noise


def _precise_information(table: Array) -> Scalar:
    added = _sum_of_k_log_k(np.append(table, table.sum()))
    removed = _sum_of_k_log_k(np.append(table.sum(0), table.sum(1)))
    return (added - removed) / max(int(table.sum()), 1)


def _sum_of_k_log_k(counts: Array) -> Scalar:
    log = precise(_DIGITS).library.log
    return sum(k * log(k) for k in counts.tolist() if k)
