"""What a model takes."""

from collections.abc import Mapping, Sequence
from operator import index
from typing import NamedTuple

from .. import support
from ..support._arrays import DType, Shape

InputShapes = Mapping[str, Sequence[int]]
"""Shapes by the name of an input, or by `input0`, `input1` and so on."""


class Input(NamedTuple):
    """One input of a model. A size of None is taken from the array of each call."""

    name: str
    shape: tuple[int | None, ...]
    dtype: DType


def static_shapes(inputs: Sequence[Input]) -> tuple[Shape, ...]:
    """The shapes of the inputs, none of which may be dynamic."""
    for name, shape, _ in inputs:
        if None in shape:
            sizes = "x".join("?" if size is None else str(size) for size in shape)
            raise support.MsOptError(
                f'input "{name}" has the dynamic shape {sizes}: '
                f"give its sizes with --input-shape {name}={sizes.replace('?', 'N')}"
            )
    return tuple(tuple(size for size in spec.shape if size is not None) for spec in inputs)


def checked_shapes(input_shapes: InputShapes | None) -> dict[str, Shape]:
    """A caller's shapes as plain integers. A float is not rounded, and a set cannot be sliced."""
    try:
        return {name: tuple(map(index, shape[:])) for name, shape in (input_shapes or {}).items()}
    except (AttributeError, LookupError, TypeError):
        raise support.MsOptError(
            f"input_shapes must give each name a sequence of integers, but is {input_shapes!r}"
        ) from None
