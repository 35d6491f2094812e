"""What a model takes and gives."""

from collections.abc import Mapping, Sequence
from operator import index
from typing import NamedTuple, Self

from numpy.typing import ArrayLike

from .. import support
from ..support.arrays import Array, DType, Shape, check_inputs

InputShapes = Mapping[str, Sequence[int]]
"""Shapes by the name of an input, or by `input0`, `input1` and so on."""


class _Fields(NamedTuple):
    name: str
    shape: tuple[int | None, ...]
    dtype: DType


class _Tensor(_Fields):
    """It unpacks as its name, its shape and its element type."""

    _dims: tuple[int | str, ...] | None = None

    @property
    def dims(self) -> tuple[int | str, ...]:
        """The shape, with a name or a formula for each size that is None there."""
        return self._dims or tuple("?" if size is None else size for size in self.shape)

    @classmethod
    def with_dims(cls, name: str, dims: Sequence[int | str], dtype: DType) -> Self:
        tensor = cls(name, tuple(None if isinstance(size, str) else size for size in dims), dtype)
        tensor._dims = tuple(dims)
        return tensor


class Input(_Tensor):
    """One input of a model. A size of None is taken from the array of each call."""


class Output(_Tensor):
    """One output of a model. A size of None depends on the call."""


class Signature(NamedTuple):
    """All the inputs and outputs of a model."""

    required: tuple[Input, ...]
    optional: dict[int, Input]
    """Those that have a default, by their position among all, in order."""
    outputs: tuple[Output, ...] = ()

    def arranged(
        self, named: Mapping[str, ArrayLike]
    ) -> tuple[list[ArrayLike], dict[str, ArrayLike]]:
        """The required arrays in order, and the others. Raises `ValueError` if one is missing."""
        left = dict(named)
        for spec in self.required:
            if spec.name not in left:
                given = ", ".join(f'"{name}"' for name in named) or "none"
                raise ValueError(f'input "{spec.name}" is missing; the arrays given are {given}')
        return [left.pop(spec.name) for spec in self.required], left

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


def checked_dims(dims: Mapping[str, int] | None) -> dict[str, int]:
    try:
        checked = {name: index(size) for name, size in (dims or {}).items()}
    except (AttributeError, TypeError):
        checked = None
    if checked is None or not all(isinstance(name, str) and n >= 0 for name, n in checked.items()):  # pyright: ignore[reportUnnecessaryIsInstance]
        raise support.MsOptError(f"dims must give each name a size, but is {dims!r}")
    return checked


def checked_shapes(input_shapes: InputShapes | None) -> dict[str, Shape]:
    """A caller's shapes as plain integers. A float is not rounded, and a set cannot be sliced."""
    try:
        return {name: tuple(map(index, shape[:])) for name, shape in (input_shapes or {}).items()}
    except (AttributeError, LookupError, TypeError):
        raise support.MsOptError(
            f"input_shapes must give each name a sequence of integers, but is {input_shapes!r}"
        ) from None
