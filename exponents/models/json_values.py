"""Labels, parameters and a fit's fields as JSON values, without loss.

Whatever JSON lacks is an object with one key, which names its type. Reading builds values from
these tables alone: no text is evaluated, and nothing that a file names is imported.
"""

import datetime
import functools
import math
import sys
import uuid
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.models.parameters import Numbers
from exponents.models.rounding import EPSILON

if TYPE_CHECKING:
    import sympy

_FUNCTIONS = "Abs Max Min acos acosh asin asinh atan atanh cos cosh erf exp log sin sinh tan tanh"
#: The name in a file of each SymPy operation and constant, and its name in SymPy.
_OPERATIONS = {"sum": "Add", "product": "Mul", "power": "Pow"} | {
    name.lower(): name for name in _FUNCTIONS.split()
}
_CONSTANTS = {"pi": "pi", "e": "E", "golden ratio": "GoldenRatio"}
# SymPy works a power of a number out at once, which takes forever for a large enough exponent.
_LARGEST_POWER_BITS = 10**6


class Codec(NamedTuple):
    """How the values of one type are written and read."""

    kind: type
    write: Callable[[Any], object]
    read: Callable[[Any], object]


def encode(value: object) -> object:
    """A label, or a field of a fit, as a JSON value."""
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, list):
        return list(map(encode, value))
    if "sympy" in sys.modules and isinstance(value, sys.modules["sympy"].Expr):
        return {"formula": _write_formula(value)}
    for tag, codec in _codecs().items():
        if isinstance(value, codec.kind):
            return {tag: codec.write(value)}
    raise TypeError(
        f"{value!r}, of type {type(value).__name__}, cannot be written as JSON; label nodes and "
        "states with text, numbers, dates or tuples of them"
    )


def decode(value: object) -> Any:
    """The inverse of `encode`."""
    if isinstance(value, list):
        return list(map(decode, value))
    if not isinstance(value, dict):
        return value
    [(tag, content)] = value.items()
    if tag == "formula":
        return _read_formula(content)
    if tag not in _codecs():
        raise ValueError(f"it holds a value of the unknown type {tag!r}")
    return _codecs()[tag].read(content)


def encode_numbers(numbers: Numbers) -> list[object]:
    """Each parameter as it was given: a float of some width, a fraction or a formula."""
    floats, epsilons = numbers.floats.tolist(), numbers.epsilons
    if (epsilons == EPSILON).all():
        return floats
    written: list[object] = []
    for number, exact, epsilon in zip(floats, numbers.exact(), epsilons.tolist(), strict=True):
        if epsilon >= EPSILON:
            narrow = "float32" if epsilon == np.finfo(np.float32).eps else "float16"
            written.append(number if epsilon == EPSILON else {narrow: number})
        else:
            written.append(encode(exact))
    return written


@functools.cache
def _codecs() -> dict[str, Codec]:
    """A subclass stands before its base."""
    import pandas as pd

    def in_zone(parts: list[str]) -> pd.Timestamp:
        moment, zone = pd.Timestamp(parts[0]), parts[1]
        return moment if zone is None else moment.tz_convert(zone)

    return {
        "float": Codec(float, repr, float),
        "float32": Codec(np.float32, float, np.float32),
        "float16": Codec(np.float16, float, np.float16),
        "fraction": Codec(Fraction, _write_fraction, _read_fraction),
        "decimal": Codec(Decimal, str, Decimal),
        "complex": Codec(complex, repr, complex),
        "bytes": Codec(bytes, bytes.hex, bytes.fromhex),
        "uuid": Codec(uuid.UUID, str, uuid.UUID),
        "tuple": Codec(tuple, lambda x: encode(list(x)), lambda x: tuple(decode(x))),
        "set": Codec(
            frozenset, lambda x: encode(sorted(x, key=repr)), lambda x: frozenset(decode(x))
        ),
        "dict": Codec(
            dict, lambda x: encode(list(map(list, x.items()))), lambda x: dict(decode(x))
        ),
        "array": Codec(np.ndarray, _write_array, _read_array),
        "interval": Codec(
            pd.Interval,
            lambda x: encode([x.left, x.right, x.closed]),
            lambda x: pd.Interval(*decode(x)),
        ),
        "period": Codec(pd.Period, lambda x: [str(x), x.freqstr], lambda x: pd.Period(*x)),
        "timestamp": Codec(
            pd.Timestamp, lambda x: [x.isoformat(), getattr(x.tz, "key", None)], in_zone
        ),
        "duration": Codec(pd.Timedelta, pd.Timedelta.isoformat, pd.Timedelta),
        "datetime64": Codec(np.datetime64, str, np.datetime64),
        "datetime": _in_iso_format(datetime.datetime),
        "date": _in_iso_format(datetime.date),
        "time": _in_iso_format(datetime.time),
        "timedelta": Codec(
            datetime.timedelta,
            lambda x: [x.days, x.seconds, x.microseconds],
            lambda x: datetime.timedelta(*x),
        ),
    }


def _in_iso_format(kind: type[datetime.date] | type[datetime.time]) -> Codec:
    return Codec(kind, kind.isoformat, kind.fromisoformat)


def _write_fraction(value: Fraction) -> str:
    # Through Decimal, since Python refuses to print an integer of more than 4,300 digits.
    return "/".join(format(Decimal(part), "f") for part in value.as_integer_ratio())


def _read_fraction(text: str) -> Fraction:
    numerator, denominator = text.split("/")
    if not (numerator.removeprefix("-") + denominator).isdecimal():
        raise ValueError(f"{text!r} is not a fraction")
    return Fraction(int(Decimal(numerator)), int(Decimal(denominator)))


def _write_array(array: Array) -> dict[str, object]:
    values = encode(array.ravel().tolist())
    return {"type": array.dtype.name, "shape": list(array.shape), "values": values}


def _read_array(content: Mapping[str, Any]) -> Array:
    if np.dtype(content["type"]).kind not in "biuf":
        raise ValueError(f"it holds an array of the unknown type {content['type']!r}")
    return np.array(decode(content["values"]), content["type"]).reshape(content["shape"])


def _write_formula(formula: "sympy.Expr") -> list[object]:
    """A list: the name of an operation, and then its arguments."""
    import sympy

    if formula.is_Rational:
        return ["fraction", _write_fraction(Fraction(formula.p, formula.q))]
    if type(formula) is sympy.Symbol:
        return ["symbol", formula.name, _assumptions(formula)]
    if type(formula) is sympy.Dummy:
        return ["dummy", formula.name, _assumptions(formula), formula.dummy_index]
    for name, constant in _CONSTANTS.items():
        if formula is getattr(sympy, constant):
            return [name]
    for name, operation in _OPERATIONS.items():
        if formula.func is getattr(sympy, operation):
            return [name, *map(_write_formula, formula.args)]
    raise TypeError(f"the formula {formula} cannot be written as JSON, which has no {formula.func}")


def _assumptions(symbol: "sympy.Symbol") -> dict[str, bool]:
    return dict(sorted(symbol.assumptions0.items()))


def _read_formula(content: list[Any]) -> "sympy.Expr":
    import sympy

    name, *parts = content
    if name == "fraction":
        return sympy.Rational(*_read_fraction(*parts).as_integer_ratio())
    if name == "symbol":
        return sympy.Symbol(parts[0], **parts[1])
    if name == "dummy":
        return sympy.Dummy(parts[0], dummy_index=parts[2], **parts[1])
    if name in _CONSTANTS:
        return getattr(sympy, _CONSTANTS[name])
    if name not in _OPERATIONS:
        raise ValueError(f"it holds a formula with the unknown operation {name!r}")
    arguments = list(map(_read_formula, parts))
    if name == "power" and arguments[1].is_Rational:
        numbers = arguments[0].atoms(sympy.Rational)
        bits = max((max(abs(x.p), x.q).bit_length() for x in numbers), default=0)
        if bits * abs(arguments[1]) > _LARGEST_POWER_BITS:
            raise ValueError("it holds a power that is too large to work out")
    return getattr(sympy, _OPERATIONS[name])(*arguments)
