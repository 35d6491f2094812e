"""`convert-bfloat16`: graph kernels compute in f32, and keep the types of their signature.

This removes roundings on purpose, even that of a cast to bf16 that feeds a widened op. Afterwards
only casts and keep ops have bf16 operands, so a second run changes nothing.
"""

from dataclasses import dataclass, field

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import (
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
    op_type_rewrite_pattern,
)

from ..dialects import ms
from ..dialects.ms.core.builder import builder_at
from ..dialects.ms.core.types import BF16, F32
from .rewrite.driver import MsPass

__all__ = ["ConvertBfloat16Pass", "WidenKernel"]

_PRODUCTS = (ms.MatMulOp, ms.LinearOp, ms.Conv2dOp, ms.FeedForwardOp, ms.AttentionOp, ms.LayerOp)
_KEEP_OPS = (*_PRODUCTS, ms.AssignOp, ms.ParameterOp)
"""Every operand of these is a keep slot, as is one of the terminator or of another dialect's op."""


def _is_bf16(value: SSAValue) -> bool:
    return ms.is_tensor(value) and ms.dtype_of(value) == BF16


@dataclass
class _Widening:
    """The conversion of one body, op by op.

    Each widened result is cast back at once, so the body is valid after every step. Later ops
    bypass that cast like any other, and it stays only if a keep slot uses it.
    """

    rewriter: PatternRewriter
    widened: dict[SSAValue, SSAValue] = field(default_factory=dict[SSAValue, SSAValue])
    """The one cast to f32 of each value."""
    restored: dict[SSAValue, SSAValue] = field(default_factory=dict[SSAValue, SSAValue])
    """The f32 value behind each cast back."""
    bypassed: set[Operation] = field(default_factory=set[Operation])
    """The casts and constants that may have lost their last user."""

    def convert(self, op: ms.InferredOp) -> None:
        if isinstance(op, ms.CastOp):
            if (wide := self.restored.get(op.input)) is not None:
                self.rewriter.replace(op, op.rebuilt([wide]))
        elif any(map(_is_bf16, op.operands)):
            b = builder_at(op, self.rewriter)
            operands = [self._operand(b, x) if _is_bf16(x) else x for x in op.operands]
            results = zip(op.results, b.results(op.rebuilt(operands)), strict=True)
            self.rewriter.replace(op, (), [self._restore(b, old, new) for old, new in results])

    def _operand(self, b: ms.GraphBuilder, value: SSAValue) -> SSAValue:
        source = value.owner
        if isinstance(source, ms.ConstantOp):
            self.bypassed.add(source)
            cast = self.rewriter.insert(ms.CastOp(value, F32))
            data = ms.fold(cast, within_budget=False)
            assert data is not None
            self.rewriter.erase(cast)
            return b(ms.ConstantOp(data))
        if isinstance(source, ms.CastOp):
            self.bypassed.add(source)
            value = source.input
        if value not in self.widened:
            self.widened[value] = b.cast(value, F32)
        return self.widened[value]

    def _restore(self, b: ms.GraphBuilder, old: SSAValue, new: SSAValue) -> SSAValue:
        new.name_hint = old.name_hint
        if new.type == old.type:
            return new
        cast = self.rewriter.insert(ms.CastOp(new, BF16))
        cast.location = b.location
        cast.result.name_hint = f"{old.name_hint}_bf16" if old.name_hint else None
        self.restored[cast.result] = new
        self.bypassed.add(cast)
        return cast.result


class WidenKernel(RewritePattern):
    """In a kernel's body, op(x: bf16) -> op(x as f32), rounded only where bf16 is required."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.GraphKernelOp, rewriter: PatternRewriter, /) -> None:
        widening = _Widening(rewriter)
        for inner in list(op.body.block.ops):
            if isinstance(inner, ms.InferredOp) and not isinstance(inner, _KEEP_OPS):
                widening.convert(inner)
        for inner in list(reversed(op.body.block.ops)):
            if inner in widening.bypassed and not inner.results[0].uses:
                rewriter.erase(inner)


@dataclass(frozen=True)
class ConvertBfloat16Pass(MsPass):
    """Computes the bf16 ops of graph kernels in f32, which removes the roundings between them."""

    name = "convert-bfloat16"
    numerics = "re-rounded"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        PatternRewriteWalker(WidenKernel(), apply_recursively=False).rewrite_module(op)
