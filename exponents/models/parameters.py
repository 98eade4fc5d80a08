"""Parameters as users give them, kept both as floats and exactly."""

import numbers
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace

# Fraction would expand "1e999999999" digit by digit.
_HUGE_EXPONENT = re.compile(r"e[+-]?0*[1-9][\d_]{4,}", re.IGNORECASE)


def exact_number(value: Any) -> Any:
    """A parameter as a Fraction, or as a SymPy expression where it is not rational.

    A float means the decimal that it prints as. Text is parsed, never evaluated.
    """
    if "sympy" in sys.modules and isinstance(value, sys.modules["sympy"].Expr):
        return _exact_expression(value)
    if isinstance(value, numbers.Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    if hasattr(value, "_mpf_"):
        import mpmath

        if mpmath.isfinite(value):
            return Fraction(*map(int, mpmath.libmp.to_rational(value._mpf_)))
    elif isinstance(value, float | np.floating | str | Decimal):
        text = str(value)
        if not _HUGE_EXPONENT.search(text):
            try:
                return Fraction(text)
            except (ValueError, ZeroDivisionError):
                pass
    raise ValueError(f"must be a finite number such as 0.25 or '1/4', or a symbol, not {value!r}")


def _exact_expression(value: Any) -> Any:
    import sympy

    value = value.xreplace({x: sympy.Rational(str(x)) for x in value.atoms(sympy.Float)})
    if value.is_Rational:
        return Fraction(int(value.p), int(value.q))
    if value.has(sympy.nan) or value.is_real is False:
        raise ValueError(f"must be a finite real number, not {value}")
    return value


def _nearest_float(exact: Any) -> float:
    if getattr(exact, "free_symbols", None):
        return np.nan
    if abs(exact) > sys.float_info.max:
        raise ValueError("is too large: it must lie within the range of floats")
    return float(exact)


@dataclass(frozen=True, eq=False)
class Numbers:
    """An array of parameters.

    ``floats`` holds NaN in place of a symbol. ``rationals`` holds the exact values, and is None
    where every parameter was given as a float, which then says all.
    """

    floats: Array
    rationals: Array | None = None

    def __post_init__(self) -> None:
        self.floats.flags.writeable = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Numbers, (self.floats, self.rationals)  # Unpickled arrays are writeable again.

    @classmethod
    def read(cls, values: Iterable[Any], describe: Callable[[int], str]) -> "Numbers":
        """Parse a flat sequence; ``describe(i)`` names entry ``i`` in an error."""
        values = list(values)
        if set(map(type, values)) <= {float, np.float64}:
            floats = np.array(values, dtype=float)
            if np.isfinite(floats).all():
                return cls(floats)
        exact, floats = np.empty(len(values), dtype=object), np.empty(len(values))
        for index, value in enumerate(values):
            try:
                exact[index] = exact_number(value)
                floats[index] = _nearest_float(exact[index])
            except ValueError as error:
                raise ValueError(f"{describe(index)} {error}") from None
        return cls(floats, exact)

    @property
    def symbolic(self) -> bool:
        return self.rationals is not None and bool(np.isnan(self.floats).any())

    def __len__(self) -> int:
        return len(self.floats)

    def __getitem__(self, index: Any) -> "Numbers":
        """A slice, or the entries at an array of positions."""
        exact = None if self.rationals is None else self.rationals[index]
        return Numbers(self.floats[index], exact)

    def exact(self) -> Array:
        """An object array of Fractions and SymPy expressions."""
        if self.rationals is not None:
            return self.rationals
        return np.array([Fraction(repr(x)) for x in self.floats.tolist()], dtype=object)

    def values(self, xp: Namespace) -> Array:
        """The parameters in the arithmetic ``xp``."""
        return self.floats if xp is np else xp.number(self.exact())

    def key(self) -> tuple[Any, ...]:
        """A hashable value, equal for equal parameters."""
        return tuple(self.exact())

    def require(
        self,
        describe: Callable[[int], str],
        least: float,
        most: float = np.inf,
        *,
        strict: bool = False,
    ) -> None:
        """Refuse a value outside the range, or a symbol whose assumptions put it outside."""
        inside = (self.floats > least) & (self.floats < most)
        if self.rationals is None and not strict:
            inside |= (self.floats == least) | (self.floats == most)
        for index in np.flatnonzero(~inside).tolist():
            value = self[index : index + 1].exact()[0]
            margins = [value - Fraction(least)] + [
                Fraction(most) - value for _ in range(most < np.inf)
            ]
            if any(_breaks(margin, strict) for margin in margins):
                left, right = "()" if strict else "[]" if most < np.inf else "[)"
                shown = value if np.isnan(self.floats[index]) else self.floats[index]
                raise ValueError(
                    f"{describe(index)} must lie in {left}{least:g}, {most:g}{right}, not {shown}"
                )


def _breaks(margin: Any, strict: bool) -> bool:
    if isinstance(margin, Fraction):
        return margin <= 0 if strict else margin < 0
    return bool(margin.is_nonpositive if strict else margin.is_negative)
