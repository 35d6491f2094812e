"""Lite's GRU."""

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms.core.base import require, require_shape
from ...dialects.ms.core.types import INTEGERS
from ..common.node import Converters, Node
from ..common.recurrent import Layer, gru_cell

CONVERTERS = Converters()


@CONVERTERS.register("GRU")
def gru(node: Node) -> tuple[SSAValue, ...]:
    """ONNX's plain one, but the state comes before the lengths, and one length may serve all."""
    x, state, lengths = node.tensor(0), node.optional_tensor(4), node.optional_tensor(5)
    direction = "bidirectional" if node.flag("bidirectional") else "forward"
    if lengths is not None:
        require(ms.dtype_of(lengths) in INTEGERS, f"lengths must be integers, not {lengths.type}")
        if ms.shape_of(lengths) != (1,):
            require_shape("lengths", lengths, ms.shape_of(x)[1:2])
    return Layer(node, 3, direction, x, [state], lengths).looped(gru_cell)
