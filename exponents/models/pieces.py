"""Long loops over rows, cut into pieces between which Ctrl-C is heard."""

from collections.abc import Iterator

# A few hundredths of a second of compiled work, and temporary arrays of some tens of megabytes.
_CELLS_AT_ONCE = 2**22


def row_blocks(rows: int, cells_per_row: int) -> Iterator[slice]:
    """Consecutive slices that cover ``rows`` rows."""
    step = max(1, _CELLS_AT_ONCE // max(cells_per_row, 1))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))
