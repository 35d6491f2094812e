"""A Lite graph under construction, and the table of what can be added to it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue

from ...dialects import ms
from ...dialects.diagnostics import MsOptError, describe
from ...dialects.ms.core.types import F16, F32, I32, I64
from ...dialects.ms.ops.layout import TO_NCHW, TO_NHWC
from ...importers.common.type_ids import TYPE_IDS
from ...importers.lite import schema
from ...transforms.legalize.converters import Converters
from ...transforms.rewrite.conversion import permuted
from ..names import UniqueNames, stem_of
from .records import Table

INTEGERS = frozenset({I32, I64})
"""Lite has no 64-bit integers on devices, so those are written as 32-bit ones."""
NUMBERS = INTEGERS | {F32}

NHWC = 1

_TAGS = {name: tag for tag, name in schema.NAMES.items()}
_CONSTANT, _COMPUTED = 0, 2
"""The kinds of tensor."""
_QUANTISED_WEIGHTS = 4


@dataclass(eq=False)
class Tensor:
    index: int
    name: str
    shape: ms.Shape
    dtype: ms.DType
    array: Callable[[], ms.Array] | None = None
    may_be_nchw: bool = False
    """Lite guesses a tensor's format from the transposes that lead to it."""
    channels: Sequence[Table] = ()
    """How each is quantised."""

    def table(self) -> Table:
        values: dict[str, Any] = {"name": self.name, "dims": self.shape, "format": NHWC}
        values |= {"type": TYPE_IDS[self.dtype], "kind": _CONSTANT if self.array else _COMPUTED}
        if self.channels:
            values["quantisation"] = self.channels
        if array := self.array:
            values["data"] = lambda: np.ascontiguousarray(array(), self.dtype).ravel().view("u1")
        return Table(schema.TENSOR, values)


@dataclass
class Node:
    primitive: str
    name: str
    inputs: list[Tensor]
    outputs: list[Tensor]
    attrs: dict[str, Any]

    def table(self) -> Table:
        attrs = Table(schema.LAYOUTS.get(self.primitive, ""), self.attrs)
        primitive = Table(schema.PRIMITIVE, {"tag": _TAGS[self.primitive], "attrs": attrs})
        ends = {"inputs": indices(self.inputs), "outputs": indices(self.outputs)}
        kind = _QUANTISED_WEIGHTS if any(x.channels for x in self.inputs) else 0
        return Table(
            schema.NODE, {"name": self.name, "primitive": primitive, **ends, "quantisation": kind}
        )


def indices(tensors: Sequence[Tensor]) -> list[int]:
    return [tensor.index for tensor in tensors]


Input = SSAValue | Tensor | ms.Array | Sequence[int]
"""A value of the model, a tensor, a constant, or a list of integers."""

Typed = SSAValue | Attribute
"""A tensor type, or a value that has it."""


class Graph:
    def __init__(self, function: FuncOp, weight_type: ms.DType) -> None:
        self.tensors: list[Tensor] = []
        self.nodes: list[Node] = []
        self.values: dict[SSAValue, Tensor] = {}
        self._weight_type, self._op = weight_type, function
        self._unique = UniqueNames([*ms.input_names(function), *ms.output_names(function)])
        self._constants: dict[Hashable, Tensor] = {}

    def add(self, op: Operation) -> None:
        self._op: Operation = op
        results = CONVERTERS.convert(self, op)
        results = [results] if isinstance(results, Tensor) else results
        self.values.update(zip(op.results, results, strict=True))

    def __call__(
        self, primitive: str, *inputs: Input, like: Typed | None = None, **attrs: Any
    ) -> Tensor:
        """Adds a node with one result, of the type of `like`, or else of the op's own result."""
        result = self._op.results[0] if like is None else like
        return self.node(primitive, inputs, [result], **attrs)[0]

    def node(
        self, primitive: str, inputs: Sequence[Input], results: Sequence[Typed], **attrs: Any
    ) -> list[Tensor]:
        operands = list(map(self.tensor_of, inputs))
        outputs = [self.new_tensor(self._unique(stem_of(self._op)), x) for x in results]
        for output in outputs:
            output.may_be_nchw = any(x.may_be_nchw for x in operands)
        self.nodes.append(Node(primitive, outputs[0].name, operands, outputs, attrs))
        return outputs

    def new_tensor(self, name: str, like: Typed) -> Tensor:
        shape, dtype = ms.shape_of(like), ms.dtype_of(like)
        self.tensors.append(Tensor(len(self.tensors), name, shape, I32 if dtype == I64 else dtype))
        return self.tensors[-1]

    def tensor_of(self, x: Input) -> Tensor:
        if isinstance(x, Tensor):
            return x
        if isinstance(x, SSAValue):
            is_constant = isinstance(op := x.owner, ms.ConstantOp)
            return self._stored(op, op.data.dtype) if is_constant else self.values[x]
        array = x if isinstance(x, np.ndarray) else np.array(x, I32)
        key = array.dtype, array.shape, array.tobytes()
        return self.constant(key, "constant", ms.tensor(array.shape, array.dtype), lambda: array)

    def weight(self, x: SSAValue) -> Tensor:
        """The matrix of a product or a convolution, which may be stored narrow."""
        if isinstance(x.owner, ms.ConstantOp) and ms.dtype_of(x) == F32:
            return self._stored(x.owner, self._weight_type)
        return self.tensor_of(x)

    def _stored(self, op: ms.ConstantOp, dtype: ms.DType) -> Tensor:
        like = ms.tensor(op.data.shape, dtype)
        return self.constant((op.data, dtype), stem_of(op), like, partial(_fitting, op, dtype))

    def constant(
        self, key: Hashable, stem: str, like: Typed, array: Callable[[], ms.Array]
    ) -> Tensor:
        if key not in self._constants:
            self._constants[key] = self.new_tensor(self._unique(stem), like)
            self._constants[key].array = array
        return self._constants[key]

    def reshaped(self, x: Input, like: Typed) -> Tensor:
        """Lite would wait for ever for the elements of an empty shape."""
        if shape := ms.shape_of(like):
            return self("Reshape", x, shape, like=like)
        vector = self.reshaped(x, ms.tensor([1], ms.dtype_of(like)))
        return self("Squeeze", vector, like=like, axes=[0])

    def transposed(self, x: Input, perm: ms.Shape) -> Tensor:
        x = self.tensor_of(x)
        y = self("Transpose", x, perm, like=ms.tensor(permuted(x.shape, perm), x.dtype))
        y.may_be_nchw = perm in (TO_NCHW, (0, 2, 1)) or (x.may_be_nchw and perm != TO_NHWC)
        return y

    def image(self, x: SSAValue) -> Tensor:
        """Convolutions and pools refuse what Lite takes for NCHW."""
        y = self.tensor_of(x)
        return self.transposed(self.transposed(y, TO_NCHW), TO_NHWC) if y.may_be_nchw else y

    def sole_producer(self, x: SSAValue) -> Node | None:
        """The node that computes a value for just one user, if it is the last one so far."""
        is_last = bool(self.nodes) and self.nodes[-1].outputs == [self.values.get(x)]
        return self.nodes[-1] if is_last and x.has_one_use() else None


def _fitting(op: ms.ConstantOp, dtype: ms.DType) -> ms.Array:
    """Its elements, if they are in the range of the type that Lite stores for `dtype`."""
    array = op.array()
    if dtype in (I64, F16):
        limits = np.iinfo(I32) if dtype == I64 else np.finfo(F16)
        beyond = array[np.isfinite(array) & ((array < limits.min) | (array > limits.max))]
        if beyond.size:
            raise MsOptError(f"{describe(op)}: {beyond[0]} does not fit Lite's {limits.dtype}")
    return array


CONVERTERS = Converters[Graph, Tensor | Sequence[Tensor]]()
