"""Naming the dynamic sizes of a model's inputs, and working out all others from them."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ..dialects import ms
from ..dialects.diagnostics import MsOptError, describe
from ..dialects.ms.core.function import declared_axes, input_dims, set_input_axes, with_names
from ..dialects.ms.core.regions import is_condition
from ..dialects.ms.sizes.dims import name_of, substitute, symbols_in
from .inline import adopt_upstream_ops
from .rewrite.driver import MsPass, apply_patterns
from .specialize.control_flow import retype
from .specialize.guards import Bindings, hoist_and_solve
from .specialize.walk import Specializer

__all__ = ["InferSizesPass"]

_CONTROL_FLOW = {"scf.if", "scf.while", "scf.condition", "scf.yield", "tensor.cast", "func.return"}


@dataclass(frozen=True)
class InferSizesPass(MsPass):
    """Gives dynamic axes symbolic sizes, and resolves the arithmetic on shapes.

    What the new types rely on becomes an `ms.guard`. Two sizes that broadcast are assumed to be
    equal, and so are two axes of one name. A function whose sizes contradict that is left alone.
    """

    name = "ms-infer-sizes"

    cautious: bool = False
    """Unless a function has attention to fuse, it needs named axes, and nothing more is assumed."""
    from_data: bool = False
    """Also binds a symbol to each size that follows from data, as the lowering to C does."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        adopt_upstream_ops(op)
        changed = False
        for function in filter(self._wants, _functions(op, _is_unsized)):
            with _copy_of(function) as copy:
                try:
                    assumes = infer_sizes(copy, self.from_data)
                except MsOptError:
                    continue
                if not (assumes and self.cautious) or _has_attention(function):
                    function.body.erase_block(function.body.block, safe_erase=False)
                    copy.body.move_blocks(function.body)
                    function.properties.update(copy.properties)
                    changed = True
        if changed:
            apply_patterns(op, [])

    def explain(self, module: ModuleOp) -> Iterator[str]:
        for function in _functions(module, lambda x: ms.is_tensor(x) and not ms.is_static(x)):
            with _copy_of(function) as copy:
                try:
                    infer_sizes(copy, from_data=True)
                except MsOptError as error:
                    yield f"@{function.sym_name.data} cannot have symbolic sizes: {error}"
                    continue
                for op in copy.walk():
                    if cause := _why_not_symbolic(op):
                        yield f"{describe(op)} cannot keep symbolic sizes: {cause}"

    def _wants(self, function: FuncOp) -> bool:
        if not self.cautious:
            return True
        is_named = any(any(symbols_in(*dims)) for dims in declared_axes(function))
        return any(map(_is_unsized, function.args)) and (is_named or _has_attention(function))


def _functions(module: ModuleOp, is_open: Callable[[SSAValue], bool]) -> list[FuncOp]:
    """Those with such a value. One that is called must keep its type, and so must foreign ops."""

    def is_candidate(function: FuncOp) -> bool:
        ops = list(function.body.walk()) if len(function.body.blocks) == 1 else []
        values = chain(function.args if ops else (), *(op.results for op in ops))
        return any(map(is_open, values)) and all(map(_is_ours, ops))

    functions = [op for op in module.ops if isinstance(op, FuncOp) and is_candidate(op)]
    calls = (op for op in (module.walk() if functions else ()) if isinstance(op, CallOp))
    called = {op.callee.string_value() for op in calls}
    return [function for function in functions if function.sym_name.data not in called]


def infer_sizes(function: FuncOp, from_data: bool = False, clamps: bool = False) -> bool:
    """Infers in place, and says whether a guard refuses sizes for which the ops had a meaning.

    Raises `MsOptError` if the sizes contradict each other, and the function is then of no use.
    """
    set_input_axes(function, with_names(ms.input_names(function), declared_axes(function)))
    inputs = _input_sizes(function)
    assumes, bindings = False, Bindings()
    while True:  # Each round but the last leaves a symbol fewer.
        inputs = [[substitute(size, bindings) for size in dims] for dims in inputs]
        types = [
            ms.tensor(dims, ms.dtype_of(x)) if dims else x.type
            for x, dims in zip(function.args, inputs, strict=True)
        ]
        retype(function.args, types)
        (walk := Specializer(bindings, infers=True, from_data=from_data, clamps=clamps)).function(
            function
        )
        assumes |= walk.assumes
        if not (bindings := hoist_and_solve(function)):
            return assumes


def _input_sizes(function: FuncOp) -> list[list[ms.Dim]]:
    """An unknown size takes its axis's name, or what another axis of that name has by now."""
    typed = input_dims(function)
    pairs = [list(zip(*x, strict=True)) for x in zip(typed, ms.input_axes(function), strict=True)]
    known = {name_of(named) or "": size for size, named in chain(*pairs) if size != ms.DYNAMIC}
    return [[substitute(named, known) if n == ms.DYNAMIC else n for n, named in x] for x in pairs]


def _why_not_symbolic(op: Operation) -> str | None:
    if any(map(_is_unsized, op.operands)) or op.name == "tensor.cast":
        return None  # An earlier op is the cause, or the one around it.
    if any(map(_is_unsized, op.results)):
        return "no formula gives those of its result"
    if isinstance(op, ms.CompositeOp) and not op.can_decompose():
        open_ = dict.fromkeys(str(x) for x in op.needs_numbers() if isinstance(x, ms.Symbolic))
        return f"it needs a number for {' and '.join(open_)}"
    return None


def _is_unsized(value: SSAValue) -> bool:
    return ms.is_tensor(value) and not ms.is_sized(value)


def _is_ours(op: Operation) -> bool:
    is_inferred = isinstance(op, ms.InferredOp) and op.dialect_name() != "nnrt"
    return is_inferred or op.dialect_name() == "ms" or op.name in _CONTROL_FLOW or is_condition(op)


def _has_attention(function: FuncOp) -> bool:
    """A product of two dynamic tensors is taken for a sign of it."""
    return any(
        not any(map(ms.is_static, op.operands[:2]))
        for op in function.walk()
        if isinstance(op, ms.MatMulOp | ms.AttentionOp)
    )


@contextmanager
def _copy_of(function: FuncOp) -> Generator[FuncOp]:
    """It stands in the module for a while, where its constants find their weights."""
    Rewriter.insert_op(copy := function.clone(), InsertPoint.after(function))
    try:
        yield copy
    finally:
        Rewriter.erase_op(copy)
