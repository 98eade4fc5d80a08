"""The weakest pair of touching edges in a discrete tree, with most pairs ruled out unsolved.

A directed edge is an edge seen from one end, its hub ``j``. A crossover takes two of one hub: the
edge to ``i``, and the rival to ``k``. Its rate is at least ``edge_factor(edge) * erasure(rival)``,
and so is that of every pair further out. Source: Theorem 3 of the manual's proofs, where the two
are kappa and alpha.
"""

from typing import NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.discrete_kernels import node_margins
from exponents.rates.discrete.descent import descend_in_floats
from exponents.rates.discrete.hessian import lay_out
from exponents.rates.solutions import FLOAT_DIGITS
from exponents.runtime.kernels import kernel

_SLACK = 10.0**-FLOAT_DIGITS
# Larger tables are quicker in Gallager's form, through the general search.
_QUICK_CELLS = 1000
# A kernel does not hear Ctrl-C, so it also leaves a search that takes more than half a second.
_QUICK_WORK = 2e6


class DirectedEdges(NamedTuple):
    """Those from ``starts[j]`` to ``starts[j + 1]`` leave node ``j``, by rising ``erasure``."""

    starts: Array
    hubs: Array
    ends: Array
    #: Doeblin's coefficient, the chance that the end ignores the hub:
    #: ``sum over k of min over j of P(k | j)``.
    erasure: Array
    edge_factor: Array


@kernel
def _channel(hub: int, end: int, tree: tuple[Array, ...], margins: Array) -> Array:
    """``P(end | hub)``, with a row of zeros for an impossible state of the hub."""
    _, parents, sizes, offsets, flat = tree
    channel = np.zeros((sizes[hub], sizes[end]))
    for j in range(sizes[hub]):
        for i in range(sizes[end] if margins[hub, j] > 0 else 0):
            if parents[end] == hub:
                channel[j, i] = flat[offsets[end] + j * sizes[end] + i]
            else:
                channel[j, i] = flat[offsets[hub] + i * sizes[hub] + j] * margins[end, i]
                channel[j, i] /= margins[hub, j]
    return channel


@kernel
def _screening_factors(channel: Array, margin: Array) -> tuple[float, float]:
    """``edge_factor = 1 - sqrt(1 - sum over i of Var_j sqrt(P(i | j)))``, rounded down."""
    erasure = spread = 0.0
    for i in range(channel.shape[1]):
        least, mean = 1.0, 0.0
        for j in range(len(channel)):
            least = min(least, channel[j, i] if margin[j] > 0 else 1.0)
            mean += margin[j] * np.sqrt(channel[j, i])
        for j in range(len(channel)):
            spread += margin[j] * (np.sqrt(channel[j, i]) - mean) ** 2
        erasure += least
    spread = max(np.sqrt(spread) - 1e-14, 0.0) ** 2
    return erasure, spread / (1 + np.sqrt(1 - spread))


@kernel
def directed_edges(tree: tuple[Array, ...], margins: Array, children: Array) -> DirectedEdges:
    """Both directions of the edge above each of ``children``."""
    parents, count = tree[1], 2 * len(children)
    starts, erasures, factors = (
        np.zeros(len(parents) + 1, np.int64),
        np.empty(count),
        np.empty(count),
    )
    hubs, ends = np.empty(count, np.int64), np.empty(count, np.int64)
    for index in range(count):
        child = children[index // 2]
        hubs[index], ends[index] = (child, parents[child]) if index % 2 else (parents[child], child)
        channel = _channel(hubs[index], ends[index], tree, margins)
        erasures[index], factors[index] = _screening_factors(channel, margins[hubs[index]])
        starts[hubs[index] + 1] += 1
    for node in range(len(parents)):
        starts[node + 1] += starts[node]
    directed = DirectedEdges(starts, hubs.copy(), ends.copy(), erasures.copy(), factors.copy())
    free = starts.copy()
    for index in np.argsort(erasures):
        place = free[hubs[index]]
        directed.hubs[place], directed.ends[place] = hubs[index], ends[index]
        directed.erasure[place], directed.edge_factor[place] = erasures[index], factors[index]
        free[hubs[index]] += 1
    return directed


@kernel
def weakest_touching(tree: tuple[Array, ...], children: Array) -> tuple[float, int, int, int]:
    """``K`` and the nodes ``i, j, k`` of its crossover, if floats certify it; otherwise NaN."""
    margins = node_margins(*tree)
    starts, hubs, ends, erasure, edge_factor = directed_edges(tree, margins, children)
    first, least = 0, np.inf
    for edge in range(len(hubs)):
        rival = starts[hubs[edge]] + (edge == starts[hubs[edge]])
        if rival < starts[hubs[edge] + 1] and edge_factor[edge] * erasure[rival] < least:
            first, least = edge, edge_factor[edge] * erasure[rival]
    best, open_low, nodes, work = np.inf, np.inf, (0, 0, 0), 0.0
    for turn in range(len(hubs)):
        edge = (first + turn) % len(hubs)
        i, j = ends[edge], hubs[edge]
        for rival in range(starts[j], starts[j + 1]):
            if edge_factor[edge] * erasure[rival] > min(best, open_low):
                break
            if rival == edge:
                continue
            k = ends[rival]
            shape = np.array([tree[2][i], tree[2][j], tree[2][k]])
            cells = shape[0] * shape[1] * shape[2]
            work += cells * np.log2(cells + 1)
            if cells > _QUICK_CELLS or work > _QUICK_WORK:
                return np.nan, 0, 0, 0
            low, rate = _bound_and_rate(
                _channel(j, i, tree, margins),
                margins[j],
                _channel(j, k, tree, margins),
                shape,
                min(best, open_low),
            )
            if rate < best:
                best, nodes = rate, (i, j, k)
            elif not rate < np.inf and low <= min(best, open_low):
                open_low = low
            if open_low <= 0:
                return np.nan, 0, 0, 0
    return (best if open_low >= best * (1 - _SLACK) else np.nan), nodes[0], nodes[1], nodes[2]


@kernel
def _bound_and_rate(
    edge: Array, margin: Array, rival: Array, shape: Array, enough: float
) -> tuple[float, float]:
    """A lower bound on a touching crossover, and its rate if that is certified, else infinity."""
    table, cell = np.empty(shape[0] * shape[1] * shape[2]), 0
    for i in range(shape[0]):
        for j in range(shape[1]):
            for k in range(shape[2]):
                table[cell] = edge[j, i] * margin[j] * rival[j, k]
                cell += 1
    cells, layout = lay_out(table, shape)
    for cell in range(len(cells)):
        table[cell] = table[cells[cell]]
    end = descend_in_floats(table[: len(cells)], layout, np.ones(len(cells)), 0.0, 1.0, 1.0, enough)
    return end.low, end.value if end.optimal and end.noise <= _SLACK * end.value else np.inf
