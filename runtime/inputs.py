"""What a model takes."""

from collections.abc import Mapping, Sequence
from operator import index
from typing import NamedTuple

from numpy.typing import ArrayLike

from .. import support
from ..support.arrays import Array, DType, Shape, check_inputs

InputShapes = Mapping[str, Sequence[int]]
"""Shapes by the name of an input, or by `input0`, `input1` and so on."""


class Input(NamedTuple):
    """One input of a model. A size of None is taken from the array of each call."""

    name: str
    shape: tuple[int | None, ...]
    dtype: DType


class Signature(NamedTuple):
    """All the inputs of a model."""

    required: tuple[Input, ...]
    optional: dict[int, Input]
    """Those that have a default, by their position among all, in order."""

    def positional(self, count: int) -> list[Input]:
        """What so many arrays stand for: the required inputs, with the first optional ones."""
        inputs = list(self.required)
        for position, spec in list(self.optional.items())[: max(count - len(inputs), 0)]:
            inputs.insert(position, spec)
        return inputs

    def bind(self, arrays: Sequence[ArrayLike], named: Mapping[str, ArrayLike]) -> "Call":
        """Checks a call's arguments. Raises `ValueError` if they do not fit."""
        if len(arrays) <= len(self.required) and not named:
            return Call(check_inputs(self.required, arrays), {})
        inputs = self.positional(len(arrays))
        checked = dict(zip(inputs, check_inputs(inputs, arrays), strict=True))
        left = {spec.name: spec for spec in self.optional.values() if spec not in checked}
        for name, array in named.items():
            if name not in left:
                others = ", ".join(left) or "none"
                raise ValueError(f'"{name}" is not one of the optional inputs left: {others}')
            (checked[left[name]],) = check_inputs([left[name]], [array])
        given = (spec for spec in self.optional.values() if spec in checked)
        return Call([checked[x] for x in self.required], {x.name: checked[x] for x in given})


class Call(NamedTuple):
    """Arrays for the required inputs, and for some of the optional ones."""

    arrays: Sequence[Array]
    optional: dict[str, Array]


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
