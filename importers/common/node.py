"""One node of a source model as a converter sees it, and the tables of converters."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
from xdsl.ir import SSAValue
from xdsl.utils.exceptions import VerifyException

from ...dialects import ms
from ...dialects.diagnostics import MsOptError
from ...dialects.ms import builders
from ...dialects.ms.builders.tracing import reads_shapes, traced, unknown_in
from ...dialects.ms.constants.data import INLINE_LIMIT
from ...dialects.ms.core.base import require
from .graph import Graph, Opaque, Value

T = TypeVar("T")


@dataclass
class Node:
    """Notes which operands and attributes are read, so that the others can be refused.

    From version to version, formats turn an attribute into a constant operand. So an attribute
    is asked for by name and position, as in `node.integer("axis", at=1)`, and comes from
    whichever the file has. One without a default is required.
    """

    graph: Graph
    name: str
    operands: Sequence[Value]
    """None is an operand that is left out."""
    attributes: Mapping[str, Value]
    version: int = 0
    """The version of the operator set, in a format that has them."""
    result_count: int = 1
    _read: set[int | str] = field(default_factory=set[int | str], init=False)

    @property
    def b(self) -> ms.GraphBuilder:
        return self.graph.builder(self.name)

    def convert(self, converter: "Converter") -> Value:
        """What `converter` makes of this node, provided that it has read all of it."""
        try:
            with np.errstate(all="ignore"):  # Constants overflow as quietly as they would in a run.
                result = converter(self)
        except (VerifyException, MsOptError) as error:
            if not _is_dynamic(tuple(self.operands)):
                kind = type(error) if isinstance(error, MsOptError) else MsOptError
                raise kind(str(error)) from None
            # With all sizes known, the converter may yet succeed.
            shows_a_dynamic_size = "?" in str(error) and builders.FIX_SHAPES not in str(error)
            advice = f"; {builders.FIX_SHAPES}" if shows_a_dynamic_size else ""
            raise builders.UnknownSizeError(f"{error}{advice}") from None
        unread = [f"operand {i}" for i in range(len(self.operands)) if self._is_unread(i)]
        unread += [f'attribute "{name}"' for name in self.attributes if name not in self._read]
        require(not unread, f"{', '.join(unread)} {'are' if unread[1:] else 'is'} not supported")
        self.graph.name(self.name, result)
        return result

    def ignore(self, *keys: int | str) -> None:
        """Accepts operands or attributes that have no bearing on the result."""
        self._read.update(keys)

    def operand(self, index: int) -> Value:
        self._read.add(index)
        return self.operands[index] if index < len(self.operands) else None

    def tensor(self, index: int) -> SSAValue:
        return self.as_tensor(self.operand(index), f"operand {index}")

    def optional_tensor(self, index: int) -> SSAValue | None:
        return None if self.operand(index) is None else self.tensor(index)

    def tensors(self) -> list[SSAValue]:
        """The operands, or the items of the tuple that comes first. There is at least one."""
        if isinstance(items := self.operand(0), tuple):
            require(bool(items), "operand 0 is an empty tuple")
            return [self.as_tensor(item, "each item of operand 0") for item in items]
        return [self.tensor(index) for index in range(max(len(self.operands), 1))]

    def as_tensor(self, value: Value, what: str) -> SSAValue:
        if isinstance(value, ms.TensorData):
            return self.b(ms.ConstantOp(value))
        if not isinstance(value, SSAValue):
            raise _mismatch(what, "a tensor", value)
        return value

    def attribute(self, name: str, at: int | None = None) -> Value:
        """An attribute as it is in the file, or None."""
        if at is not None and (value := self.operand(at)) is not None:
            return value
        self._read.add(name)
        return self.attributes.get(name)

    setting = attribute

    def has(self, name: str, at: int | None = None) -> bool:
        return self.attribute(name, at) is not None

    def integer(self, name: str, default: int | None = None, *, at: int | None = None) -> int:
        return int(self._scalar(name, at, default, "iu", "an integer"))

    def number(self, name: str, default: float | None = None, *, at: int | None = None) -> float:
        return self._scalar(name, at, default, "biuf", "a number")

    def flag(self, name: str, default: bool = False, *, at: int | None = None) -> bool:
        return bool(self._scalar(name, at, default, "biu", "true or false"))

    def integers(
        self, name: str, default: Iterable[int] | None = None, *, at: int | None = None
    ) -> list[int]:
        """A list, for which a lone integer may stand."""
        if default is not None and not self.has(name, at):
            return list(default)
        return self.elements(name, at, "iu", "a list of integers").tolist()

    def sizes(self, name: str, *, at: int | None = None) -> list[ms.Size]:
        """A list of integers, any of which may be known only once the model's inputs are."""
        value = self.attribute(name, at)
        sizes: list[ms.Size] = []
        for item in value if isinstance(value, tuple) else (value,):
            if isinstance(item, SSAValue) and not self.is_known(item):
                if ms.dtype_of(item).kind not in "iu" or ms.size_of(item) > INLINE_LIMIT:
                    raise _mismatch(name, "a short list of integers", value)
                sizes += builders.sizes_in(self.b, item)
            else:
                sizes += self._elements(name, item, "iu", "a list of integers").tolist()
        return sizes

    def is_known(self, value: SSAValue) -> bool:
        """Whether a tensor can be read as an attribute."""
        return self._evaluate(value) is not None

    def expect(self, name: str, only: int, *, at: int | None = None) -> None:
        """Accepts an attribute that is left out or has the one value that the converter handles."""
        found = self.number(name, only, at=at)
        require(found == only, f"{name} must be {only}, but is {found}")

    def choice(
        self,
        name: str,
        options: Mapping[int | str, T],
        default: int | str | None = None,
        *,
        at: int | None = None,
    ) -> T:
        """What `options` has for the attribute."""
        key = self.attribute(name, at) if self.has(name, at) else default
        if not isinstance(key, int | str) or key not in options:
            raise _mismatch(name, " or ".join(map(repr, options)), key)
        return options[key]

    def _scalar(
        self, name: str, at: int | None, default: float | None, kinds: str, expected: str
    ) -> float:
        if default is not None and not self.has(name, at):
            return default
        elements = self.elements(name, at, kinds, expected)
        require(elements.size == 1, f"{name} must be {expected}, but has {elements.size} elements")
        return elements.item()

    def elements(self, name: str, at: int | None, kinds: str, expected: str) -> ms.Array:
        """An attribute as a flat array. `kinds` are the NumPy dtype kinds that it may have."""
        return self._elements(name, self.attribute(name, at), kinds, expected)

    def _elements(self, name: str, value: Value, kinds: str, expected: str) -> ms.Array:
        parts: list[ms.Array] = []
        for item in value if isinstance(value, tuple) else (value,):
            if isinstance(item, int | float):
                parts.append(np.array([item]))
            elif not isinstance(item, SSAValue | ms.TensorData):
                raise _mismatch(name, expected, value)
            elif (array := self._evaluate(x := self.as_tensor(item, name))) is None:
                if reads_shapes(x):
                    raise builders.UnknownSizeError(f"{name} must be known; {builders.FIX_SHAPES}")
                raise MsOptError(f"{name} must be constant, but depends on the model's inputs")
            else:
                parts.append(array.ravel() if array.dtype.kind in "biu" else _widened(array))
        if any(part.dtype.kind not in kinds for part in parts):
            raise _mismatch(name, expected, value)
        return np.concatenate(parts) if parts else np.zeros(0, np.int64)

    def _evaluate(self, value: SSAValue) -> ms.Array | None:
        if not reads_shapes(value):
            return self.graph.evaluate(value, fixes_defaults=True)
        if not 0 <= ms.size_of(value) <= INLINE_LIMIT:
            return None
        elements = traced(value)
        return None if unknown_in(elements).any() else elements.astype(ms.dtype_of(value))

    def _is_unread(self, index: int) -> bool:
        return index not in self._read and self.operands[index] is not None


def _is_dynamic(value: Value) -> bool:
    if isinstance(value, tuple):
        return any(map(_is_dynamic, value))
    return isinstance(value, SSAValue) and ms.is_tensor(value) and not ms.is_static(value)


def _widened(floats: ms.Array) -> ms.Array:
    return floats.astype(np.float64).ravel()


def _mismatch(what: str, expected: str, value: Value) -> MsOptError:
    return MsOptError(f"{what} must be {expected}, but is {_show(value)}")


def _show(value: Value) -> str:
    if isinstance(value, SSAValue | ms.TensorData):
        return str(value.type)
    if isinstance(value, tuple):
        return f"({', '.join(map(_show, value))})"
    if isinstance(value, Opaque):
        return value.description
    return "missing" if value is None else repr(value)


Converter = Callable[[Node], Value]
"""Builds the ops for one node, and gives its result or a tuple of them."""


class Converters(dict[str, Converter]):
    """Converters by the source format's names for its ops."""

    def register(self, *names: str) -> Callable[[Converter], Converter]:
        """A decorator that adds a function under these names."""

        def add(convert: Converter) -> Converter:
            self.update(dict.fromkeys(names, convert))
            return convert

        return add

    row = register


def require_supported(
    converters: Container[str],
    nodes: Iterable[tuple[str, str]],
    out_of_scope: Mapping[str, str] | None = None,
) -> None:
    """Given each node's op and name, refuses all the ops that have no converter at once.

    `out_of_scope` maps prefixes of ops to the fields of use that ms-opt does not serve.
    """
    missing: defaultdict[str, list[str]] = defaultdict(list)
    for op, name in nodes:
        if op not in converters:
            missing[op].append(name)
    found = [
        f'{op} (node "{first}"{f" and {len(more)} more" if more else ""})'
        for op, (first, *more) in sorted(missing.items())
    ]
    notes = [
        f"; ms-opt is not for {field_of_use}"
        for prefix, field_of_use in (out_of_scope or {}).items()
        if any(op.startswith(prefix) for op in missing)
    ]
    require(not found, f"unsupported ops: {', '.join(found)}{''.join(notes)}")
