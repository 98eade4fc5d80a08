"""A parsed expression of ``Q``'s quantities, and its value on many samples at once."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import sympy

from exponents.formulas.arithmetic import Array, Namespace
from exponents.formulas.expressions import evaluate
from exponents.models.empirical.quantities import Information, Mean, SampleQuantity

#: Hundreds of roundings: a sum over the cells of a table stays well within this.
ROUNDING = 1e-13
# In many digits, a quantity is within this many roundings of its value.
_NOISE = 10**6


@dataclass(frozen=True, eq=False)
class Statistic:
    """A function of a sample: an expression, and the quantity that each of its symbols means.

    In the methods, ``positions`` lists the nodes that the arrays hold after their first axis.
    """

    expression: sympy.Expr
    quantities: Mapping[sympy.Symbol, SampleQuantity]

    @property
    def positions(self) -> tuple[int, ...]:
        """The nodes that it depends on, in increasing order."""
        return tuple(sorted({node for each in self.quantities.values() for node in each.positions}))

    @property
    def parameters(self) -> set[sympy.Symbol]:
        """The user's own symbols in it."""
        tabulated = (each.values for each in self.quantities.values() if isinstance(each, Mean))
        inside = {symbol for values in tabulated for x in values for symbol in x.free_symbols}
        return (self.expression.free_symbols - self.quantities.keys()) | inside

    @functools.cached_property
    def is_affine(self) -> bool:
        """Whether it is a constant plus multiples of its quantities."""
        return not any(slope.has(*self.quantities) for slope in self.affine_form[1].values())

    @functools.cached_property
    def is_linear(self) -> bool:
        """Whether it is the mean of one function of the rows."""
        return self.is_affine and all(isinstance(each, Mean) for each in self.quantities.values())

    @functools.cached_property
    def affine_form(self) -> tuple[sympy.Expr, dict[sympy.Symbol, sympy.Expr]]:
        """Its value where all quantities are 0, and its derivative in each."""
        slopes = {symbol: self.expression.diff(symbol) for symbol in self.quantities}
        if any(slope.has(*self.quantities) for slope in slopes.values()):
            return sympy.nan, slopes
        return self.expression.xreplace(dict.fromkeys(self.quantities, sympy.S.Zero)), slopes

    @property
    def largest_term(self) -> float:
        """The size of the largest number that is added up in any of its quantities, at least 1."""
        return max([1.0, *(x.largest for x in self.quantities.values() if isinstance(x, Mean))])

    def of_tables(self, tables: Array, positions: Sequence[int], xp: Namespace = np) -> Array:
        """Its value for each table of counts or probabilities."""
        values = table_quantities(self.quantities, tables, positions, xp)
        return np.broadcast_to(evaluate(self.expression, values, xp), len(tables))

    def of_moments(
        self, covariances: Array, means: Array | None, positions: Sequence[int], xp: Namespace = np
    ) -> Array:
        """Its value for each Gaussian sample, in standard units. None stands for means of 0."""
        values = moment_quantities(self.quantities, covariances, means, positions, xp)
        return np.broadcast_to(evaluate(self.expression, values, xp), len(covariances))

    def precisely(self, values: Mapping[sympy.Symbol, Array], xp: Namespace) -> Array:
        """Its value from many-digit quantities, each taken as 0 if it is only rounding.

        So a ratio, root or logarithm of an information that is 0 does not depend on that rounding.
        """
        cleaned = dict(values)
        for symbol, quantity in self.quantities.items():
            noise = xp.library.eps * _NOISE
            if isinstance(quantity, Mean):
                noise *= 0 if quantity.is_nonnegative else quantity.largest
            value = values[symbol]
            cleaned[symbol] = np.where(abs(value) <= noise, 0 * value, value)
        return evaluate(self.expression, cleaned, xp)

    def with_rounding(self, values: Mapping[sympy.Symbol, Array]) -> tuple[Array, Array]:
        """Its value from floats of its quantities, and a generous limit on the rounding in it."""
        value = evaluate(self.expression, values)
        rounding = ROUNDING * np.abs(value)
        with np.errstate(invalid="ignore"):
            for symbol, quantity in self.quantities.items():
                step = ROUNDING * _magnitude(quantity, values[symbol])
                for moved in (values[symbol] + step, values[symbol] - step):
                    other = evaluate(self.expression, {**values, symbol: moved})
                    rounding = rounding + np.abs(other - value)
        return value, np.nan_to_num(rounding, nan=np.inf, posinf=np.inf)


def _magnitude(quantity: SampleQuantity, values: Array) -> Array:
    """The size of the terms that were added up to give these values."""
    if isinstance(quantity, Information):
        return np.sqrt(np.abs(values)) + np.abs(values) + ROUNDING
    return np.abs(values) + (quantity.largest if isinstance(quantity, Mean) else 1)


def table_quantities(
    quantities: Mapping[sympy.Symbol, SampleQuantity],
    tables: Array,
    positions: Sequence[int],
    xp: Namespace = np,
) -> dict[sympy.Symbol, Array]:
    """The value of each quantity for each table."""
    tables, values = tables.astype(float) if xp is np else xp.number(tables.astype(object)), {}
    for symbol, quantity in quantities.items():
        axes = [1 + positions.index(node) for node in quantity.positions]
        margins = np.einsum(tables, range(tables.ndim), [0, *axes])
        values[symbol] = quantity.of_tables(margins, xp)
    return values


def moment_quantities(
    quantities: Mapping[sympy.Symbol, SampleQuantity],
    covariances: Array,
    means: Array | None,
    positions: Sequence[int],
    xp: Namespace = np,
) -> dict[sympy.Symbol, Array]:
    """The value of each quantity for each Gaussian sample."""
    means, values = 0 * covariances[:, 0] if means is None else means, {}
    with np.errstate(all="ignore"):
        for symbol, quantity in quantities.items():
            own = [positions.index(node) for node in quantity.positions]
            values[symbol] = quantity.of_moments(covariances[:, own][:, :, own], means[:, own], xp)
    return values
