"""Lite's activations, which are a primitive of their own and an attribute of many others."""

from collections.abc import Callable

import numpy as np
from xdsl.ir import Operation, SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ..common.converters import softsign
from ..common.node import Node
from .operands import computed_scalar

_Activation = Callable[[Node, SSAValue], SSAValue]


def _plain(op: Callable[[SSAValue], Operation]) -> _Activation:
    return lambda node, x: node.b(op(x))


def clip(node: Node, x: SSAValue) -> SSAValue:
    node.ignore("min", "max")  # The operands win.
    return builders.clip(node.b, x, _bound(node, "min", 1, x), _bound(node, "max", 2, x))


def _bound(node: Node, name: str, at: int, x: SSAValue) -> SSAValue:
    """An integer is left alone by a bound beyond its type, as exporters write for no bound."""
    if (computed := computed_scalar(node, at, x)) is not None:
        return computed
    bound = node.number(name, at=at)
    if (dtype := ms.dtype_of(x)).kind in "iu":
        bound = min(max(bound, np.iinfo(dtype).min), np.iinfo(dtype).max)
    return builders.scalar(node.b, bound, x)


KINDS: dict[int | str, _Activation] = {
    0: lambda node, x: x,
    1: lambda node, x: builders.activation(node.b, x, "relu"),
    2: _plain(ms.SigmoidOp),
    3: lambda node, x: builders.activation(node.b, x, "relu6"),
    4: lambda node, x: node.b(ms.EluOp(x, node.number("alpha"))),
    5: lambda node, x: node.b(ms.LeakyReluOp(x, node.number("alpha"))),
    6: _plain(ms.AbsOp),
    8: softsign,
    9: _plain(ms.SoftplusOp),
    10: _plain(ms.TanhOp),
    12: _plain(ms.HardSwishOp),
    13: _plain(ms.HardSigmoidOp),
    16: clip,
    18: _plain(ms.SiluOp),
    19: lambda node, x: node.b(ms.GeluOp(x, node.flag("approximate"))),
}

# The others have parameters, for which only the Activation primitive has slots.
_FUSED = {code: kind for code, kind in KINDS.items() if code not in (4, 5, 16, 19)}


def activated(node: Node, x: SSAValue) -> SSAValue:
    """Applies the activation that is fused into a primitive."""
    return node.choice("activation", _FUSED)(node, x)
