"""`convert-nnrt-to-ms`: each NNRt op becomes the `ms` ops that define it."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import nnrt
from ..dialects.diagnostics import MsOptError, describe
from ..dialects.ms.core.builder import builder_at
from .rewrite.driver import MsPass, apply_patterns

__all__ = ["ConvertNnrtOp", "ConvertNnrtToMsPass"]


class ConvertNnrtOp(RewritePattern):
    """An op on quantised tensors becomes: dequantise, compute, requantise."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nnrt.NnrtOp, rewriter: PatternRewriter, /) -> None:
        try:
            results = op.convert(builder_at(op, rewriter))
        except nnrt.UnknownSizes as error:
            raise MsOptError(f"{describe(op)}: {error}") from None
        rewriter.replace(op, (), results)


@dataclass(frozen=True)
class ConvertNnrtToMsPass(MsPass):
    """Converts every `nnrt` op, and leaves a module without any untouched."""

    name = "convert-nnrt-to-ms"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if any(isinstance(each, nnrt.NnrtOp) for each in op.walk()):
            apply_patterns(op, [ConvertNnrtOp()])
