"""Ops that compute each element from the same element of each operand, which broadcast."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
from xdsl.ir import Operation, SSAValue

from .. import ms
from ..ms import GraphBuilder, builders
from ..ms.core.base import require, require_shape
from ..ms.core.types import INTEGERS
from .base import ANY, NnrtOp, Results, Values, define, define_subclass
from .enums import DataType
from .enums import OperationType as Op
from .parameters import flag, fuse, integer, one_of, real


class ElementwiseOp(NnrtOp):
    DYNAMIC_SIZES: ClassVar = ANY


def _define_as(op_type: Op, target: Callable[..., Operation], doc: str, *operands: str) -> None:
    """Defines an op without parameters that is one op of `ms`."""

    def expand(self: NnrtOp, b: GraphBuilder, args: Values) -> Results:
        return b(target(*args))

    define_subclass(op_type, ElementwiseOp, doc, *operands, expand=expand)


_UNARY = {
    Op.ABS: (ms.AbsOp, "|x|."),
    Op.CEIL: (ms.CeilOp, "Rounds up."),
    Op.COS: (ms.CosOp, "The cosine."),
    Op.ERF: (ms.ErfOp, "The error function."),
    Op.FLOOR: (ms.FloorOp, "Rounds down."),
    Op.HARD_SIGMOID: (ms.HardSigmoidOp, "relu6(x + 3) / 6."),
    Op.HSWISH: (ms.HardSwishOp, "x · relu6(x + 3) / 6."),
    Op.LOG: (ms.LogOp, "The natural logarithm."),
    Op.LOGICAL_NOT: (ms.LogicalNotOp, "Not x."),
    Op.NEG: (ms.NegOp, "-x."),
    Op.RECIPROCAL: (ms.ReciprocalOp, "1 / x."),
    Op.RELU: (ms.ReluOp, "max(x, 0)."),
    Op.RELU6: (ms.Relu6Op, "min(max(x, 0), 6)."),
    Op.ROUND: (ms.RoundOp, "Rounds to the nearest integer, ties to even."),
    Op.RSQRT: (ms.RsqrtOp, "1 / √x."),
    Op.SIGMOID: (ms.SigmoidOp, "1 / (1 + exp(-x))."),
    Op.SIN: (ms.SinOp, "The sine."),
    Op.SQRT: (ms.SqrtOp, "√x."),
    Op.SQUARE: (ms.SquareOp, "x²."),
    Op.SWISH: (ms.SiluOp, "x · sigmoid(x)."),
    Op.TANH: (ms.TanhOp, "The hyperbolic tangent."),
}
_BINARY = {
    Op.EQUAL: (ms.EqualOp, "a == b."),
    Op.GREATER: (ms.GreaterOp, "a > b."),
    Op.GREATER_EQUAL: (ms.GreaterEqualOp, "a >= b."),
    Op.LESS: (ms.LessOp, "a < b."),
    Op.LESS_EQUAL: (ms.LessEqualOp, "a <= b."),
    Op.LOGICAL_AND: (ms.LogicalAndOp, "a and b."),
    Op.LOGICAL_OR: (ms.LogicalOrOp, "a or b."),
    Op.MAXIMUM: (ms.MaximumOp, "The larger of a and b."),
    Op.MINIMUM: (ms.MinimumOp, "The smaller of a and b."),
    Op.MOD: (ms.ModOp, "The remainder of a / b that has the sign of a."),
    Op.NOT_EQUAL: (ms.NotEqualOp, "a != b."),
}
for _type, (_target, _doc) in _UNARY.items():
    _define_as(_type, _target, _doc)
for _type, (_target, _doc) in _BINARY.items():
    _define_as(_type, _target, _doc, "a", "b")
_define_as(
    Op.WHERE, ms.SelectOp, "a where the condition holds, and b elsewhere.", "condition", "a", "b"
)


@define(Op.ADD, "a", "b")
class AddOp(ElementwiseOp):
    """activation(a + b)."""

    activationtype = fuse()

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return builders.activation(b, b(ms.AddOp(*args)), self.activationtype)


@define(Op.SUB, "a", "b")
class SubOp(ElementwiseOp):
    """activation(a - b)."""

    activationtype = fuse()

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return builders.activation(b, b(ms.SubOp(*args)), self.activationtype)


@define(Op.MUL, "a", "b")
class MulOp(ElementwiseOp):
    """activation(a · b)."""

    activation_type = fuse()

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return builders.activation(b, b(ms.MulOp(*args)), self.activation_type)


@define(Op.DIV, "a", "b")
class DivOp(ElementwiseOp):
    """activation(a / b). Integers truncate."""

    activationtype = fuse()

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return builders.activation(b, b(ms.DivOp(*args)), self.activationtype)


@define(Op.ELTWISE, "a", "b")
class EltwiseOp(ElementwiseOp):
    """The product, the sum or the larger of a and b."""

    mode = one_of(DataType.INT8, "product", "sum", "max")

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return b({"product": ms.MulOp, "sum": ms.AddOp, "max": ms.MaximumOp}[self.mode](*args))


@define(Op.SQUARED_DIFFERENCE, "a", "b")
class SquaredDifferenceOp(ElementwiseOp):
    """(a - b)²."""

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return b(ms.SquareOp(b(ms.SubOp(*args))))


class AffineOp(ElementwiseOp):
    scale = real(1.0)
    shift = real(0.0)

    def affine(self, b: GraphBuilder, x: SSAValue) -> SSAValue:
        x = builders.scaled(b, builders.widened(b, x), self.scale)
        return b(ms.AddOp(x, builders.scalar(b, self.shift, x))) if self.shift else x


@define(Op.POW, "input", "exponent")
class PowOp(AffineOp):
    """(scale · x + shift) to the power `exponent`."""

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        x, exponent = args
        base = self.affine(b, x)
        if ms.dtype_of(x) not in INTEGERS:
            exponent = b.cast(exponent, ms.dtype_of(base))
        return b.cast(b(ms.PowOp(base, exponent)), ms.dtype_of(x))


@define(Op.EXP)
class ExpOp(AffineOp):
    """`base` to the power scale · x + shift. A base of -1 is e."""

    base = real(-1.0)

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        base, x = self.base, self.affine(b, args[0])
        require(base == -1 or base > 0, f"base must be positive, or -1 for e, not {base}")
        y = b(ms.ExpOp(x) if base == -1 else ms.PowOp(builders.scalar(b, base, x), x))
        return b.cast(y, ms.dtype_of(args[0]))


@define(Op.GELU)
class GeluOp(ElementwiseOp):
    """x · Φ(x), by erf or, if `approximate`, by tanh."""

    approximate = flag()

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return b(ms.GeluOp(args[0], self.approximate))


@define(Op.LEAKY_RELU)
class LeakyReluOp(ElementwiseOp):
    """negative_slope · x where x is negative, and x elsewhere."""

    negative_slope = real(0.0)

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return b(ms.LeakyReluOp(args[0], self.negative_slope))


@define(Op.CLIP)
class ClipOp(ElementwiseOp):
    """x, limited to [min, max]."""

    max = real(0.0)
    min = real(0.0)

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        x, bounds = args[0], [self.min, self.max]
        require(self.min <= self.max, f"min {self.min} must not be above max {self.max}")
        if (dtype := ms.dtype_of(x)) in INTEGERS:
            limits = np.iinfo(dtype)
            bounds = [int(min(max(bound, limits.min), limits.max)) for bound in bounds]
        return builders.clip(b, x, *(builders.scalar(b, bound, x) for bound in bounds))


@define(Op.PRELU, "input", "weight")
class PreluOp(ElementwiseOp):
    """weight · x where x is negative, with one weight in all or for each last-axis channel."""

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return builders.prelu(b, args[0], args[1])


@define(Op.BIAS_ADD, "input", "bias")
class BiasAddOp(ElementwiseOp):
    """x + bias, with the channels last."""

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return builders.add_bias(b, *args)


@define(Op.SCALE, "input", "scale", "bias")
class ScaleOp(ElementwiseOp):
    """activation(x · scale + bias), whose axes line up with those of x from `axis` on."""

    activationtype = fuse()
    axis = integer()

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        y = builders.scale(b, args[0], args[1], args[2], self.axis)
        return builders.activation(b, y, self.activationtype)


@define(Op.SELECT, "condition", "a", "b")
class SelectOp(ElementwiseOp):
    """a where the condition holds, and b elsewhere. A vector of conditions picks rows."""

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        condition, x, y = args
        require_shape("b", y, ms.shape_of(x))
        if ms.size_of(condition) == 1:
            condition = b.reshape(condition, ())
        elif ms.rank_of(condition) == 1:
            require_shape("the condition", condition, ms.shape_of(x)[:1])
            condition = builders.unsqueeze(b, condition, range(1, ms.rank_of(x)))
        else:
            require_shape("the condition", condition, ms.shape_of(x))
        return b(ms.SelectOp(condition, x, y))


@define(Op.ASSERT, "condition", "data")
class AssertOp(ElementwiseOp):
    """Gives the condition, and fails the call unless all of it is true."""

    summarize = integer(0)

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return b(ms.AssertOp(args[0]))
