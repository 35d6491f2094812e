"""Near misses: a graph that a fusion knows, with one detail changed."""

from contextlib import suppress

import numpy as np
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.exceptions import VerifyException

from ms_opt.dialects import ms
from ms_opt.dialects.ms.core.types import BF16, F16, FLOATS

_NEIGHBOURS = {
    ms.AddOp: ms.SubOp,
    ms.SubOp: ms.AddOp,
    ms.MulOp: ms.AddOp,
    ms.DivOp: ms.MulOp,
    ms.MaximumOp: ms.MinimumOp,
    ms.ReduceMeanOp: ms.ReduceSumOp,
    ms.ReduceSumOp: ms.ReduceMaxOp,
    ms.ReduceMaxOp: ms.ReduceMinOp,
    ms.SqrtOp: ms.RsqrtOp,
    ms.RsqrtOp: ms.SqrtOp,
    ms.ErfOp: ms.TanhOp,
    ms.TanhOp: ms.ErfOp,
    ms.SoftmaxOp: ms.LogSoftmaxOp,
}


def _axis(g, op):
    axis = g.number(0, ms.rank_of(op.input) - 2)
    if isinstance(op, ms.SoftmaxOp):
        return g(op.rebuilt(axis=axis))
    return g.reshape(g(op.rebuilt(axes=[axis])), ms.shape_of(op.result))


def _permutation(g, op):
    return g.reshape(g.transpose(op.input, g.permutation(len(op.perm))), ms.shape_of(op.result))


def _number(g, op):
    with np.errstate(all="ignore"):
        return g.scalar(ms.splat_value(op.result) * g.pick([2, -1, 1.01, 0]), op.result)


def _swap(g, op):
    return g(op.rebuilt([*op.operands[:-2], op.operands[-1], op.operands[-2]]))


def _neighbour(g, op):
    return g(_NEIGHBOURS[type(op)](*op.operands, **op.attribute_values()))


def _other_operand(g, op):
    operands, index = list(op.operands), g.number(0, len(op.operands) - 1)
    earlier = list(g.block.ops)[: g.block.get_operation_index(op)]
    values = [*g.block.args, *(each.result for each in earlier)]
    operands[index] = g.pick([x for x in values if x.type == operands[index].type][::-1])
    return g(op.rebuilt(operands))


def _rounding(g, op):
    return g.cast(g.cast(g(op.rebuilt()), g.pick([BF16, F16])), ms.dtype_of(op.result))


def _scale(g, op):
    shape = [g.pick([1, size]) for size in ms.shape_of(op.result)]
    shape = shape[g.number(0, len(shape)) :]
    return g(ms.MulOp(g(op.rebuilt()), g.weight(shape, ms.dtype_of(op.result))))


def _computes_floats(op):
    return op.operands and ms.dtype_of(op.result) in FLOATS


_CHANGES = [
    (_axis, lambda op: isinstance(op, ms.SoftmaxOp | ms.ReduceOp) and ms.rank_of(op.input) > 1),
    (_permutation, lambda op: isinstance(op, ms.TransposeOp)),
    (_number, lambda op: isinstance(op, ms.ConstantOp) and not ms.rank_of(op.result)),
    (_swap, lambda op: isinstance(op, ms.SubOp | ms.DivOp | ms.MatMulOp | ms.SelectOp)),
    (_neighbour, lambda op: type(op) in _NEIGHBOURS),
    (_other_operand, lambda op: op.operands),
    (_rounding, _computes_floats),
    (_scale, _computes_floats),
]


def with_a_detail_changed(g, result):
    """The finished case. If the change does not fit, an inner value becomes a result instead."""
    ops = list(g.block.ops)
    change, applies = g.pick(_CHANGES)
    if (places := [op for op in ops if applies(op)]) and not g.one_in(6):
        op = g.pick(places)
        g.builder.insertion_point = InsertPoint.before(op)
        with suppress(VerifyException):
            if (new := change(g, op)).type == op.result.type:
                result = new if result is op.result else result
                Rewriter.replace_op(op, [], [new])
                return g.case([result])
    return g.case([result, g.pick([op for op in ops if op.operands]).result])
