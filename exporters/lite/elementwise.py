"""Elementwise ops."""

import numpy as np

from ...dialects import ms
from ...dialects.ms.core.types import BOOLS, F32, I32
from ...importers.common.type_ids import TYPE_IDS
from .graph import CONVERTERS, INTEGERS, NUMBERS, Graph, Tensor

register, alike = CONVERTERS.register, CONVERTERS.register_alike

_ACTIVATIONS: dict[type[ms.ElementwiseOp], int] = {
    ms.ReluOp: 1,
    ms.SigmoidOp: 2,
    ms.Relu6Op: 3,
    ms.LeakyReluOp: 5,
    ms.TanhOp: 10,
    ms.HardSwishOp: 12,
    ms.HardSigmoidOp: 13,
    ms.SiluOp: 18,
    ms.GeluOp: 19,
}
_FUSING = ("AddFusion", "Conv2DFusion", "Conv2dTransposeFusion", "MatMulFusion", "MulFusion")
"""These apply a ReLU or a ReLU6. SubFusion and DivFusion have the slot too, but Lite ignores it."""


alike(NUMBERS, "Add:AddFusion Sub:SubFusion Mul:MulFusion Maximum Minimum Mod")
alike(NUMBERS, "Equal NotEqual Greater GreaterEqual Less LessEqual")
alike(BOOLS, "LogicalAnd LogicalNot LogicalOr")
alike({F32}, "Abs Ceil Cos Erf Floor Log Neg Sin Sqrt Square")
alike({F32}, "Div:DivFusion Exp:ExpFusion Pow:PowFusion")
alike(NUMBERS, "Select", when=lambda _, op: len(set(map(ms.shape_of, op.operands))) == 1)


def _is_an_activation(_: Graph, op: ms.ElementwiseOp) -> bool:
    if isinstance(op, ms.HardSigmoidOp):
        return np.float32(op.alpha) == np.float32(1 / 6) and op.beta == 0.5
    return True


@register(*_ACTIVATIONS, dtypes={F32}, when=_is_an_activation)
def activation(g: Graph, op: ms.UnaryOp) -> Tensor:
    code, source = _ACTIVATIONS[type(op)], g.sole_producer(op.input)
    is_clamp = isinstance(op, ms.ReluOp | ms.Relu6Op)
    if is_clamp and source and source.primitive in _FUSING and "activation" not in source.attrs:
        source.attrs["activation"] = code
        return source.outputs[0]
    attrs = {} if isinstance(op, ms.HardSigmoidOp) else op.attribute_values()
    return g("Activation", op.input, type=code, **attrs)


@register(ms.DivOp, dtypes=INTEGERS)
def divide(g: Graph, op: ms.DivOp) -> Tensor:
    """Releases of Lite round an integer FloorDiv in different ways, so it gets no remainder."""
    return g("FloorDiv", g("SubFusion", op.lhs, g("Mod", op.lhs, op.rhs)), op.rhs)


@register(ms.CastOp, dtypes=NUMBERS | BOOLS, when=lambda _, op: op.to in NUMBERS)
def cast(g: Graph, op: ms.CastOp) -> Tensor:
    if {ms.dtype_of(op.input), op.to} <= INTEGERS:
        return g.tensor_of(op.input)
    return g("Cast", op.input, [TYPE_IDS[I32 if op.to in INTEGERS else op.to]])
