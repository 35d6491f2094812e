"""Products with quantised weights, for a back end or for another system."""

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import ms
from ...dialects.ms.constants.quantized import Quantized
from ...dialects.ms.core.builder import builder_at, replace


class SplitMixedWeight(RewritePattern):
    """A product with a weight of differently quantised parts -> one for each part, side by side."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.LinearOp, rewriter: PatternRewriter, /) -> None:
        data = op.weight.owner.data if isinstance(op.weight.owner, ms.ConstantOp) else None
        if not isinstance(data, ms.Derived) or not isinstance(join := data.op(), ms.ConcatOp):
            return
        if join.axis != 1 or Quantized.of(data) or not any(map(Quantized.of, data.operands)):
            return
        b, parts, start = builder_at(op, rewriter), list[SSAValue](), 0
        for part in data.operands:
            bias = op.bias and b(ms.SliceOp(op.bias, 0, start, start + part.shape[1]))
            parts.append(b(ms.LinearOp(op.input, b(ms.ConstantOp(part)), bias, op.quantize_input)))
            start += part.shape[1]
        replace(op, b(ms.ConcatOp(parts, -1)), rewriter)


class KeepInputExact(RewritePattern):
    """Rounding by blocks only serves our own kernels. Another engine has its ways to multiply."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.LinearOp, rewriter: PatternRewriter, /) -> None:
        if op.quantize_input == "per_block":
            rewriter.replace(op, op.rebuilt(quantize_input="none"))
