"""`addn-check-dump`: MindSpore's AddNCheckDump, which only ever sets a flag."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import (
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
    op_type_rewrite_pattern,
)

from ..dialects import ms
from .rewrite.driver import MsPass

__all__ = ["AddNCheckDump", "AddNCheckDumpPass"]


class AddNCheckDump(RewritePattern):
    """A sum of gradients is dumped if all its terms are. This does not count as a change."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.AddNOp, rewriter: PatternRewriter, /) -> None:
        if ms.is_gradient(op) and len(op.operands) >= 2 and all(map(_is_dumped, op.operands)):
            op.attributes[ms.DUMP] = UnitAttr()


def _is_dumped(term: SSAValue) -> bool:
    """Looks through one step: a `depend`, or the choice of one of several results."""
    source = term.owner
    if isinstance(source, ms.DependOp):
        source = source.value.owner
        if isinstance(source, Operation) and len(source.results) > 1:
            return False
    return not isinstance(source, Block | ms.ConstantOp) and ms.DUMP in source.attributes


@dataclass(frozen=True)
class AddNCheckDumpPass(MsPass):
    """Passes the dump flag on from gradients to their sums."""

    name = "addn-check-dump"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        # Terms come before their sums, so one walk carries the flag through nested ones.
        PatternRewriteWalker(AddNCheckDump(), apply_recursively=False).rewrite_module(op)
