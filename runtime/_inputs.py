"""What a model takes."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp

from ..dialects import ms
from ..dialects.diagnostics import MsOptError


class Input(NamedTuple):
    """One input of a model. A size of None is taken from the array of each call."""

    name: str
    shape: tuple[int | None, ...]
    dtype: ms.DType


def inputs_of(module: ModuleOp) -> tuple[Input, ...]:
    function = ms.entry_function(module)
    inputs: list[Input] = []
    for name, value in zip(ms.input_names(function), function.args, strict=True):
        if not ms.is_tensor(value):
            raise MsOptError(f'input "{name}" must be a tensor of numbers, but is {value.type}')
        inputs.append(Input(name, with_none(ms.shape_of(value)), ms.dtype_of(value)))
    return tuple(inputs)


def with_none(shape: ms.Shape) -> tuple[int | None, ...]:
    return tuple(None if size == ms.DYNAMIC else size for size in shape)


def static_shapes(inputs: Sequence[Input]) -> tuple[ms.Shape, ...]:
    """The shapes of the inputs, none of which may be dynamic."""
    for name, shape, _ in inputs:
        if None in shape:
            sizes = "x".join("?" if size is None else str(size) for size in shape)
            raise MsOptError(
                f'input "{name}" has the dynamic shape {sizes}: '
                f"give its sizes with --input-shape {name}={sizes.replace('?', 'N')}"
            )
    return tuple(tuple(size for size in spec.shape if size is not None) for spec in inputs)
