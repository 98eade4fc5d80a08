"""Numbers written with only the digits that can be trusted.

All rounding is done on decimals, whose exponents do not underflow, in a private context.
"""

from __future__ import annotations

import decimal
import math
import numbers
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal
from typing import TYPE_CHECKING, TypeGuard

from exponents.display.text import Markup
from exponents.runtime.checks import MAX_DIGITS

if TYPE_CHECKING:
    import sympy

    from exponents.formulas.arithmetic import Scalar

#: Floats are right to 1e-9 relative, which leaves two digits in hand.
DIGITS = 7
# A float that prints this short was typed by someone, and is shown as typed.
_TYPED_DIGITS = 12
_LATEX_NAMES = {"inf": r"\infty", "-inf": r"-\infty", "nan": r"\mathrm{NaN}"}


def _context(digits: int) -> decimal.Context:
    return decimal.Context(digits, ROUND_HALF_EVEN, decimal.MIN_EMIN, decimal.MAX_EMAX, traps=[])


_WIDE = _context(2 * MAX_DIGITS)


def is_number(value: object) -> TypeGuard[Scalar]:
    """Whether ``value`` is a real number of Python, NumPy or mpmath, rather than a formula."""
    if type(value) is float:  # The usual case, and far quicker to tell.
        return True
    real = isinstance(value, numbers.Real | Decimal) or hasattr(value, "_mpf_")
    return real and not isinstance(value, bool) and not is_formula(value)


def is_formula(value: object) -> TypeGuard[sympy.Expr]:
    return hasattr(value, "free_symbols")


def as_decimal(value: Scalar) -> Decimal:
    """A float gives the decimal that it prints as; an ``mpf`` gives all its digits."""
    if isinstance(value, numbers.Integral):
        return Decimal(int(value))
    if isinstance(value, numbers.Rational):
        return _WIDE.divide(int(value.numerator), int(value.denominator))
    if hasattr(value, "_mpf_"):
        sign, mantissa, exponent, bits = value._mpf_
        if not mantissa:
            return Decimal(float(value))
        context = _context(bits // 3 + 20)
        return context.multiply((-1) ** sign * int(mantissa), context.power(2, exponent))
    return Decimal(str(value))


def from_log10(log10: float) -> Decimal:
    return _context(17).power(10, Decimal(log10))


def to_log10(number: Decimal) -> float:
    return -math.inf if number.is_signed() else float(_context(17).log10(number))


def significant(number: Decimal, digits: int, rounding: str = ROUND_HALF_EVEN) -> Decimal:
    """``number`` with exactly ``digits`` significant digits."""
    if not number.is_finite() or not number:
        return number if number else Decimal(0)
    rounded = number.quantize(_unit(number.adjusted() - digits + 1), rounding, _WIDE)
    # 9.996 to three digits is 10.0, not 10.00.
    return rounded.quantize(_unit(rounded.adjusted() - digits + 1), context=_WIDE)


def _unit(place: int) -> Decimal:
    return Decimal((0, (1,), place))


def shortened(number: Decimal, digits: int, rounding: str = ROUND_HALF_EVEN) -> Decimal:
    """``number`` to ``digits`` digits, with no trailing zeros where nothing is cut off."""
    rounded = significant(number, digits, rounding)
    return rounded.normalize(_WIDE) if rounded == number else rounded


def plain_number(value: Scalar, digits: int = DIGITS, *, as_typed: bool = True) -> Decimal:
    """A number that has no interval. Rounding never turns a correlation into 1."""
    number = as_decimal(value)
    if isinstance(value, numbers.Integral) or not number.is_finite():
        return number
    typed = significant(number, 15).normalize(_WIDE)  # 0.1 + 0.2 is 0.3.
    if as_typed and len(typed.as_tuple().digits) <= _TYPED_DIGITS:
        return typed
    while significant(number, digits).copy_abs() == 1 != number.copy_abs():
        digits += 1
    return shortened(number, digits)


def rounded_interval(
    value: Decimal, low: Decimal, high: Decimal, digits: int, *, proven: bool
) -> tuple[Decimal, Decimal, Decimal]:
    """Round ``value`` to where its interval leaves off, and the limits outwards.

    The last place is the first digit of the half width, or its second where that is 1 or 2 or the
    limits are ``proven``. No number keeps more than ``digits`` digits, or fewer than two.
    """
    half = _WIDE.divide(_WIDE.subtract(high, low), 2)

    def cut(number: Decimal, rounding: str) -> Decimal:
        kept = 3 if half else digits
        if half and half.is_finite():
            finer = proven or half.as_tuple().digits[0] < 3
            kept = number.adjusted() - half.adjusted() + 1 + finer
        return significant(number, min(max(kept, 2), digits), rounding)

    return cut(value, ROUND_HALF_EVEN), cut(low, ROUND_FLOOR), cut(high, ROUND_CEILING)


def needs_exponent(number: Decimal) -> bool:
    """Whether ``number`` is too small or too large to write out."""
    if not number.is_finite() or not number:
        return False
    whole = number.as_tuple().exponent == 0
    return number.adjusted() < -3 or number.adjusted() >= (16 if whole else 7)


def _parts(number: Decimal, scientific: bool) -> tuple[str, int | None]:
    if not number.is_finite():
        return str(float(number)), None
    if number and scientific and number.adjusted():
        return format(number.scaleb(-number.adjusted(), _WIDE), "f"), number.adjusted()
    return format(number, "f"), None


def _text(mantissa: str, exponent: int | None) -> str:
    return mantissa if exponent is None else f"{mantissa}e{exponent}"


def _latex(mantissa: str, exponent: int | None) -> str:
    mantissa = _LATEX_NAMES.get(mantissa, mantissa)
    return mantissa if exponent is None else rf"{mantissa}\times10^{{{exponent}}}"


def _html(mantissa: str, exponent: int | None) -> str:
    power = "" if exponent is None else f"&times;10<sup>{exponent}</sup>"
    return (mantissa + power).replace("inf", "&infin;").replace("-", "&minus;")


def written(number: Decimal, scientific: bool | None = None) -> Markup:
    """A rounded number, such as ``2.5e-4``."""
    parts = _parts(number, needs_exponent(number) if scientific is None else scientific)
    return Markup(_text(*parts), latex=f"${_latex(*parts)}$", html=_html(*parts))


def written_power(log10: Decimal) -> Markup:
    """A number from its rounded logarithm, such as ``10^(-1.77e19)``."""
    if not log10.is_finite():
        return written(from_log10(float(log10)))
    parts = _parts(log10, log10.adjusted() >= DIGITS)
    latex, html = f"$10^{{{_latex(*parts)}}}$", f"10<sup>{_html(*parts)}</sup>"
    return Markup(f"10^({_text(*parts)})", latex=latex, html=html)


def written_interval(low: Decimal, high: Decimal, scientific: bool | None = None) -> Markup:
    """``[low, high]``; typeset forms write a shared power of ten once."""
    # A lower limit just under 0.001 is still written out, to match the upper one.
    scientific = needs_exponent(high) if scientific is None else scientific
    scientific = scientific or not -6 <= low.adjusted() < 16
    left, right, shared = _parts(low, scientific), _parts(high, scientific), None
    text = f"[{_text(*left)}, {_text(*right)}]"
    if left[1] == right[1]:
        left, right, shared = (left[0], None), (right[0], None), left[1]
    latex = _latex(rf"[{_latex(*left)},\,{_latex(*right)}]", shared)
    return Markup(
        text,
        latex=f"${latex}$",
        html=_html(f"[{_html(*left)}, {_html(*right)}]", shared),
    )


def number_text(value: Scalar, digits: int = DIGITS) -> Markup:
    """A number for a phrase or a label.

    Examples
    --------
    >>> number_text(2.52455453e-4), number_text(1 / 3, 3), number_text(0.999999999)
    ('2.52455453e-4', '0.333', '0.999999999')
    """
    return written(plain_number(value, digits))


def digits_in_log10(log10: float) -> int:
    """How many digits of a number survive in its logarithm, kept as a float."""
    return max(1, 13 - int(math.log10(abs(log10)))) if -math.inf < log10 < -1 else 13
