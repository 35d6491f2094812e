"""Elementwise ops."""

from collections.abc import Set
from functools import partial

import numpy as np

from ...dialects import ms
from ...dialects.ms.core.types import BOOLS, F32
from ...importers.common.type_ids import TYPE_IDS
from .graph import CONVERTERS, I32, INTEGERS, NUMBERS, Graph, Tensor

register = CONVERTERS.register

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


def _same(dtypes: Set[ms.DType], names: str) -> None:
    """Ops with the same operands, as `Ours` or `Ours:Theirs`."""
    for name in names.split():
        ours, theirs = name.split(":")[0], name.split(":")[-1]
        convert = partial(_renamed, name=theirs)
        register(getattr(ms, f"{ours}Op"), dtypes=dtypes)(convert)


def _renamed(g: Graph, op: ms.ElementwiseOp, name: str) -> Tensor:
    return g(name, *op.operands)


_same(NUMBERS, "Add:AddFusion Sub:SubFusion Mul:MulFusion Maximum Minimum Mod")
_same(NUMBERS, "Equal NotEqual Greater GreaterEqual Less LessEqual")
_same(BOOLS, "LogicalAnd LogicalNot LogicalOr")
_same(
    {F32},
    "Abs Ceil Cos Div:DivFusion Erf Exp:ExpFusion Floor Log Neg Pow:PowFusion Sin Sqrt Square",
)


def _is_an_activation(_: Graph, op: ms.ElementwiseOp) -> bool:
    return not isinstance(op, ms.HardSigmoidOp) or (np.float32(op.alpha), op.beta) == (
        np.float32(1 / 6),
        0.5,
    )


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


@register(
    ms.SelectOp,
    dtypes={F32} | INTEGERS,
    when=lambda _, op: len(set(map(ms.shape_of, op.operands))) == 1,
)
def select(g: Graph, op: ms.SelectOp) -> Tensor:
    return g("Select", *op.operands)


@register(ms.CastOp, dtypes=NUMBERS | BOOLS, when=lambda _, op: op.to in NUMBERS)
def cast(g: Graph, op: ms.CastOp) -> Tensor:
    if {ms.dtype_of(op.input), op.to} <= INTEGERS:
        return g.tensor_of(op.input)
    return g("Cast", op.input, [TYPE_IDS[I32 if op.to in INTEGERS else op.to]])
