"""Conditional mutual information thresholding."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import xlogy

from exponents.formulas.arithmetic import Array
from exponents.formulas.elimination import neighbour_sets, plan
from exponents.learning.bits import overlaps
from exponents.learning.ising.fit import Graph, fitted_model
from exponents.learning.ising.levels import best_cut, lowest_level, noise_level
from exponents.learning.ising.separators import Counts, find_separators, greedy_separators
from exponents.learning.ising.spins import Spins, graph_only, read_spins
from exponents.learning.thresholds import checked_threshold
from exponents.learning.trials import in_trials
from exponents.models.ising.model import IsingModel
from exponents.runtime.checks import MAX_DENSE_NODES, whole_number, within_limit
from exponents.runtime.workers import ordered_map, progress

_MAX_SEPARATOR_SIZE = 10
_MAX_CELLS_SEARCHED = 10**12
# Below this many sets a node, threads cost more than they save.
_SETS_WORTH_A_THREAD = 10**4


def cmit_graph(spins: Spins, *, max_separator_size: int = 2, threshold: Any = None) -> Graph:
    size = whole_number(max_separator_size, "max_separator_size", 0, _MAX_SEPARATOR_SIZE)
    d, n, size = spins.d, spins.n, max(0, min(size, spins.d - 2))
    within_limit(d, MAX_DENSE_NODES, "columns for cmit (corr_thres takes more)")
    cells = d * sum(math.comb(d, k) * 2**k for k in range(size + 1))
    within_limit(cells, _MAX_CELLS_SEARCHED, "separator cells (lower max_separator_size)")
    if threshold is not None:
        nats = checked_threshold(threshold)
        return _Search.begin(spins, size, nats).graph(nats)
    search = _Search.begin(spins, size, lowest_level(d) ** 2 / (2 * n))
    # The best of d separators lowers a score by a product of two chance correlations: measured
    # on sparse graphs, by about log(d) / (2 sqrt(n)) for each of its first two nodes.
    drop = min(0.5, min(size, 2) * math.log(d) / (2 * math.sqrt(n)))
    level = noise_level(search.scores, d, n, drop)
    return search.without_leaks(search.graph(level**2 / (2 * n)), level)


@in_trials(graph_only(cmit_graph))
def cmit(data: Any, *, max_separator_size: int = 2, threshold: float | None = None) -> IsingModel:
    """Learn an Ising model, keeping each pair that no small set of other nodes separates.

    ``(u, v)`` is an edge when the least empirical ``I(X_u; X_v | X_S)``, over every set ``S`` of
    at most ``max_separator_size`` other nodes, is above the threshold.

    Parameters
    ----------
    data : array or data frame
        One row a sample. Each column has two values, of which the later in order is spin +1.
        Rows with a gap are left out, with a warning.
    max_separator_size : int
        Two nodes nearly separate any non-edge of a sparse random graph whose correlations decay.
    threshold : float, optional
        In nats. By default it is put where a pair is as likely to be an edge as to be noise, and
        raised if the weakest edges owe their information to paths that small sets cannot block.

    Returns
    -------
    IsingModel
        With fitted couplings and fields. Its ``fit.threshold`` is the threshold used, and
        ``fit.separators[u, v]`` is the separator of a removed pair.

    References
    ----------
    Anandkumar, Tan, Huang and Willsky, Annals of Statistics 40 (2012), algorithm 1 and the second
    remark on theorem 1.

    Examples
    --------
    >>> import exponents as ex
    >>> square = ex.IsingModel({(0, 1): 0.5, (1, 2): 0.5, (2, 3): 0.5, (3, 0): 0.5})
    >>> learnt = ex.cmit(square.sample(5000, rng=0))
    >>> learnt.edges == square.edges, learnt.fit.separators[0, 2]
    (True, (1, 3))
    """
    spins, dataset = read_spins(data)
    graph = cmit_graph(spins, max_separator_size=max_separator_size, threshold=threshold)
    return fitted_model("CMIT", graph, spins, dataset)


@dataclass(frozen=True, eq=False)
class _Search:
    """The pairs whose information is above a floor, each with a greedy sequence of separators."""

    spins: Spins
    counts: Counts
    correlations: Array
    pairs: Array
    sets: Array
    #: ``n`` times each pair's information given the first 0, 1, ... nodes of its set.
    informations: Array

    @classmethod
    def begin(cls, spins: Spins, size: int, floor: float) -> Self:
        d, whole = spins.d, np.arange(spins.n + 1.0)
        both = np.ascontiguousarray(overlaps(spins.bits, spins.bits))
        counts, correlations = Counts(spins.bits, both, xlogy(whole, whole)), np.empty((d, d), "f4")
        for u in range(0, d, 256):
            rows = np.arange(u, min(u + 256, d))
            correlations[rows] = spins.correlations(rows[:, None], slice(None), both[rows])
        limit, found = _limit(floor, spins.n), []
        for u in range(d):
            informations = np.full((d - u - 1, size + 1), np.inf)
            sets = np.full((d - u - 1, size), -1)
            greedy_separators(counts, correlations, u, limit, informations, sets)
            (kept,) = np.nonzero(informations[:, 0] > limit)
            found.append((np.full(len(kept), u), u + 1 + kept, sets[kept], informations[kept]))
        first, second, sets, informations = map(np.concatenate, zip(*found, strict=True))
        return cls(
            spins, counts, correlations, np.column_stack([first, second]), sets, informations
        )

    @property
    def scores(self) -> Array:
        """``sqrt(2 n I)`` for the least information seen of each pair."""
        return np.sqrt(2 * self.informations.min(1).clip(0))

    def graph(self, threshold: float) -> Graph:
        """Apply the rule: where the greedy search found no separator, try every set."""
        limit = _limit(threshold, self.spins.n)
        low = self.informations <= limit
        sets = np.where(np.arange(self.sets.shape[1]) < low.argmax(1)[:, None], self.sets, -1)
        (unsettled,) = np.nonzero(~low.any(1))
        if sets.size:
            sets[unsettled] = self._separate(self.pairs[unsettled], limit)
        links = self.pairs[unsettled[(sets[unsettled] < 0).all(1)]]
        return Graph(links, "conditional information", threshold, (self.pairs, sets))

    def _separate(self, pairs: Array, limit: float) -> Array:
        size = self.sets.shape[1]
        sets, groups = np.empty((len(pairs), size), dtype=np.int64), _stars(pairs, self.spins.d)

        def search(group: tuple[int, list[int]]) -> None:
            hub, rows = group
            found = np.full((len(rows), size), -1)
            find_separators(self.counts, hub, pairs[rows].sum(1) - hub, limit, found)
            sets[rows] = found

        heavy = math.comb(self.spins.d, size) > _SETS_WORTH_A_THREAD
        with progress(len(groups), "nodes") as advance:
            for _ in ordered_map(search, groups) if heavy else map(search, groups):
                advance(1)
        return sets

    def without_leaks(self, graph: Graph, level: float) -> Graph:
        """Raise the threshold, if that sheds more leaks than it loses other edges.

        A leak is a pair joined by more paths than a separator can block. Its information does not
        fall with ``n`` as noise does, but it vanishes given all the neighbours of one end. So does
        that of a pair whose only separator is large, where chance has more degrees of freedom.
        """
        keys = np.array([self.spins.d, 1])
        scores = self.scores[np.searchsorted(self.pairs @ keys, graph.links @ keys)]
        partial = self._partial_scores(graph.links)
        direct = partial > noise_level(partial, self.spins.d, self.spins.n)
        cut = best_cut(scores, direct, level)
        if (scores > cut).all():
            return graph
        stricter = self.graph(cut**2 / (2 * self.spins.n))
        shed = ~np.isin(graph.links @ keys, stricter.links @ keys)
        return stricter if direct[shed].sum() < (~direct[shed]).sum() else graph

    def _partial_scores(self, links: Array) -> Array:
        """``sqrt(n)`` times each link's partial correlation given one end's neighbours.

        Many neighbours leave little to explain, so the end with the clearer answer counts, and
        only neighbours on cycles are given. A link on no cycle has 1.
        """
        _, cycles = plan(neighbour_sets(range(self.spins.d), links.tolist()), max_degree=1)
        partial = {}
        for node, others in cycles.items():
            family = np.array([node, *others])
            matrix = self.correlations[family[:, None], family] + 1e-5 * np.eye(len(family))
            precision = np.linalg.inv(matrix)
            scales = np.sqrt(np.abs(precision.diagonal() * precision[0, 0]))
            for other, size in zip(others, np.abs(precision[0] / scales)[1:], strict=True):
                partial[node, other] = size
        sizes = [max(partial.get((u, v), 1), partial.get((v, u), 1)) for u, v in links.tolist()]
        return math.sqrt(self.spins.n) * np.array(sizes)


def _limit(threshold: float, n: int) -> float:
    """``n`` times the threshold, plus the rounding in sums of ``k log k``: a tie is not above."""
    return n * (threshold + 1e-14 * math.log(n + 1))


def _stars(pairs: Array, d: int) -> list[tuple[int, list[int]]]:
    """Share the rows of ``pairs`` among few hubs, since a hub's pairs are searched together."""
    rows: list[set[int]] = [set() for _ in range(d)]
    ends = pairs.tolist()
    for row, (u, v) in enumerate(ends):
        rows[u].add(row)
        rows[v].add(row)
    stars = []
    for hub in sorted(range(d), key=lambda node: -len(rows[node])):
        if own := sorted(rows[hub]):
            stars.append((hub, own))
            for row in own:
                rows[sum(ends[row]) - hub].remove(row)
    return stars
