"""Convolutions and pools: the forms that have kernels, and their lowering."""

from collections.abc import Container
from math import prod

import numpy as np
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import kernel, ms
from ...dialects.ms.constants.evaluation import evaluate
from ...dialects.ms.core.builder import scratch_builder
from ...dialects.ms.core.types import F32
from ...dialects.ms.sizes.dims import as_numbers
from ...transforms.rewrite.folding_builder import FoldingBuilder
from .buffers import Buffer, Lowering
from .epilogue import WithEpilogue, kernel_activation
from .winograd import winograd_weight


class LegalizeImageOp(RewritePattern):
    """Decomposes a window op until it has a kernel, or is gone. Weights stay constant."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.ImageOp, rewriter: PatternRewriter, /) -> None:
        if has_image_kernel(op) or not op.can_decompose():
            return
        b = FoldingBuilder.at(op, rewriter)
        is_window = isinstance(op, ms.Conv2dOp | ms.MaxPool2dOp)
        if is_window and op.format == "nhwc" and op.has_symbolic_padding:
            y = b(op.rebuilt([op.padded(b), *op.operands[1:]], padding="explicit"))
            rewriter.replace(op, (), [b.reshape(y, ms.dims_of(op.result))])
        else:
            rewriter.replace(op, (), op.decompose(b))


def has_image_kernel(op: Operation) -> bool:
    dtypes = (F32, *kernel.BYTES) if isinstance(op, ms.MaxPool2dOp) else (F32,)
    return (
        isinstance(op, ms.Conv2dOp | ms.PoolOp)
        and op.format == "nhwc"
        and ms.dtype_of(op.result) in dtypes
        and all(map(ms.has_elements, op.operands))
        and as_numbers(op.needs_numbers()) is not None
        and not op.has_symbolic_padding
        and (not isinstance(op, ms.AvgPool2dOp) or _has_divisors(op))
    )


def _has_divisors(op: ms.AvgPool2dOp) -> bool:
    """They must be a constant table, or all alike."""
    is_padded = any(window.low or window.high for window in op.windows())
    is_uniform = not op.ceil and (op.count_pads or not is_padded)
    return is_uniform or as_numbers(window.size for window in op.windows()) is not None


def window_fields(op: ms.WindowOp) -> dict[str, ms.Dim]:
    down, across = op.windows()
    return {
        "taps_h": down.taps,
        "taps_w": across.taps,
        "stride_h": down.stride,
        "stride_w": across.stride,
        "dilation_h": down.dilation,
        "dilation_w": across.dilation,
        "top": down.low,
        "left": across.low,
    }


def is_depthwise(op: ms.Conv2dOp) -> bool:
    filters, height, width, depth = ms.shape_of(op.weight)
    return op.groups == filters and depth == 1 and height * width <= kernel.MAX_DEPTHWISE_TAPS


def depthwise_weight(conv: ms.Conv2dOp, s: Lowering) -> Buffer:
    return s.dense(s.rearranged(conv.weight, ms.shape_of(conv.weight)[:3], (1, 2, 0)))


def packed_weight(conv: ms.Conv2dOp, s: Lowering) -> Buffer:
    filters, *window = ms.shape_of(conv.weight)
    shape = conv.groups, filters // conv.groups, prod(window)
    return s.packed(s.rearranged(conv.weight, shape, (0, 2, 1)))


class Convolution(WithEpilogue):
    """last(activation(conv + bias) + residual)."""

    def __init__(self, conv: ms.Conv2dOp, taken: Container[Operation]) -> None:
        super().__init__(conv, taken)
        self.conv = conv
        self.residual = self.take_operand(ms.AddOp, lambda x: x.type == conv.result.type)
        self.last = self.take_activation()

    def lower(self, s: Lowering) -> None:
        conv = self.conv
        s.location = conv.location
        if is_depthwise(conv):
            op_type, weight = kernel.DepthwiseConv2dOp, depthwise_weight(conv, s)
        elif (transformed := winograd_weight(conv)) is not None:
            op_type = kernel.WinogradConv2dOp
            weight = s.packed(s.constant(transformed, conv.weight))
        else:
            op_type, weight = kernel.Conv2dOp, packed_weight(conv, s)
        s.emit(
            op_type(
                s.dense_operand(conv.input),
                s.operand(weight),
                bias=s.dense_operand(conv.bias),
                residual=s.dense_operand(self.residual),
                out=s.operand(s.allocate(self.result)),
                activation=kernel_activation(conv.activation, conv.approximate),
                last=self.last,
                **window_fields(conv),
            )
        )


def lower_max_pool(op: ms.MaxPool2dOp, s: Lowering) -> None:
    x = s.dense_operand(op.input)
    s.emit(kernel.MaxPool2dOp(x, out=s.operand(s.allocate(op.result)), **window_fields(op)))


def lower_avg_pool(op: ms.AvgPool2dOp, s: Lowering) -> None:
    x, shape = s.dense_operand(op.input), ms.dims_of(op.result)[1:3]
    with scratch_builder() as b:
        is_table = as_numbers(window.size for window in op.windows()) is not None
        counts = (
            evaluate(op.divisors(b), lambda x: None, {}, ())
            if is_table
            else np.array(prod(op.kernel), F32)
        )
    assert counts is not None
    table = Buffer.whole(s.emit(kernel.ConstantOp(ms.Inline.of(counts))).result)
    divisors = s.operand(s.dense(table.broadcast(shape)))
    s.emit(
        kernel.AvgPool2dOp(x, divisors, out=s.operand(s.allocate(op.result)), **window_fields(op))
    )
