"""Elementwise ops, grouped into loops that keep their inner values out of memory."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from xdsl.ir import Block, Operation, Region, SSAValue

from ...dialects import kernel, ms
from ...dialects.ms._types import F32, NARROW_FLOATS
from ._buffers import Lowering

_FOLDS: dict[type[Operation], kernel.Fold] = {
    ms.ReduceSumOp: "sum",
    ms.ReduceProdOp: "prod",
    ms.ReduceMaxOp: "max",
    ms.ReduceMinOp: "min",
}


def _splat(value: SSAValue) -> ms.Array | None:
    op = value.owner
    return (
        op.data.element
        if isinstance(op, ms.ConstantOp) and isinstance(op.data, ms.Inline)
        else None
    )


def _is_widening(op: ms.ElementwiseOp) -> bool:
    return isinstance(op, ms.CastOp) and op.to == F32 and ms.dtype_of(op.input) in NARROW_FLOATS


@dataclass(eq=False)
class Loop:
    """An elementwise op or a reduction, and the elementwise ops that only it needs."""

    root: ms.ElementwiseOp | ms.ReduceOp
    members: list[ms.ElementwiseOp]
    """The ops of the body, last first."""
    inputs: dict[SSAValue, None]

    @property
    def source(self) -> SSAValue:
        """The tensor whose elements the body yields."""
        return self.root.input if isinstance(self.root, ms.ReduceOp) else self.root.result

    def absorb(self, op: ms.ElementwiseOp) -> bool:
        """Declines an op that would be computed many times over. Widening is part of a load."""
        inputs = self.inputs | dict.fromkeys(x for x in op.operands if _splat(x) is None)
        del inputs[op.result]
        is_repeated = ms.size_of(op.result) != ms.size_of(self.source)
        if len(inputs) > kernel.MAX_LOOP_INPUTS or (is_repeated and not _is_widening(op)):
            return False
        self.members.append(op)
        self.inputs = inputs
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
        block.add_op(kernel.YieldOp(scalars[self.source]))
        return Region(block)

    def lower(self, s: Lowering) -> None:
        root, shape = self.root, ms.shape_of(self.source)
        # A loop over nothing but splats still takes its extent from an input.
        inputs = list(self.inputs) or [self.members[-1].operands[0]]
        axes = sorted(root.axes) if isinstance(root, ms.ReduceOp) else []
        kept = [axis for axis in range(len(shape)) if axis not in axes]
        operands = [s.operand(s.stretched(x, shape).transposed(kept + axes)) for x in inputs]
        out = s.operand(s.allocate(root.result).reshaped([shape[axis] for axis in kept]))
        body = self._body(inputs)
        if isinstance(root, ms.ReduceOp):
            s.emit(kernel.ReduceOp(operands, out=out, body=body, fold=_FOLDS[type(root)]))
        else:
            s.emit(kernel.ElementwiseOp(operands, out=out, body=body))


def group_loops(block: Block, taken: Container[Operation]) -> dict[Operation, Loop]:
    """The loop of each elementwise op and reduction that no other kernel has taken."""
    loops: dict[Operation, Loop] = {}
    for op in reversed(block.ops):
        if isinstance(op, ms.ReduceOp):
            loops[op] = Loop(op, [], {op.input: None})
        elif isinstance(op, ms.ElementwiseOp) and op not in taken:
            users = {loops.get(use.operation) for use in op.result.uses}
            loop = users.pop() if len(users) == 1 else None
            if loop is None or not loop.absorb(op):
                loop = Loop(op, [], {op.result: None})
                loop.absorb(op)
            loops[op] = loop
    return loops
