"""Walks a MindIR graph, and hands each node to its row."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import OpResult, SSAValue

from ...dialects import ms
from ...dialects.diagnostics import MsOptError, source_name
from .._errors import place, require
from .._files import ModelFiles
from .._graph import Graph, Input, Value
from .._node import Node, require_supported
from .._protobuf import parse_skeleton
from . import _elementwise, _gradients, _images, _layers, _movement, _reductions, _state, _structure
from ._schema import model_class
from ._values import (
    attribute_value,
    check_flat_result,
    check_result,
    declared_type,
    flat_attribute_value,
    tensor_data,
)

ROWS = {
    **_elementwise.ROWS,
    **_gradients.ROWS,
    **_images.ROWS,
    **_layers.ROWS,
    **_movement.ROWS,
    **_reductions.ROWS,
    **_state.ROWS,
    **_structure.ROWS,
}

# Attributes that any primitive may have, and that say nothing about its result.
_BOOKKEEPING = ("cust_aicpu", "input_names", "output_names", "primitive_target")
# Those with which MindSpore 1 repeats another attribute or an operand.
_REPEATS = ("DstT", "SrcT", "dst_type", "transpose_x1", "transpose_x2")


def read_model(path: Path, input_shapes: Mapping[str, Sequence[int]] | None) -> ModuleOp:
    files = ModelFiles(path)
    model = parse_skeleton(model_class()(), files.model, "MindIR")
    source = model.graph
    _check_header(model)
    primitives = {f"REF::{primitive.name}": primitive for primitive in model.primitives}
    nodes = [node for each in (source, *model.functions) for node in each.node]
    _check_references(model, nodes)
    require_supported(ROWS, ((_op(node, primitives), _name(node)) for node in nodes))

    graph = Graph(files, _inputs(source), input_shapes)
    names = {weight.name: _short_name(weight.name) for weight in source.parameter}
    for weight in source.parameter:
        name = names[weight.name]
        graph.define_weight(weight.name, name, partial(tensor_data, files, weight, name))
    steps = [(_op(node, primitives), node) for node in source.node]
    is_flat = model.ir_version.startswith("0.")  # As MindSpore 1 wrote it.
    require(
        not (is_flat and any(op.startswith("Assign") for op, _ in steps)),
        f"assignments in MindIR {model.ir_version} are not supported; export with MindSpore 2",
    )
    parameters = _state.Parameters(graph, names, steps)
    for op, node in steps:
        with place(f'{op} (node "{_name(node)}")'):
            operands = parameters.operands(op, node.input)
            _convert(graph, node, op, operands, primitives.get(node.op_type), is_flat)
    with place("the model's output"):
        outputs = tuple(parameters.value(info.name) for info in source.output)
        return graph.finish(list(_leaves(outputs)))


def _check_header(model: Any) -> None:
    require(bool(model.graph.output), "the file has no MindIR graph with outputs")
    require(
        model.little_endian or not model.HasField("little_endian"),
        "big-endian files are not supported",
    )


def _check_references(model: Any, nodes: Sequence[Any]) -> None:
    """A node refers to a primitive, or calls a function or the closure that another node gives."""
    known = {each.name for each in (*model.primitives, *model.functions)}
    known.update(key for node in nodes for key in node.output)
    known.update(info.name for function in model.functions for info in function.input)
    for node in nodes:
        target = node.op_type.removeprefix("REF::")
        require(
            target == node.op_type or target in known,
            f'the file is truncated or damaged: node "{_name(node)}" refers to "{target}", '
            "which it does not define",
        )


def _op(node: Any, primitives: Mapping[str, Any]) -> str:
    if node.op_type in primitives:
        return primitives[node.op_type].op_type
    return "function call" if node.op_type.startswith("REF::") else node.op_type


def _name(node: Any) -> str:
    """A node's scope, which is what MindSpore's own messages show."""
    return node.domain or node.name


def _short_name(name: str) -> str:
    """A parameter's name without that of its graph."""
    return name.split(":", 1)[-1]


def _inputs(source: Any) -> list[Input]:
    names = [_short_name(info.name) for info in source.input]
    inputs: list[Input] = []
    for index, (info, name) in enumerate(zip(source.input, names, strict=True)):
        with place(f'input "{name}"'):
            require(len(info.tensor) == 1, "only tensors are supported")
            name = name if names.count(name) == 1 else f"input{index}"
            inputs.append(Input(info.name, name, declared_type(info.tensor[0])))
    return inputs


def _convert(
    graph: Graph, source: Any, op: str, operands: Sequence[Value], primitive: Any, is_flat: bool
) -> None:
    require(len(source.output) == 1, f"a node must have one output, not {len(source.output)}")
    name = _name(source)
    read = flat_attribute_value if is_flat else attribute_value
    check, type_name = (check_flat_result, "") if is_flat else (check_result, "shape")
    own = [each for each in source.attribute if each.name != type_name]
    attributes = {
        each.name: read(graph.files, each, name)
        for each in (*(primitive.attribute if primitive else ()), *own)
        if each.name not in _BOOKKEEPING and not (is_flat and each.name in _REPEATS)
    }
    is_dumped = attributes.pop("dump", None) in ("true", True)
    result = Node(graph, name, operands, attributes).convert(ROWS[op])
    if is_dumped:
        _flag_dump(result, name)
    for each in source.attribute:
        if each.name == type_name:
            check(result, each)
    # Of a scope such as Default/norm1-LayerNorm/LayerNorm-op0, the cell's name says the most.
    cell, is_cell, _ = name.split("/")[-2:][0].partition("-")
    graph.define(source.output[0], result, cell if is_cell and cell[:1].isalpha() else op.lower())


def _flag_dump(result: Value, name: str) -> None:
    """Flags the ops that give the results of the node `name`, unless it only passes them on."""
    for value in result if isinstance(result, tuple) else (result,):
        if isinstance(value, OpResult) and source_name(value.op) == name:
            value.op.attributes[ms.DUMP] = UnitAttr()


def _leaves(value: Value) -> Iterator[SSAValue]:
    pending = [value]
    while pending:
        if isinstance(item := pending.pop(), tuple):
            pending += reversed(item)
        elif isinstance(item, SSAValue) and ms.is_tensor(item):
            yield item
        else:
            raise MsOptError("it must be a tensor, or a tuple of tensors")
