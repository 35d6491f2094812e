"""MindIR ops that change the size of an image: padding, resizing and adaptive pooling."""

from collections.abc import Sequence
from math import floor

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import F32, I64
from ...dialects.ms.ops.layout import PadMode
from ..common.graph import Value
from ..common.node import Converter, Converters, Node
from .images import POOL_INDICES

CONVERTERS = Converters()

_PAD_MODES: dict[int | str, PadMode] = {
    "constant": "constant",
    "reflect": "reflect",
    "edge": "edge",
    "circular": "wrap",
}
_MIRRORS: dict[int | str, PadMode] = {"REFLECT": "reflect", "SYMMETRIC": "symmetric"}


def _pad_every_axis(node: Node, mode: PadMode) -> SSAValue:
    """The amounts are a pair for each axis, in a matrix or in nested tuples."""
    if isinstance(pairs := node.attribute("paddings", 1), tuple):
        flat = [n for pair in pairs for n in (pair if isinstance(pair, tuple) else (pair,))]
        amounts = [n for n in flat if isinstance(n, int)]
        require(amounts == flat, "paddings must be pairs of integers")
    else:
        amounts = node.integers("paddings", at=1)
    return node.b(ms.PadOp(node.tensor(0), amounts[0::2], amounts[1::2], mode))


def _pad_last_axes(node: Node, mode: PadMode, value: SSAValue | None = None) -> SSAValue:
    """The amounts are pairs, from the last axis backwards. A negative one removes elements."""
    b, x, amounts = node.b, node.tensor(0), node.integers("paddings", at=1)
    rank = ms.rank_of(x)
    require(len(amounts) % 2 == 0 and len(amounts) <= 2 * rank, f"cannot pad {x.type} by {amounts}")
    require(
        mode == "constant" or min(amounts, default=0) >= 0, f"{mode} padding cannot be negative"
    )
    low, high = ([*amounts[side::2], *[0] * rank][:rank][::-1] for side in (0, 1))
    x = b(ms.PadOp(x, [max(n, 0) for n in low], [max(n, 0) for n in high], mode, value))
    for axis, (before, after) in enumerate(zip(low, high, strict=True)):
        if min(before, after) < 0:
            start = max(-before, 0)
            count = builders.size_along(x, axis) + min(after, 0) - start
            require(count >= 0, f"the padding removes more elements than axis {axis} has")
            x = builders.window(b, x, [start], [count], [axis])
    return x


def padding(mode: PadMode) -> Converter:
    return lambda node: _pad_last_axes(node, mode)


CONVERTERS.update(
    MirrorPad=lambda node: _pad_every_axis(node, node.choice("mode", _MIRRORS)),
    Pad=lambda node: _pad_every_axis(node, "constant"),
    ReflectionPad1D=padding("reflect"),
    ReflectionPad2D=padding("reflect"),
    ReplicationPad1D=padding("edge"),
    ReplicationPad2D=padding("edge"),
)


@CONVERTERS.register("PadV3")
def pad(node: Node) -> SSAValue:
    node.expect("paddings_contiguous", True)
    mode = node.choice("mode", _PAD_MODES)
    value = node.optional_tensor(2) if mode == "constant" else None
    return _pad_last_axes(node, mode, None if value is None else node.b.reshape(value, ()))


@CONVERTERS.register("ConstantPadND")
def constant_pad(node: Node) -> SSAValue:
    value = builders.scalar(node.b, node.number("value", at=2), node.tensor(0))
    return _pad_last_axes(node, "constant", value)


def _resized(node: Node, sizes: Sequence[int], **attrs: object) -> SSAValue:
    x = node.tensor(0)
    return node.b(ms.ResizeOp(x, range(2, ms.rank_of(x)), sizes, **attrs))


def resize(mode: str) -> Converter:
    """Those of `ops`, which follow TensorFlow."""

    def convert(node: Node) -> SSAValue:
        corners, halves = node.flag("align_corners", at=2), node.flag("half_pixel_centers", at=3)
        require(not (corners and halves), "align_corners excludes half_pixel_centers")
        coordinates = "align_corners" if corners else "half_pixel" if halves else "asymmetric"
        sizes = node.integers("size", at=1)
        if mode == "nearest":
            return _nearest(node, sizes, coordinates)
        attrs: dict[str, object] = {"mode": mode, "coordinates": coordinates}
        if mode == "cubic":
            _require_tabulated(ms.shape_of(node.tensor(0))[2:], sizes, corners)
            attrs |= {"cubic_a": -0.5 if halves else -0.75, "exclude_outside": halves}
        return _resized(node, sizes, **attrs)

    return convert


def _require_tabulated(old: ms.Shape, new: Sequence[int], corners: bool) -> None:
    """ResizeBicubic rounds each position to 1/1024 of a cell, which `ms.resize` does not."""
    for before, after in zip(builders.static(old), new, strict=False):
        require(
            after <= 1 or 512 * (before - corners) % (after - corners) == 0,
            f"bicubic resizing from {before} to {after} is not supported; mint's interpolate is",
        )


def upsample(mode: str) -> Converter:
    """Those of `mint`, which follow PyTorch and take either sizes or scales."""

    def convert(node: Node) -> SSAValue:
        scales: list[float] = []
        if node.has("output_size", 1):
            sizes = node.integers("output_size", at=1)
        else:
            scales, exact = _scales_and_sizes(node)
            sizes = [floor(size) for size in exact]
            require(
                mode == "nearest" or sizes == exact,
                f"the scales {scales} must give whole sizes; state the sizes",
            )
        if mode == "nearest":
            return _nearest(node, sizes, "asymmetric", scales)
        coordinates = "align_corners" if node.flag("align_corners", at=3) else "half_pixel"
        return _resized(node, sizes, mode=mode, coordinates=coordinates)

    return convert


def _scales_and_sizes(node: Node) -> tuple[list[float], list[float]]:
    old = builders.static(ms.shape_of(node.tensor(0))[2:])
    scales: list[float] = node.elements("scales", 2, "f", "a list of floats").tolist()
    is_valid = len(scales) == len(old) and all(0 < scale < 2**31 for scale in scales)
    require(is_valid, f"scales {scales} must be {len(old)} positive numbers")
    return scales, [size * scale for size, scale in zip(old, scales, strict=True)]


def _nearest(
    node: Node, sizes: Sequence[int], coordinates: str, scales: Sequence[float] = ()
) -> SSAValue:
    """MindSpore finds each cell in f32. Where `ms.resize` would pick another, this gathers."""
    b, x = node.b, node.tensor(0)
    rounding = "floor" if coordinates == "asymmetric" else "round_prefer_ceil"
    resized = _resized(node, sizes, coordinates=coordinates, rounding=rounding)
    is_exact, corners = True, coordinates == "align_corners"
    pairs = zip(builders.static(ms.shape_of(x)[2:]), sizes, strict=True)
    for entry, (old, new) in enumerate(pairs):
        span, count = (old - 1, max(new - 1, 1)) if corners else (old, new)
        # An axis whose size stays or doubles goes by that, whatever its scale.
        step = 1 / scales[entry] if scales and new not in (old, 2 * old) else span / count
        halves = 2 * builders.counting(new) + (coordinates == "half_pixel")
        cells = ((halves.astype(F32) * F32.type(step)).astype(I64) + corners) // 2
        is_exact &= bool((cells == (halves * span // count + corners) // 2).all())
        x = b(ms.GatherOp(x, b.constant(cells.clip(0, old - 1)), entry + 2))
    return resized if is_exact else x


CONVERTERS.update(
    ResizeBicubic=resize("cubic"),
    ResizeBilinearV2=resize("linear"),
    ResizeNearestNeighborV2=resize("nearest"),
    UpsampleBicubic2D=upsample("cubic"),
    UpsampleBilinear2D=upsample("linear"),
    UpsampleLinear1D=upsample("linear"),
    UpsampleNearest1D=upsample("nearest"),
    UpsampleNearest2D=upsample("nearest"),
)


@CONVERTERS.register("ResizeNearestNeighbor")
def resize_nearest(node: Node) -> Value:
    require(
        not node.flag("half_pixel_centers", at=3),
        "half_pixel_centers, which MindSpore ignores on a CPU, is not supported; "
        "use ResizeNearestNeighborV2",
    )
    return CONVERTERS["ResizeNearestNeighborV2"](node)


@CONVERTERS.register("ResizeLinear1D")
def resize_signal(node: Node) -> SSAValue:
    """Unlike the others, it takes a lone result from the first cell."""
    options: dict[int | str, str] = {1: "align_corners", 2: "pytorch_half_pixel"}
    coordinates = node.choice("coordinate_transformation_mode", options, at=2)
    return _resized(node, node.integers("size", at=1), mode="linear", coordinates=coordinates)


def _adaptive_pool(node: Node, op: type[ms.ReduceOp], rank: int) -> SSAValue:
    """Pools each of the last `rank` axes in turn. A size of -1 keeps that of the input."""
    b, x, sizes = node.b, node.tensor(0), node.integers("output_size", at=1)
    require(len(sizes) == rank, f"output_size must have {rank} values, but is {sizes}")
    if set(sizes) == {1}:
        return b(op(x, range(-rank, 0), keep_dims=True))
    y = builders.widened(b, x)
    for axis, count in enumerate(sizes, -rank):
        y = y if count == -1 else _pooled(b, op, y, builders.from_start(axis, ms.rank_of(y)), count)
    return b.cast(y, ms.dtype_of(x))


def _pooled(
    b: ms.GraphBuilder, op: type[ms.ReduceOp], x: SSAValue, axis: int, count: int
) -> SSAValue:
    """Result i covers the cells from ⌊i · size / count⌋ up to ⌈(i + 1) · size / count⌉."""
    shape, size = ms.shape_of(x), builders.size_along(x, axis)
    require(count > 0, f"cannot pool {size} elements into {count}")
    if size % count == 0:
        windows = b.reshape(x, (*shape[:axis], count, size // count, *shape[axis + 1 :]))
        return b(op(windows, [axis + 1]))
    bounds = [(i * size // count, -(-(i + 1) * size // count)) for i in builders.parts(count)]
    cells = [b(op(b(ms.SliceOp(x, axis, *each)), [axis], keep_dims=True)) for each in bounds]
    return b(ms.ConcatOp(cells, axis))


CONVERTERS.update(
    AdaptiveAvgPool1D=lambda node: _adaptive_pool(node, ms.ReduceMeanOp, 1),
    AdaptiveAvgPool2D=lambda node: _adaptive_pool(node, ms.ReduceMeanOp, 2),
    AdaptiveAvgPool2DExt=lambda node: _adaptive_pool(node, ms.ReduceMeanOp, 2),
    AdaptiveMaxPool2D=lambda node: (_adaptive_pool(node, ms.ReduceMaxOp, 2), POOL_INDICES),
)
