"""`ms-simplify`: the canonical form that the fusions match on. No rewrite changes a formula.

It ends because each rewrite removes an op, shortens a chain of views, or moves a reshape
towards the outputs.
"""

from dataclasses import dataclass
from itertools import takewhile

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.traits import Commutative
from xdsl.transforms.common_subexpression_elimination import cse

from ..dialects import ms
from ..dialects.ms.views.chains import Rearrangement, chain_to, view_through
from .fold_constants import FoldConstants, FoldZerosLike
from .rewrite.driver import MsPass, applied_patterns, builder_at, replace, until_stable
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

_RIGHT_IDENTITIES: dict[type[Operation], float] = {
    ms.AddOp: 0,
    ms.SubOp: 0,
    ms.MulOp: 1,
    ms.DivOp: 1,
    ms.PowOp: 1,
    ms.LogicalAndOp: True,
    ms.LogicalOrOp: False,
}


class RemoveIdentity(RewritePattern):
    """x + 0, x · 1, a cast to the same type, a view that changes nothing, and the like -> x."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.PrimitiveOp, rewriter: PatternRewriter, /) -> None:
        if (x := _passed_through(op)) is not None and x.type == op.result.type:
            replace(op, x, rewriter)


def _passed_through(op: ms.PrimitiveOp) -> SSAValue | None:
    """The operand that is the result, provided that it has the result's type."""
    match op:
        case ms.CastOp() | ms.BroadcastOp() | ms.ReshapeOp():
            return op.input
        case ms.TransposeOp() if list(op.perm) == sorted(op.perm):
            return op.input
        case ms.SliceOp(step=1) if ms.shape_of(op.input)[op.axis] != ms.DYNAMIC:
            return op.input
        case ms.ReduceOp(axes=()):
            return op.input
        case ms.ConcatOp() if len(op.inputs) == 1:
            return op.inputs[0]
        case ms.SelectOp() if (condition := ms.splat_value(op.condition)) is not None:
            chosen = op.on_true if condition else op.on_false
            return chosen if ms.is_static(chosen) else None
        case ms.BinaryOp() if (identity := _RIGHT_IDENTITIES.get(type(op))) is not None:
            if ms.splat_value(op.rhs) == identity:
                return op.lhs
            if ms.splat_value(op.lhs) == identity and op.has_trait(Commutative):
                return op.rhs
            return None
        case _:
            return None


class MergeViews(RewritePattern):
    """A chain of reshapes and transposes -> a shorter one, with at most one transpose."""

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: ms.ReshapeOp | ms.TransposeOp, rewriter: PatternRewriter, /
    ) -> None:
        chain = chain_to(op.result, ms.ReshapeOp, ms.TransposeOp)
        if len(chain) == 1 and (isinstance(op, ms.ReshapeOp) or 1 not in ms.shape_of(op.input)):
            return
        # Links with other users stay, so they pay for nothing new.
        freed = [op, *takewhile(lambda link: link.result.has_one_use(), reversed(chain[:-1]))]
        for start in range(len(chain)):
            source, links = chain[start].input, chain[start:]
            if (view := view_through(source, links)) is None:
                continue
            plan = Rearrangement.shortest(ms.shape_of(source), view)
            if plan.cost < _cost(links) and plan.cost <= _cost(freed[: len(links)]):
                replace(op, plan.build(builder_at(op, rewriter), source), rewriter)
                return


def _cost(chain: list[ms.ViewOp]) -> tuple[int, int]:
    return sum(isinstance(link, ms.TransposeOp) for link in chain), len(chain)


class KeepReducedAxes(RewritePattern):
    """A reduction whose axes a reshape puts back -> one that keeps them."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.ReshapeOp, rewriter: PatternRewriter, /) -> None:
        if isinstance(reduce := op.input.owner, ms.ReduceOp) and op.input.has_one_use():
            shape = ms.shape_of(reduce.input)
            kept = tuple(1 if axis in reduce.axes else n for axis, n in enumerate(shape))
            if kept == ms.shape_of(op.result) and ms.is_static(op.result):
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
        if x is not op.input and ms.rank_of(x) >= 2 and ms.is_static(op.result):
            b = builder_at(op, rewriter)
            y = b(ms.LinearOp(x, op.weight, op.bias))
            replace(op, b.reshape(y, ms.shape_of(op.result)), rewriter)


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
                y = b(ms.LinearOp(linear.input, linear.weight, b.reshape(bias, [ms.size_of(bias)])))
                replace(op, b.reshape(y, ms.shape_of(op.result)), rewriter)
                return


def simplify(module: ModuleOp) -> None:
    patterns = [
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
    ]

    def sweep() -> set[str]:
        cse(module)
        resolved = {"resolve_sizes"} if resolve_sizes(module) else set[str]()
        return resolved | applied_patterns(module, patterns)

    until_stable(module, sweep)


@dataclass(frozen=True)
class SimplifyPass(MsPass):
    """Folds constants, merges duplicates and views, and gives linear layers one form."""

    name = "ms-simplify"
    # No op changes, but a BLAS may sum a reshaped product in another order.
    numerics = "reassociated"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        simplify(op)
