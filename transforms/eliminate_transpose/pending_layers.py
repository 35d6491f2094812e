"""Layers that will fuse once their shapes are static, if no transpose has moved into them."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ...dialects import ms
from ..attention_fusion.core import FuseAttentionCore

_LAYER_PARTS = (
    ms.ElementwiseOp
    | ms.ViewOp
    | ms.DynamicOp
    | ms.GatherOp
    | ms.ReduceOp
    | ms.SoftmaxOp
    | ms.NormOp
    | ms.MatMulOp
    | ms.LinearOp
)


def pending_layer_ops(module: ModuleOp) -> set[Operation]:
    """Each attention of dynamic shape, and the parts of layers that dynamic values join to it."""
    is_attention = FuseAttentionCore().is_candidate
    products = (op for op in module.walk() if isinstance(op, ms.MatMulOp))
    pending: list[Operation] = [
        op for op in products if not ms.is_static(op.lhs) and is_attention(op)
    ]
    found, seen = set(pending), set[SSAValue]()
    while pending:
        op = pending.pop()
        for value in (*op.operands, *op.results):
            if value not in seen and not ms.is_static(value):
                seen.add(value)
                for neighbour in (value.owner, *(use.operation for use in value.uses)):
                    if isinstance(neighbour, _LAYER_PARTS) and neighbour not in found:
                        found.add(neighbour)
                        pending.append(neighbour)
    return found
