"""What xDSL's verifiers take for granted, or leave unchecked, in the ops that a model uses."""

from collections.abc import Iterator, Sequence

from xdsl.dialects import scf, tensor
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Attribute, Operation, Region
from xdsl.irdl import IRDLOperation, OptionalDef
from xdsl.utils.hints import isa

from ..support.limits import MAX_LOOP_DEPTH, MAX_REGION_DEPTH


def structure_problems(root: Operation) -> Iterator[tuple[Operation, str]]:
    """Each op that xDSL must not be given to verify, and the cause. Outer ops come first."""
    pending = [(root, 1, 0)]
    while pending:
        op, regions, loops = pending.pop()
        if regions > MAX_REGION_DEPTH:
            yield op, f"regions nest more than {MAX_REGION_DEPTH} deep"
        if loops > MAX_LOOP_DEPTH:
            yield op, f"loops nest more than {MAX_LOOP_DEPTH} deep"
        yield from ((op, cause) for cause in (*_bad_properties(op), *_bad_types(op)))
        pending += (
            (inner, regions + 1, loops + isinstance(inner, scf.WhileOp))
            for region in op.regions
            for block in region.blocks
            for inner in block.ops
            if inner.regions or isinstance(inner, tensor.CastOp)
        )


def _bad_properties(op: Operation) -> Iterator[str]:
    """The ops inside a function read its properties before it is verified."""
    if isinstance(op, IRDLOperation):
        for name, field in op.get_irdl_definition().properties.items():
            if (found := op.properties.get(name)) is None:
                if not isinstance(field, OptionalDef):
                    yield f"the property {name} is missing"
            elif not field.constr.verifies(found):
                yield f"the property {name} cannot be {found}"


def _bad_types(op: Operation) -> Iterator[str]:
    match op, op.regions:
        case scf.IfOp(), [on_true, on_false]:
            for region in (on_true, on_false) if op.results or on_false.blocks else (on_true,):
                yield from _bad_region("a branch", region, (), scf.YieldOp, op.result_types)
        case scf.WhileOp(), [test, body]:
            state, passed = op.operand_types, op.result_types
            yield from _bad_region("the test", test, state, scf.ConditionOp, passed)
            yield from _bad_region("the body", body, passed, scf.YieldOp, state)
        case scf.WhileOp(), _:
            yield "there must be a test and a body"
        case tensor.CastOp(), _:
            types = (*op.operand_types, *op.result_types)
            if len({each.element_type for each in types if isa(each, TensorType)}) > 1:
                yield "the element type must stay the same"
        case _:
            pass


def _bad_region(
    name: str,
    region: Region,
    takes: Sequence[Attribute],
    end: type[Operation],
    gives: Sequence[Attribute],
) -> Iterator[str]:
    if len(region.blocks) != 1 or not isinstance(last := region.block.last_op, end):
        yield f"{name} must be one block that ends in {end.name}"
        return
    given = last.operand_types[1:] if isinstance(last, scf.ConditionOp) else last.operand_types
    for verb, wanted, found in (("take", takes, region.block.arg_types), ("give", gives, given)):
        if tuple(wanted) != tuple(found):
            yield f"{name} must {verb} ({_listed(wanted)}), not ({_listed(found)})"


def _listed(types: Sequence[Attribute]) -> str:
    return ", ".join(map(str, types))
