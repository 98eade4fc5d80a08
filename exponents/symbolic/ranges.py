"""Deciding inequalities between parameters, each symbol lying in its valid range."""

import math
from collections.abc import Iterable, Iterator
from typing import Self, TypeAlias

import numpy as np
import sympy
from sympy import Expr

from exponents.formulas.arithmetic import Array, symbols
from exponents.models.model import Model

#: A parameter, with the least and the greatest value that it may take.
Limits: TypeAlias = tuple[Expr, float | Expr, float | Expr]

_TRIAL_POINTS = 12


class Ranges:
    """What is known of the symbols: their assumptions, and the limits of the parameters.

    Inequalities in force under ``sympy.assuming`` count as further limits.

    A parameter that is linear in one symbol confines that symbol to an interval. The interval is
    mapped onto the positive numbers, where SymPy can read the sign of a factored polynomial.
    """

    def __init__(self, limits: Iterable[Limits]) -> None:
        self._intervals: dict[Expr, tuple[Expr, Expr]] = {}
        self._stand_ins: dict[Expr, Expr] = {}
        self._trials: dict[Expr, Array] = {}
        self._points: list[dict[Expr, Expr]] = [{} for _ in range(_TRIAL_POINTS)]
        self._rng = np.random.default_rng(0)
        for parameter, least, most in (*limits, *_assumed_limits()):
            if len(parameter.free_symbols) == 1:
                (symbol,) = parameter.free_symbols
                offset, term = parameter.as_independent(symbol, as_Add=True)
                slope, variable = term.as_independent(symbol, as_Add=False)
                if variable == symbol:
                    low, high = sorted([(least - offset) / slope, (most - offset) / slope])
                    known = self._interval(symbol)
                    self._intervals[symbol] = max(low, known[0]), min(high, known[1])

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls(
            (parameter, sympy.nsimplify(least), sympy.nsimplify(most))
            for numbers, least, most in model.parameter_ranges()
            for parameter in set(numbers.values(symbols()))
        )

    def at_most(self, small: Expr, large: Expr) -> bool:
        """Whether ``small <= large`` is proven for every valid value of the symbols."""
        if small == large:
            return True
        # Most comparisons are undecidable, which a few numbers show far sooner than algebra.
        if (self._trial(small) > self._trial(large) + 1e-9).any():
            return False
        margin = sympy.factor(large - small)
        return bool(sympy.factor(margin.xreplace(self._stand_ins)).is_nonnegative)

    def sign(self, expression: Expr) -> int | None:
        """-1 if ``expression`` is never positive, 1 if never negative, and else None."""
        if self.at_most(expression, sympy.S.Zero):
            return -1
        return 1 if self.at_most(sympy.S.Zero, expression) else None

    def size(self, expression: Expr) -> Expr:
        """The absolute value, without ``Abs`` where the sign is known."""
        sign = self.sign(expression)
        return abs(expression) if sign is None else sign * expression

    def _interval(self, symbol: Expr) -> tuple[Expr, Expr]:
        low = sympy.S.Zero if symbol.is_nonnegative else -sympy.oo
        high = sympy.S.Zero if symbol.is_nonpositive else sympy.oo
        return self._intervals.get(symbol, (low, high))

    def _trial(self, expression: Expr) -> Array:
        """The values at a few valid points."""
        if expression not in self._trials:
            for symbol in sympy.ordered(expression.free_symbols - self._stand_ins.keys()):
                self._introduce(symbol)
            values = (expression.xreplace(point).evalf() for point in self._points)
            self._trials[expression] = np.array(
                [float(value) if value.is_Number else math.nan for value in values]
            )
        return self._trials[expression]

    def _introduce(self, symbol: Expr) -> None:
        low, high = self._interval(symbol)
        free = sympy.Dummy(positive=True)
        if low.is_finite and high.is_finite:
            stand_in = (low + high * free) / (1 + free)
        elif low.is_finite or high.is_finite:
            stand_in = low + free if low.is_finite else high - free
        else:
            stand_in = free = sympy.Dummy(real=True)
        self._stand_ins[symbol] = stand_in
        for point, value in zip(self._points, self._rng.lognormal(size=_TRIAL_POINTS), strict=True):
            point[symbol] = stand_in.xreplace({free: sympy.Float(value)})


def _assumed_limits() -> Iterator[Limits]:
    """The inequalities of ``with sympy.assuming(...)``, each as a difference that is positive."""
    for assumed in sympy.assumptions.global_assumptions:
        for fact in sympy.And.make_args(assumed):
            if isinstance(fact, sympy.Lt | sympy.Le | sympy.Gt | sympy.Ge):
                yield fact.gts - fact.lts, 0, sympy.oo
