"""Errors that a user can act on, and the places that they name."""

from xdsl.dialects.builtin import (
    ArrayAttr,
    CallSiteLoc,
    FileLineColLoc,
    FusedLoc,
    LocationAttr,
    ModuleOp,
    NameLoc,
    NoneAttr,
    StringAttr,
)
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from ..support.errors import MsOptError
from .structure import structure_problems

__all__ = [
    "MsOptError",
    "MsOptWarning",
    "describe",
    "named_location",
    "source_name",
    "verify_module",
]


class MsOptWarning(UserWarning):
    """A file has a flaw that does not keep it from being used."""


def named_location(name: str) -> LocationAttr:
    """The location of an op that came from the source model's node `name`."""
    return NameLoc(StringAttr(name), NoneAttr())


def source_name(op: Operation) -> str | None:
    """The name of the node that `op` came from. Of several fused nodes, the last."""
    location: Attribute = op.location
    while isinstance(location, FusedLoc | CallSiteLoc):
        if isinstance(location, CallSiteLoc):
            location = location.callee
        else:
            parts = location.locations
            location = parts.data[-1] if isa(parts, ArrayAttr[Attribute]) and parts else NoneAttr()
    return location.desc.data if isinstance(location, NameLoc) else None


def describe(op: Operation) -> str:
    """Names `op` in a message: by its source node, its place in the text, or its result."""
    if (name := source_name(op)) is not None:
        return f'{op.name} (node "{name}")'
    if isinstance(at := op.location, FileLineColLoc):
        return f"{op.name} at {at.filename.data}:{at.line.data}:{at.column.data}"
    if op.results and (hint := op.results[0].name_hint):
        return f"{op.name} (%{hint})"
    return op.name


def verify_module(module: ModuleOp) -> None:
    """Verifies `module`, and that values are defined before use, which xDSL does not check."""
    for op, cause in structure_problems(module):
        raise MsOptError(f"{describe(op)}: {cause}")
    try:
        module.verify()
    except VerifyException as error:
        culprit = next(op for op in module.walk(region_first=True) if not _verifies(op))
        raise MsOptError(f"{describe(culprit)}: {error}") from None
    # `is_before_in_block` walks the block, which would take quadratic time.
    order = {op: position for position, op in enumerate(module.walk())}
    for op in order:
        for index, operand in enumerate(op.operands):
            if not _is_defined_before(operand, op, order):
                raise MsOptError(f"{describe(op)}: operand {index} is used before it is defined")


def _verifies(op: Operation) -> bool:
    try:
        op.verify()
    except VerifyException:
        return False
    return True


def _is_defined_before(value: SSAValue, user: Operation, order: dict[Operation, int]) -> bool:
    owner = value.owner
    block = owner if isinstance(owner, Block) else owner.parent
    if block is None or block.parent is None:
        return False
    if (ancestor := block.find_ancestor_op_in_block(user)) is None:
        # Branches between blocks are other dialects' affair.
        return block.parent.is_ancestor(user)
    return isinstance(owner, Block) or order[owner] < order[ancestor]
