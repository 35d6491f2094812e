"""ONNX's recurrent layers. A plain LSTM is `ms.lstm`, and the others are loops."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require, require_shape
from ...dialects.ms.core.types import I64
from ...dialects.ms.ops.recurrent import Direction
from ..common.node import Converters, Node
from .activations import named_activation
from .control_flow import scan

CONVERTERS = Converters()

_DIRECTIONS: dict[int | str, Direction] = {
    "forward": "forward",
    "reverse": "reverse",
    "bidirectional": "bidirectional",
}
_LSTM_ACTIVATIONS = ("sigmoid", "tanh", "tanh")

_Step = Callable[[SSAValue, Sequence[SSAValue]], Sequence[SSAValue]]
"""From the projected input of one step and the states, to the next states."""


@dataclass
class _Layer:
    """The operands that the three layers share, with time as the first axis."""

    node: Node
    gates: int
    default_activations: Sequence[str]
    state_count: int = 1

    def __post_init__(self) -> None:
        node = self.node
        self.direction: Direction = node.choice("direction", _DIRECTIONS, "forward")
        self.count = 2 if self.direction == "bidirectional" else 1
        self.batch_first = node.choice("layout", {0: False, 1: True}, 0)
        self.hidden = builders.size_along(node.tensor(2), 2)
        node.expect("hidden_size", self.hidden)
        width = self.gates * self.hidden
        require_shape("X", node.tensor(0), (ms.DYNAMIC,) * 3)
        require_shape("W", node.tensor(1), (self.count, width, ms.shape_of(node.tensor(0))[2]))
        require_shape("R", node.tensor(2), (self.count, width, self.hidden))
        require_shape("B", node.optional_tensor(3), (self.count, 2 * width))
        self.x = self._swapped(node.tensor(0))
        states = (node.optional_tensor(5 + index) for index in range(self.state_count))
        self.initial = [None if state is None else self._swapped(state) for state in states]
        for state in self.initial:
            require_shape("a state", state, (self.count, ms.shape_of(self.x)[1], self.hidden))
        names = node.attribute("activations") or tuple(self.default_activations) * self.count
        given = [str(name).lower() for name in names] if isinstance(names, tuple) else []
        # ONNX's default lists both directions, also for a layer that has one.
        each = len(self.default_activations)
        require(len(given) in (each * self.count, each * 2), f"{names} are not {each} activations")
        self.names = tuple(given[: each * self.count])
        alphas, betas = self._parameters("activation_alpha"), self._parameters("activation_beta")
        self.activations = [named_activation(node, name, alphas, betas) for name in self.names]

    def _parameters(self, name: str) -> Iterator[float]:
        has_any = self.node.has(name)
        return map(
            float, self.node.elements(name, None, "f", "a list of floats") if has_any else ()
        )

    def _swapped(self, x: SSAValue) -> SSAValue:
        return builders.swap_axes(self.node.b, x, 0, 1) if self.batch_first else x

    def results(self, y: SSAValue, *states: SSAValue) -> tuple[SSAValue, ...]:
        y = self.node.b.transpose(y, (2, 0, 1, 3)) if self.batch_first else y
        return y, *map(self._swapped, states)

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

    def activate(self, side: int, which: int, x: SSAValue, clips: bool = True) -> SSAValue:
        node = self.node
        if node.has("clip") and clips:
            limit = node.number("clip")
            x = builders.clip(node.b, x, node.b.scalar(-limit, x), node.b.scalar(limit, x))
        return self.activations[side * len(self.default_activations) + which](x)

    def looped(self, cell: Callable[["_Layer", int], _Step]) -> tuple[SSAValue, ...]:
        b = self.node.b
        sides = [self._run(side, cell(self, side)) for side in range(self.count)]
        y, *states = (
            b.cast(builders.stack(b, each, 1 if index == 0 else 0), ms.dtype_of(self.x))
            for index, each in enumerate(zip(*sides, strict=True))
        )
        return self.results(y, *states)

    def _run(self, side: int, cell: _Step) -> list[SSAValue]:
        """Every h of one direction, and its last states."""
        node, b, lengths = self.node, self.node.b, self.node.optional_tensor(4)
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


def _rnn_cell(layer: _Layer, side: int) -> _Step:
    weight, bias = layer.weight(2, side), layer.bias(side, 1)

    def step(x: SSAValue, states: Sequence[SSAValue]) -> list[SSAValue]:
        b = layer.node.b
        return [layer.activate(side, 0, b(ms.AddOp(x, b(ms.LinearOp(states[0], weight, bias)))))]

    return step


def _gru_cell(layer: _Layer, side: int) -> _Step:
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


def _lstm_cell(layer: _Layer, side: int) -> _Step:
    weight, bias = layer.weight(2, side), layer.bias(side, 1)
    given = layer.node.optional_tensor(7)
    require_shape("P", given, (layer.count, 3 * layer.hidden))
    peepholes = () if given is None else layer.split(layer.part(given, side), 1, 1, 1)

    def step(x: SSAValue, states: Sequence[SSAValue]) -> list[SSAValue]:
        b, (h, c) = layer.node.b, states
        sums = layer.split(b(ms.AddOp(x, b(ms.LinearOp(h, weight, bias)))), 1, 1, 1, 1)

        def gate(index: int, seen: SSAValue) -> SSAValue:
            total = sums[index]
            if peepholes:
                total = b(ms.AddOp(total, b(ms.MulOp(peepholes[index], seen))))
            return layer.activate(side, 0, total)

        added = b(ms.MulOp(gate(0, c), layer.activate(side, 1, sums[3])))
        c = b(ms.AddOp(b(ms.MulOp(gate(2, c), c)), added))
        return [b(ms.MulOp(gate(1, c), layer.activate(side, 2, c, clips=False))), c]

    return step


@CONVERTERS.register("RNN")
def rnn(node: Node) -> tuple[SSAValue, ...]:
    return _Layer(node, 1, ["tanh"]).looped(_rnn_cell)


@CONVERTERS.register("GRU")
def gru(node: Node) -> tuple[SSAValue, ...]:
    return _Layer(node, 3, ["sigmoid", "tanh"]).looped(_gru_cell)


@CONVERTERS.register("LSTM")
def lstm(node: Node) -> tuple[SSAValue, ...]:
    node.expect("input_forget", 0)
    layer = _Layer(node, 4, _LSTM_ACTIVATIONS, state_count=2)
    has_extras = node.has("clip") or any(node.operand(index) is not None for index in (4, 7))
    if has_extras or layer.names != _LSTM_ACTIVATIONS * layer.count:
        return layer.looped(_lstm_cell)
    weights, (h, c) = (node.tensor(1), node.tensor(2), node.optional_tensor(3)), layer.initial
    return layer.results(*node.b.results(ms.LstmOp(layer.x, *weights, h, c, layer.direction)))
