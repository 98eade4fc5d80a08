"""Conditional mutual information thresholding (CMIT).

A pair is an edge if its empirical information stays above a threshold given every small set of
other nodes (Anandkumar, Tan, Huang and Willsky, Annals of Statistics 40, 2012, algorithm 1). The
default threshold is the noise level of the pairs' least informations, raised where that sheds
pairs that are dependent only through many paths.
"""

import functools
import math
from typing import Protocol

import numpy as np

from exponents.data.pieces import awaited, pieces
from exponents.formulas.arithmetic import Array
from exponents.formulas.elimination import neighbour_sets, plan
from exponents.learning.ising.complete_search import CompleteSearch
from exponents.learning.ising.fit import LearntGraph, fitted_model
from exponents.learning.ising.learner import SpinLearner
from exponents.learning.ising.levels import best_cut, lowest_level, noise_level
from exponents.learning.ising.pairwise_search import MOST_CANDIDATES, PairwiseSearch
from exponents.learning.ising.spins import Spins, read_spins
from exponents.learning.protocol import simulated_as
from exponents.learning.thresholds import checked_threshold
from exponents.models.ising.model import IsingModel
from exponents.runtime.checks import MAX_DENSE_NODES, whole_number, within_limit
from exponents.runtime.workers import limits_blas

_MAX_SEPARATOR_SIZE = 10
# A search of this many cells takes up to an hour.
_MAX_CELLS_SEARCHED = 10**12
# With few rows the measured law of the drop overshoots, so it is capped.
_GREATEST_DROP = 0.5
# It keeps the correlations of copied columns invertible, and is above the rounding of float32.
_RIDGE = 1e-5


class SeparatorSearch(Protocol):
    """The dependent pairs of some data, in order, and the means to separate them."""

    pairs: Array
    #: ``sqrt(2 n I)`` for the least information that a quick search saw of each pair.
    scores: Array
    #: Of all pairs of columns.
    correlations: Array

    def separate(self, threshold: float) -> tuple[Array, Array]:
        """Each pair's separator, padded with -1, and which pairs have none."""


def cmit_graph(
    spins: Spins, *, max_separator_size: int = 2, threshold: float | None = None
) -> LearntGraph:
    d, n, size = spins.d, spins.n, _checked_size(spins, max_separator_size)
    in_nats = threshold is not None
    floor = checked_threshold(threshold) if in_nats else lowest_level(d) ** 2 / (2 * n)
    search: SeparatorSearch = (
        PairwiseSearch(spins, size, floor, in_nats=in_nats)
        if spins.has_gaps
        else CompleteSearch(spins, size, floor)
    )
    if in_nats:
        return _graph(search, floor)
    # The best of d separators lowers a score by a product of two chance correlations: measured
    # on sparse graphs, by about log(d) / (2 sqrt(n)) for each of its first two nodes.
    drop = min(_GREATEST_DROP, min(size, 2) * math.log(d) / (2 * math.sqrt(n)))
    level = noise_level(search.scores, d, n, drop)
    return _without_indirect_pairs(search, spins, level)


@simulated_as(functools.partial(SpinLearner, cmit_graph))
@limits_blas
def cmit(
    data: object,
    *,
    max_separator_size: int = 2,
    threshold: float | None = None,
    missing: str = "pairwise",
) -> IsingModel:
    """Learn an Ising model, keeping each pair that no small set of other nodes separates.

    ``(u, v)`` is an edge when the least empirical ``I(X_u; X_v | X_S)``, over every set ``S`` of
    at most ``max_separator_size`` other nodes, is above the threshold.

    Parameters
    ----------
    data : array or data frame
        One row per sample. Each column has two values, of which the later in order is spin +1.
    max_separator_size : int
        Two nodes nearly separate any non-edge of a sparse random graph whose correlations decay.
    threshold : float, optional
        In nats. By default it is put where a pair is as likely to be an edge as to be noise, and
        raised if the weakest edges owe their information to paths that small sets cannot block.
    missing : {"pairwise", "drop"}
        Whether each test uses the rows that hold its own columns, or rows with a gap are left
        out. A set does not separate a pair merely by losing its rows, and the default threshold
        of a test on fewer rows is higher in proportion.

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
    spins, dataset = read_spins(data, missing)
    dataset.warn_of_constants()
    graph = cmit_graph(spins, max_separator_size=max_separator_size, threshold=threshold)
    return fitted_model("CMIT", graph, spins, dataset)


def _checked_size(spins: Spins, max_separator_size: object) -> int:
    """The size of the largest set to try, if the search is within the limits."""
    size = whole_number(max_separator_size, "max_separator_size", 0, _MAX_SEPARATOR_SIZE)
    size = max(0, min(size, spins.d - 2))
    within_limit(spins.d, MAX_DENSE_NODES, "columns for cmit (corr_thres takes more)")
    candidates = min(spins.d, MOST_CANDIDATES) if spins.has_gaps else spins.d
    cells = spins.d * sum(math.comb(candidates, k) * 2**k for k in range(size + 1))
    within_limit(cells, _MAX_CELLS_SEARCHED, "separator cells (lower max_separator_size)")
    return size


def _graph(search: SeparatorSearch, threshold: float) -> LearntGraph:
    sets, joined = search.separate(threshold)
    tested = search.pairs, sets
    return LearntGraph(search.pairs[joined], "conditional information", threshold, tested)


def _without_indirect_pairs(search: SeparatorSearch, spins: Spins, level: float) -> LearntGraph:
    """The graph at the score ``level``, or at a higher one if that mostly sheds indirect pairs.

    Such a pair is joined by more paths than a separator can block. Its information does not fall
    with ``n`` as noise does, but it vanishes given all the neighbours of one end. So does that of
    a pair whose only separator is large, where chance has more degrees of freedom.
    """
    graph, keys = _graph(search, level**2 / (2 * spins.n)), np.array([spins.d, 1])
    rows = spins.counts(graph.links).rows if spins.has_gaps else spins.n
    partial = np.sqrt(rows) * _partial_correlations(search.correlations, graph.links)
    direct = partial > noise_level(partial, spins.d, spins.n)
    if direct.all():
        return graph
    scores = search.scores[np.searchsorted(search.pairs @ keys, graph.links @ keys)]
    cut = best_cut(scores, direct, level)
    if (scores > cut).all():
        return graph
    stricter = _graph(search, cut**2 / (2 * spins.n))
    shed = ~np.isin(graph.links @ keys, stricter.links @ keys)
    return stricter if direct[shed].sum() < (~direct[shed]).sum() else graph


def _partial_correlations(correlations: Array, links: Array) -> Array:
    """The size of each link's partial correlation given one end's neighbours.

    Many neighbours leave little to explain, so the end with the clearer answer counts, and only
    neighbours on cycles are given. A link on no cycle has 1.
    """
    _, cycles = plan(neighbour_sets(range(len(correlations)), links.tolist()), max_degree=1)
    families: dict[int, list[list[int]]] = {}
    for node, others in cycles.items():
        families.setdefault(1 + len(others), []).append([node, *others])
    partial: dict[tuple[int, int], float] = {}
    for size, alike in families.items():
        for some in pieces(len(alike), size**3):
            nodes = np.array(alike[some])
            matrices = correlations[nodes[:, :, None], nodes[:, None]] + _RIDGE * np.eye(size)
            precisions = awaited(np.linalg.inv, matrices)
            scales = np.sqrt(np.abs(precisions.diagonal(0, 1, 2) * precisions[:, :1, 0]))
            sizes = np.abs(precisions[:, 0] / scales).tolist()
            for family, own in zip(alike[some], sizes, strict=True):
                partial.update(zip(((family[0], other) for other in family), own, strict=True))
    return np.array(
        [max(partial.get((u, v), 1), partial.get((v, u), 1)) for u, v in links.tolist()]
    )
