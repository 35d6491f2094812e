"""Copies of a model that round in other ways. They show what an inexact pass may do to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ...dialects import ms
from ...dialects.ms.core.types import BF16, F16, F32, F64, FLOATS, NARROW_FLOATS
from ...transforms.convert_nnrt_to_ms import ConvertNnrtToMsPass
from ...transforms.fold_constants import FoldConstantsPass
from ...transforms.specialize import specialize

EPSILONS = {BF16: 2.0**-7, F16: 2.0**-10, F32: 2.0**-23, F64: 2.0**-52}

_PAIRS = 8
"""The copies come in pairs with opposite signs. The first has one sign throughout."""

_DISCONTINUOUS = (
    ms.FloorOp | ms.CeilOp | ms.RoundOp | ms.SignOp | ms.FloorDivOp | ms.ModOp | ms.FloorModOp
)


def disturbed_models(
    model: ModuleOp, shapes: Sequence[ms.Shape], fraction: float, *, re_rounded: bool
) -> Iterator[ModuleOp]:
    """In each, narrow floats round to a neighbour, and discontinuous ops see a moved operand.

    There are none if a pass has no such effect, or if a loop might then never end.
    """
    model = model.clone()
    ConvertNnrtToMsPass().apply(Context(), model)
    specialize(model, shapes)
    if not re_rounded:
        FoldConstantsPass().apply(Context(), model)
    ops = list(model.walk())
    if any(isinstance(op, scf.WhileOp) for op in ops) or not (
        re_rounded or any(map(_is_discontinuous, ops))
    ):
        return
    for seed in range(_PAIRS):
        for sign in (1, -1):
            copy = model.clone()
            _Disturbance(sign, np.random.default_rng(seed) if seed else None, fraction).apply(copy)
            yield copy


def _holds(value: SSAValue, dtypes: frozenset[ms.DType]) -> bool:
    return ms.is_tensor(value) and ms.dtype_of(value) in dtypes


def _is_discontinuous(op: Operation) -> bool:
    """Whether a result of `op` can jump, however little a float operand moves."""
    if not isinstance(op, ms.TensorOp) or isinstance(op, ms.IsNanOp | ms.ShapeOp):
        return False
    if op.attribute_values().get("quantize_input", "none") != "none":
        return True
    is_discrete = isinstance(op, _DISCONTINUOUS) or not all(_holds(y, FLOATS) for y in op.results)
    return is_discrete and any(_holds(x, FLOATS) for x in op.operands)


@dataclass
class _Disturbance:
    """What is exact stays as it is, or masks and counts would excuse any result."""

    sign: int
    generator: np.random.Generator | None
    fraction: float

    def apply(self, model: ModuleOp) -> None:
        inputs = set(ms.entry_function(model).args)
        for op in list(model.walk()):
            if _is_discontinuous(op):
                b = ms.GraphBuilder(Builder(InsertPoint.before(op)))
                for index, x in enumerate(op.operands):
                    is_given = x in inputs or isinstance(x.owner, ms.ConstantOp)
                    if _holds(x, FLOATS) and not is_given:
                        # The two sides of a comparison move apart.
                        op.operands[index] = self._moved(b, x, (-1) ** index * self.fraction)
            if isinstance(op, ms.TensorOp) and op.operands and _holds(op.result, NARROW_FLOATS):
                users = {use.operation for use in op.result.uses}
                y = self._rounded_again(ms.GraphBuilder(Builder(InsertPoint.after(op))), op)
                op.result.replace_uses_with_if(y, lambda use, users=users: use.operation in users)

    def _moved(self, b: ms.GraphBuilder, x: SSAValue, fraction: float) -> SSAValue:
        """`x` plus or minus a fraction of its largest finite magnitude, but for whole numbers."""
        size = b(ms.AbsOp(x))
        finite = b(ms.SelectOp(b(ms.LessOp(size, b.scalar(np.inf, x))), size, b.scalar(0, x)))
        largest = b(ms.ReduceMaxOp(finite, range(ms.rank_of(x))))
        moved = b(ms.AddOp(x, b(ms.MulOp(largest, self._around(b, 0, fraction, x)))))
        return b(ms.SelectOp(b(ms.EqualOp(x, b(ms.FloorOp(x)))), x, moved))

    def _rounded_again(self, b: ms.GraphBuilder, op: ms.TensorOp) -> SSAValue:
        """The result of `op`, off by a last place wherever it was rounded."""
        y = op.result
        operands = [b.cast(x, F32) if _holds(x, NARROW_FLOATS) else x for x in op.operands]
        wide = b(
            op.rebuilt(operands, to=F32) if isinstance(op, ms.CastOp) else op.rebuilt(operands)
        )
        other = b(ms.MulOp(y, self._around(b, 1, EPSILONS[ms.dtype_of(y)], y)))
        return b(ms.SelectOp(b(ms.EqualOp(b.cast(y, F32), b.cast(wide, F32))), y, other))

    def _around(self, b: ms.GraphBuilder, centre: float, step: float, like: SSAValue) -> SSAValue:
        """`centre` ± `step`, for each element of `like`."""
        shape = ms.shape_of(like) if ms.is_static(like) else ()
        signs = self.generator.choice([-1, 1], shape) if self.generator else 1
        return b.constant(np.asarray(centre + self.sign * step * signs).astype(ms.dtype_of(like)))
