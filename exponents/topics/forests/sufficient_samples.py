"""How many samples let CLThres learn a forest, as its ``d`` nodes and ``k`` edges grow."""

from exponents.display.numbers import is_formula
from exponents.formulas.arithmetic import Scalar, symbols
from exponents.models.parameters import exact_number
from exponents.results.scaling_law import ScalingLaw
from exponents.runtime.checks import real_number
from exponents.topics.forests.arguments import Count, checked_count, checked_edge_count


def forest_sufficient_samples(d: Count, k: Count, *, beta: Scalar | None = None) -> ScalingLaw:
    """The ``n`` above which CLThres with ``eps_n = n^-beta`` is consistent as ``d`` and ``k`` grow.

    ``max(C_1 log d, C_2 log k, (2 log(d - k))^(1 / (1 - beta) + zeta))``, for any ``zeta > 0``.
    The edge informations and the pair probabilities must stay bounded away from 0, and ``C_1``
    and ``C_2`` depend on those bounds. The thesis prints the last power as ``1 + zeta``; its proof
    needs ``n^(1 - beta) > 2 log(d - k)``. For a number of samples, use `sample_size`.

    Parameters
    ----------
    d, k : int or SymPy expression
        The numbers of nodes and of edges.
    beta : float or SymPy expression, optional
        By default it stays a symbol.

    Returns
    -------
    ScalingLaw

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
    d = checked_count(d, "d", 2)
    k = checked_edge_count(k, d)
    first, second, zeta = sympy.symbols("C_1 C_2 zeta", positive=True)
    constants = [first, second, zeta]
    if beta is None:
        constants.append(beta := sympy.Symbol("beta", positive=True))
    elif not (is_formula(beta) and getattr(beta, "free_symbols", None)):
        real_number(beta, "beta", 0, 1)
        beta = symbols().number(exact_number(beta))
    terms = [first * sympy.log(d)]
    if k not in (0, 1):
        terms.append(second * sympy.log(k))
    if d - k != 1:
        terms.append(sympy.Pow(2 * sympy.log(d - k), 1 / (1 - beta) + zeta, evaluate=False))
    note = "sufficient as n, d and k grow; C_1 and C_2 are open constants, and zeta > 0 is free"
    return ScalingLaw.of(sympy.Max(*terms, evaluate=False), constants, "samples", note)
