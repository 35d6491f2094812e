"""Computes the parts of a concat where the concat would copy them to."""

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue, Use
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.exceptions import VerifyException

from ...dialects import kernel
from ...dialects.kernel import Layout, layout_of
from ...dialects.ms.sizes.dims import divides, is_at_most
from ...dialects.ms.views.view import Run, merged


def elide_copies(copies: Sequence[kernel.CopyOp]) -> None:
    """Takes the copies of the parts of concats, in order. Nothing else writes their destinations.

    The last goes first, so that a concat inside another has its place before its own parts move.
    """
    blocks = {copy.parent for copy in copies if copy.parent is not None}
    position = {op: index for block in blocks for index, op in enumerate(block.ops)}
    for copy in reversed(copies):
        part, whole = kernel.root_of(copy.input).owner, kernel.root_of(copy.out)
        if not isinstance(part, kernel.AllocOp) or part.parent is not copy.parent:
            continue
        if part.result is whole or not _move(part, copy):
            continue
        alloc = whole.owner if isinstance(whole.owner, Operation) else None
        if alloc and alloc.parent is part.parent and position[part] < position[alloc]:
            alloc.detach()
            Rewriter.insert_op(alloc, InsertPoint.before(part))
            position[alloc] = position[part]
        Rewriter.erase_op(part)


def _move(part: kernel.AllocOp, copy: kernel.CopyOp) -> bool:
    """Has every user of `part` use the copy's destination, if they all can. The copy then goes."""
    source, to, whole = layout_of(copy.input), layout_of(copy.out), kernel.root_of(copy.out)
    if not source.is_dense or source.size != layout_of(part.result).size:
        return False
    old = [use.operation for use in part.result.uses if isinstance(use.operation, kernel.ViewOp)]
    moves: list[tuple[Use, SSAValue, kernel.ViewOp]] = []
    for value in (part.result, *(view.result for view in old)):
        for use in value.uses:
            if use.operation is not copy and not isinstance(use.operation, kernel.ViewOp):
                if (layout := _inside(layout_of(value), to)) is None:
                    return _discard(moves)
                moves.append((use, value, kernel.ViewOp(whole, layout)))

    for use, _, view in moves:
        use.operation.operands[use.index] = view.result
    if not all(_fits(use.operation) for use, _, _ in moves):
        for use, value, _ in moves:
            use.operation.operands[use.index] = value
        return _discard(moves)
    for use, _, view in moves:
        view.location = use.operation.location
        Rewriter.insert_op(view, InsertPoint.before(use.operation))
    destination = copy.out.owner
    Rewriter.erase_op(copy)
    for view in (*old, destination):
        if isinstance(view, kernel.ViewOp) and not view.result.uses:
            Rewriter.erase_op(view)
    return True


def _discard(moves: Sequence[tuple[Use, SSAValue, kernel.ViewOp]]) -> bool:
    for _, _, view in moves:
        view.erase()
    return False


def _fits(user: Operation) -> bool:
    try:
        if isinstance(user, kernel.KernelOp):
            user.check()
    except VerifyException:
        return False
    return True


def _inside(view: Layout, to: Layout) -> Layout | None:
    """A view of a dense buffer, once that buffer lies at `to`. None if it has no strides there."""
    match merged(list(map(Run, to.shape, to.strides))):
        case () | (Run(_, 1),):
            return view._replace(offset=view.offset + to.offset)
        case (Run(_, pitch),):
            width = 1
        case (Run(_, pitch), Run(width, 1)):
            pass
        case _:
            return None
    # Each axis must step over whole rows of `width`, or else stay inside one.
    row = view.offset // width
    low = high = column = view.offset - row * width
    for size, stride in zip(view.shape, view.strides, strict=True):
        if divides(width, stride):
            continue
        if is_at_most(0, stride):
            high += (size - 1) * stride
        elif is_at_most(stride, 0):
            low += (size - 1) * stride
        else:
            return None
    if not is_at_most(0, low) or not is_at_most(high + 1, width):
        return None
    strides = tuple(s // width * pitch if divides(width, s) else s for s in view.strides)
    return view._replace(strides=strides, offset=to.offset + row * pitch + column)
