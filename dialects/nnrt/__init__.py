"""The `nnrt` dialect: the operations of OpenHarmony's Neural Network Runtime.

`OPS` holds the class of each. Constant tensors are `ms.constant`s.
"""

from importlib import import_module

from xdsl.ir import Dialect

from ._base import OPS, NnrtOp, UnknownSizes
from ._enums import DataType, FuseType, OperationType, TensorType
from ._parameters import Parameter
from ._quantization import QuantAttr, Quantization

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

for _family in ("_creation", "_elementwise", "_images", "_layers", "_movement", "_reductions"):
    import_module(f".{_family}", __name__)

Nnrt = Dialect("nnrt", [OPS[op_type] for op_type in OperationType], [QuantAttr])
