"""Builds a model through calls like those of OpenHarmony's Neural Network Runtime."""

from ...dialects.nnrt import DataType, FuseType, OperationType, TensorType
from .errors import NnrtError, ReturnCode
from .model import Model

__all__ = [
    "DataType",
    "FuseType",
    "Model",
    "NnrtError",
    "OperationType",
    "ReturnCode",
    "TensorType",
]
