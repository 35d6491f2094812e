"""Walks an ONNX graph, and hands each node to its row."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import onnx
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...dialects.diagnostics import MsOptError
from .._errors import place, require
from .._files import ModelFiles
from .._graph import Graph, Input
from .._node import Node, require_supported
from .._protobuf import parse_skeleton
from . import (
    _activations,
    _attention,
    _constants,
    _einsum,
    _elementwise,
    _images,
    _indexing,
    _layers,
    _movement,
    _norms,
    _quantization,
    _recurrent,
    _reductions,
    _resampling,
)
from ._values import attribute_value, declared_type, tensor_data

ROWS = {
    **_activations.ROWS,
    **_attention.ROWS,
    **_constants.ROWS,
    **_einsum.ROWS,
    **_elementwise.ROWS,
    **_images.ROWS,
    **_indexing.ROWS,
    **_layers.ROWS,
    **_movement.ROWS,
    **_norms.ROWS,
    **_quantization.ROWS,
    **_recurrent.ROWS,
    **_reductions.ROWS,
    **_resampling.ROWS,
}

OPSETS = range(7, 30)
"""Those whose changes the rows follow. Before them, broadcasting had other rules."""

_STANDARD_DOMAINS = ("", "ai.onnx")


def read_model(path: Path, input_shapes: Mapping[str, Sequence[int]] | None) -> ModuleOp:
    files = ModelFiles(path)
    model = parse_skeleton(onnx.ModelProto(), files.model, "ONNX")
    source = model.graph
    require(bool(source.output), "the file has no ONNX graph with outputs")
    require_supported(ROWS, ((_op(node), _name(node)) for node in source.node))
    require(not source.sparse_initializer, "sparse weights are not supported")
    opset = _opset(model)

    graph = Graph(files, _inputs(source), input_shapes)
    for weight in source.initializer:
        graph.define_weight(weight.name, weight.name, partial(tensor_data, files, weight))
    recorded = {info.name: info.type for info in source.value_info}
    for node in source.node:
        with place(f'{node.op_type} (node "{_name(node)}")'):
            _convert(graph, node, opset)
            for key in node.output:
                if key in recorded:
                    _checked(graph, key, recorded[key])

    outputs: list[SSAValue] = []
    for info in source.output:
        with place(f'output "{info.name}"'):
            outputs.append(_checked(graph, info.name, info.type))
    return graph.finish(outputs)


def _op(node: onnx.NodeProto) -> str:
    return node.op_type if node.domain in _STANDARD_DOMAINS else f"{node.domain}.{node.op_type}"


def _name(node: onnx.NodeProto) -> str:
    return node.name or next(iter(node.output), "")


def _opset(model: onnx.ModelProto) -> int:
    versions = [each.version for each in model.opset_import if each.domain in _STANDARD_DOMAINS]
    require(bool(versions), "the file is truncated, or does not say which opset it uses")
    require(
        versions[0] in OPSETS,
        f"opset {versions[0]} is not supported; use one from {OPSETS[0]} to {OPSETS[-1]}",
    )
    return versions[0]


def _inputs(source: onnx.GraphProto) -> list[Input]:
    """Older exporters list the weights as inputs too."""
    weights = {weight.name for weight in source.initializer}
    inputs: list[Input] = []
    for info in source.input:
        if info.name not in weights:
            with place(f'input "{info.name}"'):
                if (declared := declared_type(info.type)) is None:
                    raise MsOptError("it has no element type")
                inputs.append(Input(info.name, info.name, declared))
    return inputs


def _convert(graph: Graph, source: onnx.NodeProto, opset: int) -> None:
    name = _name(source)
    operands = [graph.value(key) if key else None for key in source.input]
    attributes = {each.name: attribute_value(graph.files, each, name) for each in source.attribute}
    node = Node(graph, name, operands, attributes, opset, len(source.output))
    result = node.convert(ROWS[source.op_type])
    results = result if isinstance(result, tuple) else (result,)
    for index, key in enumerate(source.output):
        if key:
            require(index < len(results), f"result {index} is not supported")
            # Of a path such as /block.0/q/MatMul_output_0, the layer says the most.
            graph.define(key, results[index], key.split("/")[-2:][0] or source.op_type.lower())


def _checked(graph: Graph, key: str, recorded: onnx.TypeProto) -> SSAValue:
    value = graph.value(key)
    assert isinstance(value, SSAValue), "every row gives tensors"
    if (declared := declared_type(recorded)) is not None:
        declared.check(value)
    return value
