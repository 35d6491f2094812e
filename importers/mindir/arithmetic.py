"""MindIR's arithmetic on mixed types and plain numbers, and its formulas of several ops."""

from collections.abc import Callable
from math import log

import numpy as np
from xdsl.ir import Operation, SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.types import BOOL, F32, F64, FLOATS, I64
from ..common.converters import rounding_once
from ..common.node import Converter, Converters, Node

Binary = Callable[[SSAValue, SSAValue], Operation]


def _as_float(node: Node, x: SSAValue) -> SSAValue:
    return x if ms.dtype_of(x) in FLOATS else node.b.cast(x, F32)


def _promoted(node: Node, x: SSAValue, number: float) -> tuple[SSAValue, SSAValue]:
    """Both in the tensor's type, unless the number is of a higher kind: bool < integer < float."""
    if isinstance(number, float):
        x = _as_float(node, x)
    elif ms.dtype_of(x) == BOOL and not isinstance(number, bool):
        x = node.b.cast(x, I64)
    return x, builders.scalar(node.b, number, x)


def _precedence(dtype: ms.DType) -> int:
    return dtype.itemsize if dtype in FLOATS else int(dtype != BOOL)


def _operands(node: Node) -> tuple[SSAValue, SSAValue]:
    """Two tensors. One of a lower kind, or the narrower one, takes the type of the other."""
    x, y = node.tensor(0), node.tensor(1)
    first, second = ms.dtype_of(x), ms.dtype_of(y)
    if first.kind == second.kind == "i":
        dtype = np.promote_types(first, second)
    elif _precedence(first) == _precedence(second):
        return x, y
    else:
        dtype = max(first, second, key=_precedence)
    return node.b.cast(x, dtype), node.b.cast(y, dtype)


def _tensor_and_number(node: Node) -> tuple[SSAValue, SSAValue]:
    return _promoted(node, node.tensor(0), node.number("other", at=1))


def with_tensor(op: Binary) -> Converter:
    return lambda node: node.b(op(*_operands(node)))


def with_number(op: Binary) -> Converter:
    return lambda node: node.b(op(*_tensor_and_number(node)))


def with_scaled_number(op: Binary) -> Converter:
    def convert(node: Node) -> SSAValue:
        number = node.number("other", at=1) * node.number("alpha", at=2)
        return node.b(op(*_promoted(node, node.tensor(0), number)))

    return convert


def with_scaled_tensor(op: Binary) -> Converter:
    def convert(node: Node) -> SSAValue:
        x, y = _operands(node)
        return node.b(op(x, builders.scaled(node.b, y, node.number("alpha", at=2))))

    return convert


def logarithm(base: float) -> Converter:
    return rounding_once(
        lambda node, x: builders.scaled(node.b, node.b(ms.LogOp(x)), 1 / log(base))
    )


CONVERTERS = Converters(
    Add=with_tensor(ms.AddOp),
    AddExt=with_scaled_tensor(ms.AddOp),
    AddScalar=with_scaled_number(ms.AddOp),
    BitwiseAndScalar=with_number(ms.BitwiseAndOp),
    BitwiseOrScalar=with_number(ms.BitwiseOrOp),
    BitwiseXorScalar=with_number(ms.BitwiseXorOp),
    EqScalar=with_number(ms.EqualOp),
    Equal=with_tensor(ms.EqualOp),
    FmodScalar=with_number(ms.ModOp),
    GreaterEqualScalar=with_number(ms.GreaterEqualOp),
    Less=with_tensor(ms.LessOp),
    LessScalar=with_number(ms.LessOp),
    Log2=logarithm(2),
    Log10=logarithm(10),
    Muls=with_number(ms.MulOp),
    PowTensorScalar=with_number(ms.PowOp),
    RealDiv=with_tensor(ms.DivOp),
    RemainderTensorScalar=with_number(ms.FloorModOp),
    RemainderTensorTensor=with_tensor(ms.FloorModOp),
    Sub=with_tensor(ms.SubOp),
    SubExt=with_scaled_tensor(ms.SubOp),
    SubScalar=with_scaled_number(ms.SubOp),
)


def _narrowed(node: Node, result: SSAValue) -> SSAValue:
    """A float of rank 0 does not widen the floats that it multiplies or divides."""
    shaped = [x for x in map(node.tensor, range(2)) if ms.rank_of(x)]
    if len(shaped) == 1 and ms.dtype_of(shaped[0]) in FLOATS:
        return node.b.cast(result, ms.dtype_of(shaped[0]))
    return result


@CONVERTERS.register("Mul")
def multiply(node: Node) -> SSAValue:
    return _narrowed(node, node.b(ms.MulOp(*_operands(node))))


@CONVERTERS.register("Div")
def divide(node: Node) -> SSAValue:
    """Integers give a float, whereas RealDiv truncates their quotient."""
    return _narrowed(node, node.b(ms.DivOp(*(_as_float(node, x) for x in _operands(node)))))


def _floored(b: ms.GraphBuilder, x: SSAValue, y: SSAValue) -> SSAValue:
    """Floats divide in f64, as 2.5 // 0.1 is 24, though their quotient in f32 rounds to 25."""
    if (dtype := ms.dtype_of(x)) not in FLOATS:
        return b(ms.FloorDivOp(x, y))
    return b.cast(b(ms.FloorDivOp(b.cast(x, F64), b.cast(y, F64))), dtype)


@CONVERTERS.register("Divs")
def divide_by_number(node: Node) -> SSAValue:
    return node.b(ms.DivOp(*_promoted(node, node.tensor(0), float(node.number("other", at=1)))))


def _rounded_quotient(node: Node, x: SSAValue, y: SSAValue) -> SSAValue:
    b = node.b
    if not node.has("rounding_mode", 2):
        return b(ms.DivOp(_as_float(node, x), _as_float(node, y)))
    if node.choice("rounding_mode", {1: "trunc", 2: "floor"}, at=2) == "floor":
        return _floored(b, x, y)
    quotient = b(ms.DivOp(x, y))
    return _truncated(b, quotient) if ms.dtype_of(x) in FLOATS else quotient


def _truncated(b: ms.GraphBuilder, x: SSAValue) -> SSAValue:
    return b(ms.SelectOp(b(ms.LessOp(x, b.scalar(0, x))), b(ms.CeilOp(x)), b(ms.FloorOp(x))))


CONVERTERS.update(
    DivMod=lambda node: _rounded_quotient(node, *_operands(node)),
    DivMods=lambda node: _rounded_quotient(node, *_tensor_and_number(node)),
    FloorDiv=lambda node: _floored(node.b, *_operands(node)),
    FloorDivScalar=lambda node: _floored(node.b, *_tensor_and_number(node)),
    Trunc=lambda node: _truncated(node.b, node.tensor(0)),
)


@CONVERTERS.register("Round")
def round_to_even(node: Node) -> SSAValue:
    node.expect("decimals", 0, at=1)
    return node.b(ms.RoundOp(node.tensor(0)))


@CONVERTERS.register("PowScalarTensor")
def power_of_number(node: Node) -> SSAValue:
    exponent, base = _promoted(node, node.tensor(1), node.number("input", at=0))
    return node.b(ms.PowOp(base, exponent))


@CONVERTERS.register("Exp2")
def power_of_two(node: Node) -> SSAValue:
    exponent, base = _promoted(node, node.tensor(0), 2.0)
    return node.b(ms.PowOp(base, exponent))


def against_infinity(op: Binary) -> Converter:
    def convert(node: Node) -> SSAValue:
        x = _as_float(node, node.tensor(0))
        return node.b(op(node.b(ms.AbsOp(x)), node.b.scalar(np.inf, x)))

    return convert


CONVERTERS.update(IsFinite=against_infinity(ms.LessOp), IsInf=against_infinity(ms.EqualOp))


@CONVERTERS.register("NanToNum")
def nan_to_number(node: Node) -> SSAValue:
    b, x = node.b, node.tensor(0)
    is_nan = b(ms.IsNanOp(x))
    largest = float(np.nextafter(np.array(np.inf, ms.dtype_of(x)), np.array(0, ms.dtype_of(x))))
    y = b(ms.SelectOp(is_nan, builders.scalar(b, node.number("nan", 0, at=1), x), x))
    for at, name, sign in ((2, "posinf", 1), (3, "neginf", -1)):
        number = builders.scalar(b, node.number(name, sign * largest, at=at), x)
        y = b(ms.SelectOp(b(ms.EqualOp(x, b.scalar(sign * np.inf, x))), number, y))
    return y


@CONVERTERS.register("ClampScalar", "Hardtanh")
def clamp_to_numbers(node: Node) -> SSAValue:
    b, x = node.b, node.tensor(0)
    low, high = (
        node.number(name, at=at) if node.has(name, at) else None
        for at, name in ((1, "min"), (2, "max"))
    )
    if (low, high) == (0, 6):  # How `mint` writes ReLU6.
        return b(ms.Relu6Op(x))
    return builders.clip(b, x, *(v if v is None else builders.scalar(b, v, x) for v in (low, high)))


@CONVERTERS.register("ClampTensor")
def clamp(node: Node) -> SSAValue:
    return builders.clip(node.b, node.tensor(0), node.optional_tensor(1), node.optional_tensor(2))


@CONVERTERS.register("MaskedFillScalar")
def masked_fill(node: Node) -> SSAValue:
    b, x = node.b, node.tensor(0)
    return b(ms.SelectOp(node.tensor(1), builders.scalar(b, node.number("value", at=2), x), x))


@CONVERTERS.register("Lerp")
@rounding_once
def interpolate(node: Node, start: SSAValue) -> SSAValue:
    b = node.b
    end, weight = (builders.widened(b, node.tensor(index)) for index in (1, 2))
    return b(ms.AddOp(start, b(ms.MulOp(weight, b(ms.SubOp(end, start))))))


@CONVERTERS.register("Addcmul")
@rounding_once
def add_product(node: Node, x: SSAValue) -> SSAValue:
    b = node.b
    y, z = (builders.widened(b, node.tensor(index)) for index in (1, 2))
    factor = b.cast(node.tensor(3), ms.dtype_of(x))
    return b(ms.AddOp(x, b(ms.MulOp(b(ms.MulOp(y, z)), factor))))
