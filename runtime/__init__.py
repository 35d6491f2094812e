"""Loading, saving, compiling and calling models."""

from ._inputs import Input
from ._loading import load_module
from ._model import CompiledModel, compile_model
from ._saving import save_module

__all__ = ["CompiledModel", "Input", "compile_model", "load_module", "save_module"]
