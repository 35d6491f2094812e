"""Lite's primitives on images, which are NHWC whatever their format slot says."""

from collections.abc import Sequence
from typing import Any, Literal

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ...dialects.ms.ops.layout import Format
from ..common.node import Converter, Converters, Node
from .activations import activated

CONVERTERS = Converters()

_PAD_MODES: dict[int | str, str] = {0: "explicit", 1: "same", 2: "valid"}
_FORMATS: dict[int | str, Format] = {0: "nchw", 1: "nhwc"}
_DEPTH_ORDERS: dict[int | str, Literal["DCR", "CRD"]] = {"": "DCR", "DCR": "DCR", "CRD": "CRD"}
_NO_PADS = [0, 0, 0, 0]
_DETECTION_COUNTS = ("classes", "classes_per_detection", "detections_per_class", "max_detections")


def _window(node: Node, pads_if_valid: bool = True) -> dict[str, Any]:
    """The attributes that convolutions and pools share. Valid mode does not rule out pads."""
    mode, pads = node.choice("pad_mode", _PAD_MODES), node.integers("pads") or _NO_PADS
    return {
        "format": "nhwc",
        "strides": node.integers("strides"),
        "padding": "same_upper" if mode == "same" else "explicit",
        "pads": pads if mode == "explicit" or (mode == "valid" and pads_if_valid) else _NO_PADS,
    }


def _convolve(node: Node, op: type[ms.Conv2dOp | ms.Conv2dTransposeOp], **more: Any) -> SSAValue:
    x = node.tensor(0)
    groups = builders.size_along(x, -1) if node.flag("depthwise") else node.integer("group") or 1
    dilations = node.integers("dilations") or (1, 1)
    attrs = _window(node, pads_if_valid=op is ms.Conv2dOp) | more
    y = op(x, node.tensor(1), node.optional_tensor(2), groups=groups, dilations=dilations, **attrs)
    return activated(node, node.b(y))


@CONVERTERS.register("Conv2DFusion")
def convolution(node: Node) -> SSAValue:
    return _convolve(node, ms.Conv2dOp)


@CONVERTERS.register("Conv2dTransposeFusion")
def transposed_convolution(node: Node) -> SSAValue:
    extra, mode = node.integers("output_paddings") or (0, 0), node.choice("pad_mode", _PAD_MODES)
    if mode == "same" and any(extra):
        return _convolve(node, ms.Conv2dTransposeOp, **_extended_same_padding(node, extra))
    return _convolve(node, ms.Conv2dTransposeOp, output_padding=extra)


def _extended_same_padding(node: Node, extra: Sequence[int]) -> dict[str, Any]:
    """The explicit padding that gives size · stride + extra results, the odd cut at the end."""
    strides, dilations = node.integers("strides"), node.integers("dilations") or (1, 1)
    require(
        len(strides) == len(dilations) == len(extra) == 2 and min(extra) >= 0,
        "strides, dilations and output_paddings must be 2 amounts each, none negative",
    )
    surpluses = [
        (builders.size_along(node.tensor(1), 1 + i) - 1) * dilations[i] + 1 - strides[i] - extra[i]
        for i in range(2)
    ]
    pads = [max(cut, 0) for surplus in surpluses for cut in (surplus // 2, (surplus + 1) // 2)]
    return {"padding": "explicit", "pads": pads, "output_padding": [max(-n, 0) for n in surpluses]}


def pool(op: type[ms.PoolOp], reduction: type[ms.ReduceOp]) -> Converter:
    def convert(node: Node) -> SSAValue:
        x, attrs = node.tensor(0), _window(node)
        kernel, ceil = node.integers("kernel"), node.choice("round_mode", {0: False, 1: True})
        if not node.flag("global"):
            ceil = ceil and attrs["padding"] == "explicit"
            return activated(node, node.b(op(x, kernel, ceil=ceil, **attrs)))
        require(ms.rank_of(x) == 4, f"the input must have 4 axes, but is {x.type}")
        require(not any(attrs["pads"]), "global pooling with pads is not supported")
        return activated(node, node.b(reduction(x, (1, 2), keep_dims=True)))

    return convert


CONVERTERS["AvgPoolFusion"] = pool(ms.AvgPool2dOp, ms.ReduceMeanOp)
CONVERTERS["MaxPoolFusion"] = pool(ms.MaxPool2dOp, ms.ReduceMaxOp)


@CONVERTERS.register("DepthToSpace")
def depth_to_space(node: Node) -> SSAValue:
    order = node.choice("mode", _DEPTH_ORDERS)
    return builders.depth_to_space(node.b, node.tensor(0), node.integer("block"), "nhwc", order)


@CONVERTERS.register("SpaceToDepth")
def space_to_depth(node: Node) -> SSAValue:
    return builders.space_to_depth(node.b, node.tensor(0), node.integer("block"), "nhwc")


@CONVERTERS.register("SpaceToBatch", "SpaceToBatchND")
def space_to_batch(node: Node) -> SSAValue:
    block, pads = node.integers("block", at=1), node.integers("paddings", at=2)
    return builders.space_to_batch(node.b, node.tensor(0), block, pads)


@CONVERTERS.register("BatchToSpace", "BatchToSpaceND")
def batch_to_space(node: Node) -> SSAValue:
    block, crops = node.integers("block", at=1), node.integers("crops", at=2)
    return builders.batch_to_space(node.b, node.tensor(0), block, crops)


@CONVERTERS.register("FormatTranspose")
def format_transpose(node: Node) -> SSAValue:
    source, target = node.choice("source", _FORMATS), node.choice("target", _FORMATS)
    return node.b.transpose(node.tensor(0), [source.index(axis) for axis in target])


@CONVERTERS.register("DetectionPostProcess")
def detection_post_process(node: Node) -> tuple[SSAValue, ...]:
    op = ms.DetectionPostProcessOp(
        *map(node.tensor, range(3)),
        scales=node.elements("scale", None, "f", "numbers").tolist(),
        regular=node.flag("regular_nms"),
        **{name: node.number(name) for name in ("score_threshold", "iou_threshold")},
        **{name: node.integer(name) for name in _DETECTION_COUNTS},
    )
    return tuple(node.b.results(op))
