"""Correlation thresholding (CorrThres).

A pair is an edge if its empirical mean product reaches a threshold in size. The default looks only
at pairs whose dependence is beyond chance. It marks each as direct, or as due to two stronger
pairs through a third node, and takes the threshold that best divides the two kinds.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.special import ndtri

from exponents.formulas.arithmetic import Array
from exponents.learning.ising.corr_thres_exponent import as_ising, corr_thres_exponent
from exponents.learning.ising.fit import LearntGraph, fitted_model
from exponents.learning.ising.learner import SpinLearner
from exponents.learning.ising.levels import best_cut, lowest_level, noise_level
from exponents.learning.ising.spins import SpinPairCounts, Spins, read_spins
from exponents.learning.protocol import simulated_as
from exponents.models.ising.ensemble import MAX_EDGES
from exponents.models.ising.homogeneity import given_threshold
from exponents.models.ising.model import IsingModel
from exponents.models.ising.past import adjacency
from exponents.models.model import Model
from exponents.results.result import Result
from exponents.runtime.checks import within_limit
from exponents.runtime.kernels import kernel
from exponents.runtime.progress import progress
from exponents.runtime.workers import limits_blas, ordered_map

_MAX_COLUMNS = 10**6
# The statistics of this many columns by as many stay in the cache.
_TILE = 512
# The default threshold is sought among this many of the strongest pairs for each node.
_CANDIDATES_A_NODE = 100
# Spins without fields seem to lean about this often.
_FALSE_LEAN = 1e-4
# Balanced spins score at least size * sqrt(n). Under this share of that, a size rests on a few
# rows in which two rare items coincide.
_RARE_SHARE = 0.6
# Sizes that agree to this share are equal: the order of a sum must not decide.
_TIE = 1e-12
# One kernel call marks the pairs of so many nodes, so that Ctrl-C is heard soon.
_NODES_A_CALL = 1024

PairStatistic: TypeAlias = Callable[[SpinPairCounts], Array]


def corr_thres_graph(
    spins: Spins,
    *,
    coupling_range: float | tuple[float, float] | None = None,
    threshold: float | None = None,
) -> LearntGraph:
    within_limit(spins.d, _MAX_COLUMNS, "columns")
    if (cut := given_threshold(coupling_range, threshold)) is not None:
        pairs, _ = _strong_pairs(spins, SpinPairCounts.mean_products, cut, MAX_EDGES + 1)
        within_limit(len(pairs), MAX_EDGES, "pairs above the threshold")
        return LearntGraph(pairs, "mean product", cut)
    name, statistic = "mean product", SpinPairCounts.mean_products
    if _leans(spins):
        name, statistic = "correlation", SpinPairCounts.correlations
    pairs, sizes, floor = _dependent_pairs(spins, statistic)
    direct, counts = _direct(pairs, sizes, spins.d), spins.counts(pairs)
    # The sizes of rare items are too rough to raise the threshold, so their indirect pairs just go.
    counted = direct | (counts.scores() >= _RARE_SHARE * sizes * np.sqrt(counts.rows))
    cut = best_cut(sizes[counted], direct[counted], floor)
    return LearntGraph(pairs[counted & (sizes >= cut)], name, cut)


class CorrThresLearner(SpinLearner):
    """`corr_thres`, whose exponent is known."""

    def __init__(self, missing: str = "pairwise", **options: object) -> None:
        super().__init__(corr_thres_graph, missing, **options)

    def exponent(self, model: Model) -> Result:
        cut = given_threshold(self.options.get("coupling_range"), self.options.get("threshold"))
        found = corr_thres_exponent(as_ising(model), threshold=cut)
        if cut is not None:
            return found
        note = "at the best fixed threshold for this model, which the default must find from data"
        return dataclasses.replace(found, notes=(*found.notes, note))


@simulated_as(CorrThresLearner)
@limits_blas
def corr_thres(
    data: object,
    *,
    coupling_range: float | tuple[float, float] | None = None,
    threshold: float | None = None,
    missing: str = "pairwise",
) -> IsingModel:
    """Learn an Ising model, keeping each pair whose mean product reaches a threshold in size.

    It suits homogeneous couplings, ``2 tanh^2 J_max < tanh J_min``; `cmit` needs no such
    condition. Memory grows with the number of edges, not of pairs.

    Parameters
    ----------
    data : array or data frame
        One row per sample. Each column has two values, of which the later in order is spin +1.
    coupling_range : (J_min, J_max), optional
        Puts the threshold halfway between ``2 tanh^2 J_max`` and ``tanh J_min``.
    threshold : float, optional
        By default it best divides the direct pairs from those due to stronger pairs through a
        third node, and a pair that chance can explain is no edge, whatever its size. If the spins
        lean to one value, as fields make them, this default applies to Pearson's correlations.
    missing : {"pairwise", "drop"}
        Whether each pair uses the rows that hold both its columns, or rows with a gap are left out.

    Returns
    -------
    IsingModel
        With fitted couplings and fields, ``fit.threshold`` and ``fit.statistic``.

    References
    ----------
    "High-dimensional robust structure learning of Ising models on sparse random graphs",
    algorithm 1. Its threshold is half the difference of the two numbers, which can admit pairs
    two steps apart.

    Examples
    --------
    >>> import exponents as ex
    >>> model = ex.IsingModel.erdos_renyi(50, 1, 0.3, rng=0)
    >>> ex.corr_thres(model.sample(5000, rng=0)).edges == model.edges
    True
    """
    spins, dataset = read_spins(data, missing)
    dataset.warn_of_constants()
    graph = corr_thres_graph(spins, coupling_range=coupling_range, threshold=threshold)
    return fitted_model("CorrThres", graph, spins, dataset)


def _leans(spins: Spins) -> bool:
    """Whether some spin that varies takes one value more often than chance explains."""
    varies = (spins.ups > 0) & (spins.ups < spins.filled)
    excess = (
        np.abs(2 * spins.ups - spins.filled) > -ndtri(_FALSE_LEAN / spins.d) * spins.filled**0.5
    )
    return bool((varies & excess).any())


def _dependent_pairs(spins: Spins, statistic: PairStatistic) -> tuple[Array, Array, float]:
    """The pairs whose dependence is beyond chance, their sizes, and a floor below all of these.

    Size alone does not tell: two rare items that coincide once have a correlation of 1.
    """
    d, n, lowest = spins.d, spins.n, lowest_level(spins.d)

    def unless_noise(counts: SpinPairCounts) -> Array:
        values = statistic(counts)
        return values * (values**2 * counts.rows >= lowest**2) if spins.has_gaps else values

    floor, most = lowest / math.sqrt(n), _CANDIDATES_A_NODE * d
    pairs, sizes = _strong_pairs(spins, unless_noise, floor, most)
    if len(pairs) == most:
        floor = sizes.min()
        pairs, sizes = pairs[sizes > floor], sizes[sizes > floor]
    scores = spins.counts(pairs).scores()
    level = noise_level(scores[_direct(pairs, sizes, d)], d, n)
    pairs, sizes = pairs[scores > level], sizes[scores > level]
    return pairs, sizes, min(max(floor, level / math.sqrt(n)), sizes.min(initial=1))


def _strong_pairs(
    spins: Spins, statistic: PairStatistic, floor: float, most: int
) -> tuple[Array, Array]:
    """The pairs whose statistic reaches ``floor`` in size, or the ``most`` strongest, and sizes."""

    def scan(corner: tuple[int, int]) -> tuple[Array, Array]:
        rows, columns = (slice(start, start + _TILE) for start in corner)
        sizes = np.abs(statistic(spins.tile(rows, columns)))
        found = np.column_stack(np.divmod(np.flatnonzero(sizes >= floor), sizes.shape[1]))
        found = found[found[:, 0] + corner[0] < found[:, 1] + corner[1]]
        return found + corner, sizes[tuple(found.T)]

    def strongest() -> tuple[Array, Array]:
        pairs, sizes = map(np.concatenate, zip(*held, strict=True))
        kept = np.argpartition(sizes, -most)[-most:] if len(sizes) > most else slice(None)
        return pairs[kept], sizes[kept]

    starts = range(0, spins.d, _TILE)
    corners = itertools.combinations_with_replacement(starts, 2)
    held, count = list[tuple[Array, Array]](), 0
    with progress(math.comb(len(starts) + 1, 2), "blocks") as advance:
        for found in ordered_map(scan, corners):
            held.append(found)
            if (count := count + len(found[1])) > 2 * most:
                held, count = [strongest()], most
                floor = held[0][1].min()
            advance(1)
    return strongest()


def _direct(pairs: Array, sizes: Array, d: int) -> Array:
    """Which pairs are nearer in size to the stronger pairs beside them than to their product."""
    order = np.argsort(-sizes)
    starts, others, rows = adjacency(pairs[order], d)
    by_end, direct = np.empty(len(rows), dtype=bool), np.empty(len(pairs), dtype=bool)
    end_sizes = sizes[order[rows]]
    for first in range(0, d, _NODES_A_CALL):
        _mark_direct(starts, others, end_sizes, first, min(first + _NODES_A_CALL, d), by_end)
    direct[order[rows]] = by_end
    return direct


@kernel
def _mark_direct(
    starts: Array, others: Array, sizes: Array, first: int, stop: int, direct: Array
) -> None:
    """Mark the pairs of some nodes; ``u`` has ``starts[u]:starts[u + 1]``, strongest first."""
    from_u = np.zeros(len(starts))
    for u in range(first, stop):
        for link in range(starts[u], starts[u + 1]):
            v, size, through, beside = others[link], sizes[link], 0.0, 0.0
            for onward in range(starts[v], starts[v + 1]):
                if sizes[onward] <= size:
                    break
                if from_u[others[onward]] > size:
                    through += from_u[others[onward]] * sizes[onward]
                    beside = max(beside, min(from_u[others[onward]], sizes[onward]))
            direct[link] = size * (1 - _TIE) > (through + beside) / 2
            from_u[v] = size
        for link in range(starts[u], starts[u + 1]):
            from_u[others[link]] = 0
