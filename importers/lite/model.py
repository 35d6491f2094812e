"""Walks a Lite graph, and hands each node to its converter."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import F16, FLOATS
from ...support.places import place
from ..common.files import ModelFiles
from ..common.graph import Graph, Input, Value
from ..common.node import Node
from . import (
    detection,
    elementwise,
    group_norm,
    images,
    indexing,
    layers,
    movement,
    recurrent,
    reductions,
    resampling,
    triangles,
)
from .file import LiteFile, Step
from .tensors import Tensor, as_f32

CONVERTERS = {
    **detection.CONVERTERS,
    **elementwise.CONVERTERS,
    **group_norm.CONVERTERS,
    **images.CONVERTERS,
    **indexing.CONVERTERS,
    **layers.CONVERTERS,
    **movement.CONVERTERS,
    **recurrent.CONVERTERS,
    **reductions.CONVERTERS,
    **resampling.CONVERTERS,
    **triangles.CONVERTERS,
}


def read_model(
    path: Path, input_shapes: Mapping[str, Sequence[int]] | None, keep: Sequence[str]
) -> ModuleOp:
    files = ModelFiles(path)
    source = LiteFile(files)
    steps = source.steps(CONVERTERS)
    graph = Graph(files, source.declared_inputs(), input_shapes, keep)
    return _Walk(source, graph, steps).run()


def declared_inputs(files: ModelFiles) -> list[Input]:
    return LiteFile(files).declared_inputs()


class _Walk:
    def __init__(self, source: LiteFile, graph: Graph, steps: Sequence[Step]) -> None:
        self._source, self._graph, self._steps = source, graph, steps
        self._computed = {tensor.index for tensor in source.inputs}
        self._computed.update(tensor.index for step in steps for tensor in step.outputs)
        self._widened: dict[tuple[int, int | None], SSAValue] = {}

    def run(self) -> ModuleOp:
        graph = self._graph
        for tensor in self._source.tensors:
            is_constant = tensor.has_data or 0 in tensor.record.integers("dims")
            if is_constant and tensor.index not in self._computed:
                graph.define_weight(tensor.key, tensor.name, partial(tensor.data, graph.files))
        for step in self._steps:
            with place(step.place):
                self._convert(step)
        with place("the model's output"):
            outputs = self._source.outputs
            return graph.finish(
                list(map(self._value, outputs)), [x.record.text("name") for x in outputs]
            )

    def _convert(self, step: Step) -> None:
        operands = [self._value(tensor) for tensor in step.inputs]
        attrs = step.attrs | _tensor_attributes(step)
        node = Node(self._graph, step.name, operands, attrs, result_count=len(step.outputs))
        if step.op != "QuantDTypeCast":
            node.operands = self._real_operands(step, node, operands)
        node.ignore(*step.untouched)
        result = node.convert(CONVERTERS[step.op])
        results = result if isinstance(result, tuple) else (result,)
        require(len(step.outputs) <= len(results), f"result {len(results)} is not supported")
        for tensor, value in zip(step.outputs, results, strict=False):
            is_static = step.op != "DynamicQuant" and _is_quantised_activation(tensor)
            if is_static and isinstance(value, SSAValue) and ms.dtype_of(value) in FLOATS:
                value = builders.quantize(node.b, value, *_grid(node.b, tensor), tensor.dtype)
            # Of a path such as /block.0/q/MatMul, the layer says the most.
            self._graph.define(tensor.key, value, step.name.split("/")[-2:][0] or step.op.lower())
            self._graph.name(tensor.name, value)

    def _value(self, tensor: Tensor) -> SSAValue:
        value = self._graph.value(tensor.key)
        assert isinstance(value, SSAValue), "every converter gives tensors"
        return value

    def _real_operands(self, step: Step, node: Node, stored: list[SSAValue]) -> list[SSAValue]:
        """The operands, with those that are quantised or stored in f16 as f32."""
        pairs = list(zip(step.inputs, stored, strict=True))
        computed = [(tensor, x) for tensor, x in pairs if tensor.index in self._computed]
        computes_in_f16 = any(ms.dtype_of(x) == F16 for _, x in computed)

        operands: list[SSAValue] = []
        for index, (tensor, x) in enumerate(pairs):
            if tensor.index not in self._computed:
                if _is_quantised_weight(step, tensor):
                    x = self._widen(tensor, x, self._channel_axis(step, node, index))
                    x = node.b.cast(x, F16) if computes_in_f16 else x
                elif tensor.dtype == F16 and not computes_in_f16:
                    x = self._widen(tensor, x, None)
            elif ms.dtype_of(x).itemsize == 1 and _is_quantised_activation(tensor):
                x = builders.dequantize(node.b, x, *_grid(node.b, tensor))
            operands.append(x)
        return operands

    def _widen(self, tensor: Tensor, stored: SSAValue, axis: int | None) -> SSAValue:
        """A weight in f32. `axis` is that of its channels, if it is quantised."""
        if (key := (tensor.index, axis)) not in self._widened:
            assert isinstance(stored.owner, ms.ConstantOp)
            with place(f'weight "{tensor.name}"'):
                data = stored.owner.data
                data = as_f32(data) if axis is None else tensor.dequantised(data, axis)
            self._widened[key] = self._graph.builder(tensor.name)(ms.ConstantOp(data))
            self._widened[key].name_hint = stored.name_hint
        return self._widened[key]

    def _channel_axis(self, step: Step, node: Node, index: int) -> int:
        """The axis along which operand `index` has its scales. The file does not record it."""
        is_older_than = self._source.is_older_than
        if step.op == "MatMulFusion" and index < 2:
            is_first = node.flag("transpose_b") if index else not node.flag("transpose_a")
            return (0 if is_first else 1) - (0 if is_older_than(1, 6) else 2)
        if step.op == "Gather" and not is_older_than(1, 6):
            return node.integer("axis", at=2)
        if step.op == "Conv2dTransposeFusion" and not is_older_than(1, 8):
            return 0 if ms.shape_of(node.tensor(index))[-1:] == (1,) else -1
        return 0


def _is_quantised_activation(tensor: Tensor) -> bool:
    return tensor.has_8_bits and tensor.is_quantised()


def _grid(b: ms.GraphBuilder, tensor: Tensor) -> tuple[SSAValue, SSAValue]:
    """The scale and the zero point of an activation."""
    scales, limits = tensor.scales(), np.iinfo(tensor.dtype)
    zero_point = tensor.channels[0].integer("zero_point")
    require(
        len(scales) == 1 and scales[0] > 0 and limits.min <= zero_point <= limits.max,
        f'"{tensor.name}" must have one positive scale, and a zero point of its type',
    )
    return b.constant(scales.reshape(())), b.splat(zero_point, (), tensor.dtype)


def _is_quantised_weight(step: Step, tensor: Tensor) -> bool:
    if tensor.dtype.kind not in "iu" or not tensor.channels:
        return False
    return tensor.is_quantised() or (tensor.has_8_bits and step.has_quantised_weights)


def _tensor_attributes(step: Step) -> dict[str, Value]:
    """The attributes that a few primitives take from the description of a tensor."""
    if step.op == "InstanceNorm" and step.inputs:
        return {"format": step.inputs[0].record.integer("format")}
    if step.op == "PriorBox":
        formats = (tensor.record.integer("format") for tensor in step.inputs[:2])
        return {f"format of operand {index}": each for index, each in enumerate(formats)}
    if step.op == "QuantDTypeCast" and step.inputs and step.outputs:
        sides = {"input": step.inputs[0], "result": step.outputs[0]}
        return {
            f"{side}_{name}": tensor.per_channel(name)
            for side, tensor in sides.items()
            for name in ("scale", "zero_point")
        }
    return {}
