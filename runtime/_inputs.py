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
        shape = tuple(None if size == ms.DYNAMIC else size for size in ms.shape_of(value))
        inputs.append(Input(name, shape, ms.dtype_of(value)))
    return tuple(inputs)


def require_static(inputs: Sequence[Input]) -> None:
    for name, shape, _ in inputs:
        if None in shape:
            sizes = "x".join("?" if size is None else str(size) for size in shape)
            raise MsOptError(
                f'input "{name}" has the dynamic shape {sizes}: '
                f"give its sizes with --input-shape {name}={sizes.replace('?', 'N')}"
            )
