"""Inlining `func.call`, so that patterns and back ends see one graph."""

from collections.abc import Generator
from contextlib import contextmanager

from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.traits import SymbolTable

from .rewrite.arith_constants import ConvertArithConstant
from .rewrite.driver import apply_patterns


class InlineCall(RewritePattern):
    """A call -> the body of its function, if that is one block, and leads to no recursion."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: CallOp, rewriter: PatternRewriter, /) -> None:
        if (callee := _callee(op)) is None or len(callee.body.blocks) != 1 or _recurses(callee):
            return
        *body, end = callee.body.block.ops
        if isinstance(end, ReturnOp):
            values = dict[SSAValue, SSAValue](zip(callee.args, op.arguments, strict=True))
            copies = [inner.clone(values) for inner in body]
            rewriter.replace(op, copies, [values[x] for x in end.operands])


def _callee(call: CallOp) -> FuncOp | None:
    found = SymbolTable.lookup_symbol(call, call.callee)
    return found if isinstance(found, FuncOp) else None


def _called_from(root: Operation) -> set[FuncOp]:
    calls = (op for op in root.walk() if isinstance(op, CallOp))
    return {callee for callee in map(_callee, calls) if callee is not None}


def _recurses(function: FuncOp) -> bool:
    reached, pending = set[FuncOp](), _called_from(function)
    while pending:
        reached.add(callee := pending.pop())
        pending |= _called_from(callee) - reached
    return function in reached


@contextmanager
def erase_uncalled(module: ModuleOp) -> Generator[None]:
    """Erases the private functions that lose their last use in here."""
    private = StringAttr("private")
    functions = [op for op in module.ops if isinstance(op, FuncOp) and op.sym_visibility == private]
    used = _symbols_used(module) if functions else set[StringAttr]()
    yield
    unused = used and used - _symbols_used(module)
    for function in functions:
        if function.sym_name in unused:
            module.body.block.erase_op(function)


def _symbols_used(module: ModuleOp) -> set[StringAttr]:
    values = (x for op in module.walk() for x in (*op.properties.values(), *op.attributes.values()))
    return {x.root_reference for x in values if isinstance(x, SymbolRefAttr)}


def adopt_upstream_ops(module: ModuleOp) -> None:
    """For a back end: inlines the calls, and makes each `arith.constant` of a tensor ours."""
    if any(op.name in ("func.call", "arith.constant") for op in module.walk()):
        with erase_uncalled(module):
            apply_patterns(module, [InlineCall(), ConvertArithConstant(even_if_unread=True)])
