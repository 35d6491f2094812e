"""MindIR's types, tensors and attributes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import BF16
from ..common.files import ModelFiles, Span
from ..common.graph import Declared, Opaque, Value
from ..common.node import Node
from ..common.protobuf import embedded_span
from ..common.shapes import mindspore_shape
from ..common.type_ids import TYPE_IDS, dtype_with_id

# The codes of element types in tensors and attributes. Operands have TypeIds instead.
_NAMES = {
    **{9: "bool", 3: "int8", 5: "int16", 6: "int32", 7: "int64"},
    **{2: "uint8", 4: "uint16", 12: "uint32", 13: "uint64"},
    **{10: "float16", 1: "float32", 11: "float64", 17: "float64"},
}
_BY_CODE: dict[int, ms.DType] = {code: np.dtype(name) for code, name in _NAMES.items()} | {16: BF16}

# The other kinds of attribute.
_STRING, _TENSORS, _TUPLE, _LIST, _UMONAD, _NONE = 8, 19, 20, 21, 23, 25

MONAD = Opaque("a state token")
"""The state in which a graph starts, or any state where the order does not matter."""


def _dtype(code: int) -> ms.DType:
    require(code in _BY_CODE, f"the element type with code {code} is not supported")
    return _BY_CODE[code]


def dtype_attribute(node: Node, at: int, default: ms.DType | None = None) -> ms.DType:
    """The element type that an operand names by its TypeId."""
    if default is not None and not node.has("dtype", at):
        return default
    return dtype_with_id(node.integer("dtype", at=at))


def converted_input(node: Node, at: int) -> SSAValue:
    """Operand 0, in the element type that another operand may name."""
    x = node.tensor(0)
    return node.b.cast(x, dtype_attribute(node, at, ms.dtype_of(x)))


def declared_type(tensor: Any) -> Declared:
    return Declared(mindspore_shape(tensor.dims), _dtype(tensor.data_type))


def check_result(result: Value, recorded: Any) -> None:
    """Checks the tensors in a node's result against its `shape` attribute."""
    if isinstance(result, SSAValue) and recorded.type == _TENSORS and recorded.tensors:
        declared_type(recorded.tensors[0]).check(result)
    elif isinstance(result, tuple) and recorded.type in (_TUPLE, _LIST):
        # A tuple of unknown length records just one item.
        for item, item_type in zip(result, recorded.values, strict=False):
            check_result(item, item_type)


def check_flat_result(result: Value, recorded: Any) -> None:
    """The same for MindSpore 1, which lists the tensors and not how they are nested."""
    if isinstance(result, SSAValue) and len(recorded.tensors) == 1:
        declared_type(recorded.tensors[0]).check(result)


def tensor_data(files: ModelFiles, tensor: Any, name: str) -> ms.TensorData:
    require(not tensor.compression_type, "compressed weights are not supported")
    require(not tensor.quant_params, "quantised weights are not supported")
    if tensor.HasField("external_data"):
        external = tensor.external_data
        span = Span(files.external(external.location), external.offset, external.length)
        require(span.file.content()[0] == 1, f'"{external.location}" is not little-endian')
    else:
        span = embedded_span(files.model, tensor.raw_data)
    return files.constant(name, tuple(tensor.dims), _dtype(tensor.data_type), span)


def attribute_value(files: ModelFiles, attribute: Any, node_name: str) -> Value:
    kind: int = attribute.type
    if kind == _NONE:
        return None
    if kind == _UMONAD:
        return MONAD
    if kind in (_TUPLE, _LIST):
        return tuple(attribute_value(files, item, node_name) for item in attribute.values)
    if kind == _TENSORS and len(attribute.tensors) == 1:
        return tensor_data(files, attribute.tensors[0], node_name)
    if kind == _STRING:
        return _first(attribute.strings, attribute.s).decode(errors="replace")
    if (dtype := _BY_CODE.get(kind)) is not None:
        if dtype.kind in "biu":
            number = _first(attribute.ints, attribute.i)
            return bool(number) if dtype.kind == "b" else number
        lone = attribute.d if attribute.HasField("d") else attribute.f
        return _first(attribute.doubles or attribute.floats, lone)
    return Opaque(f"a value of kind {kind}")


def flat_attribute_value(files: ModelFiles, attribute: Any, node_name: str) -> Value:
    """An attribute of MindSpore 1, where a tuple has the type of its items and lists them."""
    items = [*attribute.ints, *attribute.floats, *attribute.doubles, *attribute.strings]
    if items[1:] or not (attribute.type or attribute.tensors):
        return tuple(x.decode(errors="replace") if isinstance(x, bytes) else x for x in items)
    if len(attribute.tensors) == 1:
        tensor = attribute.tensors[0]
        if tensor.HasField("raw_data") or tensor.dims:
            return tensor_data(files, tensor, node_name)
        return TYPE_IDS[_dtype(tensor.data_type)]  # Without elements, it names their type.
    return attribute_value(files, attribute, node_name)


def _first(items: Sequence[Any], lone: Any) -> Any:
    """A scalar has a field of its own, but inside a tuple it is a list of one."""
    return items[0] if items else lone
