"""Stores a language model's embedding table once, when its transpose also gives the logits."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import kernel, ms
from ...dialects.ms.constants.derived import is_transpose


def share_tied_tables(module: ModuleOp, packed: Mapping[ms.TensorData, ms.TensorData]) -> None:
    """A table that only gathers read, and whose rows are a matrix's columns, is read in its panels.

    `packed` gives what is stored for each constant matrix.
    """
    by_shape = defaultdict[ms.Shape, list[ms.TensorData]](list)
    for matrix in packed:
        by_shape[matrix.shape[::-1]].append(matrix)
    for table in [op for op in module.walk() if isinstance(op, kernel.ConstantOp)]:
        if table.data.shape in by_shape and (gathers := _gathers_of_rows(table)):
            for matrix in by_shape[table.data.shape]:
                if is_transpose(matrix, table.data, ms.weights_files(table)):
                    _read_in_panels(table, gathers, packed[matrix])
                    break


def _gathers_of_rows(table: kernel.ConstantOp) -> list[kernel.GatherOp] | None:
    """Its users, if each takes whole rows of it."""
    whole, gathers = kernel.layout_of(table.result), list[kernel.GatherOp]()
    views = [x.result for use in table.result.uses if isinstance(x := use.operation, kernel.ViewOp)]
    for value in (table.result, *views):
        for use in value.uses:
            if isinstance(op := use.operation, kernel.ViewOp):
                continue
            if not isinstance(op, kernel.GatherOp) or use.index != 0 or len(whole.shape) != 2:
                return None
            *batch, count = kernel.layout_of(op.indices).shape
            repeated = whole._replace(
                shape=(*batch, *whole.shape), strides=(*[0] * len(batch), *whole.strides)
            )
            if count != 1 or kernel.layout_of(value) != repeated:
                return None
            gathers.append(op)
    return gathers


def _read_in_panels(
    table: kernel.ConstantOp, gathers: Sequence[kernel.GatherOp], matrix: ms.TensorData
) -> None:
    """Constants with the same data share their memory."""
    panels = kernel.ConstantOp(matrix, packed=True)
    panels.location, panels.result.name_hint = table.location, table.result.name_hint
    Rewriter.insert_op(panels, InsertPoint.before(table))
    for old in gathers:
        new = kernel.GatherColumnsOp(
            panels.result, old.indices, out=old.out, columns=table.data.shape[0]
        )
        new.location = old.location
        Rewriter.replace_op(old, new)
    for op in (*(use.operation for use in table.result.uses), table):
        Rewriter.erase_op(op)
