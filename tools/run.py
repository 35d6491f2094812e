"""Compiles a model and runs it: once, or many times to measure it."""

import argparse
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from .. import support
from ..runtime.inputs import Call
from ..runtime.model import Backend, CompiledModel, new_backend
from ..runtime.model_file import ModelFile
from ..support.arrays import Array
from ..support.outputs import is_stream
from ..support.places import place
from ..support.progress import stage
from .array_files import check_array_name, read_inputs, without_bf16, write_arrays
from .cli import exit_status
from .latency import latency_report, time_runs
from .model_arguments import model_parser, open_model, own_passes

_USAGE = "MODEL [--backend c|numpy] [-O0] [--threads N] [--inputs IN.npz] [--output OUT.npz]"


def main(argv: Sequence[str] | None = None) -> int:
    parser = model_parser("ms-run", _USAGE, __doc__)
    parser.add_argument("--threads", type=int, metavar="N", help="for the C back end")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="OUT.npz",
        help="where to save output0, output1..., or as .npy the only one; "
        "default: print a summary of each",
    )
    parser.add_argument(
        "--output-names", action="store_true", help="use the model's own names for its outputs"
    )
    parser.add_argument(
        "--keep",
        action="append",
        metavar="NAME",
        help="add a tensor, or a node's results, to the outputs; may be repeated",
    )
    parser.add_argument("--benchmark", action="store_true", help="print percentiles of the latency")
    parser.add_argument(
        "--profile", action="store_true", help="print the time and the speed of each C kernel"
    )
    parser.add_argument(
        "--runs", type=int, metavar="N", help="how many runs to time; default: as many as fill 2 s"
    )
    args = parser.parse_args(argv)
    if args.runs is not None and (args.runs < 1 or not (args.benchmark or args.profile)):
        parser.error("--runs takes a positive number, and needs --benchmark or --profile")
    if args.profile and args.backend != "c":
        parser.error("--profile times the C kernels, so it needs --backend c")
    return exit_status(parser.prog, lambda: _run(args))


def _run(args: argparse.Namespace) -> None:
    if args.output:
        check_array_name(args.output)
    backend = new_backend(args.backend, args.threads, args.weights)
    passes = own_passes(args)
    source = open_model(args, *filter(None, [args.output]))
    with place(source.path):
        if args.inputs is None:
            call = _random_call(args, source)
        else:
            call = read_inputs(args.inputs, source.signature)
        compiled = partial(CompiledModel, source, optimize=args.optimize, passes=passes)
        model = compiled(backend)
        with stage("running"):
            outputs = _bound(model, call)()
        if args.weights != "f32":
            from .check.tolerance import narrowing_report

            with stage("running with f32 weights"):
                wide = compiled(new_backend(args.backend, args.threads))
                report = narrowing_report(outputs, _bound(wide, call)())
            print(report, file=sys.stderr)
        reports = [_benchmark(args, model, backend, call)] if args.benchmark else []
        reports += [_profile(args, compiled, backend, call)] if args.profile else []
    names = [x.name if args.output_names else f"output{i}" for i, x in enumerate(model.outputs)]
    if args.output is not None:
        write_arrays(args.output, "output", outputs, names)
    else:
        for name, array in zip(names, outputs, strict=True):
            print(f"{name}: {_summary(array)}")
    # The arrays may be going to standard output.
    stream = sys.stderr if args.output and is_stream(args.output) else sys.stdout
    for report in reports:
        print(report, file=stream)


def _random_call(args: argparse.Namespace, source: ModelFile) -> Call:
    from ..runtime.random_inputs import random_inputs
    from ..runtime.source import static_module

    try:
        module = static_module(source)
    except support.MsOptError:
        if args.image_input is not None:  # Advice on --input-shape must be in the model's format.
            static_module(ModelFile(Path(args.model), args.input_shapes, args.keep, args.dims))
        raise
    return Call(random_inputs(module), {})


def _bound(model: CompiledModel, call: Call) -> Callable[[], Sequence[Array]]:
    return partial(model, *call.arrays, **call.optional)


def _benchmark(args: argparse.Namespace, model: CompiledModel, backend: Backend, call: Call) -> str:
    seconds = time_runs(_bound(model, call), args.runs)
    return f"runs {len(seconds)}, {backend}\n{latency_report(seconds)}"


def _profile(
    args: argparse.Namespace,
    compiled: Callable[..., CompiledModel],
    backend: Backend,
    call: Call,
) -> str:
    from ..runtime.backends.c.backend import CBackend, Profile
    from .profile import profile_report

    assert isinstance(backend, CBackend)
    backend.profile = profile = Profile()
    runs = len(time_runs(_bound(compiled(backend, exact=True), call), args.runs))
    return f"runs {runs}, {backend}\n{profile_report(profile, runs)}"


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
