"""Discrete data as planes of bits, where counting two states together is AND and popcount."""

import numpy as np

from exponents.data.pieces import pieces
from exponents.formulas.arithmetic import Array
from exponents.learning.bit_instructions import BLOCK, PANEL, count_panel
from exponents.learning.bit_instructions import popcount as popcount
from exponents.runtime.kernels import kernel

# The marks of this many cells stay in the cache until they are packed.
_CACHED_CELLS = 2**18


def pack_states(columns: Array, sizes: Array) -> Array:
    """One row of 64-bit words for each state of each column, marking the samples that have it."""
    starts, samples = np.cumsum(sizes) - sizes, columns.shape[1]
    planes = np.zeros((sizes.sum(), (samples + 63) // 64), np.uint64)
    filled = planes.view(np.uint8)[:, : (samples + 7) // 8]
    for some in pieces(len(columns), samples, _CACHED_CELLS):
        least = sizes[some].min()
        for state in range(sizes[some].max()):
            held = some if state < least else some.start + np.flatnonzero(sizes[some] > state)
            filled[starts[held] + state] = np.packbits(columns[held] == state, 1, "little")
    return planes


@kernel
def as_panels(halves: Array, chosen: Array) -> Array:
    """Interleave the ``chosen`` planes, given as 32-bit words: ``[panel, word, plane]``."""
    panels = np.zeros(((len(chosen) + PANEL - 1) // PANEL, halves.shape[1], PANEL), np.uint32)
    for place in range(len(chosen)):
        source, target = halves[chosen[place]], panels[place // PANEL, :, place % PANEL]
        for word in range(len(source)):
            target[word] = source[word]
    return panels


@kernel
def count_block(halves: Array, chosen: Array, top: int, panels: Array, counts: Array) -> None:
    """Count the bits that `BLOCK` planes, from ``chosen[top]`` on, share with the panels'."""
    for panel in range(len(panels)):
        count_panel(halves, chosen, top, panels, panel, counts)


def overlaps(first: Array, second: Array) -> Array:
    """The number of bits that each plane of ``first`` shares with each plane of ``second``."""
    panels = as_panels(np.ascontiguousarray(second).view(np.uint32), np.arange(len(second)))
    halves, chosen = np.ascontiguousarray(first).view(np.uint32), np.arange(len(first))
    counts = np.empty((len(first) + BLOCK, PANEL * len(panels)), np.int32)
    for top in range(0, len(first), BLOCK):
        count_block(halves, chosen, top, panels, counts[top:])
    return counts[: len(first), : len(second)]
