"""What a table cell holds: a quantity that says what it is, or anything else as text."""

import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from fractions import Fraction

import numpy as np

from exponents.display import numbers
from exponents.display.formulas import Formula
from exponents.display.text import Markup, joined, pair_text

KIND_PHRASES = {
    "exact": "exact",
    "bracket": "bracket with proven limits",
    "estimate": "estimate with its 95% interval",
    "bound": "proven bound",
    "approximation": "approximation",
}
_AT_MOST = Markup("<= ", latex=r"${\le}\,$", html="&le;&nbsp;")
_AT_LEAST = Markup(">= ", latex=r"${\ge}\,$", html="&ge;&nbsp;")


@dataclass(frozen=True)
class ShownNumber:
    """A number with its limits, and the most digits that it may show."""

    value: Decimal
    low: Decimal
    high: Decimal
    kind: str
    digits: int = numbers.DIGITS
    #: A count, such as a sample size, is never rounded.
    whole: bool = False
    #: Digits that were asked for are all shown, trailing zeros too.
    padded: bool = False
    #: Whether the three numbers are logarithms, of a probability too small to have any digit right.
    logarithmic: bool = False

    def rounded(self, digits: int | None = None) -> "Figures":
        """The figures to print; limits and bounds are rounded outwards."""
        figures = self._rounded(min(self.digits, digits or self.digits))
        return replace(figures, logarithmic=self.logarithmic)

    def _rounded(self, digits: int) -> "Figures":
        value, low, high = self.value, self.low, self.high
        if self.kind in ("exact", "approximation"):
            cut = numbers.significant if self.padded else numbers.shortened
            return Figures(value if self.whole else cut(value, digits))
        if self.kind == "bound" and low != high and value in (low, high):
            sign, rounding = (
                (_AT_MOST, ROUND_CEILING) if value == high else (_AT_LEAST, ROUND_FLOOR)
            )
            return Figures(
                value if self.whole else numbers.shortened(value, digits, rounding), sign
            )
        if self.whole:
            low, high = low.to_integral_value(ROUND_FLOOR), high.to_integral_value(ROUND_CEILING)
        else:
            proven = self.kind != "estimate"
            value, low, high = numbers.rounded_interval(value, low, high, digits, proven=proven)
        return Figures(value, limits=(low, high))


@dataclass(frozen=True)
class Figures:
    """A rounded number, with the sign of a bound or the limits of an interval."""

    value: Decimal
    sign: str = ""
    limits: tuple[Decimal, Decimal] | None = None
    #: Whether to write a power of ten; None leaves that to the size of the number.
    scientific: bool | None = None
    logarithmic: bool = False

    @property
    def number(self) -> Markup:
        if self.logarithmic:
            return joined([self.sign, numbers.written_power(self.value)])
        return joined([self.sign, numbers.written(self.value, self.scientific)])

    @property
    def interval(self) -> str:
        if self.limits is None:
            return ""
        if self.logarithmic:
            return joined(["[", joined(map(numbers.written_power, self.limits), ", "), "]"])
        if self.scientific is None and numbers.needs_exponent(self.value):
            return numbers.written_interval(*self.limits, True)
        return numbers.written_interval(*self.limits, self.scientific)

    @property
    def text(self) -> Markup:
        return joined(filter(None, [self.number, self.interval]), " ")


def in_one_notation(cells: list[Figures | str]) -> list[Figures | str]:
    """Give all of a column's fractions a power of ten if one of them needs it, or else none."""
    figures = [cell for cell in cells if isinstance(cell, Figures) and not cell.logarithmic]
    if not any(numbers.needs_exponent(cell.value) for cell in figures):
        return cells
    # Beside 0.57, it is plainer to write 0.00051 than to make both 5.7e-1 and 5.1e-4.
    places = [cell.value.adjusted() for cell in figures if cell.value and cell.value.is_finite()]
    scientific = not (min(places) >= -5 and -1 <= max(places) < 7)
    return [replace(c, scientific=scientific) if isinstance(c, Figures) else c for c in cells]


def cell_text(value: object, digits: int = numbers.DIGITS, most_items: int | None = 12) -> str:
    """Any value on one line. An object says how it wants to look through ``_cell_text``."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if hasattr(value, "_cell_text"):
        return value._cell_text()
    if numbers.is_formula(value):
        return Formula(value).markup()
    if isinstance(value, Fraction) and value.denominator < 1000:
        return str(value)
    if numbers.is_number(value):
        return numbers.number_text(value, digits)
    if isinstance(value, np.ndarray):
        return cell_text(value.tolist(), digits, most_items)
    if isinstance(value, tuple) and len(value) == 2 and all(map(_is_name, value)):
        return pair_text(value)
    if isinstance(value, Mapping | tuple | list | set | frozenset):
        return _listed(value, digits, most_items)
    return str(value)


def _is_name(value: object) -> bool:
    return isinstance(value, str | int | np.integer) or getattr(value, "is_Symbol", False)


def _listed(values: Collection[object], digits: int, most_items: int | None) -> Markup:
    items = []
    for item in itertools.islice(values, most_items):
        text = cell_text(item, digits, most_items)
        if isinstance(values, Mapping):
            text = joined([text, cell_text(values[item], digits, most_items)], ": ")
        items.append(joined(["[", text, "]"]) if isinstance(item, list | np.ndarray) else text)
    if len(items) < len(values):
        items.append(f"... ({len(values):,} in all)")
    return joined(items, ", ")
