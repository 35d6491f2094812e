"""Elementwise ops."""

from collections.abc import Set
from functools import partial

import numpy as np

from ...dialects import ms
from ...dialects.ms.core.types import BOOL, BOOLS, F16, F32, INTEGERS
from .graph import CONVERTERS, NUMBERS, REALS, Graph, since, type_code

register = CONVERTERS.register


def _same(dtypes: Set[ms.DType], names: str, opset: int = 0) -> None:
    """Ops with the same operands and attributes, as `Ours` or `Ours:Theirs`."""
    for name in names.split():
        ours, theirs = name.split(":")[0], name.split(":")[-1]
        convert = partial(_renamed, name=theirs)
        register(getattr(ms, f"{ours}Op"), dtypes=dtypes, when=since(opset))(convert)


def _renamed(g: Graph, op: ms.ElementwiseOp, name: str) -> str:
    return g(name, *op.operands, **op.attribute_values())


_same(NUMBERS, "Abs Add Div Maximum:Max Minimum:Min Mul Neg Pow Select:Where Sign Sub")
_same(NUMBERS, "Greater GreaterEqual:GreaterOrEqual Less LessEqual:LessOrEqual")
_same(NUMBERS | BOOLS, "Equal")
_same(BOOLS, "LogicalAnd:And LogicalNot:Not LogicalOr:Or NotEqual:Xor")
_same(REALS, "Acos Acosh AddN:Sum Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor IsNan:IsNaN")
_same(REALS, "Log Reciprocal Relu Round Sigmoid Sin Sinh Sqrt Tan Tanh")
_same({F16, F32}, "Elu HardSigmoid LeakyRelu Softplus")
_same({F16, F32}, "HardSwish", 14)
_same(INTEGERS, "BitwiseAnd BitwiseOr BitwiseXor", 18)


@register(ms.GeluOp, dtypes={F16, F32}, when=since(20))
def gelu(g: Graph, op: ms.GeluOp) -> str:
    return g("Gelu", op.input, approximate="tanh" if op.approximate else "none")


@register(ms.Relu6Op, dtypes=REALS)
def relu6(g: Graph, op: ms.Relu6Op) -> str:
    return g("Clip", op.input, *(np.array(bound, ms.dtype_of(op.input)) for bound in (0, 6)))


@register(ms.SquareOp, dtypes=REALS)
def square(g: Graph, op: ms.SquareOp) -> str:
    """As a power, which is how engines know it in a norm."""
    return g("Pow", op.input, np.array(2, ms.dtype_of(op.input)))


@register(ms.ModOp, dtypes=REALS)
@register(ms.FloorModOp, dtypes=NUMBERS - REALS)
def remainder(g: Graph, op: ms.BinaryOp) -> str:
    return g("Mod", *op.operands, fmod=int(isinstance(op, ms.ModOp)))


@register(ms.CastOp)
def cast(g: Graph, op: ms.CastOp) -> str:
    return g("Cast", op.input, to=type_code(op.to))


@register(ms.ZerosLikeOp, dtypes=NUMBERS | {BOOL})
def zeros_like(g: Graph, op: ms.ZerosLikeOp) -> str:
    return g("Expand", np.zeros((), ms.dtype_of(op.input)), g("Shape", op.input))
