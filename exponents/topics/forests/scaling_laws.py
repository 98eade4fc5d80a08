"""How the samples needed to learn a forest grow with its ``d`` nodes and ``k`` edges."""

import math
from typing import Any

from exponents.display.numbers import is_formula
from exponents.formulas.arithmetic import symbols
from exponents.models.parameters import exact_number
from exponents.results.result import Result
from exponents.results.scaling_law import ScalingLaw
from exponents.runtime.checks import MAX_STATES, real_number, whole_number

_AVERAGED = "for every learner, averaged over a uniformly drawn forest"
# Beyond this many nodes, a lower bound stands in for the number of forests.
_COUNTED_NODES = 200


def forest_sufficient_samples(d: Any, k: Any, *, beta: Any = None) -> ScalingLaw:
    """The ``n`` above which CLThres with ``eps_n = n^-beta`` is consistent as ``d`` and ``k`` grow.

    ``max(C_1 log d, C_2 log k, (2 log(d - k))^(1 / (1 - beta) + zeta))``, for any ``zeta > 0``.
    The edge informations and the pair probabilities must stay bounded away from 0, and ``C_1``
    and ``C_2`` depend on those bounds. The thesis prints the last power as ``1 + zeta``; its proof
    needs ``n^(1 - beta) > 2 log(d - k)``. For a number of samples, use `sample_size`.

    Parameters
    ----------
    d, k : int or SymPy expression
    beta : float or SymPy expression, optional
        By default it stays a symbol.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), theorem 5.5 and appendix 5.D.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.forest_sufficient_samples(101, 50, beta=0.5).value
    Max((2*log(51))**(zeta + 2), C_1*log(101), C_2*log(50))
    """
    sympy = symbols().library
    d, k = _shape(d, _count(k, "k", 0))
    first, second, zeta = sympy.symbols("C_1 C_2 zeta", positive=True)
    constants = [first, second, zeta]
    if beta is None:
        constants.append(beta := sympy.Symbol("beta", positive=True))
    elif not is_formula(beta) or beta.is_number:
        real_number(float(beta) if is_formula(beta) else beta, "beta", 0, 1)
        beta = symbols().number(exact_number(beta))
    terms = [first * sympy.log(d)]
    if k not in (0, 1):
        terms.append(second * sympy.log(k))
    if d - k != 1:
        terms.append(sympy.Pow(2 * sympy.log(d - k), 1 / (1 - beta) + zeta, evaluate=False))
    note = "sufficient as n, d and k grow; C_1 and C_2 are open constants, and zeta > 0 is free"
    return ScalingLaw.of(sympy.Max(*terms, evaluate=False), constants, "samples", note)


def forest_necessary_samples(
    d: Any, k: Any = None, *, n_states: Any = 2, error: float = 0.05
) -> Result:
    """The ``n`` below which every learner errs more often than ``error``, on a random forest.

    The forest is uniform among those with ``k`` edges, or among all if ``k`` is None. Numbers give
    the least ``n`` at which `forest_error_floor` allows ``error``. Symbols give the limiting law,
    below which the error tends to 1: ``(1 - eta) (k - 1) log d / (d log r)``, or without ``k``,
    ``(1 - eta) log d / log r``, for ``r`` states and any ``eta > 0``.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), theorem 5.7.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.forest_necessary_samples(10**6).value
    20
    """
    d, k = _shape(d, k)
    n_states, error = _count(n_states, "n_states", 2, MAX_STATES), real_number(error, "error", 0, 1)
    if any(map(is_formula, (d, k, n_states))):
        sympy = symbols().library
        eta = sympy.Symbol("eta", positive=True)
        share = 1 if k is None else sympy.S(k - 1) / d
        law = (1 - eta) * share * sympy.log(d) / sympy.log(n_states)
        note = f"necessary as d grows, {_AVERAGED}; eta > 0 is free"
        return ScalingLaw.of(law, [eta], "samples", note)
    needed = (log_forest_count(d, k) + math.log1p(-error)) / (d * math.log(n_states))
    n = max(0, math.ceil(needed - 1e-12))
    return _converse(n, math.inf, "samples")


def forest_error_floor(n: int, d: int, k: int | None = None, *, n_states: int = 2) -> Result:
    """``P(error) >= 1 - r^(n d) / (number of forests)``: there are only so many data sets.

    It holds for every learner, averaged over a forest drawn uniformly from those with ``d`` nodes
    and ``k`` edges, or with any number of edges if ``k`` is None.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), eq. 5.92.

    Examples
    --------
    >>> import exponents as ex
    >>> round(ex.forest_error_floor(1, 5, 4).value, 6)  # 32 data sets, 125 trees
    0.744
    """
    d, k = _shape(whole_number(d, "d", 2), None if k is None else whole_number(k, "k", 0))
    log_states = math.log(whole_number(n_states, "n_states", 2, MAX_STATES))
    log_share = whole_number(n, "n", 0) * d * log_states - log_forest_count(d, k)
    return _converse(-math.expm1(log_share) if log_share < 0 else 0.0, 1.0, "")


def forest_risk_order(n: Any, d: Any) -> ScalingLaw:
    """The order in probability of CLThres's `forest_risk`: ``C d log d / n^(1 - gamma)``.

    It holds for any ``gamma > 0``, with an open constant ``C``, under the conditions of
    `forest_sufficient_samples`.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), theorem 5.10.

    Examples
    --------
    >>> import exponents as ex
    >>> ex.forest_risk_order(1000, 21).value
    21*1000**(gamma - 1)*C*log(21)
    """
    sympy = symbols().library
    n, d = _count(n, "n", 1), _count(d, "d", 2)
    constant, gamma = sympy.symbols("C gamma", positive=True)
    law = constant * d * sympy.log(d) * n ** (gamma - 1)
    note = "an order in probability; C is an open constant, and gamma > 0 is free"
    return ScalingLaw.of(law, [constant, gamma], "nats", note)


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


def _count(value: Any, name: str, least: int, most: float = math.inf) -> Any:
    """A whole number in range, or a formula with symbols."""
    if is_formula(value) and value.free_symbols:
        return value
    return whole_number(value, name, least, most)


def _shape(d: Any, k: Any) -> tuple[Any, Any]:
    d = _count(d, "d", 2)
    return d, None if k is None else _count(k, "k", 0, math.inf if is_formula(d) else d - 1)


def _converse(least: float, most: float, unit: str) -> Result:
    return Result(
        value=least,
        low=least,
        high=most,
        kind="bound",
        method="counting",
        unit=unit,
        notes=(_AVERAGED,),
    )
