"""`ms-decompose`: undoes fusion, which is how back ends come to know few ops."""

from collections.abc import Callable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ..dialects import ms
from ..dialects.ms.core.builder import builder_at
from .rewrite.driver import MsPass, apply_patterns

__all__ = ["Decompose", "DecomposePass"]


@dataclass
class Decompose(RewritePattern):
    """Replaces a composite op by its decomposition and a graph kernel by its body, unless kept."""

    keep: Callable[[Operation], bool] = lambda op: False

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: ms.CompositeOp | ms.GraphKernelOp, rewriter: PatternRewriter, /
    ) -> None:
        if self.keep(op):
            return
        if isinstance(op, ms.GraphKernelOp):
            _inline(op, rewriter)
        elif op.can_decompose():
            rewriter.replace(op, (), op.decompose(builder_at(op, rewriter)))


def _inline(op: ms.GraphKernelOp, rewriter: PatternRewriter) -> None:
    end = op.terminator
    rewriter.inline_block(op.body.block, InsertPoint.before(op), op.inputs)
    results = tuple(end.values)
    rewriter.erase(end)
    rewriter.replace(op, (), results)


@dataclass(frozen=True)
class DecomposePass(MsPass):
    """Expands composite ops into primitive ones, and inlines graph kernels."""

    name = "ms-decompose"

    keep: tuple[str, ...] = ()
    """The names of ops to leave whole, such as `ms.linear`."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(op, [Decompose(lambda each: each.name in self.keep)])
