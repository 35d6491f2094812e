"""ONNX ops whose results are known once the shapes are."""

from onnx import TensorProto
from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders as spell
from ...dialects.ms.core.types import F32, I64
from ...dialects.ms.ops.dynamic import static_range
from ..common.errors import require
from ..common.node import Node, Table

ROWS = Table()

_LITERALS = {"value_int": I64, "value_ints": I64, "value_float": F32, "value_floats": F32}


@ROWS.row("Constant")
def constant(node: Node) -> SSAValue:
    for name, dtype in _LITERALS.items():
        if node.has(name):
            shape = [-1] if name.endswith("s") else []
            kinds = "iu" if dtype == I64 else "f"
            elements = node.elements(name, None, kinds, f"of type {dtype}")
            require(bool(shape) or elements.size == 1, f"{name} must be one number")
            return node.b.constant(elements.astype(dtype).reshape(shape))
    return node.as_tensor(node.setting("value"), "value")


@ROWS.row("ConstantOfShape")
def constant_of_shape(node: Node) -> SSAValue:
    dtype = (
        ms.dtype_of(node.as_tensor(node.setting("value"), "value")) if node.has("value") else F32
    )
    return spell.filled(node.b, node.number("value", 0), node.sizes("shape", at=0), dtype)


@ROWS.row("Shape")
def shape(node: Node) -> SSAValue:
    sizes = spell.dimensions(node.b, node.tensor(0))
    start, end = node.integer("start", 0), node.integer("end", len(sizes))
    return spell.size_vector(node.b, sizes[start:end])


@ROWS.row("Size")
def size(node: Node) -> SSAValue:
    b = node.b
    return spell.size_value(b, spell.size_product(b, spell.dimensions(b, node.tensor(0))))


@ROWS.row("Range")
def arange(node: Node) -> SSAValue:
    node.expect("stash_type", TensorProto.FLOAT)
    b, bounds = node.b, [node.tensor(at) for at in range(3)]
    if not all(map(node.is_known, bounds)):
        return b(ms.RangeOp(*(b.reshape(bound, ()) for bound in bounds)))
    names = ("start", "limit", "delta")
    start, limit, delta = (node.number(name, at=at) for at, name in enumerate(names))
    return static_range(b, start, limit, delta, ms.dtype_of(bounds[0]))
