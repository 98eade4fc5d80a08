"""Evaluate in floats, and again with more digits where rounding has spoilt the value."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from exponents.formulas.arithmetic import BEYOND_FLOATS, Namespace, Scalar, precise, symbols
from exponents.runtime.checks import SolverError

ROUNDING = 4e-16
#: Python operations on many-digit numbers that take a few seconds.
_AFFORDABLE = 3e5
_RELATIVE_ERROR = 1e-11
_MORE_DIGITS = 60


class Rounded(NamedTuple):
    """A value, and about how much float arithmetic can have changed it."""

    value: Scalar
    error: float = 0.0
    #: For a maximum, where it is attained.
    argument: float = math.nan

    @property
    def accurate(self) -> bool:
        return self.error == 0 or self.error <= _RELATIVE_ERROR * abs(self.value) < math.inf


Evaluation = Callable[[Namespace], Rounded]


def settled(evaluate: Evaluation, *, symbolic: bool = False, work: float = 0) -> Rounded:
    """A formula, or a float of full relative precision unless the ``work`` for it is too great."""
    if symbolic:
        return Rounded(_tidy(evaluate(symbols()).value))
    rough = evaluate(np)
    if rough.accurate or work > _AFFORDABLE:
        if math.isnan(rough.value):
            raise SolverError("the models are too near singular for floats, and too large for more")
        return rough._replace(value=max(0.0, float(rough.value)))
    for digits in _MORE_DIGITS, BEYOND_FLOATS:
        fine = evaluate(precise(digits))
        if fine.value > 10.0 ** (30 - digits):
            break
    return Rounded(max(0.0, float(fine.value)), 0.0, fine.argument)


def peak(curve: Callable[[float], Rounded]) -> Rounded:
    """The maximum of a concave function on [0, 1]."""
    from scipy.optimize import minimize_scalar

    middle = curve(0.5)._replace(argument=0.5)
    if not 0 < middle.value < math.inf:  # Such a curve is constant, or lost in rounding.
        return middle
    found = minimize_scalar(
        lambda t: -float(curve(float(t)).value / middle.value),
        bounds=(0, 1),
        method="bounded",
        options={"xatol": 1e-8},
    )
    t = float(found.x)
    # Where the supports differ, the maximum can lie at an end.
    places = [t, float(round(t))] if min(t, 1 - t) < 1e-6 else [t]
    return max((curve(t)._replace(argument=t) for t in places), key=lambda at: at.value)


def _tidy(formula: Any) -> Any:
    import sympy

    formula = sympy.sympify(formula)
    if not formula.has(sympy.log):
        return sympy.factor(formula)
    formula = formula.replace(sympy.log, lambda x: sympy.log(sympy.factor(x)))
    terms = sympy.collect(formula, formula.atoms(sympy.log), evaluate=False)
    return sympy.Add(*(sympy.factor(weight) * term for term, weight in terms.items()))
