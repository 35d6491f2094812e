"""An ONNX graph under construction, and the table of what can be added to it."""

from collections import ChainMap
from collections.abc import Callable, Generator, Hashable, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from math import prod
from typing import Any

import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, SSAValue

from ...dialects import ms
from ...dialects.ms.constants.data import INLINE_LIMIT
from ...dialects.ms.constants.derived import narrowed, reshaped_data
from ...dialects.ms.constants.quantized import Quantized, sole_value
from ...dialects.ms.core.regions import terminator
from ...dialects.ms.core.types import F16, F32, F64, I32, I64
from ...dialects.ms.sizes.calls import CallSizes
from ...dialects.ms.sizes.dims import Arithmetic, computed
from ...transforms.legalize.converters import Converters
from ..names import UniqueNames, stem_of

Input = SSAValue | str | ms.Array | None
"""A value of the model, the name of a tensor, a constant, or an input that is left out."""

REALS = frozenset({F16, F32, F64})
NUMBERS = REALS | {I32, I64}
"""The standard allows more for most ops, but engines have only these."""


class Graph:
    def __init__(self, function: FuncOp, opset: int) -> None:
        self.opset = opset
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []
        self.names: dict[SSAValue, str] = {}
        self.flags: dict[str, str] = {}
        """The size that each `ms.bind_symbol` gives."""
        self._call, self._stem = CallSizes.of(function), "value"
        self._unique = UniqueNames([*self._call.names, *ms.output_names(function)])
        self._constants: dict[Hashable, str] = {}
        self._shared = ChainMap[Hashable, str]()
        """What has been computed from sizes and constants, in each graph that is open."""

    def __call__(self, op_type: str, *inputs: Input, **attributes: Any) -> str:
        """Adds a node, and gives the name of its one output."""
        return self.node(op_type, inputs, 1, **attributes)[0]

    def node(self, op_type: str, inputs: Sequence[Input], count: int, **attrs: Any) -> list[str]:
        names = list(map(self.name_of, inputs))
        while names and not names[-1]:
            names.pop()
        outputs = [self.new_name() for _ in range(count)]
        self.nodes.append(helper.make_node(op_type, names, outputs, outputs[0], **attrs))
        return outputs

    def new_name(self) -> str:
        return self._unique(self._stem)

    def name_of(self, x: Input) -> str:
        if x is None or isinstance(x, str):
            return x or ""
        if not isinstance(x, SSAValue):
            return self._initializer((x.dtype, x.shape, x.tobytes()), "constant", lambda: x)
        if not isinstance(op := x.owner, ms.ConstantOp):
            return self.names[x]
        data = op.data
        if isinstance(data, ms.Inline) and prod(data.shape) <= INLINE_LIMIT:
            return self.name_of(op.array())
        if isinstance(data, ms.Inline) and data.element is not None and data.dtype in NUMBERS:
            return self.shared("Expand", data.element.reshape(()), self.sizes(data.shape))
        found = Quantized.of(data) if data.dtype == F32 else None
        if found and (name := self._dequantized(op, found)):
            return name
        return self._initializer(data, stem_of(op), op.array)

    def stored(self, op: ms.ConstantOp, part: ms.TensorData, dtype: ms.DType | None = None) -> str:
        """An initializer with a part of a quantised constant."""
        files = ms.weights_files(op)
        return self._initializer(
            (part, dtype), stem_of(op), lambda: np.asarray(part.array(files), dtype)
        )

    def _dequantized(self, op: ms.ConstantOp, weight: Quantized) -> str | None:
        """None if this opset cannot say how it is quantised."""
        axes = [axis for axis, count in enumerate(weight.scale.shape) if count > 1]
        cut = [axis for axis in axes if weight.block[axis] > 1]
        attrs, shape = {"axis": axes[0]} if axes else {}, tuple(weight.shape[at] for at in axes)
        if cut or axes[1:]:
            if self.opset < 21 or weight.has_offset:
                return None
            axis = (cut or [weight.block.index(max(weight.block))])[0]
            weight = weight.refined([n if at == axis else 1 for at, n in enumerate(weight.block)])
            attrs, shape = {"axis": axis, "block_size": weight.block[axis]}, weight.scale.shape

        stored = partial(self.stored, op)
        is_signed = weight.integers.dtype.kind == "i"
        nibbles = np.dtype(ml_dtypes.int4 if is_signed else ml_dtypes.uint4)
        kind = nibbles if weight.bits == 4 and self.opset >= 21 else None
        scale, zero = (reshaped_data(x, shape) for x in (weight.scale, weight.zero_point))
        half = narrowed(scale)
        scales = self.shared("Cast", stored(half), to=type_code(F32)) if half else stored(scale)
        zeros = None if sole_value(weight.zero_point) == 0 else stored(zero, kind)
        y = self.shared("DequantizeLinear", stored(weight.integers, kind), scales, zeros, **attrs)
        return self.shared("Add", y, stored(weight.offset)) if weight.has_offset else y

    def _initializer(self, key: Hashable, stem: str, array: Callable[[], ms.Array]) -> str:
        if key not in self._constants:
            self._constants[key] = name = self._unique(stem)
            self.initializers.append(numpy_helper.from_array(array(), name))
        return self._constants[key]

    def shared(self, op_type: str, *inputs: Input, **attributes: int) -> str:
        """Adds a node, unless an equal one is in sight."""
        key = op_type, *map(self.name_of, inputs), *attributes.items()
        if key not in self._shared:
            self._shared[key] = self(op_type, *inputs, **attributes)
        return self._shared[key]

    def sizes(self, dims: Sequence[ms.Dim | SSAValue]) -> Input:
        """A vector of i64."""
        parts: list[Input] = []
        for is_number, run in groupby(dims, lambda size: isinstance(size, int)):
            sizes = list(run)
            parts += [np.array(sizes, I64)] if is_number else map(self._size, sizes)
        if len(parts) > 1:
            return self.shared("Concat", *parts, axis=0)
        return parts[0] if parts else np.empty(0, I64)

    def _size(self, size: ms.Dim | SSAValue) -> Input:
        if isinstance(size, SSAValue):
            return self.shared("Reshape", self.cast(size, I64), np.array([1], I64))
        return computed(size, self._symbol, lambda n: np.array([n], I64), self._arithmetic)

    def _symbol(self, name: str) -> Input:
        if name in self.flags:
            return self.flags[name]
        index, axis = self._call.sources[name]
        shape = self.shared("Shape", self._call.names[index])
        return self.shared("Gather", shape, self.sizes([axis]))

    def _arithmetic(self, function: Arithmetic, a: Input, b: Input) -> Input:
        if function == "floordiv":
            return self.shared("Div", self.shared("Sub", a, self.shared("Mod", a, b)), b)
        return self.shared(function.capitalize(), a, b)

    def cast(self, x: SSAValue, dtype: ms.DType) -> Input:
        return x if ms.dtype_of(x) == dtype else self("Cast", x, to=type_code(dtype))

    def add_block(self, block: Block, arguments: Sequence[str] = ()) -> list[str]:
        """Converts its ops, and gives the names of what its terminator takes."""
        self.names.update(zip(block.args, arguments, strict=True))
        for op in block.ops:
            if op is not block.last_op and not isinstance(op, ms.ConstantOp):
                self._stem = stem_of(op)
                names = CONVERTERS.convert(self, op)
                names = [names] if isinstance(names, str) else names
                self.names.update(zip(op.results, names, strict=True))
        return list(map(self.name_of, terminator(block).operands))

    @contextmanager
    def subgraph(self) -> Generator[list[onnx.NodeProto]]:
        """Gives the list that nodes are added to meanwhile."""
        outer, self.nodes, self._shared = self.nodes, [], self._shared.new_child()
        yield self.nodes
        self.nodes, self._shared = outer, self._shared.parents


def type_code(dtype: ms.DType) -> int:
    return helper.np_dtype_to_tensor_dtype(dtype)


def value_info(name: str, dtype: ms.DType, dims: Sequence[ms.Dim]) -> onnx.ValueInfoProto:
    shape = [str(n) if isinstance(n, ms.Symbolic) else None if n == ms.DYNAMIC else n for n in dims]
    return helper.make_tensor_value_info(name, type_code(dtype), shape)


def since(opset: int) -> Callable[[Graph, object], bool]:
    return lambda g, _: g.opset >= opset


CONVERTERS = Converters[Graph, str | Sequence[str]]()
