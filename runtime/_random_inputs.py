"""Seeded random inputs that a model can make sense of."""

from collections.abc import Iterator

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue, Use

from ..dialects import ms
from ..transforms.decompose import DecomposePass
from ._inputs import inputs_of

_COPIES = (ms.ViewOp, ms.CastOp, ms.ConcatOp)


def random_inputs(module: ModuleOp, seed: int = 0) -> list[ms.Array]:
    """One array for each input of a module with static shapes.

    Indices are in range. A mask holds 0 and 1, and no row of it is all 0. Any other integer is
    treated like a mask, as 1 is the likeliest to be valid. Other floats are normally distributed.
    """
    inputs = inputs_of(module)
    module = module.clone()
    DecomposePass().apply(Context(), module)
    generator = np.random.default_rng(seed)
    arrays: list[ms.Array] = []
    for (name, _, dtype), value in zip(inputs, ms.entry_function(module).args, strict=True):
        shape = ms.shape_of(value)
        if (bound := _index_bound(value)) is not None:
            limit = np.iinfo(dtype).max if dtype.kind in "iu" else 1 if dtype.kind == "b" else 255
            array = generator.integers(min(max(bound, 1), limit + 1), size=shape)
        elif dtype.kind in "biu" or "mask" in name.lower() or _is_used_as_mask(value):
            array = np.asarray(generator.random(shape) < 0.75)
            array[(..., slice(1)) if shape else ()] = True
        else:
            array = generator.standard_normal(shape)
        arrays.append(np.asarray(array).astype(dtype))
    return arrays


def _uses(value: SSAValue, *through: type) -> Iterator[Use]:
    """The uses of `value`, and of what ops of these types make of it."""
    pending, seen = [value], {value}
    while pending:
        for use in pending.pop().uses:
            op = use.operation
            picks_from_it = isinstance(op, ms.IndexingOp) and use.index == 0
            if not (picks_from_it or isinstance(op, through)):
                yield use
            elif (result := op.results[0]) not in seen:
                seen.add(result)
                pending.append(result)


def _index_bound(value: SSAValue) -> int | None:
    """How many values are valid, if `value` holds indices."""
    direct = {use.operation for use in _uses(value, *_COPIES, ms.SelectOp)}
    if ms.dtype_of(value).kind in "iu":
        for use in _uses(value, *_COPIES, ms.SelectOp, ms.AddOp, ms.SubOp, ms.MulOp):
            if isinstance(op := use.operation, ms.IndexingOp) and op not in direct:
                return 1  # Indices are computed from it, and 0 is the likeliest to be valid.
    return min((_extent(op) for op in direct if isinstance(op, ms.IndexingOp)), default=None)


def _extent(op: ms.IndexingOp) -> int:
    """The least size of the axes that the indices address."""
    shape = ms.shape_of(op.input)
    if isinstance(op, ms.GatherNdOp):
        return min(shape[op.batch_dims :][: ms.shape_of(op.indices)[-1]])
    return shape[int(op.settings()["axis"])]


def _is_used_as_mask(value: SSAValue) -> bool:
    """Whether the model computes 1 - value."""
    return any(
        isinstance(op := use.operation, ms.SubOp) and ms.splat_value(op.lhs) == 1
        for use in _uses(value, *_COPIES)
    )
