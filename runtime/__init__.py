"""Loading, saving, compiling and calling models.

A model that the cache holds is loaded without importing xDSL, so what works on IR is imported late.
"""

from typing import TYPE_CHECKING

from ..support._lazy import lazy_names
from ._inputs import Input
from ._model import CompiledModel, compile_model

__all__ = ["CompiledModel", "Input", "compile_model", "load_module", "save_module"]

if TYPE_CHECKING:
    from ._loading import load_module
    from ._saving import save_module
else:
    __getattr__ = lazy_names(__name__, load_module="._loading", save_module="._saving")
