"""From a module to a `.ms` file."""

import os
from math import prod
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ...dialects import ms
from ...dialects.diagnostics import MsOptError, verify_module
from ...dialects.ms.builders import FIX_SHAPES
from ...dialects.ms.constants.weights import weights_paths
from ...dialects.ms.core.function import sole_return
from ...dialects.ms.core.types import BF16, BOOL, F16, F32, I32, show
from ...importers.lite import schema
from ...support.outputs import spare_weights, staged_file
from ...transforms.legalize import Target, legalize, make_pure
from ...transforms.legalize.activations import SplitActivation
from ...transforms.legalize.sizes import settle_sizes
from ...transforms.rewrite.driver import apply_patterns
from . import elementwise, layers, movement
from .graph import CONVERTERS, NUMBERS, Graph, Tensor, indices
from .patterns import (
    BroadcastForSelect,
    CastToNarrowInteger,
    CompareWithZero,
    GatherFlat,
    PadBeforeConvolution,
    SkipNarrowInteger,
)
from .records import Table, serialised

_TABLES = elementwise, layers, movement
"""Importing these fills `CONVERTERS`."""

_NAME = "MindSpore Lite"
_TYPES = NUMBERS | {BOOL}
"""On a CPU, Lite takes an f16 tensor for one of f32."""
_WEIGHT_TYPES = {"f32": F32, "f16": F16}
_LARGEST_FILE = 2**31 - 2**26
"""The limit of FlatBuffers, less room for the nodes."""


def save_lite(module: ModuleOp, path: str | os.PathLike[str], *, weights: str = "f32") -> None:
    """Writes the entry function, whose sizes must be static, whole or not at all.

    The module is not modified. With `weights="f16"`, Lite widens the matrices as it loads them.
    """
    if weights not in _WEIGHT_TYPES:
        raise MsOptError(f"the weights of a .ms file must be f32 or f16, not {weights!r}")
    spare_weights("the module", weights_paths(module), path := Path(path))
    verify_module(module)
    make_pure(module := module.clone(), _NAME)
    function = ms.entry_function(module)
    for name, x, dims in zip(
        ms.input_names(function), function.args, ms.input_axes(function), strict=True
    ):
        if not ms.is_static(x):
            raise MsOptError(
                f'a .ms file needs static sizes, but "{name}" is {show(dims)}; {FIX_SHAPES}'
            )
        if ms.dtype_of(x) not in _TYPES or not ms.has_elements(x):
            raise MsOptError(f'{_NAME} has no tensor like "{name}", which is {x.type}')
    settle_sizes(module)
    g = Graph(function, _WEIGHT_TYPES[weights])

    def has(op: Operation) -> bool:
        if isinstance(op, ms.ConstantOp):
            return op.data.dtype in _TYPES and ms.has_elements(op.result)
        is_static = all(ms.is_tensor(x) and ms.is_static(x) for x in (*op.operands, *op.results))
        return is_static and CONVERTERS.find(g, op) is not None

    apply_patterns(module, [CastToNarrowInteger()])
    patterns = [
        SplitActivation(),
        PadBeforeConvolution(),
        BroadcastForSelect(),
        CompareWithZero(),
        GatherFlat(),
        SkipNarrowInteger(),
    ]
    legalize(module, Target(_NAME, has, {BF16: F32, F16: F32, BOOL: I32}, patterns))
    root = _model(g, function)
    size = sum(prod(x.shape) * x.dtype.itemsize for x in g.tensors if x.array)
    if size > _LARGEST_FILE:
        raise MsOptError(f"a .ms file holds at most 2 GB, but the weights take {size / 1e9:.1f}")
    content = serialised(root, b"MSL2", size + 256 * len(g.tensors))
    with staged_file(path) as target:
        target.write_bytes(content)


def _model(g: Graph, function: FuncOp) -> Table:
    inputs = list(map(g.new_tensor, ms.input_names(function), function.args))
    g.values.update(zip(function.args, inputs, strict=True))
    end, outputs = sole_return(function), list[Tensor]()
    for op in function.body.block.ops:
        if op is not end and not isinstance(op, ms.ConstantOp):
            g.add(op)
    for name, x in zip(ms.output_names(function), map(g.tensor_of, end.operands), strict=True):
        # Lite needs each output to be a node's own.
        is_own = not x.array and x not in inputs and x not in outputs
        outputs.append(x if is_own else g.reshaped(x, ms.tensor(x.shape, x.dtype)))
        outputs[-1].name = name
    if not any(x in inputs for node in g.nodes for x in node.inputs):
        raise MsOptError(f"{_NAME} cannot run a model whose outputs owe nothing to an input")
    ends = {"inputs": indices(inputs), "outputs": indices(outputs)}
    parts = {"nodes": range(len(g.nodes)), "tensors": indices(g.tensors)}
    return Table(
        schema.MODEL,
        {
            "name": function.sym_name.data,
            "version": "MindSpore Lite 2.0.0",
            **ends,
            "nodes": [node.table() for node in g.nodes],
            "tensors": [tensor.table() for tensor in g.tensors],
            "subgraphs": [Table(schema.SUBGRAPH, {"name": "main", **ends, **parts})],
        },
    )
