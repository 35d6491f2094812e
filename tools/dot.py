"""`ms-opt -t dot`: the graph in Graphviz's language."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.target import Target

from ..dialects import ms
from ..dialects.diagnostics import source_name

_LONGEST_NAME = 60


@dataclass(frozen=True)
class DotTarget(Target):
    """Ops are boxes, and regions are frames around theirs."""

    name = "dot"

    constants: bool = False
    """Whether constants are drawn. Most are weights, which would hide the flow of the data."""

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        drawing = _Drawing(self.constants)
        lines = ['node [shape=box, style=rounded, fontname="sans-serif", fontsize=11];']
        lines += [
            'edge [fontname="sans-serif", fontsize=9];',
            *drawing.block(module.body.block, []),
        ]
        # An edge inside a frame would pull both of its ends in.
        output.write(
            "digraph {\n" + "".join(f"  {line}\n" for line in (*lines, *drawing.edges())) + "}\n"
        )


class _Drawing:
    def __init__(self, constants: bool) -> None:
        self._constants = constants
        self._numbers = count()
        self._nodes: dict[SSAValue, str] = {}
        self._reads: list[tuple[SSAValue, str]] = []

    def block(self, block: Block, names: list[str]) -> Iterator[str]:
        for argument in block.args:
            node = self._nodes[argument] = f"n{next(self._numbers)}"
            name = names[argument.index] if names else argument.name_hint or "argument"
            yield f"{node} [shape=ellipse, label={_label(name)}];"
        for op in block.ops:
            if self._constants or not isinstance(op, ms.ConstantOp):
                yield from self._op(op)

    def edges(self) -> Iterator[str]:
        for value, reader in dict.fromkeys(self._reads):
            if value in self._nodes:
                shape = str(value.type).removeprefix("tensor<").removesuffix(">")
                text = shape if ms.is_tensor(value) else str(value.type)
                yield f"{self._nodes[value]} -> {reader} [label={_label(text)}];"

    def _op(self, op: Operation) -> Iterator[str]:
        node = f"n{next(self._numbers)}"
        title = f"@{op.sym_name.data}" if isinstance(op, FuncOp) else op.name
        if op.regions:
            yield f"subgraph cluster_{node} {{ label={_label(title)};"
            for block in (block for region in op.regions for block in region.blocks):
                is_entry = block is op.regions[0].first_block
                names = ms.input_names(op) if isinstance(op, FuncOp) and is_entry else []
                yield from (f"  {line}" for line in self.block(block, names))
        if not isinstance(op, FuncOp):
            name = source_name(op) or (op.results[0].name_hint if op.results else None)
            yield f"{node} [label={_label(title, *filter(None, [name]))}];"
            self._nodes.update(dict.fromkeys(op.results, node))
            self._reads += ((value, node) for value in op.operands)
        if op.regions:
            yield "}"


def _label(*lines: str) -> str:
    """A quoted string in which no character of a model's names means anything to Graphviz."""
    escapes = {ord("\\"): "\\\\", ord('"'): '\\"', ord("&"): "&amp;"}
    shown = (
        "".join(c if c.isprintable() else "\ufffd" for c in _shortened(line)).translate(escapes)
        for line in lines
    )
    return '"' + "\\n".join(shown) + '"'


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else "…" + name[1 - _LONGEST_NAME :]
