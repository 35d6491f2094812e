"""Ops on tensors with no elements, which kernels and engines do not take."""

import numpy as np
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import ms
from ...dialects.diagnostics import MsOptError, describe
from ...dialects.ms.core.builder import builder_at, replace


class FoldEmpty(RewritePattern):
    """An empty result, or one of nothing but empty operands, is a constant."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.PrimitiveOp, rewriter: PatternRewriter, /) -> None:
        if op.symbolic_attributes() or not op.operands or not all(map(ms.is_static, op.results)):
            return
        if not ms.size_of(op.result):
            arrays = map(_zeros, op.results)
        elif isinstance(op, ms.ScatterOp) and not ms.size_of(op.updates):
            return replace(op, op.input, rewriter)
        elif not any(map(ms.size_of, op.operands)):
            arrays = op.evaluate(*map(_zeros, op.operands))
        elif isinstance(op, ms.IndexingOp) and not ms.size_of(op.input):
            raise MsOptError(f"{describe(op)}: every index is out of range for an empty axis")
        else:
            return
        rewriter.replace(op, (), list(map(builder_at(op, rewriter).constant, arrays)))


class FoldSymbolicEmpty(RewritePattern):
    """The same where another size is symbolic: the result is one number, broadcast."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.PrimitiveOp, rewriter: PatternRewriter, /) -> None:
        values = (*op.operands, *op.results)
        if all(map(ms.is_static, values)) or 0 not in map(ms.count_of, values):
            return
        is_folded = isinstance(op, ms.BroadcastOp) and not ms.rank_of(op.input)
        if is_folded or not all(map(ms.is_sized, values)):
            return
        if not ms.count_of(op.result):
            numbers = [0] * len(op.results)
        elif isinstance(op, ms.ScatterOp) and not ms.count_of(op.updates):
            return replace(op, op.input, rewriter)
        elif isinstance(op, ms.MatMulOp | ms.ReduceOp):
            numbers = [op.evaluate(*map(_zeros, op.operands))[0].flat[0]]
        elif isinstance(op, ms.IndexingOp):  # A call may yet have no indices.
            b, cause = builder_at(op, rewriter), "every index is out of range for an empty axis"
            b(ms.AssertOp(b(ms.EqualOp(b.dim(ms.count_of(op.result)), b.dim(0))), cause))
            numbers = [0]
        else:
            return
        b, pairs = builder_at(op, rewriter), zip(numbers, op.results, strict=True)
        rewriter.replace(op, (), [b.splat(n, ms.dims_of(y), ms.dtype_of(y)) for n, y in pairs])


def _zeros(like: SSAValue) -> ms.Array:
    """With 1 for each symbolic size."""
    return np.zeros([1 if n == ms.DYNAMIC else n for n in ms.shape_of(like)], ms.dtype_of(like))
