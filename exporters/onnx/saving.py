"""From a module to an ONNX file."""

import os
from importlib.metadata import version
from pathlib import Path

import onnx
from onnx import helper
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ...dialects import ms
from ...dialects.diagnostics import MsOptError, verify_module
from ...dialects.ms.constants.weights import weights_paths
from ...dialects.ms.core.function import declared_axes, output_axes
from ...dialects.ms.core.types import BF16, BOOL, F16, F32, I64, INTEGERS
from ...support.outputs import spare_weights, staged_file
from ...transforms.eliminate_transpose import EliminateTransposePass
from ...transforms.insert_transpose import InsertTransposePass
from ...transforms.legalize import Target, legalize, make_pure
from ...transforms.legalize.activations import SplitActivation
from ...transforms.legalize.sizes import settle_sizes
from . import attention, control_flow, elementwise, images, layers, movement, quantization
from .graph import CONVERTERS, Graph, value_info

_TABLES = attention, control_flow, elementwise, images, layers, movement, quantization
"""Importing these fills `CONVERTERS`."""

DEFAULT_OPSET = 21
"""The opset that `save_onnx` writes unless it is told another."""

_OPSETS = range(13, 25)
_LARGEST_MESSAGE = 2**31 - 2**26
"""Protobuf's limit, less room for the nodes."""

_WIDER = {BF16: F32, F16: F32, BOOL: I64} | {x: I64 for x in INTEGERS if x.itemsize < 8}


def save_onnx(module: ModuleOp, path: str | os.PathLike[str], opset: int = DEFAULT_OPSET) -> None:
    """Writes the entry function, and beside it `NAME.onnx.data` if its weights exceed 2 GB.

    The module is not modified. Both files are written whole, or neither is.
    """
    if opset not in _OPSETS:
        raise MsOptError(f"the opset must be from {_OPSETS[0]} to {_OPSETS[-1]}, not {opset}")
    data = f"{(path := Path(path)).name}.data"
    spare_weights("the module", weights_paths(module), path, path.with_name(data))
    verify_module(module)
    model = _model(module.clone(), opset)
    is_large = sum(x.ByteSize() for x in model.graph.initializer) > _LARGEST_MESSAGE
    with staged_file(path) as target:
        onnx.save_model(model, target, "protobuf", save_as_external_data=is_large, location=data)  # pyright: ignore[reportUnknownMemberType]


def _model(module: ModuleOp, opset: int) -> onnx.ModelProto:
    make_pure(module, "ONNX")
    function = ms.entry_function(module)
    inputs, outputs = declared_axes(function), output_axes(function)
    ops = [op for op in function.walk() if isinstance(op, ms.CompositeOp)]
    if not all(ms.is_sized(x) for op in ops for x in op.operands):
        settle_sizes(module)
    if any(isinstance(op, ms.ImageOp) and op.format != "nchw" for op in ops):
        for step in (InsertTransposePass("nchw"), EliminateTransposePass()):
            step.apply(Context(), module)
    g = Graph(function, opset)

    def has(op: Operation) -> bool:
        return isinstance(op, ms.ConstantOp) or CONVERTERS.find(g, op) is not None

    patterns = [SplitActivation(), *[attention.MergeMasks()] * (opset >= attention.OPSET)]
    legalize(module, Target(f"ONNX's opset {opset}", has, _WIDER, patterns))
    imports = [helper.make_opsetid("", opset)]
    return helper.make_model(
        _graph(g, function, inputs, outputs),
        opset_imports=imports,
        ir_version=helper.find_min_ir_version_for(imports),
        producer_name="ms-opt",
        producer_version=version("ms-opt"),
    )


def _graph(
    g: Graph, function: FuncOp, inputs: list[ms.Dims], outputs: list[ms.Dims]
) -> onnx.GraphProto:
    """The sizes are under the source model's names."""
    names, types = ms.input_names(function), function.function_type
    results, result_names = g.add_block(function.body.block, names), ms.output_names(function)
    for index, (result, name) in enumerate(zip(results, result_names, strict=True)):
        if result != name:
            result_names[index] = name = g.new_name() if name in names else name
            g.nodes.append(helper.make_node("Identity", [result], [name]))
    ins, outs = [
        [value_info(name, ms.dtype_of(x), dims) for name, x, dims in zip(*each, strict=True)]
        for each in ((names, types.inputs, inputs), (result_names, types.outputs, outputs))
    ]
    return helper.make_graph(g.nodes, function.sym_name.data, ins, outs, g.initializers)
