"""The shapes that files declare, and those that users give for a model's inputs."""

from collections.abc import Iterable, Mapping, Sequence

from ...dialects import ms
from ...dialects.diagnostics import MsOptError
from ...dialects.ms.builders import FIX_SHAPES
from ...dialects.ms.core.types import may_equal, show


def declared_shape(sizes: Iterable[int]) -> ms.Shape:
    """A shape from a file, in which a negative size is an unknown one."""
    return tuple(ms.DYNAMIC if size < 0 else size for size in sizes)


def mindspore_shape(sizes: Iterable[int]) -> ms.Shape | None:
    """The same for MindSpore's formats, in which [-2] is an unknown rank."""
    return None if (sizes := list(sizes)) == [-2] else declared_shape(sizes)


def resolve_input_shapes(
    names: Sequence[str],
    declared_shapes: Sequence[ms.Shape | None],
    input_shapes: Mapping[str, Sequence[int]] | None,
) -> list[ms.Shape]:
    """Each input's shape: the given one, which must fit the declared one, or else that.

    A key is a name or, failing that, `input<position>`. A declared None is an unknown rank.
    """
    positions = {f"input{index}": index for index in range(len(names))}
    positions |= {name: index for index, name in enumerate(names)}
    given: dict[int, ms.Shape] = {}
    for key, sizes in (input_shapes or {}).items():
        if (index := positions.get(key)) is None:
            known = ", ".join(f'"{name}"' for name in names) or "none"
            raise MsOptError(f'the model has no input "{key}"; its inputs are {known}')
        shape, declared, what = tuple(sizes), declared_shapes[index], f'input "{names[index]}"'
        if index in given:
            raise MsOptError(f"the shape of {what} is given twice")
        if min(shape, default=0) < 0:
            raise MsOptError(f"{what} cannot have a negative size: {list(shape)}")
        if declared is not None and not may_equal(declared, shape):
            raise MsOptError(f"{what} has shape {show(declared)}, so it cannot be {show(shape)}")
        given[index] = shape

    shapes: list[ms.Shape] = []
    for index, (name, declared) in enumerate(zip(names, declared_shapes, strict=True)):
        if (shape := given.get(index, declared)) is None:
            raise MsOptError(f'input "{name}" has an unknown rank; {FIX_SHAPES}')
        shapes.append(shape)
    return shapes
