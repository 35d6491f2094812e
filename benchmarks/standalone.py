"""The memory and the source size of the program that `ms-compile` writes."""

import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.cases import read_inputs
from benchmarks.machine import build_c
from benchmarks.processes import memory_of, run


@dataclass(frozen=True)
class Footprint:
    """In bytes."""

    peak: int
    weights: int
    source: int


def measure_footprint(case: Path) -> Footprint:
    inputs = read_inputs(case)
    shapes = [f"--input-shape={name}={'x'.join(map(str, x.shape))}" for name, x in inputs.items()]
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, "model")
        run(
            Path(sys.executable).with_name("ms-compile"), case / "model.onnx", *shapes, "-o", folder
        )
        sources = [*folder.glob("*.c"), Path(__file__).with_name("print_status.c")]
        program = build_c(folder / "program", *sources)
        files = [folder / f"input{i}" for i in range(len(inputs))]
        for array, file in zip(inputs.values(), files, strict=True):
            array.tofile(file)
        peak = memory_of(run(program, folder / "model.weights", *files))["peak"]
        sizes = [(folder / name).stat().st_size for name in ("model.weights", "model.c")]
    return Footprint(peak, *sizes)
