"""What xDSL's `canonicalize` does to `ms` ops, through their traits. It is all exact."""

from collections.abc import Sequence
from itertools import takewhile

from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.traits import Commutative

from .. import ms
from .core.builder import builder_at, replace
from .views.chains import Rearrangement, chain_to, view_through

_RIGHT_IDENTITIES: dict[type[Operation], float] = {
    ms.AddOp: 0,
    ms.SubOp: 0,
    ms.MulOp: 1,
    ms.DivOp: 1,
    ms.PowOp: 1,
    ms.LogicalAndOp: True,
    ms.LogicalOrOp: False,
}


def folded(op: Operation) -> Sequence[SSAValue | Attribute] | None:
    """The operand or the constant data that the one result of `op` is."""
    if isinstance(op, ms.ConstantOp):
        return [op.value]
    if isinstance(op, ms.PrimitiveOp) and (x := unchanged_operand(op)) is not None:
        return [x]
    return None if (data := ms.fold(op)) is None else [ms.DataAttr(data)]


def unchanged_operand(op: ms.PrimitiveOp) -> SSAValue | None:
    """The x of x + 0, x · 1, a cast to its own type, a view that changes nothing, and the like."""
    x = _passed_through(op)
    return x if x is not None and x.type == op.result.type else None


def _passed_through(op: ms.PrimitiveOp) -> SSAValue | None:
    """The operand that is the result, provided that it has the result's type."""
    match op:
        case ms.CastOp() | ms.BroadcastOp() | ms.ReshapeOp():
            return op.input
        case ms.TransposeOp() if list(op.perm) == sorted(op.perm):
            return op.input
        case ms.SliceOp(step=1) if ms.dims_of(op.input)[op.axis] != ms.DYNAMIC:
            return op.input
        case ms.ReduceOp(axes=()):
            return op.input
        case ms.ConcatOp() if len(op.inputs) == 1:
            return op.inputs[0]
        case ms.SelectOp() if (condition := ms.splat_value(op.condition)) is not None:
            chosen = op.on_true if condition else op.on_false
            return chosen if ms.is_sized(chosen) else None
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
        if len(chain) == 1 and (isinstance(op, ms.ReshapeOp) or 1 not in ms.dims_of(op.input)):
            return
        # Links with other users stay, so they pay for nothing new.
        freed = [op, *takewhile(lambda link: link.result.has_one_use(), reversed(chain[:-1]))]
        for start in range(len(chain)):
            source, links = chain[start].input, chain[start:]
            if (view := view_through(source, links)) is None:
                continue
            plan = Rearrangement.shortest(ms.dims_of(source), view)
            if plan.cost < _cost(links) and plan.cost <= _cost(freed[: len(links)]):
                replace(op, plan.build(builder_at(op, rewriter), source), rewriter)
                return


def _cost(chain: list[ms.ViewOp]) -> tuple[int, int]:
    return sum(isinstance(link, ms.TransposeOp) for link in chain), len(chain)
