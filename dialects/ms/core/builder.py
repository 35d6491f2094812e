"""Building graphs of ops, and the ops that are defined by such a graph."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects.builtin import UNKNOWN_LOC, LocationAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from ..constants.data import Inline
from ..constants.op import ConstantOp
from ..ops.elementwise import CastOp
from ..ops.movement import BroadcastOp, ReshapeOp, TransposeOp
from ..ops.symbolic import DimOp, IotaOp
from ..sizes.dims import Dim, Symbolic, as_numbers
from .base import TensorOp
from .types import I64, Array, DType, dims_of, dtype_of, is_sized, shape_of


@dataclass
class GraphBuilder:
    """Inserts ops at one location and gives their results: `b(AddOp(x, b.scalar(1, x)))`.

    `builder` may be a `PatternRewriter`. The helpers insert nothing where nothing would change.
    """

    builder: Builder
    location: LocationAttr = UNKNOWN_LOC

    def __call__(self, op: Operation) -> SSAValue:
        """Inserts `op` and returns its first result."""
        return self.results(op)[0]

    def results(self, op: Operation) -> Sequence[SSAValue]:
        """Inserts `op` and returns all of its results."""
        op.location = self.location
        return self.builder.insert(op).results

    def constant(self, array: Array) -> SSAValue:
        return self(ConstantOp(array))

    def splat(self, value: float, shape: Sequence[Dim], dtype: DType) -> SSAValue:
        if (numbers := as_numbers(shape)) is None:
            return self(BroadcastOp(self.splat(value, (), dtype), shape))
        return self(ConstantOp(Inline.splat(np.array(value, dtype), numbers)))

    def dim(self, size: Dim, dtype: DType = I64) -> SSAValue:
        """A size as a tensor of rank 0."""
        if isinstance(size, Symbolic):
            return self.cast(self(DimOp(size)), dtype)
        return self.splat(size, (), dtype)

    def iota(self, size: Dim, *, before: int = 0) -> SSAValue:
        """0, 1 and so on as i64, along an axis that stands `before` so many axes of size 1."""
        if isinstance(size, Symbolic):
            return self.reshape(self(IotaOp(size)), (size, *[1] * before))
        return self.constant(np.arange(size, dtype=I64).reshape(size, *[1] * before))

    def scalar(self, value: float, like: SSAValue) -> SSAValue:
        """A rank-0 constant with the element type of `like`."""
        return self.splat(value, (), dtype_of(like))

    def reshape(self, x: SSAValue, shape: Sequence[Dim]) -> SSAValue:
        return x if tuple(shape) in (dims_of(x), shape_of(x)) else self(ReshapeOp(x, shape))

    def transpose(self, x: SSAValue, perm: Sequence[int]) -> SSAValue:
        return x if list(perm) == list(range(len(shape_of(x)))) else self(TransposeOp(x, perm))

    def cast(self, x: SSAValue, dtype: DType) -> SSAValue:
        return x if dtype_of(x) == dtype else self(CastOp(x, dtype))


def builder_at(op: Operation, rewriter: PatternRewriter) -> GraphBuilder:
    """Builds ops just before `op`, with its location."""
    rewriter.insertion_point = InsertPoint.before(op)
    return GraphBuilder(rewriter, op.location)


def replace(op: Operation, value: SSAValue, rewriter: PatternRewriter) -> None:
    """Replaces the one result of `op`."""
    rewriter.replace(op, (), (value,))


@contextmanager
def scratch_builder() -> Generator[GraphBuilder]:
    """Builds ops that leave no trace in the IR."""
    block = Block()
    try:
        yield GraphBuilder(Builder(InsertPoint.at_end(block)))
    finally:
        block.drop_all_references()


class CompositeOp(TensorOp):
    """An op that means exactly what its decomposition into simpler ops does."""

    DECOMPOSES_DYNAMIC: ClassVar[bool] = False
    """Whether the decomposition hard-codes no size, and so holds for dynamic shapes too."""

    def needs_numbers(self) -> Iterable[Dim]:
        """The sizes that the decomposition cannot take as symbolic ones. By default, all."""
        sizes = (size for x in self.operands for size in dims_of(x))
        return () if self.DECOMPOSES_DYNAMIC else sizes

    def can_decompose(self) -> bool:
        return all(map(is_sized, self.operands)) and as_numbers(self.needs_numbers()) is not None

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        """Builds the results from simpler ops, which may be composite themselves."""
        raise NotImplementedError

    def infer(self) -> Attribute | Sequence[Attribute]:
        """By default the decomposition is the verifier too."""
        with self.scratch_decomposition() as (_, results):
            return [value.type for value in results]

    @contextmanager
    def scratch_decomposition(self) -> Generator[tuple[Block, Sequence[SSAValue]]]:
        """The decomposition and its results, in a block that leaves no trace in the IR."""
        with scratch_builder() as b:
            yield b.builder.insertion_point.block, self.decompose(b)
