"""Quantised arithmetic, in any variant, becomes float ops between `quantize` and `dequantize`.

That form fuses as floats do, and the lowering finds the integer kernels in it.
"""

from math import prod

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from ..dialects import ms
from ..dialects.ms.constants.quantized import Quantized, sole_value
from ..dialects.ms.core.builder import builder_at, replace
from ..dialects.ms.core.types import F32, F64
from .rewrite.fusion import Fusion, need, need_f32, need_same_type
from .rewrite.matcher import Miss


class CancelRequantization(Fusion[ms.QuantizeOp, SSAValue]):
    """quantize(dequantize(q)) -> q, for the same scale and zero point."""

    root = ms.QuantizeOp

    def match(self, op: ms.QuantizeOp) -> SSAValue:
        if not isinstance(inner := op.input.owner, ms.DequantizeOp):
            raise Miss(op.input, "is no dequantisation")
        need(inner.operands[1:] == op.operands[1:], op, "has another scale or zero point")
        need(1e-30 < abs(ms.splat_value(op.scale) or 0) < 1e30, op.scale, "may lose the integers")
        need(ms.dtype_of(op.result).itemsize <= 2, op, "has more bits than a float keeps")
        need_same_type(op.result, inner.input)
        return inner.input

    def rewrite(self, op: ms.QuantizeOp, found: SSAValue, rewriter: PatternRewriter) -> None:
        replace(op, found, rewriter)


_Product = ms.MatMulOp | ms.LinearOp | ms.Conv2dOp


def _before_reshape(x: SSAValue) -> SSAValue:
    return x.owner.input if isinstance(x.owner, ms.ReshapeOp) else x


def _cast_to(x: SSAValue, *dtypes: str) -> SSAValue:
    """What casts to these types, from the last to the first, have made `x` of."""
    for dtype in dtypes:
        if not isinstance(cast := x.owner, ms.CastOp) or cast.to.name != dtype:
            raise Miss(x, f"is no cast to {dtype}")
        x = cast.input
    return x


def _centred(x: SSAValue) -> ms.DequantizeOp:
    op = _before_reshape(x).owner
    if not isinstance(op, ms.DequantizeOp) or ms.splat_value(op.scale) != 1:
        raise Miss(x, "is no difference of integers")
    need(ms.dtype_of(op.input).itemsize == 1, op, "has more than 8 bits")
    need(ms.dims_of(op.result) == ms.dims_of(op.input), op, "broadcasts its integers")
    return op


class ScaleIntegerProduct(Fusion[ms.MulOp, tuple[_Product, ms.DequantizeOp]]):
    """float(int(a · b)) · (s · t) -> (a · s) · (b · t), where a and b are centred bytes in f64.

    That is ONNX's MatMulInteger or ConvInteger, and the scales that follow it. The new product is
    in f32. s is the scale that a was dynamically quantised with, or else 1.
    """

    root = ms.MulOp

    def match(self, op: ms.MulOp) -> tuple[_Product, ms.DequantizeOp]:
        total = _cast_to(op.lhs, "float32", "int32")
        product = _before_reshape(total).owner
        if not isinstance(product, _Product) or len(product.operands) != 2:
            raise Miss(total, "is no plain product")
        need(ms.dtype_of(total) == F64, product, "is not exact")
        left, weight = _centred(product.operands[0]), product.operands[1]
        if not isinstance(weight.owner, ms.ConstantOp):
            _centred(weight)
        else:
            need(_are_centred_bytes(weight.owner.data), weight, "is no difference of bytes")
        if isinstance(product, ms.Conv2dOp):
            need(product.activation == "none", product, "has an activation")
            need(ms.size_of(op.rhs) == 1, op.rhs, "is not one scale")
            depth = prod(ms.shape_of(weight)[1:]) if ms.is_static(weight) else 0
        else:
            is_row = ms.size_of(op.rhs) in (1, (1, *ms.shape_of(op.rhs))[-1])
            need(is_row and ms.is_static(op.rhs), op.rhs, "is not one scale for each column")
            need(total is product.result or ms.size_of(op.rhs) == 1, total, "has lost its columns")
            depth = ms.shape_of(weight)[-2]
        need(0 < depth <= 2**31 // 255**2, product, "may overflow 32 bits")
        need_same_type(op.result, op.lhs)
        return product, left

    def rewrite(
        self, op: ms.MulOp, found: tuple[_Product, ms.DequantizeOp], rewriter: PatternRewriter
    ) -> None:
        product, left = found
        b, (x, weight) = builder_at(op, rewriter), product.operands
        own, scale = b.splat(1, (), F32), op.rhs
        if isinstance(both := scale.owner, ms.MulOp) and (
            isinstance(source := left.input.owner, ms.DynamicQuantizeOp)
            and source.results[1] in both.operands
        ):
            own, scale = both.operands[:: 1 if both.lhs is source.results[1] else -1]
        rows = b(ms.DequantizeOp(left.input, own, left.zero_point))
        if isinstance(reshape := x.owner, ms.ReshapeOp):
            rows = b(reshape.rebuilt([rows]))
        scale = b.reshape(scale, [ms.size_of(scale)])
        y = b(product.rebuilt([rows, b(ms.MulOp(b.cast(weight, F32), scale))]))
        if isinstance(reshape := _cast_to(op.lhs, "float32", "int32").owner, ms.ReshapeOp):
            y = b(reshape.rebuilt([y]))
        replace(op, y, rewriter)


def _are_centred_bytes(data: ms.TensorData) -> bool:
    if isinstance(data, ms.Inline):
        elements = data.array() if data.element is None else data.element
        return bool(((elements == elements.round()) & (abs(elements) <= 255)).all())
    found = Quantized.of(data)
    return found is not None and sole_value(found.scale) == 1 and not found.has_offset


class AbsorbDynamicQuantization(Fusion[ms.LinearOp, SSAValue]):
    """linear(dequantize(dynamic_quantize(x))) -> linear(x), which quantises its input itself."""

    root = ms.LinearOp

    def match(self, op: ms.LinearOp) -> SSAValue:
        need(op.quantize_input == "none", op, "quantises its input already")
        if not isinstance(inner := op.input.owner, ms.DequantizeOp):
            raise Miss(op.input, "is no dequantisation")
        if not isinstance(source := inner.input.owner, ms.DynamicQuantizeOp):
            raise Miss(inner.input, "is no dynamic quantisation")
        need(tuple(inner.operands) == tuple(source.results), inner, "has another scale")
        need_f32(source.input)
        return source.input

    def rewrite(self, op: ms.LinearOp, found: SSAValue, rewriter: PatternRewriter) -> None:
        rewriter.replace(op, op.rebuilt([found, *op.operands[1:]], quantize_input="per_tensor"))
