"""The importer of MindSpore Lite's `.ms` files."""

from ._model import read_model

__all__ = ["read_model"]
