"""Checks of the models and counts that the forest theory takes."""

import math
from typing import TYPE_CHECKING, TypeAlias, Union

from exponents.display.numbers import is_formula
from exponents.models.model import Model, checked_model
from exponents.runtime.checks import whole_number

if TYPE_CHECKING:
    import sympy

#: A whole number, or a formula with symbols.
Count: TypeAlias = Union[int, "sympy.Expr"]


def observed_model(model: Model) -> Model:
    """The model, if it has no hidden node."""
    if checked_model(model).hidden:
        raise ValueError(
            f"the forest theory needs every node observed, but {model.hidden[0]!r} is hidden"
        )
    return model


def checked_count(value: Count, name: str, least: int, most: float = math.inf) -> Count:
    """A whole number in range, or a formula with symbols."""
    if is_formula(value) and getattr(value, "free_symbols", None):
        return value
    return whole_number(value, name, least, most)


def checked_edge_count(k: Count, d: Count) -> Count:
    """A number of edges that a forest on ``d`` nodes can have."""
    return checked_count(k, "k", 0, math.inf if is_formula(d) else d - 1)
