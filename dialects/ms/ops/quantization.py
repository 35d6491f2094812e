"""Integers that stand for real numbers, and their packing into fewer bits than a byte.

Scales and zero points broadcast, so they may serve a tensor, a channel or a block. A block is an
axis of its own: [K / 32, 32, N] integers have [K / 32, 1, N] scales, and are then reshaped.
"""

from collections.abc import Iterable, Sequence
from typing import ClassVar, Literal

import numpy as np
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def

from ..core.attributes import ELEMENT_TYPE, FLAG, INT, attribute
from ..core.base import PrimitiveOp, common_dtype, require
from ..core.builder import CompositeOp, GraphBuilder
from ..core.types import (
    F32,
    F64,
    I64,
    INTEGERS,
    U8,
    Array,
    DType,
    dims_of,
    dtype_of,
    is_sized,
    is_static,
    rank_of,
    shape_of,
    show,
    tensor,
)
from ..sizes.dims import Dim
from .binary import (
    AddOp,
    DivOp,
    EqualOp,
    GreaterOp,
    LessOp,
    MaximumOp,
    MinimumOp,
    MulOp,
    SubOp,
)
from .elementwise import ElementwiseOp, SelectOp
from .reduce import ReduceMaxOp, ReduceMinOp
from .unary import AbsOp, NegOp, RoundOp

_REALS = frozenset({F32, F64})

InputQuantization = Literal["none", "per_tensor", "per_block"]

BLOCK = 32
"""The features that share a scale in the input of a product, and in weights that we quantise."""


@irdl_op_definition
class QuantizeOp(ElementwiseOp):
    """round(x / scale) + zero_point, saturated to the zero point's type. NaN gives the least.

    Ties round to even, as in ONNX. With `ties_away` the sum is rounded instead, and its ties go
    away from zero, as in MindSpore Lite and NNRt.
    """

    name = "ms.quantize"
    input = operand_def()
    scale = operand_def()
    zero_point = operand_def()
    ties_away = attribute(FLAG, False)

    def __init__(
        self, input: SSAValue, scale: SSAValue, zero_point: SSAValue, ties_away: bool = False
    ) -> None:
        super().__init__(input, scale, zero_point, ties_away=ties_away)

    def result_dtype(self) -> DType:
        common_dtype(_REALS, self.input, self.scale)
        return common_dtype(INTEGERS, self.zero_point)

    @staticmethod
    def compute(x: Array, scale: Array, zero_point: Array, ties_away: bool) -> Array:
        steps, zero = x / scale, zero_point.astype(x.dtype)
        if ties_away:
            y = steps + zero
            y = np.where(np.abs(y - np.rint(y)) == 0.5, y + np.copysign(0.5, y), np.rint(y))
        else:
            y = np.rint(steps) + zero
        limits = np.iinfo(zero_point.dtype)
        too_large = y >= limits.max + 1
        in_range = np.where(too_large, 0, np.fmax(y, limits.min)).astype(limits.dtype)
        return np.where(too_large, limits.dtype.type(limits.max), in_range)

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        """The same in simpler ops, for a back end that lacks this one."""
        y, zero = b(DivOp(self.input, self.scale)), b.cast(self.zero_point, dtype_of(self.input))
        if self.ties_away:
            # A tie moves half a step outwards. Doing so to every value would round 0.49999997 up.
            nearest, half = b(RoundOp(y := b(AddOp(y, zero)))), b.scalar(0.5, y)
            is_tie = b(EqualOp(b(AbsOp(b(SubOp(y, nearest)))), half))
            outwards = b(SelectOp(b(LessOp(y, b.scalar(0, y))), b.scalar(-0.5, y), half))
            y = b(SelectOp(is_tie, b(AddOp(y, outwards)), nearest))
        else:
            y = b(AddOp(b(RoundOp(y)), zero))
        limits = np.iinfo(dtype_of(self.result))
        least, most = b.scalar(limits.min, y), b.scalar(limits.max, y)
        y = b(SelectOp(b(GreaterOp(y, least)), b(MinimumOp(y, most)), least))
        return [b.cast(y, limits.dtype)]


@irdl_op_definition
class DequantizeOp(ElementwiseOp):
    """(q - zero_point) · scale, in the scale's type. The difference does not wrap around."""

    name = "ms.dequantize"
    input = operand_def()
    scale = operand_def()
    zero_point = operand_def()

    def __init__(self, input: SSAValue, scale: SSAValue, zero_point: SSAValue) -> None:
        super().__init__(input, scale, zero_point)

    def result_dtype(self) -> DType:
        common_dtype(INTEGERS, self.input, self.zero_point)
        return common_dtype(_REALS, self.scale)

    @staticmethod
    def compute(q: Array, scale: Array, zero_point: Array) -> Array:
        exact = scale.dtype if q.itemsize < 4 else np.int64
        return (q.astype(exact) - zero_point.astype(exact)).astype(scale.dtype, copy=False) * scale

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        """The same in simpler ops, for a back end that lacks this one."""
        real = dtype_of(self.scale)
        exact = real if dtype_of(self.input).itemsize < 4 else I64
        steps = b(SubOp(b.cast(self.input, exact), b.cast(self.zero_point, exact)))
        return [b(MulOp(b.cast(steps, real), self.scale))]


@irdl_op_definition
class DynamicQuantizeOp(CompositeOp):
    """x as ui8, and the scale and the zero point at which those just cover its range and 0."""

    name = "ms.dynamic_quantize"
    input = operand_def()
    DECOMPOSES_DYNAMIC: ClassVar = True

    def __init__(self, input: SSAValue) -> None:
        super().__init__(input)

    def needs_numbers(self) -> Iterable[Dim]:
        return ()

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        x = self.input
        zero, axes = b.scalar(0, x), range(rank_of(x))
        low = b(MinimumOp(b(ReduceMinOp(x, axes)), zero))
        span = b(SubOp(b(MaximumOp(b(ReduceMaxOp(x, axes)), zero)), low))
        scale = b(
            SelectOp(b(EqualOp(span, zero)), b.scalar(1, x), b(DivOp(span, b.scalar(255, x))))
        )
        zero_point = b(QuantizeOp(b(NegOp(low)), scale, b.splat(0, (), U8)))
        return b(QuantizeOp(x, scale, zero_point)), scale, zero_point


def check_input_quantization(x: SSAValue, kind: InputQuantization) -> None:
    require(kind == "none" or dtype_of(x) == F32, f"only f32 can be quantised {kind}")
    require(
        kind != "per_block" or has_blocks(x),
        f"per_block needs a known shape that ends in a multiple of {BLOCK}, not {show(dims_of(x))}",
    )


def has_blocks(x: SSAValue) -> bool:
    width = (0, *shape_of(x))[-1]
    return is_sized(x) and width > 0 and width % BLOCK == 0


def rounded_input(b: GraphBuilder, x: SSAValue, kind: InputQuantization) -> SSAValue:
    """What a product with that `quantize_input` multiplies."""
    if kind == "none":
        return x
    if kind == "per_tensor":
        return b(DequantizeOp(*b.results(DynamicQuantizeOp(x))))
    *leading, width = dims_of(x)
    blocks = b.reshape(x, (*leading, width // BLOCK, BLOCK))
    peak = b(ReduceMaxOp(b(AbsOp(blocks)), [-1], keep_dims=True))
    scale, zero = b(DivOp(peak, b.scalar(127, x))), b.splat(0, (), np.dtype(np.int8))
    return b.reshape(b(DequantizeOp(b(QuantizeOp(blocks, scale, zero)), scale, zero)), dims_of(x))


@irdl_op_definition
class UnpackBitsOp(PrimitiveOp):
    """The first `count` integers of that many `bits` in each row of bytes, the lowest bit first.

    If `to` is signed, they are in two's complement.
    """

    name = "ms.unpack_bits"
    input = operand_def()
    bits = attribute(INT)
    count = attribute(INT)
    to = attribute(ELEMENT_TYPE)

    def __init__(self, input: SSAValue, bits: int, count: int, to: DType) -> None:
        super().__init__(input, bits=bits, count=count, to=to)

    def infer(self) -> Attribute:
        common_dtype(frozenset({U8}), self.input)
        fits = self.to in INTEGERS and 1 <= self.bits <= min(16, 8 * self.to.itemsize)
        require(fits, f"cannot unpack {self.bits} bits to {self.to}")
        *leading, size = shape_of(self.input) or (-1,)
        require(
            is_static(self.input) and 0 <= self.count * self.bits <= 8 * size,
            f"{self.input.type} does not hold rows of {self.count} integers of {self.bits} bits",
        )
        return tensor((*leading, self.count), self.to)

    @staticmethod
    def compute(x: Array, bits: int, count: int, to: DType) -> Array:
        # Eight integers fill `bits` bytes, and each of them lies in three bytes at most.
        groups = -(-count // 8)
        rows = np.zeros((*x.shape[:-1], groups * bits), np.uint8)
        rows[..., : x.shape[-1]] = x[..., : groups * bits]
        rows = rows.reshape(*x.shape[:-1], groups, bits)
        y = np.empty((*x.shape[:-1], groups, 8), to)
        for slot in range(8):
            first, shift = divmod(slot * bits, 8)
            word = np.zeros(y.shape[:-1], np.int32)
            for byte in range(-(-(shift + bits) // 8)):
                word |= rows[..., first + byte].astype(np.int32) << 8 * byte
            word = word >> shift & (1 << bits) - 1
            y[..., slot] = word - (word >> bits - 1 << bits) if to.kind == "i" else word
        return y.reshape(*x.shape[:-1], 8 * groups)[..., :count]


@irdl_op_definition
class PackBitsOp(PrimitiveOp):
    """The low 4 or 8 `bits` of each integer in a row, in words of type `to`, the lowest first.

    The last word is filled with zeros.
    """

    name = "ms.pack_bits"
    input = operand_def()
    bits = attribute(INT)
    to = attribute(ELEMENT_TYPE)

    def __init__(self, input: SSAValue, bits: int, to: DType) -> None:
        super().__init__(input, bits=bits, to=to)

    def infer(self) -> Attribute:
        common_dtype(INTEGERS, self.input)
        require(self.bits in (4, 8), f"bits must be 4 or 8, not {self.bits}")
        require(self.to.kind == "u", f"a word must be unsigned, not {self.to}")
        require(is_static(self.input) and rank_of(self.input) > 0, f"cannot pack {self.input.type}")
        *leading, count = shape_of(self.input)
        return tensor((*leading, -(-count * self.bits // (8 * self.to.itemsize))), self.to)

    @staticmethod
    def compute(x: Array, bits: int, to: DType) -> Array:
        count = x.shape[-1]
        rows = np.zeros((*x.shape[:-1], count + -count % (8 * to.itemsize // bits)), np.uint8)
        rows[..., :count] = x
        return (rows[..., ::2] & 15 | rows[..., 1::2] << 4 if bits == 4 else rows).view(to)


@irdl_op_definition
class FitScaleOp(PrimitiveOp):
    """For each row, a scale at which signed integers of that many `bits` come close to it.

    A few scales are tried, around the one that makes the row's extreme element the least integer.
    Each is refitted by least squares, and the one with the least error is kept. It may be negative.
    """

    name = "ms.fit_scale"
    input = operand_def()
    bits = attribute(INT)
    IS_COSTLY: ClassVar = True

    def __init__(self, input: SSAValue, bits: int) -> None:
        super().__init__(input, bits=bits)

    def infer(self) -> Attribute:
        require(2 <= self.bits <= 8, f"bits must be from 2 to 8, not {self.bits}")
        has_rows = is_static(self.input) and (0, *shape_of(self.input))[-1] > 0
        require(has_rows, f"{self.input.type} has no rows")
        return tensor((*shape_of(self.input)[:-1], 1), common_dtype(frozenset({F32}), self.input))

    @staticmethod
    def compute(x: Array, bits: int) -> Array:
        half, rows = 2 ** (bits - 1), x.reshape(-1, x.shape[-1])
        reaches = half + np.array([-1, -0.6, -0.2, 0.2, 0.6, 1] if bits < 6 else [-2, -1, 0], "f4")
        scales, step = np.empty(len(rows), np.float32), max(2**16 // rows.shape[1], 1)
        for start in range(0, len(rows), step):  # A part at a time stays in the cache.
            part: Array = np.ascontiguousarray(rows[start : start + step].T)
            low, high = np.amin(part, (0,)), np.amax(part, (0,))
            extreme = np.asarray(-np.where(np.greater(high, -low), high, low), np.float32)
            part = part / np.where(extreme == 0, 1, extreme)
            best, fitted = np.zeros_like(extreme), np.zeros_like(extreme)
            for reach in reaches:
                q = np.clip(np.rint(part * reach), -half, half - 1)
                along, square = np.einsum("ij,ij->j", q, part), np.einsum("ij,ij->j", q, q)
                scale = along / np.maximum(square, 1)
                is_better = scale * along > best
                best, fitted = np.maximum(best, scale * along), np.where(is_better, scale, fitted)
            scales[start : start + step] = fitted * extreme
        return scales.reshape(*x.shape[:-1], 1)
