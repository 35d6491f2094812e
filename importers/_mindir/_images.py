"""MindIR's convolution, pooling and BatchNorm."""

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import _spellings as spell
from .._errors import require
from .._graph import Opaque, Value
from .._node import Node, Row, Table

ROWS = Table()

_FORMATS: dict[int | str, ms.ImageFormat] = {0: "nchw", "NCHW": "nchw"}
_CHANNEL_AXES: dict[int | str, int] = {0: 1, "NCHW": 1, 1: -1, "NHWC": -1}
_POOL_MODES: dict[int | str, str] = {
    **dict.fromkeys((1, "same", "SAME"), "same"),
    **dict.fromkeys((2, "valid", "VALID"), "valid"),
}
_CONV_MODES = _POOL_MODES | dict.fromkeys((0, "pad", "PAD"), "pad")


def _pair(node: Node, name: str, at: int | None = None) -> list[int]:
    """A height and a width, which may be written once, or after two values for N and C."""
    values = node.integers(name, at=at)
    require(len(values) in (1, 2, 4), f"{name} must have 1, 2 or 4 values, but is {values}")
    return (values * 2)[-2:]


@ROWS.row("Conv2D")
def conv2d(node: Node) -> SSAValue:
    node.expect("mode", 1)
    groups, mode = node.integer("group", 1), node.choice("pad_mode", _CONV_MODES)
    node.expect("groups", groups)
    # The weight states the first two, and `pad_mode` or else `pad_list` the others.
    node.ignore("kernel_size", "out_channel", "pad", "pad_list")
    return node.b(
        ms.Conv2dOp(
            node.tensor(0),
            node.tensor(1),
            format=node.choice("format", _FORMATS, "NCHW"),
            groups=groups,
            strides=_pair(node, "stride"),
            dilations=_pair(node, "dilation"),
            pads=node.integers("pad_list") if mode == "pad" else (0, 0, 0, 0),
            padding="same_upper" if mode == "same" else "explicit",
        )
    )


def pool(op: type[ms.PoolOp]) -> Row:
    def row(node: Node) -> SSAValue:
        is_same = node.choice("pad_mode", _POOL_MODES, at=3) == "same"
        return node.b(
            op(
                node.tensor(0),
                _pair(node, "kernel_size", at=1),
                format=node.choice("format", _FORMATS, "NCHW", at=4),
                strides=_pair(node, "strides", at=2),
                padding="same_upper" if is_same else "explicit",
            )
        )

    return row


ROWS["MaxPool"] = pool(ms.MaxPool2dOp)
ROWS["AvgPool"] = pool(ms.AvgPool2dOp)


@ROWS.row("BatchNorm")
def batch_normalization(node: Node) -> Value:
    require(not node.flag("is_training", at=5), "training mode is not supported")
    node.ignore(7, "momentum")
    axis = node.choice("format", _CHANNEL_AXES, "NCHW", at=8)
    x, *parameters = map(node.tensor, range(5))
    y = spell.batch_norm(node.b, x, parameters, axis, node.number("epsilon", at=6))
    return y, *[Opaque("a statistic that BatchNorm only gives in training")] * 4
