"""Cut long loops into pieces, so that Ctrl-C is heard between them."""

from collections.abc import Iterator

import numpy as np

from exponents.formulas.arithmetic import Array

#: About a twentieth of a second of compiled steps.
STEPS_AT_ONCE = 2**25
_PAGE_BYTES = 4096


def pieces(count: int, cost: float, budget: float = STEPS_AT_ONCE) -> Iterator[slice]:
    """Slices that cover ``count`` items of ``cost`` each, none far above ``budget`` in all."""
    step = max(1, int(budget / max(cost, 1)))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def mapped_empty(shape: tuple[int, ...], kind: type) -> Array:
    """Like ``np.empty``, with its memory mapped in pieces.

    A transposition writes to every page in its first step, which would take seconds.
    """
    array: Array = np.empty(shape, kind)
    if array.nbytes > STEPS_AT_ONCE:
        pages = array.reshape(-1)[:: _PAGE_BYTES // array.itemsize]
        for some in pieces(len(pages), _PAGE_BYTES):
            pages[some] = 0
    return array
