"""Which nodes of a graph its outputs need, and an order in which they can be imported."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import onnx

from ...dialects.ms.core.base import require


class Schedule(NamedTuple):
    nodes: list[onnx.NodeProto]
    """Each comes after those that it reads, and otherwise as in the file."""
    read: set[str]
    """The values that are needed, from inside the graph or from around it."""


def schedule(nodes: Sequence[onnx.NodeProto], outputs: Iterable[str]) -> Schedule:
    makers: dict[str, int] = {}
    for index, node in enumerate(nodes):
        for key in filter(None, node.output):
            require(key not in makers, f'"{key}" is defined twice')
            makers[key] = index

    read, sources = set(outputs), dict[int, list[int]]()
    pending = [makers[key] for key in read if key in makers]
    while pending:
        if (index := pending.pop()) not in sources:
            read.update(keys := list(_reads(nodes[index])))
            sources[index] = [makers[key] for key in keys if key in makers]
            pending += sources[index]
    return Schedule([nodes[index] for index in _sorted(sources, nodes)], read)


def graph_schedule(graph: onnx.GraphProto) -> Schedule:
    return schedule(graph.node, (info.name for info in graph.output))


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    return (attribute.g for attribute in node.attribute if attribute.HasField("g"))


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    """Its operands, and what its subgraphs take from around them."""
    yield from filter(None, node.input)
    for graph in subgraphs(node):
        own = {each.name for each in (*graph.input, *graph.initializer)}
        yield from graph_schedule(graph).read.difference(own, *(x.output for x in graph.node))


def _sorted(sources: dict[int, list[int]], nodes: Sequence[onnx.NodeProto]) -> Iterator[int]:
    """Depth first, since `graphlib` would not keep an order that is already right."""
    is_done: dict[int, bool] = {}
    path = [(-1, iter(sorted(sources)))]
    while path:
        index, rest = path[-1]
        if (source := next(rest, None)) is None:
            is_done[path.pop()[0]] = True
            yield from (index,) if path else ()
        elif source not in is_done:
            is_done[source] = False
            path.append((source, iter(sorted(sources[source]))))
        else:
            key = next(filter(None, nodes[source].output))
            require(is_done[source], f'"{key}" is computed from itself')
