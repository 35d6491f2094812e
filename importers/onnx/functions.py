"""The functions that an ONNX model defines for itself."""

from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy

import onnx

from ...dialects.ms.core.base import require
from .order import Schedule, graph_schedule, schedule, subgraphs

Functions = Mapping[tuple[str, str, str], onnx.FunctionProto]
"""By domain, name and overload."""


def local_functions(model: onnx.ModelProto) -> Functions:
    return {(each.domain, each.name, each.overload): each for each in model.functions}


def called(node: onnx.NodeProto, functions: Functions) -> onnx.FunctionProto | None:
    return functions.get((node.domain, node.op_type, node.overload))


def needed_nodes(graph: onnx.GraphProto, functions: Functions) -> Iterator[onnx.NodeProto]:
    """All those but calls, with those of subgraphs and called functions. Refuses recursion."""
    is_done: dict[int, bool] = {}

    def visit(needed: Schedule) -> Iterator[onnx.NodeProto]:
        for node in needed.nodes:
            for subgraph in subgraphs(node):
                yield from visit(graph_schedule(subgraph))
            if (function := called(node, functions)) is None:
                yield node
                continue
            if id(function) not in is_done:
                is_done[id(function)] = False
                yield from visit(schedule(function.node, function.output))
                is_done[id(function)] = True
            require(is_done[id(function)], f'the function "{function.name}" calls itself')

    return visit(graph_schedule(graph))


def body_for(
    function: onnx.FunctionProto, caller: onnx.NodeProto, prefix: str
) -> list[onnx.NodeProto]:
    """The function's nodes, with the caller's attributes filled in and `prefix` in their names."""
    given = {each.name: each for each in (*function.attribute_proto, *caller.attribute)}
    known = {*function.attribute, *(each.name for each in function.attribute_proto)}
    for name in given:
        require(name in known, f'the function has no attribute "{name}"')
    body = [deepcopy(node) for node in function.node]
    for node in list(_nested(body)):
        node.name = f"{prefix}/{node.name or next(iter(node.output), '')}"
        for index, attribute in reversed(list(enumerate(node.attribute))):
            name, reference = attribute.name, attribute.ref_attr_name
            if reference and reference in given:
                attribute.CopyFrom(given[reference])
                attribute.name = name
            elif reference:
                del node.attribute[index]
    return body


def _nested(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from _nested(attribute.g.node)
