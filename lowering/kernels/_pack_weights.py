"""`kernel-pack-weights`: packs constant matrices ahead of time."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import (
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
    op_type_rewrite_pattern,
)

from ...dialects import kernel


class PackConstant(RewritePattern):
    """A temporary that a constant is packed into becomes a packed constant."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: kernel.PackOp, rewriter: PatternRewriter, /) -> None:
        matrix, temporary = op.input.owner, op.out.owner
        if not isinstance(matrix, kernel.ConstantOp) or not isinstance(temporary, kernel.AllocOp):
            return
        if matrix.packed is not None:
            return
        packed = kernel.ConstantOp(matrix.data, packed=True)
        packed.location = matrix.location
        rewriter.erase(op)
        rewriter.replace(temporary, packed)
        packed.result.name_hint = matrix.result.name_hint
        if not matrix.result.uses:
            rewriter.erase(matrix)


@dataclass(frozen=True)
class PackWeightsPass(ModulePass):
    """Only marks the constants: their elements are rearranged when code is written or loaded."""

    name = "kernel-pack-weights"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        PatternRewriteWalker(PackConstant()).rewrite_module(op)
