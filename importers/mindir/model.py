"""Walks a MindIR graph, and hands each node to its converter."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import OpResult, SSAValue

from ...dialects import ms
from ...dialects.diagnostics import MsOptError, source_name
from ...dialects.ms.core.base import require
from ...support.places import place
from ..common.control_flow import AlwaysRaisesError
from ..common.files import ModelFiles
from ..common.graph import Graph, Input, Opaque, Value
from ..common.node import Node, require_supported
from ..common.plugins import WithPlugins
from ..common.protobuf import parse_skeleton
from . import (
    activations,
    arithmetic,
    calls,
    elementwise,
    gradients,
    images,
    indexing,
    layers,
    losses,
    movement,
    norms,
    reductions,
    resampling,
    scalars,
    search,
    state,
    structure,
    views,
)
from .calls import Calls, closure
from .functions import CALL, Function, Functions, Steps, node_name, short_name, target
from .schema import model_class
from .values import (
    attribute_value,
    check_flat_result,
    check_result,
    declared_type,
    flat_attribute_value,
    tensor_data,
)

OWN_CONVERTERS = {
    **activations.CONVERTERS,
    **arithmetic.CONVERTERS,
    **calls.CONVERTERS,
    **elementwise.CONVERTERS,
    **gradients.CONVERTERS,
    **images.CONVERTERS,
    **indexing.CONVERTERS,
    **layers.CONVERTERS,
    **losses.CONVERTERS,
    **movement.CONVERTERS,
    **norms.CONVERTERS,
    **reductions.CONVERTERS,
    **resampling.CONVERTERS,
    **scalars.CONVERTERS,
    **search.CONVERTERS,
    **state.CONVERTERS,
    **structure.CONVERTERS,
    **views.CONVERTERS,
}
CONVERTERS = WithPlugins("mindir", OWN_CONVERTERS)

# Attributes that any primitive may have, and that say nothing about its result.
_BOOKKEEPING = (
    "cust_aicpu",
    "input_names",
    "op_adaptation_processed",
    "output_names",
    "primitive_target",
)
# Those with which MindSpore 1 repeats another attribute or an operand.
_REPEATS = ("DstT", "SrcT", "dst_type", "transpose_x1", "transpose_x2")


def read_model(
    path: Path, input_shapes: Mapping[str, Sequence[int]] | None, keep: Sequence[str]
) -> ModuleOp:
    files = ModelFiles(path)
    model = _parse(files)
    source = model.graph
    _check_header(model)
    primitives = {f"REF::{primitive.name}": primitive for primitive in model.primitives}
    _check_references(model, [node for each in (source, *model.functions) for node in each.node])
    steps, *others = (
        [(_op(node, primitives), node) for node in each.node] for each in (source, *model.functions)
    )
    functions = Functions(
        (each.source.name, each) for each in map(Function, model.functions, others)
    )
    # Of a function that raises, nothing is imported.
    needed = [*steps, *(step for f in functions.values() if f.raised is None for step in f.steps)]
    require_supported(CONVERTERS, ((op, node_name(node)) for op, node in needed if op != CALL))

    graph = Graph(files, _inputs(source), input_shapes, keep)
    names = {weight.name: short_name(weight.name) for weight in source.parameter}
    for weight in source.parameter:
        name = names[weight.name]
        graph.define_weight(weight.name, name, partial(tensor_data, files, weight, name))
    require(
        not (_is_flat(model) and any(op.startswith("Assign") for op, _ in steps)),
        f"assignments in MindIR {model.ir_version} are not supported; export with MindSpore 2",
    )
    parameters = state.Parameters(graph, names, steps)
    try:
        _Walker(graph, model, primitives, parameters, functions).convert(steps, parameters.operands)
    except AlwaysRaisesError as error:
        raise MsOptError(f"{error}: the model raises this for all inputs of this shape") from None
    with place("the model's output"):
        outputs = tuple(parameters.value(info.name) for info in source.output)
        return graph.finish(list(_leaves(outputs)))


def declared_inputs(files: ModelFiles) -> list[Input]:
    return _inputs(_parse(files).graph)


def _parse(files: ModelFiles) -> Any:
    return parse_skeleton(model_class()(), files.model, "MindIR")


class _Walker:
    """Imports the nodes of the main graph, and of the functions that they call."""

    def __init__(
        self,
        graph: Graph,
        model: Any,
        primitives: Mapping[str, Any],
        parameters: state.Parameters,
        functions: Functions,
    ) -> None:
        self._graph, self._primitives, self._is_flat = graph, primitives, _is_flat(model)
        self._constants = {
            key: node
            for each in (model.graph, *model.functions)
            for node in each.node
            for key in node.output
            if node.op_type == "Constant"
        }
        """Those not imported yet. A function may use the constants of one that is never called."""
        convert = partial(self.convert, operands=parameters.operands_in_function)
        self._calls = Calls(graph, functions, convert)
        for name in functions:
            graph.define(name, closure(name))

    def convert(self, steps: Steps, operands: Callable[[str, Sequence[str]], list[Value]]) -> None:
        for op, node in steps:
            self._define_constants([*node.input, *node.output])
            where = (
                f'call of "{target(node)}"' if op == CALL else f'{op} (node "{node_name(node)}")'
            )
            with place(where):
                count = len(node.output)
                require(count == 1, f"a node must have one output, not {count}")
                if op == CALL:
                    self._call(node, operands(op, node.input))
                elif op != "Constant":
                    self._convert(op, node, operands(op, node.input))

    def _define_constants(self, keys: Sequence[str]) -> None:
        for key in keys:
            if (node := self._constants.pop(key, None)) is not None:
                with place(f'Constant (node "{node_name(node)}")'), self._graph.outermost():
                    self._convert("Constant", node, [])

    def _call(self, node: Any, arguments: Sequence[Value]) -> None:
        result = self._calls.call(self._graph.value(target(node)), arguments)
        for each in node.attribute:
            if each.name == "shape":
                check_result(result, each)
        self._graph.define(node.output[0], result, "call")

    def _convert(self, op: str, source: Any, operands: Sequence[Value]) -> None:
        graph, name, is_flat = self._graph, node_name(source), self._is_flat
        primitive = self._primitives.get(source.op_type)
        read = flat_attribute_value if is_flat else attribute_value
        check, type_name = (check_flat_result, "") if is_flat else (check_result, "shape")
        own = [each for each in source.attribute if each.name != type_name]
        attributes = {
            each.name: read(graph.files, each, name)
            for each in (*(primitive.attribute if primitive else ()), *own)
            if each.name not in _BOOKKEEPING and not (is_flat and each.name in _REPEATS)
        }
        is_dumped = attributes.pop("dump", None) in ("true", True)
        result = Node(graph, name, operands, attributes).convert(CONVERTERS[op])
        if is_dumped:
            _flag_dump(result, name)
        for each in source.attribute:
            if each.name == type_name:
                check(result, each)
        # Of a scope such as Default/norm1-LayerNorm/LayerNorm-op0, the cell's name says the most.
        cell, is_cell, _ = name.split("/")[-2:][0].partition("-")
        hint = cell if is_cell and cell[:1].isalpha() else op.lower()
        graph.define(source.output[0], result, hint)


def _is_flat(model: Any) -> bool:
    """Whether MindSpore 1 wrote it."""
    return model.ir_version.startswith("0.")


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
        require(
            target(node) == node.op_type or target(node) in known,
            f'the file is truncated or damaged: node "{node_name(node)}" refers to '
            f'"{target(node)}", which it does not define',
        )


def _op(node: Any, primitives: Mapping[str, Any]) -> str:
    if node.op_type in primitives:
        return primitives[node.op_type].op_type
    return CALL if node.op_type.startswith("REF::") else node.op_type


def _inputs(source: Any) -> list[Input]:
    names = [short_name(info.name) for info in source.input]
    inputs: list[Input] = []
    for index, (info, name) in enumerate(zip(source.input, names, strict=True)):
        with place(f'input "{name}"'):
            require(len(info.tensor) == 1, "only tensors are supported")
            name = name if names.count(name) == 1 else f"input{index}"
            inputs.append(Input(info.name, name, declared_type(info.tensor[0])))
    return inputs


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
            found = f", but has {item.description}" if isinstance(item, Opaque) else ""
            raise MsOptError(f"it must be a tensor, or a tuple of tensors{found}")
