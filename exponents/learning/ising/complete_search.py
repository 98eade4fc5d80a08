"""The separators of pairs of spins in complete data.

A greedy search among likely nodes settles most pairs. For the rest every set is covered, with a
bound on entropies that rules most out unseen (see `find_separators`).
"""

import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np
from scipy.special import xlogy

from exponents.data.pieces import pieces
from exponents.formulas.arithmetic import Array
from exponents.learning.ising.separator_kernels import (
    SpinCounts,
    find_separators,
    greedy_separators,
)
from exponents.learning.ising.spins import Spins
from exponents.runtime.progress import progress
from exponents.runtime.workers import ordered_map

#: One kernel call handles at most about this many 64-bit words, so that Ctrl-C is heard soon.
WORDS_A_CALL = 10**9
#: Turning a cell's count into entropy costs about as much as counting this many words.
CELL_OVERHEAD = 16
#: Sums of ``k log k`` over ``n`` rows are wrong by less than this times ``n log n``.
ENTROPY_ROUNDING = 1e-14
# Below this many sets a node, threads cost more than they save.
_SETS_WORTH_A_THREAD = 10**4
# The pairs of a hub share most of their work up to about this many.
_MOST_PARTNERS = 16
# The greedy search counts each cell about this often for one pair.
_GREEDY_PASSES = 64


class CompleteSearch:
    """The ``pairs`` whose information is above a floor, each with a greedy row of separators."""

    def __init__(self, spins: Spins, size: int, floor: float) -> None:
        self._spins, self._size = spins, size
        both = np.empty((spins.d, spins.d), dtype=np.int32)
        self.correlations = np.empty((spins.d, spins.d), dtype=np.float32)
        for rows in spins.row_blocks():
            tile = spins.tile(rows, slice(None))
            both[rows], self.correlations[rows] = tile.both, tile.correlations()
        whole = np.arange(spins.n + 1.0)
        self._counts = SpinCounts(spins.bits, both, xlogy(whole, whole))
        self._table_cost = 2**size * (spins.bits.shape[1] + CELL_OVERHEAD)
        # `_informations` is n times each pair's, given the first 0, 1, ... nodes of its set.
        found = zip(*self._greedy_search(self._limit(floor)), strict=True)
        self.pairs, self._sets, self._informations = map(np.concatenate, found)
        self.scores = np.sqrt(2 * self._informations.min(1).clip(0))

    def _limit(self, threshold: float) -> float:
        """``n`` times the threshold, plus rounding: a tie is not above it."""
        return self._spins.n * (threshold + ENTROPY_ROUNDING * math.log(self._spins.n + 1))

    def _greedy_search(self, limit: float) -> Iterator[tuple[Array, Array, Array]]:
        nodes, size = np.arange(self._spins.d), self._size
        pair_cost = _GREEDY_PASSES * self._table_cost + len(nodes)
        for rows in self._spins.row_blocks():
            first, second = np.divmod(np.flatnonzero(nodes[rows, None] < nodes), len(nodes))
            first += rows.start
            for some in pieces(max(1, len(first)), pair_cost, WORDS_A_CALL):
                u, v = first[some], second[some]
                informations, sets = (
                    np.full((len(u), size + 1), np.inf),
                    np.full((len(u), size), -1),
                )
                greedy_separators(self._counts, self.correlations, u, v, limit, informations, sets)
                (kept,) = np.nonzero(informations[:, 0] > limit)
                yield np.column_stack([u[kept], v[kept]]), sets[kept], informations[kept]

    def separate(self, threshold: float) -> tuple[Array, Array]:
        """Each pair's separator, padded with -1, and which pairs have none."""
        limit = self._limit(threshold)
        low = self._informations <= limit
        sets = np.where(np.arange(self._size) < low.argmax(1)[:, None], self._sets, -1)
        unsettled = np.asarray(~low.any(1))
        if self._size and unsettled.any():
            sets[unsettled] = self._try_every_set(self.pairs[unsettled], limit)
        return sets, unsettled & (sets < 0).all(1)

    def _try_every_set(self, pairs: Array, limit: float) -> Array:
        d, sets = self._spins.d, np.full((len(pairs), self._size), -1)

        def search(prefixes: Array, star: tuple[int, list[int]]) -> None:
            hub, rows = star
            found = sets[rows]
            find_separators(self._counts, hub, pairs[rows].sum(1) - hub, prefixes, limit, found)
            sets[rows] = found

        stars = _stars(pairs, d)
        run = ordered_map if math.comb(d, self._size) > _SETS_WORTH_A_THREAD else map
        at_once = max(1, WORDS_A_CALL // (d * _MOST_PARTNERS * self._table_cost))
        prefix_count = sum(math.comb(d - 1, length) for length in range(self._size))
        with progress(len(stars) * prefix_count, "rounds") as advance:
            for prefixes in subsets(d - 1, range(self._size), at_once):
                for _ in run(functools.partial(search, prefixes), stars):
                    advance(len(prefixes))
        return sets


def subsets(count: int, sizes: range, at_once: int) -> Iterator[Array]:
    """The subsets of ``range(count)`` of these sizes in turn, padded with -1, in batches."""
    padded = (
        (*subset, *(-1,) * (sizes.stop - size))
        for size in sizes
        for subset in itertools.combinations(range(count), size)
    )
    while batch := list(itertools.islice(padded, at_once)):
        yield np.array(batch, dtype=np.int64)


def _stars(pairs: Array, d: int) -> list[tuple[int, list[int]]]:
    """Share the rows of ``pairs`` among few hubs, since a hub's pairs are searched together."""
    rows: list[set[int]] = [set() for _ in range(d)]
    ends = pairs.tolist()
    for row, (u, v) in enumerate(ends):
        rows[u].add(row)
        rows[v].add(row)
    stars = []
    for hub in sorted(range(d), key=lambda node: -len(rows[node])):
        own = sorted(rows[hub])
        stars += [(hub, own[at : at + _MOST_PARTNERS]) for at in range(0, len(own), _MOST_PARTNERS)]
        for row in own:
            rows[sum(ends[row]) - hub].remove(row)
    return stars
