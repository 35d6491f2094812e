"""Rewrites for what Lite lacks, or gets wrong."""

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import ms
from ...dialects.ms.core.builder import builder_at, replace
from ...dialects.ms.core.types import BOOL, F32, I32, I64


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


class PadBeforeConvolution(RewritePattern):
    """Lite reads beyond the image where a window sees only padding, or is dilated."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.Conv2dOp, rewriter: PatternRewriter, /) -> None:
        pads = op.plain_pads() or ()
        is_blind = any(np.greater_equal(pads, np.repeat(op.window_shape(), 2))) if pads else False
        if op.format == "nhwc" and any(pads) and (is_blind or max(op.dilations) > 1):
            b = builder_at(op, rewriter)
            x = b(ms.PadOp(op.input, (0, *pads[::2], 0), (0, *pads[1::2], 0)))
            unpadded = op.rebuilt([x, *op.operands[1:]], pads=(0,) * 4, padding="explicit")
            replace(op, b(unpadded), rewriter)


class CompareWithZero(RewritePattern):
    """Lite has no cast to a boolean."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.CastOp, rewriter: PatternRewriter, /) -> None:
        if op.to == BOOL:
            b = builder_at(op, rewriter)
            replace(op, b(ms.NotEqualOp(op.input, b.scalar(0, op.input))), rewriter)


class CastToNarrowInteger(RewritePattern):
    """A float saturates at the limits of the 32 bits that an i64 has in Lite."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.CastOp, rewriter: PatternRewriter, /) -> None:
        if op.to == I64 and ms.dtype_of(op.input).kind not in "biu":
            b = builder_at(op, rewriter)
            replace(op, b.cast(b.cast(op.input, I32), I64), rewriter)


class SkipNarrowInteger(RewritePattern):
    """A float goes through i32 in place of a narrower integer, to whose range it was clamped."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.CastOp, rewriter: PatternRewriter, /) -> None:
        inner, narrow = op.input.owner, ms.dtype_of(op.input)
        is_narrow = narrow.kind in "iu" and narrow.itemsize < 4
        if is_narrow and isinstance(inner, ms.CastOp) and ms.dtype_of(inner.input) == F32:
            b = builder_at(op, rewriter)
            replace(op, b.cast(b.cast(inner.input, I32), op.to), rewriter)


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
