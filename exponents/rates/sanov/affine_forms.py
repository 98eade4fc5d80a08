"""Affine functions that enclose an expression over boxes, with an error of second order.

This is affine arithmetic. A convex or concave function of one argument lies between its chord and
the parallel tangent. A product differs from its linearisation by at most the product of the radii.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import sympy
from scipy.special import xlogy

from exponents.formulas.arithmetic import Array
from exponents.formulas.expressions import evaluate

# Over a narrower range, relative to its ends, rounding would decide the slope of a chord.
_NARROWEST = 1e-9


class XLogX(sympy.Function):
    """``x log x``, which as one function is convex and finite at 0."""


class AffineForm(NamedTuple):
    """For each box, ``centre + slopes . (y - middle)`` give or take ``error``, which may be NaN."""

    centre: Array
    slopes: Array
    error: Array


class Enclosures:
    """Affine forms of expressions in ``symbols``, over the boxes from ``low`` to ``high``."""

    def __init__(self, symbols: Sequence[sympy.Symbol], low: Array, high: Array) -> None:
        self.middle, self._radii = (low + high) / 2, (high - low) / 2
        self._nothing, self._columns = np.zeros(len(low)), {x: i for i, x in enumerate(symbols)}
        self.of = functools.cache(self._enclose)

    def _enclose(self, expression: sympy.Expr) -> AffineForm:
        if expression.is_Symbol:
            column, slopes = self._columns[expression], np.zeros(self.middle.shape)
            slopes[:, column] = 1
            return AffineForm(self.middle[:, column], slopes, self._nothing)
        if not expression.free_symbols:
            return AffineForm(
                self._nothing + evaluate(expression, {}), 0 * self.middle, self._nothing
            )
        if expression.is_Add:
            parts = zip(*map(self.of, expression.args), strict=True)
            return AffineForm(*(functools.reduce(np.add, part) for part in parts))
        if expression.is_Mul:
            return functools.reduce(self._product, map(self.of, expression.args))
        if expression.is_Pow:
            return self._power(*expression.args)
        inner = expression.args[0]
        if isinstance(expression, XLogX):
            return self._chord(self.of(inner), lambda x: xlogy(x, x), lambda s, _: np.exp(s - 1), 0)
        if isinstance(expression, sympy.log):
            return self._chord(self.of(inner), np.log, lambda slope, _: 1 / slope, 0)
        if isinstance(expression, sympy.exp):
            return self._chord(self.of(inner), np.exp, lambda slope, _: np.log(slope))
        if isinstance(expression, sympy.Abs):
            return self._chord(self.of(inner), np.abs, lambda slope, _: 0 * slope)
        assert isinstance(expression, sympy.tanh)
        return self.of(1 - 2 / (sympy.exp(2 * inner) + 1))

    def _radius(self, form: AffineForm) -> Array:
        return (np.abs(form.slopes) * self._radii).sum(1) + form.error

    def _product(self, a: AffineForm, b: AffineForm) -> AffineForm:
        slopes = a.centre[:, None] * b.slopes + b.centre[:, None] * a.slopes
        error = np.abs(a.centre) * b.error + np.abs(b.centre) * a.error
        return AffineForm(a.centre * b.centre, slopes, error + self._radius(a) * self._radius(b))

    def _power(self, base: sympy.Expr, exponent: sympy.Expr) -> AffineForm:
        if exponent.free_symbols:
            return self.of(sympy.exp(exponent * sympy.log(base), evaluate=False))
        form, power = self.of(base), float(exponent)
        if exponent.is_odd and power > 0:
            return self._product(form, self.of(base ** (exponent - 1)))

        def tangent_point(slope: Array, end: Array) -> Array:
            sign = np.sign(slope if power > 1 else end)
            return sign * np.abs(slope / power) ** (1 / (power - 1))

        least = -np.inf if exponent.is_Integer else 0
        result = self._chord(form, lambda x: x**power, tangent_point, least)
        if power < 0:
            result.error[np.abs(form.centre) <= self._radius(form)] = np.nan
        return result

    def _chord(
        self,
        form: AffineForm,
        function: Callable[[Array], Array],
        tangent_point: Callable[[Array, Array], Array],
        least: float = -np.inf,
    ) -> AffineForm:
        """``tangent_point(slope, upper end)`` is where the function has that slope."""
        radius = np.maximum(self._radius(form), _NARROWEST * np.abs(form.centre))
        low, high = np.maximum(form.centre - radius, least), form.centre + radius
        start = function(low)
        slope = (function(high) - start) / (high - low)
        point = np.clip(tangent_point(slope, high), low, high)
        bulge = function(point) - start - slope * (point - low)
        centre = start + slope * (form.centre - low) + bulge / 2
        error = np.abs(slope) * form.error + np.abs(bulge) / 2
        return AffineForm(centre, slope[:, None] * form.slopes, error)
