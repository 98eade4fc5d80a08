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
from exponents.runtime.kernels import kernel
from exponents.runtime.progress import progress
from exponents.runtime.workers import ordered_map

#: Tests on different rows share no bound, so sets are drawn from this many likely nodes.
MOST_CANDIDATES = 100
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
    nodes = np.empty(places.shape[1] + 2, dtype=np.int64)
    masks = np.empty((2 << sets.shape[1], planes.shape[1]), dtype=np.uint64)
    for row in rows:
        nodes[0], nodes[1] = pairs[row, 0], pairs[row, 1]
        pool = likely_separators(evidence, nodes[0], nodes[1], candidates)
        for subset in range(len(places)):
            size = 0
            while places[subset, size] >= 0:
                nodes[size + 2] = pool[places[subset, size]]
                size += 1
            score = _effective_score(
                planes, k_log_k, masks, nodes[: size + 2], in_nats, scores[row]
            )
            if score < scores[row]:
                scores[row] = score
                for place in range(size):
                    sets[row, place] = nodes[place + 2]
                if score <= level:
                    break


@kernel
def _effective_score(
    planes: Array, k_log_k: Array, masks: Array, nodes: Array, in_nats: bool, enough: float
) -> float:
    """The effective score of the set ``nodes[2:]``; it may stop once that reaches ``enough``."""
    n, everything = len(k_log_k) - 1, (1 << len(nodes)) - 1
    table = _cell_counts(planes, masks, nodes, everything)
    own, rows = _score(table, k_log_k)
    if rows == 0:
        return np.inf
    effective = own * math.sqrt(n / rows) if in_nats else own
    # A choice of nodes is a mask of bits. These hold the pair, and a proper subset of the set.
    for chosen in range(3, everything, 4):
        if effective >= enough:
            break
        before, more_rows = _score(_cell_counts(planes, masks, nodes, chosen), k_log_k)
        kept = rows / more_rows
        if kept < (_ROWS_TRUSTED_IN_NATS if in_nats else 1.0):
            margin = np.zeros(len(table), dtype=np.int64)
            for cell in range(len(table)):
                margin[cell & chosen] += table[cell]
            chance = _CHANCE_FALL * math.log(len(planes) / 2) * math.sqrt((1 - kept) / rows)
            fall = (_score(margin, k_log_k)[0] - own - chance) / math.sqrt(kept)
            left = before - fall / (1 - kept / 2)
            effective = max(effective, left * math.sqrt(n / more_rows) if in_nats else left)
    return effective


@kernel
def _cell_counts(planes: Array, masks: Array, nodes: Array, chosen: int) -> Array:
    """The table of the ``chosen`` nodes on the rows that hold them; the first is the lowest bit."""
    words, cells, waiting = planes.shape[1], 1, chosen
    masks[0] = ~np.uint64(0)
    for node in nodes:
        is_chosen, waiting = waiting & 1, waiting >> 1
        down, up = planes[2 * node], planes[2 * node + 1]
        if not waiting:
            break
        for cell in range(cells if is_chosen else 0):
            lower, upper = masks[cell], masks[cells + cell]
            for word in range(words):
                upper[word] = lower[word] & up[word]
            for word in range(words):
                lower[word] &= down[word]
        cells += cells * is_chosen
    table = np.empty(2 * cells, dtype=np.int64)
    for cell in range(cells):
        mask, downs, ups = masks[cell], 0, 0
        for word in range(words):
            downs += popcount(mask[word] & down[word])
            ups += popcount(mask[word] & up[word])
        table[cell], table[cells + cell] = downs, ups
    return table


@kernel
def _score(table: Array, k_log_k: Array) -> tuple[float, int]:
    """``sqrt(2 n I)`` of a table's two lowest bits given the others, and its ``n``."""
    total, rows = 0.0, 0
    for first in range(0, len(table), 4):
        a, b, c, e = table[first], table[first + 1], table[first + 2], table[first + 3]
        total += k_log_k[a] + k_log_k[b] + k_log_k[c] + k_log_k[e] + k_log_k[a + b + c + e]
        total -= k_log_k[a + b] + k_log_k[c + e] + k_log_k[a + c] + k_log_k[b + e]
        rows += a + b + c + e
    return math.sqrt(2 * max(total, 0.0)), rows
