"""Building upstream ops on tensors, and the table of what can be converted.

Until the pass ends, tensors keep the types of `ms`, which know their sizes and their signedness.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import (
    AffineMapAttr,
    AnyFloat,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    LocationAttr,
    TensorType,
)
from xdsl.dialects.func import FuncOp
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.rewriter import InsertPoint
from xdsl.utils.hints import isa

from ...dialects import ms
from ...dialects.ms.core.types import element_type
from ...dialects.ms.sizes.calls import CallSizes
from ...dialects.ms.sizes.dims import Arithmetic, computed
from ...transforms.legalize.converters import Converters

Loops = Sequence[int | None]
"""For each axis of an operand, the loop that runs along it, or None to read its one element."""

_INDEX_OPS = {
    "add": arith.AddiOp,
    "mul": arith.MuliOp,
    "min": arith.MinSIOp,
    "floordiv": arith.FloorDivSIOp,
}


def scalar_type(dtype: ms.DType) -> Attribute:
    """Upstream integers have no sign: their ops do."""
    return IntegerType(8 * dtype.itemsize) if dtype.kind == "u" else element_type(dtype)


class Symbols:
    """Where the value of each symbolic size comes from."""

    def __init__(self, function: FuncOp) -> None:
        sources = CallSizes.of(function).sources.items()
        self.axes = {name: (function.args[index], axis) for name, (index, axis) in sources}
        self.flags: dict[str, SSAValue] = {}


@dataclass
class LinalgBuilder:
    builder: Builder
    location: LocationAttr
    symbols: Symbols

    def __call__(self, op: Operation) -> SSAValue:
        op.location = self.location
        return self.builder.insert(op).results[0]

    def number(self, value: float, dtype: ms.DType) -> SSAValue:
        if isa(kind := scalar_type(dtype), AnyFloat):
            return self(arith.ConstantOp(FloatAttr(float(value), kind)))
        assert isa(kind, IntegerType)
        signed = np.array(value, dtype).view(f"i{dtype.itemsize}")
        return self(arith.ConstantOp(IntegerAttr(int(signed), kind)))

    def index(self, size: ms.Dim) -> SSAValue:
        def symbol(name: str) -> SSAValue:
            if name in self.symbols.flags:
                return self.symbols.flags[name]
            source, axis = self.symbols.axes[name]
            return self(tensor.DimOp(source, number(axis)))

        def number(value: int) -> SSAValue:
            return self(arith.ConstantOp(IntegerAttr(value, IndexType())))

        def apply(function: Arithmetic, x: SSAValue, y: SSAValue) -> SSAValue:
            return self(_INDEX_OPS[function](x, y))

        return computed(size, symbol, number, apply)

    def mixed(self, dims: Sequence[ms.Dim]) -> list[int | SSAValue]:
        return [size if isinstance(size, int) else self.index(size) for size in dims]

    def dynamic(self, dims: Sequence[ms.Dim]) -> list[SSAValue]:
        return [self.index(size) for size in dims if not isinstance(size, int)]

    def empty(self, like: Attribute) -> SSAValue:
        return self(tensor.EmptyOp(self.dynamic(ms.dims_of(like)), like))

    def filled(self, value: float, like: Attribute) -> SSAValue:
        """The op builds its hidden body from the type of the tensor, so it gets a signless one."""
        dtype, empty = ms.dtype_of(like), self.empty(like)
        signless = TensorType(scalar_type(dtype), ms.shape_of(like))
        empty = self(tensor.CastOp(empty, signless)) if dtype.kind == "u" else empty
        return self(linalg.FillOp([self.number(value, dtype)], [empty], [like]))

    def generic(
        self,
        inputs: Sequence[tuple[SSAValue, Loops]],
        output: SSAValue,
        body: Callable[..., SSAValue],
        loops: Loops | None = None,
    ) -> SSAValue:
        """`body` takes a builder, an element of each input, and one of the output.

        `loops` are the output's, by default its own axes. All others reduce.
        """
        loops = range(ms.rank_of(output)) if loops is None else loops
        operands = [*inputs, (output, loops)]
        count = 1 + max((i for _, each in operands for i in each if i is not None), default=-1)
        block = Block(arg_types=[scalar_type(ms.dtype_of(x)) for x, _ in operands])
        inner = LinalgBuilder(Builder(InsertPoint.at_end(block)), self.location, self.symbols)
        block.add_op(linalg.YieldOp(body(inner, *block.args)))
        maps = [
            AffineMapAttr(AffineMap(count, 0, tuple(map(_affine, each)))) for _, each in operands
        ]
        kinds = [
            IteratorTypeAttr.parallel() if loop in loops else IteratorTypeAttr.reduction()
            for loop in range(count)
        ]
        values = [x for x, _ in inputs]
        return self(linalg.GenericOp(values, [output], Region(block), maps, kinds, [output.type]))

    def position(self, loop: int) -> SSAValue:
        return self(linalg.IndexOp(loop))


def _affine(loop: int | None) -> AffineExpr:
    return AffineExpr.constant(0) if loop is None else AffineExpr.dimension(loop)


def broadcast_loops(shape: Sequence[ms.Dim], result: Sequence[ms.Dim]) -> list[int | None]:
    """The loops of an operand that broadcasts to the result's shape."""
    axes = enumerate(shape, len(result) - len(shape))
    return [axis if size == result[axis] else None for axis, size in axes]


CONVERTERS = Converters[LinalgBuilder | None, SSAValue]()
