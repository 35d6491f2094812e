"""Which values must come out bit for bit, and how far roundings alone can move the others."""

import ml_dtypes
import numpy as np
from xdsl.builder import Builder
from xdsl.ir import Block
from xdsl.rewriter import InsertPoint

from ms_opt.dialects import ms
from ms_opt.dialects.ms.core.types import BF16, FLOATS
from ms_opt.transforms.specialize import specialize
from tests.support.graphs import rewritten, run

_ONLY_MOVE = (
    ms.ConstantOp
    | ms.ViewOp
    | ms.ConcatOp
    | ms.PadOp
    | ms.GatherOp
    | ms.FormatTransposeOp
    | ms.SelectOp
    | ms.ZerosLikeOp
    | ms.NegOp
    | ms.AbsOp
    | ms.ReluOp
    | ms.MaximumOp
    | ms.MinimumOp
    | ms.ReduceMaxOp
    | ms.MaxPool2dOp
)
_ROUND_ONCE = ms.CastOp | ms.AddOp | ms.SubOp | ms.SquareOp


def _has_one_rounding(op):
    """A factor such as 1/6 may be that of an activation, whose fusion regroups the product."""
    if isinstance(op, ms.MulOp):
        return all(float(ms.splat_value(x) or 0).is_integer() for x in op.operands)
    return isinstance(op, _ONLY_MOVE | _ROUND_ONCE)


def is_reproducible(value):
    """Whether `value` has one right answer, as no op before it has a choice of how to round."""
    seen, pending = set(), [value]
    while pending:
        op = pending.pop().owner
        if isinstance(op, Block) or op in seen:
            continue
        if not isinstance(op, ms.TensorOp):
            return False
        if ms.dtype_of(op.result) in FLOATS and not _has_one_rounding(op):
            return False
        seen.add(op)
        pending += op.operands
    return True


def with_other_roundings(module, arrays, numerics, seed):
    """The results if each op that may be rounded in another way is off by one in its last place."""
    specialize(module := module.clone(), [array.shape for array in arrays])
    module, rng = rewritten(module, "convert-nnrt-to-ms,ms-decompose"), np.random.default_rng(seed)
    values = [op.result for op in module.walk() if isinstance(op, ms.TensorOp)]

    def may_differ(x):
        is_re_rounded = numerics == "re-rounded" and ms.dtype_of(x) == BF16
        return not isinstance(x.owner, _ONLY_MOVE) and (is_re_rounded or not is_reproducible(x))

    for x in list(filter(may_differ, values)):
        if (dtype := ms.dtype_of(x)) in FLOATS and ms.is_static(x):
            b = ms.GraphBuilder(Builder(InsertPoint.after(x.owner)))
            steps = rng.integers(-1, 2, ms.shape_of(x)) * float(ml_dtypes.finfo(dtype).eps)
            y = b(ms.MulOp(x, b.constant(np.asarray(1 + steps).astype(dtype))))
            x.replace_uses_with_if(y, lambda use, y=y: use.operation is not y.owner)
    return run(module, *arrays)
