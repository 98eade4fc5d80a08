"""A number that says what it is."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

from exponents.display.numbers import is_number
from exponents.formulas.arithmetic import Scalar
from exponents.models.model import Model
from exponents.results.presentation import ResultDisplay
from exponents.runtime.checks import SolverError, checked_digits

Kind: TypeAlias = Literal["exact", "bracket", "estimate", "bound", "approximation"]


class OutsideLimits(SolverError, ValueError):
    """A result was about to be built with its value outside its own limits."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result(ResultDisplay):
    """A scalar answer. In arithmetic and comparisons it stands for its ``value``.

    Attributes
    ----------
    value : float, int, mpmath.mpf or SymPy expression
    low, high
        Proven limits for a bracket or a bound, and a 95% interval for an estimate. They equal
        ``value`` for an exact result, and for an approximation, whose error is unknown.
    kind : {"exact", "bracket", "estimate", "bound", "approximation"}
    method : str
        The route taken.
    unit : str
    notes : tuple of str
        Reasons and assumptions that belong with the number.
    digits : int or None
        The number of correct digits, where more than a float's were asked for.

    Examples
    --------
    >>> import exponents as ex
    >>> weak, strong = (ex.error_exponent(ex.GaussianTree.chain([a, 0.6])) for a in (0.2, 0.5))
    >>> round(strong / weak, 2), min(weak, strong).kind
    (7.71, 'exact')
    """

    value: Any
    low: Any
    high: Any
    kind: Kind
    method: str
    unit: str = ""
    notes: tuple[str, ...] = ()
    digits: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "digits", checked_digits(self.digits))
        self._require_order(self.low, self.value, self.high)

    def _require_order(self, low: Scalar, value: Scalar, high: Scalar) -> None:
        if all(map(is_number, (low, value, high))) and not low <= value <= high:
            raise OutsideLimits(
                f"the method {self.method!r} gave {value}, which is not within its own limits "
                f"[{low}, {high}]"
            )

    @classmethod
    def point(cls, value: Scalar, kind: Kind, method: str, **fields: Any) -> Self:
        """An exact value or an approximation: its limits are the value itself."""
        return cls(value=value, low=value, high=value, kind=kind, method=method, **fields)

    @classmethod
    def bracket(cls, low: Scalar, high: Scalar, method: str, **fields: Any) -> Self:
        """Proven limits, exact if they meet. The value is the upper one unless it is given."""
        kind: Kind = "exact" if low == high else "bracket"
        return cls(**{"value": high, **fields}, low=low, high=high, kind=kind, method=method)

    @classmethod
    def estimate(cls, value: Scalar, low: Scalar, high: Scalar, method: str, **fields: Any) -> Self:
        """A sampled value with its 95% interval."""
        return cls(value=value, low=low, high=high, kind="estimate", method=method, **fields)

    @classmethod
    def upper_bound(cls, value: Scalar, method: str, *, low: Scalar = 0, **fields: Any) -> Self:
        """A quantity proven to be at most ``value``; ``low`` is its trivial lower limit."""
        return cls(value=value, low=low, high=value, kind="bound", method=method, **fields)

    @classmethod
    def lower_bound(
        cls, value: Scalar, method: str, *, high: Scalar = math.inf, **fields: Any
    ) -> Self:
        """A quantity proven to be at least ``value``; ``high`` is its trivial upper limit."""
        return cls(value=value, low=value, high=high, kind="bound", method=method, **fields)

    @property
    def certified(self) -> bool:
        """Whether the value is proven exact."""
        return self.kind == "exact"


def assumptions(*models: Model) -> tuple[str, ...]:
    """The notes that every answer about these models carries."""
    fitted = any(model.fit is not None for model in models)
    return ("takes the fitted model as the true distribution",) if fitted else ()
