"""Lite's elementwise primitives."""

from math import inf, log

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import F32, FLOATS, INTEGERS, may_equal
from ..common.converters import binary, identity, number, unary, variadic
from ..common.node import Converter, Converters, Node
from ..common.type_ids import dtype_with_id
from .activations import KINDS, activated, clip
from .indexing import coordinates


def arithmetic(op: type[ms.BinaryOp]) -> Converter:
    return lambda node: activated(node, node.b(op(node.tensor(0), node.tensor(1))))


def not_equal(node: Node) -> SSAValue:
    """Lite has no IsNaN, and writes it as x != x."""
    x, y = node.tensor(0), node.tensor(1)
    return node.b(ms.IsNanOp(x) if x is y and ms.dtype_of(x) in FLOATS else ms.NotEqualOp(x, y))


CONVERTERS = Converters(
    Abs=unary(ms.AbsOp),
    AddFusion=arithmetic(ms.AddOp),
    Ceil=unary(ms.CeilOp),
    Clip=lambda node: clip(node, node.tensor(0)),
    Cos=unary(ms.CosOp),
    DivFusion=arithmetic(ms.DivOp),
    Dropout=identity,
    Elu=unary(ms.EluOp, number("alpha")),
    Equal=binary(ms.EqualOp),
    Erf=unary(ms.ErfOp),
    Floor=unary(ms.FloorOp),
    FloorDiv=binary(ms.FloorDivOp),
    FloorMod=binary(ms.FloorModOp),
    Greater=binary(ms.GreaterOp),
    GreaterEqual=binary(ms.GreaterEqualOp),
    LeakyRelu=unary(ms.LeakyReluOp, number("alpha")),
    Less=binary(ms.LessOp),
    LessEqual=binary(ms.LessEqualOp),
    Log=unary(ms.LogOp),
    LogicalAnd=binary(ms.LogicalAndOp),
    LogicalNot=unary(ms.LogicalNotOp),
    LogicalOr=binary(ms.LogicalOrOp),
    Maximum=binary(ms.MaximumOp),
    Minimum=binary(ms.MinimumOp),
    Mod=binary(ms.ModOp),
    MulFusion=arithmetic(ms.MulOp),
    Neg=unary(ms.NegOp),
    NotEqual=not_equal,
    RealDiv=binary(ms.DivOp),
    Reciprocal=unary(ms.ReciprocalOp),
    Round=unary(ms.RoundOp),
    Rsqrt=unary(ms.RsqrtOp),
    Sin=unary(ms.SinOp),
    Sqrt=unary(ms.SqrtOp),
    Square=unary(ms.SquareOp),
    SubFusion=arithmetic(ms.SubOp),
    ZerosLike=unary(ms.ZerosLikeOp),
)


@CONVERTERS.register("Activation")
def activation(node: Node) -> SSAValue:
    node.ignore("alpha", "min", "max", "approximate")  # Each belongs to one or two of the types.
    return node.choice("type", KINDS)(node, node.tensor(0))


@CONVERTERS.register("AddN")
def add_n(node: Node) -> SSAValue:
    terms = node.tensors()
    if len({term.type for term in terms}) == 1:
        return node.b(ms.AddNOp(terms))
    return variadic(ms.AddOp)(node)


@CONVERTERS.register("Eltwise")
def eltwise(node: Node) -> SSAValue:
    return variadic(node.choice("mode", {0: ms.MulOp, 1: ms.AddOp, 2: ms.MaximumOp}))(node)


@CONVERTERS.register("SquaredDifference")
def squared_difference(node: Node) -> SSAValue:
    return node.b(ms.SquareOp(node.b(ms.SubOp(node.tensor(0), node.tensor(1)))))


@CONVERTERS.register("IsFinite")
def is_finite(node: Node) -> SSAValue:
    b, x = node.b, node.tensor(0)
    return b(ms.LessOp(b(ms.AbsOp(x)), builders.scalar(b, inf, x)))


def _scaled_and_shifted(node: Node) -> SSAValue:
    b, shift = node.b, node.number("shift")
    x = builders.scaled(b, node.tensor(0), node.number("scale"))
    return b(ms.AddOp(x, builders.scalar(b, shift, x))) if shift else x


@CONVERTERS.register("ExpFusion")
def exponential(node: Node) -> SSAValue:
    """base^(scale · x + shift), where a base of -1 is e."""
    base = node.number("base")
    require(base == -1 or base > 0, f"base must be positive or -1, but is {base}")
    factor = 1 if base == -1 else log(base)
    return node.b(ms.ExpOp(builders.scaled(node.b, _scaled_and_shifted(node), factor)))


@CONVERTERS.register("PowFusion")
def power(node: Node) -> SSAValue:
    x, exponent = _scaled_and_shifted(node), node.tensor(1)
    if ms.dtype_of(x) not in INTEGERS:
        exponent = node.b.cast(exponent, ms.dtype_of(x))
    return node.b(ms.PowOp(x, exponent))


@CONVERTERS.register("Cast")
def cast(node: Node) -> SSAValue:
    return node.b.cast(node.tensor(0), dtype_with_id(node.integer("dtype", at=1)))


@CONVERTERS.register("QuantDTypeCast")
def quantised_cast(node: Node) -> SSAValue:
    b, x = node.b, node.tensor(0)
    dtype, axis = dtype_with_id(node.integer("dtype")), node.integer("axis")

    def parameters(side: str, kind: ms.DType) -> tuple[SSAValue, SSAValue]:
        steps = node.elements(f"{side}_scale", None, "f", "numbers")
        fits = steps.size > 0 and bool(((steps > 0) & (steps <= np.finfo(F32).max)).all())
        require(fits, f"the {side} must have a positive scale")
        zero_points = np.array(node.integers(f"{side}_zero_point"))
        fits = bool((zero_points == zero_points.astype(kind)).all())
        require(fits, f"the zero point of the {side} must be {kind}")
        return b.constant(steps.astype(F32)), b.constant(zero_points.astype(kind))

    # A float tensor's parameters only record the range in which it was calibrated.
    node.ignore("input_scale", "input_zero_point", "result_scale", "result_zero_point")
    if ms.dtype_of(x) in INTEGERS:
        x = builders.dequantize(b, x, *parameters("input", ms.dtype_of(x)), axis)
    if dtype in INTEGERS:
        return builders.quantize(b, x, *parameters("result", dtype), dtype, axis)
    return b.cast(x, dtype)


@CONVERTERS.register("DynamicQuant")
def dynamic_quantisation(node: Node) -> SSAValue:
    """Gives the reals that the integers stand for, as no tensor records their scale."""
    b, x = node.b, node.tensor(0)
    if not node.flag("symmetric"):
        return b(ms.DequantizeOp(*b.results(ms.DynamicQuantizeOp(x))))
    peak = b(ms.ReduceMaxOp(b(ms.AbsOp(x)), range(ms.rank_of(x))))
    scale, zero = b(ms.DivOp(peak, b.scalar(127, x))), b.splat(0, (), np.dtype(np.int8))
    return b(ms.DequantizeOp(b(ms.QuantizeOp(x, scale, zero, ties_away=True)), scale, zero))


@CONVERTERS.register("Select")
def select(node: Node) -> SSAValue:
    """Does not broadcast, but a condition of one element picks a whole operand."""
    b, condition, x, y = node.b, node.tensor(0), node.tensor(1), node.tensor(2)
    is_single = ms.size_of(condition) == 1
    for other in (y,) if is_single else (y, condition):
        require(
            may_equal(ms.shape_of(other), ms.shape_of(x)),
            f"{other.type} and {x.type} must have the same shape",
        )
    return b(ms.SelectOp(b.reshape(condition, ()) if is_single else condition, x, y))


@CONVERTERS.register("Where")
def where(node: Node) -> SSAValue:
    """A condition of shape [1] picks a whole operand, and flattens it."""
    if len(node.operands) == 1:
        return coordinates(node)
    y = node.b(ms.SelectOp(node.tensor(0), node.tensor(1), node.tensor(2)))
    is_flattened = ms.shape_of(node.tensor(0)) == (1,) and ms.size_of(y) != 1
    return node.b.reshape(y, [-1]) if is_flattened else y


@CONVERTERS.register("Assert")
def assertion(node: Node) -> SSAValue:
    node.ignore(*range(1, len(node.operands)))  # What Lite would print on failure.
    return node.b(ms.AssertOp(node.tensor(0)))
