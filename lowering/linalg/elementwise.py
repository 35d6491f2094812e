"""Constants, and elementwise ops as the bodies of a `linalg.generic`."""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import (
    AnyDenseElement,
    BytesAttr,
    DenseIntOrFPElementsAttr,
    TensorType,
    f32,
    i16,
)
from xdsl.ir import Operation, SSAValue

from ...dialects import ms
from ...dialects.ms.core.types import ALL_DTYPES, BF16, BOOL, F32, FLOATS, NARROW_FLOATS
from .builder import CONVERTERS, LinalgBuilder, broadcast_loops, scalar_type

register = CONVERTERS.register

_U16, _U32 = np.dtype(np.uint16), np.dtype(np.uint32)
_Scalar = Callable[..., Operation]


def _compare(floats: str, integers: str) -> dict[str, _Scalar]:
    signed, unsigned = (integers if integers in ("eq", "ne") else sign + integers for sign in "su")
    return {
        "f": partial(arith.CmpfOp, arg=floats),
        "i": partial(arith.CmpiOp, arg=signed),
        "ub": partial(arith.CmpiOp, arg=unsigned),
    }


_SCALARS: dict[type[ms.ElementwiseOp], dict[str, _Scalar]] = {
    ms.AddOp: {"f": arith.AddfOp, "iu": arith.AddiOp},
    ms.SubOp: {"f": arith.SubfOp, "iu": arith.SubiOp},
    ms.MulOp: {"f": arith.MulfOp, "iu": arith.MuliOp},
    ms.DivOp: {"f": arith.DivfOp, "i": arith.DivSIOp, "u": arith.DivUIOp},
    ms.ModOp: {"i": arith.RemSIOp, "u": arith.RemUIOp},
    ms.PowOp: {"f": math.PowFOp, "i": math.IPowIOp},
    ms.MaximumOp: {"f": arith.MaximumfOp, "i": arith.MaxSIOp, "u": arith.MaxUIOp},
    ms.MinimumOp: {"f": arith.MinimumfOp, "i": arith.MinSIOp, "u": arith.MinUIOp},
    ms.EqualOp: _compare("oeq", "eq"),
    ms.NotEqualOp: _compare("une", "ne"),
    ms.LessOp: _compare("olt", "lt"),
    ms.LessEqualOp: _compare("ole", "le"),
    ms.GreaterOp: _compare("ogt", "gt"),
    ms.GreaterEqualOp: _compare("oge", "ge"),
    ms.SelectOp: {"fiub": arith.SelectOp},
    ms.LogicalAndOp: {"b": arith.AndIOp},
    ms.LogicalOrOp: {"b": arith.OrIOp},
    ms.BitwiseAndOp: {"iu": arith.AndIOp},
    ms.BitwiseOrOp: {"iu": arith.OrIOp},
    ms.BitwiseXorOp: {"iu": arith.XOrIOp},
    ms.NegOp: {"f": arith.NegfOp},
    ms.AbsOp: {"f": math.AbsFOp},
    ms.Expm1Op: {"f": math.ExpM1Op},
    ms.RoundOp: {"f": math.RoundEvenOp},
}
"""By the kinds of NumPy's element types."""

_SAME = "Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor Log Log1p Rsqrt Sin Sinh Sqrt"
for _name in (*_SAME.split(), "Tan", "Tanh"):
    _SCALARS[getattr(ms, f"{_name}Op")] = {"f": getattr(math, f"{_name}Op")}

COMPUTED = ALL_DTYPES - NARROW_FLOATS
"""Narrow floats are widened first, as `ms` rounds only their results."""


def _scalar_op(op_type: type[ms.ElementwiseOp], dtype: ms.DType) -> _Scalar | None:
    return next((op for kinds, op in _SCALARS[op_type].items() if dtype.kind in kinds), None)


def applied(
    b: LinalgBuilder, op_type: type[ms.ElementwiseOp], dtype: ms.DType, *elements: SSAValue
) -> SSAValue:
    scalar = _scalar_op(op_type, dtype)
    assert scalar is not None
    return b(scalar(*elements))


def mapped(b: LinalgBuilder, op: ms.TensorOp, body: Callable[..., SSAValue]) -> SSAValue:
    """`body` takes a builder and an element of each operand."""
    shape = ms.dims_of(op.result)
    inputs = [(x, broadcast_loops(ms.dims_of(x), shape)) for x in op.operands]

    def without_output(b: LinalgBuilder, *elements: SSAValue) -> SSAValue:
        return body(b, *elements[:-1])

    return b.generic(inputs, b.empty(op.result.type), without_output)


def _has_scalar(_: object, op: ms.ElementwiseOp) -> bool:
    return _scalar_op(type(op), ms.dtype_of(op.operands[-1])) is not None


@register(*_SCALARS, dtypes=COMPUTED, when=_has_scalar)
def elementwise(b: LinalgBuilder, op: ms.ElementwiseOp) -> SSAValue:
    def body(b: LinalgBuilder, *elements: SSAValue) -> SSAValue:
        return applied(b, type(op), ms.dtype_of(op.operands[-1]), *elements)

    return mapped(b, op, body)


@register(ms.LogicalNotOp)
def logical_not(b: LinalgBuilder, op: ms.LogicalNotOp) -> SSAValue:
    def body(b: LinalgBuilder, x: SSAValue) -> SSAValue:
        return b(arith.XOrIOp(x, b.number(True, BOOL)))

    return mapped(b, op, body)


def converted(b: LinalgBuilder, x: SSAValue, source: ms.DType, target: ms.DType) -> SSAValue:
    """A scalar of another type. A float must be in an integer's range."""

    def to(op: type[Operation]) -> SSAValue:
        return b(op.create(operands=[x], result_types=[scalar_type(target)]))

    if source in NARROW_FLOATS and target != F32:
        return converted(b, converted(b, x, source, F32), F32, target)
    if source == BF16:
        # By its bits, as a compiler may take an `extf` after a `truncf` for no change.
        bits = converted(b, b(arith.BitcastOp(x, i16)), _U16, _U32)
        return b(arith.BitcastOp(b(arith.ShLIOp(bits, b.number(16, _U32))), f32))
    if target == BOOL:
        return applied(b, ms.NotEqualOp, source, x, b.number(0, source))
    if source in FLOATS and target in FLOATS:
        return to(arith.ExtFOp if source.itemsize < target.itemsize else arith.TruncFOp)
    if source in FLOATS:
        return to(arith.FPToSIOp if target.kind == "i" else arith.FPToUIOp)
    if target in FLOATS:
        return to(arith.SIToFPOp if source.kind == "i" else arith.UIToFPOp)
    if source == BOOL or source.itemsize < target.itemsize:
        return to(arith.ExtSIOp if source.kind == "i" else arith.ExtUIOp)
    return to(arith.TruncIOp) if source.itemsize > target.itemsize else x


@register(ms.CastOp)
def cast_(b: LinalgBuilder, op: ms.CastOp) -> SSAValue:
    return mapped(b, op, partial(converted, source=ms.dtype_of(op.input), target=op.to))


_LISTED = 100
"""xDSL prints so many elements as numbers, and more as bytes."""


@register(ms.ConstantOp)
def constant(b: LinalgBuilder, op: ms.ConstantOp) -> SSAValue:
    """What xDSL and MLIR would not both read back from a `dense<>` is built of integers."""
    dtype, like = op.data.dtype, op.result.type
    if not ms.size_of(like):
        return b.empty(like)
    array = np.ascontiguousarray(op.array()).reshape(op.data.shape)
    bits = array.view(f"i{dtype.itemsize}")
    if (bits == bits.flat[0]).all():
        return b.filled(array.flat[0].item(), like)

    def dense(elements: ms.Array, result: ms.DType) -> arith.ConstantOp:
        kind = cast(AnyDenseElement, scalar_type(elements.dtype))
        value = DenseIntOrFPElementsAttr(
            TensorType(kind, array.shape), BytesAttr(elements.tobytes())
        )
        return arith.ConstantOp(value, ms.tensor(array.shape, result))

    plain = dense(array, dtype)
    is_listed = array.size <= _LISTED
    is_misread = dtype in FLOATS and ((is_listed and "0x" in str(plain.value)) or not array.any())
    if dtype != BOOL and not is_misread:
        return b(plain)

    def body(b: LinalgBuilder, x: SSAValue, _: SSAValue) -> SSAValue:
        convert = arith.TruncIOp if dtype == BOOL else arith.BitcastOp
        return b(convert.create(operands=[x], result_types=[scalar_type(dtype)]))

    return b.generic([(b(dense(bits, bits.dtype)), range(array.ndim))], b.empty(like), body)
