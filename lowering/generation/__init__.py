"""From any export of a decoder to a step that keeps a key/value cache."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.rewriter import Rewriter

from ...transforms import standard_pipeline
from .cacheless import RemoveKvCachePass
from .derive import DeriveKvCachePass

__all__ = ["DeriveKvCachePass", "RemoveKvCachePass", "lower_to_step"]


def lower_to_step(module: ModuleOp) -> None:
    """Runs them both, in place, with the standard passes between."""
    for step in (RemoveKvCachePass(), *standard_pipeline(), DeriveKvCachePass()):
        step.apply(Context(), module)


def part_of(module: ModuleOp, name: str) -> ModuleOp:
    """Erases all its functions but one: `main`, which is the step, or `start`."""
    for function in [op for op in module.ops if isinstance(op, FuncOp)]:
        if function.sym_name.data != name:
            Rewriter.erase_op(function)
    return module
