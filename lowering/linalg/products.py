"""Products, convolutions, and the other ops that combine elements."""

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, TensorType, i64
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import ms
from ...dialects.ms.core.builder import builder_at, replace
from ...dialects.ms.core.types import BOOL, F32, F64
from ...dialects.ms.ops.reduce import value_range
from ...dialects.ms.sizes.dims import product_of
from .builder import CONVERTERS, LinalgBuilder, broadcast_loops
from .elementwise import COMPUTED, applied
from .movement import reshaped

register = CONVERTERS.register

_COMBINERS: dict[type[ms.ReduceOp], type[ms.BinaryOp]] = {
    ms.ReduceSumOp: ms.AddOp,
    ms.ReduceProdOp: ms.MulOp,
    ms.ReduceMaxOp: ms.MaximumOp,
    ms.ReduceMinOp: ms.MinimumOp,
}


@register(ms.MatMulOp, dtypes={F32, F64}, when=lambda _, op: ms.rank_of(op.rhs) == 2)
def matmul(b: LinalgBuilder, op: ms.MatMulOp) -> SSAValue:
    *leading, depth = ms.dims_of(op.lhs)
    rows, shape = product_of(leading), ms.dims_of(op.result)
    zeros = b.filled(0, ms.tensor((rows, shape[-1]), ms.dtype_of(op.result)))
    product = b(linalg.MatmulOp([reshaped(b, op.lhs, (rows, depth)), op.rhs], [zeros]))
    return reshaped(b, product, shape)


@register(ms.MatMulOp, dtypes=COMPUTED)
def batch_matmul(b: LinalgBuilder, op: ms.MatMulOp) -> SSAValue:
    """xDSL has no named op for it."""
    batch, dtype = ms.dims_of(op.result)[:-2], ms.dtype_of(op.result)
    row, column, depth = range(len(batch), len(batch) + 3)
    inputs = [
        (x, [*broadcast_loops(ms.dims_of(x)[:-2], batch), *matrix])
        for x, matrix in ((op.lhs, (row, depth)), (op.rhs, (depth, column)))
    ]

    def body(b: LinalgBuilder, x: SSAValue, y: SSAValue, total: SSAValue) -> SSAValue:
        return applied(b, ms.AddOp, dtype, total, applied(b, ms.MulOp, dtype, x, y))

    return b.generic(inputs, b.filled(0, op.result.type), body)


@register(*_COMBINERS, dtypes=COMPUTED - {BOOL})
def reduce(b: LinalgBuilder, op: ms.ReduceOp) -> SSAValue:
    shape, dtype, combiner = ms.dims_of(op.input), ms.dtype_of(op.input), _COMBINERS[type(op)]
    (low, high), kept = value_range(dtype), [i for i in range(len(shape)) if i not in op.axes]
    neutral = dict(zip(_COMBINERS, (0, 1, low, high), strict=True))[type(op)]
    start = b.filled(neutral, ms.tensor([shape[axis] for axis in kept], dtype))

    def body(b: LinalgBuilder, x: SSAValue, total: SSAValue) -> SSAValue:
        return applied(b, combiner, dtype, total, x)

    result = b.generic([(op.input, range(len(shape)))], start, body, kept)
    return reshaped(b, result, ms.dims_of(op.result))


class CumSumAsReduction(RewritePattern):
    """Each result sums its own selection of the elements, which takes quadratic time."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.CumSumOp, rewriter: PatternRewriter, /) -> None:
        b, shape, axis = builder_at(op, rewriter), ms.dims_of(op.input), op.axis
        own, other = (b.iota(shape[axis], before=len(shape) - axis - i) for i in (0, 1))
        compare = ms.LessOp if op.exclusive else ms.LessEqualOp
        counts = b(compare(own, other) if op.reverse else compare(other, own))
        terms = b.reshape(op.input, (*shape[:axis], 1, *shape[axis:]))
        selected = b(ms.SelectOp(counts, terms, b.scalar(0, terms)))
        replace(op, b(ms.ReduceSumOp(selected, [axis + 1])), rewriter)


def _is_bare(op: ms.Conv2dOp) -> bool:
    return op.bias is None and op.padding == "explicit" and not any(op.pads)


class SplitConvolution(RewritePattern):
    """Its padding and its bias become ops of their own."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.Conv2dOp, rewriter: PatternRewriter, /) -> None:
        if op.format == "nhwc" and ms.dtype_of(op.result) in (F32, F64) and not _is_bare(op):
            b = builder_at(op, rewriter)
            attrs = {name: getattr(op, name) for name in ("strides", "dilations", "groups")}
            y = b(ms.Conv2dOp(op.padded(b), op.weight, format="nhwc", **attrs))
            replace(op, y if op.bias is None else b(ms.AddOp(y, op.bias)), rewriter)


def _has_conv(_: object, op: ms.Conv2dOp) -> bool:
    return op.format == "nhwc" and op.activation == "none" and _is_bare(op)


@register(ms.Conv2dOp, dtypes={F32, F64}, when=_has_conv)
def conv(b: LinalgBuilder, op: ms.Conv2dOp) -> SSAValue:
    pair = TensorType(i64, [2])
    strides, dilations = (
        DenseIntOrFPElementsAttr.from_list(pair, x) for x in (op.strides, op.dilations)
    )
    x, weight, shape = op.input, op.weight, ms.dims_of(op.result)

    def grouped(dims: ms.Dims, axis: int) -> ms.Dims:
        return (*dims[:axis], op.groups, dims[axis] // op.groups, *dims[axis + 1 :])

    if op.groups > 1:
        x, weight = (reshaped(b, y, grouped(ms.dims_of(y), i)) for y, i in ((x, 3), (weight, 0)))
    zeros = b.filled(0, ms.tensor(grouped(shape, 3) if op.groups > 1 else shape, ms.dtype_of(x)))
    named = linalg.Conv2DNhwgcGfhwcOp if op.groups > 1 else linalg.Conv2DNhwc_FhwcOp
    y = b(named([x, weight], [zeros], [zeros.type], strides=strides, dilations=dilations))
    return reshaped(b, y, shape)
