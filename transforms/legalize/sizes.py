"""Giving every value of a model a size that a back end can work out at a call."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ...dialects import ms
from ...dialects.ms.ops.symbolic import bound_symbols
from ...dialects.ms.sizes.calls import CallSizes
from ...dialects.ms.sizes.dims import symbols_in
from ..infer_sizes import infer_sizes
from ..rewrite.driver import apply_patterns


def is_symbolic(function: FuncOp) -> bool:
    """Whether an input is dynamic, or an op names a symbol."""
    if not all(ms.is_static(x) for x in function.args if ms.is_tensor(x)):
        return True
    return any(isinstance(op, ms.InferredOp) and op.symbolic_attributes() for op in function.walk())


def settle_sizes(module: ModuleOp, *, from_data: bool = False, clamps: bool = False) -> bool:
    """Infers the sizes of the entry function, and says so, unless all are numbers."""
    function = ms.entry_function(module)
    values = (*function.args, *(x for op in function.body.walk() for x in op.results))
    is_open = from_data and any(isinstance(op, ms.DynamicOp) for op in function.walk())
    is_open = is_open or not all(ms.is_static(x) for x in values if ms.is_tensor(x))
    if not is_open and not is_symbolic(function):
        return False
    if from_data:
        apply_patterns(module, [])  # An unused op must not bind a symbol, which would keep it.
    infer_sizes(function, from_data, clamps)
    apply_patterns(module, [])
    call = CallSizes.of(function)
    bound = set(bound_symbols(function))
    inferred = (op for op in function.walk() if isinstance(op, ms.InferredOp))
    used = [*call.inputs, *(dims for op in inferred for dims in op.symbolic_attributes().values())]
    call.require_sources(name for dims in used for name in symbols_in(*dims) if name not in bound)
    return True


def size_composites(module: ModuleOp) -> None:
    """Binds the sizes that follow from data, if an op cannot be decomposed without them.

    Other ops can follow such sizes on NumPy, where nothing then has to be assumed. Called before
    the passes, it lets those fuse such ops too.
    """
    if any(
        isinstance(op, ms.CompositeOp)
        and not (op.DECOMPOSES_DYNAMIC or all(map(ms.is_sized, op.operands)))
        for op in ms.entry_function(module).walk()
    ):
        settle_sizes(module, from_data=True)
