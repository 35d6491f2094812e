"""Lite's primitives on images, which are NHWC whatever their format slot says."""

from typing import Any, Literal

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import _spellings as spell
from ...dialects.ms._layout import Format
from ...dialects.ms._types import F32, FLOATS
from .._errors import require
from .._node import Node, Row, Table
from ._activations import activated

ROWS = Table()

_PAD_MODES: dict[int | str, str] = {0: "explicit", 1: "same", 2: "valid"}
_FORMATS: dict[int | str, Format] = {0: "nchw", 1: "nhwc"}
_DEPTH_ORDERS: dict[int | str, Literal["DCR", "CRD"]] = {"": "DCR", "DCR": "DCR", "CRD": "CRD"}
_NO_PADS = [0, 0, 0, 0]
_DETECTION_COUNTS = ("classes", "classes_per_detection", "detections_per_class", "max_detections")


def _window(node: Node, pads_if_valid: bool) -> dict[str, Any]:
    """The settings that convolutions and pools share."""
    mode, pads = node.choice("pad_mode", _PAD_MODES), node.integers("pads") or _NO_PADS
    return {
        "format": "nhwc",
        "strides": node.integers("strides"),
        "padding": "same_upper" if mode == "same" else "explicit",
        "pads": pads if mode == "explicit" or (mode == "valid" and pads_if_valid) else _NO_PADS,
    }


def _convolve(node: Node, op: type[ms.Conv2dOp | ms.Conv2dTransposeOp], **more: Any) -> SSAValue:
    x = node.tensor(0)
    groups = spell.size_along(x, -1) if node.flag("depthwise") else node.integer("group") or 1
    dilations = node.integers("dilations") or (1, 1)
    settings = _window(node, pads_if_valid=False) | more
    y = op(
        x, node.tensor(1), node.optional_tensor(2), groups=groups, dilations=dilations, **settings
    )
    return activated(node, node.b(y))


@ROWS.row("Conv2DFusion")
def convolution(node: Node) -> SSAValue:
    return _convolve(node, ms.Conv2dOp)


@ROWS.row("Conv2dTransposeFusion")
def transposed_convolution(node: Node) -> SSAValue:
    extra, mode = node.integers("output_paddings") or (0, 0), node.choice("pad_mode", _PAD_MODES)
    require(mode != "same" or not any(extra), "same padding with output_paddings is not supported")
    require(
        mode != "valid" or not any(node.integers("pads")),
        "valid padding with pads is not supported",
    )
    return _convolve(node, ms.Conv2dTransposeOp, output_padding=extra)


def pool(op: type[ms.PoolOp], reduction: type[ms.ReduceOp]) -> Row:
    def row(node: Node) -> SSAValue:
        x, settings = node.tensor(0), _window(node, pads_if_valid=True)
        kernel, ceil = node.integers("kernel"), node.choice("round_mode", {0: False, 1: True})
        if not node.flag("global"):
            ceil = ceil and settings["padding"] == "explicit"
            return activated(node, node.b(op(x, kernel, ceil=ceil, **settings)))
        require(ms.rank_of(x) == 4, f"the input must have 4 axes, but is {x.type}")
        require(not any(settings["pads"]), "global pooling with pads is not supported")
        return activated(node, node.b(reduction(x, (1, 2), keep_dims=True)))

    return row


ROWS["AvgPoolFusion"] = pool(ms.AvgPool2dOp, ms.ReduceMeanOp)
ROWS["MaxPoolFusion"] = pool(ms.MaxPool2dOp, ms.ReduceMaxOp)


@ROWS.row("Resize")
def resize(node: Node) -> SSAValue:
    x = node.tensor(0)
    require(ms.rank_of(x) == 4, f"the input must have 4 axes, but is {x.type}")
    mode = node.choice("method", {0: "linear", 1: "nearest"})
    coordinates = node.choice("coordinates", {0: "asymmetric", 1: "align_corners", 2: "half_pixel"})
    rounding = "round_prefer_ceil" if coordinates == "align_corners" else "floor"
    sizes = _new_sizes(node, x)
    return node.b(
        ms.ResizeOp(x, (1, 2), sizes, mode=mode, coordinates=coordinates, rounding=rounding)
    )


def _new_sizes(node: Node, x: SSAValue) -> list[int]:
    """An operand overrides the slots. It has sizes or factors, for two axes or for all four."""
    in_slots = [node.integer("height"), node.integer("width")]
    if (operand := node.optional_tensor(1)) is None:
        return in_slots
    values = node.elements("size", 1, "iuf", "numbers")
    are_factors = ms.dtype_of(operand) in FLOATS
    if len(values) == 4:
        kept = (1, 1) if are_factors else (spell.size_along(x, 0), spell.size_along(x, 3))
        require((values[0], values[3]) == kept, "only the height and the width can be resized")
        values = values[1:3]
    require(len(values) == 2, f"size must have 2 or 4 elements, but has {len(values)}")
    if not are_factors:
        return values.tolist()
    require(all(0 < each < 2**31 for each in values), f"cannot resize by {values.tolist()}")
    sizes = [spell.size_along(x, axis) for axis in (1, 2)]
    return [int(F32.type(size * factor)) for size, factor in zip(sizes, values, strict=True)]


@ROWS.row("DepthToSpace")
def depth_to_space(node: Node) -> SSAValue:
    order = node.choice("mode", _DEPTH_ORDERS)
    return spell.depth_to_space(node.b, node.tensor(0), node.integer("block"), "nhwc", order)


@ROWS.row("SpaceToDepth")
def space_to_depth(node: Node) -> SSAValue:
    return spell.space_to_depth(node.b, node.tensor(0), node.integer("block"), "nhwc")


@ROWS.row("SpaceToBatch", "SpaceToBatchND")
def space_to_batch(node: Node) -> SSAValue:
    block, pads = node.integers("block", at=1), node.integers("paddings", at=2)
    return spell.space_to_batch(node.b, node.tensor(0), block, pads)


@ROWS.row("BatchToSpace", "BatchToSpaceND")
def batch_to_space(node: Node) -> SSAValue:
    block, crops = node.integers("block", at=1), node.integers("crops", at=2)
    return spell.batch_to_space(node.b, node.tensor(0), block, crops)


@ROWS.row("FormatTranspose")
def format_transpose(node: Node) -> SSAValue:
    source, target = node.choice("source", _FORMATS), node.choice("target", _FORMATS)
    return node.b.transpose(node.tensor(0), [source.index(axis) for axis in target])


@ROWS.row("DetectionPostProcess")
def detection_post_process(node: Node) -> tuple[SSAValue, ...]:
    op = ms.DetectionPostProcessOp(
        *map(node.tensor, range(3)),
        scales=node.elements("scale", None, "f", "numbers").tolist(),
        regular=node.flag("regular_nms"),
        **{name: node.number(name) for name in ("score_threshold", "iou_threshold")},
        **{name: node.integer(name) for name in _DETECTION_COUNTS},
    )
    return tuple(node.b.results(op))
