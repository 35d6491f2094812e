"""Prints a planned `kernel` function as the tables of `csrc/runtime/program.h`, named `ms_main`.

`kernel.name` becomes a step `MS_NAME`, with its operands in order and its attributes by name.
Branches and loops become jumps.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from textwrap import fill

from xdsl.dialects import memref, scf
from xdsl.dialects.builtin import ModuleOp, i1
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Attribute, Operation, Region, SSAValue

from ...dialects import kernel, ms
from ...dialects.diagnostics import MsOptError, describe, source_name
from ...dialects.ms.core.function import declared_axes, output_names
from ...dialects.ms.core.regions import terminator
from ...dialects.ms.core.types import F32, element_type
from ...dialects.ms.sizes.calls import CallSizes
from ...dialects.ms.views.view import Run, merged
from .body import print_body
from .scalars import literal
from .sizes import SizeTable
from .strings import c_string


@dataclass(frozen=True)
class Program:
    """The C of one model, and what its `ms_frame` must hold."""

    source: str
    inputs: list[tuple[str, kernel.Layout]]
    outputs: list[tuple[str, kernel.Layout]]
    weights: list[kernel.ConstantOp]
    arena_bytes: int
    """Without the slots."""
    kernels: dict[int, kernel.KernelOp]
    """By the number of their step."""
    sizes: SizeTable | None
    """If any is symbolic. It has a row for each size of an input or an output."""
    axes: list[ms.Dims]
    """The sizes of each input, under the source model's names."""
    names: list[str]
    """The source model's name for each output."""

    def entries(self, shape: ms.Dims) -> list[int]:
        """The sizes of an input or an output, or with symbolic ones their rows."""
        return [_entry(self.sizes, size) for size in shape]


def print_program(module: ModuleOp) -> Program:
    function, buffers = ms.entry_function(module), dict[SSAValue, str]()
    inputs: list[tuple[str, kernel.Layout]] = []
    outputs: list[tuple[str, kernel.Layout]] = []
    described = zip(function.args, ms.input_names(function), function.arg_attrs or (), strict=True)
    for argument, name, attributes in described:
        if kernel.OUTPUT in attributes.data:
            buffers[argument] = f"MS_OUTPUT, {len(outputs)}"
            outputs.append((f"output{len(outputs)}", kernel.layout_of(argument)))
        else:
            buffers[argument] = f"MS_INPUT, {len(inputs)}"
            inputs.append((name, kernel.layout_of(argument)))
    shapes = [layout.shape for _, layout in inputs]
    call = CallSizes([name for name, _ in inputs], shapes, declared_axes(function, shapes))
    binders = [op for op in function.walk() if isinstance(op, kernel.BindSymbolOp)]
    sizes = SizeTable(call, binders) if call.sources or binders else None
    for _, layout in (*inputs, *outputs):
        for size in layout.shape:
            _entry(sizes, size)
    printer = _Printer(buffers, sizes)
    printer.print_region(function.body)
    return Program(
        printer.source(),
        inputs,
        outputs,
        printer.weights,
        printer.arena_bytes,
        printer.kernels,
        sizes,
        list(call.declared),
        output_names(function, len(outputs)),
    )


def place_of(op: Operation) -> str:
    """How an error names a kernel."""
    return describe(op) if (node := source_name(op)) is None else f'node "{node}"'


def _entry(sizes: SizeTable | None, size: ms.Dim) -> int:
    """How a layout gives a size: as it is, or in a program with symbolic ones by its row."""
    if sizes is not None:
        return sizes.row(size)
    if isinstance(size, ms.Symbolic):
        raise MsOptError(f"no axis of an input gives the size {size}, so it has no value")
    return size


@dataclass
class _Step:
    opcode: str
    operands: Sequence[str] = ()
    attrs: dict[str, str] = field(default_factory=dict[str, str])
    node: str | None = None
    place: str | None = None

    def text(self, number: int) -> str:
        fields = [f"MS_{self.opcode.upper()}", f"MS_OPERANDS({', '.join(self.operands)})"]
        if not self.operands:
            fields[1] = ".count = 0"
        if self.place is not None:
            fields.append(f".place = {c_string(self.place)}")
        if self.attrs:
            attrs = ", ".join(f".{name} = {value}" for name, value in self.attrs.items())
            fields.append(f".attrs.{self.opcode} = {{{attrs}}}")
        comment = "" if self.node is None else f"  /* {c_string(self.node)} */\n"
        return f"{comment}  [{number}] = {{{', '.join(fields)}}},\n"


class _Printer:
    def __init__(self, buffers: dict[SSAValue, str], sizes: SizeTable | None) -> None:
        self.buffers = buffers
        """Each whole buffer as its kind of memory and its index there."""
        self._sizes = sizes
        self.weights: list[kernel.ConstantOp] = []
        self.arena_bytes = 0
        self.kernels: dict[int, kernel.KernelOp] = {}
        self._weight_indices: dict[tuple[ms.TensorData, bool, Attribute], int] = {}
        self._temporaries: list[int] = []
        self._layouts: dict[str, int] = {}
        self._bodies: dict[str, str] = {}
        self._conditions: dict[SSAValue, str] = {}
        self._steps: list[_Step] = []

    def source(self) -> str:
        """C has no empty arrays, so each table has an entry more."""
        steps = [*self._steps, _Step("return")]
        offsets = ", ".join(map(str, [*self._temporaries, self.arena_bytes]))
        sizing = self._sizes and self._sizes.source(len(self._layouts), self.arena_bytes)
        tables = f"ms_steps, ms_layouts, ms_temporaries, {'&ms_sizes' if sizing else 'NULL'}"
        return "".join(
            [
                sizing or "",
                *(f"MS_BODY({name}) {text}\n" for text, name in self._bodies.items()),
                "/* The type, its bytes, the offset, and the size and stride of each axis. */\n",
                "static const ms_layout ms_layouts[] = {\n",
                *(f"  [{number}] = {text},\n" for text, number in self._layouts.items()),
                "  {0}};\n\n/* Where each starts in the arena, and then its size. */\n",
                f"static const size_t ms_temporaries[] = {{\n{_filled(offsets)}}};\n\n",
                "/* An operand is a kind of memory, a buffer of that kind, and a layout. */\n",
                "static const ms_step ms_steps[] = {\n",
                *(step.text(number) for number, step in enumerate(steps)),
                f"}};\n\nMS_API const ms_program ms_main = {{{tables}}};\n",
            ]
        )

    def print_region(self, region: Region) -> None:
        for block in region.blocks:
            for op in block.ops:
                self._print(op)

    def _print(self, op: Operation) -> None:
        match op:
            case kernel.AllocOp(offset=int(offset)):
                self.buffers[op.result] = f"MS_TEMPORARY, {len(self._temporaries)}"
                self._temporaries.append(offset)
                end = offset + _entry(None, kernel.layout_of(op.result).bytes)
                self.arena_bytes = max(self.arena_bytes, end)
            case kernel.AllocOp() if op.slot is not None and self._sizes:
                self.buffers[op.result] = f"MS_SLOT, {op.slot.value.data}"
                self._sizes.claims[op.slot.value.data, kernel.layout_of(op.result).bytes] = None
            case kernel.SizeOp() if self._sizes:
                self.buffers[op.result] = f"MS_SIZE, {self._sizes.row(op.value.data[0])}"
            case ms.GuardOp() if self._sizes:
                self._sizes.guards.append(op.guard)
            case kernel.BindSymbolOp() if self._sizes:
                row = {"formula": str(self._sizes.row(ms.symbol(op.symbol)))}
                node, place = source_name(op), f"{place_of(op)}: the size {op.symbol}"
                self._steps.append(
                    _Step("bind_symbol", [self._operand(op.input)], row, node, place)
                )
            case kernel.ConstantOp():
                key = op.data, op.packed is not None, op.result.type
                index = self._weight_indices.setdefault(key, len(self.weights))
                if index == len(self.weights):
                    self.weights.append(op)
                self.buffers[op.result] = f"MS_WEIGHT, {index}"
            case kernel.KernelOp():
                self.kernels[len(self._steps)] = op
                self._steps.append(self._call(op))
            case scf.IfOp() if not op.results:
                to_false = self._jump(unless=op.cond)
                self.print_region(op.true_region)
                to_end = self._jump()
                self._land(to_false)
                self.print_region(op.false_region)
                self._land(to_end)
            case scf.WhileOp() if not op.operands and not op.results:
                start = len(self._steps)
                self.print_region(op.before_region)
                to_end = self._jump(unless=terminator(op.before_region.block).operands[0])
                self.print_region(op.after_region)
                self._jump().attrs["to"] = str(start)
                self._land(to_end)
            case memref.LoadOp() if not op.indices and op.res.type == i1:
                self._conditions[op.res] = self._operand(op.memref)  # The next jump reads it.
            case kernel.ViewOp() | ReturnOp() | scf.YieldOp() | scf.ConditionOp():
                pass
            case _:
                raise MsOptError(f"{describe(op)} cannot be printed as C")

    def _jump(self, unless: SSAValue | None = None) -> _Step:
        if unless is None:
            self._steps.append(_Step("jump"))
        else:
            self._steps.append(_Step("jump_unless", [self._conditions[unless]]))
        return self._steps[-1]

    def _land(self, jump: _Step) -> None:
        jump.attrs["to"] = str(len(self._steps))

    def _call(self, op: kernel.KernelOp) -> _Step:
        is_flat = isinstance(op, kernel.LoopOp | kernel.CopyOp)
        operands: list[str] = []
        for group in op.group(self._operand(value, is_flat) for value in op.operands):
            operands += group if isinstance(group, list) else [group or "MS_NO_OPERAND"]
        # What is left out is 0 in C.
        attrs = {
            name: _attribute(x) for name, x in op.attribute_values().items() if not _is_zero(x)
        }
        if isinstance(op, kernel.LoopOp):
            body = self._bodies.setdefault(print_body(op.body.block), f"ms_body{len(self._bodies)}")
            attrs |= {"inputs": str(len(op.inputs)), "body": f"{body}_variants"}
        place = place_of(op) if op.CAN_FAIL or self._sizes else None
        if isinstance(op, kernel.AssertOp) and op.misfit:
            place, attrs = f"{place}: {op.misfit}", {"misfit": "1"}
        return _Step(op.name.removeprefix("kernel."), operands, attrs, source_name(op), place)

    def _operand(self, value: SSAValue, is_flat: bool = False) -> str:
        """A kernel that only counts elements in row-major order gets as few axes as will do."""
        layout = kernel.layout_of(value)
        runs = list(map(Run, layout.shape, layout.strides))
        runs = (merged(runs) or [Run(1, 1)]) if is_flat else runs
        entry = partial(_entry, self._sizes)
        axes = ", ".join(f"{{{entry(n)}, {entry(1 if n == 1 else step)}}}" for n, step in runs)
        head = f"MS_{_type_name(layout.dtype)}, {layout.dtype.itemsize}, {entry(layout.offset)}"
        text = f"{{{head}, {f'MS_AXES({axes})' if runs else '0, NULL'}}}"
        number = self._layouts.setdefault(text, len(self._layouts))
        return f"{{{self.buffers[kernel.root_of(value)]}, {number}}}"


_Attribute = bool | float | str | tuple[float, ...]


def _is_zero(value: _Attribute) -> bool:
    return value in ("none", "", ()) or (isinstance(value, int) and not value)


def _attribute(value: _Attribute) -> str:
    """A word names an enumerator of the library."""
    if isinstance(value, tuple):
        return f"{{{', '.join(map(_attribute, value))}}}"
    if isinstance(value, str):
        return f"MS_{value.upper()}"
    return literal(value, F32) if isinstance(value, float) else str(int(value))


@cache
def _type_name(dtype: ms.DType) -> str:
    return str(element_type(dtype)).upper()


def _filled(text: str) -> str:
    return fill(text, 100, initial_indent="  ", subsequent_indent="  ")
