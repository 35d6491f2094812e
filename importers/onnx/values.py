"""ONNX's types, tensors and attributes."""

from functools import partial
from math import prod

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto

from ...dialects import ms
from ...dialects.diagnostics import MsOptError
from ...dialects.ms.builders import check_constant_shape
from ...dialects.ms.constants.derived import derived, reshaped_data
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import ALL_DTYPES, U8
from ..common.files import ModelFiles, Span
from ..common.graph import Declared, Opaque, Value
from ..common.protobuf import embedded_span
from ..common.shapes import declared_shape, named_size

_DTYPES = {int(onnx.helper.np_dtype_to_tensor_dtype(dtype)): dtype for dtype in ALL_DTYPES}
_TYPE_NAMES = {int(code): name for name, code in TensorProto.DataType.items()}

NARROW_INTEGERS: dict[int, tuple[ms.DType, int]] = {
    TensorProto.INT4: (np.dtype(np.int8), 4),
    TensorProto.UINT4: (U8, 4),
    TensorProto.INT2: (np.dtype(np.int8), 2),
    TensorProto.UINT2: (U8, 2),
}
"""The type that holds each inside a model, and its bits. No input or output may have them."""


def dtype_from(code: int) -> ms.DType:
    require(code in _DTYPES, f"the element type {_TYPE_NAMES.get(code, code)} is not supported")
    return _DTYPES[code]


def dtype_or(code: int, default: ms.DType) -> ms.DType:
    return default if code == TensorProto.UNDEFINED else dtype_from(code)


def declared_type(proto: onnx.TypeProto) -> Declared | None:
    """The tensor type that `proto` records, if it records any."""
    kind = proto.WhichOneof("value")
    require(kind in (None, "tensor_type"), f"only tensors are supported, not a {kind}")
    tensor = proto.tensor_type
    if tensor.elem_type == TensorProto.UNDEFINED:
        return None
    sizes = (dim.dim_value if dim.HasField("dim_value") else -1 for dim in tensor.shape.dim)
    shape = declared_shape(sizes) if tensor.HasField("shape") else None
    return Declared(shape, dtype_from(tensor.elem_type))


def named_axes(proto: onnx.TypeProto) -> ms.Dims:
    return tuple(
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else named_size(dim.dim_param)
        for dim in proto.tensor_type.shape.dim
    )


def tensor_data(files: ModelFiles, tensor: TensorProto, name: str = "") -> ms.TensorData:
    if tensor.data_type in NARROW_INTEGERS:
        return _unpacked(files, tensor, name)
    shape, dtype = tuple(tensor.dims), dtype_from(tensor.data_type)
    require(not tensor.HasField("segment"), "a tensor in segments is not supported")
    if tensor.data_location == TensorProto.EXTERNAL:
        span = _external_span(files, tensor)
    elif tensor.raw_data:
        span = embedded_span(files.model, tensor.raw_data)
    else:
        check_constant_shape(shape)
        count = len(getattr(tensor, onnx.helper.tensor_dtype_to_field(tensor.data_type)))
        require(count == prod(shape), f"{ms.tensor(shape, dtype)} cannot have {count} elements")
        tensor.ClearField("raw_data")
        return ms.Inline.of(onnx.numpy_helper.to_array(tensor))
    return files.constant(name or tensor.name, shape, dtype, span)


def _unpacked(files: ModelFiles, tensor: TensorProto, name: str) -> ms.TensorData:
    check_constant_shape(shape := tuple(tensor.dims))
    (dtype, bits), packed = NARROW_INTEGERS[tensor.data_type], TensorProto()
    packed.CopyFrom(tensor)
    packed.data_type, packed.dims[:] = TensorProto.UINT8, [-(-prod(shape) * bits // 8)]
    unpack = partial(ms.UnpackBitsOp, bits=bits, count=prod(shape), to=dtype)
    return reshaped_data(derived(unpack, tensor_data(files, packed, name)), shape)


def _external_span(files: ModelFiles, tensor: TensorProto) -> Span:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    try:
        offset = int(entries.get("offset", 0))
        length = int(entries["length"]) if "length" in entries else None
    except ValueError:
        raise MsOptError("the offset and length of external data must be integers") from None
    return Span(files.external(entries.get("location", "")), offset, length)


def attribute_value(files: ModelFiles, attribute: AttributeProto, node_name: str) -> Value:
    match attribute.type:
        case AttributeProto.INT:
            return attribute.i
        case AttributeProto.FLOAT:
            return attribute.f
        case AttributeProto.STRING:
            return attribute.s.decode(errors="replace")
        case AttributeProto.STRINGS:
            return tuple(each.decode(errors="replace") for each in attribute.strings)
        case AttributeProto.INTS:
            return tuple(attribute.ints)
        case AttributeProto.FLOATS:
            return tuple(attribute.floats)
        case AttributeProto.TENSOR:
            return tensor_data(files, attribute.t, node_name)
        case other:
            return Opaque(f"an attribute of type {AttributeProto.AttributeType.Name(other)}")
