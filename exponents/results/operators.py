"""Arithmetic and comparisons on results, which act on their values."""

import operator
import sys
from collections.abc import Callable

from exponents.formulas.arithmetic import Scalar


def _operand(item: object) -> Scalar:
    return item._operand() if isinstance(item, ValueOperators) else item


def _binary(
    operation: Callable[[Scalar, Scalar], Scalar], *, reflected: bool = False
) -> Callable[["ValueOperators", object], Scalar]:
    def method(self: "ValueOperators", other: object) -> Scalar:
        left, right = (other, self) if reflected else (self, other)
        outcome = operation(_operand(left), _operand(right))
        # A probability that underflows takes part as an mpf, but a ratio of two is a float again.
        plain = all(isinstance(getattr(each, "value", each), float | int) for each in (left, right))
        if plain and hasattr(outcome, "_mpf_"):
            in_range = not outcome or sys.float_info.min <= abs(outcome) <= sys.float_info.max
            return float(outcome) if in_range else outcome
        return outcome

    return method


def _comparison(
    operation: Callable[[Scalar, Scalar], bool],
) -> Callable[["ValueOperators", object], bool]:
    return lambda self, other: operation(_operand(self), _operand(other))


class ValueOperators:
    """The outcome is a plain number or formula: limits and kinds are not carried through."""

    value: Scalar

    def _operand(self) -> Scalar:
        return self.value

    __add__, __radd__ = _binary(operator.add), _binary(operator.add, reflected=True)
    __sub__, __rsub__ = _binary(operator.sub), _binary(operator.sub, reflected=True)
    __mul__, __rmul__ = _binary(operator.mul), _binary(operator.mul, reflected=True)
    __pow__, __rpow__ = _binary(operator.pow), _binary(operator.pow, reflected=True)
    __truediv__ = _binary(operator.truediv)
    __rtruediv__ = _binary(operator.truediv, reflected=True)
    __floordiv__ = _binary(operator.floordiv)
    __rfloordiv__ = _binary(operator.floordiv, reflected=True)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __eq__(self, other: object) -> bool:
        return self._operand() == _operand(other)

    def __hash__(self) -> int:
        return hash(self._operand())

    def __neg__(self) -> Scalar:
        return -self._operand()

    def __abs__(self) -> Scalar:
        return abs(self._operand())

    def __round__(self, places: int | None = None) -> Scalar:
        return round(self.value, places)

    def __float__(self) -> float:
        return float(self.value)
