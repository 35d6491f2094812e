"""MindSpore's TypeId: the numbers of element types in `.ms` files and in MindIR's operands."""

import numpy as np

from ...dialects import ms
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import BF16

# The generic integer (31) and float (41) have 32 bits.
_NAMES = {
    30: "bool",
    **{31: "int32", 32: "int8", 33: "int16", 34: "int32", 35: "int64"},
    **{37: "uint8", 38: "uint16", 39: "uint32", 40: "uint64"},
    **{41: "float32", 42: "float16", 43: "float32", 44: "float64"},
}
_DTYPES: dict[int, ms.DType] = {type_id: np.dtype(name) for type_id, name in _NAMES.items()}
_DTYPES[45] = BF16
TYPE_IDS = {dtype: type_id for type_id, dtype in _DTYPES.items()}


def dtype_with_id(type_id: int) -> ms.DType:
    require(type_id in _DTYPES, f"the element type with TypeId {type_id} is not supported")
    return _DTYPES[type_id]
