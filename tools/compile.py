"""Compiles a model to source code that needs nothing of ms-opt."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from .. import transforms
from ..dialects.diagnostics import MsOptError
from ..dialects.ms import DYNAMIC, Array
from ..lowering.c.generator import write_generator
from ..lowering.c.standalone import C_FILES, check_prefix, write_c
from ..lowering.generation.derive import TOTAL
from ..lowering.numpy.standalone import NUMPY_FILES, write_numpy
from ..runtime.generation.folder import ModelFolder
from ..runtime.inputs import Signature, static_shapes
from ..runtime.loading import inputs_of
from ..runtime.model import check_weights, compile_model
from ..runtime.pipeline import apply_passes
from ..runtime.random_inputs import random_inputs
from ..runtime.source import general_module, open_source, step_module
from ..support.places import place
from ..support.progress import stage
from ..transforms.legalize.sizes import size_composites
from ..transforms.quantize_weights import quantize_weights
from .array_files import read_inputs
from .check.tolerance import narrowing_report
from .cli import exit_status
from .model_arguments import model_parser, open_model, own_passes

_TARGETS = (
    "The C is the same for every CPU, and on x86-64 picks its vector instructions when it starts. "
    "To cross-compile for AArch64, run in DIR: aarch64-linux-gnu-gcc -O2 -pthread *.c -lm"
)


def main(argv: Sequence[str] | None = None) -> int:
    parser = model_parser(
        "ms-compile", "MODEL [--backend c|numpy] -o DIR [options]", __doc__, ranges=True
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="the folder to write to"
    )
    parser.add_argument(
        "--prefix", metavar="NAME", help="what the names in model.h start with; default: model"
    )
    parser.add_argument(
        "--generator",
        action="store_true",
        help="write a decoder with a key/value cache; a MODEL that is a folder implies it",
    )
    parser.epilog = _TARGETS
    args = parser.parse_args(argv)
    if args.prefix is not None and args.backend != "c":
        parser.error("--prefix names C functions, so it needs --backend c")
    if args.inputs is not None and args.weights == "f32":
        parser.error("--inputs serves only to measure the error of narrower --weights")
    if not args.generator and not Path(args.model).is_dir():
        return exit_status(parser.prog, lambda: _compile(args))
    if args.image_input is not None:
        parser.error("a generator takes no --image-input")
    if args.backend != "c" or args.requests or args.inputs or not args.optimize:
        parser.error("a generator is C after the standard passes, and takes no --inputs")
    return exit_status(parser.prog, lambda: _compile_generator(args))


def _compile_generator(args: argparse.Namespace) -> None:
    files, encoder, dims = ModelFolder.at(args.model), None, dict(args.ranges)
    if not files.encoder and (args.dims or args.input_shapes):
        raise MsOptError(f"{args.model} has no encoder whose sizes could be fixed")
    if files.positions:
        dims.setdefault(TOTAL, (1, files.positions))
    with stage(f"reading {args.model}"):
        decoder = step_module(open_source(files.decoder, None))
        if files.encoder:
            source = open_source(files.encoder, args.input_shapes, dims=args.dims)
            shapes = [
                (x.shape[0] or 1, *(n or DYNAMIC for n in x.shape[1:]))
                for x in source.signature.required
            ]
            with place(files.encoder):
                apply_passes(encoder := source.module(shapes), transforms.standard_pipeline())
    with place(args.model), stage("writing the code"):
        write_generator(
            decoder,
            encoder,
            args.output,
            args.prefix or "model",
            weights=args.weights,
            dims=dims,
            end_tokens=files.end_tokens,
        )


def _compile(args: argparse.Namespace) -> None:
    check_weights(args.backend, args.weights)
    check_prefix(prefix := "model" if args.prefix is None else args.prefix)
    names = C_FILES if args.backend == "c" else NUMPY_FILES
    passes = own_passes(args)
    source = open_model(args, *(args.output / name for name in names))
    signature = Signature(source.signature.required, {})  # The code has the defaults built in.
    arrays = None if args.inputs is None else read_inputs(args.inputs, signature).arrays
    with place(source.path):
        size_composites(module := general_module(source))
        apply_passes(module, [*passes, *(transforms.standard_pipeline() if args.optimize else ())])
        with stage("writing the code"):
            if args.backend == "numpy":
                quantize_weights(narrow := module.clone(), args.weights)
                write_numpy(narrow, args.output)
            else:
                write_c(module, args.output, prefix, weights=args.weights, dims=args.ranges)
    if args.weights != "f32":
        with stage("measuring the error"):
            report = _error(module, args.backend, args.weights, arrays)
        print(report, file=sys.stderr)


def _error(module: ModuleOp, backend: str, weights: str, arrays: Sequence[Array] | None) -> str:
    """Writing the code needs no C compiler, so a failure to build or run it is only reported."""
    try:
        static_shapes(inputs_of(module) if arrays is None else ())
        arrays = random_inputs(module) if arrays is None else arrays
        narrow = compile_model(module, backend, optimize=False, weights=weights)(*arrays)
        wide = compile_model(module, backend, optimize=False)(*arrays)
    except MsOptError as error:
        return f"ms-compile: warning: the error of {weights} weights was not measured: {error}"
    return narrowing_report(narrow, wide)
