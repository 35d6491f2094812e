"""The function that an importer builds, and the source model's names for its values."""

import re
from collections import ChainMap
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

from xdsl.builder import Builder
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.transforms.dead_code_elimination import is_trivially_dead

from ...dialects import ms
from ...dialects.diagnostics import MsOptError, named_location
from ...dialects.ms.constants.evaluation import evaluate
from ...dialects.ms.core.base import require
from ...dialects.ms.core.function import name_outputs, set_input_axes
from ...dialects.ms.core.types import element_type, may_equal, show
from ...support.limits import MAX_CALL_DEPTH
from ...support.places import place
from .files import ModelFiles
from .shapes import resolve_input_shapes, with_dims

_HINT_LENGTH = 40


@dataclass(frozen=True)
class Opaque:
    """A value that may be passed around, but not computed with."""

    description: str


Value: TypeAlias = "SSAValue | ms.TensorData | float | str | tuple[Value, ...] | Opaque | None"
"""What a name, an operand or an attribute of the source model stands for."""


@dataclass(frozen=True)
class Declared:
    """A tensor type that a file records. A shape of None is an unknown rank."""

    shape: ms.Shape | None
    dtype: ms.DType

    @staticmethod
    def of(value: SSAValue) -> "Declared":
        return Declared(ms.shape_of(value), ms.dtype_of(value))

    def fits(self, value: SSAValue) -> bool:
        has_shape = self.shape is None or may_equal(self.shape, ms.shape_of(value))
        return has_shape and self.dtype == ms.dtype_of(value)

    def check(self, value: SSAValue) -> None:
        """Refuses a value of another type, which would mean that a node was misunderstood."""
        if not self.fits(value):
            raise MsOptError(f"the result is {Declared.of(value)}, but the file records {self}")

    def __str__(self) -> str:
        return f"{element_type(self.dtype)}{'' if self.shape is None else show(self.shape)}"


@dataclass(frozen=True)
class Input:
    key: str
    """What the model's nodes call it."""
    name: str
    """What its users call it."""
    type: Declared
    axes: ms.Dims | None = None
    """Its shape with the model's names for dynamic sizes, if the format has such."""


def input_sizes(
    inputs: Sequence[Input],
    input_shapes: Mapping[str, Sequence[int]] | None,
    dims: Mapping[str, int],
) -> list[ms.Shape]:
    """The shapes of the inputs, as far as the file and the user fix them."""
    names = [each.name for each in inputs]
    shapes = resolve_input_shapes(names, [each.type.shape for each in inputs], input_shapes)
    return with_dims(names, axes_of(inputs, shapes), shapes, dims)


def axes_of(inputs: Sequence[Input], shapes: Sequence[ms.Shape]) -> list[ms.Dims]:
    return [x.axes or x.type.shape or shape for x, shape in zip(inputs, shapes, strict=True)]


@dataclass
class _Weight:
    name: str
    load: Callable[[], ms.TensorData]
    position: int | None
    """Among the model's inputs, if a call may override it."""
    placed: SSAValue | None = None


NOTHING_TO_KEEP = "no tensor or node that the model always computes has that name"


class Graph:
    """The state of one import, whatever the format."""

    def __init__(
        self,
        files: ModelFiles,
        inputs: Sequence[Input],
        input_shapes: Mapping[str, Sequence[int]] | None,
        keep: Sequence[str] = (),
    ) -> None:
        self.files, self._keep = files, keep
        self._named: dict[str, Value] = {}
        self._names = [each.name for each in inputs]
        self._axes = [each.axes or () for each in inputs]
        self._values: ChainMap[str, Value | _Weight] = ChainMap()
        self._arrays: dict[SSAValue, ms.Array] = {}
        self._fixed: list[ms.OptionalInputOp] = []
        self._block = self._current = Block()
        shapes = resolve_input_shapes(self._names, [i.type.shape for i in inputs], input_shapes)
        for index, (each, shape) in enumerate(zip(inputs, shapes, strict=True)):
            argument = self._block.insert_arg(ms.tensor(shape, each.type.dtype), index)
            self.define(each.key, argument, each.name)

    def builder(self, name: str) -> ms.GraphBuilder:
        """Appends ops that come from the node `name`."""
        return ms.GraphBuilder(Builder(InsertPoint.at_end(self._current)), named_location(name))

    def append(self, block: Block) -> None:
        """Appends the ops of a block that is not needed after all."""
        for op in list(block.ops):
            self._current.add_op(block.detach_op(op))

    @contextmanager
    def inside(self, block: Block) -> Generator[None]:
        """Has new builders append to `block`. The op that will hold it must be appended later."""
        outer, self._current = self._current, block
        try:
            yield
        finally:
            self._current = outer

    @contextmanager
    def scope(self) -> Generator[None]:
        """Keys that are defined in here hide those from before, and are forgotten at the end."""
        depth = len(self._values.maps)
        require(depth <= MAX_CALL_DEPTH, f"calls nest more than {MAX_CALL_DEPTH} deep")
        outer, self._values = self._values, self._values.new_child()
        try:
            yield
        finally:
            self._values = outer

    @contextmanager
    def outermost(self) -> Generator[None]:
        """What is built and defined in here can be used anywhere from now on."""
        inner, self._values = self._values, ChainMap(self._values.maps[-1])
        try:
            with self.inside(self._block):
                yield
        finally:
            self._values = inner

    def define(self, key: str, value: Value, hint: str = "") -> None:
        self._require_new(key)
        self._values[key] = value
        self.name(key, value)
        for each in value if isinstance(value, tuple) else (value,):
            if isinstance(each, SSAValue) and each.name_hint is None:
                each.name_hint = _name_hint(hint)

    def name(self, name: str, value: Value) -> None:
        """Notes a name of a tensor or a node. What a branch or a loop computes cannot be kept."""
        if self._current is self._block and name in self._keep:
            self._named[name] = value

    def define_weight(
        self, key: str, name: str, load: Callable[[], ms.TensorData], position: int | None = None
    ) -> None:
        """Declares a constant, which is loaded and placed at its first use.

        With a `position` it is the default of an optional input.
        """
        self._require_new(key)
        self._values[key] = _Weight(name, load, position)

    def value(self, key: str) -> Value:
        require(key in self._values, f'"{key}" is not defined before its use')
        if not isinstance(value := self._values[key], _Weight):
            return value
        if value.placed is None:
            with place(f'weight "{value.name}"'), self.outermost():
                b = self.builder(value.name)
                value.placed = b(ms.ConstantOp(value.load()))
                if value.position is not None:
                    value.placed = b(ms.OptionalInputOp(value.placed, value.name, value.position))
            value.placed.name_hint = _name_hint(value.name)
        return value.placed

    def evaluate(self, value: SSAValue, *, fixes_defaults: bool = False) -> ms.Array | None:
        """The elements of `value`, unless they depend on the model's inputs.

        With `fixes_defaults`, the optional inputs that stand in the way become constants.
        """
        arrays = ChainMap[SSAValue, ms.Array]({}, self._arrays)
        optional: list[ms.OptionalInputOp] = []

        def default(x: SSAValue) -> ms.Array | None:
            if not (fixes_defaults and isinstance(op := x.owner, ms.OptionalInputOp)):
                return None
            optional.append(op)
            return self.evaluate(op.default)

        if (array := evaluate(value, default, arrays, self.files.used)) is not None:
            self._fixed += optional
            self._arrays.update(arrays.maps[0])
        return array

    def finish(self, outputs: Sequence[SSAValue], names: Sequence[str] = ()) -> ModuleOp:
        """The module, without what the outputs do not need. `names` are theirs."""
        block, kept = self._block, list(self._kept())
        block.add_op(end := ReturnOp(*outputs, *(x for _, x in kept)))
        for op in self._fixed:
            op.result.replace_all_uses_with(op.default)
        _erase_unused(block)
        function = FuncOp("main", (block.arg_types, end.operand_types), Region(block))
        ms.set_input_names(function, self._names)
        set_input_axes(function, self._axes)
        name_outputs(
            function, dict(enumerate(names)) | dict(enumerate((x for x, _ in kept), len(outputs)))
        )
        module = ModuleOp([function])
        ms.set_weights_files(module, self.files.used)
        return module

    def _kept(self) -> Iterator[tuple[str, SSAValue]]:
        for name in self._keep:
            value = self._named.get(name)
            items = value if isinstance(value, tuple) else (value,)
            tensors = [x for x in items if isinstance(x, SSAValue) and ms.is_tensor(x)]
            require(bool(tensors), f'cannot keep "{name}": {NOTHING_TO_KEEP}')
            yield from ((name, x) for x in tensors)

    def _require_new(self, key: str) -> None:
        require(key not in self._values.maps[0], f'"{key}" is defined twice')


def _erase_unused(block: Block) -> None:
    for op in list(reversed(block.ops)):
        if is_trivially_dead(op):
            block.erase_op(op)
            continue
        for region in op.regions:
            _erase_unused(region.block)


def _name_hint(name: str) -> str | None:
    """The end of `name`, as far as it makes a short SSA name."""
    hint = re.sub(r"[^A-Za-z0-9.]+", "_", name)
    if len(hint) > _HINT_LENGTH:
        hint = re.sub(r"^[^._]*[._]", "", hint[-_HINT_LENGTH:])
    # The printer tells equal names apart by such a suffix, so none may be there already.
    hint = re.sub(r"(_\d+)+$", "", hint.strip("._"))
    return f"v{hint}" if hint[:1].isdigit() else hint or None
