"""`ms.top_k` has two results, so it needs its own rule for being empty."""

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import ms
from ...transforms._rewriting import builder_at


class FoldEmptyTopK(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.TopKOp, rewriter: PatternRewriter, /) -> None:
        if not ms.size_of(op.result):
            b = builder_at(op, rewriter)
            empty = [b.constant(np.zeros(ms.shape_of(y), ms.dtype_of(y))) for y in op.results]
            rewriter.replace(op, (), empty)
