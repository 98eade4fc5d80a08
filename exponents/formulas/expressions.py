"""A user's SymPy expression, evaluated on arrays in any arithmetic with no code generated."""

import functools
import math
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction

import numpy as np
import sympy

from exponents.formulas.arithmetic import Array, Namespace, Scalar

# 1/3 and 0.1 + 0.2 are within this many roundings of the fraction that was meant.
_ROUNDINGS, _LARGEST_DENOMINATOR = 2, 10_000
_FOLDED: dict[type, Callable[..., Array]] = {
    sympy.Add: operator.add,
    sympy.Mul: operator.mul,
    sympy.Max: np.maximum,
    sympy.Min: np.minimum,
}
_ELEMENTARY = {sympy.log: "log", sympy.exp: "exp", sympy.tanh: "tanh"}
_OPERATIONS = (*_FOLDED, *_ELEMENTARY, sympy.Pow, sympy.Abs)


def intended_fraction(value: float) -> Fraction:
    """The simple fraction that a float is the rounding of, or else the decimal that it prints as.

    Examples
    --------
    >>> [str(intended_fraction(x)) for x in (0.3, 1 / 3, 0.1 + 0.2, 1e-7)]
    ['3/10', '1/3', '3/10', '1/10000000']
    """
    printed = Fraction(repr(float(value)))
    simple = printed.limit_denominator(_LARGEST_DENOMINATOR)
    is_rounding = abs(float(simple) - value) <= _ROUNDINGS * math.ulp(value)
    return simple if is_rounding and simple.denominator > 1 else printed


def without_floats(expression: sympy.Basic) -> sympy.Basic:
    """The expression with each float replaced by the rational number that it stands for."""

    def rational(number: sympy.Float) -> sympy.Rational:
        is_double = number != 0 and sympy.Float(float(number)) == number
        return sympy.Rational(intended_fraction(float(number)) if is_double else str(number))

    return expression.xreplace({x: rational(x) for x in expression.atoms(sympy.Float)})


def evaluable(expression: sympy.Expr, variables: set[sympy.Symbol]) -> sympy.Expr:
    """The expression in the operations that `evaluate` has, or an error that names another."""
    hyperbolic = sympy.atanh, sympy.asinh, sympy.acosh
    expression = expression.rewrite(hyperbolic, sympy.log).rewrite(
        (sympy.sinh, sympy.cosh), sympy.exp
    )
    for part in sympy.preorder_traversal(expression):
        if part.args and part.free_symbols & variables and not isinstance(part, _OPERATIONS):
            raise ValueError(
                f"{part.func.__name__} cannot be applied to a quantity of Q; use arithmetic, "
                "powers, abs, and SymPy's sqrt, log, exp, Min, Max and hyperbolic functions"
            )
    if expression.has(sympy.nan, sympy.zoo, sympy.I):
        raise ValueError(f"{expression} is not a real number")
    return expression


def evaluate(
    expression: sympy.Expr, known: Mapping[sympy.Expr, Array | Scalar], xp: Namespace = np
) -> Array:
    """The value for arrays of the symbols' values. It is NaN where it is not a real number."""
    return np.asarray(evaluate_all([expression], known, xp)[0])


def evaluate_all(
    expressions: list[sympy.Expr], known: Mapping[sympy.Expr, Array | Scalar], xp: Namespace = np
) -> list[Array | Scalar]:
    """`evaluate` for several expressions, whose common parts are worked out once."""
    values: dict[sympy.Expr, Array | Scalar] = dict(known)

    def value_of(part: sympy.Expr) -> Array | Scalar:
        if (value := values.get(part)) is None:
            value = values[part] = computed(part)
        return value

    def computed(part: sympy.Expr) -> Array | Scalar:
        if not part.args or (part.func not in _FOLDED and part.is_number):
            return _float(part) if xp is np else xp.number(part)
        arguments = list(map(value_of, part.args))
        if part.func in _FOLDED:
            return functools.reduce(_FOLDED[part.func], arguments)
        if part.func is sympy.Abs:
            return abs(arguments[0])
        operation = operator.pow if part.is_Pow else getattr(xp, _ELEMENTARY[part.func])
        if xp is np:
            return operation(*arguments)
        return np.vectorize(functools.partial(_as_floats_do, operation, xp), [object])(*arguments)[
            ()
        ]

    with np.errstate(all="ignore"):
        return list(map(value_of, expressions))


@functools.lru_cache(maxsize=1024)
def _float(number: sympy.Expr) -> np.float64:
    return np.float64(float(number) if number.is_extended_real else np.nan)


def _as_floats_do(operation: Callable[..., Scalar], xp: Namespace, *arguments: Scalar) -> Scalar:
    """mpmath raises at ``1 / 0`` and turns complex at ``log(-1)``; floats give infinity and NaN."""
    try:
        value = operation(*arguments)
    except ZeroDivisionError:
        return xp.library.inf
    return xp.library.nan if hasattr(value, "_mpc_") else value
