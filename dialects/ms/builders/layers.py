"""Matrix products and normalisations. A normalised narrow float is rounded once."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from ... import ms
from ..core.base import require
from ..core.types import may_equal, product, show
from .arithmetic import add_bias, scale, scaled, widened
from .checks import from_start, parts, require_broadcasts_to, size_along, static
from .shapes import squeeze, swap_axes, unsqueeze
from .sizes import dimensions, regrouped, reshape


def matmul(
    b: ms.GraphBuilder, x: SSAValue, y: SSAValue, swap_x: bool = False, swap_y: bool = False
) -> SSAValue:
    """As `numpy.matmul`, where a vector is one row on the left and one column on the right."""
    x, y = swap_axes(b, x) if swap_x else x, swap_axes(b, y) if swap_y else y
    added: list[int] = []
    if ms.rank_of(x) == 1:
        x = unsqueeze(b, x, [0])
        added.append(-2)
    if ms.rank_of(y) == 1:
        y = unsqueeze(b, y, [1])
        added.append(-1)
    return squeeze(b, b(ms.MatMulOp(x, y)), added)


def gemm(
    b: ms.GraphBuilder, x: SSAValue, y: SSAValue, bias: SSAValue | None, alpha: float, beta: float
) -> SSAValue:
    """alpha · (x @ y) + beta · bias. With a beta of 0, not even a NaN in the bias counts."""
    dtype, bias = ms.dtype_of(x), bias if beta else None
    if alpha != 1 or beta not in (0, 1):  # A narrow float may hold the result, but not its terms.
        x, y, bias = widened(b, x), widened(b, y), bias and widened(b, bias)
    total = scaled(b, matmul(b, x, y), alpha)
    return b.cast(total if bias is None else add_bias(b, total, scaled(b, bias, beta)), dtype)


def fully_connected(
    b: ms.GraphBuilder,
    x: SSAValue,
    weight: SSAValue,
    bias: SSAValue | None = None,
    axis: int | None = None,
) -> SSAValue:
    """x · weightᵀ + bias, for a weight [out, in].

    The axes of x from `axis` on are its features. Without one, x is cut into rows of `in`.
    """
    require(ms.rank_of(weight) == 2, f"the weight must be a matrix, but is {weight.type}")
    shape, (outputs, inputs) = ms.shape_of(x), static(ms.shape_of(weight))
    leading = (ms.DYNAMIC,) if axis is None else shape[: from_start(axis, len(shape))]
    require(
        axis is None or may_equal([product(shape[axis:])], [inputs]),
        f"the weight takes {inputs} features, but gets {show(shape[axis:])}",
    )
    y = matmul(b, b.reshape(x, (*leading, inputs)), weight, swap_y=True)
    return y if bias is None else add_bias(b, y, b.reshape(bias, [outputs]))


def norm(
    b: ms.GraphBuilder,
    op: type[ms.NormOp],
    x: SSAValue,
    gamma: SSAValue | None,
    beta: SSAValue | None,
    axis: int,
    epsilon: float,
) -> SSAValue:
    """Normalises over all the axes from `axis` on. `gamma` and `beta` broadcast to x."""
    shape = ms.shape_of(x)
    axis = from_start(axis, len(shape))
    rows = regrouped(b, x, [*([each] for each in range(axis)), range(axis, len(shape))])

    def restored(y: SSAValue) -> SSAValue:
        return y if axis == len(shape) - 1 else reshape(b, y, dimensions(b, x))

    if all(_covers(v, shape[axis:]) for v in (gamma, beta) if v is not None):
        gamma, beta = (None if v is None else b.reshape(v, [ms.size_of(v)]) for v in (gamma, beta))
        return restored(b(op(rows, gamma, beta, epsilon=epsilon)))
    y = restored(b(op(rows, epsilon=epsilon)))
    if gamma is not None:
        require_broadcasts_to(gamma, y)
        y = b(ms.MulOp(y, gamma))
    return y if beta is None else add_bias(b, y, beta)


def _covers(value: SSAValue, shape: ms.Shape) -> bool:
    """Whether a value that broadcasts to `shape` is sure to need no stretching."""
    pairs = zip(ms.shape_of(value), shape, strict=False)
    return ms.rank_of(value) == len(shape) and all(
        m != ms.DYNAMIC and (m == n or (n == ms.DYNAMIC and m != 1)) for m, n in pairs
    )


def moments(b: ms.GraphBuilder, x: SSAValue, axis: int) -> tuple[SSAValue, SSAValue]:
    """The mean and the variance over the axes from `axis` on, which stay at size 1."""
    axes = range(ms.rank_of(x))[axis:]
    mean = b(ms.ReduceMeanOp(x, axes, keep_dims=True))
    squares = b(ms.SquareOp(b(ms.SubOp(x, mean))))
    return mean, b(ms.ReduceMeanOp(squares, axes, keep_dims=True))


def batch_norm(
    b: ms.GraphBuilder, x: SSAValue, parameters: Sequence[SSAValue], axis: int, epsilon: float
) -> SSAValue:
    """(x - mean) · gamma / √(variance + epsilon) + beta, with the channels along `axis`.

    The parameters are gamma, beta, mean and variance.
    """
    dtype, x = ms.dtype_of(x), widened(b, x)
    gamma, beta, mean, variance = _per_channel(b, x, parameters, axis)
    factor = b(ms.DivOp(gamma, b(ms.SqrtOp(b(ms.AddOp(variance, b.scalar(epsilon, x)))))))
    return b.cast(b(ms.AddOp(b(ms.MulOp(b(ms.SubOp(x, mean)), factor)), beta)), dtype)


def instance_norm(
    b: ms.GraphBuilder, x: SSAValue, gamma: SSAValue, beta: SSAValue, axis: int, epsilon: float
) -> SSAValue:
    """Normalises over every axis but the first and the channels, which are along `axis`."""
    dtype, x = ms.dtype_of(x), widened(b, x)
    rank, axis = ms.rank_of(x), from_start(axis, ms.rank_of(x))
    require(rank >= 3 and axis > 0, f"{x.type} has no batch, channels at {axis} and other axes")
    gamma, beta = _per_channel(b, x, (gamma, beta), axis)
    axes = [each for each in range(1, rank) if each != axis]
    centred = b(ms.SubOp(x, b(ms.ReduceMeanOp(x, axes, keep_dims=True))))
    variance = b(ms.ReduceMeanOp(b(ms.SquareOp(centred)), axes, keep_dims=True))
    factor = b(ms.DivOp(gamma, b(ms.SqrtOp(b(ms.AddOp(variance, b.scalar(epsilon, x)))))))
    return b.cast(b(ms.AddOp(b(ms.MulOp(centred, factor)), beta)), dtype)


def group_norm(
    b: ms.GraphBuilder,
    x: SSAValue,
    gamma: SSAValue,
    beta: SSAValue,
    groups: int,
    epsilon: float,
    per_group: bool = False,
) -> SSAValue:
    """Normalises each of `groups` runs of channels, which are along axis 1, with all later axes.

    `gamma` and `beta` have a value for each channel, or with `per_group` for each group.
    """
    dtype, (x, gamma, beta) = ms.dtype_of(x), (widened(b, each) for each in (x, gamma, beta))
    shape, channels = dimensions(b, x), size_along(x, 1)
    require(groups > 0 and channels % groups == 0, f"{channels} channels are not {groups} groups")
    y = reshape(b, x, (shape[0], groups, channels // groups, *shape[2:]))
    y = norm(b, ms.LayerNormOp, y, None, None, 2, epsilon)
    y = scale(b, y if per_group else reshape(b, y, shape), gamma, beta, 1)
    return b.cast(reshape(b, y, shape), dtype)


def l2_normalize(b: ms.GraphBuilder, x: SSAValue, axes: Sequence[int], epsilon: float) -> SSAValue:
    """x / √max(Σx², epsilon), with the sum over `axes`."""
    dtype, x = ms.dtype_of(x), widened(b, x)
    total = b(ms.ReduceSumOp(b(ms.SquareOp(x)), axes, keep_dims=True))
    length = b(ms.SqrtOp(b(ms.MaximumOp(total, b.scalar(epsilon, x)))))
    return b.cast(b(ms.DivOp(x, length)), dtype)


def lrn(
    b: ms.GraphBuilder, x: SSAValue, axis: int, size: int, bias: float, alpha: float, beta: float
) -> SSAValue:
    """x · (bias + alpha · Σx²)^-beta, with the sum over a window of `size` along `axis`.

    A radius r is a size of 2r + 1. An even window has its odd cell at the upper end.
    """
    require(size > 0, f"the window must have a positive size, not {size}")
    dtype, x = ms.dtype_of(x), widened(b, x)
    rank, channels = ms.rank_of(x), size_along(x, axis)
    axis = from_start(axis, rank)
    before, after = (min(reach, channels) for reach in ((size - 1) // 2, size // 2))
    low, high = ([amount * (each == axis) for each in range(rank)] for amount in (before, after))
    squares = b(ms.PadOp(b(ms.SquareOp(x)), low, high))
    total = b(ms.SliceOp(squares, axis, 0, channels))
    for start in parts(before + after + 1)[1:]:
        total = b(ms.AddOp(total, b(ms.SliceOp(squares, axis, start, start + channels))))
    base = b(ms.AddOp(scaled(b, total, alpha), b.scalar(bias, x)))
    return b.cast(b(ms.MulOp(x, b(ms.PowOp(base, b.scalar(-beta, x))))), dtype)


def _per_channel(
    b: ms.GraphBuilder, x: SSAValue, parameters: Sequence[SSAValue], axis: int
) -> list[SSAValue]:
    """The operands that follow x, in its type and shaped to broadcast along `axis`."""
    axis = from_start(axis, ms.rank_of(x))
    for index, value in enumerate(parameters, 1):
        require(
            may_equal(ms.shape_of(value), ms.shape_of(x)[axis : axis + 1]),
            f"operand {index} must have one value for each channel, but is {value.type}",
        )
    trailing = range(1, ms.rank_of(x) - axis)
    return [unsqueeze(b, b.cast(value, ms.dtype_of(x)), trailing) for value in parameters]
