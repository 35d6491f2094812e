"""MindIR's arithmetic on mixed types and plain numbers, and its formulas of several ops."""

from collections.abc import Callable
from math import log

import numpy as np
from xdsl.ir import Operation, SSAValue

from ...dialects import ms
from ...dialects.ms import _spellings as spell
from ...dialects.ms._types import BOOL, F32, FLOATS, I64
from .._node import Node, Row, Table
from .._rows import rounding_once

Binary = Callable[[SSAValue, SSAValue], Operation]


def _as_float(node: Node, x: SSAValue) -> SSAValue:
    return x if ms.dtype_of(x) in FLOATS else node.b.cast(x, F32)


def _promoted(node: Node, x: SSAValue, number: float) -> tuple[SSAValue, SSAValue]:
    """Both in the tensor's type, unless the number is of a higher kind: bool < integer < float."""
    if isinstance(number, float):
        x = _as_float(node, x)
    elif ms.dtype_of(x) == BOOL and not isinstance(number, bool):
        x = node.b.cast(x, I64)
    return x, spell.scalar(node.b, number, x)


def _precedence(dtype: ms.DType) -> int:
    return dtype.itemsize if dtype in FLOATS else int(dtype != BOOL)


def _operands(node: Node) -> tuple[SSAValue, SSAValue]:
    """Two tensors. One of a lower kind, or the narrower float, takes the type of the other."""
    x, y = node.tensor(0), node.tensor(1)
    first, second = (_precedence(ms.dtype_of(v)) for v in (x, y))
    if first == second:
        return x, y
    dtype = ms.dtype_of(x if first > second else y)
    return node.b.cast(x, dtype), node.b.cast(y, dtype)


def with_tensor(op: Binary) -> Row:
    return lambda node: node.b(op(*_operands(node)))


def with_number(op: Binary) -> Row:
    return lambda node: node.b(op(*_promoted(node, node.tensor(0), node.number("other", at=1))))


def with_scaled_number(op: Binary) -> Row:
    def row(node: Node) -> SSAValue:
        number = node.number("other", at=1) * node.number("alpha", at=2)
        return node.b(op(*_promoted(node, node.tensor(0), number)))

    return row


def with_scaled_tensor(op: Binary) -> Row:
    def row(node: Node) -> SSAValue:
        x, y = _operands(node)
        return node.b(op(x, spell.scaled(node.b, y, node.number("alpha", at=2))))

    return row


def logarithm(base: float) -> Row:
    return rounding_once(lambda node, x: spell.scaled(node.b, node.b(ms.LogOp(x)), 1 / log(base)))


ROWS = Table(
    Add=with_tensor(ms.AddOp),
    AddExt=with_scaled_tensor(ms.AddOp),
    AddScalar=with_scaled_number(ms.AddOp),
    BitwiseAndScalar=with_number(ms.BitwiseAndOp),
    BitwiseOrScalar=with_number(ms.BitwiseOrOp),
    BitwiseXorScalar=with_number(ms.BitwiseXorOp),
    EqScalar=with_number(ms.EqualOp),
    FloorDivScalar=with_number(ms.FloorDivOp),
    FmodScalar=with_number(ms.ModOp),
    GreaterEqualScalar=with_number(ms.GreaterEqualOp),
    LessScalar=with_number(ms.LessOp),
    Log2=logarithm(2),
    Log10=logarithm(10),
    Mul=with_tensor(ms.MulOp),
    Muls=with_number(ms.MulOp),
    PowTensorScalar=with_number(ms.PowOp),
    RealDiv=with_tensor(ms.DivOp),
    RemainderTensorScalar=with_number(ms.FloorModOp),
    Sub=with_tensor(ms.SubOp),
    SubExt=with_scaled_tensor(ms.SubOp),
    SubScalar=with_scaled_number(ms.SubOp),
)


@ROWS.row("Div")
def divide(node: Node) -> SSAValue:
    """Integers give a float, whereas RealDiv truncates their quotient."""
    return node.b(ms.DivOp(*(_as_float(node, x) for x in _operands(node))))


@ROWS.row("Divs")
def divide_by_number(node: Node) -> SSAValue:
    return node.b(ms.DivOp(*_promoted(node, node.tensor(0), float(node.number("other", at=1)))))


@ROWS.row("DivMod")
def divide_and_round(node: Node) -> SSAValue:
    b, x, y = node.b, node.tensor(0), node.tensor(1)
    if node.choice("rounding_mode", {1: "trunc", 2: "floor"}, at=2) == "floor":
        return b(ms.FloorDivOp(x, y))
    quotient = b(ms.DivOp(x, y))
    return _truncated(b, quotient) if ms.dtype_of(x) in FLOATS else quotient


@ROWS.row("Trunc")
def truncate(node: Node) -> SSAValue:
    return _truncated(node.b, node.tensor(0))


def _truncated(b: ms.GraphBuilder, x: SSAValue) -> SSAValue:
    return b(ms.SelectOp(b(ms.LessOp(x, b.scalar(0, x))), b(ms.CeilOp(x)), b(ms.FloorOp(x))))


@ROWS.row("Round")
def round_to_even(node: Node) -> SSAValue:
    node.expect("decimals", 0, at=1)
    return node.b(ms.RoundOp(node.tensor(0)))


@ROWS.row("PowScalarTensor")
def power_of_number(node: Node) -> SSAValue:
    exponent, base = _promoted(node, node.tensor(1), node.number("input", at=0))
    return node.b(ms.PowOp(base, exponent))


@ROWS.row("Exp2")
def power_of_two(node: Node) -> SSAValue:
    exponent, base = _promoted(node, node.tensor(0), 2.0)
    return node.b(ms.PowOp(base, exponent))


def against_infinity(op: Binary) -> Row:
    def row(node: Node) -> SSAValue:
        x = _as_float(node, node.tensor(0))
        return node.b(op(node.b(ms.AbsOp(x)), node.b.scalar(np.inf, x)))

    return row


ROWS.update(IsFinite=against_infinity(ms.LessOp), IsInf=against_infinity(ms.EqualOp))


@ROWS.row("NanToNum")
def nan_to_number(node: Node) -> SSAValue:
    b, x = node.b, node.tensor(0)
    is_nan = b(ms.IsNanOp(x))
    largest = float(np.nextafter(np.array(np.inf, ms.dtype_of(x)), np.array(0, ms.dtype_of(x))))
    y = b(ms.SelectOp(is_nan, spell.scalar(b, node.number("nan", 0, at=1), x), x))
    for at, name, sign in ((2, "posinf", 1), (3, "neginf", -1)):
        number = spell.scalar(b, node.number(name, sign * largest, at=at), x)
        y = b(ms.SelectOp(b(ms.EqualOp(x, b.scalar(sign * np.inf, x))), number, y))
    return y


@ROWS.row("ClampScalar", "Hardtanh")
def clamp_to_numbers(node: Node) -> SSAValue:
    b, x = node.b, node.tensor(0)
    low, high = (
        node.number(name, at=at) if node.has(name, at) else None
        for at, name in ((1, "min"), (2, "max"))
    )
    if (low, high) == (0, 6):  # How `mint` spells ReLU6.
        return b(ms.Relu6Op(x))
    return spell.clip(b, x, *(v if v is None else spell.scalar(b, v, x) for v in (low, high)))


@ROWS.row("ClampTensor")
def clamp(node: Node) -> SSAValue:
    return spell.clip(node.b, node.tensor(0), node.optional_tensor(1), node.optional_tensor(2))


@ROWS.row("MaskedFillScalar")
def masked_fill(node: Node) -> SSAValue:
    b, x = node.b, node.tensor(0)
    return b(ms.SelectOp(node.tensor(1), spell.scalar(b, node.number("value", at=2), x), x))


@ROWS.row("Lerp")
@rounding_once
def interpolate(node: Node, start: SSAValue) -> SSAValue:
    b = node.b
    end, weight = (spell.widened(b, node.tensor(index)) for index in (1, 2))
    return b(ms.AddOp(start, b(ms.MulOp(weight, b(ms.SubOp(end, start))))))


@ROWS.row("Addcmul")
@rounding_once
def add_product(node: Node, x: SSAValue) -> SSAValue:
    b = node.b
    y, z, factor = (spell.widened(b, node.tensor(index)) for index in (1, 2, 3))
    return b(ms.AddOp(x, b(ms.MulOp(b(ms.MulOp(y, z)), factor))))
