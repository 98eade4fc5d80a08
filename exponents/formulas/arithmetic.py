"""Floats, many digits and symbols behind one namespace.

A formula takes a namespace ``xp`` and calls ``xp.log``, ``xp.sqrt`` and so on. NumPy itself is
the float namespace, in Numba too. `precise` and `symbols` give the others; their functions take
scalars and object arrays alike.
"""

import functools
import threading
from collections.abc import Callable
from fractions import Fraction
from types import ModuleType
from typing import TYPE_CHECKING, TypeAlias, Union

import numpy as np

if TYPE_CHECKING:
    import mpmath
    import sympy

#: An array of floats or integers, or an object array of many-digit numbers or expressions.
Array: TypeAlias = np.ndarray
#: One number of any arithmetic. The names are quoted since SymPy takes long to import.
Scalar: TypeAlias = Union[float, "mpmath.mpf", "sympy.Expr"]

# With this many digits, the rounding error of a difference of order-one terms is below the
# smallest float, so the float nearest to the result is right even where it is zero.
BEYOND_FLOATS = 360


class Arithmetic:
    """Elementwise functions on object arrays. ``number`` takes in a Fraction or an expression."""

    def __init__(
        self,
        library: "mpmath.MPContext | ModuleType",
        number: Callable[[object], Scalar],
        log1p: Callable[[Scalar], Scalar],
        expm1: Callable[[Scalar], Scalar],
    ) -> None:
        self.library = library
        self.number = np.frompyfunc(number, 1, 1)
        self.log1p = np.frompyfunc(log1p, 1, 1)
        self.expm1 = np.frompyfunc(expm1, 1, 1)
        self.log = np.frompyfunc(library.log, 1, 1)
        self.exp = np.frompyfunc(library.exp, 1, 1)
        self.sqrt = np.frompyfunc(library.sqrt, 1, 1)
        self.tanh = np.frompyfunc(library.tanh, 1, 1)


#: The module ``numpy``, or an `Arithmetic`.
Namespace: TypeAlias = ModuleType | Arithmetic


def precise(digits: int) -> Arithmetic:
    """mpmath numbers of ``digits`` digits, in a context of their own: the global one is untouched.

    The context is the attribute ``library``.
    """
    # mpmath's functions raise their context's precision while they run, so threads share none.
    return _precise(digits, threading.get_ident())


@functools.lru_cache(maxsize=64)
def _precise(digits: int, thread: int) -> Arithmetic:
    import mpmath

    context = mpmath.MPContext()
    context.dps = digits

    def number(value: object) -> Scalar:
        if isinstance(value, Fraction):
            return context.mpf(value.numerator) / value.denominator
        return context.mpf(value.evalf(digits + 5) if hasattr(value, "evalf") else value)

    return Arithmetic(context, number, context.log1p, context.expm1)


@functools.cache
def symbols() -> Arithmetic:
    """SymPy expressions, with rationals kept exact."""
    import sympy

    return Arithmetic(
        sympy,
        number=lambda x: sympy.sympify(x, strict=True),
        log1p=lambda x: sympy.log(1 + x),
        expm1=lambda x: sympy.exp(x) - 1,
    )


def public_mpf(value: "mpmath.mpf") -> "mpmath.mpf":
    """A number of a private context as an ordinary ``mpmath.mpf``, with all its digits."""
    import mpmath

    return mpmath.mp.make_mpf(value._mpf_)
