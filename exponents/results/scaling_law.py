"""An asymptotic formula as an answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from exponents.results.result import Result


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ScalingLaw(Result):
    """An asymptotic formula. ``constants`` holds, by name, the symbols that stay open."""

    constants: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, formula: Any, constants: list[Any], unit: str, note: str) -> Self:
        """The law ``formula``, in which the symbols ``constants`` stay open."""
        named = {str(symbol): symbol for symbol in constants}
        return cls.point(
            formula, "approximation", "scaling law", unit=unit, notes=(note,), constants=named
        )
