"""MindIR's convolution and pooling. A 1-D signal is an image of height 1."""

from collections.abc import Sequence
from typing import Any

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ..common.graph import Opaque, Value
from ..common.node import Converter, Converters, Node

CONVERTERS = Converters()

_FORMATS: dict[int | str, ms.ImageFormat] = {0: "nchw", "NCHW": "nchw"}
_POOL_MODES: dict[int | str, str] = {
    **dict.fromkeys((1, "same", "SAME"), "same"),
    **dict.fromkeys((2, "valid", "VALID"), "valid"),
}
_CONV_MODES = _POOL_MODES | dict.fromkeys((0, "pad", "PAD"), "pad")
POOL_INDICES = Opaque("the indices of a pool, which are not supported")


def _pair(node: Node, name: str, at: int | None = None) -> list[int]:
    """A height and a width, which may be written once, or after two values for N and C."""
    values = node.integers(name, at=at)
    require(len(values) in (1, 2, 4), f"{name} must have 1, 2 or 4 values, but is {values}")
    return (values * 2)[-2:]


def _conv_attributes(node: Node) -> dict[str, Any]:
    groups = node.integer("group", 1)
    node.expect("groups", groups)
    node.expect("mode", 1)
    # The weight states the first two, and `pad_mode` or else `pad_list` the others.
    node.ignore("kernel_size", "out_channel", "pad", "pad_list")
    return {
        "format": node.choice("format", _FORMATS, "NCHW"),
        "groups": groups,
        "strides": _pair(node, "stride"),
        "dilations": _pair(node, "dilation"),
    }


@CONVERTERS.register("Conv2D")
def conv2d(node: Node) -> SSAValue:
    mode = node.choice("pad_mode", _CONV_MODES)
    x, weight, attrs = node.tensor(0), node.tensor(1), _conv_attributes(node)
    pads = node.integers("pad_list") if mode == "pad" else (0, 0, 0, 0)
    padding = "same_upper" if mode == "same" else "explicit"
    return node.b(ms.Conv2dOp(x, weight, pads=pads, padding=padding, **attrs))


@CONVERTERS.register("Conv2DTranspose", "Conv2DBackpropInput")
def conv2d_transpose(node: Node) -> SSAValue:
    """Operand 2 is the result's shape, which may reach past the last cell that the input feeds."""
    x, weight, attrs = node.tensor(0), node.tensor(1), _conv_attributes(node)
    node.choice("pad_mode", _CONV_MODES)  # `pad_list` has what follows from it.
    pads, shape = node.integers("pad_list"), node.integers("input_sizes", at=2)
    reached = node.b(ms.Conv2dTransposeOp(x, weight, pads=pads, **attrs))  # For its sizes.
    sizes = builders.static(ms.shape_of(reached)[2:])
    require(len(shape) == 4, f"the result's shape must have 4 sizes, but is {shape}")
    extra = [wanted - size for wanted, size in zip(shape[2:], sizes, strict=True)]
    return node.b(ms.Conv2dTransposeOp(x, weight, pads=pads, output_padding=extra, **attrs))


def _is_signal(node: Node) -> bool:
    return ms.rank_of(node.tensor(0)) == 3


def _as_image(node: Node, index: int) -> SSAValue:
    x = node.tensor(index)
    return builders.unsqueeze(node.b, x, [2]) if _is_signal(node) else x


def _result(node: Node, op: ms.ImageOp) -> SSAValue:
    return builders.squeeze(node.b, node.b(op), [2] if _is_signal(node) else [])


def _window_pair(node: Node, name: str, at: int, neutral: int = 1) -> list[int]:
    """`_pair`, or for a signal the one value after a height that changes nothing."""
    return [neutral, node.integer(name, at=at)] if _is_signal(node) else _pair(node, name, at)


def _on_both_sides(pads: Sequence[int]) -> list[int]:
    return [amount for amount in pads for _ in range(2)]


def batched(rank: int, convert: Converter) -> Converter:
    """`mint` also takes an image without a batch, which must not pass for a signal."""

    def checked(node: Node) -> Value:
        x = node.tensor(0)
        require(ms.rank_of(x) == rank, f"the input must have {rank} axes, but is {x.type}")
        return convert(node)

    return checked


def _convolve(node: Node, op: Any, dilation_at: int, groups_at: int, **attrs: Any) -> SSAValue:
    """What the convolutions of `mint` share: x, weight, bias, stride and padding come first."""
    convolution = op(
        _as_image(node, 0),
        _as_image(node, 1),
        node.optional_tensor(2),
        format="nchw",
        strides=_window_pair(node, "stride", 3),
        pads=_on_both_sides(_window_pair(node, "padding", 4, neutral=0)),
        dilations=_window_pair(node, "dilation", dilation_at),
        groups=node.integer("groups", at=groups_at),
        **attrs,
    )
    return _result(node, convolution)


def _mint_conv(node: Node) -> SSAValue:
    return _convolve(node, ms.Conv2dOp, 5, 6)


def _mint_conv_transpose(node: Node) -> SSAValue:
    extra = _pair(node, "output_padding", 5)
    return _convolve(node, ms.Conv2dTransposeOp, 7, 6, output_padding=extra)


@CONVERTERS.register("Convolution")
def convolution(node: Node) -> SSAValue:
    node.expect("transposed", False, at=6)
    node.ignore(7)  # The output padding of a transposed one.
    return _convolve(node, ms.Conv2dOp, 5, 8)


def pool(op: type[ms.PoolOp]) -> Converter:
    def convert(node: Node) -> SSAValue:
        is_same = node.choice("pad_mode", _POOL_MODES, at=3) == "same"
        x, kernel = node.tensor(0), _pair(node, "kernel_size", at=1)
        format = node.choice("format", _FORMATS, "NCHW", at=4)
        strides, padding = _pair(node, "strides", at=2), "same_upper" if is_same else "explicit"
        return node.b(op(x, kernel, format=format, strides=strides, padding=padding))

    return convert


CONVERTERS["MaxPool"] = pool(ms.MaxPool2dOp)
CONVERTERS["AvgPool"] = pool(ms.AvgPool2dOp)


def _mint_avg_pool(node: Node) -> SSAValue:
    op = ms.AvgPool2dOp(
        _as_image(node, 0),
        _window_pair(node, "kernel_size", 1),
        format="nchw",
        strides=_window_pair(node, "stride", 2 if node.has("stride", 2) else 1),
        pads=_on_both_sides(_window_pair(node, "padding", 3, neutral=0)),
        ceil=node.flag("ceil_mode", at=4),
        count_pads=node.flag("count_include_pad", at=5),
    )
    return _result(node, op)


CONVERTERS.update(
    AvgPool1D=batched(3, _mint_avg_pool),
    AvgPool2D=batched(4, _mint_avg_pool),
    Conv1DExt=batched(3, _mint_conv),
    Conv2DExt=batched(4, _mint_conv),
    ConvTranspose2D=batched(4, _mint_conv_transpose),
)


@CONVERTERS.register("MaxPoolWithArgmaxV2", "MaxPoolWithMask")
def max_pool_with_indices(node: Node) -> Value:
    node.ignore(6, "argmax_type")
    op = ms.MaxPool2dOp(
        node.tensor(0),
        _pair(node, "kernel_size", 1),
        format="nchw",
        strides=_pair(node, "strides", 2),
        pads=_on_both_sides(_pair(node, "pads", 3)),
        dilations=_pair(node, "dilation", 4),
        ceil=node.flag("ceil_mode", at=5),
    )
    return node.b(op), POOL_INDICES


def _flat_pool(
    node: Node, op: type[ms.PoolOp], kernel_name: str, pads: Sequence[int], **attrs: Any
) -> SSAValue:
    """A 3-D pool of depth 1, which is what `nn` makes of a 2-D pool with padding."""
    b, x, kernel = node.b, node.tensor(0), node.integers(kernel_name)[-3:]
    is_flat = ms.shape_of(x)[2:3] == (1,) and kernel[:1] == [1] and not any(pads[:2])
    require(is_flat, "3-D pooling is not supported")
    node.choice("format", {"NCDHW": None})
    attrs |= {"strides": node.integers("strides")[-2:], "ceil": node.flag("ceil_mode")}
    y = b(op(builders.squeeze(b, x, [2]), kernel[1:], format="nchw", pads=pads[2:], **attrs))
    return builders.unsqueeze(b, y, [2])


@CONVERTERS.register("AvgPool3D")
def flat_avg_pool(node: Node) -> SSAValue:
    node.choice("pad_mode", dict.fromkeys(("PAD", "VALID")))
    node.expect("divisor_override", 0)
    node.ignore("pad")  # `pad_list` repeats it.
    pads, count_pads = node.integers("pad_list"), node.flag("count_include_pad")
    return _flat_pool(node, ms.AvgPool2dOp, "kernel_size", pads, count_pads=count_pads)


@CONVERTERS.register("MaxPool3DWithArgmax")
def flat_max_pool(node: Node) -> Value:
    node.ignore("argmax_type")
    pads, dilations = _on_both_sides(node.integers("pads")), node.integers("dilation")[-2:]
    return _flat_pool(node, ms.MaxPool2dOp, "ksize", pads, dilations=dilations), POOL_INDICES
