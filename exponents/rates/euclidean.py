"""The Euclidean approximation ``(I_e - I_f)^2 / (2 Var(S_e - S_f))`` for any crossover."""

import math
from collections.abc import Callable

import numpy as np

from exponents.formulas.arithmetic import BEYOND_FLOATS, Array, Namespace, Scalar
from exponents.formulas.information import (
    gaussian_information,
    independent_part,
    table_density,
    table_information,
)
from exponents.formulas.precision import precisions
from exponents.rates.solutions import FLOAT_DIGITS, Solution

# Floats keep ten digits of a difference of order-one terms that is at least this large.
_RESOLVED = 1e-5


def approximate(
    joint: Callable[[Namespace], Array], is_gaussian: bool, method: str, digits: int
) -> Solution:
    """The approximate rate of a crossover whose edge leads; ``joint(xp)`` is its nodes' margin."""
    for xp in precisions(BEYOND_FLOATS + digits, floats=digits <= FLOAT_DIGITS):
        with np.errstate(all="ignore"):
            if is_gaussian:
                lead, variance, rough, outward = _gaussian_moments(joint(xp), method, xp)
            else:
                lead, variance, rough, outward = _discrete_moments(joint(xp), xp)
        if lead > _RESOLVED * rough and variance > _RESOLVED**2 * max(rough, 1) ** 2:
            break
    constant = xp is not np and variance < xp.library.eps**1.9
    rate = math.inf if constant else lead**2 / (2 * variance)
    return Solution(rate, rate, outward=outward)


def _discrete_moments(table: Array, xp: Namespace) -> tuple[Scalar, Scalar, Scalar, float]:
    """The lead, its variance, the size of its terms, and a bound for the pairs further out."""
    edge = table.sum(tuple(range(2, table.ndim)))
    pair = table.sum(1 if table.ndim == 3 else (0, 1))
    information = table_information(edge, xp)
    lead = information - table_information(pair, xp)
    edge_density, pair_density = table_density(edge, xp), table_density(pair, xp)
    lifted = pair_density[:, None] if table.ndim == 3 else pair_density
    difference = edge_density.reshape(edge.shape + (1,) * (table.ndim - 2)) - lifted
    variance = (table * (difference - lead) ** 2).sum()
    deviation = _spread(edge, edge_density, xp) + _spread(pair, pair_density, xp)
    return lead, variance, xp.sqrt(abs(information)) + information, _outward(lead, deviation)


def _outward(lead: Scalar, deviation: Scalar) -> float:
    """Further out the lead grows, and ``deviation``, the sum of those of the two ``S``, falls."""
    return float((lead / deviation) ** 2 / 2) if deviation else math.inf


def _spread(table: Array, density: Array, xp: Namespace) -> Scalar:
    """At least the deviation of ``S``. Its square is an f-divergence, so it falls along a path."""
    product = independent_part(table)
    short = table < product
    deficit = ((product - table)[short] ** 2 / product[short]).sum()
    return xp.sqrt((table * density**2)[~short].sum() + deficit)


def euclidean_edge_factor(table: Array) -> float:
    """An edge's rate is at least this times ``(1 - I_f / I_e)^2``, whatever pair spans it."""
    information = table_information(table, np)
    if information < 1e-20:
        return 0.0
    return (information / _spread(table, table_density(table, np), np)) ** 2 / 8


def _gaussian_moments(
    matrix: Array, method: str, xp: Namespace
) -> tuple[Scalar, Scalar, Scalar, float]:
    """``S_e - S_f`` is a constant plus ``x' form x / 2``."""
    form, lead, rough, deviation = matrix * 0, 0.0, 0.0, 0.0
    for sign, nodes in ((1, [0, 1]), (-1, [0, 2] if len(matrix) == 3 else [2, 3])):
        rho = matrix[nodes[0], nodes[1]]
        square = -rho if method == "euclidean" else 0 * rho
        form[np.ix_(nodes, nodes)] += (
            sign * rho / (1 - rho**2) * np.array([[square, 1], [1, square]])
        )
        lead += sign * gaussian_information(rho**2, xp)
        rough += abs(rho) / (1 - rho**2)
        deviation += abs(rho) * (1 if method == "euclidean" else xp.sqrt(1 + rho**2) / (1 - rho**2))
    product = form @ matrix
    return lead, (product * product.T).sum() / 2, rough, _outward(lead, deviation)
