"""`ms-decompose`: undoes fusion, which is how back ends come to know few ops."""

from collections.abc import Callable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import ms
from ._rewriting import MsPass, apply_patterns, builder_at

__all__ = ["Decompose", "DecomposePass"]


@dataclass
class Decompose(RewritePattern):
    """Replaces a composite op by its decomposition, unless `keep` says otherwise."""

    keep: Callable[[ms.CompositeOp], bool] = lambda op: False

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.CompositeOp, rewriter: PatternRewriter, /) -> None:
        # Decompositions may spell out sizes, so ops wait until theirs are known.
        if not self.keep(op) and all(map(ms.is_static, op.operands)):
            rewriter.replace(op, (), op.decompose(builder_at(op, rewriter)))


@dataclass(frozen=True)
class DecomposePass(MsPass):
    """Expands composite ops into primitive ones."""

    name = "ms-decompose"

    keep: tuple[str, ...] = ()
    """The names of ops to leave whole, such as `ms.linear`."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(op, [Decompose(lambda composite: composite.name in self.keep)])
