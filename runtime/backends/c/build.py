"""From a module of static shapes to a built program, and its weights in their places."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp

from ....dialects import kernel, ms
from ....lowering.c.library import program_header
from ....lowering.c.program import print_program
from ....lowering.kernels import lower
from ....lowering.state import lift_state
from ....support.weight_formats import WeightFormat
from ...toolchain import Compiler
from .packs import place_weights
from .record import Record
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
        arena_bytes=program.arena_bytes,
        input_count=len(program.inputs),
        outputs=[(list(layout.shape), layout.dtype.name) for _, layout in program.outputs],
        weights=digests[:count],
        parameters=dict(zip(parameters, digests[count:], strict=True)),
        places={digest: weights.places[digest] for digest in digests},
        sources=list(paths),
    )
    return Built(record, compiling.result(), paths, program.kernels)
