"""Ops that combine or rank the elements along some axes."""

from typing import ClassVar

from .. import ms
from ..ms import GraphBuilder, builders
from ..ms.core.base import require
from ..ms.core.types import I32
from .base import ANY, NnrtOp, Results, Values, define, define_subclass, known_int, known_ints
from .enums import OperationType as Op
from .parameters import flag, integer, real


class ReduceOp(NnrtOp):
    """No axes means all. `coeff` multiplies a result that is a number, unless it is 0."""

    keep_dims = flag()
    reduce_to_end = flag()
    coeff = real(0.0)
    OPERANDS: ClassVar = ("input", "axes")
    DYNAMIC_SIZES: ClassVar = ANY
    KIND: ClassVar[builders.Reduction]

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        x, axes = args[0], known_ints(args[1], "the axes") or None
        attrs = self.keep_dims, self.reduce_to_end, self.coeff or 1
        return builders.reduce(b, self.KIND, x, axes, *attrs)


_REDUCTIONS: dict[Op, tuple[builders.Reduction, str]] = {
    Op.REDUCE_ALL: ("all", "Whether all elements along the axes are true."),
    Op.REDUCE_L2: ("l2", "√Σx² along the axes."),
    Op.REDUCE_MAX: ("max", "The largest element along the axes."),
    Op.REDUCE_MEAN: ("mean", "The mean along the axes."),
    Op.REDUCE_MIN: ("min", "The smallest element along the axes."),
    Op.REDUCE_PROD: ("prod", "The product along the axes."),
    Op.REDUCE_SUM: ("sum", "The sum along the axes."),
}
for _type, (_kind, _doc) in _REDUCTIONS.items():
    define_subclass(_type, ReduceOp, _doc, KIND=_kind)


@define(Op.ALL, "input", "axes")
class AllOp(NnrtOp):
    """Whether no element along the axes is zero."""

    keep_dims = integer(0)
    DYNAMIC_SIZES: ClassVar = ANY

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        axes = known_ints(args[1], "the axes") or None
        return builders.reduce(b, "all", args[0], axes, bool(self.keep_dims))


@define(Op.SOFTMAX)
class SoftmaxOp(NnrtOp):
    """exp(x) / Σexp(x) along one axis."""

    axis = integer(-1)
    DYNAMIC_SIZES: ClassVar = ANY

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return b(ms.SoftmaxOp(args[0], self.axis))


@define(Op.LOG_SOFTMAX)
class LogSoftmaxOp(NnrtOp):
    """x - log(Σexp(x)) along one axis."""

    axis = integer(0)
    DYNAMIC_SIZES: ClassVar = ANY

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return b(ms.LogSoftmaxOp(args[0], self.axis))


@define(Op.TOP_K, "input", "k")
class TopKOp(NnrtOp):
    """The k largest elements along an axis and their i32 indices: falling, or else by index."""

    sorted = flag(True)
    axis = integer(0)
    OUTPUT_COUNTS: ClassVar = range(2, 3)
    DYNAMIC_SIZES: ClassVar = ANY

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        x, k = args[0], known_int(args[1], "k")
        values, indices = b.results(ms.TopKOp(x, k, self.axis))
        if not self.sorted:
            indices = b(ms.TopKOp(indices, k, self.axis, largest=False))
            values = b(ms.GatherElementsOp(x, indices, self.axis))
        return values, b.cast(indices, I32)


@define(Op.ARG_MAX)
class ArgMaxOp(NnrtOp):
    """The i32 indices of the `top_k` largest elements along an axis, or else those elements."""

    axis = integer(-1)
    keepdims = flag()
    top_k = integer(1)
    out_max_value = flag()
    DYNAMIC_SIZES: ClassVar = ANY

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        x, axis = args[0], self.axis
        require(self.top_k > 0, f"top_k must be positive, not {self.top_k}")
        if self.top_k > 1:
            values, indices = b.results(ms.TopKOp(x, self.top_k, axis))
            return values if self.out_max_value else b.cast(indices, I32)
        if self.out_max_value:
            return b(ms.ReduceMaxOp(x, [axis], self.keepdims))
        return b.cast(b(ms.ArgMaxOp(x, axis, self.keepdims)), I32)
