"""MindIR ops on Python's numbers and tuples of them, as a model computes with its shapes.

A scalar is a number, or a tensor of rank 0 if it depends on a dynamic size.
"""

import operator
from collections.abc import Callable
from functools import reduce

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.diagnostics import MsOptError
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import BOOL, F32, F64, FLOATS, I64
from ...dialects.ms.ops.dynamic import static_range
from ..common.graph import Value
from ..common.node import Converter, Converters, Node
from .values import dtype_attribute

Scalar = float | SSAValue

CONVERTERS = Converters()


def _scalar(value: Value) -> Scalar:
    if isinstance(value, int | float) or (isinstance(value, SSAValue) and not ms.rank_of(value)):
        return value
    raise MsOptError("the operands must be scalars")


def _scalars(node: Node, index: int) -> list[Scalar]:
    if not isinstance(items := node.operand(index), tuple):
        raise MsOptError(f"operand {index} must be a tuple")
    return list(map(_scalar, items))


def _tensor(b: ms.GraphBuilder, x: Scalar, dtype: ms.DType) -> SSAValue:
    return b.cast(x if isinstance(x, SSAValue) else b.constant(np.array(x)), dtype)


def _is_float(x: Scalar) -> bool:
    return ms.dtype_of(x) in FLOATS if isinstance(x, SSAValue) else isinstance(x, float)


def _applied(
    b: ms.GraphBuilder,
    function: Callable[[float, float], float],
    op: type[ms.BinaryOp],
    x: Scalar,
    y: Scalar,
) -> Scalar:
    if isinstance(x, SSAValue) or isinstance(y, SSAValue):
        dtype = F64 if op is ms.DivOp or _is_float(x) or _is_float(y) else I64
        return b(op(_tensor(b, x, dtype), _tensor(b, y, dtype)))
    try:
        return function(x, y)
    except ArithmeticError as error:
        raise MsOptError(str(error)) from None


def _binary(function: Callable[[float, float], float], op: type[ms.BinaryOp]) -> Converter:
    def convert(node: Node) -> Scalar:
        return _applied(node.b, function, op, _scalar(node.operand(0)), _scalar(node.operand(1)))

    return convert


CONVERTERS.update(
    ScalarAdd=_binary(operator.add, ms.AddOp),
    ScalarSub=_binary(operator.sub, ms.SubOp),
    ScalarMul=_binary(operator.mul, ms.MulOp),
    ScalarDiv=_binary(lambda x, y: x / y, ms.DivOp),
    ScalarFloorDiv=_binary(lambda x, y: x // y, ms.FloorDivOp),
    ScalarMod=_binary(operator.mod, ms.FloorModOp),
    ScalarMax=_binary(max, ms.MaximumOp),
    ScalarMin=_binary(min, ms.MinimumOp),
    ScalarEq=_binary(operator.eq, ms.EqualOp),
    ScalarGe=_binary(operator.ge, ms.GreaterEqualOp),
    ScalarGt=_binary(operator.gt, ms.GreaterOp),
    ScalarLe=_binary(operator.le, ms.LessEqualOp),
    ScalarLt=_binary(operator.lt, ms.LessOp),
)


@CONVERTERS.register("ScalarUsub")
def negate(node: Node) -> Scalar:
    return _applied(node.b, operator.sub, ms.SubOp, 0, _scalar(node.operand(0)))


@CONVERTERS.register("ScalarBool")
def truth(node: Node) -> Scalar:
    x = _scalar(node.operand(0))
    return node.b.cast(x, BOOL) if isinstance(x, SSAValue) else bool(x)


@CONVERTERS.register("BoolNot", "bool_not")
def bool_not(node: Node) -> Scalar:
    x = truth(node)
    return node.b(ms.LogicalNotOp(x)) if isinstance(x, SSAValue) else not x


@CONVERTERS.register("tuple_equal", "list_equal")
def tuple_equal(node: Node) -> Scalar:
    b, first, second = node.b, _scalars(node, 0), _scalars(node, 1)
    if len(first) != len(second):
        return False
    pairs = ((x, y) for x, y in zip(first, second, strict=True) if x is not y)
    answers = [_applied(b, operator.eq, ms.EqualOp, x, y) for x, y in pairs]
    if False in answers:
        return False
    open_ = [answer for answer in answers if isinstance(answer, SSAValue)]
    return reduce(lambda x, y: b(ms.LogicalAndOp(x, y)), open_) if open_ else True


@CONVERTERS.register("ScalarToTensor")
def scalar_to_tensor(node: Node) -> SSAValue:
    return _tensor(node.b, _scalar(node.operand(0)), dtype_attribute(node, 1))


@CONVERTERS.register("TensorToScalar")
def tensor_to_scalar(node: Node) -> Scalar:
    x = node.tensor(0)
    return node.number("input", at=0) if node.is_known(x) else node.b.reshape(x, ())


def _steps(node: Node) -> SSAValue:
    b, bounds = node.b, [_scalar(node.operand(at)) for at in range(3)]
    tensors = (ms.dtype_of(x) for x in bounds if isinstance(x, SSAValue))
    dtype = F32 if any(map(_is_float, bounds)) else next(tensors, I64)
    match bounds:
        case [int() | float() as start, int() | float() as stop, int() | float() as step]:
            return static_range(b, start, stop, step, dtype)
        case _:
            return b(ms.RangeOp(*(_tensor(b, x, dtype) for x in bounds)))


@CONVERTERS.register("Range")
def bounded_range(node: Node) -> SSAValue:
    node.ignore("maxlen", 3)  # It only sizes MindSpore's own buffer.
    return _steps(node)


@CONVERTERS.register("Arange")
def arange(node: Node) -> SSAValue:
    steps = _steps(node)
    return node.b.cast(steps, dtype_attribute(node, 3, ms.dtype_of(steps)))


@CONVERTERS.register("TupleToTensor")
def tuple_to_tensor(node: Node) -> SSAValue:
    b, items, dtype = node.b, _scalars(node, 0), dtype_attribute(node, 1)
    require(bool(items), "operand 0 is an empty tuple")
    return builders.stack(b, [_tensor(b, item, dtype) for item in items], 0)


@CONVERTERS.register("TensorShape")
def tensor_shape(node: Node) -> SSAValue:
    return builders.size_vector(node.b, builders.dimensions(node.b, node.tensor(0)))


@CONVERTERS.register("Size")
def size(node: Node) -> Scalar:
    return builders.size_product(node.b, builders.dimensions(node.b, node.tensor(0)))
