"""`ms-simplify`: the canonical form that the fusions match on. No rewrite changes a formula.

It ends because each rewrite removes an op, shortens a chain of views, or moves a reshape
towards the outputs.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.transforms.common_subexpression_elimination import cse

from ..dialects import ms
from ..dialects.ms.canonicalization import MergeViews, unchanged_operand
from ..dialects.ms.core.builder import builder_at, replace
from .fold_constants import FoldConstants, FoldZerosLike
from .inline import InlineCall, erase_uncalled
from .quantized_products import AbsorbDynamicQuantization, CancelRequantization, ScaleIntegerProduct
from .rewrite.driver import MsPass, applied_patterns, until_stable
from .rewrite.fusion import channel_vector
from .rewrite.matcher import before_reshapes, keeps_last_axes
from .specialize import resolve_sizes
from .specialize.control_flow import FoldConstantAssert, InlineConstantBranch

__all__ = [
    "AbsorbBias",
    "KeepReducedAxes",
    "MatMulToLinear",
    "MergeViews",
    "RemoveIdentity",
    "SimplifyPass",
    "SinkReshapeBelowLinear",
    "simplify",
]


class RemoveIdentity(RewritePattern):
    """x + 0, x · 1, a cast to the same type, a view that changes nothing, and the like -> x."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.PrimitiveOp, rewriter: PatternRewriter, /) -> None:
        if (x := unchanged_operand(op)) is not None:
            replace(op, x, rewriter)


class KeepReducedAxes(RewritePattern):
    """A reduction whose axes a reshape puts back -> one that keeps them."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.ReshapeOp, rewriter: PatternRewriter, /) -> None:
        if isinstance(reduce := op.input.owner, ms.ReduceOp) and op.input.has_one_use():
            shape = ms.dims_of(reduce.input)
            kept = tuple(1 if axis in reduce.axes else n for axis, n in enumerate(shape))
            if kept == ms.dims_of(op.result) and ms.is_sized(op.result):
                rewriter.replace(op, reduce.rebuilt(keep_dims=True))


class MatMulToLinear(RewritePattern):
    """matmul(x, w) -> linear(x, w), for a float matrix w."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.MatMulOp, rewriter: PatternRewriter, /) -> None:
        if ms.rank_of(op.rhs) == 2 and ms.dtype_of(op.rhs).kind not in "iu":
            replace(op, builder_at(op, rewriter)(ms.LinearOp(op.lhs, op.rhs)), rewriter)


class SinkReshapeBelowLinear(RewritePattern):
    """linear(reshape(x)) -> reshape(linear(x)), where it cancels the exporter's reshape back."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.LinearOp, rewriter: PatternRewriter, /) -> None:
        x = before_reshapes(op.input)
        if x is not op.input and ms.rank_of(x) >= 2 and ms.is_sized(op.result):
            b = builder_at(op, rewriter)
            y = b(ms.LinearOp(x, op.weight, op.bias, op.quantize_input))
            replace(op, b.reshape(y, ms.dims_of(op.result)), rewriter)


class AbsorbBias(RewritePattern):
    """linear(x, w) + b -> linear(x, w, b)."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.AddOp, rewriter: PatternRewriter, /) -> None:
        for product, other in ((op.lhs, op.rhs), (op.rhs, op.lhs)):
            while keeps_last_axes(product.owner) and product.has_one_use():
                product = before_reshapes(product)
            linear = product.owner
            if not isinstance(linear, ms.LinearOp) or linear.bias or not product.has_one_use():
                continue
            bias = channel_vector(other, op.rhs if other is op.lhs else op.lhs)
            if bias is not None:
                b = ms.GraphBuilder(rewriter, linear.location)
                bias = b.reshape(bias, [ms.size_of(bias)])
                y = b(ms.LinearOp(linear.input, linear.weight, bias, linear.quantize_input))
                replace(op, b.reshape(y, ms.dims_of(op.result)), rewriter)
                return


def simplify(module: ModuleOp) -> None:
    patterns = [
        InlineCall(),
        RemoveIdentity(),
        FoldZerosLike(),
        FoldConstants(),
        FoldConstantAssert(),
        InlineConstantBranch(),
        MergeViews(),
        KeepReducedAxes(),
        MatMulToLinear(),
        SinkReshapeBelowLinear(),
        AbsorbBias(),
        CancelRequantization(),
        ScaleIntegerProduct(),
        AbsorbDynamicQuantization(),
    ]

    def sweep() -> set[str]:
        cse(module)
        resolved = {"resolve_sizes"} if resolve_sizes(module) else set[str]()
        return resolved | applied_patterns(module, patterns)

    with erase_uncalled(module):
        until_stable(module, sweep)


@dataclass(frozen=True)
class SimplifyPass(MsPass):
    """Folds constants, merges duplicates and views, and gives linear layers one form."""

    name = "ms-simplify"
    # No op changes, but a BLAS may sum a reshaped product in another order.
    numerics = "reassociated"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        simplify(op)
