"""Correlation thresholding."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtri

from exponents.formulas.arithmetic import Array
from exponents.learning.bits import overlaps
from exponents.learning.ising.fit import Graph, fitted_model
from exponents.learning.ising.levels import best_cut, lowest_level, noise_level
from exponents.learning.ising.spins import Spins, graph_only, read_spins
from exponents.learning.trials import in_trials
from exponents.models.ising.ensemble import MAX_EDGES
from exponents.models.ising.homogeneity import given_threshold
from exponents.models.ising.model import IsingModel
from exponents.models.ising.past import adjacency
from exponents.runtime.checks import within_limit
from exponents.runtime.kernels import kernel
from exponents.runtime.workers import ordered_map, progress

_MAX_COLUMNS = 10**6
_TILE = 512
# The default threshold is sought among this many of the strongest pairs for each node.
_CANDIDATES_A_NODE = 100

Statistic = Callable[[Any, Any, Array], Array]


def corr_thres_graph(spins: Spins, *, coupling_range: Any = None, threshold: Any = None) -> Graph:
    within_limit(spins.d, _MAX_COLUMNS, "columns")
    if (cut := given_threshold(coupling_range, threshold)) is not None:
        pairs, _ = _strong_pairs(spins, spins.mean_products, cut, MAX_EDGES + 1)
        within_limit(len(pairs), MAX_EDGES, "pairs above the threshold")
        return Graph(pairs, "mean product", cut)
    d, n = spins.d, spins.n
    leaning = np.abs(2 * spins.ups - n)[np.isfinite(spins.spreads)].max(initial=0)
    has_fields = leaning > -ndtri(1e-4 / d) * math.sqrt(n)
    statistic = spins.correlations if has_fields else spins.mean_products
    floor = lowest_level(d) / math.sqrt(n)
    pairs, sizes = _strong_pairs(spins, statistic, floor, _CANDIDATES_A_NODE * d)
    if len(pairs) == _CANDIDATES_A_NODE * d:
        floor = sizes.min()
        pairs, sizes = pairs[sizes > floor], sizes[sizes > floor]
    scores = np.sqrt(2 * n * spins.informations(pairs))
    direct = _direct(pairs, sizes, d)
    cut = best_cut(sizes, direct & (scores > noise_level(scores[direct], d, n)), floor)
    return Graph(pairs[sizes >= cut], "correlation" if has_fields else "mean product", cut)


@in_trials(graph_only(corr_thres_graph))
def corr_thres(
    data: Any, *, coupling_range: Any = None, threshold: float | None = None
) -> IsingModel:
    """Learn an Ising model, keeping each pair whose mean product reaches a threshold in size.

    It suits homogeneous couplings, ``2 tanh^2 J_max < tanh J_min``; `cmit` needs no such
    condition. Memory grows with the number of edges, not of pairs.

    Parameters
    ----------
    data : array or data frame
        One row a sample. Each column has two values, of which the later in order is spin +1.
        Rows with a gap are left out, with a warning.
    coupling_range : (J_min, J_max), optional
        Puts the threshold halfway between ``2 tanh^2 J_max`` and ``tanh J_min``.
    threshold : float, optional
        By default it best divides the direct pairs from those due to chance or to stronger pairs
        through a third node. If the spins lean to one value, as fields make them, this default
        applies to Pearson's correlations instead.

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
    spins, dataset = read_spins(data)
    graph = corr_thres_graph(spins, coupling_range=coupling_range, threshold=threshold)
    return fitted_model("CorrThres", graph, spins, dataset)


def _strong_pairs(
    spins: Spins, statistic: Statistic, floor: float, most: int
) -> tuple[Array, Array]:
    """The pairs whose statistic reaches ``floor`` in size, or the ``most`` strongest, and sizes."""
    nodes, bits = np.arange(spins.d), spins.bits

    def scan(corner: tuple[int, int]) -> tuple[Array, Array]:
        rows, columns = (slice(start, start + _TILE) for start in corner)
        both = overlaps(bits[rows], bits[columns])
        sizes = np.abs(statistic(nodes[rows, None], columns, both))
        found = np.column_stack(np.divmod(np.flatnonzero(sizes >= floor), sizes.shape[1]))
        found = found[found[:, 0] + corner[0] < found[:, 1] + corner[1]]
        return found + corner, sizes[tuple(found.T)]

    def strongest() -> tuple[Array, Array]:
        pairs, sizes = map(np.concatenate, zip(*held, strict=True))
        kept = np.argpartition(sizes, -most)[-most:] if len(sizes) > most else slice(None)
        return pairs[kept], sizes[kept]

    starts = range(0, spins.d, _TILE)
    corners = [(u, v) for u in starts for v in starts if u <= v]
    held, count = list[tuple[Array, Array]](), 0
    with progress(len(corners), "blocks") as advance:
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
    _mark_direct(starts, others, sizes[order[rows]], by_end)
    direct[order[rows]] = by_end
    return direct


@kernel
def _mark_direct(starts: Array, others: Array, sizes: Array, direct: Array) -> None:
    """Node ``u``'s pairs are ``starts[u]:starts[u + 1]``, strongest first."""
    from_u = np.zeros(len(starts))
    for u in range(len(starts) - 1):
        for link in range(starts[u], starts[u + 1]):
            v, size, through, beside = others[link], sizes[link], 0.0, 0.0
            for onward in range(starts[v], starts[v + 1]):
                if sizes[onward] <= size:
                    break
                if from_u[others[onward]] > size:
                    through += from_u[others[onward]] * sizes[onward]
                    beside = max(beside, min(from_u[others[onward]], sizes[onward]))
            direct[link] = size > (through + beside) / 2
            from_u[v] = size
        for link in range(starts[u], starts[u + 1]):
            from_u[others[link]] = 0
