"""Quantised activations. `Graph` itself writes quantised weights."""

from collections.abc import Sequence

from ...dialects import ms
from ...dialects.ms.constants.derived import reshaped_data
from ...dialects.ms.constants.quantized import Quantized
from ...dialects.ms.core.types import F32
from .graph import CONVERTERS, Graph, type_code

register = CONVERTERS.register


def _has_one_scale(_: Graph, op: ms.QuantizeOp | ms.DequantizeOp) -> bool:
    return (
        ms.dtype_of(op.scale) == F32
        and ms.dtype_of(op.zero_point).itemsize == 1
        and ms.rank_of(op.scale) == ms.rank_of(op.zero_point) == 0
        and not (isinstance(op, ms.QuantizeOp) and op.ties_away)
        and not isinstance(op.input.owner, ms.CastOp)  # ONNX Runtime's optimiser trips over that.
    )


@register(ms.QuantizeOp, ms.DequantizeOp, when=_has_one_scale)
def linear_quantization(g: Graph, op: ms.QuantizeOp | ms.DequantizeOp) -> str:
    return g(f"{type(op).__name__.removesuffix('Op')}Linear", *op.operands)


@register(ms.DynamicQuantizeOp, dtypes={F32})
def dynamic_quantize(g: Graph, op: ms.DynamicQuantizeOp) -> Sequence[str]:
    return g.node("DynamicQuantizeLinear", [op.input], 3)


def _by_column(op: ms.LinearOp) -> Quantized | None:
    if op.quantize_input != "per_tensor" or not isinstance(op.weight.owner, ms.ConstantOp):
        return None
    found = Quantized.of(op.weight.owner.data)
    if not found or found.has_offset or found.scale.shape[0] > 1:
        return None
    return found.refined((found.block[0], 1))


@register(ms.LinearOp, when=lambda _, op: _by_column(op) is not None)
def dynamic_product(g: Graph, op: ms.LinearOp) -> str:
    """As ONNX Runtime's own quantiser writes it."""
    weight, constant = _by_column(op), op.weight.owner
    assert weight is not None
    assert isinstance(constant, ms.ConstantOp)
    zeros, scales = (
        g.stored(constant, reshaped_data(x, weight.shape[1:])) for x in weight.tables[:2]
    )
    x, scale, zero = g.node("DynamicQuantizeLinear", [op.input], 3)
    total = g("MatMulInteger", x, g.stored(constant, weight.integers), zero, zeros)
    y = g("Mul", g("Cast", total, to=type_code(F32)), g("Mul", scale, scales))
    return y if op.bias is None else g("Add", y, op.bias)
