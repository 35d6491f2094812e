"""Recurrent layers as loops, with their weights laid out as ONNX and Lite have them."""

from collections.abc import Callable, Sequence
from typing import Self

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require_shape
from ...dialects.ms.core.types import I64
from ...dialects.ms.ops.recurrent import Direction
from .node import Node
from .scan import scan

Step = Callable[[SSAValue, Sequence[SSAValue]], Sequence[SSAValue]]
"""From the projected input of one step and the states, to the next states."""


class Layer:
    """A layer on x [T, N, in]. The node's operands 1 to 3 are its weights W, R and B.

    An `initial` state that is None is zero. `lengths` has the steps of each sequence.
    """

    def __init__(
        self,
        node: Node,
        gates: int,
        direction: Direction,
        x: SSAValue,
        initial: Sequence[SSAValue | None],
        lengths: SSAValue | None,
    ) -> None:
        self.node, self.gates, self.x = node, gates, x
        self.direction: Direction = direction
        self.initial, self.lengths = initial, lengths
        self.count = 2 if direction == "bidirectional" else 1
        self.hidden = builders.size_along(node.tensor(2), 2)
        width = gates * self.hidden
        require_shape("X", x, (ms.DYNAMIC,) * 3)
        require_shape("W", node.tensor(1), (self.count, width, ms.shape_of(x)[2]))
        require_shape("R", node.tensor(2), (self.count, width, self.hidden))
        require_shape("B", node.optional_tensor(3), (self.count, 2 * width))
        for state in initial:
            require_shape("a state", state, (self.count, ms.shape_of(x)[1], self.hidden))

    def part(self, x: SSAValue, side: int) -> SSAValue:
        """What one direction has of `x`."""
        b = self.node.b
        return builders.widened(b, builders.squeeze(b, b(ms.SliceOp(x, 0, side, side + 1)), [0]))

    def split(self, x: SSAValue, *widths: int) -> tuple[SSAValue, ...]:
        return builders.split(self.node.b, x, -1, [width * self.hidden for width in widths])

    def bias(self, side: int, half: int) -> SSAValue:
        b, width = self.node.b, self.gates * self.hidden
        if (both := self.node.optional_tensor(3)) is None:
            return builders.widened(b, b.splat(0, [width], ms.dtype_of(self.x)))
        return self.split(self.part(both, side), self.gates, self.gates)[half]

    def weight(self, index: int, side: int) -> SSAValue:
        return builders.swap_axes(self.node.b, self.part(self.node.tensor(index), side))

    def activate(self, side: int, which: int, x: SSAValue) -> SSAValue:
        """Applies activation 0, that of the gates, or 1, that of the candidate state."""
        return self.node.b((ms.TanhOp if which else ms.SigmoidOp)(x))

    def looped(self, cell: Callable[[Self, int], Step]) -> tuple[SSAValue, ...]:
        """Every h as [T, directions, N, H], and each last state as [directions, N, H]."""
        b = self.node.b
        sides = [self._run(side, cell(self, side)) for side in range(self.count)]
        return tuple(
            b.cast(builders.stack(b, each, 1 if index == 0 else 0), ms.dtype_of(self.x))
            for index, each in enumerate(zip(*sides, strict=True))
        )

    def _run(self, side: int, cell: Step) -> list[SSAValue]:
        """Every h of one direction, and its last states."""
        node, b, lengths = self.node, self.node.b, self.lengths
        x = b(ms.LinearOp(builders.widened(b, self.x), self.weight(1, side), self.bias(side, 0)))
        steps, batch, _ = builders.dimensions(b, x)
        zeros = builders.filled(b, 0, [batch, self.hidden], ms.dtype_of(x))
        initial = [zeros if state is None else self.part(state, side) for state in self.initial]
        lengths = lengths and builders.unsqueeze(b, b.cast(lengths, I64), [1])

        def step(time: SSAValue, states: Sequence[SSAValue]) -> list[SSAValue]:
            b = node.b
            new = cell(b(ms.GatherOp(x, time)), states)
            if lengths is None:
                return [*new, new[0]]
            runs = b(ms.LessOp(time, lengths))
            pairs = *zip(new, states, strict=True), (new[0], zeros)
            return [b(ms.SelectOp(runs, *pair)) for pair in pairs]

        *states, y = scan(node, steps, initial, step, side == 1 or self.direction == "reverse")
        if lengths is not None:  # As in ONNX Runtime, an empty sequence ends in zeros.
            ran = b(ms.LessOp(b.scalar(0, lengths), lengths))
            states = [b(ms.SelectOp(ran, state, zeros)) for state in states]
        return [y, *states]


def gru_cell(layer: Layer, side: int) -> Step:
    resets_last = layer.node.flag("linear_before_reset")
    gate_weight, new_weight = layer.split(layer.weight(2, side), 2, 1)
    gate_bias, new_bias = layer.split(layer.bias(side, 1), 2, 1)

    def step(x: SSAValue, states: Sequence[SSAValue]) -> list[SSAValue]:
        b, (h,), (gates, new) = layer.node.b, states, layer.split(x, 2, 1)
        gates = b(ms.AddOp(gates, b(ms.LinearOp(h, gate_weight, gate_bias))))
        update, reset = layer.split(layer.activate(side, 0, gates), 1, 1)
        if resets_last:
            recalled = b(ms.MulOp(reset, b(ms.LinearOp(h, new_weight, new_bias))))
        else:
            recalled = b(ms.LinearOp(b(ms.MulOp(reset, h)), new_weight, new_bias))
        new = layer.activate(side, 1, b(ms.AddOp(new, recalled)))
        rest = b(ms.SubOp(b.scalar(1, h), update))
        return [b(ms.AddOp(b(ms.MulOp(rest, new)), b(ms.MulOp(update, h))))]

    return step
