"""Crossover rates in a Gaussian chain ``i - j - k``, where ``(i, k)`` overtakes ``(i, j)``.

``edge`` is the strength ``a`` of ``(i, j)`` and ``onward`` the strength ``b`` of ``(j, k)``. The
forms are rearranged so that no digits cancel; `exponents.symbolic` derives the plain ones.
"""

from typing import TypeVar

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.formulas.strength import Strength

Sizes = TypeVar("Sizes", bound="Scalar | Array")

# The rate is flat in the scale s: for floats, a smaller one changes it by less than 1e-14.
_LEAST_FLOAT_SCALE = 1e-7


def exact_rate(edge: Strength, onward: Strength, xp: Namespace) -> Array:
    """``min over s of log(1 + ((1/s - s)^2 / (1 - b^2) + odds (1 + s^2 - 2sb)) / 4) / 2``.

    ``odds`` is ``a^2 / (1 - a^2)``.
    """
    shortfall = _scale_shortfall(_lost_odds(edge, onward), onward.slack, xp)
    scale = 1 - shortfall
    unequal = (shortfall * (1 + scale) / scale) ** 2 / onward.unexplained
    residual = shortfall**2 + 2 * scale * onward.slack
    return xp.log1p((unequal + edge.size**2 / edge.unexplained * residual) / 4) / 2


def euclidean_rate(edge: Strength, onward: Strength, xp: Namespace) -> Array:
    """``(I_e - I_f)^2 / (2 Var(S_e - S_f))``."""
    lost = _lost_odds(edge, onward)
    gap = xp.log1p(lost) / 2
    return gap / np.where(lost == 0, 1, lost) * (1 + lost) * gap / 2


def unit_variance_rate(edge: Strength, onward: Strength, xp: Namespace) -> Array:
    """The Euclidean rate with the squares left out of the information densities."""
    lost = _lost_odds(edge, onward)
    gap, spread = xp.log1p(lost) / 2, lost / (1 + lost) / edge.unexplained
    return gap / np.where(lost == 0, 1, spread) * gap / (2 + 4 * spread)


def _lost_odds(edge: Strength, onward: Strength) -> Array:
    """``c = a^2 (1 - b^2) / (1 - a^2)``, for which ``I_e - I_f = log(1 + c) / 2``."""
    return edge.size**2 * (onward.unexplained / edge.unexplained)


def _scale_shortfall(lost: Array, slack: Array, xp: Namespace) -> Array:
    """``1 - s`` at the positive root of the quartic ``1/s^3 - s = c (s - b)``.

    The difference of its sides is convex and falls in ``s``, and both starts lie below the root,
    so Newton's method rises to it.
    """
    root = xp.sqrt(xp.sqrt(1 + lost))  # The second start is s = 1 / root.
    shortfall = lost * np.minimum(slack / (4 + lost), 1 / (root * (1 + root) * (1 + root**2)))
    for _ in range(8 if xp is np else 8 + xp.library.dps.bit_length()):
        if xp is np:
            shortfall = np.minimum(shortfall, 1 - _LEAST_FLOAT_SCALE)
        scale = 1 - shortfall
        excess = shortfall * (1 + scale) * (1 + scale**2) / scale**3 - lost * (slack - shortfall)
        shortfall = shortfall - excess / (3 / scale**4 + 1 + lost)
    return np.minimum(shortfall, 1 - _LEAST_FLOAT_SCALE) if xp is np else shortfall


def separation_bound(edge: Sizes, pair: Sizes, xp: Namespace = np) -> Sizes:
    """The least divergence of the edge's or the pair's margin, whichever is larger, at a tie.

    Moving a correlation by ``z`` on Fisher's scale costs ``log cosh z``, and the two meet halfway.
    It holds for any two pairs with these correlations.
    """
    a, b = np.abs(edge), np.abs(pair)
    # exp(z) - 1, where z is half the distance between the two.
    excess = xp.expm1(xp.log1p(2 * np.maximum(a - b, 0) / ((1 - a) * (1 + b))) / 4)
    return xp.log1p(excess**2 / (2 + 2 * excess))
