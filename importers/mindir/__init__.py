"""The MindIR importer."""

from .model import declared_inputs, read_model

__all__ = ["declared_inputs", "read_model"]
