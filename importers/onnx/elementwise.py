"""ONNX's elementwise ops."""

from functools import reduce
from math import inf, nan

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import common_dtype, require
from ...dialects.ms.core.types import (
    BOOL,
    F32,
    F64,
    FLOATS,
    I64,
    INTEGERS,
    NUMBERS,
    broadcast_shapes,
    unnamed,
)
from ..common.converters import binary, identity, ternary, unary, variadic
from ..common.node import Converters, Node
from .values import dtype_from

CONVERTERS = Converters(
    Abs=unary(ms.AbsOp),
    Acos=unary(ms.AcosOp),
    Acosh=unary(ms.AcoshOp),
    Add=binary(ms.AddOp),
    And=binary(ms.LogicalAndOp),
    Asin=unary(ms.AsinOp),
    Asinh=unary(ms.AsinhOp),
    Atan=unary(ms.AtanOp),
    Atanh=unary(ms.AtanhOp),
    BitwiseAnd=binary(ms.BitwiseAndOp),
    BitwiseOr=binary(ms.BitwiseOrOp),
    BitwiseXor=binary(ms.BitwiseXorOp),
    Ceil=unary(ms.CeilOp),
    Cos=unary(ms.CosOp),
    Cosh=unary(ms.CoshOp),
    Div=binary(ms.DivOp),
    Equal=binary(ms.EqualOp),
    Erf=unary(ms.ErfOp),
    Exp=unary(ms.ExpOp),
    Expm1=unary(ms.Expm1Op),
    Floor=unary(ms.FloorOp),
    Greater=binary(ms.GreaterOp),
    GreaterOrEqual=binary(ms.GreaterEqualOp),
    HardSwish=unary(ms.HardSwishOp),
    Identity=identity,
    IsNaN=unary(ms.IsNanOp),
    Less=binary(ms.LessOp),
    LessOrEqual=binary(ms.LessEqualOp),
    Log=unary(ms.LogOp),
    Log1p=unary(ms.Log1pOp),
    Max=variadic(ms.MaximumOp),
    Min=variadic(ms.MinimumOp),
    Mul=binary(ms.MulOp),
    Neg=unary(ms.NegOp),
    Not=unary(ms.LogicalNotOp),
    Or=binary(ms.LogicalOrOp),
    Reciprocal=unary(ms.ReciprocalOp),
    Relu=unary(ms.ReluOp),
    Round=unary(ms.RoundOp),
    Sigmoid=unary(ms.SigmoidOp),
    Sign=unary(ms.SignOp),
    Sin=unary(ms.SinOp),
    Sinh=unary(ms.SinhOp),
    Softplus=unary(ms.SoftplusOp),
    Sqrt=unary(ms.SqrtOp),
    Sub=binary(ms.SubOp),
    Tan=unary(ms.TanOp),
    Tanh=unary(ms.TanhOp),
    Where=ternary(ms.SelectOp),
    Xor=binary(ms.NotEqualOp),
)

# These only bear on 8-bit floats, which are refused as types.
_FLOAT8_ATTRIBUTES = ("saturate", "round_mode")


@CONVERTERS.register("Cast")
def cast(node: Node) -> SSAValue:
    node.ignore(*_FLOAT8_ATTRIBUTES)
    return node.b.cast(node.tensor(0), dtype_from(node.integer("to")))


@CONVERTERS.register("CastLike")
def cast_like(node: Node) -> SSAValue:
    node.ignore(*_FLOAT8_ATTRIBUTES)
    return node.b.cast(node.tensor(0), ms.dtype_of(node.tensor(1)))


def _wide_sum(b: ms.GraphBuilder, terms: list[SSAValue]) -> SSAValue:
    return reduce(lambda x, y: b(ms.AddOp(x, y)), (builders.widened(b, term) for term in terms))


@CONVERTERS.register("Sum")
def sum_(node: Node) -> SSAValue:
    b, terms = node.b, node.tensors()
    dtype = common_dtype(NUMBERS, *terms)
    if all(map(ms.is_static, terms)):
        shape = unnamed(broadcast_shapes(*map(ms.shape_of, terms)))
        return b(ms.AddNOp([builders.broadcast(b, term, shape) for term in terms]))
    # An unknown size may turn out to be 1 and broadcast, which `ms.add_n` does not allow.
    return b.cast(_wide_sum(b, terms), dtype)


@CONVERTERS.register("Mean")
def mean(node: Node) -> SSAValue:
    b, terms = node.b, node.tensors()
    dtype, total = common_dtype(NUMBERS, *terms), _wide_sum(b, terms)
    return b.cast(b(ms.DivOp(total, builders.scalar(b, len(terms), total))), dtype)


@CONVERTERS.register("Mod")
def mod(node: Node) -> SSAValue:
    op = ms.ModOp if node.flag("fmod") else ms.FloorModOp
    return node.b(op(node.tensor(0), node.tensor(1)))


@CONVERTERS.register("Pow")
def power(node: Node) -> SSAValue:
    """The exponent may have a type of its own. Then the power is taken in one that holds both."""
    b, base, exponent = node.b, node.tensor(0), node.tensor(1)
    dtype = ms.dtype_of(base)
    both = {dtype, ms.dtype_of(exponent)}
    if len(both) == 1:
        wide = dtype
    elif both <= INTEGERS:
        wide = I64
    else:
        wide = F64 if dtype in INTEGERS or F64 in both else F32
    return b.cast(b(ms.PowOp(b.cast(base, wide), b.cast(exponent, wide))), dtype)


@CONVERTERS.register("Clip")
def clip(node: Node) -> SSAValue:
    x = node.tensor(0)
    if node.version >= 11:
        return builders.clip(node.b, x, node.optional_tensor(1), node.optional_tensor(2))
    largest = float(np.finfo(F32).max)
    bounds = node.number("min", -largest), node.number("max", largest)
    return builders.clip(node.b, x, *(builders.scalar(node.b, bound, x) for bound in bounds))


@CONVERTERS.register("Dropout")
def dropout(node: Node) -> tuple[SSAValue, ...]:
    require(not node.flag("training_mode", at=2), "training mode is not supported")
    node.ignore(1, "ratio", "seed")
    b, x = node.b, node.tensor(0)
    if node.result_count == 1:
        return (x,)
    mask_type = BOOL if node.version >= 10 else ms.dtype_of(x)
    return x, builders.filled(b, 1, builders.dimensions(b, x), mask_type)


@CONVERTERS.register("IsInf")
def is_inf(node: Node) -> SSAValue:
    b, x = node.b, node.tensor(0)
    require(ms.dtype_of(x) in FLOATS, f"operand 0 must be of floats, but is {x.type}")
    # Nothing equals NaN.
    low, high = (
        b(ms.EqualOp(x, b.scalar(end if node.flag(name, True) else nan, x)))
        for name, end in (("detect_negative", -inf), ("detect_positive", inf))
    )
    return b(ms.LogicalOrOp(low, high))


@CONVERTERS.register("BitwiseNot")
def bitwise_not(node: Node) -> SSAValue:
    b, x = node.b, node.tensor(0)
    return b(ms.BitwiseXorOp(x, b.constant(np.array(-1).astype(ms.dtype_of(x)))))


@CONVERTERS.register("BitShift")
def bit_shift(node: Node) -> SSAValue:
    op = node.choice("direction", {"LEFT": ms.ShiftLeftOp, "RIGHT": ms.ShiftRightOp})
    return node.b(op(node.tensor(0), node.tensor(1)))
