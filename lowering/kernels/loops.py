"""Elementwise ops, grouped into loops that keep their inner values out of memory."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from xdsl.ir import Block, Operation, Region, SSAValue

from ...dialects import kernel, ms
from ...dialects.ms.core.types import F32, NARROW_FLOATS
from .buffers import Lowering

_FOLDS: dict[type[Operation], kernel.Fold] = {
    ms.ReduceSumOp: "sum",
    ms.ReduceProdOp: "prod",
    ms.ReduceMaxOp: "max",
    ms.ReduceMinOp: "min",
}


_MOST_OPS = 64
"""In one body. The C compiler's time, and the body's stack, grow faster than its ops."""


def _splat(value: SSAValue) -> ms.Array | None:
    op = value.owner
    return (
        op.data.element
        if isinstance(op, ms.ConstantOp) and isinstance(op.data, ms.Inline)
        else None
    )


def _is_widening(op: ms.ElementwiseOp) -> bool:
    return isinstance(op, ms.CastOp) and op.to == F32 and ms.dtype_of(op.input) in NARROW_FLOATS


def _repeats_to(shape: ms.Dims, target: ms.Dims) -> bool:
    """Whether it broadcasts, with nothing assumed."""
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, wanted) for size, wanted in pairs)


def _beside(op: Operation, user: Operation) -> Operation:
    """`user`, or the op in the block of `op` whose regions hold it."""
    return (op.parent and op.parent.find_ancestor_op_in_block(user)) or user


@dataclass(eq=False)
class Loop:
    """Connected elementwise ops, or a reduction and the elementwise ops that only it needs."""

    root: ms.ElementwiseOp | ms.ReduceOp
    """The last op, where the loop is lowered."""
    members: list[ms.ElementwiseOp]
    """The ops of the body, each before the ones that it uses."""
    inputs: list[SSAValue]
    results: list[SSAValue]
    """The values that are needed outside."""

    @staticmethod
    def of(op: ms.ElementwiseOp | ms.ReduceOp) -> "Loop":
        if isinstance(op, ms.ReduceOp):
            return Loop(op, [], [op.input], [op.result])
        inputs = [x for x in dict.fromkeys(op.operands) if _splat(x) is None]
        return Loop(op, [op], inputs, [op.result])

    @property
    def source(self) -> SSAValue:
        """The tensor whose shape the loop runs over."""
        return self.root.input if isinstance(self.root, ms.ReduceOp) else self.root.result

    def absorb(self, earlier: "Loop", loops: dict[Operation, "Loop"]) -> bool:
        """Takes over the ops of an earlier loop, if its results can wait until this one runs."""
        if len(self.members) + len(earlier.members) > _MOST_OPS:
            return False
        if not _repeats_to(ms.dims_of(earlier.source), ms.dims_of(self.source)):
            return False
        results: list[SSAValue] = []
        for value in earlier.results:
            users = (_beside(self.root, use.operation) for use in value.uses)
            places = {loops[user].root if user in loops else user for user in users}
            places -= {self.root, earlier.root}
            if not all(map(self.root.is_before_in_block, places)):
                return False
            results += [value] if places else []
        # A broadcast op would be computed many times over, but widening is part of a load.
        is_repeated = ms.count_of(earlier.source) != ms.count_of(self.source)
        if is_repeated and not all(map(_is_widening, earlier.members)):
            return False
        if results and (is_repeated or isinstance(self.root, ms.ReduceOp)):
            return False
        results += self.results
        inputs = [x for x in self.inputs if x not in earlier.results]
        inputs += [x for x in earlier.inputs if x not in inputs]
        if len(inputs) > kernel.MAX_LOOP_INPUTS or len(results) > kernel.MAX_LOOP_OUTPUTS:
            return False
        self.members += earlier.members
        self.inputs, self.results = inputs, results
        loops.update(dict.fromkeys(earlier.members, self))
        return True

    def _body(self, inputs: Sequence[SSAValue]) -> Region:
        block = Block(arg_types=[ms.tensor((), ms.dtype_of(x)) for x in inputs])
        scalars: dict[SSAValue, SSAValue] = dict(zip(inputs, block.args, strict=True))

        def add(tensor: SSAValue, op: ms.TensorOp) -> None:
            block.add_op(op)
            scalars[tensor] = op.result

        for op in reversed(self.members):
            for x in op.operands:
                if x not in scalars and (element := _splat(x)) is not None:
                    add(x, ms.ConstantOp(element))
            add(op.result, op.rebuilt([scalars[x] for x in op.operands]))
        yielded = [self.source] if isinstance(self.root, ms.ReduceOp) else self.results
        block.add_op(kernel.YieldOp(*(scalars[x] for x in yielded)))
        return Region(block)

    def lower(self, s: Lowering) -> None:
        root, shape = self.root, ms.dims_of(self.source)
        # A loop over nothing but splats still takes its extent from an input.
        inputs = self.inputs or [self.members[-1].operands[0]]
        axes = sorted(root.axes) if isinstance(root, ms.ReduceOp) else []
        kept = [axis for axis in range(len(shape)) if axis not in axes]
        operands = [s.operand(s.stretched(x, shape).transposed(kept + axes)) for x in inputs]
        out_shape = [shape[axis] for axis in kept]
        out = [s.operand(s.allocate(x).reshaped(out_shape)) for x in self.results]
        body = self._body(inputs)
        if isinstance(root, ms.ReduceOp):
            s.emit(kernel.ReduceOp(operands, out=out, body=body, fold=_FOLDS[type(root)]))
        else:
            s.emit(kernel.ElementwiseOp(operands, out=out, body=body))


def group_loops(block: Block, taken: Container[Operation]) -> dict[Operation, Loop]:
    """The loop of each elementwise op and reduction that no other kernel has taken."""
    loops: dict[Operation, Loop] = {}
    position = {op: index for index, op in enumerate(block.ops)}
    for op in reversed(block.ops):
        if isinstance(op, ms.ReduceOp):
            loops[op] = Loop.of(op)
        elif isinstance(op, ms.ElementwiseOp) and op not in taken:
            loops[op] = Loop.of(op)
            users = {loops[use.operation] for use in op.result.uses if use.operation in loops}
            for user in sorted(users, key=lambda loop: position[loop.root]):
                if isinstance(loops[op].root, ms.ReduceOp) or not user.absorb(loops[op], loops):
                    break
    return loops
