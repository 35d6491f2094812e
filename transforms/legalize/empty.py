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


def _zeros(like: SSAValue) -> ms.Array:
    return np.zeros(ms.shape_of(like), ms.dtype_of(like))
