"""Information measures of tables and correlations, in nats."""

import math
from typing import TypeVar

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.formulas.linear_algebra import schur_complement
from exponents.runtime.kernels import dual_use, kernel

Values = TypeVar("Values", bound="Scalar | Array")

# Below this the closed form of `divergence_term` cancels, and eight terms of its series are exact.
_SERIES_BELOW = 0.01


@dual_use
def divergence_term(excess: Scalar) -> Scalar:
    """``(1 + x) log(1 + x) - x`` for a float ``x >= -1``, to full relative precision.

    With ``x = (q - p) / p``, the terms ``p * divergence_term(x)`` are never negative and add up
    to ``D(Q || P)``.
    """
    if excess <= -1.0:
        return 1.0
    if abs(excess) > _SERIES_BELOW:
        return (1.0 + excess) * np.log1p(excess) - excess
    return _divergence_series(excess)


@dual_use
def _divergence_series(excess: Values) -> Values:
    series = 0.0 * excess
    for power in range(9, 1, -1):
        series = 1.0 / (power * (power - 1)) - excess * series
    return series * excess * excess  # type: ignore[return-value]


def divergence_terms(excess: Array, xp: Namespace) -> Array:
    """`divergence_term` of each entry of an array, in any arithmetic."""
    terms = (1 + excess) * xp.log1p(np.where(excess == -1, 0, excess)) - excess
    if xp is np:
        close = np.abs(excess) <= _SERIES_BELOW
        terms[close] = _divergence_series(excess[close])
    return terms


def table_divergence(q: Array, p: Array, xp: Namespace) -> Scalar:
    """``D(Q || P)`` for two tables of one shape, where ``P > 0`` wherever ``Q > 0``."""
    if xp is np:
        q, p = q[p > 0], p[p > 0]
        excess = (q - p) / p
        terms = np.where(q > 0, q * (np.log(np.where(q > 0, q, p)) - np.log(p)), 0.0) - (q - p)
        close = np.abs(excess) < 0.5
        terms[close] = p[close] * divergence_terms(excess[close], np)
        return float(terms.sum())
    held = np.asarray(q != 0)
    return (q[held] * xp.log(q[held] / p[held])).sum()


def independent_part(table: Array) -> Array:
    """``P(u | s) P(v | s) P(s)`` for a table whose first two axes are ``u`` and ``v``."""
    rest = table.sum((0, 1), keepdims=True)
    return table.sum(1, keepdims=True) * table.sum(0, keepdims=True) / np.where(rest == 0, 1, rest)


def table_information(table: Array, xp: Namespace) -> Scalar:
    """Mutual information between the first two axes, given any further ones."""
    return table_divergence(table, independent_part(table), xp)


@dual_use
def information_term(count: float, row_total: float, column_total: float, total: float) -> float:
    """One cell's part of ``n I`` in a table of counts. It is never negative, so nothing cancels."""
    expected = row_total / total * column_total if total > 0 else 0.0
    return expected * divergence_term((count - expected) / expected) if expected > 0 else 0.0


@kernel
def flat_informations(flat: Array, heights: Array, widths: Array) -> Array:
    """The information of each table of counts, to full relative precision; NaN if it is empty.

    The tables lie one after another in ``flat``, each row by row.
    """
    informations, start, longest = np.empty(len(heights)), 0, 0
    for index in range(len(heights)):
        longest = max(longest, heights[index], widths[index])
    row_totals, column_totals = np.empty(longest), np.empty(longest)
    for index in range(len(heights)):
        height, width = heights[index], widths[index]
        total = information = 0.0
        for b in range(width):
            column_totals[b] = 0.0
        for a in range(height):
            row_totals[a] = 0.0
            for b in range(width):
                row_totals[a] += flat[start + a * width + b]
                column_totals[b] += flat[start + a * width + b]
            total += row_totals[a]
        for a in range(height):
            for b in range(width):
                count = flat[start + a * width + b]
                information += information_term(count, row_totals[a], column_totals[b], total)
        informations[index] = information / total if total > 0 else np.nan
        start += height * width
    return informations


def count_informations(tables: Array) -> Array:
    """`flat_informations` of tables that fill the last two axes of an array."""
    *stack, height, width = tables.shape
    count, flat = math.prod(stack), np.ascontiguousarray(tables, dtype=float).ravel()
    return flat_informations(flat, np.full(count, height), np.full(count, width)).reshape(stack)


def normalised_rows(rows: Array, empty: Array | None = None) -> Array:
    """Each row, along the last axis, divided by its sum, in any arithmetic.

    A row of zeros stays so, or is replaced by ``empty``, normalised likewise.
    """
    if empty is not None:
        rows = np.where(np.asarray(rows.sum(-1, keepdims=True) == 0), empty, rows)
    totals = rows.sum(-1, keepdims=True)
    return rows / np.where(totals == 0, 1, totals)


def table_density(table: Array, xp: Namespace) -> Array:
    """Information density ``log P_uv / (P_u P_v)`` of a pair's table; 0 in its empty cells."""
    held = np.asarray(table != 0)
    density = table * 0
    density[held] = xp.log(table[held] / independent_part(table)[held])
    return density


def gaussian_information(squared_correlation: Values, xp: Namespace) -> Values:
    """``-log(1 - rho^2) / 2``."""
    return -xp.log1p(-squared_correlation) / 2


def squared_partial_correlation(matrix: Array) -> Scalar:
    """Squared correlation of the first two variables of a covariance matrix, given the rest."""
    matrix = schur_complement(matrix, 2)
    return matrix[0, 1] ** 2 / (matrix[0, 0] * matrix[1, 1])
