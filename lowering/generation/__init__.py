"""From any export of a decoder to a step that keeps a key/value cache."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ...transforms import standard_pipeline
from .cacheless import RemoveKvCachePass
from .derive import DeriveKvCachePass

__all__ = ["DeriveKvCachePass", "RemoveKvCachePass", "lower_to_step"]


def lower_to_step(module: ModuleOp) -> None:
    """Runs them both, in place, with the standard passes between."""
    for step in (RemoveKvCachePass(), *standard_pipeline(), DeriveKvCachePass()):
        step.apply(Context(), module)
