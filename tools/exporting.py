"""The formats other than text that `ms-opt -o` writes, chosen by the file's suffix."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialects.diagnostics import MsOptError
from ..support.weight_formats import INTEGER_BITS


def add_export_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("exporting", "-o OUT.onnx and -o OUT.ms write those formats.")
    group.add_argument("--opset", type=int, metavar="N", help="of OUT.onnx; default: 21")
    group.add_argument(
        "--weights",
        choices=["f32", "f16", *INTEGER_BITS],
        default="f32",
        help="int8 and int4 add the pass quantize-weights; f16 is for OUT.ms; default: f32",
    )


def quantizing_passes(path: Path | None, args: argparse.Namespace) -> list[ModulePass]:
    """What `--weights` asks for. Lite is fastest with one scale for each channel."""
    if args.weights not in INTEGER_BITS:
        return []
    from ..transforms.quantize_weights import QuantizeWeightsPass

    return [QuantizeWeightsPass(INTEGER_BITS[args.weights], blocks=_suffix(path) != ".ms")]


def _suffix(path: Path | None) -> str:
    return path.suffix.lower() if path else ""


def exporter_for(
    path: Path | None, args: argparse.Namespace
) -> Callable[[ModuleOp, Path], None] | None:
    """Each is imported only if it is needed."""
    if (suffix := _suffix(path)) != ".onnx" and args.opset is not None:
        raise MsOptError("--opset is for -o OUT.onnx")
    if suffix != ".ms" and args.weights == "f16":
        raise MsOptError("--weights f16 is for -o OUT.ms")
    if suffix not in (".onnx", ".ms"):
        return None
    if args.split_input_file or args.target != "mlir":
        raise MsOptError(f"{path} holds one model, so it takes no --split-input-file or --target")
    if suffix == ".ms":
        from ..exporters.lite import save_lite

        return partial(save_lite, weights="f16" if args.weights == "f16" else "f32")
    from ..exporters.onnx import DEFAULT_OPSET, save_onnx

    return partial(save_onnx, opset=DEFAULT_OPSET if args.opset is None else args.opset)


def data_path(path: Path) -> Path:
    """Where an export may put its weights."""
    return path.with_name(f"{path.name}.data")
