"""A model's own values of ``Q``'s quantities, and the covariance of their influence functions.

The influence function of a quantity is its derivative in the distribution: a function of one row,
whose variance over ``n`` is that of the quantity to first order. It is a table for discrete nodes,
and a quadratic form in ``(1, z)`` for Gaussian ones. Any arithmetic will do, symbols included.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import sympy

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.formulas.information import independent_part
from exponents.models.empirical.quantities import (
    Correlation,
    Entropy,
    Information,
    Mean,
    SampleQuantity,
)
from exponents.models.model import Model


def quantities_at(
    model: Model, quantities: Mapping[sympy.Symbol, SampleQuantity], xp: Namespace
) -> dict[sympy.Symbol, Scalar]:
    """The value of each quantity under the model."""
    values = {}
    for symbol, quantity in quantities.items():
        joint = model.joint_at(quantity.positions, xp)[None]
        if model.is_discrete:
            values[symbol] = quantity.of_tables(joint, xp)[0]
        else:
            values[symbol] = quantity.of_moments(joint, 0 * joint[:, 0], xp)[0]
    return values


def influence_covariance(
    model: Model, quantities: Sequence[SampleQuantity], weights: Array, xp: Namespace
) -> Array:
    """The covariance of the sums of the influence functions, one sum for each row of weights."""
    positions = sorted({node for quantity in quantities for node in quantity.positions})
    if model.is_discrete:
        model.as_discrete().require_table(positions)
    joint = model.joint_at(positions, xp)
    influence = _table_influence if model.is_discrete else _gaussian_influence
    parts = np.array([influence(model, quantity, positions, xp) for quantity in quantities])
    sums = np.tensordot(weights, parts, 1)
    if model.is_discrete:
        cells, sums = joint.ravel(), sums.reshape(len(sums), -1)
        return (sums * cells) @ sums.T - np.outer(sums @ cells, sums @ cells)
    products, linear = sums[:, 1:, 1:] @ joint, sums[:, 0, 1:]
    return 2 * np.tensordot(products, products, ((1, 2), (2, 1))) + 4 * linear @ joint @ linear.T


def _table_influence(
    model: Model, quantity: SampleQuantity, positions: list[int], xp: Namespace
) -> Array:
    table = model.joint_at(quantity.positions, xp)
    held = np.asarray(table != 0)
    if isinstance(quantity, Mean):
        own = quantity.numbers(xp).reshape(table.shape)
    elif isinstance(quantity, Information):
        own = xp.log(np.where(held, table, 1) / np.where(held, independent_part(table), 1))
    elif isinstance(quantity, Entropy):
        given = table.sum(tuple(range(quantity.size)), keepdims=True)
        own = -xp.log(np.where(held, table, 1) / np.where(held, given, 1))
    else:
        assert isinstance(quantity, Correlation)
        own = _correlation_influence(table, quantity, xp)
    own = np.expand_dims(own, tuple(range(own.ndim, len(positions))))
    own = np.moveaxis(
        own, range(table.ndim), [positions.index(node) for node in quantity.positions]
    )
    return np.broadcast_to(own, model.as_discrete().sizes[positions])


def _correlation_influence(table: Array, pair: Correlation, xp: Namespace) -> Array:
    """``u v - rho (u^2 + v^2) / 2`` for the standardised scores; 0 if a node is constant."""
    standard = []
    for scores, margin in zip(pair.scores, (table.sum(1), table.sum(0)), strict=True):
        if np.count_nonzero(margin != 0) == 1:
            return 0 * table
        centred = (values := xp.number(np.array(scores, dtype=object))) - margin @ values
        standard.append(centred / xp.sqrt(margin @ centred**2))
    u, v = standard[0][:, None], standard[1][None]
    return u * v - (table * u * v).sum() * (u * u + v * v) / 2


def _gaussian_influence(
    model: Model, quantity: SampleQuantity, positions: list[int], xp: Namespace
) -> Array:
    matrix, size = model.joint_at(quantity.positions, xp), len(quantity.positions)
    own = np.full((size + 1, size + 1), 0 * matrix[0, 0])
    if isinstance(quantity, Mean):
        own = quantity.numbers(xp).reshape(own.shape)
    elif isinstance(quantity, Information):
        own[1:, 1:] = _residual_form(matrix, 0, range(2, size)) - _residual_form(
            matrix, 0, range(1, size)
        )
    elif isinstance(quantity, Entropy):
        own[1:, 1:] = sum(
            _residual_form(matrix, i, range(i + 1, size)) for i in range(quantity.size)
        )
    else:
        own[1:, 1:] = np.array([[-matrix[0, 1], matrix[0, 0]], [matrix[0, 0], -matrix[0, 1]]]) / 2
    form = np.full((len(positions) + 1, len(positions) + 1), 0 * matrix[0, 0])
    rows = [0, *(1 + positions.index(node) for node in quantity.positions)]
    form[np.ix_(rows, rows)] = own
    return form


def _residual_form(matrix: Array, node: int, given: range) -> Array:
    """The influence of ``log Var(node | given) / 2``: half its squared standardised residual."""
    residuals = np.eye(len(matrix), dtype=int) * matrix[0, 0]
    for other in given:
        pivot = residuals[other]
        residuals = residuals - np.outer(residuals @ matrix @ pivot, pivot) / (
            pivot @ matrix @ pivot
        )
    own = residuals[node]
    return np.outer(own, own) / (2 * (own @ matrix @ own))
