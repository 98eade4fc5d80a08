"""The separators of pairs of spins in data with gaps.

Each test uses the ``n_S`` rows that hold the pair and the set ``S``, and has the score
``z_S = sqrt(2 n_S I(u; v | S))``. A score also falls when rows are lost, so a column that few rows
hold would seem to separate every pair. To count, ``S`` must therefore explain the fall itself. For
each subset ``T`` that has more rows, the fall from ``T`` to ``S`` is measured on the rows of ``S``
and scaled up to those of ``T``. Less what chance gives, it must be at least ``1 - n_S / 2 n_T``
of what ``z_T`` has to lose: half where hardly a row is lost, which forgives noise, and nearly all
where few rows are left. A set's *effective score* is the least level that lets it pass.
"""

import math

import numpy as np
from scipy.special import xlogy

from exponents.formulas.arithmetic import Array
from exponents.learning.bits import popcount
from exponents.learning.ising.complete_search import (
    CELL_OVERHEAD,
    ENTROPY_ROUNDING,
    WORDS_A_CALL,
    subsets,
)
from exponents.learning.ising.separator_kernels import FEW_CANDIDATES, likely_separators
from exponents.learning.ising.spins import Spins
from exponents.runtime.kernels import inlined, kernel
from exponents.runtime.progress import progress
from exponents.runtime.workers import ordered_map

#: Tests on different rows share no bound, so sets are drawn from this many likely nodes.
MOST_CANDIDATES = 64
# A chance fall is a product of two chance correlations, times sqrt(n). Such products have
# exponential tails, so the best of d^2 sets gives about 2 log(d) / sqrt(n).
_CHANCE_FALL = 2.0
# A threshold in nats does not favour few rows, but their noise does, once this share is lost.
_ROWS_TRUSTED_IN_NATS = 0.5
# Counting a table of four nodes and its subsets takes about this many passes for each cell.
_PASSES_A_CELL = 4
_SETS_AT_ONCE = 10**5


class PairwiseSearch:
    """The ``pairs`` whose information is above a floor, and their least effective ``scores``.

    With ``in_nats`` a threshold holds for every test. Otherwise it is that of a test on all rows,
    and other tests need the same score.
    """

    def __init__(self, spins: Spins, size: int, floor: float, *, in_nats: bool) -> None:
        self._spins, self._size, self._in_nats = spins, size, in_nats
        whole = np.arange(spins.n + 1.0)
        self._k_log_k = xlogy(whole, whole)
        self.correlations = np.empty((spins.d, spins.d), dtype=np.float32)
        # Correlations shrunk by their noise, so that columns of few rows do not crowd others out.
        self._evidence = np.empty_like(self.correlations)
        level, found = self._level(floor), []
        for rows in spins.row_blocks():
            tile = spins.tile(rows, slice(None))
            self.correlations[rows] = tile.correlations()
            self._evidence[rows] = self.correlations[rows] * np.sqrt(tile.rows / spins.n)
            scores = np.sqrt(2 * (spins.n if in_nats else tile.rows) * tile.informations())
            u, v = np.nonzero(np.triu(scores > level, rows.start + 1))
            found.append((np.column_stack([u + rows.start, v]), scores[u, v]))
        self.pairs, self._marginal_scores = map(np.concatenate, zip(*found, strict=True))
        self.scores = self._marginal_scores.copy()
        if not in_nats:
            self._lower(self.scores, self._no_sets(), FEW_CANDIDATES, level)

    def _level(self, threshold: float) -> float:
        """The threshold as a score, plus rounding: a tie is not above it."""
        n = self._spins.n
        return math.sqrt(2 * n * (threshold + ENTROPY_ROUNDING * math.log(n + 1)))

    def _no_sets(self) -> Array:
        return np.full((len(self.pairs), self._size), -1)

    def separate(self, threshold: float) -> tuple[Array, Array]:
        """Each pair's separator, padded with -1, and which pairs have none."""
        level, sets = self._level(threshold), self._no_sets()
        scores = np.minimum(self._marginal_scores, np.nextafter(level, np.inf))
        for candidates in FEW_CANDIDATES, MOST_CANDIDATES:
            self._lower(scores, sets, candidates, level)
        return sets, scores > level

    def _lower(self, scores: Array, sets: Array, candidates: int, level: float) -> None:
        """Lower each score by sets of its likeliest ``candidates``, until it reaches ``level``."""
        spins, candidates = self._spins, max(0, min(candidates, self._spins.d - 2))
        cost = _PASSES_A_CELL * 2 ** (self._size + 2) * (spins.bits.shape[1] + CELL_OVERHEAD)
        at_once = min(_SETS_AT_ONCE, max(1, WORDS_A_CALL // cost))
        data = spins.planes, self._k_log_k, self._evidence, self.pairs

        def search(task: tuple[Array, Array]) -> int:
            _lower_scores(*data, *task, candidates, self._in_nats, level, scores, sets)
            return len(task[0])

        with progress(None, "pairs") as advance:
            for places in subsets(candidates, range(1, self._size + 1), at_once):
                (waiting,) = np.nonzero(scores > level)
                step = max(1, WORDS_A_CALL // (cost * len(places) + spins.d))
                tasks = ((waiting[at : at + step], places) for at in range(0, len(waiting), step))
                for done in ordered_map(search, tasks):
                    advance(done)


@kernel
def _lower_scores(
    planes: Array,
    k_log_k: Array,
    evidence: Array,
    pairs: Array,
    rows: Array,
    places: Array,
    candidates: int,
    in_nats: bool,
    level: float,
    scores: Array,
    sets: Array,
) -> None:
    """For these ``rows`` of ``pairs``, try each row of ``places`` among the likely separators."""
    n, most = len(k_log_k) - 1, sets.shape[1]
    nodes, table = np.empty(most + 2, dtype=np.int64), np.empty(4 << most, dtype=np.int64)
    masks = np.empty((2, 2 << most, planes.shape[1]), dtype=np.uint64)
    shared_masks, spare_masks = masks[0], masks[1]
    for row in rows:
        nodes[0], nodes[1], width = pairs[row, 0], pairs[row, 1], 0
        pool = likely_separators(evidence, nodes[0], nodes[1], candidates)
        for subset in range(len(places)):
            # Sets in a run differ only in their last node, and share the masks of the others.
            last_width, width, changed = width, 2, False
            while places[subset, width - 2] >= 0:
                node = pool[places[subset, width - 2]]
                changed |= nodes[width] != node and places[subset, width - 1] >= 0
                nodes[width], width = node, width + 1
            if changed or width != last_width:
                _fill_masks(planes, nodes, (1 << width) - 1, shared_masks)
            _count_cells(planes, nodes[width - 1], shared_masks, 1 << width, table)
            score, held = _score(table, 1 << width, k_log_k)
            if held == 0 or (score * math.sqrt(n / held) if in_nats else score) >= scores[row]:
                continue
            score = _effective_score(
                planes, k_log_k, spare_masks, nodes[:width], table, in_nats, scores[row]
            )
            if score < scores[row]:
                scores[row] = score
                for place in range(2, width):
                    sets[row, place - 2] = nodes[place]
                if score <= level:
                    break


@kernel
def _effective_score(
    planes: Array,
    k_log_k: Array,
    masks: Array,
    nodes: Array,
    table: Array,
    in_nats: bool,
    enough: float,
) -> float:
    """The effective score of the set ``nodes[2:]``; it may stop once that reaches ``enough``."""
    n, cells = len(k_log_k) - 1, 1 << len(nodes)
    own, rows = _score(table, cells, k_log_k)
    effective, smaller = own * math.sqrt(n / rows) if in_nats else own, np.empty(cells, np.int64)
    # A choice of nodes is a mask of bits. These hold the pair, and a proper subset of the set.
    for chosen in range(3, cells - 1, 4):
        if effective >= enough:
            break
        last, fewer_cells = _fill_masks(planes, nodes, chosen, masks)
        _count_cells(planes, last, masks, fewer_cells, smaller)
        before, more_rows = _score(smaller, fewer_cells, k_log_k)
        kept = rows / more_rows
        if kept < (_ROWS_TRUSTED_IN_NATS if in_nats else 1.0):
            smaller[:] = 0
            for cell in range(cells):
                smaller[cell & chosen] += table[cell]
            chance = _CHANCE_FALL * math.log(len(planes) / 2) * math.sqrt((1 - kept) / rows)
            fall = (_score(smaller, cells, k_log_k)[0] - own - chance) / math.sqrt(kept)
            left = before - fall / (1 - kept / 2)
            effective = max(effective, left * math.sqrt(n / more_rows) if in_nats else left)
    return effective


@kernel
def _fill_masks(planes: Array, nodes: Array, chosen: int, masks: Array) -> tuple[int, int]:
    """Mark the rows in each cell of the ``chosen`` nodes but the last; the first is the lowest bit.

    Returns that last node, and the number of cells with it.
    """
    cells, place = 1, 0
    masks[0] = ~np.uint64(0)
    while chosen >> place > 1:
        if chosen >> place & 1:
            down, up = planes[2 * nodes[place]], planes[2 * nodes[place] + 1]
            for cell in range(cells):
                lower, upper = masks[cell], masks[cells + cell]
                for word in range(len(up)):
                    upper[word] = lower[word] & up[word]
                for word in range(len(up)):
                    lower[word] &= down[word]
            cells *= 2
        place += 1
    return nodes[place], 2 * cells


@inlined
def _count_cells(planes: Array, last: int, masks: Array, cells: int, table: Array) -> None:
    """Split the rows of each mask by the spin of ``last``, and count them."""
    down, up = np.uint64(2 * last), np.uint64(2 * last + 1)
    for cell in range(cells // 2):
        downs, ups = 0, 0
        for word in range(planes.shape[1]):
            downs += popcount(masks[cell, word] & planes[down, word])
            ups += popcount(masks[cell, word] & planes[up, word])
        table[cell], table[cells // 2 + cell] = downs, ups


@kernel
def _score(table: Array, cells: int, k_log_k: Array) -> tuple[float, int]:
    """``sqrt(2 n I)`` of a table's two lowest bits given the others, and its ``n``."""
    total, rows = 0.0, 0
    for first in range(0, cells, 4):
        a, b, c, e = table[first], table[first + 1], table[first + 2], table[first + 3]
        total += k_log_k[a] + k_log_k[b] + k_log_k[c] + k_log_k[e] + k_log_k[a + b + c + e]
        total -= k_log_k[a + b] + k_log_k[c + e] + k_log_k[a + c] + k_log_k[b + e]
        rows += a + b + c + e
    return math.sqrt(2 * max(total, 0.0)), rows
