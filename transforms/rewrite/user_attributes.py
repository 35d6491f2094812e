"""Carrying a user's discardable attributes from the ops that a rewrite consumes to its result."""

from collections.abc import Generator
from contextlib import contextmanager

from xdsl.ir import Attribute, Operation
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects import ms


def user_attributes(op: Operation) -> dict[str, Attribute]:
    """Those of a tensor op, without MindSpore's marks, which belong to the single op."""
    if not op.attributes or not isinstance(op, ms.TensorOp):
        return {}
    return {name: value for name, value in op.attributes.items() if not name.startswith("ms.")}


@contextmanager
def keeping_attributes(rewriter: PatternRewriter) -> Generator[None]:
    """The last new op that computes gets those which would be lost. Of two, the later op's wins."""
    new: list[Operation] = []
    consumed: list[Operation] = []
    sources: list[Operation] = []

    def note_removal(op: Operation) -> None:
        consumed.append(op)
        sources.extend(x.owner for x in op.operands if isinstance(x.owner, ms.TensorOp))

    rewriter.operation_insertion_handler.append(new.append)
    rewriter.operation_removal_handler.append(note_removal)
    try:
        yield
    finally:
        rewriter.operation_insertion_handler.pop()
        rewriter.operation_removal_handler.pop()
    heirs = [op for op in new if op.parent and not isinstance(op, ms.ViewOp | ms.ConstantOp)]
    if not heirs:
        return
    while sources:
        users = (use.operation for result in sources[-1].results for use in result.uses)
        if (op := sources.pop()) not in consumed and all(user in consumed for user in users):
            note_removal(op)
    carried = [item for op in new for item in op.attributes.items()]
    # A pattern that has given attributes to an op has chosen among those of that op's kind.
    decided = {type(op) for op in heirs if user_attributes(op)}
    for op in (op for op in consumed if type(op) not in decided):
        for name, value in user_attributes(op).items():
            if (name, value) not in carried:
                heirs[-1].attributes.setdefault(name, value)
