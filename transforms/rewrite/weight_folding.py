"""Work beside a linear layer that its constant weights can take over."""

from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects import ms
from ...dialects.ms.core.builder import builder_at, replace
from ...dialects.ms.views.chains import view_through
from ...dialects.ms.views.view import Axis, Run, merged, nesting
from .conversion import inverse
from .driver import sole_user
from .folding_builder import FoldingBuilder
from .fusion import Fusion, channel_vector, need, need_f32, need_foldable, need_same_type
from .matcher import Miss, before_reshapes

_LAST_PRODUCT: dict[type[Operation], tuple[str, str]] = {
    ms.LinearOp: ("weight", "bias"),
    ms.FeedForwardOp: ("w_p", "b_p"),
    ms.AttentionOp: ("w_o", "b_o"),
}
"""The weight and the bias that give an op's result."""


def _is_constant(value: SSAValue | None) -> bool:
    return value is not None and isinstance(value.owner, ms.ConstantOp)


class FoldOutputScale(Fusion[ms.MulOp, tuple[ms.TensorOp, SSAValue]]):
    """(x · w + b) · s -> x · (w · s) + b · s, for a constant s per channel: a layer scale."""

    root = ms.MulOp

    def match(self, op: ms.MulOp) -> tuple[ms.TensorOp, SSAValue]:
        y, scale = (op.rhs, op.lhs) if _is_constant(op.lhs) else (op.lhs, op.rhs)
        source = before_reshapes(y)
        product = source.owner
        if not isinstance(product, ms.TensorOp) or type(product) not in _LAST_PRODUCT:
            raise Miss(y, "is not the result of a linear layer")
        need(source is product.result, product, "is read for another result")
        need(y.has_one_use() and source.has_one_use(), product, "has another user")
        weight = getattr(product, _LAST_PRODUCT[type(product)][0])
        need(_is_constant(weight) and _is_constant(scale), op, "has no constant weight and scale")
        need(ms.size_of(scale) == 1 or channel_vector(scale, y), scale, "is not per channel")
        need_same_type(op.result, y)
        need_f32(y)
        need_foldable(scale)
        return product, scale

    def rewrite(
        self, op: ms.MulOp, found: tuple[ms.TensorOp, SSAValue], rewriter: PatternRewriter
    ) -> None:
        product, scale = found
        b = builder_at(op, rewriter)
        scale = b.reshape(scale, [ms.size_of(scale)])
        names = [name for name, _ in product.get_irdl_definition().operands]
        operands = [
            b(ms.MulOp(x, scale)) if name in _LAST_PRODUCT[type(product)] else x
            for name, x in zip(names, product.group(product.operands), strict=True)
            if isinstance(x, SSAValue)
        ]
        y = rewriter.insert(product.rebuilt(operands)).result
        replace(op, b.reshape(y, ms.dims_of(op.result)), rewriter)


class FoldFlattenedTranspose(Fusion[ms.TransposeOp, tuple[ms.LinearOp, Axis]]):
    """linear(flatten(transpose(x)), w) -> linear(flatten(x), w with its rows reordered).

    This is the conversion between a network's last convolution and its classifier.
    """

    root = ms.TransposeOp

    def match(self, op: ms.TransposeOp) -> tuple[ms.LinearOp, Axis]:
        flatten = sole_user(op.result)
        linear = sole_user(flatten.result) if isinstance(flatten, ms.ReshapeOp) else None
        if not isinstance(flatten, ms.ReshapeOp) or not isinstance(linear, ms.LinearOp):
            raise Miss(op, "is not flattened for a linear layer alone")
        need(linear.input is flatten.result, flatten, "is a parameter")
        need(_is_constant(linear.weight), linear.weight, "is not a constant")
        need(linear.quantize_input != "per_block", linear, "quantises blocks of its input")
        if (view := view_through(op.input, [op, flatten])) is None:
            raise Miss(flatten, "cuts across the transposed axes")
        depth = view.shape[-1]
        rows = merged([run for axis in view.axes[:-1] for run in axis])
        need(rows == merged([Run(ms.count_of(op.input) // depth, depth)]), op, "moves the rows")
        return linear, view.axes[-1]

    def rewrite(
        self, op: ms.TransposeOp, found: tuple[ms.LinearOp, Axis], rewriter: PatternRewriter
    ) -> None:
        linear, runs = found
        b = FoldingBuilder.at(linear, rewriter, within_budget=False)
        shape = ms.shape_of(linear.weight)
        ranks = [len(runs) - rank for rank in nesting([run.stride for run in runs])]
        weight = b.reshape(linear.weight, (*(r.size for r in runs), shape[1]))
        weight = b.transpose(weight, (*inverse(ranks), len(runs)))
        weight = b.reshape(weight, shape)
        x = b.reshape(op.input, ms.dims_of(linear.input))
        replace(
            linear,
            builder_at(linear, rewriter)(linear.rebuilt([x, weight, *linear.operands[2:]])),
            rewriter,
        )
