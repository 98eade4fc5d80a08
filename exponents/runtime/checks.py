"""Size limits, and checks of the arguments that many calls share."""

import math
import numbers
from collections.abc import Collection
from typing import Any

MAX_NODES = 10**7
MAX_STATES = 1000
MAX_TABLE_CELLS = 2**24
MAX_DENSE_NODES = 20_000
MAX_DIGITS = 5000


class SolverError(RuntimeError):
    """A numerical method could not reach an answer that it can vouch for."""


def whole_number(value: Any, name: str, least: int = 1, most: float = math.inf) -> int:
    """``value`` as an int from ``least`` to ``most``; a whole float such as 1e6 passes."""
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (real and least <= value <= most and value != math.inf and value == int(value)):
        allowed = f"of at least {least:,}" if most == math.inf else f"from {least:,} to {most:,}"
        raise ValueError(f"{name} must be a whole number {allowed}, not {value!r}")
    return int(value)


def real_number(value: Any, name: str, above: float = -math.inf, below: float = math.inf) -> float:
    """``value`` as a float strictly between ``above`` and ``below``."""
    if not (isinstance(value, numbers.Real) and above < float(value) < below):
        raise ValueError(f"{name} must be a number in ({above:g}, {below:g}), not {value!r}")
    return float(value)


def one_of(value: Any, name: str, choices: Collection[str]) -> str:
    """``value``, if it is among ``choices``."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def within_limit(size: int, limit: int, what: str) -> None:
    """Refuse a job of ``size`` units of ``what`` that is past ``limit``."""
    if size > limit:
        shown = f"{size:,}" if size < 10**15 else f"about 1e{int(math.log10(size))}"
        raise ValueError(f"too many {what}: {shown}, where the limit is {limit:,}")
