"""Primitive ops in terms of simpler ones. None leads back to itself, so expanding ends."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
from xdsl.ir import Operation, SSAValue

from ...dialects import ms
from ...dialects.ms.builders.terms import Term
from ...dialects.ms.sizes.dims import product_of


def _gelu(x: Term, approximate: bool) -> Term:
    if approximate:
        inner = ((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)).unary(ms.TanhOp)
    else:
        inner = (x / math.sqrt(2)).unary(ms.ErfOp)
    return x * 0.5 * (inner + 1)


def _log1p(x: Term) -> Term:
    """The quotient makes up for the rounding of 1 + x."""
    u = x + 1
    return (u.unary(ms.LogOp) * (x / (u - 1))).unless(u.equals(1) | u.equals(math.inf), x)


def _expm1(x: Term) -> Term:
    """The same for the rounding of exp(x), near 0."""
    u = x.unary(ms.ExpOp)
    near_zero = ((u - 1) * (x / u.unary(ms.LogOp))).unless(u.equals(1), x)
    return (u - 1).unless(x.unary(ms.AbsOp) < 1, near_zero)


def _round(x: Term) -> Term:
    """From 2 to the power of the mantissa's bits on, floats are whole numbers."""
    whole, size = 2.0 ** np.finfo(x.dtype).nmant, x.unary(ms.AbsOp)
    return x.unless(size < whole, (size + whole - whole) * x.unary(ms.SignOp))


def _sign(x: Term) -> Term:
    positive = x.unless(x > 0, 1)
    return positive if x.dtype.kind == "u" else positive.unless(x < 0, -1)


def _has_other_sign(remainder: Term, divisor: Term) -> Term:
    return ((remainder < 0) & (divisor > 0)) | ((remainder > 0) & (divisor < 0))


def _floor_div(x: Term, y: Term) -> Term:
    quotient = x / y
    if x.dtype.kind == "f":
        return quotient.unary(ms.FloorOp)
    return quotient.unless(_has_other_sign(x - quotient * y, y), quotient - 1)


def _floor_mod(x: Term, y: Term) -> Term:
    remainder = x.binary(ms.ModOp, y)
    return remainder.unless(_has_other_sign(remainder, y), remainder + y)


_UNARY: dict[type[Operation], Callable[[Term], Term]] = {
    ms.AbsOp: lambda x: x if x.dtype.kind == "u" else x.at_least(-x),
    ms.CoshOp: lambda x: (x.unary(ms.ExpOp) + (-x).unary(ms.ExpOp)) / 2,
    ms.Expm1Op: _expm1,
    ms.HardSwishOp: lambda x: x * (x + 3).unary(ms.Relu6Op) / 6,
    ms.IsNanOp: lambda x: x.binary(ms.NotEqualOp, x),
    ms.Log1pOp: _log1p,
    ms.NegOp: lambda x: x * -1 if x.dtype.kind == "f" else x.like(0) - x,
    ms.QuickGeluOp: lambda x: x * (x * 1.702).unary(ms.SigmoidOp),
    ms.ReciprocalOp: lambda x: 1 / x,
    ms.Relu6Op: lambda x: x.at_least(0).at_most(6),
    ms.ReluOp: lambda x: x.at_least(0),
    ms.RoundOp: _round,
    ms.RsqrtOp: lambda x: 1 / x.unary(ms.SqrtOp),
    ms.SigmoidOp: lambda x: 1 / ((-x).unary(ms.ExpOp) + 1),
    ms.SignOp: _sign,
    ms.SiluOp: lambda x: x * x.unary(ms.SigmoidOp),
    ms.SinhOp: lambda x: (x.unary(ms.Expm1Op) - (-x).unary(ms.Expm1Op)) / 2,
    ms.SoftplusOp: lambda x: x.at_least(0) + (-x.unary(ms.AbsOp)).unary(ms.ExpOp).unary(ms.Log1pOp),
    ms.SquareOp: lambda x: x * x,
    ms.TanOp: lambda x: x.unary(ms.SinOp) / x.unary(ms.CosOp),
}


def _elementwise(op: ms.ElementwiseOp, x: Term, *others: Term) -> Term | None:
    match op:
        case ms.AddNOp():
            return reduce(operator.add, others, x)
        case ms.EluOp():
            return x.unless(x < 0, x.unary(ms.Expm1Op) * op.alpha)
        case ms.FloorDivOp():
            return _floor_div(x, *others)
        case ms.FloorModOp():
            return _floor_mod(x, *others)
        case ms.GeluOp():
            return _gelu(x, op.approximate)
        case ms.HardSigmoidOp():
            return (x * op.alpha + op.beta).at_least(0).at_most(1)
        case ms.LeakyReluOp():
            return x.unless(x < 0, x * op.alpha)
        case ms.ModOp() if x.dtype.kind != "f":
            return x - x / others[0] * others[0]
        case ms.NotEqualOp():
            return x.equals(*others).unary(ms.LogicalNotOp)
        case _:
            return _UNARY[type(op)](x) if type(op) in _UNARY else None


def expansion(op: ms.TensorOp, b: ms.GraphBuilder) -> Sequence[SSAValue] | None:
    match op:
        case ms.QuantizeOp() | ms.DequantizeOp():
            return op.decompose(b)
        case ms.ElementwiseOp():
            result = _elementwise(op, *(Term(b, x) for x in op.operands))
            return result and [result.value]
        case ms.ReduceOp() if not op.axes:
            return [op.input]
        case ms.ReduceMeanOp() if ms.is_sized(op.input):
            count = product_of(ms.dims_of(op.input)[axis] for axis in op.axes)
            total = b(ms.ReduceSumOp(op.input, op.axes, op.keep_dims))
            return [b(ms.DivOp(total, b.dim(count, ms.dtype_of(total))))]
        case ms.NormOp() | ms.SoftmaxOp():
            return op.decompose(b)
        case ms.MatMulOp() if all(map(ms.is_sized, op.operands)):
            return op.decompose(b)
        case _:
            return None
