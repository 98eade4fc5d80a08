"""Compiled loops that turn a block of small whole numbers into state codes."""

from collections.abc import Hashable

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import kernel

#: Whole numbers from ``-REACH`` to ``REACH`` count as small.
REACH = 63
_GAP = -REACH - 1
_BEYOND = REACH + 1
_STRIDE = 4096


def small_codes(block: Array) -> tuple[Array, list[tuple[Hashable, ...]]] | None:
    """Codes (a row for each column of ``block``) and labels, if all its numbers are small."""
    if not (block.flags.c_contiguous or block.flags.f_contiguous):
        block = block.copy(order="K")
    small = np.empty_like(block, dtype=np.int8)
    values, kind = block.ravel("K"), bool if block.dtype == bool else int
    values.flags.writeable = False  # Frames give such views, and one compiled loop serves both.
    if not _narrow(values.view(np.int8) if kind is bool else values, small.ravel("K")):
        return None
    columns = small.T if small.flags.f_contiguous else _transpose(small)
    seen = _recode(columns).view("V16").ravel().tolist()
    alphabets = {bits: tuple(map(kind, _numbers_in(bits))) for bits in set(seen)}
    return columns, [alphabets[bits] for bits in seen]


def _numbers_in(bits: bytes) -> list[int]:
    marks = np.unpackbits(np.frombuffer(bits, np.uint8), bitorder="little")
    return (marks.nonzero()[0] - REACH).tolist()


@kernel
def _narrow(values: Array, small: Array) -> bool:
    for start in range(0, len(values), _STRIDE):
        source, target = values[start : start + _STRIDE], small[start : start + _STRIDE]
        fits = True
        for i in range(len(source)):
            value = source[i]
            whole = np.int8(value if (value >= -REACH) & (value <= REACH) else 0)
            fits &= (whole == value) | (value != value)
            target[i] = whole if value == value else _GAP
        if not fits:
            return False
    return True


@kernel
def _transpose(small: Array) -> Array:
    rows, width = small.shape
    columns = np.empty((width, rows), np.int8)
    for left in range(0, width, 64):
        for top in range(0, rows, 256):
            for column in range(left, min(left + 64, width)):
                source, target = small[top : top + 256, column], columns[column, top : top + 256]
                for i in range(len(target)):
                    target[i] = source[i]
    return columns


@kernel
def _recode(columns: Array) -> Array:
    """Replace numbers by their ranks, and give each column's numbers as a set of 128 bits."""
    seen, ranks = np.zeros((len(columns), 16), np.uint8), np.empty(columns.shape[1], np.int8)
    for index in range(len(columns)):
        column, value = columns[index], np.int8(_GAP)
        for i in range(len(column)):
            ranks[i] = -1
        # One vectorised sweep for each number beats one look-up for each cell.
        while True:
            following = np.int8(_BEYOND)
            for i in range(len(column)):
                above = column[i] > value
                ranks[i] += above
                following = min(following, column[i] if above else np.int8(_BEYOND))
            if following == _BEYOND:
                break
            value = following
            seen[index, (value + REACH) >> 3] |= np.uint8(1) << np.uint8((value + REACH) & 7)
        for i in range(len(column)):
            column[i] = ranks[i]
    return seen
