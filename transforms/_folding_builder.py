"""A builder for rewrites that rearrange weights."""

from collections.abc import Sequence
from typing import Self

from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from ..dialects import ms
from ._rewriting import builder_at


class FoldingBuilder(ms.GraphBuilder):
    """Gives a new constant for an op on constants, and leaves the op to be erased as dead."""

    @classmethod
    def at(cls, op: Operation, rewriter: PatternRewriter) -> Self:
        return cls(builder_at(op, rewriter).builder, op.location)

    def results(self, op: Operation) -> Sequence[SSAValue]:
        results = super().results(op)
        return results if (data := ms.fold(op)) is None else super().results(ms.ConstantOp(data))
