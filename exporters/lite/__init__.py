"""Saving a model as a `.ms` file for MindSpore Lite."""

from .saving import save_lite

__all__ = ["save_lite"]
