"""The converse for forests: with too few samples, there are fewer data sets than forests."""

import math

from exponents.display.numbers import is_formula
from exponents.formulas.arithmetic import symbols
from exponents.results.probabilities import Probability, SampleSize
from exponents.results.scaling_law import ScalingLaw
from exponents.runtime.checks import MAX_STATES, real_number, whole_number
from exponents.topics.forests.arguments import Count, checked_count, checked_edge_count

_AVERAGED = "for every learner, averaged over a uniformly drawn forest"
# Beyond this many nodes, a lower bound stands in for the number of forests.
_COUNTED_NODES = 200
# More than the rounding of a ratio of logarithms. Each bound is moved by it to its safe side.
_ROUNDING = 1e-12


def forest_necessary_samples(
    d: Count, k: Count | None = None, *, n_states: Count = 2, error: float = 0.05
) -> SampleSize | ScalingLaw:
    """The ``n`` below which every learner errs more often than ``error``, on a random forest.

    The forest is uniform among those with ``k`` edges, or among all if ``k`` is None. Numbers give
    the least ``n`` at which `forest_error_floor` allows ``error``. Symbols give the limiting law,
    below which the error tends to 1: ``(1 - eta) (k - 1) log d / (d log r)``, or without ``k``,
    ``(1 - eta) log d / log r``, for ``r`` states and any ``eta > 0``.

    Parameters
    ----------
    d : int or SymPy expression
        The number of nodes.
    k : int or SymPy expression, optional
        The number of edges.
    n_states : int or SymPy expression
    error : float

    Returns
    -------
    SampleSize, or for symbols a ScalingLaw
        A lower bound.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), theorem 5.7.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.forest_necessary_samples(10**6).value
    20
    """
    d, error = checked_count(d, "d", 2), real_number(error, "error", 0, 1)
    k = None if k is None else checked_edge_count(k, d)
    n_states = checked_count(n_states, "n_states", 2, MAX_STATES)
    if any(map(is_formula, (d, k, n_states))):
        sympy = symbols().library
        eta = sympy.Symbol("eta", positive=True)
        share = 1 if k is None else sympy.S(k - 1) / d
        law = (1 - eta) * share * sympy.log(d) / sympy.log(n_states)
        note = f"necessary as d grows, {_AVERAGED}; eta > 0 is free"
        return ScalingLaw.of(law, [eta], "samples", note)
    needed = (log_forest_count(d, k) + math.log1p(-error)) / (d * math.log(n_states))
    n = max(0, math.ceil(needed - _ROUNDING))
    return SampleSize.lower_bound(n, "counting", error=error, notes=(_AVERAGED,))


def forest_error_floor(n: int, d: int, k: int | None = None, *, n_states: int = 2) -> Probability:
    """``P(error) >= 1 - r^(n d) / (number of forests)``: there are only so many data sets.

    It holds for every learner, averaged over a forest drawn uniformly from those with ``d`` nodes
    and ``k`` edges, or with any number of edges if ``k`` is None.

    Parameters
    ----------
    n, d : int
        The numbers of samples and of nodes.
    k : int, optional
        The number of edges.
    n_states : int

    Returns
    -------
    Probability
        A lower bound.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), eq. 5.92.

    Examples
    --------
    >>> import exponents as ex
    >>> round(ex.forest_error_floor(1, 5, 4).value, 6)  # 32 data sets, 125 trees
    0.744
    """
    n, d = whole_number(n, "n", 0), whole_number(d, "d", 2)
    k = None if k is None else whole_number(k, "k", 0, d - 1)
    log_states = math.log(whole_number(n_states, "n_states", 2, MAX_STATES))
    log_forests = log_forest_count(d, k)
    # Where the two counts are equal, rounding must not leave a floor.
    is_short = n * d < log_forests / log_states * (1 - _ROUNDING)
    floor = -math.expm1(n * d * log_states - log_forests) if is_short else 0.0
    return Probability.lower_bound(floor, "counting", high=1.0, n=n, notes=(_AVERAGED,))


def log_forest_count(d: int, k: int | None) -> float:
    """The logarithm of the number of labelled forests; for large ``d``, a lower bound on it."""
    if d <= _COUNTED_NODES:
        return math.log(sum(_forests(d, edges) for edges in (range(d) if k is None else [k])))
    # Among all forests, count the trees. There are C(d - 1, k) d^k rooted forests, and the choices
    # of roots in one forest are most where its parts are of equal size, and never above 2^k.
    k = d - 1 if k is None else k
    fewer = min(k, d - 1 - k)
    if fewer <= _COUNTED_NODES:
        log_binomial = math.log(math.comb(d - 1, fewer))
    else:
        log_binomial = math.lgamma(d) - math.lgamma(k + 1) - math.lgamma(d - k)
    log_roots = min((d - k) * math.log1p(k / (d - k)), k * math.log(2))
    return log_binomial + k * math.log(d) - log_roots


def _forests(d: int, k: int) -> int:
    """Renyi's alternating sum for the number of forests with ``d`` nodes and ``k`` edges."""
    parts = d - k
    terms = (
        (-1) ** j * math.comb(parts, j) * (parts + j) * math.perm(k, j) * (2 * d) ** (k - j)
        for j in range(min(parts, k) + 1)
    )
    return math.comb(d, k) * sum(terms) // (d * 2**k)
