"""The divergence between discrete models, over a full table or edge by edge."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace
from exponents.formulas.information import table_divergence
from exponents.models.forest import Forest, Link
from exponents.topics.divergences.aligned_models import Side
from exponents.topics.divergences.precision import ROUNDING, Rounded

_NEAR_UNDERFLOW = 1e-280
#: Up to this many cells, an infinite float is confirmed with more digits.
_CONFIRMED_CELLS = 4096


def cell_divergence(q: Array, p: Array, xp: Namespace) -> Rounded:
    """The sum of ``q log(q / p)`` over cells, where the two have the same total."""
    fading = xp is np and any(((x > 0) & (x < _NEAR_UNDERFLOW)).any() for x in (q, p))
    if (np.asarray(p == 0) & np.asarray(q != 0)).any():
        return Rounded(math.inf, math.inf if fading or q.size <= _CONFIRMED_CELLS else 0.0)
    if xp is not np:
        return Rounded(table_divergence(q, p, xp))
    with np.errstate(over="ignore"):
        value = table_divergence(q, p, xp)
    # Rounding a cell changes its term in proportion to q - p.
    error = ROUNDING * (np.abs(q - p).sum() + ROUNDING * q.sum())
    return Rounded(value, math.inf if fading else error)


def full_divergence(q: Side, p: Side, xp: Namespace) -> Rounded:
    """``D(Q || P)`` from the two full tables."""
    nodes = range(len(q))
    return cell_divergence(q.table(nodes, xp).ravel(), p.table(nodes, xp).ravel(), xp)


def tree_divergence(q: Side, p: Side, xp: Namespace) -> Rounded:
    """``D(Q || P) = D(Q || Q_T) + D(Q_T || P)``, where ``Q_T`` projects Q on the forest of P.

    The second part is a sum of conditional divergences, one a node. The first is the information
    on the edges that only Q has, less that on the edges that only P has.
    """
    q_table, p_table = q.pair_tables(xp), p.pair_tables(xp)
    families = [(parent, node) for node, parent in enumerate(p.forest.parents.tolist())]
    actual = [q_table(*family) for family in families]
    predicted = [
        table.sum(1, keepdims=True) * conditional(p_table(*family))
        for table, family in zip(actual, families, strict=True)
    ]
    parameters = cell_divergence(_cells(actual), _cells(predicted), xp)
    if parameters.value == math.inf:
        return parameters
    gained = _information(q_table, own_links(q.forest, p.forest), xp)
    lost = _information(q_table, own_links(p.forest, q.forest), xp)
    return Rounded(
        parameters.value + gained.value - lost.value, parameters.error + gained.error + lost.error
    )


def conditional(table: Array) -> Array:
    """Each row divided by its sum; an empty row stays empty."""
    totals = table.sum(1, keepdims=True)
    return table / np.where(totals == 0, 1, totals)


def own_links(forest: Forest, other: Forest) -> list[Link]:
    """The edges of ``forest`` that ``other`` lacks."""
    u, v = forest.links.T
    return forest.links[(other.parents[u] != v) & (other.parents[v] != u)].tolist()


def _information(table: Callable[[int, int], Array], links: list[Link], xp: Namespace) -> Rounded:
    if not links:
        return Rounded(0)
    joints = [table(u, v) for u, v in links]
    products = (joint.sum(1, keepdims=True) * joint.sum(0) for joint in joints)
    return cell_divergence(_cells(joints), _cells(products), xp)


def _cells(tables: Iterable[Array]) -> Array:
    return np.concatenate(list(tables), axis=None)
