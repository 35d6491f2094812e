"""Compiles a model and runs it once."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..dialects.diagnostics import MsOptError
from ..dialects.ms import Array
from ..importers import EXTENSIONS
from ..runtime._files import naming
from ..runtime._inputs import static_shapes
from ..runtime._model import CompiledModel, new_backend
from ..runtime._progress import stage
from ..runtime._random_inputs import random_inputs
from ..runtime._source import open_source
from ._cli import exit_status, model_parser
from ._npz import read_inputs, without_bf16, write_arrays

_USAGE = "MODEL [--backend c|numpy] [-O0] [--threads N] [--inputs IN.npz] [--output OUT.npz]"


def main(argv: Sequence[str] | None = None) -> int:
    parser = model_parser("ms-run", _USAGE, __doc__)
    parser.add_argument("--threads", type=int, metavar="N", help="for the C back end")
    parser.add_argument(
        "--inputs",
        type=Path,
        metavar="IN.npz",
        help="arrays named like the inputs, or input0, input1...; default: seeded random ones",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="OUT.npz",
        help="where to save output0, output1...; default: print a summary of each",
    )
    args = parser.parse_args(argv)
    return exit_status(parser.prog, lambda: _run(args))


def _run(args: argparse.Namespace) -> None:
    if args.output and args.output.suffix.lower() in (".mlir", ".safetensors", *EXTENSIONS):
        raise MsOptError(f"cannot write {args.output}: the outputs are arrays, so name it NAME.npz")
    with stage(f"reading {args.model}"):
        source = open_source(args.model, args.input_shapes)
    with naming(source.path):
        if args.inputs is None:
            arrays = random_inputs(source.module(static_shapes(source.inputs)))
        else:
            arrays = read_inputs(args.inputs, source.inputs)
        model = CompiledModel(source, new_backend(args.backend, args.threads), args.optimize)
        with stage("running"):
            outputs = model(*arrays)
    if args.output is not None:
        write_arrays(args.output, "output", outputs)
    else:
        for index, array in enumerate(outputs):
            print(f"output{index}: {_summary(array)}")


def _summary(array: Array) -> str:
    parts = [f"{array.dtype.name}{list(array.shape)}"]
    values = without_bf16(array).ravel()
    finite = values[np.isfinite(values)].astype(np.float64)
    if values.size <= 4:
        parts.append(f"values [{', '.join(map(str, values))}]")
    else:
        if finite.size:
            parts.append(
                f"min {finite.min():.6g}, mean {finite.mean():.6g}, max {finite.max():.6g}"
            )
        if finite.size < values.size:
            parts.append(f"{values.size - finite.size} not finite")
    return ", ".join(parts)
