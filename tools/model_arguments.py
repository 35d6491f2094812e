"""What `ms-compile` and `ms-run` share: the model, and how to compile it."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from ..runtime.model import BACKENDS
from ..runtime.model_file import ModelFile
from ..support.outputs import spare_weights
from ..support.progress import stage
from ..support.weight_formats import WEIGHT_FORMATS
from .cli import add_image_input_argument, add_input_shape_argument, version_text

if TYPE_CHECKING:
    from xdsl.passes import ModulePass


def model_parser(
    tool: str, usage: str, description: str | None, *, ranges: bool = False
) -> argparse.ArgumentParser:
    """The arguments of a tool that compiles a model."""
    parser = argparse.ArgumentParser(tool, f"{tool} {usage}", description, allow_abbrev=False)
    parser.add_argument("model", metavar="MODEL", help="a .mlir file, or a model to import")
    parser.add_argument("--version", action="version", version=version_text())
    parser.add_argument("--backend", choices=BACKENDS, default="c", help="default: c")
    parser.add_argument(
        "-O", dest="optimize", action="store_true", help="apply the standard passes (the default)"
    )
    parser.add_argument("-O0", dest="optimize", action="store_false", help="apply no passes")
    parser.set_defaults(optimize=True, keep=[])
    parser.add_argument(
        "-p",
        "--pass",
        dest="requests",
        action="append",
        default=[],
        metavar="NAME",
        help="a pass, or several with commas between, to run before the standard ones",
    )
    parser.add_argument(
        "--weights",
        choices=WEIGHT_FORMATS,
        default="f32",
        help="how matrices are stored; the error of a narrower format is reported; default: f32",
    )
    parser.add_argument(
        "--inputs",
        type=Path,
        action="append",
        metavar="IN.npz",
        help="arrays named like the inputs, or input0, input1...; also a .npy or .pb file, or a "
        "folder of ONNX test data; may be repeated; default: seeded random ones",
    )
    add_input_shape_argument(parser, ranges=ranges)
    add_image_input_argument(parser)
    return parser


def own_passes(args: argparse.Namespace) -> "list[ModulePass]":
    """Those of `--pass`. Without any, a warm start need not import xDSL."""
    if not args.requests:
        return []
    from ..runtime.pipeline import installed
    from .passes import requested_passes

    return list(requested_passes(args.requests, installed().all_passes))


def open_model(args: argparse.Namespace, *outputs: Path) -> ModelFile:
    """Reads the model, which must not need any of the files that the tool is going to write."""
    with stage(f"reading {args.model}"):
        source = ModelFile(
            Path(args.model), args.input_shapes, args.keep, args.dims, image_input=args.image_input
        )
    spare_weights(args.model, source.files, *outputs)
    return source
