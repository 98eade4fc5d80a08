"""Cut long loops into pieces, so that Ctrl-C is heard between them."""

from collections.abc import Iterator

#: About a twentieth of a second of compiled steps.
STEPS_AT_ONCE = 2**25


def pieces(count: int, cost: float, budget: float = STEPS_AT_ONCE) -> Iterator[slice]:
    """Slices that cover ``count`` items of ``cost`` each, none far above ``budget`` in all."""
    step = max(1, int(budget / max(cost, 1)))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))
