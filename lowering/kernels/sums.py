"""Decomposing sums into the ops that loops are made of."""

from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import ms
from ...dialects.ms.builders.arithmetic import summed
from ...dialects.ms.core.builder import builder_at, replace


class ExpandAddN(RewritePattern):
    """add_n(a, b, c) -> (a + b) + c, which loops can take any part of. It still rounds once."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.AddNOp, rewriter: PatternRewriter, /) -> None:
        replace(op, summed(builder_at(op, rewriter), op.operands), rewriter)
