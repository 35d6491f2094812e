"""For a target whose convolutions apply no activation."""

from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import ms
from ...dialects.ms.core.builder import builder_at, replace
from ...dialects.ms.ops.linear import activate


class SplitActivation(RewritePattern):
    """conv2d(x) with an activation -> activation(conv2d(x))."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.Conv2dOp, rewriter: PatternRewriter, /) -> None:
        if op.activation != "none":
            b = builder_at(op, rewriter)
            y = b(op.rebuilt(activation="none", approximate=False))
            replace(op, activate(b, y, op.activation, op.approximate), rewriter)
