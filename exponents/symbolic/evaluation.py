"""Derived formulas as functions of many-digit numbers."""

import functools
from collections.abc import Callable

import sympy
from sympy import Expr

from exponents.formulas.arithmetic import Arithmetic, Scalar


@functools.lru_cache(maxsize=64)
def compiled(formula: Expr, variables: tuple[Expr, ...], xp: Arithmetic) -> Callable[..., Scalar]:
    """``formula`` as a function that works in the private mpmath context of ``xp``."""
    names = {name: getattr(xp.library, name) for name in ("mpf", "log", "sqrt", "sinh", "asinh")}
    return sympy.lambdify(variables, formula, [names, "mpmath"], cse=True, docstring_limit=0)
