"""The converter that keeps a triangle of each matrix."""

from xdsl.ir import SSAValue

from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from .node import Node


def triangle(node: Node, upper: bool) -> SSAValue:
    """Operand 1 is how far the diagonal lies above the main one. It may depend on the inputs."""
    offsets = node.sizes("k", at=1) if node.has("k", at=1) else [0]
    require(len(offsets) == 1, f"k must be an integer, but has {len(offsets)} elements")
    return builders.triangle(node.b, node.tensor(0), offsets[0], upper)
