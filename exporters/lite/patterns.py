"""Rewrites for what Lite lacks, or gets wrong."""

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import ms
from ...dialects.ms.core.builder import builder_at, replace
from ...dialects.ms.core.types import BOOL, F16, F32, I64
from .graph import I32


class BroadcastForSelect(RewritePattern):
    """Lite's Select takes operands of one shape."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.SelectOp, rewriter: PatternRewriter, /) -> None:
        shape, b = ms.shape_of(op.result), builder_at(op, rewriter)
        if any(ms.shape_of(x) != shape for x in op.operands):
            whole = [
                x if ms.shape_of(x) == shape else b(ms.BroadcastOp(x, shape)) for x in op.operands
            ]
            replace(op, b(op.rebuilt(whole)), rewriter)


class CastInSteps(RewritePattern):
    """Lite has no cast to a boolean, and casts f16 only to and from f32."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.CastOp, rewriter: PatternRewriter, /) -> None:
        b, types = builder_at(op, rewriter), {ms.dtype_of(op.input), op.to}
        if op.to == BOOL:
            replace(op, b(ms.NotEqualOp(op.input, b.scalar(0, op.input))), rewriter)
        elif F16 in types and F32 not in types:
            replace(op, b.cast(b.cast(op.input, F32), op.to), rewriter)


class CastToNarrowInteger(RewritePattern):
    """A float saturates at the limits of the 32 bits that an i64 has in Lite."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.CastOp, rewriter: PatternRewriter, /) -> None:
        if op.to == I64 and ms.dtype_of(op.input).kind not in "biu":
            b = builder_at(op, rewriter)
            replace(op, b.cast(b.cast(op.input, I32), I64), rewriter)


class GatherFlat(RewritePattern):
    """A gather by coordinates -> one along the merged axes that they address."""

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: ms.GatherNdOp | ms.GatherElementsOp, rewriter: PatternRewriter, /
    ) -> None:
        b, shape = builder_at(op, rewriter), ms.shape_of(op.input)
        indices, outer = b.cast(op.indices, I64), ms.shape_of(op.indices)
        if isinstance(op, ms.GatherNdOp):
            *outer, count = outer
            parts = (b.reshape(b(ms.SliceOp(indices, -1, i, i + 1)), outer) for i in range(count))
            given, rank = dict(enumerate(parts, op.batch_dims)), op.batch_dims + count
        else:
            given, rank = {op.axis: indices}, len(shape)
        flat = b.constant(np.zeros(outer, I64))
        for axis, size in enumerate(shape[:rank]):
            if axis in given:
                place = b(ms.AddOp(given[axis], b.dim(size)))
                place = b(ms.ModOp(place, b.dim(size)))
            else:
                place = b.iota(outer[axis], before=len(outer) - 1 - axis)
            flat = b(ms.AddOp(b(ms.MulOp(flat, b.dim(size))), place))
        replace(op, b(ms.GatherOp(b.reshape(op.input, (-1, *shape[rank:])), flat)), rewriter)
