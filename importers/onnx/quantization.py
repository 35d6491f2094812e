"""ONNX's quantised ops. Ties round to even, before the zero point is added."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import prod

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import F32, F64, INTEGERS
from ..common.node import Converters, Node
from .images import convolution
from .values import dtype_or

CONVERTERS = Converters()

_U8: ms.DType = np.dtype(np.uint8)
_I32: ms.DType = np.dtype(np.int32)

_EXACT_TERMS = 256
"""So many products of bytes sum to less than 2²⁴, so the fast f32 kernels add them exactly."""


def _spread(node: Node, value: SSAValue) -> SSAValue:
    """A scale or zero point, which serves all of operand 0, a position on an axis or a block."""
    b, x, axis = node.b, node.tensor(0), node.integer("axis", 1)
    if (block := node.integer("block_size", 0)) == 0:
        return builders.aligned(b, value, x, axis)
    size = builders.size_along(x, axis)
    require(
        block > 0
        and ms.rank_of(value) == ms.rank_of(x)
        and builders.size_along(value, axis) == -(-size // block),
        f"{value.type} does not fit blocks of {block} in {x.type}",
    )
    return b(ms.GatherOp(value, b.constant(builders.counting(size) // block), axis))


def _rounded(b: ms.GraphBuilder, steps: SSAValue, zero: SSAValue) -> SSAValue:
    require(ms.dtype_of(zero) in INTEGERS, f"cannot quantise to {ms.dtype_of(zero)}")
    steps = b(ms.RoundOp(builders.widened(b, steps)))
    return b.cast(b(ms.AddOp(steps, b.cast(zero, ms.dtype_of(steps)))), ms.dtype_of(zero))


def _centred(b: ms.GraphBuilder, x: SSAValue, zero: SSAValue | None, to: ms.DType) -> SSAValue:
    require(ms.dtype_of(x) in INTEGERS, f"{x.type} is not quantised")
    return b.cast(x, to) if zero is None else builders.centred(b, x, zero, to)


@CONVERTERS.register("QuantizeLinear")
def quantize(node: Node) -> SSAValue:
    node.ignore("saturate")  # It bears on 8-bit floats, which are refused as types.
    b, scale, zero = node.b, _spread(node, node.tensor(1)), node.optional_tensor(2)
    dtype = dtype_or(node.integer("output_dtype", 0), _U8 if zero is None else ms.dtype_of(zero))
    zero = b.splat(0, (), dtype) if zero is None else _spread(node, zero)
    require(ms.dtype_of(zero) == dtype, f"the zero point must be of type {dtype}")
    precision = dtype_or(node.integer("precision", 0), ms.dtype_of(scale))
    precision = F64 if precision in INTEGERS else precision
    steps = b(ms.DivOp(b.cast(node.tensor(0), precision), b.cast(scale, precision)))
    return _rounded(b, steps, zero)


@CONVERTERS.register("DequantizeLinear")
def dequantize(node: Node) -> SSAValue:
    b, scale, zero = node.b, _spread(node, node.tensor(1)), node.optional_tensor(2)
    x = _centred(b, node.tensor(0), None if zero is None else _spread(node, zero), F32)
    y = b(ms.MulOp(x, b.cast(scale, F32)))
    return b.cast(y, dtype_or(node.integer("output_dtype", 0), ms.dtype_of(scale)))


@CONVERTERS.register("DynamicQuantizeLinear")
def dynamic_quantize(node: Node) -> tuple[SSAValue, ...]:
    b, x = node.b, node.tensor(0)
    zero, axes = b.scalar(0, x), range(ms.rank_of(x))
    low = b(ms.MinimumOp(b(ms.ReduceMinOp(x, axes)), zero))
    span = b(ms.SubOp(b(ms.MaximumOp(b(ms.ReduceMaxOp(x, axes)), zero)), low))
    step = b(ms.DivOp(span, b.scalar(255, x)))
    scale = b(ms.SelectOp(b(ms.EqualOp(span, zero)), b.scalar(1, x), step))
    zero_point = b.cast(b(ms.RoundOp(b(ms.NegOp(b(ms.DivOp(low, scale)))))), _U8)
    return _rounded(b, b(ms.DivOp(x, scale)), zero_point), scale, zero_point


def _per_row(node: Node, index: int) -> SSAValue:
    """A vector that goes with the left matrix has one value for each of its rows."""
    value = node.tensor(index)
    is_vector = ms.rank_of(value) == 1 and ms.size_of(value) != 1
    return builders.unsqueeze(node.b, value, [1]) if is_vector else value


def _factor(node: Node, index: int, zero: SSAValue | None) -> SSAValue:
    x = node.tensor(index)
    require(ms.dtype_of(x).itemsize == 1, f"operand {index} must have 8 bits, but is {x.type}")
    require(
        zero is None or ms.dtype_of(zero) == ms.dtype_of(x),
        f"{x.type} needs a zero point of its type",
    )
    return _centred(node.b, x, zero, F32)


def _in_parts(
    b: ms.GraphBuilder,
    multiply: Callable[[SSAValue, SSAValue], SSAValue],
    factors: Sequence[tuple[SSAValue, int]],
    step: int,
) -> SSAValue:
    """The product as i32. Each factor is cut every `step` along the axis that is summed."""
    depth, other = (builders.size_along(x, axis) for x, axis in factors)
    require(depth == other, f"cannot multiply {depth} features by {other}")
    if depth <= step:
        return b.cast(multiply(*(x for x, _ in factors)), _I32)
    parts = (
        multiply(*(b(ms.SliceOp(x, axis, start, start + step)) for x, axis in factors))
        for start in builders.parts(depth, step)
    )
    return reduce(lambda x, y: b(ms.AddOp(x, y)), (b.cast(part, _I32) for part in parts))


def _integer_product(node: Node, right: int, left_zero: int, right_zero: int) -> SSAValue:
    x = _factor(node, 0, None if node.operand(left_zero) is None else _per_row(node, left_zero))
    y = _factor(node, right, node.optional_tensor(right_zero))
    factors = (x, -1), (y, max(ms.rank_of(y) - 2, 0))
    return _in_parts(node.b, partial(builders.matmul, node.b), factors, _EXACT_TERMS)


@CONVERTERS.register("MatMulInteger")
def matmul_integer(node: Node) -> SSAValue:
    return _integer_product(node, 1, 2, 3)


def _requantized(node: Node, total: SSAValue, left: SSAValue, right: SSAValue) -> SSAValue:
    b = node.b
    factor = b(ms.DivOp(b(ms.MulOp(left, right)), node.tensor(6)))
    return _rounded(b, b(ms.MulOp(b.cast(total, F64), b.cast(factor, F64))), node.tensor(7))


@CONVERTERS.register("QLinearMatMul")
def quantized_matmul(node: Node) -> SSAValue:
    return _requantized(node, _integer_product(node, 3, 2, 5), _per_row(node, 1), node.tensor(4))


def _integer_convolution(node: Node, right: int, left_zero: int, right_zero: int) -> SSAValue:
    def factor(index: int, zero_index: int) -> SSAValue:
        zero = node.optional_tensor(zero_index)
        return _factor(node, index, zero and builders.aligned(b, zero, node.tensor(index), 0))

    b = node.b
    x, weight = factor(0, left_zero), factor(right, right_zero)
    step = _EXACT_TERMS // max(prod(builders.static(ms.shape_of(weight)[2:])), 1)
    if step and node.integer("group", 1) == 1:
        return _in_parts(b, partial(convolution, node), ((x, 1), (weight, 1)), step)
    exact = F32 if builders.size_along(weight, 1) <= step else F64
    return b.cast(convolution(node, b.cast(x, exact), b.cast(weight, exact)), _I32)


@CONVERTERS.register("ConvInteger")
def conv_integer(node: Node) -> SSAValue:
    return _integer_convolution(node, 1, 2, 3)


@CONVERTERS.register("QLinearConv")
def quantized_conv(node: Node) -> SSAValue:
    b, total = node.b, _integer_convolution(node, 3, 2, 5)
    if (bias := node.optional_tensor(8)) is not None:
        total = b(ms.AddOp(total, builders.aligned(b, bias, total, 1)))
    return _requantized(node, total, node.tensor(1), builders.aligned(b, node.tensor(4), total, 1))
