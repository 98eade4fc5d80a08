"""Truncated power series with symbolic coefficients.

``sympy.series`` takes many seconds on a crossover rate, whose leading terms cancel. Plain
recurrences on lists of coefficients take a fraction of one.
"""

import functools
import operator
from collections.abc import Iterable
from typing import Self

import sympy
from sympy import Expr

from exponents.symbolic.shortening import factored

_MOST_CANCELLED_TERMS = 16


class _AllCancelledError(ArithmeticError):
    """Every known term of a series vanished, so its leading term is unknown."""


class PowerSeries:
    """``x^start (c_0 + c_1 x + ...) + O(x^stop)``, where ``c_0`` is not 0."""

    def __init__(self, start: int, coefficients: Iterable[Expr]) -> None:
        values = [sympy.cancel(value) for value in coefficients]
        zeros = next((k for k, value in enumerate(values) if value != 0), len(values))
        self.start, self.stop = start + zeros, start + len(values)
        self.coefficients = values[zeros:]

    def __getitem__(self, power: int) -> Expr:
        return self.coefficients[power - self.start] if power >= self.start else sympy.S.Zero

    def __add__(self, other: Self) -> "PowerSeries":
        start, stop = min(self.start, other.start), min(self.stop, other.stop)
        return PowerSeries(start, (self[k] + other[k] for k in range(start, stop)))

    def __mul__(self, other: Self) -> "PowerSeries":
        c, d = self.coefficients, other.coefficients
        terms = (sum(c[j] * d[k - j] for j in range(k + 1)) for k in range(min(len(c), len(d))))
        return PowerSeries(self.start + other.start, terms)

    def __pow__(self, power: Expr) -> "PowerSeries":
        """From ``f g' = power f' g`` for ``g = f^power``."""
        c = self._known()
        if not (self.start * power).is_integer:
            raise sympy.PoleError("the expansion needs fractional powers; expand in a square")
        g = [c[0] ** power]
        for k in range(1, len(c)):
            total = sum((power * j - k + j) * c[j] * g[k - j] for j in range(1, k + 1))
            g.append(sympy.cancel(total / (k * c[0])))
        return PowerSeries(int(self.start * power), g)

    def log(self, x: Expr) -> "PowerSeries":
        """From ``f g' = f'`` for ``g = log f``."""
        c = self._known()
        g = [sympy.log(c[0]) + self.start * sympy.log(x)]
        for k in range(1, len(c)):
            total = k * c[k] - sum(j * g[j] * c[k - j] for j in range(1, k))
            g.append(sympy.cancel(total / (k * c[0])))
        return PowerSeries(0, g)

    def _known(self) -> list[Expr]:
        if not self.coefficients:
            raise _AllCancelledError
        return self.coefficients


class Expansion:
    """Expands expressions about ``x = 0+``, starting from ``terms`` terms of each atom.

    A function takes part by defining ``power_series(expansion)``.
    """

    def __init__(self, x: Expr, terms: int) -> None:
        self.x, self.terms = x, terms
        self.known = {x: PowerSeries(1, [1] + [0] * (terms - 1))}

    def __call__(self, expression: Expr) -> PowerSeries:
        if expression not in self.known:
            self.known[expression] = self._expand(expression)
        return self.known[expression]

    def _expand(self, expression: Expr) -> PowerSeries:
        if not expression.has(*(atom for atom in self.known if atom.is_Symbol)):
            return PowerSeries(0, [expression] + [0] * (self.terms - 1))
        if expression.is_Add or expression.is_Mul:
            combine = operator.add if expression.is_Add else operator.mul
            return functools.reduce(combine, map(self, expression.args))
        if expression.is_Pow and expression.exp.is_Rational:
            return self(expression.base) ** expression.exp
        if isinstance(expression, sympy.log):
            return self(expression.args[0]).log(self.x)
        if hasattr(expression, "power_series"):
            return expression.power_series(self)
        truncated = self(expression.series(self.x, 0, self.terms).removeO())
        return truncated + PowerSeries(self.terms, [])


def power_series(expression: Expr, x: Expr, order: int) -> Expr:
    """``expression`` about ``x = 0+``, up to ``O(x^order)``."""
    terms = max(order, 1)
    while terms <= order + _MOST_CANCELLED_TERMS:
        try:
            series = Expansion(x, terms)(expression)
        except _AllCancelledError:
            terms += 2
            continue
        if series.stop >= order:
            kept = (_shortest(series[k]) * x**k for k in range(series.start, order))
            return sympy.Add(*kept, sympy.Order(x**order))
        terms += order - series.stop
    raise sympy.PoleError(f"no power series in {x} was found: a denominator vanishes near 0")


def _shortest(coefficient: Expr) -> Expr:
    logs = sorted(coefficient.atoms(sympy.log), key=sympy.count_ops)
    odds = sympy.Dummy()
    if len(logs) == 2:  # log(1 - u) and log(u) tend to come only as their difference.
        merged = sympy.cancel(coefficient.xreplace({logs[1]: logs[0] + odds}))
        if not merged.has(sympy.log):
            top, bottom = sympy.fraction(merged)
            parts = sympy.collect(top, odds, evaluate=False).items()
            total = sympy.Add(*(_shortest(part / bottom * power) for power, part in parts))
            return total.xreplace({odds: sympy.log(logs[1].args[0] / logs[0].args[0])})
    forms = coefficient, sympy.expand(sympy.radsimp(coefficient))
    return min(map(factored, forms), key=sympy.count_ops)
