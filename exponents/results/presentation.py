"""How a result shows itself, and the hooks through which a subclass adds to that."""

import math
import numbers
import sys
from typing import Any, ClassVar

from exponents.display.cells import KIND_PHRASES, Quantity, cell_text
from exponents.display.latex import wrapped
from exponents.display.numbers import (
    DIGITS,
    as_decimal,
    digits_in_log10,
    from_log10,
    is_formula,
)
from exponents.display.pictures import Picture
from exponents.display.text import html_block, html_text, joined, latex_text
from exponents.results.operators import ValueOperators

# Bounds on a probability and approximations to it are far looser than their rounding.
_LOOSE_DIGITS = 3


class ResultDisplay(ValueOperators):
    """Text, notebook, LaTeX and plots for `Result`."""

    #: Names the column or axis that holds results of this class.
    heading: ClassVar[str] = "value"

    value: Any
    low: Any
    high: Any
    kind: Any
    method: str
    unit: str
    notes: tuple[str, ...]
    digits: int | None

    def details(self) -> list[str]:
        """Plain phrases that follow the number, such as the weakest swap."""
        return []

    def columns(self) -> dict[str, object]:
        """Further cells for this result's row in a list of results."""
        return {}

    def log10_range(self) -> tuple[float, float, float] | None:
        """For a probability, the logarithms of ``value``, ``low`` and ``high``."""
        logs = [getattr(self, name, None) for name in ("log10", "log10_low", "log10_high")]
        value, low, high = logs
        return None if value is None or low is None or high is None else (value, low, high)

    def decay_rate(self) -> float | None:
        """For a probability that falls like ``exp(-n K)``, the exponent ``K``."""
        return None

    def picture(self) -> Picture | None:
        """The graph that this result is about, with its weakest edge and rival marked."""
        if (model := getattr(self, "model", None)) is None:
            return None
        return model.picture(getattr(self, "edge", None), getattr(self, "pair", None))

    def quantity(self) -> Quantity:
        """The value and its limits as decimals, which do not underflow."""
        floats, logs = (self.value, self.low, self.high), self.log10_range()
        value, low, high = map(as_decimal, floats)
        digits = self.digits or DIGITS
        if logs is not None:
            value, low, high = (
                from_log10(log) if number < sys.float_info.min else as_decimal(number)
                for number, log in zip(floats, logs, strict=True)
            )
            loose = self.kind in ("bound", "approximation")
            digits = min(_LOOSE_DIGITS if loose else digits, digits_in_log10(logs[0]))
        whole = isinstance(self.value, numbers.Integral) or self.value == math.inf
        return Quantity(value, low, high, self.kind, digits, whole, self.digits is not None)

    def plot(self, ax: Any = None) -> Any:
        """Draw the graph with its marks, or else the value with its interval; return the axes."""
        if (picture := self.picture()) is not None:
            return picture.plot(ax)
        from exponents.results.table import Table

        return Table([{"method": self.method, self.heading: self}]).plot(ax)

    def to_latex(self, *, digits: int | None = None, standalone: bool = False) -> str:
        """The number with its interval, unit and kind, to be set in running text.

        ``digits`` shortens the number. ``picture().to_latex()`` gives the marked tree.
        """
        return wrapped("", [latex_text(self._statement(digits))], "", "", standalone)

    def _cell_text(self, digits: int | None = None) -> str:
        if is_formula(self.value):
            return cell_text(self.value)
        return self.quantity().rounded(digits).text

    def _statement(self, digits: int | None = None) -> str:
        amount = joined(filter(None, [self._cell_text(digits), self.unit]), " ")
        route = "" if self.method in (self.kind, "exact") else f" ({self.method})"
        return joined([amount, ", ", KIND_PHRASES[self.kind], route])

    def _sentence(self) -> str:
        return joined([self._statement(), *self.details(), *self.notes], "; ")

    def __repr__(self) -> str:
        return str(self._sentence())

    def __format__(self, specification: str) -> str:
        if not specification:
            return repr(self)
        underflows = self.log10_range() is not None and self.value < sys.float_info.min
        many_digits = hasattr(self.value, "_mpf_")  # An mpf takes no format specification.
        number = self.quantity().value if underflows or many_digits else self.value
        return format(number, specification)

    def _repr_latex_(self) -> str:
        return latex_text(self._sentence())

    def _repr_html_(self) -> str:
        return html_block(html_text(self._sentence()))
