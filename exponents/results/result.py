"""A number that says what it is."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from exponents.models.model import Model
from exponents.results.presentation import ResultDisplay

Kind: TypeAlias = Literal["exact", "bracket", "estimate", "bound", "approximation"]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result(ResultDisplay):
    """A scalar answer.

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
    """

    value: Any
    low: Any
    high: Any
    kind: Kind
    method: str
    unit: str = ""
    notes: tuple[str, ...] = ()
    digits: int | None = None

    @classmethod
    def point(cls, value: Any, kind: Kind, method: str, **fields: Any) -> Any:
        """An exact value or an approximation: its limits are the value itself."""
        return cls(value=value, low=value, high=value, kind=kind, method=method, **fields)

    @property
    def certified(self) -> bool:
        return self.kind == "exact"

    def __float__(self) -> float:
        return float(self.value)


def assumptions(*models: Model) -> tuple[str, ...]:
    """The notes that every answer about these models carries."""
    fitted = any(model.fit is not None for model in models)
    return ("takes the fitted model as the true distribution",) if fitted else ()
