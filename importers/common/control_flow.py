"""Building `scf.if` and `scf.while` from functions that import their parts, whatever the format.

Values may be nested tuples. Only the leaves that differ between paths become results.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeGuard

import numpy as np
from xdsl.dialects import scf
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.utils.exceptions import DiagnosticException

from ...dialects import ms
from ...dialects.diagnostics import MsOptError
from ...dialects.ms.builders.tracing import reads_shapes
from ...dialects.ms.core.base import require
from ...dialects.ms.core.regions import as_condition, common_type, widened
from ...dialects.ms.core.types import BOOL, F32, I64
from ...support.limits import MAX_RANK, endless
from .graph import Graph, Opaque, Value
from .shapes import FIX_SHAPES


@dataclass(frozen=True)
class Bundle(Opaque):
    """An opaque value that holds others, as a closure holds its arguments."""

    items: tuple[Value, ...]


UNUSED = Opaque("a value that this path does not give")
"""Stands on one side of a branch for whatever the other gives, where nothing will read it."""


OTHER_RANK = "these sizes take a branch of another rank; import the model with --input-shape"


class AlwaysRaisesError(Exception):
    """The path that is being imported ends in an exception of the model's."""


def branch(
    graph: Graph,
    name: str,
    condition: Value,
    on_true: Callable[[], Value],
    on_false: Callable[[], Value],
    align: Callable[[Value, Value], tuple[Value, Value]] = lambda x, y: (x, y),
) -> Value:
    """What the node `name` gives. If one side raises, that is an assertion and then the other.

    `align` may bring the values of the two sides into one structure.
    """
    b = graph.builder(name)
    flag = as_flag(b, condition)
    if (known := _decided(graph, flag)) is not None:
        return on_true() if known else on_false()
    if (first := _path(graph, on_true)) is None:
        b(ms.AssertOp(b(ms.LogicalNotOp(flag))))
        return on_false()
    if (second := _path(graph, on_false)) is None:
        b(ms.AssertOp(flag))
        graph.append(first[0])
        return first[1]

    blocks, values = (first[0], second[0]), align(first[1], second[1])
    values = _filled(b, *values, blocks[1]), _filled(b, values[1], values[0], blocks[0])
    left, right = _paired(*values, "the branches")
    ranks = [[ms.rank_of(x) for x in side if _is_tensor(x)] for side in (left, right)]
    if len(ranks[0]) == len(ranks[1]) and ranks[0] != ranks[1] and reads_shapes(flag):
        # No type holds both. This is how exporters squeeze an axis, which mostly does have size 1.
        squeezes = ranks[0] < ranks[1]
        b(ms.AssertOp(flag if squeezes else b(ms.LogicalNotOp(flag)), OTHER_RANK))
        graph.append(blocks[not squeezes])
        blocks[squeezes].drop_all_references()
        return values[not squeezes]
    types = {
        index: common_type(_type(x), _type(y))
        for index, (x, y) in enumerate(zip(left, right, strict=True))
        if not _is_same(x, y)
    }
    for block, leaves in zip(blocks, (left, right), strict=True):
        with graph.inside(block):
            end = graph.builder(name)
            end.results(scf.YieldOp(*_tensors(end, leaves, types)))
    op = scf.IfOp(as_condition(b, flag), [*types.values()], Region(blocks[0]), Region(blocks[1]))
    return _with(values[0], zip(types, b.results(op), strict=True))


def loop(
    graph: Graph,
    name: str,
    initial: Value,
    test: Callable[[Value], tuple[Value, Value]],
    body: Callable[[Value], Value],
) -> Value:
    """`test` gives a condition and a value: the argument of `body`, or in the end the result.

    At first nothing is carried, so that weights and attributes stay constants. The loop is imported
    again for as long as that shows a leaf, or a size, which the body changes.
    """
    start, types = list(_leaves(initial)), dict[int, Attribute]()
    for _ in range(1 + len(start) * (1 + MAX_RANK)):
        before = Block(arg_types=types.values())
        with graph.inside(before):
            condition, passed = test(_with(initial, zip(types, before.args, strict=True)))
            b = graph.builder(name)
            inner = _defined_in(before, passed)
            forwarded = list(dict.fromkeys(inner.values()))
            b.results(scf.ConditionOp(as_condition(b, as_flag(b, condition)), *forwarded))
        places = {index: forwarded.index(x) for index, x in inner.items()}
        after = Block(arg_types=[x.type for x in forwarded])
        with graph.inside(after):
            following = body(_with(passed, ((i, after.args[at]) for i, at in places.items())))
        _, leaves = _paired(initial, following, "two iterations")
        needed = {
            index: common_type(types.get(index, _type(x)), _type(y))
            for index, (x, y) in enumerate(zip(start, leaves, strict=True))
            if index in types or not _is_same(x, y)
        }
        if needed == types:
            break
        types = needed
        before.drop_all_references()
        after.drop_all_references()
    else:
        raise endless("the types of this loop")

    with graph.inside(after):
        b = graph.builder(name)
        b.results(scf.YieldOp(*_tensors(b, leaves, types)))
    b = graph.builder(name)
    op = scf.WhileOp(_tensors(b, start, types), after.arg_types, Region(before), Region(after))
    results = b.results(op)
    return _with(passed, ((index, results[at]) for index, at in places.items()))


def as_flag(b: ms.GraphBuilder, condition: Value) -> SSAValue:
    """A `tensor<i1>` that says whether a number, or the one element of a tensor, is not zero."""
    x = _tensor(b, condition)
    require(ms.size_of(x) in (1, ms.DYNAMIC), f"a condition must have one element, not {x.type}")
    return b.cast(b.reshape(x, ()), BOOL)


def _decided(graph: Graph, flag: SSAValue) -> bool | None:
    try:
        array = graph.evaluate(flag)
    except DiagnosticException:
        return None  # What cannot be computed now is left to the run.
    return None if array is None else bool(array)


def _path(graph: Graph, build: Callable[[], Value]) -> tuple[Block, Value] | None:
    """A new block and the value that it computes, unless that raises."""
    block = Block()
    try:
        with graph.inside(block):
            return block, build()
    except AlwaysRaisesError:
        block.drop_all_references()
        return None


def _filled(b: ms.GraphBuilder, value: Value, other: Value, block: Block) -> Value:
    """`value` with parts of `other` for its unused ones, but zeros for what `block` computes."""
    if value is UNUSED:
        inner = _defined_in(block, other)
        for x in inner.values():
            require(ms.is_static(x), f"a loop with several exits passes on {x.type}; {FIX_SHAPES}")
        zeros = ((i, b.splat(0, ms.shape_of(x), ms.dtype_of(x))) for i, x in inner.items())
        return _with(other, zeros)
    if isinstance(value, Bundle) and isinstance(other, Bundle):
        if value.description != other.description or len(value.items) != len(other.items):
            return value
        pairs = zip(value.items, other.items, strict=True)
        return replace(value, items=tuple(_filled(b, x, y, block) for x, y in pairs))
    return value


def _defined_in(block: Block, value: Value) -> dict[int, SSAValue]:
    """The leaves that cannot be used outside of `block`, by position."""
    leaves = enumerate(_leaves(value))
    return {i: x for i, x in leaves if isinstance(x, SSAValue) and block.is_ancestor(x.owner)}


def _leaves(value: Value) -> Iterator[Value]:
    if isinstance(value, tuple | Bundle):
        for item in value.items if isinstance(value, Bundle) else value:
            yield from _leaves(item)
    else:
        yield value


def _with(value: Value, changes: Iterable[tuple[int, Value]]) -> Value:
    """`value` with other leaves at these positions."""
    changed = dict(changes)
    leaves = (changed.get(index, leaf) for index, leaf in enumerate(_leaves(value)))

    def rebuilt(part: Value) -> Value:
        if isinstance(part, Bundle):
            return replace(part, items=tuple(map(rebuilt, part.items)))
        return tuple(map(rebuilt, part)) if isinstance(part, tuple) else next(leaves)

    return rebuilt(value)


def _outline(value: Value) -> str:
    if isinstance(value, Bundle):
        return f"{value.description} with {_outline(value.items)}"
    return f"({', '.join(map(_outline, value))})" if isinstance(value, tuple) else "a value"


def _paired(first: Value, second: Value, paths: str) -> tuple[list[Value], list[Value]]:
    outlines = _outline(first), _outline(second)
    require(outlines[0] == outlines[1], f"{paths} give {' and '.join(outlines)}")
    return list(_leaves(first)), list(_leaves(second))


def _is_tensor(value: Value) -> TypeGuard[SSAValue]:
    return isinstance(value, SSAValue) and ms.is_tensor(value)


def _is_same(x: Value, y: Value) -> bool:
    """Nothing computes with an opaque leaf, so any will do for another."""
    return type(x) is type(y) and (isinstance(x, Opaque) or x == y)


def _number(value: Value) -> ms.Array:
    if not isinstance(value, int | float):
        raise MsOptError("only tensors and numbers can depend on the path that a run takes")
    return np.array(value, {bool: BOOL, int: I64, float: F32}[type(value)])


def _type(value: Value) -> Attribute:
    return value.type if isinstance(value, SSAValue) else ms.tensor((), _number(value).dtype)


def _tensor(b: ms.GraphBuilder, value: Value) -> SSAValue:
    return value if isinstance(value, SSAValue) else b.constant(_number(value))


def _tensors(
    b: ms.GraphBuilder, leaves: Sequence[Value], types: Mapping[int, Attribute]
) -> list[SSAValue]:
    return [widened(b, _tensor(b, leaves[index]), to) for index, to in types.items()]
