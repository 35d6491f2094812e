"""ONNX ops whose results are known once the shapes are."""

from onnx import TensorProto
from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import F32, I64
from ...dialects.ms.ops.dynamic import static_range
from ..common.node import Converters, Node

CONVERTERS = Converters()

_LITERALS = {"value_int": I64, "value_ints": I64, "value_float": F32, "value_floats": F32}


@CONVERTERS.register("Constant")
def constant(node: Node) -> SSAValue:
    for name, dtype in _LITERALS.items():
        if node.has(name):
            shape = [-1] if name.endswith("s") else []
            kinds = "iu" if dtype == I64 else "f"
            elements = node.elements(name, None, kinds, f"of type {dtype}")
            require(bool(shape) or elements.size == 1, f"{name} must be one number")
            return node.b.constant(elements.astype(dtype).reshape(shape))
    return node.as_tensor(node.attribute("value"), "value")


@CONVERTERS.register("ConstantOfShape")
def constant_of_shape(node: Node) -> SSAValue:
    dtype = (
        ms.dtype_of(node.as_tensor(node.attribute("value"), "value")) if node.has("value") else F32
    )
    return builders.filled(node.b, node.number("value", 0), node.sizes("shape", at=0), dtype)


@CONVERTERS.register("Shape")
def shape(node: Node) -> SSAValue:
    sizes = builders.dimensions(node.b, node.tensor(0))
    start, end = node.integer("start", 0), node.integer("end", len(sizes))
    return builders.size_vector(node.b, sizes[start:end])


@CONVERTERS.register("Size")
def size(node: Node) -> SSAValue:
    b = node.b
    return builders.size_value(b, builders.size_product(b, builders.dimensions(b, node.tensor(0))))


@CONVERTERS.register("Range")
def arange(node: Node) -> SSAValue:
    node.expect("stash_type", TensorProto.FLOAT)
    b, bounds = node.b, [node.tensor(at) for at in range(3)]
    if not all(map(node.is_known, bounds)):
        return b(ms.RangeOp(*(b.reshape(bound, ()) for bound in bounds)))
    names = ("start", "limit", "delta")
    start, limit, delta = (node.number(name, at=at) for at, name in enumerate(names))
    return static_range(b, start, limit, delta, ms.dtype_of(bounds[0]))
