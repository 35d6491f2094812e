"""Products, norms, reductions, convolutions and pools."""

from typing import Any

import numpy as np

from ...dialects import ms
from ...dialects.ms.core.types import F32
from .graph import CONVERTERS, NHWC, NUMBERS, Graph, Tensor
from .quantized import weight_of

register = CONVERTERS.register

_REDUCTIONS: dict[type[ms.ReduceOp], int] = {
    ms.ReduceMeanOp: 0,
    ms.ReduceMaxOp: 1,
    ms.ReduceMinOp: 2,
    ms.ReduceProdOp: 3,
    ms.ReduceSumOp: 4,
}


def _has_product(_: Graph, op: ms.MatMulOp | ms.LinearOp) -> bool:
    is_plain = isinstance(op, ms.MatMulOp) or op.quantize_input == "none"
    return is_plain and all(isinstance(bias.owner, ms.ConstantOp) for bias in op.operands[2:])


@register(ms.MatMulOp, ms.LinearOp, dtypes={F32}, when=_has_product)
def product(g: Graph, op: ms.MatMulOp | ms.LinearOp) -> Tensor:
    x, matrix, *bias = op.operands
    rows = weight_of(g, matrix, transposed=True) if ms.rank_of(matrix) == 2 else None
    return g("MatMulFusion", x, rows or g.weight(matrix), *bias, transpose_b=rows is not None)


@register(ms.LayerNormOp, dtypes={F32}, when=lambda _, op: ms.rank_of(op.input) <= 4)
def layer_norm(g: Graph, op: ms.LayerNormOp) -> Tensor:
    width, axis = ms.shape_of(op.input)[-1], ms.rank_of(op.input) - 1
    gamma, beta = op.gamma or np.ones(width, F32), op.beta or np.zeros(width, F32)
    axes: dict[str, Any] = {"begin_norm_axis": axis, "begin_params_axis": axis}
    return g("LayerNormFusion", op.input, gamma, beta, epsilon=op.epsilon, affine=True, **axes)


def _expects_a_number(_: Graph, op: ms.SoftmaxOp) -> bool:
    """Lite's Softmax fails the run on a row of -inf, which a model that tests for NaN has."""
    return not any(isinstance(use.operation, ms.IsNanOp | ms.NotEqualOp) for use in op.result.uses)


@register(ms.SoftmaxOp, dtypes={F32}, when=_expects_a_number)
def softmax(g: Graph, op: ms.SoftmaxOp) -> Tensor:
    return g("Softmax", op.input, axes=[op.axis])


@register(*_REDUCTIONS, dtypes=NUMBERS, when=lambda _, op: bool(op.axes))
def reduce(g: Graph, op: ms.ReduceOp) -> Tensor:
    """Along any but the last axis, Lite's maximum of negative floats is wrong."""
    x, kind, last = op.input, type(op), ms.rank_of(op.input) - 1
    if negates := kind is ms.ReduceMaxOp and ms.dtype_of(x) == F32 and op.axes != (last,):
        x, kind = g("Neg", x, like=x), ms.ReduceMinOp
    y = g("ReduceFusion", x, sorted(op.axes), keep_dims=op.keep_dims, mode=_REDUCTIONS[kind])
    return g("Neg", y) if negates else y


@register(ms.CumSumOp, dtypes=NUMBERS)
def cumsum(g: Graph, op: ms.CumSumOp) -> Tensor:
    return g("CumSum", op.input, [op.axis], exclusive=op.exclusive, reverse=op.reverse)


@register(ms.TopKOp, dtypes={F32}, when=lambda _, op: op.largest)
def top_k(g: Graph, op: ms.TopKOp) -> list[Tensor]:
    return g.node("TopKFusion", [op.input, [op.k]], op.results, axis=op.axis, largest=1)


def _window(op: ms.WindowOp) -> dict[str, Any]:
    pads = op.plain_pads()
    return {"format": NHWC, "kernel": op.window_shape(), "strides": op.strides, "pads": pads}


def _has_conv(_: Graph, op: ms.Conv2dOp) -> bool:
    are_constant = all(isinstance(x.owner, ms.ConstantOp) for x in op.operands[1:])
    return op.format == "nhwc" and op.activation == "none" and are_constant


@register(ms.Conv2dOp, dtypes={F32}, when=_has_conv)
def conv(g: Graph, op: ms.Conv2dOp) -> Tensor:
    channels = {"in_channels": ms.shape_of(op.input)[3], "out_channels": ms.shape_of(op.result)[3]}
    weight = (op.groups == 1 and weight_of(g, op.weight)) or g.weight(op.weight)
    inputs = g.image(op.input), weight, *op.operands[2:]
    attrs: dict[str, Any] = channels | _window(op)
    return g("Conv2DFusion", *inputs, dilations=op.dilations, group=op.groups, **attrs)


def _has_pool(_: Graph, op: ms.PoolOp) -> bool:
    counts_pads = isinstance(op, ms.AvgPool2dOp) and op.count_pads and any(op.plain_pads() or ())
    is_plain = op.has_plain_windows() and max(op.dilations) == 1
    return op.format == "nhwc" and is_plain and not counts_pads


@register(ms.MaxPool2dOp, ms.AvgPool2dOp, dtypes={F32}, when=_has_pool)
def pool(g: Graph, op: ms.PoolOp) -> Tensor:
    primitive = "MaxPoolFusion" if isinstance(op, ms.MaxPool2dOp) else "AvgPoolFusion"
    return g(primitive, g.image(op.input), **_window(op))
