"""Lowering to a Python module that needs only NumPy."""

from .standalone import write_numpy

__all__ = ["write_numpy"]
