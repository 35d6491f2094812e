"""`insert-transpose`: moves every layout-sensitive op to one format. Each op moves once."""

from dataclasses import dataclass
from typing import get_args

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import ms
from ..dialects.diagnostics import MsOptError
from .rewrite.driver import MsPass, apply_patterns
from .rewrite.folding_builder import FoldingBuilder

__all__ = ["InsertTransposePass", "MoveToFormat"]


@dataclass
class MoveToFormat(RewritePattern):
    """op(x) -> transpose(op in `format`(transpose(x))). A constant x becomes a permuted copy."""

    format: str

    def __post_init__(self) -> None:
        if self.format not in (formats := get_args(ms.ImageFormat)):
            raise MsOptError(
                f'insert-transpose: format must be {" or ".join(formats)}, not "{self.format}"'
            )

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.ImageOp, rewriter: PatternRewriter, /) -> None:
        if op.format != self.format:
            rewriter.replace(op, (), op.in_other_format(FoldingBuilder.at(op, rewriter)))


@dataclass(frozen=True)
class InsertTransposePass(MsPass):
    """Moves convolutions and pools to `format`, and wraps each in transposes."""

    name = "insert-transpose"
    # No op changes its meaning, but a BLAS may sum the rearranged weights in another order.
    numerics = "reassociated"

    format: str = "nhwc"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(op, [MoveToFormat(self.format)])
