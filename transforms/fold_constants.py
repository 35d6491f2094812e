"""`ms-fold-constants`: ops on constants become constants."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import ms
from ..dialects.ms.core.builder import builder_at, replace
from .rewrite.driver import MsPass, apply_patterns
from .specialize import resolve_sizes

__all__ = ["FoldConstants", "FoldConstantsPass", "FoldZerosLike"]


class FoldConstants(RewritePattern):
    """op(constants) -> constant. A large result is deferred: no weight is read or written."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.TensorOp, rewriter: PatternRewriter, /) -> None:
        if (data := ms.fold(op)) is not None:
            replace(op, builder_at(op, rewriter)(ms.ConstantOp(data)), rewriter)


class FoldZerosLike(RewritePattern):
    """zeros_like(x) -> a constant, or its broadcast to symbolic sizes."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.ZerosLikeOp, rewriter: PatternRewriter, /) -> None:
        if ms.is_sized(op.result):
            b = builder_at(op, rewriter)
            replace(op, b.splat(0, ms.dims_of(op.result), ms.dtype_of(op.result)), rewriter)


@dataclass(frozen=True)
class FoldConstantsPass(MsPass):
    """Folds ops on constants, unless that would make the model much larger."""

    name = "ms-fold-constants"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        resolve_sizes(op)
        apply_patterns(op, [FoldZerosLike(), FoldConstants()])
