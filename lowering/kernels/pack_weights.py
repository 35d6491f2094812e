"""`kernel-pack-weights`: packs constant matrices ahead of time."""

from dataclasses import dataclass, field
from functools import partial

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Use
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import (
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
    op_type_rewrite_pattern,
)

from ...dialects import kernel, ms
from ...dialects.ms.constants.derived import derived, narrowed
from ...dialects.ms.core.types import BF16, F16
from ...support.weight_formats import FloatFormat
from .tied import share_tied_tables

_PRODUCTS = kernel.MatMulOp | kernel.Conv2dOp | kernel.WinogradConv2dOp | kernel.LstmOp
"""Their second operand is a packed matrix, of any element type."""


def _reads_panels(use: Use) -> bool:
    if isinstance(op := use.operation, kernel.ViewOp):
        return all(map(_reads_panels, op.result.uses))
    if isinstance(op, kernel.InvertedResidualOp):
        return op.operands[use.index] in (op.expand, op.project)
    return isinstance(op, _PRODUCTS) and use.index == 1


@dataclass
class PackConstant(RewritePattern):
    """A temporary that holds a packed constant, and that only products read, becomes one."""

    weights: FloatFormat
    made: dict[ms.TensorData, ms.TensorData] = field(
        default_factory=dict[ms.TensorData, ms.TensorData]
    )
    """What is stored for each matrix that was packed."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: kernel.PackOp, rewriter: PatternRewriter, /) -> None:
        matrix, temporary = op.input.owner, op.out.owner
        if not isinstance(matrix, kernel.ConstantOp) or not isinstance(temporary, kernel.AllocOp):
            return
        others = (use for use in temporary.result.uses if use.operation is not op)
        if matrix.packed is not None or not all(map(_reads_panels, others)):
            return
        packed = kernel.ConstantOp(self._stored(matrix.data), packed=True)
        self.made[matrix.data] = packed.data
        packed.location = matrix.location
        rewriter.erase(op)
        rewriter.replace(temporary, packed)
        packed.result.name_hint = matrix.result.name_hint
        for view in [use.operation for use in packed.result.uses]:
            if isinstance(view, kernel.ViewOp):
                layout = kernel.layout_of(view.result)._replace(dtype=packed.data.dtype)
                rewriter.replace(view, kernel.ViewOp(packed.result, layout))
        if not matrix.result.uses:
            rewriter.erase(matrix)

    def _stored(self, data: ms.TensorData) -> ms.TensorData:
        """A model's own narrow weights stay as they are."""
        if (narrow := narrowed(data)) is not None:
            return narrow
        if self.weights == "f32":
            return data
        return derived(partial(ms.CastOp, to=BF16 if self.weights == "bf16" else F16), data)


@dataclass(frozen=True)
class PackWeightsPass(ModulePass):
    """Only marks the constants: their elements are rearranged when code is written or loaded."""

    name = "kernel-pack-weights"

    weights: FloatFormat = "f32"
    """With "f16" or "bf16", the matrices are rounded to half their size."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        pattern = PackConstant(self.weights)
        PatternRewriteWalker(pattern, apply_recursively=False).rewrite_module(op)
        share_tied_tables(op, pattern.made)
