"""The divergence between discrete models, over a full table or, for two trees, edge by edge."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace
from exponents.formulas.information import normalised_rows, table_divergence
from exponents.models.forest import Forest, Link
from exponents.topics.divergences.aligned_models import AlignedModel
from exponents.topics.divergences.rounding import (
    LOST,
    NEAR_UNDERFLOW,
    Rounded,
    is_symbolic,
    rounding,
)


def cell_divergence(q: Array, p: Array, xp: Namespace) -> Rounded:
    """The sum of ``q log(q / p)`` over cells, where the two have the same total."""
    if (np.asarray(p == 0) & np.asarray(q != 0)).any():
        return Rounded(math.inf)
    value = table_divergence(q, p, xp)
    if is_symbolic(xp):
        return Rounded(value)
    if xp is not np:
        return Rounded(value, rounding(xp) * (q.sum() + abs(value)))
    # Floats add terms that are never negative, and rounding moves each in proportion to q - p.
    return Rounded(value, rounding() * (np.abs(q - p).sum() + rounding() * q.sum()))


def full_tables(q: AlignedModel, p: AlignedModel, xp: Namespace) -> tuple[Array, Array] | None:
    """Both tables, flat; None where floats cannot tell a zero from an underflow."""
    first, second = (model.table(range(len(model)), xp).ravel() for model in (q, p))
    underflows = xp is np and min(first.min(), second.min()) < NEAR_UNDERFLOW
    return None if underflows else (first, second)


def full_divergence(q: AlignedModel, p: AlignedModel, xp: Namespace) -> Rounded:
    """``D(Q || P)`` from the two full tables."""
    tables = full_tables(q, p, xp)
    return LOST if tables is None else cell_divergence(*tables, xp)


def full_euclidean(q: AlignedModel, p: AlignedModel, xp: Namespace) -> Rounded:
    """``sum (Q - P)^2 / (2 P)`` from the two full tables, where Q is impossible wherever P is."""
    if (tables := full_tables(q, p, xp)) is None:
        return LOST
    first, second = (table[np.asarray(tables[1] != 0)] for table in tables)
    excess = (first - second) / second
    value = excess @ (first - second) / 2
    if is_symbolic(xp):
        return Rounded(value)
    return Rounded(value, rounding(xp) * (np.abs(excess) @ (first + second) + rounding(xp)))


def tree_divergence(q: AlignedModel, p: AlignedModel, xp: Namespace) -> Rounded:
    """``D(Q || P) = D(Q || Q_T) + D(Q_T || P)``, where ``Q_T`` projects Q on the forest of P.

    The second part is a sum of conditional divergences, one a node. The first is the information
    on the edges that only Q has, less that on the edges that only P has.
    """
    q_table, p_table = q.pair_tables(xp), p.pair_tables(xp)
    families = [(parent, node) for node, parent in enumerate(p.forest.parents.tolist())]
    actual = [q_table(*family) for family in families]
    predicted = [
        table.sum(1, keepdims=True) * normalised_rows(p_table(*family))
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
