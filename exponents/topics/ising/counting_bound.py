"""The counting bound: ``n`` rows of ``d`` spins can name at most ``2^(n d)`` graphs."""

import bisect
import math

import numpy as np
from scipy.stats import binom

from exponents.formulas.arithmetic import precise


def unnamed_probability(d: int, mean_degree: float, n: int) -> float:
    """The probability under ``G(d, c/d)`` of all graphs but the ``2^(n d)`` likeliest."""
    pairs, chance = math.comb(d, 2), min(mean_degree, d - mean_degree) / d
    if n * d >= pairs:
        return 0.0
    # Up to complements, the likeliest graphs are the sparsest. Find where the names run out.
    names = n * d * math.log(2)
    most = min(pairs // 2, n * d)
    edges = bisect.bisect_left(range(most), names, key=lambda k: sum(_log_graphs(pairs, k)))
    exactly, at_most = _log_graphs(pairs, edges)
    unnamed = -math.exp(at_most) * math.expm1(names - exactly - at_most)
    share = min(1.0, max(0.0, unnamed))
    return min(1.0, float(binom.sf(edges, pairs, chance) + share * binom.pmf(edges, pairs, chance)))


def _log_graphs(pairs: int, edges: int) -> tuple[float, float]:
    """``log C(pairs, edges)``, and the log of how many times more graphs have at most ``edges``."""
    context = precise(40).library
    # Each term is smaller than the last by more than the first ratio, and ever more so.
    first_fall = math.log((pairs - edges + 1) / max(edges, 0.5))
    terms = min(edges, math.ceil(min(45 / max(first_fall, 1e-300), 5 * math.sqrt(pairs) + 20)))
    fewer = edges - np.arange(terms)
    ratios = np.cumprod(fewer / (pairs - fewer + 1))
    return float(context.log(context.binomial(pairs, edges))), math.log1p(ratios.sum())
