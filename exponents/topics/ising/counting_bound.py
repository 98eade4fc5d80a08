"""The counting bound: ``n`` rows of ``d`` spins can name at most ``2^(n d)`` graphs.

A learner therefore fails at least whenever the graph is not among the ``2^(n d)`` likeliest. A
graph's probability depends only on its number of edges, so that chance is a binomial tail.
"""

import bisect
import math

import numpy as np
from scipy.stats import binom

from exponents.formulas.arithmetic import Scalar, precise

# Below this, SciPy's binomial tail is close to underflow, and its series is short.
_LEAST_FLOAT_TAIL = 1e-200
# A series stops where its terms have fallen by this many nats, which is past a float's digits.
_NEGLIGIBLE_NATS = 45
# The logarithms of binomial coefficients reach 1e13, and only their differences matter.
_DIGITS = 40


def log_unnamed_probability(d: int, mean_degree: float, n: int) -> float:
    """The log-probability under ``G(d, c/d)`` of all graphs but the ``2^(n d)`` likeliest."""
    # Up to complements, the likeliest graphs are the sparsest.
    pairs, chance = math.comb(d, 2), min(mean_degree, d - mean_degree) / d
    if n * d >= pairs or chance == 0:
        return -math.inf
    context = precise(_DIGITS).library
    log_names = n * d * context.log(2)

    def log_graphs_up_to(edges: int) -> Scalar:
        return _log_graphs(pairs, edges) + _log_series(pairs, edges, 1.0)

    # The names run out among the graphs that have this many edges.
    edges = bisect.bisect_left(range(min(pairs // 2, n * d)), log_names, key=log_graphs_up_to)
    unnamed = context.exp(log_graphs_up_to(edges)) - context.exp(log_names)
    share = float(min(1, max(0, unnamed / context.exp(_log_graphs(pairs, edges)))))
    tail = context.mpf(binom.sf(edges, pairs, chance))
    if tail < _LEAST_FLOAT_TAIL:
        series = _log_series(pairs, pairs - edges - 1, chance / (1 - chance))
        tail = _binomial_probability(pairs, edges + 1, chance) * math.exp(series)
    return min(0.0, float(context.log(tail + share * _binomial_probability(pairs, edges, chance))))


def _log_graphs(pairs: int, edges: int) -> Scalar:
    context = precise(_DIGITS).library
    return context.log(context.binomial(pairs, edges))


def _binomial_probability(pairs: int, edges: int, chance: float) -> Scalar:
    context = precise(_DIGITS).library
    logs = edges * context.log(chance) + (pairs - edges) * context.log1p(-chance)
    return context.exp(_log_graphs(pairs, edges) + logs)


def _log_series(pairs: int, edges: int, odds: float) -> float:
    """The log of ``sum over j of odds^j C(pairs, edges - j) / C(pairs, edges)``, as terms fall."""
    # Each term is smaller than the last by more than the first ratio, and ever more so. Even
    # where that ratio is 1, the terms fall like a normal density of variance pairs / 4.
    first_fall = math.log((pairs - edges + 1) / max(edges, 0.5)) - math.log(odds)
    terms = min(edges, math.sqrt(_NEGLIGIBLE_NATS * pairs) + _NEGLIGIBLE_NATS)
    if first_fall > 0:
        terms = min(terms, _NEGLIGIBLE_NATS / first_fall)
    fewer = edges - np.arange(math.ceil(terms))
    return math.log1p(np.cumprod(odds * fewer / (pairs - fewer + 1)).sum())
