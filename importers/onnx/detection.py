"""ONNX's NonMaxSuppression."""

from xdsl.ir import SSAValue

from ..common import detection
from ..common.node import Converters, Node

CONVERTERS = Converters()


@CONVERTERS.register("NonMaxSuppression")
def non_max_suppression(node: Node) -> SSAValue:
    boxes, scores, least = node.tensor(0), node.tensor(1), node.optional_tensor(4)
    return detection.non_max_suppression(node, boxes, scores, least)
