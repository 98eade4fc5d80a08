"""The named formulas of the theory, each derived when it is asked for."""

import itertools
from collections.abc import Iterable

import sympy
from sympy import Expr

from exponents.data.labels import Pair
from exponents.formulas.arithmetic import Scalar, precise, public_mpf
from exponents.models.model import Model, checked_model
from exponents.models.parameters import Parameter
from exponents.models.tree import chain_edges, star_edges
from exponents.runtime.checks import checked_digits, one_of, whole_number
from exponents.symbolic.evaluation import compiled
from exponents.symbolic.families import EDGE, FAMILIES, ONWARD, Family
from exponents.symbolic.moments import Moments, moments_at
from exponents.symbolic.power_series import power_series
from exponents.symbolic.ranges import Ranges
from exponents.symbolic.rates import symbolic_exponent, symbolic_rate

_NEAR_ZERO = sympy.Rational(1, 10**9)


def density_moments(model: Model, edge: Pair, pair: Pair, *, method: str = "euclidean") -> Moments:
    """The mean and variance of ``S_e - S_f``, the difference of two information densities.

    Parameters
    ----------
    model : Model
        With symbols or with numbers; either way the moments are SymPy expressions.
    edge, pair : tuple
        Two pairs of nodes.
    method : {"euclidean", "unit-variance"}
        The second, for Gaussians, leaves the squares out of the densities.

    Returns
    -------
    Moments
        A named tuple ``(mean, variance)``; its ``half_snr`` is ``mean^2 / (2 variance)``.

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), theorems 3.7 and 4.3.

    Examples
    --------
    >>> import exponents as ex
    >>> from sympy.abc import a, b
    >>> ex.symbolic.density_moments(ex.GaussianTree.chain([a, b]), (0, 1), (0, 2)).variance
    a**2*(1 - b**2)/(-a**2*b**2 + 1)
    """
    gaussian = checked_model(model).is_gaussian
    one_of(method, "method", ["euclidean", "unit-variance"] if gaussian else ["euclidean"])
    return moments_at(model, model.link(edge), model.link(pair), method)


def touching_rate(
    edge: Parameter, onward: Parameter, *, family: str = "gaussian", method: str = "exact"
) -> Expr:
    """The rate at which ``(i, k)`` overtakes the edge ``(i, j)`` on the chain ``i - j - k``.

    Parameters
    ----------
    edge, onward : number or expression
        The parameters of ``(i, j)`` and ``(j, k)``.
    family : {"gaussian", "binary"}
        Whether the parameters are correlations or flip probabilities.
    method : {"exact", "euclidean", "unit-variance"}

    Returns
    -------
    sympy.Expr

    Examples
    --------
    >>> import exponents as ex
    >>> from sympy.abc import u
    >>> ex.symbolic.touching_rate(u, 0.25, family="binary")
    -log(sqrt(u*(1 - u))/2 + 3/4)
    """
    return symbolic_rate(_family(family, method).chain([edge, onward]), (0, 1), (0, 2), method)


def star_exponent(
    parameters: Iterable[Parameter],
    *,
    family: str = "gaussian",
    method: str = "exact",
    ascending: bool = False,
) -> Expr:
    """The error exponent of the star: its weakest edge against its strongest.

    Parameters
    ----------
    parameters : sequence of numbers or expressions
    family : {"gaussian", "binary"}
    method : {"exact", "euclidean", "unit-variance"}
    ascending : bool
        Take the edges to run from the weakest to the strongest, which no SymPy assumption can say.

    Returns
    -------
    sympy.Expr

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), corollary 4.8.

    Examples
    --------
    >>> import exponents as ex
    >>> from sympy.abc import a, b, c
    >>> ex.symbolic.star_exponent([a, b, c], ascending=True) == ex.symbolic.touching_rate(a, c)
    True
    """
    return _exponent(star_edges(parameters), _family(family, method), method, ascending)


def chain_exponent(
    parameters: Iterable[Parameter],
    *,
    family: str = "gaussian",
    method: str = "exact",
    ascending: bool = False,
) -> Expr:
    """The error exponent of the chain: the least rate of two consecutive edges.

    Parameters
    ----------
    parameters : sequence of numbers or expressions
    family : {"gaussian", "binary"}
    method : {"exact", "euclidean", "unit-variance"}
    ascending : bool
        Take the edges to run from the weakest to the strongest, which no SymPy assumption can say.

    Returns
    -------
    sympy.Expr

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), corollaries 4.5 and 4.9.

    Examples
    --------
    >>> import exponents as ex
    >>> from sympy.abc import a, b, c
    >>> [rate.args for rate in ex.symbolic.chain_exponent([a, b, c], ascending=True).args]
    [(a, b), (b, c)]
    """
    return _exponent(chain_edges(parameters), _family(family, method), method, ascending)


def _exponent(edges: dict[Pair, Parameter], family: Family, method: str, ascending: bool) -> Expr:
    tree = family.tree(edges)
    if len(edges) == 1:
        return sympy.oo
    if ascending:
        ranges = Ranges.of(tree)
        for first, second in itertools.combinations(family.parameters(tree), 2):
            weak, strong = family.correlation(first) ** 2, family.correlation(second) ** 2
            if ranges.at_most(strong, weak) and not ranges.at_most(weak, strong):
                raise ValueError(
                    f"ascending parameters run from the weakest edge to the strongest, but {first} "
                    f"is stronger than {second}"
                )
    return symbolic_exponent(tree, method, ascending=ascending)[0]


def rho_crit(digits: int | None = None) -> Scalar:
    """The correlation at which the unit-variance rate peaks when the onward edge is weak.

    Below it that rate rises with the edge's correlation, so the sorted chain is the easiest tree.

    Parameters
    ----------
    digits : int, optional
        Return an ``mpmath.mpf`` with this many correct digits, instead of a float.

    Returns
    -------
    float or mpmath.mpf

    References
    ----------
    V. Y. F. Tan, PhD thesis, MIT (2011), lemma 4.4, which gives 0.63055.

    Examples
    --------
    >>> import exponents as ex
    >>> round(ex.symbolic.rho_crit(), 5)
    0.63055
    """
    xp = precise(10 + (checked_digits(digits) or 17))
    rate = touching_rate(EDGE, 0, method="unit-variance")
    slope = compiled(sympy.log(rate).diff(EDGE), (EDGE,), xp)
    root = xp.library.findroot(slope, (0.6, 0.7), solver="secant", maxsteps=100)
    return float(root) if digits is None else public_mpf(root)


def ratio_series(
    edge: Parameter,
    onward: Parameter,
    small: Expr,
    *,
    family: str = "gaussian",
    method: str = "euclidean",
    order: int = 2,
) -> Expr:
    """The approximate rate over the exact one, as a series in a small positive symbol.

    The approximation is tight in a limit exactly when this series starts with 1.

    Parameters
    ----------
    edge, onward : number or expression
        As in `touching_rate`, written in terms of ``small``.
    small : sympy.Symbol
        The symbol that tends to 0 from above.
    family : {"gaussian", "binary"}
    method : {"euclidean", "unit-variance"}
    order : int
        The power of ``small`` in the remainder, from 1 to 8.

    Returns
    -------
    sympy.Expr

    Examples
    --------
    >>> import exponents as ex
    >>> from sympy.abc import epsilon
    >>> ex.symbolic.ratio_series(epsilon, epsilon, epsilon)
    1/2 + epsilon/2 + O(epsilon**2)
    """
    if not isinstance(small, sympy.Symbol):
        raise TypeError(f"small must be a SymPy symbol, not {small!r}")
    kind = _family(family, method)
    one_of(method, "method", kind.methods[1:])
    parameters = kind.parameters(kind.chain([edge, onward]))
    ranges = Ranges([(small, 0, _NEAR_ZERO), *((p, *kind.limits) for p in parameters)])
    given = {EDGE: parameters[0], ONWARD: kind.unsigned(parameters[1], ranges)}
    # A symbolic parameter that does not move stays one plain symbol until the end.
    plain = {EDGE: EDGE, ONWARD: sympy.Dummy(positive=True)}
    fixed = {plain[key]: p for key, p in given.items() if not (p.has(small) or p.is_number)}
    moving = {key: plain[key] if plain[key] in fixed else p for key, p in given.items()}
    # Whole logarithms of ratios would hide that the terms of the mean and the variance cancel.
    approximate = sympy.expand_log(kind.template(method), force=True)
    ratio = (approximate / kind.template("exact")).xreplace(moving)
    if ratio.has(sympy.nan, sympy.zoo):
        raise ValueError("there is no ratio where an edge is a copy or joins independent nodes")
    return power_series(ratio, small, whole_number(order, "order", 1, 8)).xreplace(fixed)


def _family(name: str, method: str) -> Family:
    family = FAMILIES[one_of(name, "family", FAMILIES)]
    one_of(method, f"method for {name} trees", family.methods)
    return family
