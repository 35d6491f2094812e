"""Printing a model as Python: one line for each op, which calls a copy of the op's `compute`."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from textwrap import indent

import numpy as np
from xdsl.dialects import scf, tensor
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import ms
from ...dialects.diagnostics import MsOptError, describe, source_name
from ...dialects.ms.builders import FIX_SHAPES
from ...dialects.ms.constants.weights import safetensors_dtype
from ...dialects.ms.core.builder import builder_at
from ...dialects.ms.core.regions import is_condition
from ...dialects.ms.core.types import BF16, F32, NARROW_FLOATS, element_type, show, with_none
from ...exporters.text.safetensors import Weight, WeightTable
from ...support.arrays import InputTable, check_inputs
from ...support.sources import capture
from ...transforms.decompose import Decompose
from ...transforms.inline import adopt_upstream_ops
from ...transforms.legalize.sizes import is_symbolic, settle_sizes, size_composites
from ...transforms.legalize.state import lift_state
from ...transforms.rewrite.driver import apply_patterns
from . import support
from .library import Library
from .sizes import SizeChecks, expression, variable

capture(check_inputs)
capture(support.load_weights)

_LITERAL_LIMIT = 8
"""The most elements of a constant that are written into the code."""

_DOCSTRING = '''"""A model, compiled by ms-opt.

`run(*arrays)` takes one array for each entry of `INPUTS`, and returns a tuple of new arrays.
"""'''

_RUN = """def run(*arrays):
    return forward(WEIGHTS, *check_inputs(INPUTS, arrays))"""

_RUN_WITH_STATE = """def run(*arrays):
    '''Calls take turns. `STATE` holds the parameters, and a call that fails leaves it alone.'''
    inputs = check_inputs(INPUTS, arrays)
    with STATE_LOCK:
        results = forward(WEIGHTS, *inputs, *STATE.values())
        STATE.update(zip(list(STATE), results[-len(STATE) :]))
    return results[: -len(STATE)]"""


def emit(module: ModuleOp) -> "Program":
    """The code and the weights of a module, which is not modified."""
    return emit_in_place(module.clone())


def emit_in_place(module: ModuleOp) -> "Program":
    """Consumes the module."""
    if is_symbolic(ms.entry_function(module)):
        adopt_upstream_ops(module)
        settle_sizes(module)
    size_composites(module)
    is_dynamic = is_symbolic(ms.entry_function(module))
    apply_patterns(module, [Decompose(), _DecomposeDynamic()])
    parameters = lift_state(module)
    if is_dynamic:
        settle_sizes(module)  # The new ops may have conditions of their own.
    return _Emitter(ms.entry_function(module)).emit(parameters)


class _DecomposeDynamic(RewritePattern):
    """Sizes that depend on the data are never known, so ops cannot wait for them."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.CompositeOp, rewriter: PatternRewriter, /) -> None:
        if op.DECOMPOSES_DYNAMIC:
            rewriter.replace(op, (), op.decompose(builder_at(op, rewriter)))


@dataclass
class Program:
    """A function `forward(weights, *inputs)`, and all that it needs.

    After the inputs it takes the parameters in `state`, and after the outputs it returns them.
    """

    library: Library
    dtypes: set[ms.DType]
    forward: str
    inputs: InputTable
    weights: Mapping[str, Weight]
    state: Mapping[str, str]
    """An expression for the initial value of each assigned parameter."""

    def source(self, *more: str) -> str:
        """A module that defines `forward`, which takes its inputs on trust."""
        imports = self.library.imports | {"import numpy as np", "from functools import partial"}
        if BF16 in self.dtypes:
            imports.add("import ml_dtypes")
        converters = "\n".join(
            f"{element_type(dtype)} = partial(np.asarray, dtype={_scalar_type(dtype)})"
            for dtype in sorted(self.dtypes, key=str)
        )
        head = "\n\n".join([_DOCSTRING, *_import_blocks(imports), converters])
        return "\n\n\n".join([head, *self.library.definitions, self.forward, *more]) + "\n"

    def standalone_source(self, stored: tuple[str, str] | None) -> str:
        """A module that also defines `run`, given the name and fingerprint of its weights file."""
        self.library.add(check_inputs)
        rows = (f"({name!a}, {shape}, {_literal(dtype)})," for name, shape, dtype in self.inputs)
        weights = "{}"
        if stored is not None:
            self.library.imports.add("from pathlib import Path")
            used = sorted({weight.data.dtype for weight in self.weights.values()}, key=str)
            dtypes = ", ".join(f"{safetensors_dtype(t)!r}: {_scalar_type(t)}" for t in used)
            arguments = (f"Path(__file__).resolve().with_name({stored[0]!r}),", f"{stored[1]!r},")
            load = self.library.add(support.load_weights)
            weights = _suite(f"{load}(", [*arguments, f"{{{dtypes}}},"]) + "\n)"
        tables = f"{_suite('INPUTS = [', rows)}\n]\nWEIGHTS = {weights}"
        if not self.state:
            return self.source(tables, _RUN)
        self.library.imports.add("import threading")
        entries = _suite("return {", (f"{key!a}: {text}," for key, text in self.state.items()))
        initial = _suite("def initial_state(weights):", [entries, "}"])
        tables += "\nSTATE = initial_state(WEIGHTS)\nSTATE_LOCK = threading.Lock()"
        return self.source(initial, tables, _RUN_WITH_STATE)


class _Emitter:
    def __init__(self, function: FuncOp) -> None:
        self.function, self.library, self.table = function, Library(), WeightTable()
        self.sizes = SizeChecks(function, self.library)
        self.library.imports.add("from math import inf, nan")
        self.dtypes: set[ms.DType] = set()
        self.variables: dict[SSAValue, str] = {}

    def emit(self, initial: Mapping[str, ms.ConstantOp]) -> Program:
        function = self.function
        if len(function.body.blocks) != 1:
            raise MsOptError(f"{describe(function)}: the NumPy back end cannot run branches")
        inputs = [
            (name, with_none(ms.dims_of(value)), ms.dtype_of(value))
            for name, value in zip(ms.input_names(function), function.args, strict=True)
        ]
        self.dtypes.update(dtype for _, _, dtype in inputs)
        self.variables.update((value, f"input{value.index}") for value in function.args)
        parameters = ", ".join(["weights", *self.variables.values()])
        head = f'@np.errstate(all="ignore")\ndef forward({parameters}):'
        forward = _suite(head, [*self.sizes.prologue(), *self.block(function.body.block)])
        state = {key: self.value(constant.result) for key, constant in initial.items()}
        given = inputs[: len(inputs) - len(state)]
        return Program(self.library, self.dtypes, forward, given, self.table.weights, state)

    def block(self, block: Block) -> Iterator[str]:
        last_user = {x: op for op in block.ops for inner in op.walk() for x in inner.operands}
        for op in block.ops:
            match op:
                case ms.ConstantOp():
                    continue  # It is written where it is used.
                case ReturnOp():
                    copies = (f'np.array({self.value(x)}, order="C"),' for x in op.operands)
                    yield _suite("return (", copies) + "\n)"
                    continue
                case ms.PrimitiveOp():
                    yield self.primitive(op)
                case ms.AssertOp():
                    yield self.assertion(op)
                case ms.CacheAppendOp():
                    yield self.assignment(names := self.declare(op.results), [op.cache])
                    rows = self.value(op.rows)
                    yield f"{names[0]}[len({names[0]}) - len({rows}) :] = {rows}"
                case ms.GuardOp():
                    yield from self.sizes.guard(op)
                case ms.BindSymbolOp():
                    yield self.assignment(self.declare(op.results), op.operands)
                    yield f"{variable(op.symbol)} = int({self.value(op.input)})"
                case ms.BindShapeOp():
                    yield self.assignment(self.declare(op.results), op.operands)
                    for axis, name in op.symbols.items():
                        yield f"{variable(name)} = {self.value(op.input)}.shape[{axis}]"
                case scf.IfOp():
                    yield self.branch(op)
                case scf.WhileOp():
                    yield self.loop(op)
                case scf.YieldOp() | scf.ConditionOp():
                    yield from self.leaving(op)
                case _ if is_condition(op) or isinstance(op, tensor.CastOp):
                    yield self.assignment(self.declare(op.results), op.operands)
                case ms.CompositeOp():
                    raise MsOptError(f"{describe(op)} cannot take symbolic sizes; {FIX_SHAPES}")
                case _:
                    raise MsOptError(f"{describe(op)}: the NumPy back end cannot run this op")
            if dead := self.dying(op, last_user):
                yield f"del {', '.join(dead)}"

    def dying(self, op: Operation, last_user: Mapping[SSAValue, Operation]) -> list[str]:
        """The variables that nothing needs after `op`."""
        used = (x for inner in op.walk() for x in inner.operands)
        return [
            self.variables[x]
            for x in dict.fromkeys((*used, *op.results))
            if x in self.variables and _block_of(x) is op.parent and last_user.get(x, op) is op
        ]

    def declare(self, values: Sequence[SSAValue]) -> list[str]:
        for value in values:
            self.variables[value] = f"v{len(self.variables)}"
        return [self.variables[value] for value in values]

    def assignment(self, names: Iterable[str], values: Iterable[SSAValue]) -> str:
        return f"{', '.join(names)} = {', '.join(map(self.value, values))}"

    def branch(self, op: scf.IfOp) -> str:
        self.declare(op.results)
        heads = f"if {self.value(op.cond)}:", "else:"
        return "\n".join(
            _suite(head, list(self.block(block)) or ["pass"])
            for head, region in zip(heads, op.regions, strict=True)
            for block in region.blocks
        )

    def loop(self, op: scf.WhileOp) -> str:
        """The results are the variables in which the test hands its values to the body."""
        before, after = op.before_region.block, op.after_region.block
        start = [self.assignment(self.declare(before.args), op.operands)] if op.operands else []
        self.variables.update(zip(op.results, self.declare(after.args), strict=True))
        return "\n".join([*start, _suite("while True:", [*self.block(before), *self.block(after)])])

    def leaving(self, op: scf.YieldOp | scf.ConditionOp) -> Iterator[str]:
        """The statements that end a region."""
        parent = op.parent_op()
        assert parent is not None
        if isinstance(op, scf.ConditionOp):
            targets, values = parent.results, op.args
        elif isinstance(parent, scf.WhileOp):
            targets, values = parent.before_region.block.args, op.operands
        else:
            targets, values = parent.results, op.operands
        if values:
            yield self.assignment((self.variables[x] for x in targets), values)
        if isinstance(op, scf.ConditionOp):
            yield _suite(f"if not {self.value(op.condition)}:", ["break"])

    def primitive(self, op: ms.PrimitiveOp) -> str:
        """The statement that does what `op.evaluate` does."""
        operands = [
            self.as_type(self.value(x), F32)
            if ms.dtype_of(x) in NARROW_FLOATS and not op.MOVES_DATA
            else self.value(x)
            for x in op.operands
        ]
        arguments = [f"[{', '.join(g)}]" if isinstance(g, list) else g for g in op.group(operands)]
        for name, value in op.attribute_values().items():
            text = expression(value) if name in op.symbolic_attributes() else _literal(value)
            arguments.append(f"{name}={text}")
        compute = getattr(op, "compute")  # noqa: B009 - its signature is each op's own.
        function = self.library.add(compute, op.name.replace(".", "_"))
        call = f"{function}({', '.join(map(str, arguments))})"

        names = self.declare(op.results)
        targets, comment = ", ".join(names), _comment(op)
        if len(names) == 1:
            lines = [f"{targets} = {self.as_type(call, ms.dtype_of(op.result))}  # {comment}"]
        else:
            typed = map(self.as_type, names, map(ms.dtype_of, op.results))
            lines = [f"{targets} = {call}  # {comment}", f"{targets} = {', '.join(typed)}"]
        if isinstance(op, ms.IndexingOp | ms.ScatterOp) or not all(map(ms.is_static, op.operands)):
            return _suite(f"with {self.library.add(support.indexing)}({describe(op)!a}):", lines)
        return "\n".join(lines)

    def assertion(self, op: ms.AssertOp) -> str:
        (name,) = self.declare(op.results)
        if op.misfit:
            condition, error = self.value(op.condition), self.sizes.error("SizeError")
            failure = f"raise {error}({f'{describe(op)}: {op.misfit}'!a})"
            return f"{name} = {condition}\n" + _suite(f"if not {name}.all():", [failure])
        function = self.library.add(support.asserted)
        return f"{name} = {function}({self.value(op.condition)}, {describe(op)!a})"

    def value(self, value: SSAValue) -> str:
        if not isinstance(op := value.owner, ms.ConstantOp):
            return self.variables[value]
        data = op.data
        self.dtypes.add(data.dtype)
        if isinstance(data, ms.Inline):
            array = data.array() if (element := data.element) is None else element
            # Only the weights file keeps the sign and the payload of a NaN.
            if 0 < array.size <= _LITERAL_LIMIT and not np.isnan(array).any():
                text = self.as_type(repr(array.tolist()), data.dtype)
                is_whole = array.shape == data.shape
                return text if is_whole else f"np.broadcast_to({text}, {data.shape})"
        return f"weights[{self.table.add(op)!a}]"

    def as_type(self, expression: str, dtype: ms.DType) -> str:
        self.dtypes.add(dtype)
        return f"{element_type(dtype)}({expression})"


def _block_of(value: SSAValue) -> Block | None:
    return value.owner if isinstance(value.owner, Block) else value.owner.parent


def _comment(op: Operation) -> str:
    shapes = ", ".join(show(ms.dims_of(result)) for result in op.results)
    return shapes if (name := source_name(op)) is None else f"{shapes} {name!a}"


def _scalar_type(dtype: ms.DType) -> str:
    return "ml_dtypes.bfloat16" if dtype == BF16 else f"np.{dtype.name}"


def _literal(attribute: ms.DType | str | float | Sequence[int]) -> str:
    return (
        f"np.dtype({_scalar_type(attribute)})"
        if isinstance(attribute, np.dtype)
        else ascii(attribute)
    )


def _suite(head: str, lines: Iterable[str]) -> str:
    return "\n".join([head, *(indent(line, "    ") for line in lines)])


def _import_blocks(imports: set[str]) -> list[str]:
    """The standard library's imports, and then the others."""
    ordered = sorted(imports, key=lambda line: (line.startswith("from"), line))
    standard = [line for line in ordered if line.split()[1] in sys.stdlib_module_names]
    return ["\n".join(standard), "\n".join(line for line in ordered if line not in standard)]
