"""Recurrent layers."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import AttrSizedOperandSegments, irdl_op_definition, operand_def, opt_operand_def

from ..core.attributes import attribute, choice
from ..core.base import PrimitiveOp, common_dtype, require, require_shape, row_major
from ..core.types import DYNAMIC, FLOATS, Array, dims_of, may_fit, product, tensor

Direction = Literal["forward", "reverse", "bidirectional"]


@irdl_op_definition
class LstmOp(PrimitiveOp):
    """One layer of ONNX's LSTM. For each step x of the input [T, B, I], in each of D directions:

        i, o, f, g = x · weightᵀ + h · recurrenceᵀ + bias[:4H] + bias[4H:]
        c = sigmoid(f) · c + sigmoid(i) · tanh(g)
        h = sigmoid(o) · tanh(c)

    The weight is [D, 4H, I], the recurrence [D, 4H, H] and the bias [D, 8H]. The states [D, B, H]
    start as given, or at zero. The results are every h, as [T, D, B, H], the last h and the last c.
    """

    name = "ms.lstm"
    input = operand_def()
    weight = operand_def()
    recurrence = operand_def()
    bias = opt_operand_def()
    initial_h = opt_operand_def()
    initial_c = opt_operand_def()
    direction: Direction = attribute(choice(Direction), "forward")
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    def __init__(
        self,
        input: SSAValue,
        weight: SSAValue,
        recurrence: SSAValue,
        bias: SSAValue | None = None,
        initial_h: SSAValue | None = None,
        initial_c: SSAValue | None = None,
        direction: Direction = "forward",
    ) -> None:
        super().__init__(input, weight, recurrence, bias, initial_h, initial_c, direction=direction)

    def infer(self) -> Sequence[Attribute]:
        count = 2 if self.direction == "bidirectional" else 1
        require_shape("the input", self.input, (DYNAMIC,) * 3)
        require_shape("recurrence", self.recurrence, (count, DYNAMIC, DYNAMIC))
        (steps, batch, width), hidden = dims_of(self.input), dims_of(self.recurrence)[2]
        gates, state = product((4, hidden)), (count, batch, hidden)
        require_shape("recurrence", self.recurrence, (count, gates, hidden))
        require_shape("weight", self.weight, (count, gates, width))
        require_shape("bias", self.bias, (count, product((2, gates))))
        require_shape("initial_h", self.initial_h, state)
        require_shape("initial_c", self.initial_c, state)
        require(
            all(may_fit(1, size) for size in (steps, batch, width, hidden)),
            f"the input {self.input.type} and the recurrence must not be empty",
        )
        dtype = common_dtype(FLOATS, *self.operands)
        return [tensor((steps, *state), dtype), tensor(state, dtype), tensor(state, dtype)]

    @staticmethod
    def compute(
        x: Array,
        weight: Array,
        recurrence: Array,
        bias: Array | None,
        initial_h: Array | None,
        initial_c: Array | None,
        direction: str,
    ) -> tuple[Array, Array, Array]:
        count, gates, hidden = recurrence.shape
        y = np.empty((len(x), count, x.shape[1], hidden), x.dtype)
        h = np.zeros(y.shape[1:], x.dtype) if initial_h is None else initial_h.copy()
        c = np.zeros(y.shape[1:], x.dtype) if initial_c is None else initial_c.copy()
        for d in range(count):
            matrix = row_major(recurrence[d].T)
            projected = row_major(x) @ row_major(weight[d].T)
            if bias is not None:
                projected += bias[d, :gates] + bias[d, gates:]
            for t in range(len(x))[:: -1 if d or direction == "reverse" else 1]:
                i, o, f, g = np.split(projected[t] + row_major(h[d]) @ matrix, 4, axis=1)
                c[d] = c[d] / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
                y[t, d] = h[d] = np.tanh(c[d]) / (1 + np.exp(-o))
        return y, h, c
