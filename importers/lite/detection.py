"""Lite's primitives for object detectors: anchors, suppression, and crops of regions."""

from math import inf, sqrt

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import common_dtype, require, require_shape
from ...dialects.ms.core.types import F32, FLOATS, I32, I64, INTEGERS
from ...support.limits import MAX_EVALUATED_ELEMENTS
from ..common import detection
from ..common.node import Converters, Node

CONVERTERS = Converters()

_WIDTH_AND_HEIGHT: dict[int | str, tuple[int, int]] = {0: (3, 2), 1: (2, 1)}
"""Their axes, by the format of a tensor: NCHW or NHWC."""
_MAX_RATIOS = 8
"""As in Lite."""


@CONVERTERS.register("NonMaxSuppression")
def non_max_suppression(node: Node) -> SSAValue:
    """ONNX's, but scores must exceed 0 by default. Boxes [N, 4] give only box numbers, as in TF."""
    b, boxes, scores = node.b, node.tensor(0), node.tensor(1)
    node.choice("center_point_box", {0: False, 1: True})
    is_one_image = ms.rank_of(boxes) == 2
    boxes, scores = (builders.unsqueeze(b, x, range(3 - ms.rank_of(x))) for x in (boxes, scores))
    least = node.optional_tensor(4) or b.scalar(0, scores)
    rows = b.cast(detection.non_max_suppression(node, boxes, scores, least), I32)
    return builders.unstack(b, rows, 1)[2] if is_one_image else rows


@CONVERTERS.register("PriorBox")
def prior_box(node: Node) -> SSAValue:
    """SSD's anchors for each cell of a feature map, which depend only on the operands' sizes.

    Whatever its shape says, the result is every box as (xmin, ymin, xmax, ymax), in fractions of
    the map's extent, and then the four variances of every box.
    """
    cells, image = (_width_and_height(node, index) for index in range(2))
    given = np.array([node.integer("image_width"), node.integer("image_height")])
    steps = np.array([node.number("step_width"), node.number("step_height")])
    steps = np.where(steps > 0, steps, np.where(given > 0, given, image) / cells)
    halves, variances = np.array(_anchor_sizes(node)) / steps / 2, _numbers(node, "variances")
    require(len(variances) == 4, f"there must be 4 variances, not {len(variances)}")
    count = int(cells[0]) * int(cells[1]) * len(halves)
    require(8 * count <= MAX_EVALUATED_ELEMENTS, f"{count} boxes are too many")
    centres = np.stack(np.meshgrid(*map(np.arange, cells)), -1)[:, :, None] + node.number("offset")
    boxes = np.concatenate([(centres - halves) / cells, (centres + halves) / cells], -1)
    boxes = boxes.clip(0, 1) if node.flag("clip") else boxes
    both = np.concatenate([boxes.ravel(), np.tile(variances, count)])
    return node.b.constant(both.astype(F32).reshape(1, 4 * count, 1, 2))


def _numbers(node: Node, name: str) -> list[float]:
    return node.elements(name, None, "if", "numbers").tolist()


def _width_and_height(node: Node, index: int) -> ms.Array:
    x, axes = node.tensor(index), node.choice(f"format of operand {index}", _WIDTH_AND_HEIGHT)
    is_image = ms.rank_of(x) == 4 and 0 not in ms.shape_of(x)
    require(is_image, f"operand {index} must have 4 axes, none empty, but is {x.type}")
    return np.array([builders.size_along(x, axis) for axis in axes])


def _anchor_sizes(node: Node) -> list[tuple[float, float]]:
    """Each minimum size gives a square, a larger one if it has a maximum, and the other ratios."""
    least, most, asked = (_numbers(node, x) for x in ("min_sizes", "max_sizes", "aspect_ratios"))
    require(bool(least), "min_sizes is empty")
    require(len(most) in (0, len(least)), f"max_sizes {most} do not match min_sizes {least}")
    require(len(asked) <= _MAX_RATIOS, f"{len(asked)} aspect ratios are more than {_MAX_RATIOS}")
    are_positive = all(0 < x < inf for x in (*least, *most, *asked))
    require(are_positive, f"sizes {least + most} and aspect ratios {asked} must be positive")
    ratios, flips = [1.0], node.flag("flip")
    for ratio in asked:
        if all(abs(ratio - other) >= 1e-6 for other in ratios):
            ratios += [ratio, 1 / ratio] if flips else [ratio]
    sizes: list[tuple[float, float]] = []
    for index, size in enumerate(least):
        sides = [size, sqrt(size * most[index])] if most else [size]
        sizes += [(side, side) for side in sides]
        sizes += [(size * sqrt(ratio), size / sqrt(ratio)) for ratio in ratios[1:]]
    return sizes


@CONVERTERS.register("CropAndResize")
def crop_and_resize(node: Node) -> SSAValue:
    """TF's. A box is (y1, x1, y2, x2), where 0 and 1 are the centres of the outermost pixels."""
    b, (x, boxes, owners), sizes = node.b, map(node.tensor, range(3)), node.integers("size", at=3)
    dtype, is_nearest = common_dtype(FLOATS, x), node.choice("method", {0: False, 1: True})
    require_shape("the image", x, (ms.DYNAMIC,) * 4)
    require_shape("boxes", boxes, (ms.DYNAMIC, 4))
    require_shape("the box indices", owners, ms.shape_of(boxes)[:1])
    require(ms.dtype_of(boxes) in FLOATS, f"boxes must be floats, but are {boxes.type}")
    require(ms.dtype_of(owners) in INTEGERS, f"box indices must be integers, not {owners.type}")
    require(len(sizes) == 2 and min(sizes) > 0, f"size {sizes} must be 2 positive numbers")
    height, width, channels = builders.static(ms.shape_of(x)[1:])
    require(height * width * channels > 0, f"cannot crop the empty image {x.type}")

    y1, x1, y2, x2 = builders.split(b, b.cast(boxes, F32), 1, [1] * 4)
    rows = builders.unsqueeze(b, _places(b, y1, y2, height, sizes[0]), [2, 3])
    columns = builders.unsqueeze(b, _places(b, x1, x2, width, sizes[1]), [1, 3])
    pixels = b.reshape(builders.widened(b, x), (-1, channels))

    def sample(start: SSAValue, axes: list[tuple[SSAValue, int]]) -> SSAValue:
        """Interpolates along `axes`. `start` is the flat index along the axes before them."""
        if not axes:
            return b(ms.GatherOp(pixels, builders.squeeze(b, start, [3])))
        (places, size), *rest = axes

        def at(cells: SSAValue) -> SSAValue:
            cells = builders.clip(
                b, b.cast(cells, I64), b.scalar(0, start), b.scalar(size - 1, start)
            )
            return sample(b(ms.AddOp(builders.scaled(b, start, size), cells)), rest)

        if is_nearest:
            return at(b(ms.FloorOp(b(ms.AddOp(places, b.scalar(0.5, places))))))
        first = b(ms.FloorOp(places))
        low, high = at(first), at(b(ms.CeilOp(places)))
        weight = b.cast(b(ms.SubOp(places, first)), ms.dtype_of(pixels))
        return b(ms.AddOp(low, b(ms.MulOp(b(ms.SubOp(high, low)), weight))))

    axes = [(rows, height), (columns, width)]
    y = sample(builders.unsqueeze(b, b.cast(owners, I64), [1, 2, 3]), axes)
    for places, size in axes:
        within = builders.clip(b, places, b.scalar(0, places), b.scalar(size - 1, places))
        outside = builders.scalar(b, node.number("extrapolation_value"), y)
        y = b(ms.SelectOp(b(ms.EqualOp(places, within)), y, outside))
    return b.cast(y, dtype)


def _places(b: ms.GraphBuilder, start: SSAValue, end: SSAValue, old: int, new: int) -> SSAValue:
    """Where each box's `new` samples lie among `old` pixels, as [boxes, new].

    The order of the operations is Lite's, as a rounding decides if an edge is inside the image.
    """
    if new == 1:
        return builders.scaled(b, b(ms.AddOp(start, end)), (old - 1) / 2)
    steps = b(ms.MulOp(b.constant(builders.counting(new).astype(F32)), b(ms.SubOp(end, start))))
    offsets = b(ms.DivOp(builders.scaled(b, steps, old - 1), b.scalar(new - 1, steps)))
    return b(ms.AddOp(builders.scaled(b, start, old - 1), offsets))
