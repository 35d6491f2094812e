"""The error for what C cannot run."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...dialects.diagnostics import MsOptError, describe
from ..numpy.emitter import emit


def refusal(op: Operation, cause: str) -> MsOptError:
    """It points to the NumPy back end only if that takes the model. `cause` follows the op."""
    module = op.get_toplevel_object()
    assert isinstance(module, ModuleOp)
    try:
        emit(module.clone())
    except MsOptError:
        return MsOptError(f"{describe(op)}{cause}")
    return MsOptError(f"{describe(op)}{cause}; try --backend numpy")
