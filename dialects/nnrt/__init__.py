"""The `nnrt` dialect: the operations of OpenHarmony's Neural Network Runtime.

`OPS` holds the class of each. Constant tensors are `ms.constant`s.
"""

from importlib import import_module

from xdsl.ir import Dialect

from .base import OPS, NnrtOp, UnknownSizes
from .enums import DataType, FuseType, OperationType, TensorType
from .parameters import Parameter
from .quantization import QuantAttr, Quantization

__all__ = [
    "OPS",
    "DataType",
    "FuseType",
    "Nnrt",
    "NnrtOp",
    "OperationType",
    "Parameter",
    "QuantAttr",
    "Quantization",
    "TensorType",
    "UnknownSizes",
]

for _family in ("creation", "elementwise", "images", "layers", "movement", "reductions"):
    import_module(f".{_family}", __name__)

Nnrt = Dialect("nnrt", [OPS[op_type] for op_type in OperationType], [QuantAttr])
