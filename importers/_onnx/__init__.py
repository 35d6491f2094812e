"""The ONNX importer."""

from ._model import read_model

__all__ = ["read_model"]
