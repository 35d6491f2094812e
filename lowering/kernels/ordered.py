"""The lowering of running sums, LSTMs, detection and assertions."""

from dataclasses import replace

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import kernel, ms
from ...dialects.ms.core.types import F32
from ...dialects.ms.ops.movement import Span
from ...dialects.ms.sizes.dims import product_of
from .buffers import Buffer, Lowering
from .refusal import refusal


def lower_cumsum(op: ms.CumSumOp, s: Lowering) -> None:
    shape, axis = ms.dims_of(op.input), op.axis
    lanes = product_of(shape[:axis]), shape[axis], product_of(shape[axis + 1 :])
    x, out = (s.operand(v.reshaped(lanes)) for v in (s.dense(s[op.input]), s.allocate(op.result)))
    s.emit(kernel.CumSumOp(x, out=out, exclusive=op.exclusive, reverse=op.reverse))


def lower_lstm(op: ms.LstmOp, s: Lowering) -> None:
    """One product applies the weight to every step, which leaves the recurrence to the loop."""
    if ms.dtype_of(op.input) != F32:
        raise refusal(op, " has no C kernel for f64")
    steps, count, batch, hidden = ms.dims_of(op.result)
    rows, width = steps * batch, ms.dims_of(op.input)[2]
    x = s.dense(s[op.input]).reshaped((rows, width)).broadcast((count, rows, width))
    gates = s.temporary((count, steps, batch, 4 * hidden), F32)
    products = s.operand(gates.reshaped((count, rows, 4 * hidden)))
    s.emit(kernel.MatMulOp(s.operand(x), _packed_transpose(op.weight, s), out=products))

    y, h, c = map(s.allocate, op.results)
    for initial, state in ((op.initial_h, h), (op.initial_c, c)):
        s.copy(_zeros(state.shape, s) if initial is None else s[initial], state)
    s.emit(
        kernel.LstmOp(
            s.operand(gates),
            _packed_transpose(op.recurrence, s),
            bias=s.rows_operand(op.bias),
            h=s.operand(h),
            c=s.operand(c),
            out=s.operand(y),
            reverse=op.direction == "reverse",
        )
    )


def _zeros(shape: ms.Dims, s: Lowering) -> Buffer:
    zero = s.emit(kernel.ConstantOp(ms.Inline.of(np.zeros((), F32))))
    return Buffer.whole(zero.result).broadcast(shape)


def _packed_transpose(matrices: SSAValue, s: Lowering) -> SSAValue:
    return s.operand(s.packed(s.rearranged(matrices, ms.dims_of(matrices), (0, 2, 1))))


def lower_detection(op: ms.DetectionPostProcessOp, s: Lowering) -> None:
    """The corners, classes and scores are columns of the kernel's one table."""
    _, count, columns = ms.dims_of(op.scores)
    boxes, scores, anchors = (s.dense(s[x]).reshaped(ms.dims_of(x)[-2:]) for x in op.operands)
    table = s.temporary((ms.dims_of(op.result)[1], kernel.DETECTION_FIELDS), F32)
    attrs = {name: value for name, value in op.attribute_values().items() if name != "classes"}
    s.emit(
        kernel.DetectOp(
            s.operand(boxes),
            s.operand(_columns(scores, Span(columns - op.classes, op.classes))),
            s.operand(anchors),
            work=s.operand(s.temporary((count, kernel.DETECTION_FIELDS), F32)),
            count=s.operand(s.allocate(op.results[3])),
            out=s.operand(table),
            **attrs,
        )
    )
    for result, fields in zip(op.results[:3], (Span(0, 4), Span(4, 1), Span(5, 1)), strict=True):
        s.buffers[result] = _columns(table, fields).reshaped(ms.dims_of(result))


def _columns(matrix: Buffer, columns: Span) -> Buffer:
    view = matrix.view.sliced(1, columns)
    assert view is not None
    return replace(matrix, view=view)


def lower_assert(op: ms.AssertOp, s: Lowering) -> None:
    if ms.count_of(op.condition):
        s.emit(kernel.AssertOp(s.operand(s.dense(s[op.condition])), misfit=op.misfit))
    s.buffers[op.result] = s[op.condition]
