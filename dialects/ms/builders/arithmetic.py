"""Constants, elementwise formulas and reductions."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from xdsl.ir import SSAValue

from ... import ms
from ..core.base import require
from ..core.types import BOOL, F32, F64, FLOATS, INTEGERS, NARROW_FLOATS
from ..ops.linear import activate
from .checks import check_constant_shape, distinct_axes, from_start, require_broadcasts_to, static
from .shapes import aligned, squeeze
from .sizes import expand, numbers

Reduction = Literal["mean", "max", "min", "prod", "sum", "all", "l2"]

_REDUCTIONS: dict[Reduction, type[ms.ReduceOp]] = {
    "mean": ms.ReduceMeanOp,
    "max": ms.ReduceMaxOp,
    "min": ms.ReduceMinOp,
    "prod": ms.ReduceProdOp,
    "sum": ms.ReduceSumOp,
}


def scalar(b: ms.GraphBuilder, value: float, like: SSAValue) -> SSAValue:
    """A number from the file, in the element type of `like`. An integer type must hold it."""
    dtype = ms.dtype_of(like)
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        fits = limits.min <= value <= limits.max and value == int(value)
        require(fits, f"{value} is not a value of {dtype}")
    with np.errstate(over="ignore"):
        return b.scalar(value, like)


def filled(b: ms.GraphBuilder, value: float, shape: Sequence[ms.Size], dtype: ms.DType) -> SSAValue:
    if (known := numbers(shape)) is None:
        return expand(b, b.splat(value, (), dtype), shape)
    check_constant_shape(static(known))
    return b.splat(value, known, dtype)


def widened(b: ms.GraphBuilder, x: SSAValue) -> SSAValue:
    """A narrow float as f32, for steps whose rounding would spoil the one result that they make."""
    return b.cast(x, F32) if ms.dtype_of(x) in NARROW_FLOATS else x


def scaled(b: ms.GraphBuilder, x: SSAValue, factor: float) -> SSAValue:
    return x if factor == 1 else b(ms.MulOp(x, scalar(b, factor, x)))


def clip(b: ms.GraphBuilder, x: SSAValue, low: SSAValue | None, high: SSAValue | None) -> SSAValue:
    x = x if low is None else b(ms.MaximumOp(x, low))
    return x if high is None else b(ms.MinimumOp(x, high))


def summed(b: ms.GraphBuilder, terms: Sequence[SSAValue]) -> SSAValue:
    """What `ms.add_n` gives, as a chain of additions. Narrow floats still round once."""
    first, *others = (widened(b, term) for term in terms)
    for term in others:
        first = b(ms.AddOp(first, term))
    return b.cast(first, ms.dtype_of(terms[0]))


def add_bias(b: ms.GraphBuilder, x: SSAValue, bias: SSAValue) -> SSAValue:
    require_broadcasts_to(bias, x)
    return b(ms.AddOp(x, bias))


def activation(
    b: ms.GraphBuilder, x: SSAValue, name: ms.Activation, approximate: bool = False
) -> SSAValue:
    """The activation that a format folds into another op. ReLU and ReLU6 take integers too."""
    if ms.dtype_of(x) in INTEGERS and name in ("relu", "relu6"):
        return clip(b, x, b.scalar(0, x), b.scalar(6, x) if name == "relu6" else None)
    return activate(b, x, name, approximate)


def prelu(b: ms.GraphBuilder, x: SSAValue, slope: SSAValue, axis: int | None = None) -> SSAValue:
    """slope · x where x is negative. The slope lies along `axis`, or else broadcasts."""
    slope = slope if axis is None else aligned(b, slope, x, axis)
    require_broadcasts_to(slope, x)
    return b(ms.SelectOp(b(ms.LessOp(x, b.scalar(0, x))), b(ms.MulOp(x, slope)), x))


def scale(
    b: ms.GraphBuilder, x: SSAValue, factor: SSAValue, offset: SSAValue | None, axis: int
) -> SSAValue:
    """x · factor + offset, whose axes line up with those of x from `axis` on."""
    y = b(ms.MulOp(x, aligned(b, factor, x, axis)))
    return y if offset is None else b(ms.AddOp(y, aligned(b, offset, x, axis)))


def reduce(
    b: ms.GraphBuilder,
    kind: Reduction,
    x: SSAValue,
    axes: Sequence[int] | None,
    keep_dims: bool = False,
    to_end: bool = False,
    factor: float = 1,
) -> SSAValue:
    """Reduces `axes`, or with None all of them.

    `to_end` reduces from the one given axis to the last. `factor` multiplies a result that is a
    number. The mean of integers truncates.
    """
    rank, dtype = ms.rank_of(x), ms.dtype_of(x)
    if to_end and axes is not None:
        require(len(axes) == 1, f"reducing to the end takes one axis, not {list(axes)}")
        axes = range(from_start(axes[0], rank), rank)
    axes = distinct_axes(range(rank) if axes is None else axes, rank)
    if kind == "all":
        return b(ms.ReduceMinOp(b.cast(x, BOOL), axes, keep_dims))
    if kind == "l2":
        y = b(ms.SqrtOp(b(ms.ReduceSumOp(b(ms.SquareOp(_as_float(b, x))), axes, keep_dims))))
    else:
        y = b(_REDUCTIONS[kind](_as_float(b, x) if kind == "mean" else x, axes, keep_dims))
    if factor != 1:
        y = scaled(b, _as_float(b, b.cast(y, dtype) if dtype in INTEGERS else y), factor)
    return b.cast(y, dtype)


def log_sum_exp(b: ms.GraphBuilder, x: SSAValue, axes: Sequence[int], keep_dims: bool) -> SSAValue:
    """The largest element is taken out first, unless it is infinite."""
    require(ms.dtype_of(x) in FLOATS, f"the input must be of floats, but is {x.type}")
    dtype, x = ms.dtype_of(x), widened(b, x)
    peak = b(ms.ReduceMaxOp(x, axes, keep_dims=True))
    is_finite = b(ms.LessOp(b(ms.AbsOp(peak)), b.scalar(np.inf, x)))
    shift = b(ms.SelectOp(is_finite, peak, b.scalar(0, x)))
    total = b(ms.ReduceSumOp(b(ms.ExpOp(b(ms.SubOp(x, shift)))), axes, keep_dims=True))
    y = b(ms.AddOp(b(ms.LogOp(total)), shift))
    return b.cast(y if keep_dims else squeeze(b, y, axes), dtype)


def quantize(
    b: ms.GraphBuilder,
    x: SSAValue,
    step: SSAValue,
    zero_point: SSAValue,
    dtype: ms.DType,
    axis: int = 0,
) -> SSAValue:
    """round(x / step + zero_point), with ties away from zero, saturated to the integer `dtype`.

    The step and the zero point have one element, or one for each position along `axis`.
    """
    require(dtype in INTEGERS, f"cannot quantise to {dtype}")
    x = widened(b, x)
    step, zero_point = b.cast(step, ms.dtype_of(x)), b.cast(zero_point, dtype)
    return b(ms.QuantizeOp(x, aligned(b, step, x, axis), aligned(b, zero_point, x, axis), True))


def limited(b: ms.GraphBuilder, q: SSAValue, bits: int) -> SSAValue:
    """Integers, saturated to that many bits."""
    if bits == 8 * (dtype := ms.dtype_of(q)).itemsize:
        return q
    low = -(2 ** (bits - 1)) if dtype.kind == "i" else 0
    return clip(b, q, b.scalar(low, q), b.scalar(low + 2**bits - 1, q))


def dequantize(
    b: ms.GraphBuilder, x: SSAValue, step: SSAValue, zero_point: SSAValue, axis: int = 0
) -> SSAValue:
    """(x - zero_point) · step, in the step's float type. The rest is as in `quantize`."""
    require(ms.dtype_of(x) in INTEGERS, f"cannot dequantise {x.type}")
    factor, zero_point = widened(b, step), b.cast(zero_point, ms.dtype_of(x))
    y = b(ms.DequantizeOp(x, aligned(b, factor, x, axis), aligned(b, zero_point, x, axis)))
    return b.cast(y, ms.dtype_of(step))


def _as_float(b: ms.GraphBuilder, x: SSAValue) -> SSAValue:
    return b.cast(x, F64) if ms.dtype_of(x) in INTEGERS else widened(b, x)
