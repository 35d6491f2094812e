"""Walks an ONNX graph, and hands each node to its converter."""

import warnings
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import zip_longest
from math import prod
from pathlib import Path

import onnx
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.diagnostics import MsOptError, MsOptWarning
from ...dialects.ms.constants.data import INLINE_LIMIT
from ...dialects.ms.core.base import require
from ...dialects.ms.core.function import set_output_axes
from ...support.places import place
from ..common.files import ModelFiles
from ..common.graph import Declared, Graph, Input, Opaque, Value
from ..common.node import Node, require_supported
from ..common.plugins import WithPlugins
from ..common.protobuf import parse_skeleton
from . import (
    activations,
    attention,
    constants,
    control_flow,
    detection,
    einsum,
    elementwise,
    fourier,
    fused,
    fused_attention,
    grid_sample,
    images,
    indexing,
    layers,
    movement,
    noise,
    norms,
    quantization,
    recurrent,
    reductions,
    resampling,
    sequences,
)
from .control_flow import Subgraph
from .functions import Functions, body_for, called, local_functions, needed_nodes
from .order import Schedule, graph_schedule, schedule
from .values import NARROW_INTEGERS, attribute_value, declared_type, named_axes, tensor_data

OWN_CONVERTERS = {
    **activations.CONVERTERS,
    **attention.CONVERTERS,
    **constants.CONVERTERS,
    **control_flow.CONVERTERS,
    **detection.CONVERTERS,
    **einsum.CONVERTERS,
    **elementwise.CONVERTERS,
    **fourier.CONVERTERS,
    **fused.CONVERTERS,
    **fused_attention.CONVERTERS,
    **grid_sample.CONVERTERS,
    **images.CONVERTERS,
    **indexing.CONVERTERS,
    **layers.CONVERTERS,
    **movement.CONVERTERS,
    **noise.CONVERTERS,
    **norms.CONVERTERS,
    **quantization.CONVERTERS,
    **recurrent.CONVERTERS,
    **reductions.CONVERTERS,
    **resampling.CONVERTERS,
    **sequences.CONVERTERS,
}
CONVERTERS = WithPlugins("onnx", OWN_CONVERTERS)

OPSETS = range(7, 30)
"""Those whose changes the converters follow. Before them, broadcasting had other rules."""

_STANDARD_DOMAINS = ("", "ai.onnx")

_OUT_OF_SCOPE = {
    "ai.onnx.ml.": "classical machine learning",
    "ai.onnx.preview.training.": "training graphs",
    "String": "strings",
}


def read_model(
    path: Path, input_shapes: Mapping[str, Sequence[int]] | None, keep: Sequence[str]
) -> ModuleOp:
    files = ModelFiles(path)
    model = _parse(files)
    source = model.graph
    require(bool(source.output), "the file has no ONNX graph with outputs")
    functions = local_functions(model)
    nodes = [(_op(node), _name(node)) for node in needed_nodes(source, functions)]
    require_supported(CONVERTERS, nodes, _OUT_OF_SCOPE)
    walker = _Walker(Graph(files, _inputs(source), input_shapes, keep), functions, _opset(model))
    outputs = walker.outputs(source, _optional_inputs(model))
    module = walker.graph.finish(outputs, [info.name for info in source.output])
    set_output_axes(ms.entry_function(module), [named_axes(info.type) for info in source.output])
    if stale := list(walker.stale.values()):
        more = f" (and {len(stale) - 1} more)" if stale[1:] else ""
        message = f"{path}: {stale[0]}{more}; using the inferred shape"
        warnings.warn(message, MsOptWarning, stacklevel=1)
    return module


def declared_inputs(files: ModelFiles) -> list[Input]:
    return _inputs(_parse(files).graph)


def _parse(files: ModelFiles) -> onnx.ModelProto:
    return parse_skeleton(onnx.ModelProto(), files.model, "ONNX")


@dataclass(frozen=True)
class _Walker:
    """Imports the main graph, its subgraphs, and the functions that they call."""

    graph: Graph
    functions: Functions
    opset: int
    stale: dict[str, str] = field(default_factory=dict[str, str])
    """What is wrong with each shape that the file records wrongly."""

    def outputs(
        self, source: onnx.GraphProto, optional: Mapping[str, int] | None = None
    ) -> tuple[SSAValue, ...]:
        """Imports a graph whose inputs are defined, but for the `optional` ones."""
        graph = self.graph
        require(not source.sparse_initializer, "sparse weights are not supported")
        for weight in source.initializer:
            load = partial(tensor_data, graph.files, weight)
            graph.define_weight(weight.name, weight.name, load, (optional or {}).get(weight.name))
        self._convert_all(graph_schedule(source), source.value_info)
        outputs: list[SSAValue] = []
        for info in source.output:
            with place(f'output "{info.name}"'):
                outputs.append(self._checked(info.name, info.type, is_output=True))
        return tuple(outputs)

    def _convert_all(self, needed: Schedule, types: Iterable[onnx.ValueInfoProto] = ()) -> None:
        recorded = {info.name: info.type for info in types}
        for node in needed.nodes:
            with place(f'{node.op_type} (node "{_name(node)}")'):
                self._convert(node, needed.read)
                for key in node.output:
                    if key in recorded and key in needed.read:
                        self._checked(key, recorded[key])

    def _convert(self, source: onnx.NodeProto, read: Container[str]) -> None:
        graph, name = self.graph, _name(source)
        operands = [graph.value(key) if key else None for key in source.input]
        if (function := called(source, self.functions)) is not None:
            result = self._call(function, source, operands)
        else:
            attributes = {each.name: self._attribute(each, name) for each in source.attribute}
            count = max(index for index, key in enumerate(source.output, 1) if key)
            node = Node(graph, name, operands, attributes, self.opset, count)
            result = node.convert(CONVERTERS[_op(source)])
        results = result if isinstance(result, tuple) else (result,)
        for index, key in enumerate(source.output):
            if key in read:
                is_given = index < len(results) and (results[index] or function) is not None
                require(is_given, f"result {index} is not supported")
                # Of a path such as /block.0/q/MatMul_output_0, the layer says the most.
                graph.define(key, results[index], key.split("/")[-2:][0] or source.op_type.lower())

    def _checked(self, key: str, recorded: onnx.TypeProto, is_output: bool = False) -> SSAValue:
        """Tools that edit a model often leave stale shapes, which runtimes pass over."""
        value = self.graph.value(key)
        require(not isinstance(value, Opaque), "only tensors are supported, not a sequence")
        if not isinstance(value, SSAValue):
            raise MsOptError(f'"{key}" is an input that is left out')
        is_narrow = recorded.tensor_type.elem_type in NARROW_INTEGERS and not is_output
        if not is_narrow and (declared := declared_type(recorded)) is not None:
            replace(declared, shape=None).check(value)
            if not declared.fits(value):
                self.stale[key] = (
                    f'"{key}" is {Declared.of(value)}, but the file records {declared}'
                )
        return value

    def _attribute(self, attribute: onnx.AttributeProto, node_name: str) -> Value:
        if attribute.type == onnx.AttributeProto.GRAPH:
            source = attribute.g
            ranks = tuple(len(info.type.tensor_type.shape.dim) for info in source.input)
            return Subgraph("a graph", partial(self._subgraph, source), ranks, len(source.output))
        return attribute_value(self.graph.files, attribute, node_name)

    def _subgraph(self, source: onnx.GraphProto, inputs: Sequence[Value]) -> tuple[SSAValue, ...]:
        count = len(source.input)
        require(count == len(inputs), f"the graph must have {len(inputs)} inputs, not {count}")
        with self.graph.scope():
            for info, value in zip(source.input, inputs, strict=True):
                self.graph.define(info.name, value, info.name)
            return self.outputs(source)

    def _call(
        self, function: onnx.FunctionProto, caller: onnx.NodeProto, operands: Sequence[Value]
    ) -> Value:
        require(len(operands) <= len(function.input), "the function has too few inputs")
        is_versioned = any(each.domain in _STANDARD_DOMAINS for each in function.opset_import)
        walker = replace(self, opset=_opset(function)) if is_versioned else self
        with self.graph.scope():
            for key, value in zip_longest(function.input, operands):
                self.graph.define(key, value)
            walker._convert_all(
                schedule(body_for(function, caller, _name(caller)), function.output)
            )
            return tuple(map(self.graph.value, function.output))


def _op(node: onnx.NodeProto) -> str:
    return node.op_type if node.domain in _STANDARD_DOMAINS else f"{node.domain}.{node.op_type}"


def _name(node: onnx.NodeProto) -> str:
    return node.name or next(iter(node.output), "")


def _opset(model: onnx.ModelProto | onnx.FunctionProto) -> int:
    versions = [each.version for each in model.opset_import if each.domain in _STANDARD_DOMAINS]
    require(bool(versions), "the file is truncated, or does not say which opset it uses")
    require(
        (version := max(versions)) in OPSETS,
        f"opset {version} is not supported; use one from {OPSETS[0]} to {OPSETS[-1]}",
    )
    return version


def _inputs(source: onnx.GraphProto) -> list[Input]:
    """Those without a default."""
    weights = {weight.name for weight in source.initializer}
    inputs: list[Input] = []
    for info in source.input:
        if info.name not in weights:
            with place(f'input "{info.name}"'):
                if (declared := declared_type(info.type)) is None:
                    raise MsOptError("it has no element type")
                inputs.append(Input(info.name, info.name, declared, named_axes(info.type)))
    return inputs


def _optional_inputs(model: onnx.ModelProto) -> dict[str, int]:
    """The position of each input whose initializer is only a default.

    Before IR version 4 every weight had to be listed as an input. Some exporters still list them
    all, and a model's large weights must stay constant to be folded and packed.
    """
    sizes = {weight.name: prod(weight.dims) for weight in model.graph.initializer}
    names = [info.name for info in model.graph.input]
    lists_weights = len(sizes) > 1 and sizes.keys() <= set(names)
    if model.ir_version < 4 or (lists_weights and max(sizes.values()) > INLINE_LIMIT):
        return {}
    return {name: position for position, name in enumerate(names) if name in sizes}
