"""Decomposing sums into the ops that loops are made of."""

from functools import reduce

from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import ms
from ...dialects.ms.core.builder import builder_at, replace
from ...dialects.ms.core.types import F32, NARROW_FLOATS


class ExpandAddN(RewritePattern):
    """add_n(a, b, c) -> (a + b) + c, which loops can take any part of. It still rounds once."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.AddNOp, rewriter: PatternRewriter, /) -> None:
        b, dtype = builder_at(op, rewriter), ms.dtype_of(op.result)
        terms = (b.cast(term, F32 if dtype in NARROW_FLOATS else dtype) for term in op.operands)
        total = reduce(lambda x, y: b(ms.AddOp(x, y)), terms)
        replace(op, b.cast(total, dtype), rewriter)
