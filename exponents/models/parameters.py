"""Parameters as users give them, kept both as floats and exactly."""

import math
import numbers
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, TypeAlias, Union

import numpy as np

from exponents.formulas.arithmetic import Array, Namespace, Scalar, precise, public_mpf
from exponents.formulas.precision import FIRST_DIGITS
from exponents.models.rounding import EPSILON, Displacing, parameter_rounding

if TYPE_CHECKING:
    import mpmath
    import sympy

#: A parameter as it is kept: rational, or else an expression.
Exact: TypeAlias = Union[Fraction, "sympy.Expr"]
#: A parameter as it may be given. Text such as ``"1/3"`` is exact.
Parameter: TypeAlias = Union[float, Fraction, Decimal, str, "mpmath.mpf", "sympy.Expr"]

# Above this, the float 1 - x has lost three digits.
_NEAR_ONE = 0.999
# Fraction would expand "1e999999999" digit by digit.
_HUGE_EXPONENT = re.compile(r"e[+-]?0*[1-9][\d_]{4,}", re.IGNORECASE)


def exact_number(value: object) -> Exact:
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


def _exact_expression(value: "sympy.Expr") -> Exact:
    import sympy

    value = value.xreplace({x: sympy.Rational(str(x)) for x in value.atoms(sympy.Float)})
    if value.is_Rational:
        return Fraction(int(value.p), int(value.q))
    if value.has(sympy.nan) or value.is_real is False:
        raise ValueError(f"must be a finite real number, not {value}")
    return value


def _nearest_float(exact: Exact) -> float:
    if getattr(exact, "free_symbols", None):
        return np.nan
    if abs(exact) > sys.float_info.max:
        raise ValueError("is too large: it must lie within the range of floats")
    return float(exact)


def exact_logs(probabilities: Array) -> Array:
    """The logarithms of exact numbers as a flat array of floats, however small the numbers are."""
    xp = precise(FIRST_DIGITS)
    return xp.log(xp.number(probabilities.ravel())).astype(float)


def _epsilon(value: object) -> float:
    """The relative spacing of a float's type; 0 for an exact number."""
    if isinstance(value, float):
        return EPSILON
    return float(np.finfo(value.dtype).eps) if isinstance(value, np.floating) else 0.0


@dataclass(frozen=True, eq=False)
class Numbers:
    """An array of parameters.

    Attributes
    ----------
    floats : ndarray
        The nearest floats, with NaN in place of a symbol.
    rationals : ndarray or None
        The exact values. None where all were given as floats, which mean the decimals they print.
    given_epsilons : ndarray or None
        The relative spacing of the type that each was given in, where ``rationals`` does not tell.
    """

    floats: Array
    rationals: Array | None = None
    given_epsilons: Array | None = None

    def __post_init__(self) -> None:
        self.floats.flags.writeable = False

    def __reduce__(self) -> tuple[type, tuple[Array | None, ...]]:
        # Built afresh, since unpickled arrays are writeable again.
        return Numbers, (self.floats, self.rationals, self.given_epsilons)

    @classmethod
    def read(cls, values: Iterable[object], describe: Callable[[int], str]) -> "Numbers":
        """Parse a flat sequence; ``describe(i)`` names entry ``i`` in an error."""
        if not (isinstance(values, np.ndarray) and values.dtype.kind == "f"):
            values = list(values)
        if (plain := cls._of_floats(values)) is not None:
            return plain
        exact, floats = np.empty(len(values), dtype=object), np.empty(len(values))
        for index, value in enumerate(values):
            try:
                exact[index] = exact_number(value)
                floats[index] = _nearest_float(exact[index])
            except ValueError as error:
                raise ValueError(f"{describe(index)} {error}") from None
        epsilons = np.array([_epsilon(value) for value in values]) * (floats != 0)
        return cls(floats, exact, epsilons if epsilons.any() else None)

    @classmethod
    def _of_floats(cls, values: list[object] | Array) -> "Numbers | None":
        """Finite floats of one width, without making a Fraction of each."""
        types = {values.dtype.type} if isinstance(values, np.ndarray) else set(map(type, values))
        if types <= {float, np.float64}:
            floats, epsilons = np.array(values, dtype=float), None
        elif types in ({np.float32}, {np.float16}):
            distinct, where = np.unique(np.asarray(values), return_inverse=True)
            floats = distinct.astype(str).astype(float)[where]
            epsilons = np.full(len(floats), _epsilon(values[0]))
        else:
            return None
        return cls(floats, None, epsilons) if np.isfinite(floats).all() else None

    @property
    def symbolic(self) -> bool:
        return self.rationals is not None and bool(np.isnan(self.floats).any())

    @property
    def epsilons(self) -> Array:
        """The relative spacing of the float type that each was given in; 0 for an exact one."""
        if self.given_epsilons is not None:
            return self.given_epsilons
        return np.broadcast_to(EPSILON if self.rationals is None else 0.0, self.floats.shape)

    @property
    def rounding(self) -> Array:
        """A bound on how far each may lie from the number that was meant; 0 for an exact one."""
        return np.nan_to_num(parameter_rounding(self.floats, self.epsilons))

    @property
    def longest(self) -> int:
        """The most decimal digits in the denominator of an exact parameter."""
        rationals = () if self.rationals is None else self.rationals
        bits = max(
            (x.denominator.bit_length() for x in rationals if type(x) is Fraction), default=0
        )
        return math.ceil(bits * math.log10(2))

    def __len__(self) -> int:
        return len(self.floats)

    def __getitem__(self, index: slice | list[int] | Array) -> "Numbers":
        """A slice, or the entries at an array of positions."""
        exact = None if self.rationals is None else self.rationals[index]
        epsilons = None if self.given_epsilons is None else self.given_epsilons[index]
        return Numbers(self.floats[index], exact, epsilons)

    def exact(self) -> Array:
        """An object array of Fractions and SymPy expressions."""
        if self.rationals is not None:
            return self.rationals
        return np.array([Fraction(repr(x)) for x in self.floats.tolist()], dtype=object)

    def values(self, xp: Namespace | None) -> Array:
        """The parameters in the arithmetic ``xp``, or with None exactly."""
        if xp is np:
            return self.floats
        if xp is None:
            return self.exact()
        values = xp.number(self.exact())
        if isinstance(xp, Displacing):
            values -= xp.shifts(self.floats, self.rounding)
        return values

    def shown(self) -> list[Scalar]:
        """Floats, but a many-digit number for an exact value that is below their range."""
        values = self.floats.tolist()
        for index in np.flatnonzero(np.abs(self.floats) < sys.float_info.min).tolist():
            if self.rationals is not None and self.rationals[index] != 0:
                values[index] = public_mpf(precise(FIRST_DIGITS).number(self.rationals[index]))
        return values

    def complements(self, xp: Namespace | None) -> Array:
        """``1 - x`` for each parameter, to full relative precision even where ``x`` is near 1."""
        if xp is np:
            complements, close = 1 - self.floats, np.flatnonzero(self.floats > _NEAR_ONE)
            complements[close] = 1 - self[close].exact()
            return complements
        complements = 1 - self.exact() if xp is None else xp.number(1 - self.exact())
        if isinstance(xp, Displacing):
            complements += xp.shifts(self.floats, self.rounding)
        return complements

    def key(self) -> tuple[Exact, ...]:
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
            too_large = most < np.inf and _is_outside(Fraction(most) - value, strict)
            if too_large or _is_outside(value - Fraction(least), strict):
                left, right = "()" if strict else "[]" if most < np.inf else "[)"
                shown = value if np.isnan(self.floats[index]) else self.floats[index]
                raise ValueError(
                    f"{describe(index)} must lie in {left}{least:g}, {most:g}{right}, not {shown}"
                )


def _is_outside(margin: Exact, strict: bool) -> bool:
    if isinstance(margin, Fraction):
        return margin <= 0 if strict else margin < 0
    return bool(margin.is_nonpositive if strict else margin.is_negative)
