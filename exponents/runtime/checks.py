"""Size limits, and checks of the arguments that many calls share."""

import contextlib
import itertools
import math
import numbers
import operator
from collections.abc import Collection, Iterable
from decimal import Decimal
from typing import SupportsIndex, TypeGuard, TypeVar

Item = TypeVar("Item")

MAX_NODES = 10**7
MAX_STATES = 1000
MAX_TABLE_CELLS = 2**24
MAX_DENSE_NODES = 20_000
MAX_DIGITS = 5000
_SURELY_FITS = 10**8
_LONGEST_QUOTE = 80


class SolverError(RuntimeError):
    """A numerical method could not reach an answer that it can vouch for."""


def whole_number(value: object, name: str, least: int = 1, most: float = math.inf) -> int:
    """``value`` as an int from ``least`` to ``most``. A whole float or a `SampleSize` passes."""
    whole = _as_int(value)
    if whole is None or not least <= whole <= most:
        allowed = f"of at least {least:,}" if most == math.inf else f"from {least:,} to {most:,}"
        raise ValueError(f"{name} must be a whole number {allowed}, not {_brief(value)}")
    return whole


def _as_int(value: object) -> int | None:
    if isinstance(value, bool):
        return None
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if isinstance(value, (int, SupportsIndex)):  # A protocol alone is slow to check.
            return operator.index(value)
        if _is_real(value) and int(value) == value:
            return int(value)
    return None


def _is_real(value: object) -> TypeGuard[float]:
    """Whether ``value`` is a real number of Python, NumPy, mpmath or SymPy."""
    if getattr(value, "is_number", False):
        return bool(getattr(value, "is_real", False))
    return isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool)


def real_number(
    value: object, name: str, above: float = -math.inf, below: float = math.inf
) -> float:
    """``value`` as a float strictly between ``above`` and ``below``. A `Result` passes."""
    number = getattr(value, "value", value)
    with contextlib.suppress(ValueError, OverflowError):
        if _is_real(number) and above < float(number) < below:
            return float(number)
    raise ValueError(f"{name} must be a number in ({above:g}, {below:g}), not {_brief(value)}")


def checked_digits(digits: object) -> int | None:
    """The ``digits`` option as a plain int, or None for floats."""
    return None if digits is None else whole_number(digits, "digits", 1, MAX_DIGITS)


def one_of(value: object, name: str, choices: Collection[str]) -> str:
    """``value``, if it is among ``choices``."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def listed(values: Iterable[Item], name: str, limit: int = MAX_NODES) -> list[Item]:
    """A user's iterable as a list. One that is too long, or endless, is refused at ``limit``."""
    try:
        items = iter(values)
    except TypeError:
        raise TypeError(f"{name} must be a list, not {_brief(values)}") from None
    try:
        expected = operator.length_hint(values)
    except OverflowError:
        expected = limit + 1
    found = [] if expected > limit else list(itertools.islice(items, limit + 1))
    if max(expected, len(found)) > limit:
        raise ValueError(f"too many entries in {name}: the limit is {limit:,}")
    return found


def within_memory(size: int, what: str) -> None:
    """Refuse, before it is made, a ``what`` of ``size`` bytes that this machine cannot hold."""
    if size < _SURELY_FITS:
        return
    import psutil

    if size > (memory := psutil.virtual_memory().total):
        raise ValueError(
            f"{what} would take {Decimal(int(size)) / 10**9:,.1f} GB, "
            f"where the limit is this machine's {memory / 1e9:,.1f} GB of memory"
        )


def within_limit(size: int, limit: int, what: str) -> None:
    """Refuse a job of ``size`` units of ``what`` that is past ``limit``."""
    if size > limit:
        shown = f"{size:,}" if size < 10**15 else f"about 1e{int(math.log10(size))}"
        raise ValueError(f"too many {what}: {shown}, where the limit is {limit:,}")


def _brief(value: object) -> str:
    """``repr(value)``, cut to fit in a message."""
    text = repr(value)
    return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."
