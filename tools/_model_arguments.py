"""What `ms-compile` and `ms-run` share: the model, and how to compile it."""

import argparse
from pathlib import Path

from ..dialects import ms
from ..importers._files import files_read
from ..lowering._outputs import spare_weights
from ..lowering._weight_formats import WEIGHT_FORMATS
from ..runtime._model import BACKENDS
from ..runtime._progress import stage
from ..runtime._source import Loaded, Source, open_source
from ._cli import add_input_shape_argument, version_text


def model_parser(tool: str, usage: str, description: str | None) -> argparse.ArgumentParser:
    """The arguments of a tool that compiles a model."""
    parser = argparse.ArgumentParser(tool, f"{tool} {usage}", description, allow_abbrev=False)
    parser.add_argument("model", metavar="MODEL", help="a .mlir file, or a model to import")
    parser.add_argument("--version", action="version", version=version_text())
    parser.add_argument("--backend", choices=BACKENDS, default="c", help="default: c")
    parser.add_argument(
        "-O", dest="optimize", action="store_true", help="apply the standard passes (the default)"
    )
    parser.add_argument("-O0", dest="optimize", action="store_false", help="apply no passes")
    parser.set_defaults(optimize=True)
    parser.add_argument(
        "--weights",
        choices=WEIGHT_FORMATS,
        default="f32",
        help="how the C stores matrices; bf16 halves them, and its error is reported; default: f32",
    )
    parser.add_argument(
        "--inputs",
        type=Path,
        metavar="IN.npz",
        help="arrays named like the inputs, or input0, input1...; default: seeded random ones",
    )
    add_input_shape_argument(parser)
    return parser


def open_model(args: argparse.Namespace, *outputs: Path) -> Source:
    """Reads the model, which must not need any of the files that the tool is going to write."""
    with stage(f"reading {args.model}"), files_read() as read:
        source = open_source(args.model, args.input_shapes)
    named = ms.weights_files(source.template) if isinstance(source, Loaded) else ()
    spare_weights(args.model, [*read.values(), *named], *outputs)
    return source
