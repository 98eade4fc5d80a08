"""Cut long loops into pieces, so that Ctrl-C is heard between them."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from exponents.formulas.arithmetic import Array

Outcome = TypeVar("Outcome")

#: About a twentieth of a second of compiled steps.
STEPS_AT_ONCE = 2**25
_PAGE_BYTES = 4096
# Sorting or factorising fewer cells than this takes well under a second.
_PROMPT_CELLS = 2**20


def pieces(count: int, cost: float, budget: float = STEPS_AT_ONCE) -> Iterator[slice]:
    """Slices that cover ``count`` items of ``cost`` each, none far above ``budget`` in all."""
    step = max(1, int(budget / max(cost, 1)))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def awaited(
    function: Callable[..., Outcome], array: Array, *rest: object, **options: object
) -> Outcome:
    """A call that cannot be cut, such as a sort. If ``array`` is large, it runs on another thread.

    Ctrl-C then ends the wait. The call runs on, so it must write to nothing that outlives the wait.
    """
    if array.size < _PROMPT_CELLS:
        return function(array, *rest, **options)
    worker = ThreadPoolExecutor(1)
    try:
        return worker.submit(function, array, *rest, **options).result()
    finally:
        worker.shutdown(wait=False)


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
