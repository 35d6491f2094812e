"""What all passes share: the driver loop, and how a pass describes itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import (
    GreedyRewritePatternApplier,
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
)
from xdsl.rewriter import InsertPoint
from xdsl.transforms.dead_code_elimination import dce

from ..dialects import ms

Numerics = Literal["exact", "reassociated", "re-rounded"]


@dataclass(frozen=True)
class MsPass(ModulePass):
    """A pass on the `ms` dialect. It leaves the ops of other dialects alone."""

    numerics: ClassVar[Numerics] = "exact"
    """What may happen to the results. "exact" ignores only the sign of a zero."""

    def explain(self, module: ModuleOp) -> Iterator[str]:
        """For each place in a finished module that this pass would like to rewrite, why not."""
        return iter(())


def apply_patterns(
    module: ModuleOp, patterns: Sequence[RewritePattern], *, users_first: bool = False
) -> bool:
    """Applies the patterns until none matches, and erases what has become dead."""
    applier = GreedyRewritePatternApplier(list(patterns), dce_enabled=users_first)
    walker = PatternRewriteWalker(
        applier, walk_reverse=users_first, post_walk_func=lambda *_: _erase_dead(module)
    )
    return walker.rewrite_module(module)


def _erase_dead(module: ModuleOp) -> bool:
    """From the end backwards, a dead chain goes in one sweep. Forwards it takes one per op."""
    before = sum(1 for _ in module.walk())
    dce(module)
    return sum(1 for _ in module.walk()) != before


def builder_at(op: Operation, rewriter: PatternRewriter) -> ms.GraphBuilder:
    """Builds ops just before `op`, with its location."""
    rewriter.insertion_point = InsertPoint.before(op)
    return ms.GraphBuilder(rewriter, op.location)


def replace(op: Operation, value: SSAValue, rewriter: PatternRewriter) -> None:
    """Replaces the one result of `op`."""
    rewriter.replace(op, (), (value,))
