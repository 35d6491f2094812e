"""Loading, saving, compiling and calling models.

A model that the cache holds is loaded without importing xDSL, so what works on IR is imported late.
"""

from typing import TYPE_CHECKING

from ..support.lazy import lazy_names
from .generation.generator import Generator, Session, compile_generator
from .inputs import Input, Output
from .model import CompiledModel, compile_model

__all__ = [
    "CompiledModel",
    "Generator",
    "Input",
    "Output",
    "Session",
    "compile_generator",
    "compile_model",
    "load_module",
    "save_module",
]

if TYPE_CHECKING:
    from ..exporters.text.saving import save_module
    from .loading import load_module
else:
    __getattr__ = lazy_names(
        __name__, load_module=".loading", save_module="..exporters.text.saving"
    )
