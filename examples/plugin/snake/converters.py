"""Reads the op where a file has it as one node."""

from xdsl.ir import SSAValue

from ms_opt.importers import Converters, Node

from .dialect import SnakeOp

ONNX = Converters()


@ONNX.register("com.example.Snake")
def snake(node: Node) -> SSAValue:
    return node.b(SnakeOp(node.tensor(0), node.number("alpha", 1.0)))
