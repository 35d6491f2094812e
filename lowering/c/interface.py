"""What `model.h` says about a model's inputs, outputs and sizes."""

from collections.abc import Iterable, Mapping, Sequence
from math import prod

from ...dialects import kernel, ms
from ...dialects.diagnostics import MsOptError
from ...dialects.ms.core.types import check_shape, element_type
from ...dialects.ms.sizes.calls import require_dims
from ...dialects.ms.sizes.dims import bounds, name_of
from ...dialects.ms.sizes.syntax import show_dim, symbol_name
from .program import Program, place_of
from .strings import c_string

Ranges = Mapping[str, tuple[int, int]]
"""The least and the most that each named size may be."""


def interface_fields(
    program: Program, parameters: int, dims: Ranges, prefix: str
) -> tuple[dict[str, object], list[ms.Shape]]:
    """For the templates, and the largest shape of each output.

    The `parameters` follow the model's own inputs and outputs.
    """
    inputs = program.inputs[: len(program.inputs) - parameters]
    outputs = program.outputs[: len(program.outputs) - parameters]
    dims = {symbol_name(name): ends for name, ends in dims.items()}
    given = _ranges(program, dims)
    ranges = given | dict.fromkeys(program.sizes.flags if program.sizes else (), (0, 1))
    capacities = _capacities(program, dims, ranges)
    ranges |= {name: (0, most) for name, most in capacities.items()}

    def largest(size: ms.Dim) -> int:
        return max(bounds(size, ranges)[1], 0)

    def row(name: str, layout: kernel.Layout, source_name: str, axes: ms.Dims) -> str:
        check_shape(shape := list(map(largest, layout.shape)))
        named = (c_string(str(n)) if isinstance(n, ms.Symbolic) else "NULL" for n in axes)
        fields = (
            *(c_string(name), f"{prefix}_{layout.dtype.name}".upper(), len(shape)),
            *(_array("int64_t", shape), f"{prod(shape) * layout.dtype.itemsize}u"),
            *(c_string(source_name), _array("char *const", named)),
        )
        return f"    {{{', '.join(map(str, fields))}}},\n"

    slots: dict[int, int] = {}
    for slot, size in program.sizes.claims if program.sizes else ():
        slots[slot] = max(slots.get(slot, 0), largest(size))
    arena = program.arena_bytes
    for _, size in sorted(slots.items()):
        check_shape([arena := arena + -arena % kernel.ALIGNMENT + size])
    described = {
        "input": [(*x, x[0], axes) for x, axes in zip(inputs, program.axes, strict=False)],
        "output": [(*x, name, x[1].shape) for x, name in zip(outputs, program.names, strict=False)],
    }
    sizes = [size for _, layout in (*inputs, *outputs) for size in layout.shape]
    fields: dict[str, object] = {
        "summary": "\n".join(
            f" *   {kind} {i}: {_summary(*tensor)}"
            for kind, tensors in described.items()
            for i, tensor in enumerate(tensors)
        ),
        "input_count": len(inputs),
        "output_count": len(outputs),
        "inputs": "".join(row(*tensor) for tensor in described["input"]),
        "outputs": "".join(row(*tensor) for tensor in described["output"]),
        "arena_bytes": arena,
        "dim_count": len(given),
        "dim_positions": "".join(
            f"#define {prefix.upper()}_SIZE_{name} {index} /* {least} to {most} */\n"
            for index, (name, (least, most)) in enumerate(given.items())
        ),
        "ranges": "".join(f'{{"{name}", {low}, {high}}}, ' for name, (low, high) in given.items()),
        "capacities": "".join(f"{most}, " for most in capacities.values()),
        "axis_rows": "".join(f"{program.sizes.row(n)}, " for n in sizes if program.sizes),
    }
    return fields, [tuple(map(largest, layout.shape)) for _, layout in outputs]


def _ranges(program: Program, dims: Ranges) -> dict[str, tuple[int, int]]:
    """For each symbol that a call gives. The name of any axis that has its size will do."""
    counts = tuple(map(ms.symbol, program.sizes.counts if program.sizes else ()))
    require_dims(dims, [*program.axes, *(layout.shape for _, layout in program.inputs), counts])
    for name, (least, most) in dims.items():
        if not 0 <= least <= most:
            raise MsOptError(f'the size "{name}" cannot range from {least} to {most}')
    found: dict[str | None, tuple[int, int]] = {}
    for (_, layout), axes in zip(program.inputs, program.axes, strict=True):
        for size, named in zip(layout.shape, axes, strict=True):
            if ends := dims.get(name_of(size) or "") or dims.get(name_of(named) or ""):
                found.setdefault(name_of(size), ends)
    needed = program.sizes.call.sources if program.sizes else {}
    if missing := [name for name in needed if name not in found]:
        flags = " ".join(f"--dim {name}=LEAST:MOST" for name in missing)
        raise MsOptError(f"C needs a range for each dynamic size: give {flags}, or --input-shape")
    return {name: found[name] for name in needed}


def _capacities(program: Program, dims: Ranges, known: Ranges) -> dict[str, int]:
    """The most of each size that follows from data: what the user says, or the model implies."""
    ranges, missing = dict(known), list[str]()
    counts = program.sizes.counts if program.sizes else {}
    for name, op in counts.items():
        ends = [dims[name][1]] if name in dims else []
        ends += [] if op.most == -1 else [max(bounds(op.most, ranges)[1], 0)]
        missing += [] if ends else [f"--dim {name}=0:MOST for {place_of(op)}"]
        ranges[name] = 0, min(ends, default=0)
    if missing:
        cause = "C needs a bound for each size that follows from data"
        raise MsOptError(f"{cause}: give {', and '.join(missing)}")
    return {name: ranges[name][1] for name in counts}


def _summary(name: str, layout: kernel.Layout, source_name: str, axes: ms.Dims) -> str:
    sizes = (
        f"{named} = {size}" if isinstance(named, ms.Symbolic) and named != size else show_dim(size)
        for size, named in zip(layout.shape, axes, strict=True)
    )
    alias = "" if source_name == name else f", or {c_string(source_name)}"
    return f"{element_type(layout.dtype)}[{', '.join(sizes)}] {c_string(name)}{alias}"


def _array(kind: str, items: Iterable[object]) -> str:
    listed: Sequence[str] = list(map(str, items))
    return f"(const {kind}[]){{{', '.join(listed)}}}" if listed else "NULL"
