"""What the solvers are asked, and what they find out, about one crossover."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from exponents.formulas.arithmetic import Array, Scalar

#: The digits that a float result must have right: one more than is promised.
FLOAT_DIGITS = 10
#: Below this, the squares inside a formula may have underflowed.
RELIABLE_FLOATS = 1e-100
#: The default of `Effort.starts`.
FULL_SEARCH = 64
# Two optima are one if their entries, and the roots of a table's, are within these shares of the
# root of the rate.
_SAME_ENTRY, _SAME_ROOT = 1e-3, 0.05


class Effort(NamedTuple):
    """How hard to work on a crossover."""

    digits: int = FLOAT_DIGITS
    #: A rate proven to lie above this is of no further interest.
    ceiling: float = math.inf
    #: The size of the global search where the convexity certificate fails: `FULL_SEARCH` for
    #: all of it, less for that share of its bounded effort, and 0 for the convex bound alone.
    starts: int = FULL_SEARCH
    #: Whether every local optimum is wanted, rather than a proof that the best one is global.
    explore: bool = False
    #: Whether only `Solution.beyond` is wanted, the bound for the pairs further out. It is then
    #: the least ``D + max(I_e - I_f, 0)``, which is the rate itself if the multiplier is below 1.
    outward: bool = False
    #: Whether branch and bound may follow the search for local optima, to prove the best global.
    prove: bool = True


@dataclass(frozen=True, eq=False)
class Optimum:
    """A feasible distribution, locally the closest."""

    rate: Scalar
    multiplier: Scalar
    #: The distribution, or for a large one a function that builds it.
    source: Array | Callable[[], Array]

    @cached_property
    def joint(self) -> Array:
        """The table or covariance, with the axes ``(i, j, k[, l])``."""
        return self.source() if callable(self.source) else self.source


@dataclass(frozen=True)
class Solution:
    """Proven limits on a rate, equal where it is certified, and the optima found, best first."""

    low: Scalar
    high: Scalar = math.inf
    optima: tuple[Optimum, ...] = ()
    #: In a tree, a bound on the rate of every pair further from the edge, if that is not ``low``.
    outward: Scalar | None = None

    @classmethod
    def between(cls, low: Scalar, optima: list[Optimum], digits: int) -> "Solution":
        """Certified if the best optimum meets the bound ``low`` to that many digits."""
        ranked = distinct_optima(optima)
        high = ranked[0].rate if ranked else math.inf
        return cls(high if meets(low, high, digits) else low, high, ranked)

    @property
    def beyond(self) -> float:
        return float(self.low if self.outward is None else self.outward)


def meets(low: Scalar, high: Scalar, digits: int) -> bool:
    """Whether ``low`` falls short of ``high`` by less than its last digit."""
    return bool(low >= high) or (high < math.inf and within_digits(high - low, high, digits))


def within_digits(error: Scalar, value: Scalar, digits: int) -> bool:
    """Whether ``error`` leaves that many digits of ``value`` intact."""
    if isinstance(error, float) and digits > 15:
        return False
    return bool(error * 10**digits <= value)


def distinct_optima(optima: list[Optimum]) -> tuple[Optimum, ...]:
    """The optima by rate, without those that several starts reached."""
    kept: list[Optimum] = []
    for optimum in sorted(optima, key=lambda optimum: optimum.rate):
        if all(_differ(optimum, other) for other in kept):
            kept.append(optimum)
    return tuple(kept)


def _differ(first: Optimum, second: Optimum) -> bool:
    """Whether two optima are further apart than a small share of their way from the model."""
    way, one, other = min(1, first.rate) ** 0.5, first.joint, second.joint
    if abs(one - other).max() > _SAME_ENTRY * way:
        return True
    # Tables may differ in rare cells alone, which Hellinger's distance shows.
    return one.ndim > 2 and bool(abs(abs(one) ** 0.5 - abs(other) ** 0.5).max() > _SAME_ROOT * way)
