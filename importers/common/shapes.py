"""The shapes that files declare, and those that users give for a model's inputs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from xdsl.context import Context
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError

from ...dialects import ms
from ...dialects.diagnostics import MsOptError
from ...dialects.ms.builders import FIX_SHAPES
from ...dialects.ms.core.function import believed
from ...dialects.ms.core.types import may_equal, show, unnamed
from ...dialects.ms.sizes.calls import require_dims
from ...dialects.ms.sizes.dims import substitute
from ...dialects.ms.sizes.syntax import parse_dim, symbol_name

_LONGEST_FORMULA = 100


def declared_shape(sizes: Iterable[int]) -> ms.Shape:
    """A shape from a file, in which a negative size is an unknown one."""
    return tuple(ms.DYNAMIC if size < 0 else size for size in sizes)


def mindspore_shape(sizes: Iterable[int]) -> ms.Shape | None:
    """The same for MindSpore's formats, in which [-2] is an unknown rank."""
    return None if (sizes := list(sizes)) == [-2] else declared_shape(sizes)


def named_size(text: str | bytes) -> ms.Dim:
    """A file's name for a dynamic size, or its formula. Some, such as "?", name nothing."""
    if not isinstance(text, str) or not re.search("[A-Za-z]", text) or text == "None":
        return ms.DYNAMIC
    with suppress(ParseError, RecursionError):
        if len(text) <= _LONGEST_FORMULA and re.fullmatch(r"[\w +*()]+", text, re.ASCII):
            size = parse_dim(parser := Parser(Context(), text))
            if parser.pos >= len(text.rstrip()) and isinstance(size, ms.Symbolic):
                return size
    return ms.symbol(symbol_name(text))


def with_dims(
    names: Sequence[str],
    axes: Sequence[ms.Dims],
    shapes: Sequence[ms.Shape],
    dims: Mapping[str, int],
) -> list[ms.Shape]:
    """Fills in the dynamic sizes of the inputs' `shapes` that follow from these named ones."""
    axes = believed(names, axes)
    bindings = {symbol_name(name): size for name, size in dims.items()}
    require_dims(bindings, axes)
    filled: list[ms.Shape] = []
    for name, shape, named in zip(names, shapes, axes, strict=True):
        wanted = unnamed(substitute(size, bindings) for size in named)
        if not may_equal(shape, wanted):
            raise MsOptError(
                f'input "{name}" has shape {show(shape)}, so it cannot be {show(wanted)}'
            )
        filled.append(_merged(shape, wanted))
    return filled


def _merged(shape: ms.Shape, other: ms.Shape) -> ms.Shape:
    return tuple(n if m == ms.DYNAMIC else m for m, n in zip(shape, other, strict=True))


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
        if any(size < 0 and size != ms.DYNAMIC for size in shape):
            raise MsOptError(f"{what} cannot have a negative size: {list(shape)}")
        if declared is not None and not may_equal(declared, shape):
            raise MsOptError(f"{what} has shape {show(declared)}, so it cannot be {show(shape)}")
        given[index] = shape if declared is None else _merged(shape, declared)

    shapes: list[ms.Shape] = []
    for index, (name, declared) in enumerate(zip(names, declared_shapes, strict=True)):
        if (shape := given.get(index, declared)) is None:
            raise MsOptError(f'input "{name}" has an unknown rank; {FIX_SHAPES}')
        shapes.append(shape)
    return shapes
