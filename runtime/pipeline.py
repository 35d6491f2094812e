"""Running passes, and verifying what they give."""

from collections.abc import Sequence
from functools import cache

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.universe import Universe
from xdsl.utils.exceptions import DiagnosticException

from ..dialects import get_all_dialects
from ..dialects.diagnostics import MsOptError, verify_module
from ..support.progress import stage

REFUSALS = (DiagnosticException, AssertionError, NotImplementedError, ValueError)
"""How xDSL's own passes and targets turn down a module."""


@cache
def installed() -> Universe:
    """What xDSL and all its plug-ins offer."""
    return Universe.get_multiverse()


def new_context() -> Context:
    """A context that knows xDSL's dialects, ours, and those of other plug-ins."""
    ctx = Context()
    for name, factory in (installed().all_dialects | get_all_dialects()).items():
        ctx.register_dialect(name, factory)
    return ctx


def verify_after(applied: ModulePass, module: ModuleOp) -> None:
    try:
        verify_module(module)
    except MsOptError as error:
        raise MsOptError(f"after the pass {applied.name}: {error}") from None


def apply_pass(step: ModulePass, ctx: Context, module: ModuleOp) -> None:
    """A refusal becomes one message. A bug in a pass, ours or anybody's, keeps its traceback."""
    try:
        step.apply(ctx, module)
    except MsOptError:
        raise
    except REFUSALS as error:
        if not (isinstance(error, DiagnosticException) or step.__module__.startswith("xdsl.")):
            raise
        raise MsOptError(f"the pass {step.name} failed: {cause_of(error)}") from None


def cause_of(refusal: Exception) -> str:
    return str(refusal).partition("\n")[0] or "it does not support this module"


def apply_passes(module: ModuleOp, passes: Sequence[ModulePass]) -> None:
    """Verifies once, at the end. `ms-opt` does so after each pass, and names the one at fault."""
    if not passes:
        return
    ctx = new_context()
    for number, step in enumerate(passes, 1):
        with stage(f"pass {number} of {len(passes)}: {step.name}"):
            apply_pass(step, ctx, module)
    try:
        verify_module(module)
    except MsOptError as error:
        raise MsOptError(f"after the passes (ms-opt -O tells which): {error}") from None
