"""Products, norms, reductions and recurrences."""

from collections.abc import Sequence

import numpy as np

from ...dialects import ms
from ...dialects.ms.core.types import F16, F32, I64
from .graph import CONVERTERS, NUMBERS, REALS, Graph

register = CONVERTERS.register

_REDUCTIONS = ms.ReduceMaxOp, ms.ReduceMeanOp, ms.ReduceMinOp, ms.ReduceProdOp, ms.ReduceSumOp

CONVERTERS.register_alike(NUMBERS, "MatMul")
CONVERTERS.register_alike(REALS, "LogSoftmax Softmax")


def _is_gemm(_: Graph, op: ms.LinearOp) -> bool:
    return ms.rank_of(op.input) == 2 and op.bias is not None and op.quantize_input == "none"


@register(ms.LinearOp, dtypes=REALS, when=_is_gemm)
def gemm(g: Graph, op: ms.LinearOp) -> str:
    return g("Gemm", *op.operands)


def _has_norm(g: Graph, op: ms.NormOp) -> bool:
    has_gamma = op.gamma is not None or ms.shape_of(op.input)[-1] != ms.DYNAMIC
    return has_gamma and g.opset >= (17 if isinstance(op, ms.LayerNormOp) else 23)


@register(ms.LayerNormOp, ms.RmsNormOp, dtypes={F16, F32}, when=_has_norm)
def norm(g: Graph, op: ms.NormOp) -> str:
    gamma = op.gamma or np.ones(ms.shape_of(op.input)[-1], ms.dtype_of(op.input))
    if isinstance(op, ms.LayerNormOp):
        return g("LayerNormalization", op.input, gamma, op.beta, epsilon=op.epsilon)
    y = g("RMSNormalization", op.input, gamma, epsilon=op.epsilon)
    return y if op.beta is None else g("Add", y, op.beta)


def _is_global_pool(_: Graph, op: ms.ReduceMeanOp) -> bool:
    return ms.rank_of(op.input) == 4 and sorted(op.axes) == [2, 3] and ms.has_elements(op.input)


@register(ms.ReduceMeanOp, dtypes={F16, F32}, when=_is_global_pool)
def global_pool(g: Graph, op: ms.ReduceMeanOp) -> str:
    y = g("GlobalAveragePool", op.input)
    return y if op.keep_dims else g("Flatten", y)


@register(*_REDUCTIONS, dtypes=NUMBERS, when=lambda _, op: bool(op.axes))
def reduce(g: Graph, op: ms.ReduceOp) -> str:
    name, keepdims = type(op).__name__.removesuffix("Op"), int(op.keep_dims)
    if g.opset >= 18 or isinstance(op, ms.ReduceSumOp):
        return g(name, op.input, g.sizes(op.axes), keepdims=keepdims)
    return g(name, op.input, axes=op.axes, keepdims=keepdims)


@register(ms.ArgMaxOp, ms.ArgMinOp, dtypes=NUMBERS)
def arg_reduce(g: Graph, op: ms.ArgReduceOp) -> str:
    name = type(op).__name__.removesuffix("Op")
    return g(name, op.input, axis=op.axis, keepdims=int(op.keep_dims))


@register(ms.TopKOp, dtypes=NUMBERS)
def top_k(g: Graph, op: ms.TopKOp) -> Sequence[str]:
    return g.node("TopK", [op.input, g.sizes([op.k])], 2, axis=op.axis, largest=int(op.largest))


@register(ms.CumSumOp, dtypes=NUMBERS - {F16})
def cumsum(g: Graph, op: ms.CumSumOp) -> str:
    flags = {"exclusive": int(op.exclusive), "reverse": int(op.reverse)}
    return g("CumSum", op.input, np.array(op.axis, I64), **flags)


@register(ms.LstmOp, dtypes=REALS)
def lstm(g: Graph, op: ms.LstmOp) -> Sequence[str]:
    inputs = op.input, op.weight, op.recurrence, op.bias, None, op.initial_h, op.initial_c
    hidden = ms.shape_of(op.recurrence)[2]
    return g.node("LSTM", inputs, 3, direction=op.direction, hidden_size=hidden)
