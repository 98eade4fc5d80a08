"""Samples that are enough for the exhaustive decoder: eq. 7.65 and theorem 7.3 of the thesis."""

import math

import numpy as np
from scipy.special import betaln, logsumexp

from exponents.probabilities.bracketing import first_enough
from exponents.topics.salient.error_exponent import RivalLimits
from exponents.topics.salient.exhaustive_decoder import most_cells


def samples_by_types(
    sizes: list[int], leader: set[int], rivals: list[RivalLimits], error: float
) -> int:
    """The least ``n`` with ``sum over T of C(n + m - 1, n)^2 exp(-n J_T) <= error``."""
    unions = (leader.union(rival.positions) for rival in rivals)
    cells = np.array([math.prod(sizes[node] for node in union) for union in unions], dtype=float)
    rates = np.array([rival.low for rival in rivals])

    def enough(n: int) -> bool:
        log_types = -np.log(float(n) + cells) - betaln(n + 1.0, cells)
        return logsumexp(2 * log_types - float(n) * rates) <= math.log(error)

    # Each term is log-concave and starts at 1, so once below 1 it keeps falling.
    return first_enough(enough)


def scaling_law_samples(sizes: list[int], k: int, exponent: float) -> int:
    """The least ``n > max(r^(2 k), (k / C) log((d - k) / k))``."""
    if (d := len(sizes)) == k:
        return 1
    return math.floor(max(most_cells(sizes, k) ** 2, k / exponent * math.log((d - k) / k))) + 1
