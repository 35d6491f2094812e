"""A builder for rewrites that rearrange weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import Rewriter

from ...dialects import ms
from ...dialects.ms.core.builder import builder_at


@dataclass
class FoldingBuilder(ms.GraphBuilder):
    """Builds a constant in place of an op on constants."""

    within_budget: bool = True
    """False for ops that only move elements, and that must not be left to run with the model."""

    @classmethod
    def at(cls, op: Operation, rewriter: PatternRewriter, *, within_budget: bool = True) -> Self:
        return cls(builder_at(op, rewriter).builder, op.location, within_budget)

    def results(self, op: Operation) -> Sequence[SSAValue]:
        # Only inside the module can an op find the files of its weights.
        Rewriter.insert_op(op, self.builder.insertion_point)
        data = ms.fold(op, within_budget=self.within_budget)
        op.detach()
        if data is not None:
            op.erase()
            op = ms.ConstantOp(data)
        return super().results(op)
