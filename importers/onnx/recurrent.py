"""ONNX's recurrent layers. A plain LSTM is `ms.lstm`, and the others are loops."""

from collections.abc import Iterator, Sequence

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require, require_shape
from ...dialects.ms.ops.recurrent import Direction
from ..common.node import Converters, Node
from ..common.recurrent import Layer, Step, gru_cell
from .activations import named_activation

CONVERTERS = Converters()

_DIRECTIONS: dict[int | str, Direction] = {
    "forward": "forward",
    "reverse": "reverse",
    "bidirectional": "bidirectional",
}
_LSTM_ACTIVATIONS = ("sigmoid", "tanh", "tanh")


class _Layer(Layer):
    """Adds the layout and the activations, which the attributes of all three layers choose."""

    def __init__(
        self, node: Node, gates: int, default_activations: Sequence[str], state_count: int = 1
    ) -> None:
        self.node, self.default_activations = node, default_activations
        self.batch_first = node.choice("layout", {0: False, 1: True}, 0)
        require_shape("X", node.tensor(0), (ms.DYNAMIC,) * 3)
        x, lengths = self._swapped(node.tensor(0)), node.optional_tensor(4)
        states = (node.optional_tensor(5 + index) for index in range(state_count))
        initial = [None if state is None else self._swapped(state) for state in states]
        direction = node.choice("direction", _DIRECTIONS, "forward")
        super().__init__(node, gates, direction, x, initial, lengths)
        node.expect("hidden_size", self.hidden)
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

    def activate(self, side: int, which: int, x: SSAValue, clips: bool = True) -> SSAValue:
        node = self.node
        if node.has("clip") and clips:
            limit = node.number("clip")
            x = builders.clip(node.b, x, node.b.scalar(-limit, x), node.b.scalar(limit, x))
        return self.activations[side * len(self.default_activations) + which](x)


def _rnn_cell(layer: _Layer, side: int) -> Step:
    weight, bias = layer.weight(2, side), layer.bias(side, 1)

    def step(x: SSAValue, states: Sequence[SSAValue]) -> list[SSAValue]:
        b = layer.node.b
        return [layer.activate(side, 0, b(ms.AddOp(x, b(ms.LinearOp(states[0], weight, bias)))))]

    return step


def _lstm_cell(layer: _Layer, side: int) -> Step:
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
    layer = _Layer(node, 1, ["tanh"])
    return layer.results(*layer.looped(_rnn_cell))


@CONVERTERS.register("GRU")
def gru(node: Node) -> tuple[SSAValue, ...]:
    layer = _Layer(node, 3, ["sigmoid", "tanh"])
    return layer.results(*layer.looped(gru_cell))


@CONVERTERS.register("LSTM")
def lstm(node: Node) -> tuple[SSAValue, ...]:
    node.expect("input_forget", 0)
    layer = _Layer(node, 4, _LSTM_ACTIVATIONS, state_count=2)
    has_extras = node.has("clip") or any(node.operand(index) is not None for index in (4, 7))
    if has_extras or layer.names != _LSTM_ACTIVATIONS * layer.count:
        return layer.results(*layer.looped(_lstm_cell))
    weights, (h, c) = (node.tensor(1), node.tensor(2), node.optional_tensor(3)), layer.initial
    return layer.results(*node.b.results(ms.LstmOp(layer.x, *weights, h, c, layer.direction)))
