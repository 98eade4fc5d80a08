"""Discrete data as planes of bits, where counting two states together is AND and popcount."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from exponents.data.pieces import pieces
from exponents.formulas.arithmetic import Array
from exponents.runtime.kernels import kernel

#: One step of counting takes this many planes against a panel of `PANEL` others.
BLOCK = 8
PANEL = 16
# The marks of this many cells stay in the cache until they are packed.
_CACHED_CELLS = 2**18


def popcount(word: np.uint64) -> int:
    """The number of set bits in a 64-bit word. In a kernel it is one instruction."""
    return int(word).bit_count()


@intrinsic
def _count_instruction(typing: Any, word: types.Type) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


overload(popcount, strict=False)(lambda word: lambda word: _count_instruction(word))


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
        _count_panel(halves, chosen, top, panels, panel, counts)


def _count_panel(
    halves: Array, chosen: Array, top: int, panels: Array, panel: int, counts: Array
) -> None:
    """`count_block` for one panel. In a kernel, `_count_with_vectors` stands for it."""
    planes = halves[chosen.take(range(top, top + BLOCK), mode="clip")]
    shared = np.bitwise_count(planes[:, :, None] & panels[panel])
    counts[:BLOCK, panel * PANEL : (panel + 1) * PANEL] = shared.sum(1)


@intrinsic
def _count_with_vectors(
    typing: Any, halves: Any, chosen: Any, top: Any, panels: Any, panel: Any, counts: Any
) -> Any:
    # Numba's loops would keep these sums in memory. Explicit vectors stay in registers, and LLVM
    # lowers them to whatever the processor has.
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def address(argument: int, *index: Any) -> Any:
            kind = signature.args[argument]
            array = context.make_array(kind)(context, builder, arguments[argument])
            return cgutils.get_item_pointer(context, builder, kind, array, index)

        def extent(argument: int, axis: int) -> Any:
            array = context.make_array(signature.args[argument])
            return builder.extract_value(array(context, builder, arguments[argument]).shape, axis)

        whole, vector = ir.IntType(64), ir.VectorType(ir.IntType(32), PANEL)
        count_bits = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector]), f"llvm.ctpop.v{PANEL}i32"
        )
        zeros, last, planes = vector([0] * PANEL), builder.sub(extent(1, 0), whole(1)), []
        for row in range(BLOCK):  # Past the end of ``chosen``, its last plane is repeated.
            place = builder.add(arguments[2], whole(row))
            place = builder.select(builder.icmp_signed("<", place, last), place, last)
            planes.append(builder.load(address(1, place)))
        sums = [cgutils.alloca_once_value(builder, zeros) for _ in planes]
        with cgutils.for_range(builder, extent(0, 1)) as loop:
            words = address(3, arguments[4], loop.index, whole(0))
            words = builder.load(builder.bitcast(words, vector.as_pointer()), align=4)
            for plane, total in zip(planes, sums, strict=True):
                word = builder.load(address(0, plane, loop.index))
                word = builder.insert_element(zeros, word, whole(0))
                shared = builder.and_(builder.shuffle_vector(word, zeros, zeros), words)
                shared = builder.call(count_bits, [shared])
                builder.store(builder.add(builder.load(total), shared), total)
        for row, total in enumerate(sums):
            target = address(5, whole(row), builder.mul(arguments[4], whole(PANEL)))
            builder.store(builder.load(total), builder.bitcast(target, vector.as_pointer()), 4)

    return types.void(halves, chosen, types.int64, panels, types.int64, counts), generate


overload(_count_panel, strict=False, inline="always")(
    lambda halves, chosen, top, panels, panel, counts: (
        lambda halves, chosen, top, panels, panel, counts: _count_with_vectors(
            halves, chosen, top, panels, panel, counts
        )
    )
)


def overlaps(first: Array, second: Array) -> Array:
    """The number of bits that each plane of ``first`` shares with each plane of ``second``."""
    panels = as_panels(np.ascontiguousarray(second).view(np.uint32), np.arange(len(second)))
    halves, chosen = np.ascontiguousarray(first).view(np.uint32), np.arange(len(first))
    counts = np.empty((len(first) + BLOCK, PANEL * len(panels)), np.int32)
    for top in range(0, len(first), BLOCK):
        count_block(halves, chosen, top, panels, counts[top:])
    return counts[: len(first), : len(second)]
