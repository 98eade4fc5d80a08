"""The joint distribution of the signs of up to four normal variables.

Two signs have the mean product ``(2 / pi) asin(rho)``, and an odd number the mean product 0. That
of four is an integral along the correlations ``t R + (1 - t) I``: its derivative by one
correlation is that of the pair's own mean product, times the mean product of the other two signs
given that the pair is 0 (Plackett's identity).
"""

import itertools
import math

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.formulas.cramer import Values

MOST_SIGNS = 4
# The step and the half-width of the tanh-sinh rule, which then keeps all the digits of a float.
_STEP, _REACH = 1 / 32, 3.2
_EACH_PAIR_FIRST = [
    order
    for order in itertools.permutations(range(MOST_SIGNS))
    if order[0] < order[1] and order[2] < order[3]
]


def sign_product(rho: Values, xp: Namespace) -> Values:
    """The mean product of the signs of two normals with correlation ``rho``."""
    if xp is np:
        return np.arcsin(rho) * (2 / math.pi)
    return 2 * xp.library.asin(rho) / xp.library.pi


def sign_table(correlations: Array, xp: Namespace) -> Array:
    """The probability of each pattern of signs, with the negative one first on each axis."""
    size = len(correlations)
    spins = 2 * np.indices((2,) * size) - 1
    spins = spins if xp is np else spins.astype(object)
    table = 1 + 0 * spins[0] * correlations[0, 0]
    for u, v in itertools.combinations(range(size), 2):
        table = table + spins[u] * spins[v] * sign_product(correlations[u, v], xp)
    if size == MOST_SIGNS:
        table = table + spins.prod(axis=0) * _product_of_four(correlations, xp)
    return (np.maximum(table, 0) if xp is np else table) / 2**size


def _product_of_four(correlations: Array, xp: Namespace) -> Scalar:
    def slope(t: Values) -> Values:
        total = 0 * t
        for order in _EACH_PAIR_FIRST:
            own = correlations[np.ix_(order, order)]
            r, a, b = t * own[0, 1], [t * x for x in own[0, 2:]], [t * x for x in own[1, 2:]]
            left = 1 - r**2
            between, first, second = (
                whole * left - a[k] * a[m] - b[k] * b[m] + r * (a[k] * b[m] + a[m] * b[k])
                for whole, k, m in ((t * own[2, 3], 0, 1), (1, 0, 0), (1, 1, 1))
            )
            partial = between / xp.sqrt(first * second)
            total = total + own[0, 1] / xp.sqrt(left) * sign_product(partial, xp)
        return total

    if xp is not np:
        return 2 * xp.library.quad(slope, [0, 1]) / xp.library.pi
    steps = np.arange(-_REACH, _REACH, _STEP)
    t = 1 / (1 + np.exp(-math.pi * np.sinh(steps)))
    return 2 * _STEP * float(slope(t) @ (t * (1 - t) * np.cosh(steps)))
