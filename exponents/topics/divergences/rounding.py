"""Values that carry their rounding error, and are computed again until it is small.

Every exact route gives a `Rounded`, in any arithmetic. `settled` tries floats, then the float
methods that avoid underflow or cancellation, and then more digits.
"""

import math
import sys
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from exponents.formulas.arithmetic import BEYOND_FLOATS, Namespace, Scalar, public_mpf, symbols
from exponents.formulas.precision import precisions, roundoff
from exponents.runtime.checks import SolverError

if TYPE_CHECKING:
    import sympy

#: Below this, a float may have lost digits to underflow.
NEAR_UNDERFLOW = 1e-280
#: Python operations on many-digit numbers that take a few seconds.
AFFORDABLE_WORK = 3e5
# So little work can afford the digits that resolve a product of several parameters like 1e-200.
_SLIGHT_WORK, _MOST_DIGITS = 2000, 1920
# The relative error aimed at, and the greatest with which a value is still called exact.
_TARGET_ERROR, _EXACT_ERROR = 1e-11, 1e-9


def rounding(xp: Namespace = np) -> Scalar:
    """The relative error of a number that has been through a few operations."""
    return 4 * roundoff(xp)


class Rounded(NamedTuple):
    """A value, and about how much rounding can have changed it."""

    value: Scalar
    error: Scalar = 0.0
    #: For a maximum, where it is attained.
    argument: float = math.nan

    @property
    def relative_error(self) -> float:
        if self.error == 0 and self.value == self.value:
            return 0.0
        if not (0 < abs(self.value) < math.inf and self.error < math.inf):
            return math.inf
        return float(self.error / abs(self.value))

    @property
    def exact(self) -> bool:
        return self.relative_error <= _EXACT_ERROR


#: What an arithmetic gives when it cannot hold the models.
LOST = Rounded(math.nan, math.inf)

Evaluation: TypeAlias = Callable[[Namespace], Rounded]
#: Another method in floats; it gives `LOST` where it does not apply.
Alternative: TypeAlias = Callable[[], Rounded]


def settled(
    evaluate: Evaluation,
    work: float,
    alternatives: Iterable[Alternative] = (),
    *,
    insist: bool = False,
) -> Rounded:
    """A value to full relative precision, unless the ``work`` for more digits is too great.

    With ``insist``, a value that is not exact gets more digits whatever the work. The value is a
    float, or an ``mpmath.mpf`` if it lies outside the range of floats.
    """
    best = attempt(evaluate, np)
    with np.errstate(all="ignore"):
        for alternative in alternatives:
            if best.relative_error > _TARGET_ERROR:
                best = min(best, alternative(), key=_inaccuracy)
    affordable = work <= AFFORDABLE_WORK or (insist and not best.exact)
    if best.relative_error > _TARGET_ERROR and affordable:
        best = _with_more_digits(evaluate, _MOST_DIGITS if work <= _SLIGHT_WORK else BEYOND_FLOATS)
    if not best.error < math.inf or best.value != best.value:
        raise SolverError("the models are too near singular for floats, and too large for more")
    return Rounded(plain(max(best.value, 0.0)), plain(best.error), best.argument)


def _inaccuracy(rounded: Rounded) -> tuple[float, Scalar]:
    return min(rounded.relative_error, 1), rounded.error if rounded.error < math.inf else math.inf


def attempt(evaluate: Evaluation, xp: Namespace) -> Rounded:
    """``evaluate(xp)``, or `LOST` if a number left the range or the resolution of ``xp``."""
    try:
        with np.errstate(all="ignore"):
            return evaluate(xp)
    except (FloatingPointError, ZeroDivisionError):
        return LOST


def _with_more_digits(evaluate: Evaluation, most_digits: int) -> Rounded:
    for xp in precisions(last=most_digits, floats=False):
        fine = attempt(evaluate, xp)
        if fine.relative_error <= _TARGET_ERROR:
            return fine
    # What hundreds of digits cannot tell from 0 is 0.
    vanishes = abs(fine.value) <= 100 * fine.error < sys.float_info.min
    return Rounded(0.0, 0.0, fine.argument) if vanishes else fine


def plain(value: Scalar) -> Scalar:
    """A float, or an ordinary ``mpmath.mpf`` where the float would be a false 0 or infinity."""
    in_range = sys.float_info.min <= value <= sys.float_info.max or value in (0, math.inf)
    return float(value) if in_range or isinstance(value, float) else public_mpf(value)


def as_number(fraction: Fraction, xp: Namespace) -> Scalar:
    return float(fraction) if xp is np else xp.number(fraction)


def as_formula(evaluate: Evaluation) -> Rounded:
    """The value in symbols, with its logarithms collected."""
    return Rounded(_collected(evaluate(symbols()).value))


def _collected(formula: "sympy.Expr") -> "sympy.Expr":
    import sympy

    formula = sympy.sympify(formula)
    if not formula.has(sympy.log):
        return sympy.factor(formula)
    formula = formula.replace(sympy.log, lambda x: sympy.log(sympy.factor(x)))
    terms = sympy.collect(formula, formula.atoms(sympy.log), evaluate=False)
    return sympy.Add(*(sympy.factor(weight) * term for term, weight in terms.items()))


def is_symbolic(xp: Namespace) -> bool:
    """Whether ``xp`` rounds nothing, so that there is no error to work out."""
    return xp is not np and not hasattr(xp.library, "eps")
