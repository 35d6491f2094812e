"""From a module to a built program, and its weights in their places."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp

from ....dialects import kernel, ms
from ....dialects.ms.core.types import with_none
from ....lowering.c.library import needs_extra_kernels, program_header
from ....lowering.c.program import print_program
from ....lowering.c.sizes import SizeTable
from ....lowering.kernels import lower
from ....support.weight_formats import WeightFormat
from ....transforms.legalize.state import lift_state
from ...toolchain import Compiler
from .packs import place_weights
from .record import Record, Sizing
from .weights import Weights


class Built(NamedTuple):
    record: Record
    path: Path
    """Of the program's library."""
    files: dict[str, Path]
    """The model's files that hold weights, by fingerprint."""
    kernels: dict[int, kernel.KernelOp]
    """By the number of their step."""


def build(module: ModuleOp, compiler: Compiler, weights: Weights, stored: WeightFormat) -> Built:
    """Consumes the module. The compiler runs while the weights are being packed."""
    files = [file.pinned() for file in ms.weights_files(module)]
    parameters = lift_state(module)
    initial = [kernel.ConstantOp(constant.data) for constant in parameters.values()]
    lower(module, weights=stored)
    program = print_program(module)
    source = program_header() + program.source
    name = hashlib.sha256(source.encode()).hexdigest()
    with ThreadPoolExecutor(1) as background:
        compiling = background.submit(compiler.build, name, lambda: [source])
        digests = place_weights(weights, [*program.weights, *initial], files)
    count, paths = len(program.weights), {str(file.fingerprint): file.path for file in files}
    record = Record(
        program=name,
        needs_extra_kernels=needs_extra_kernels(program.source),
        arena_bytes=program.arena_bytes,
        inputs=[list(with_none(layout.shape)) for _, layout in program.inputs],
        outputs=[(program.entries(x.shape), x.dtype.name) for _, x in program.outputs],
        sizing=program.sizes and _sizing(program.sizes),
        weights=digests[:count],
        parameters=dict(zip(parameters, digests[count:], strict=True)),
        places={digest: weights.places[digest] for digest in digests},
        sources=list(paths),
    )
    return Built(record, compiling.result(), paths, program.kernels)


def _sizing(sizes: SizeTable) -> Sizing:
    dependent = [(*axis, sizes.row(size), text) for axis, size, text in sizes.call.dependent_axes()]
    binds = bool(sizes.flags or sizes.counts)
    return Sizing(list(sizes.call.sources.values()), dependent, binds, len(sizes.counts))
