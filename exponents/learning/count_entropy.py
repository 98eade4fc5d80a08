"""``k log k`` in integers, so that rounding never splits a tie between empirical informations."""

import functools
import math

import numpy as np

from exponents.formulas.arithmetic import Array

#: Past this many samples the table is too large and too coarse.
MOST_TABULATED = 2**20


def entropy_table(n: int) -> tuple[Array, float]:
    """``table, scale`` with ``table[k] / scale = k log k`` for ``k`` from 0 to ``n``.

    Only the logarithms of primes are rounded. They are independent over the rationals, so two
    sums of entries that are equal in truth are equal as integers.

    Examples
    --------
    >>> table, scale = entropy_table(6)
    >>> bool(table[6] == 3 * table[2] + 2 * table[3])
    True
    """
    table, scale = _table(max(1024, 1 << (n - 1).bit_length()))
    return table[: n + 1], scale


@functools.cache
def _table(most: int) -> tuple[Array, float]:
    scale = 2.0**60 / (most * math.log(most))
    logs, rest = np.zeros(most + 1, dtype=np.int64), np.maximum(np.arange(most + 1), 1)
    for prime in range(2, math.isqrt(most) + 1):
        power = prime if rest[prime] > 1 else most + 1
        while power <= most:
            logs[power::power] += round(math.log(prime) * scale)
            rest[power::power] //= prime
            power *= prime
    # What is left of each number is 1 or one large prime.
    logs += np.rint(np.log(rest) * scale).astype(np.int64)
    return np.arange(most + 1) * logs, scale
