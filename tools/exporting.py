"""The formats other than text that `ms-opt -o` writes, chosen by the file's suffix."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ..dialects.diagnostics import MsOptError


def add_export_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("exporting", "-o OUT.onnx and -o OUT.ms write those formats.")
    group.add_argument("--opset", type=int, metavar="N", help="of OUT.onnx; default: 21")
    group.add_argument("--weights", choices=["f32", "f16"], help="of OUT.ms; default: f32")


def exporter_for(
    path: Path | None, args: argparse.Namespace
) -> Callable[[ModuleOp, Path], None] | None:
    """Each is imported only if it is needed."""
    suffix = path.suffix.lower() if path else ""
    for flag, needed in (("opset", ".onnx"), ("weights", ".ms")):
        if getattr(args, flag) is not None and suffix != needed:
            raise MsOptError(f"--{flag} is for -o OUT{needed}")
    if suffix not in (".onnx", ".ms"):
        return None
    if args.split_input_file or args.target != "mlir":
        raise MsOptError(f"{path} holds one model, so it takes no --split-input-file or --target")
    if suffix == ".ms":
        from ..exporters.lite import save_lite

        return partial(save_lite, weights=args.weights or "f32")
    from ..exporters.onnx import DEFAULT_OPSET, save_onnx

    return partial(save_onnx, opset=DEFAULT_OPSET if args.opset is None else args.opset)


def data_path(path: Path) -> Path:
    """Where an export may put its weights."""
    return path.with_name(f"{path.name}.data")
