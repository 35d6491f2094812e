"""Running passes, and verifying what they give."""

from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.universe import XDSL_UNIVERSE

from ..dialects import get_all_dialects
from ..dialects.diagnostics import MsOptError, verify_module
from ..support.progress import stage


def new_context() -> Context:
    """A context that knows xDSL's dialects and ours."""
    ctx = Context()
    for name, factory in (XDSL_UNIVERSE.all_dialects | get_all_dialects()).items():
        ctx.register_dialect(name, factory)
    return ctx


def verify_after(applied: ModulePass, module: ModuleOp) -> None:
    try:
        verify_module(module)
    except MsOptError as error:
        raise MsOptError(f"after the pass {applied.name}: {error}") from None


def apply_passes(module: ModuleOp, passes: Sequence[ModulePass]) -> None:
    """Verifies once, at the end. `ms-opt` does so after each pass, and names the one at fault."""
    ctx = new_context()
    for number, step in enumerate(passes, 1):
        with stage(f"pass {number} of {len(passes)}: {step.name}"):
            step.apply(ctx, module)
    try:
        verify_module(module)
    except MsOptError as error:
        raise MsOptError(f"after the passes (ms-opt -O tells which): {error}") from None
