"""Crossover rates in a symmetric binary chain ``i - j - k``, where ``(i, k)`` overtakes ``(i, j)``.

``edge`` is the strength of ``(i, j)``, with flip probability ``u``, and ``onward`` that of
``(j, k)``, with flip probability ``v``. The forms are rearranged so that no digits cancel;
`exponents.symbolic` derives the plain ones.
"""

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar
from exponents.formulas.information import divergence_terms
from exponents.formulas.strength import Strength


def exact_rate(edge: Strength, onward: Strength, xp: Namespace, states: int = 2) -> Array:
    """``-log(1 - v (sqrt(1 - u) - sqrt(u / (states - 1)))^2)``.

    It holds for more than two states too, while neither correlation is negative.
    """
    moved = edge.slack / states
    contrast = edge.size / (xp.sqrt(edge.size + moved) + xp.sqrt(moved))
    return -xp.log1p(-onward.slack * (states - 1) / states * contrast**2)


def lone_agreements(table: Array) -> tuple[Scalar, Scalar]:
    """``A = P(x_i = x_j != x_k)`` and ``B = P(x_i = x_k != x_j)`` in a symmetric table.

    The states of ``j`` and ``k`` are first renamed so that both agree with ``i`` more than not.
    """
    half = table[0]
    half = half[::-1] if half[1].sum() > half[0].sum() else half
    half = half[:, ::-1] if half[:, 1].sum() > half[:, 0].sum() else half
    return 2 * half[0, 1], 2 * half[1, 0]


def triple_rate(edge_only: Scalar, pair_only: Scalar, xp: Namespace) -> Scalar:
    """``-log(1 - (sqrt A - sqrt B)^2)``, for any three nodes of a tree that may be noisy.

    `exact_rate` is its case of a clean chain. The proof is Theorem 12 of the manual's proofs.
    """
    return -xp.log1p(-(((edge_only - pair_only) / (xp.sqrt(edge_only) + xp.sqrt(pair_only))) ** 2))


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
