"""Counting set bits: what each function means, and the instructions that kernels use for it.

Numba's own loops would keep the sums in memory. Explicit vectors stay in registers, and LLVM
lowers them to whatever the processor has.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic, overload

from exponents.formulas.arithmetic import Array

#: One step of counting takes this many planes against a panel of `PANEL` others.
BLOCK = 8
PANEL = 16
# A byte can sum the bits of this many others.
_BYTES_IN_A_SUM = 31
# With vectors of 256 bits or fewer, the sums of this many planes fit in the registers.
_PLANES_IN_REGISTERS = 4

_INDEX = ir.IntType(64)
_WORDS = ir.VectorType(ir.IntType(32), PANEL)
_BYTES = ir.VectorType(ir.IntType(8), 4 * PANEL)

Arguments: TypeAlias = Sequence[ir.Value]
Lowering: TypeAlias = Callable[[BaseContext, ir.IRBuilder, Signature, Arguments], ir.Value]


def popcount(word: np.uint64) -> int:
    """The number of set bits in a 64-bit word."""
    return int(word).bit_count()


@intrinsic
def _popcount(typing: Context, word: types.Type) -> tuple[Signature, Lowering]:
    return types.int64(types.uint64), lambda _, builder, __, words: builder.ctpop(words[0])


overload(popcount, strict=False)(lambda word: lambda word: _popcount(word))


def count_panel(
    halves: Array, chosen: Array, top: int, panels: Array, panel: int, counts: Array
) -> None:
    """Count the bits that `BLOCK` planes, from ``chosen[top]`` on, share with one panel's.

    Past the end of ``chosen``, its last plane is repeated.
    """
    planes = halves[chosen.take(range(top, top + BLOCK), mode="clip")]
    shared = np.bitwise_count(planes[:, :, None] & panels[panel])
    counts[:BLOCK, panel * PANEL : (panel + 1) * PANEL] = shared.sum(1)


@intrinsic
def _count_panel(typing: Context, arguments: types.BaseTuple) -> tuple[Signature, Lowering]:
    return types.void(arguments), lambda *lowering: _PanelCounter(*lowering).emit()


overload(count_panel, strict=False)(lambda *arguments: lambda *arguments: _count_panel(arguments))


class _PanelCounter:
    """Writes the instructions of `count_panel`."""

    def __init__(
        self, context: BaseContext, builder: ir.IRBuilder, signature: Signature, packed: Arguments
    ) -> None:
        self._context, self._builder = context, builder
        names = "halves", "chosen", "top", "panels", "panel", "counts"
        self._types = dict(zip(names, signature.args[0], strict=True))
        self._values = dict(zip(names, cgutils.unpack_tuple(builder, packed[0]), strict=True))

    def emit(self) -> None:
        builder, planes = self._builder, [self._plane(row) for row in range(BLOCK)]
        if "+avx512vpopcntdq" in self._context.codegen().magic_tuple()[2]:
            counts = self._sums(planes, _INDEX(0), self._extent("halves", 1), _WORDS)
        else:
            starts = range(0, BLOCK, _PLANES_IN_REGISTERS)
            groups = (planes[start : start + _PLANES_IN_REGISTERS] for start in starts)
            counts = [count for group in groups for count in self._sums_through_bytes(group)]
        column = builder.mul(self._values["panel"], _INDEX(PANEL))
        for row, count in enumerate(counts):
            target = self._address("counts", _INDEX(row), column)
            builder.store(count, builder.bitcast(target, _WORDS.as_pointer()), 4)

    def _plane(self, row: int) -> ir.Value:
        builder = self._builder
        place = builder.add(self._values["top"], _INDEX(row))
        last = builder.sub(self._extent("chosen", 0), _INDEX(1))
        return builder.load(self._address("chosen", self._least(place, last)))

    def _sums(
        self, planes: Arguments, start: ir.Value, stop: ir.Value, unit: ir.VectorType
    ) -> list[ir.Value]:
        """For each plane, the bits shared in these words, summed in the entries of ``unit``."""
        builder, zeros = self._builder, _WORDS([0] * PANEL)
        name = f"llvm.ctpop.v{unit.count}i{unit.element.width}"
        count = cgutils.get_or_insert_function(builder.module, ir.FunctionType(unit, [unit]), name)
        sums = [cgutils.alloca_once_value(builder, unit([0] * unit.count)) for _ in planes]
        with cgutils.for_range(builder, stop, start=start) as loop:
            words = self._address("panels", self._values["panel"], loop.index, _INDEX(0))
            words = builder.load(builder.bitcast(words, _WORDS.as_pointer()), align=4)
            for plane, total in zip(planes, sums, strict=True):
                word = builder.load(self._address("halves", plane, loop.index))
                word = builder.insert_element(zeros, word, _INDEX(0))
                shared = builder.and_(builder.shuffle_vector(word, zeros, zeros), words)
                bits = builder.call(count, [builder.bitcast(shared, unit)])
                builder.store(builder.add(builder.load(total), bits), total)
        return [builder.load(total) for total in sums]

    def _sums_through_bytes(self, planes: Arguments) -> list[ir.Value]:
        """Most processors count the bits of bytes only, so the bytes are added up seldom."""
        builder, length, step = self._builder, self._extent("halves", 1), _INDEX(_BYTES_IN_A_SUM)
        sums = [cgutils.alloca_once_value(builder, _WORDS([0] * PANEL)) for _ in planes]
        with cgutils.for_range_slice(builder, _INDEX(0), length, step) as (start, _):
            stop = self._least(builder.add(start, step), length)
            for total, part in zip(sums, self._sums(planes, start, stop, _BYTES), strict=True):
                words = self._fields_added(builder.bitcast(part, _WORDS), 8, 0x00FF00FF)
                words = self._fields_added(words, 16, 0xFFFF)
                builder.store(builder.add(builder.load(total), words), total)
        return [builder.load(total) for total in sums]

    def _fields_added(self, words: ir.Value, bits: int, mask: int) -> ir.Value:
        """Sums of neighbouring fields of so many ``bits``; ``mask`` marks the lower of each two."""
        builder, lower = self._builder, _WORDS([mask] * PANEL)
        upper = builder.lshr(words, _WORDS([bits] * PANEL))
        return builder.add(builder.and_(words, lower), builder.and_(upper, lower))

    def _least(self, first: ir.Value, second: ir.Value) -> ir.Value:
        return self._builder.select(self._builder.icmp_signed("<", first, second), first, second)

    def _array(self, name: str) -> cgutils.Structure:
        make = self._context.make_array(self._types[name])
        return make(self._context, self._builder, self._values[name])

    def _address(self, name: str, *index: ir.Value) -> ir.Value:
        kind, array = self._types[name], self._array(name)
        return cgutils.get_item_pointer(self._context, self._builder, kind, array, index)

    def _extent(self, name: str, axis: int) -> ir.Value:
        return self._builder.extract_value(self._array(name).shape, axis)
