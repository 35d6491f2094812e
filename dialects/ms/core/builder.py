"""Building graphs of ops, and the ops that are defined by such a graph."""

from collections.abc import Generator, Sequence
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
from ..ops.movement import ReshapeOp, TransposeOp
from .base import TensorOp
from .types import Array, DType, dtype_of, shape_of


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

    def splat(self, value: float, shape: Sequence[int], dtype: DType) -> SSAValue:
        return self(ConstantOp(Inline.splat(np.array(value, dtype), shape)))

    def scalar(self, value: float, like: SSAValue) -> SSAValue:
        """A rank-0 constant with the element type of `like`."""
        return self.splat(value, (), dtype_of(like))

    def reshape(self, x: SSAValue, shape: Sequence[int]) -> SSAValue:
        return x if shape_of(x) == tuple(shape) else self(ReshapeOp(x, shape))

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
