"""Seeded random inputs that a model can make sense of."""

from collections.abc import Iterator

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue, Use

from ..dialects import ms
from ..dialects.diagnostics import MsOptError
from ..support.limits import MAX_RANDOM_ELEMENTS
from ..transforms.decompose import DecomposePass
from .loading import inputs_of

_COPIES = (ms.ViewOp, ms.CastOp, ms.ConcatOp)
_Indexing = ms.IndexingOp | ms.ScatterOp


def random_inputs(module: ModuleOp, seed: int = 0) -> list[ms.Array]:
    """One array for each input of a module with static shapes.

    Indices are in range, and an asserted input is true. A mask holds 0 and 1, and no row of it
    hides everything. An image of uint8 has any pixels. Any other integer is treated like a mask, as
    1 is the likeliest to be valid. Other floats are normally distributed.
    """
    inputs = inputs_of(module)
    sizes = list(map(ms.size_of, ms.entry_function(module).args))
    if sum(sizes) > MAX_RANDOM_ELEMENTS:
        name, shape, _ = inputs[sizes.index(max(sizes))]
        raise MsOptError(
            f'input "{name}" has the shape {list(shape)}, but random inputs are limited to '
            f"{MAX_RANDOM_ELEMENTS} elements in all; give arrays with --inputs"
        )
    module = module.clone()
    DecomposePass().apply(Context(), module)
    generator = np.random.default_rng(seed)
    arrays: list[ms.Array] = []
    for (name, _, dtype), value in zip(inputs, ms.entry_function(module).args, strict=True):
        shape = ms.shape_of(value)
        if (bound := _index_bound(value)) is not None:
            limit = np.iinfo(dtype).max if dtype.kind in "iu" else 1 if dtype.kind == "b" else 255
            array = generator.integers(min(max(bound, 1), limit + 1), size=shape)
        elif any(isinstance(use.operation, ms.AssertOp) for use in _uses(value, *_COPIES)):
            array = np.ones(shape)
        elif dtype == np.uint8 and len(shape) == 4 and not _is_mask(name, value):
            array = generator.integers(256, size=shape)
        elif dtype.kind in "biu" or _is_mask(name, value):
            array = np.asarray(generator.random(shape) < 0.75)
            array[(..., slice(1)) if shape else ()] = True
            array = ~array if _says_what_to_hide(value) else array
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


def _addressed(value: SSAValue, *through: type) -> set[_Indexing]:
    """The ops whose indices are `value`, or are copied, selected or made from it by `through`."""
    return {
        op
        for use in _uses(value, *_COPIES, ms.SelectOp, *through)
        if isinstance(op := use.operation, _Indexing) and use.index == 1
    }


def _index_bound(value: SSAValue) -> int | None:
    """How many values are valid, if `value` holds indices."""
    direct = _addressed(value)
    if ms.dtype_of(value).kind in "iu" and _addressed(value, ms.AddOp, ms.SubOp, ms.MulOp) - direct:
        return 1  # Indices are computed from it, and 0 is the likeliest to be valid.
    return min(map(_extent, direct), default=None)


def _extent(op: _Indexing) -> int:
    """The least size of the axes that the indices address."""
    shape = ms.shape_of(op.input)
    if isinstance(op, ms.GatherNdOp | ms.ScatterNdOp):
        return min(
            shape[op.attribute_values().get("batch_dims", 0) :][: ms.shape_of(op.indices)[-1]]
        )
    return shape[int(op.attribute_values()["axis"])]


def _is_mask(name: str, value: SSAValue) -> bool:
    """Whether it is called one, or the model computes 1 - value."""
    return "mask" in name.lower() or any(
        isinstance(op := use.operation, ms.SubOp) and ms.splat_value(op.lhs) == 1
        for use in _uses(value, *_COPIES)
    )


def _says_what_to_hide(value: SSAValue) -> bool:
    """Whether the model takes a large negative number where `value` is true."""
    return any(
        isinstance(op := use.operation, ms.SelectOp)
        and use.index == 0
        and (ms.splat_value(op.on_true) or 0) < -100
        for use in _uses(value, *_COPIES, ms.LogicalOrOp)
    )
