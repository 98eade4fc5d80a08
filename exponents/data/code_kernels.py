"""Compiled loops that turn a block of small whole numbers into state codes."""

from collections.abc import Hashable

import numpy as np

from exponents.data.pieces import mapped_empty, pieces
from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import inlined, kernel

#: Whole numbers from ``-REACH`` to ``REACH`` count as small.
REACH = 63
_GAP = -REACH - 1
_BEYOND = REACH + 1
# A block that does not fit is given up after this many cells.
_STRIDE = 4096
# Bytes are transposed in squares of this side, and narrowed this many at a time: both stay in
# the cache.
_SIDE, _CACHED_BYTES = 256, 2**19


def small_codes(block: Array) -> tuple[Array, list[tuple[Hashable, ...]]] | None:
    """Codes (a row for each column of ``block``) and labels, if all its numbers are small."""
    if (columns := _as_bytes(block)) is None:
        return None
    sets = np.zeros((len(columns), 16), np.uint8)
    for some in pieces(*columns.shape):
        _recode(columns[some], sets[some])
    seen, kind = sets.view("V16").ravel().tolist(), bool if block.dtype == bool else int
    alphabets = {bits: tuple(map(kind, _numbers_in(bits))) for bits in set(seen)}
    return columns, [alphabets[bits] for bits in seen]


def _numbers_in(bits: bytes) -> list[int]:
    marks = np.unpackbits(np.frombuffer(bits, np.uint8), bitorder="little")
    return (marks.nonzero()[0] - REACH).tolist()


def _as_bytes(block: Array) -> Array | None:
    """The transpose of ``block`` with one byte a cell, or None if some number is not small."""
    rows, width = block.shape
    columns = mapped_empty((width, rows), np.int8)
    if abs(block.strides[0]) <= abs(block.strides[1]):
        fits = (_narrowed(block.T[some], columns[some]) for some in pieces(width, rows))
        return columns if all(fits) else None
    height = min(rows, _SIDE * max(1, _CACHED_BYTES // (_SIDE * width)))
    for across in pieces(width, height):
        scratch = np.empty((height, across.stop - across.start), np.int8)
        for down in pieces(rows, 1, height):
            small = scratch[: down.stop - down.start]
            if not _narrowed(block[down, across], small):
                return None
            _transpose(small.view(np.uint8), columns[across].view(np.uint8), down.start)
    return columns


def _narrowed(part: Array, small: Array) -> bool:
    values = (part.view(np.int8) if part.dtype == bool else part).ravel()
    values.flags.writeable = False  # Frames give such views, and one compiled loop serves both.
    return _narrow(values, small.ravel())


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
def _transpose(small: Array, columns: Array, offset: int) -> None:
    """Write the columns of ``small`` into the rows of ``columns``, from ``offset`` on.

    Eight rows are first joined into 64-bit words, which vectorises and leaves an eighth of the
    moves.
    """
    rows, width = small.shape
    words, whole = np.empty((_SIDE // 8, _SIDE), np.uint64), rows - rows % 8
    for left in range(0, width, _SIDE):
        span = min(_SIDE, width - left)
        for top in range(0, whole, _SIDE):
            groups = min(_SIDE, whole - top) // 8
            for group in range(groups):
                for column in range(span):
                    word = np.uint64(0)
                    for byte in range(8):
                        cell = small[np.uint64(top + 8 * group + byte), np.uint64(left + column)]
                        word |= np.uint64(cell) << np.uint64(8 * byte)
                    words[group, column] = word
            for column in range(span):
                start = offset + top
                target = columns[left + column, start : start + 8 * groups].view(np.uint64)
                for group in range(groups):
                    target[group] = words[group, column]
    for column in range(width):
        for row in range(whole, rows):
            columns[column, offset + row] = small[row, column]


@inlined
def _mark(bits: Array, value: int | np.int8) -> None:
    bits[(value + REACH) >> 3] |= np.uint8(1) << np.uint8((value + REACH) & 7)


@kernel
def _recode(columns: Array, sets: Array) -> None:
    """Replace numbers by their ranks, and mark each column's numbers in a set of 128 bits."""
    ranks = np.empty(columns.shape[1], np.int8)
    for index in range(len(columns)):
        column, value = columns[index], np.int8(_GAP)
        in_any, in_all = np.int8(0), np.int8(-1)
        for i in range(len(column)):
            in_any, in_all = np.int8(in_any | column[i]), np.int8(in_all & column[i])
        if in_any == 1 and in_all == 0:  # Zeros and ones are their own ranks.
            _mark(sets[index], 0)
            _mark(sets[index], 1)
            continue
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
            _mark(sets[index], value)
        for i in range(len(column)):
            column[i] = ranks[i]
