"""Compiles a model to source code that needs nothing of ms-opt."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from .. import transforms
from ..lowering.numpy import write_numpy
from ..runtime._files import naming, staged_folder
from ..runtime._inputs import static_shapes
from ..runtime._pipeline import apply_passes
from ..runtime._progress import stage
from ..runtime._source import open_source
from ._cli import exit_status, model_parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = model_parser("ms-compile", "MODEL [--backend c|numpy] -o DIR [options]", __doc__)
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="the folder to write to"
    )
    args = parser.parse_args(argv)
    return exit_status(parser.prog, lambda: _compile(args))


def _compile(args: argparse.Namespace) -> None:
    with stage(f"reading {args.model}"):
        source = open_source(args.model, args.input_shapes)
    with staged_folder(args.output) as folder, naming(source.path), stage("writing the code"):
        module = source.module(static_shapes(source.inputs))
        if args.optimize:
            apply_passes(module, transforms.standard_pipeline())
        if args.backend == "numpy":
            write_numpy(module, folder)
        else:
            from ..lowering.c import write_c

            write_c(module, folder)
