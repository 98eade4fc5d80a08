"""Crossover rates in a symmetric binary chain ``i - j - k``, where ``(i, k)`` overtakes ``(i, j)``.

``edge`` is the strength of ``(i, j)``, with flip probability ``u``, and ``onward`` that of
``(j, k)``, with flip probability ``v``. The forms are rearranged so that no digits cancel;
`exponents.symbolic` derives the plain ones.
"""

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace
from exponents.formulas.information import divergence_terms
from exponents.formulas.strength import Strength


def exact_rate(edge: Strength, onward: Strength, xp: Namespace, states: int = 2) -> Array:
    """``-log(1 - v (sqrt(1 - u) - sqrt(u / (states - 1)))^2)``.

    It holds for more than two states too, while neither correlation is negative.
    """
    moved = edge.slack / states
    contrast = edge.size / (xp.sqrt(edge.size + moved) + xp.sqrt(moved))
    return -xp.log1p(-onward.slack * (states - 1) / states * contrast**2)


def euclidean_rate(edge: Strength, onward: Strength, xp: Namespace) -> Array:
    """``(I_e - I_f)^2 / (2 Var(S_e - S_f))``."""
    u, v = edge.slack / 2, onward.slack / 2
    rise = v * edge.size
    w = np.where(u + rise == 0, 1 - u / 2 - onward.size / 2, u + rise)  # Any flip serves a tie.
    pair_odds = xp.log1p(edge.size * onward.size / w)
    odds_gap = xp.log1p(rise / (np.where(u == 0, 1, u) * (1 - w)))
    gap = (
        rise * pair_odds
        + w * divergence_terms(-rise / w, xp)
        + (1 - w) * divergence_terms(rise / (1 - w), xp)
    )
    # The law of total variance, given whether the onward edge flips.
    within = (1 - v) * odds_gap**2 + v * (odds_gap + 2 * pair_odds) ** 2
    variance = u * (1 - u) * within + v * (1 - v) * (pair_odds * edge.size) ** 2
    certain = variance == 0
    rate = gap / np.where(certain, 1, 2 * variance) * gap
    return np.where(certain & (gap != 0), np.inf, rate)
