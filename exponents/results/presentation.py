"""How a result shows itself, and the hooks through which a subclass adds to that."""

import math
import numbers
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

from exponents.display.cells import KIND_PHRASES, ShownNumber
from exponents.display.formulas import Formula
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
from exponents.formulas.arithmetic import Scalar
from exponents.results.operators import ValueOperators
from exponents.runtime.checks import checked_digits

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Bounds on a probability and approximations to it are far looser than their rounding.
_LOOSE_DIGITS = 3
# A larger count is rounded like any other number.
_MOST_IN_FULL = 10**24
# Below this, a float logarithm leaves no digit of the probability, so it is shown as a power.
_LEAST_LOG10_WITH_DIGITS = -1e12


class ResultDisplay(ValueOperators):
    """Text, notebook, LaTeX and plots for `Result`."""

    #: Names the column or axis that holds results of this class.
    heading: ClassVar[str] = "value"

    low: Scalar
    high: Scalar
    kind: str
    method: str
    unit: str
    notes: tuple[str, ...]
    digits: int | None

    def details(self) -> list[str]:
        """Plain phrases that follow the number, such as the weakest swap."""
        return []

    def columns(self) -> Mapping[str, object]:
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

    def quantity(self) -> ShownNumber:
        """The value and its limits as decimals, which do not underflow."""
        floats, logs = (self.value, self.low, self.high), self.log10_range()
        value, low, high = map(as_decimal, floats)
        digits = self.digits or DIGITS
        if logs is not None:
            if self.kind in ("bound", "approximation"):
                digits = _LOOSE_DIGITS
            if -math.inf < logs[0] < _LEAST_LOG10_WITH_DIGITS:
                value, low, high = map(as_decimal, logs)
                return ShownNumber(value, low, high, self.kind, digits, logarithmic=True)
            value, low, high = (
                from_log10(log) if number < sys.float_info.min else as_decimal(number)
                for number, log in zip(floats, logs, strict=True)
            )
            digits = min(digits, digits_in_log10(logs[0]))
        is_count = isinstance(self.value, numbers.Integral) and self.value < _MOST_IN_FULL
        whole = is_count or self.value == math.inf
        return ShownNumber(value, low, high, self.kind, digits, whole, self.digits is not None)

    def plot(self, ax: "Axes | None" = None, *, label: str = "") -> "Axes":
        """Draw the graph with its marks, or else the value with its interval.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        label : str, optional
            The title of the graph, or the value's name in the legend.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from exponents.results.table import Table

        table = Table([{"method": self.method, self.heading: self}], picture=self.picture())
        return table.plot(ax, label=label)

    def to_latex(
        self, *, digits: int | None = None, bare: bool = False, standalone: bool = False
    ) -> str:
        r"""The number with its interval, unit and kind, to be set in running text.

        Parameters
        ----------
        digits : int, optional
            Show at most this many digits.
        bare : bool
            Give the number alone, with the digits that its interval allows.
        standalone : bool
            Give a whole document.

        Returns
        -------
        str

        Examples
        --------
        >>> import exponents as ex
        >>> exponent = ex.error_exponent(ex.GaussianTree.chain([0.5, 0.6]))
        >>> print(exponent.to_latex(digits=3, bare=True))
        $0.0320$
        """
        digits = checked_digits(digits)
        if not bare:
            text = self.statement(digits, running=True)
        elif is_formula(self.value):
            text = self._amount(digits, running=True)
        else:
            text = replace(self.quantity().rounded(digits), sign="").number
        return wrapped("", [latex_text(text)], "", "", standalone)

    def _amount(self, digits: int | None = None, *, running: bool = False) -> str:
        if not is_formula(self.value):
            return self.quantity().rounded(digits).text
        return Formula(self.value).running_text() if running else Formula(self.value).markup()

    def _cell_text(self) -> str:
        return self._amount()

    def statement(self, digits: int | None = None, *, running: bool = False) -> str:
        """The number with its unit and kind. ``running`` text may hold a displayed formula."""
        amount = self._amount(digits, running=running)
        route = "" if self.method in (self.kind, "exact") else f" ({self.method})"
        unit = f"in {self.unit}" if self.unit and is_formula(self.value) else self.unit
        with_unit = joined(filter(None, [amount, unit]), " ")
        return joined([with_unit, ", ", KIND_PHRASES[self.kind], route])

    def _sentence(self) -> str:
        return joined([self.statement(), *self.details(), *self.notes], "; ")

    def __repr__(self) -> str:
        return str(self._sentence())

    def __format__(self, specification: str) -> str:
        if not specification:
            return repr(self)
        underflows = self.log10_range() is not None and self.value < sys.float_info.min
        # An mpf takes no format specification, and a huge int none that needs a float.
        huge = isinstance(self.value, int) and self.value > sys.float_info.max
        many_digits = hasattr(self.value, "_mpf_") or (huge and not specification.endswith("d"))
        if underflows and self.quantity().logarithmic:
            return str(self.quantity().rounded().number)
        number = self.quantity().value if underflows or many_digits else self.value
        return format(number, specification)

    def _repr_latex_(self) -> str:
        return latex_text(self._sentence())

    def _repr_html_(self) -> str:
        return html_block(html_text(self._sentence()))
