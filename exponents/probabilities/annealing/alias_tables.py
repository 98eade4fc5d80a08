"""Walker's alias method: a cell of a table from one random word, whatever the table's size."""

import numpy as np

from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import inlined, kernel, small_job
from exponents.runtime.random_bits import fresh_seed, random_word

# A word's low bits pick a column of the table, and this many high bits choose within it.
_CHOICE_BITS = 42
_FEW_CELLS = 2**10


class AliasTable:
    """``columns`` has a row ``(threshold, alias)`` for each cell, and is padded to a power of 2."""

    def __init__(self, probabilities: Array) -> None:
        masses = np.zeros(1 << (len(probabilities) - 1).bit_length())
        masses[: len(probabilities)] = probabilities * (len(masses) / probabilities.sum())
        with small_job(len(masses) <= _FEW_CELLS):
            self.columns = _columns(masses, int(masses.argmax()))

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        """Independent cells."""
        cells = np.empty(count, dtype=np.int32)
        _fill(self.columns, fresh_seed(rng), cells)
        return cells


@inlined
def aliased_cell(columns: Array, word: np.uint64) -> int:
    column = word & np.uint64(len(columns) - 1)
    own = np.int64(word >> np.uint64(64 - _CHOICE_BITS)) < columns[column, 0]
    return columns[column, 1] + own * (np.int64(column) - columns[column, 1])


@kernel
def _fill(columns: Array, seed: np.uint64, cells: Array) -> None:
    for place in range(len(cells)):
        cells[place] = aliased_cell(columns, random_word(seed, place))


@kernel
def _columns(masses: Array, likeliest: int) -> Array:
    """Fill up each column whose mass is below 1 from one whose mass is above."""
    size = len(masses)
    columns, waiting = np.empty((size, 2), np.int64), np.empty(size, np.int64)
    light, heavy = 0, size
    for cell in range(size):
        columns[cell, 0], columns[cell, 1] = 1 << _CHOICE_BITS if masses[cell] else 0, likeliest
        if masses[cell] < 1:
            waiting[light], light = cell, light + 1
        else:
            waiting[heavy - 1], heavy = cell, heavy - 1
    while light > 0 and heavy < size:
        cell, donor = waiting[light - 1], waiting[heavy]
        columns[cell, 0], columns[cell, 1] = int(masses[cell] * 2.0**_CHOICE_BITS), donor
        masses[donor] -= 1 - masses[cell]
        if masses[donor] < 1:
            waiting[light - 1], heavy = donor, heavy + 1
        else:
            light -= 1
    return columns
