"""ONNX's Sum."""

from functools import reduce

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import _spellings as spell
from ...dialects.ms._base import common_dtype
from ...dialects.ms._types import NUMBERS, broadcast_shapes
from .._node import Node


def broadcasting_sum(node: Node) -> SSAValue:
    b, terms = node.b, node.tensors()
    dtype = common_dtype(NUMBERS, *terms)
    if all(map(ms.is_static, terms)):
        shape = broadcast_shapes(*map(ms.shape_of, terms))
        return b(ms.AddNOp([spell.broadcast(b, term, shape) for term in terms]))
    # An unknown size may turn out to be 1 and broadcast, which `ms.add_n` does not allow.
    total = reduce(lambda x, y: b(ms.AddOp(x, y)), (spell.widened(b, term) for term in terms))
    return b.cast(total, dtype)
