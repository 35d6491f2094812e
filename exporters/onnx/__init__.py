"""Saving a model as ONNX, in standard ops only."""

from .saving import DEFAULT_OPSET, save_onnx

__all__ = ["DEFAULT_OPSET", "save_onnx"]
