"""Writes a decoder with its cache, and its encoder, as a folder of C that needs nothing of ours."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ...dialects import ms
from ...dialects.diagnostics import MsOptError
from ...dialects.ms.constants.weights import weights_paths
from ...dialects.ms.core.types import F32
from ...dialects.ms.sizes.calls import CallSizes
from ...dialects.ms.sizes.dims import name_of
from ...support.chunks import CHUNK
from ...support.outputs import spare_weights, staged_folder
from ...transforms.legalize.sizes import settle_sizes
from ..generation import part_of
from ..generation.context import START
from ..generation.derive import TOTAL
from .interface import Ranges
from .standalone import check_prefix, fill_template, write_program

_PARTS = ("encoder", "context", "step")
_JOINING = {"generator.h": "generator.h", "generator.c": "generator.c", "main.c": "generate.c"}
"""Each file, and its template."""
GENERATOR_FILES = (
    *_JOINING,
    *(f"{part}.{end}" for part in _PARTS for end in ("h", "c", "weights")),
)


def write_generator(
    decoder: ModuleOp,
    encoder: ModuleOp | None,
    directory: str | os.PathLike[str],
    prefix: str = "model",
    *,
    weights: str = "f32",
    dims: Ranges | None = None,
    end_tokens: Sequence[int] = (),
) -> None:
    """Writes all the files, or none. `decoder` has been through `derive-kv-cache`.

    `dims` has the ranges of the encoder's sizes, and of `positions` unless the decoder limits them.
    """
    check_prefix(prefix)
    folder, dims = Path(directory), dict(dims or {})
    sources = [path for each in (decoder, encoder) if each for path in weights_paths(each)]
    spare_weights("the module", sources, *(folder / name for name in GENERATOR_FILES))
    step, context = (part_of(decoder.clone(), name) for name in ("main", START))
    settle_sizes(step)
    positions = _positions(step, dims.pop(TOTAL, None))
    has_context = bool(ms.entry_function(context).function_type.outputs)
    encoder = encoder if has_context else None
    if dims and not has_context:
        raise MsOptError(f'the model has no size "{next(iter(dims))}"; its only one is {TOTAL}')
    first = "encoder" if encoder else "context"
    fields = _step_fields(step, prefix) | _context_fields(context, encoder)
    fields |= {
        "includes": '#include "context.h"\n' * has_context
        + '#include "encoder.h"\n' * bool(encoder),
        "has_context": int(has_context),
        "has_encoder": int(bool(encoder)),
        "first": first,
        "FIRST": f"{prefix}_{first}".upper(),
        "positions": positions,
        "chunk": CHUNK,
        "ends": "".join(f"token == {int(token)} || " for token in end_tokens),
    }
    with staged_folder(folder) as stage:

        def write(part: str, module: ModuleOp, ranges: Ranges) -> list[ms.Shape]:
            return write_program(module, stage, part, f"{prefix}_{part}", weights, ranges)

        if encoder:
            states = write("encoder", encoder.clone(), dims)[0]
            dims = _ranges(context, [states] * len(ms.entry_function(context).args))
        largest = write("context", context, dims) if has_context else []
        tokens = (min(CHUNK, positions),) * 2
        write("step", step, _ranges(step, [tokens, *largest]) | {TOTAL: (1, positions)})
        for name, template in _JOINING.items():
            fill_template(template, stage / name, prefix, fields)


def _positions(step: ModuleOp, given: tuple[int, int] | None) -> int:
    guards = (op.guard for op in step.walk() if isinstance(op, ms.GuardOp))
    limits = [x.right for x in guards if name_of(x.left) == TOTAL and isinstance(x.right, int)]
    if not (limits := [*limits, *(given or ())[1:]]):
        raise MsOptError(f"C needs the length of the longest sequence: give --dim {TOTAL}=1:MOST")
    return min(limits)


def _ranges(module: ModuleOp, largest: Iterable[ms.Shape]) -> dict[str, tuple[int, int]]:
    """For the symbols of the first inputs, whose shapes are at most these."""
    shapes, sources = list(largest), CallSizes.of(ms.entry_function(module)).sources
    return {name: (0, shapes[i][axis]) for name, (i, axis) in sources.items() if i < len(shapes)}


def _step_fields(step: ModuleOp, prefix: str) -> dict[str, object]:
    function = ms.entry_function(step)
    (logits,) = function.function_type.outputs
    if ms.dtype_of(logits) != F32 or not ms.is_static(logits):
        raise MsOptError(f"a generator in C needs logits in f32, but they are {logits}")

    def size(name: str, index: int, axis: int) -> str:
        if name == TOTAL or not index:
            return "positions" if index else "length"
        return f"{prefix}_context_current_output(g->context, {index - 1})->shape[{axis}]"

    sources = CallSizes.of(function).sources.items()
    return {
        "vocabulary": ms.size_of(logits),
        "token_type": f"{ms.dtype_of(function.args[0]).name}_t",
        "step_sizes": ", ".join(size(name, *source) for name, source in sources),
    }


def _context_fields(context: ModuleOp, encoder: ModuleOp | None) -> dict[str, object]:
    """Its inputs are the encoder's states, and the encoder's own mask."""
    function, inputs = ms.entry_function(context), list[str]()
    given = ms.entry_function(encoder or context)
    masks = zip(ms.input_names(given), given.args, strict=True)
    masks = {ms.dtype_of(x): x.index for name, x in masks if "mask" in name}
    for name, x in zip(ms.input_names(function), function.args, strict=True):
        if "mask" in name and ms.dtype_of(x) not in masks:
            raise MsOptError(f'the encoder has no mask that could be the decoder\'s "{name}"')
        inputs.append(f"inputs[{masks[ms.dtype_of(x)]}]" if "mask" in name else "g->encoded[0]")
    sizes = (f"shape[{axis}], " for _, axis in CallSizes.of(function).sources.values())
    return {"context_inputs": ", ".join(inputs), "context_sizes": "".join(sizes)}
