"""Elementwise ops."""

import numpy as np

from ...dialects import ms
from ...dialects.ms.core.types import BOOL, BOOLS, F16, F32, INTEGERS
from .graph import CONVERTERS, NUMBERS, REALS, Graph, since, type_code

register, alike = CONVERTERS.register, CONVERTERS.register_alike


alike(NUMBERS, "Abs Add Div Maximum:Max Minimum:Min Mul Neg Pow Select:Where Sign Sub")
alike(NUMBERS, "Greater GreaterEqual:GreaterOrEqual Less LessEqual:LessOrEqual")
alike(NUMBERS | BOOLS, "Equal")
alike(BOOLS, "LogicalAnd:And LogicalNot:Not LogicalOr:Or NotEqual:Xor")
alike(REALS, "Acos Acosh AddN:Sum Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor IsNan:IsNaN")
alike(REALS, "Log Reciprocal Relu Round Sigmoid Sin Sinh Sqrt Tan Tanh")
alike({F16, F32}, "Elu HardSigmoid LeakyRelu Softplus")
alike({F16, F32}, "HardSwish", since(14))
alike(INTEGERS, "BitwiseAnd BitwiseOr BitwiseXor", since(18))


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
