"""ONNX's random numbers, by SplitMix64: each is a hash of the seed and of its own number.

A parameter of the model counts the numbers that a node has drawn. So each call draws new ones, and
no pass can fold or merge them. They are not the numbers of any other engine.
"""

from collections.abc import Callable, Sequence
from math import pi
from zlib import crc32

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import F32, FLOATS
from ..common.node import Converters, Node
from .values import dtype_or

CONVERTERS = Converters()

_U64 = np.dtype(np.uint64)
_STEP = 0x9E3779B97F4A7C15
_ROUNDS = (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)
_BITS = 24
"""Of a fraction, which f32 then holds exactly."""


def _fractions(node: Node, shape: Sequence[ms.Size]) -> tuple[SSAValue, SSAValue]:
    """Two tensors, uniform from 0 to just below 1. The default seed is the node's name."""
    b, size = node.b, builders.size_product(node.b, shape)
    seed = crc32((repr(node.number("seed")) if node.has("seed") else node.name).encode())

    def word(n: int) -> SSAValue:
        return b.constant(np.array(n, _U64))

    counter, state = b(ms.ParameterOp(word(0), f"drawn by {node.name}")), b(ms.InitialStateOp())
    drawn = b(ms.LoadOp(counter, state))
    b(ms.AssignOp(counter, b(ms.AddOp(drawn, b.cast(builders.size_value(b, size), _U64))), state))
    z = b(ms.AddOp(b.cast(builders.positions(b, size), _U64), drawn))
    z = b(ms.AddOp(b(ms.MulOp(z, word(_STEP))), word(seed)))
    for shift, factor in _ROUNDS:
        z = b(ms.MulOp(b(ms.BitwiseXorOp(z, b(ms.ShiftRightOp(z, word(shift))))), word(factor)))
    z = builders.reshape(b, z, shape)
    halves = b(ms.ShiftRightOp(z, word(64 - _BITS))), b(ms.BitwiseAndOp(z, word(2**_BITS - 1)))
    high, low = (builders.scaled(b, b.cast(x, F32), 2.0**-_BITS) for x in halves)
    return high, low


def _uniform(node: Node, shape: Sequence[ms.Size]) -> SSAValue:
    b, low = node.b, node.number("low", 0)
    x = builders.scaled(b, _fractions(node, shape)[0], node.number("high", 1) - low)
    return b(ms.AddOp(x, b.scalar(low, x)))


def _normal(node: Node, shape: Sequence[ms.Size]) -> SSAValue:
    """By Box and Muller's transform."""
    b, (u, v) = node.b, _fractions(node, shape)
    radius = b(ms.SqrtOp(builders.scaled(b, b(ms.LogOp(b(ms.SubOp(b.scalar(1, u), u)))), -2)))
    x = b(ms.MulOp(radius, b(ms.CosOp(builders.scaled(b, v, 2 * pi)))))
    x = builders.scaled(b, x, node.number("scale", 1))
    return b(ms.AddOp(x, b.scalar(node.number("mean", 0), x)))


def _register(name: str, draw: Callable[[Node, Sequence[ms.Size]], SSAValue]) -> None:
    def convert(node: Node, shape: Sequence[ms.Size], default: ms.DType) -> SSAValue:
        dtype = dtype_or(node.integer("dtype", 0), default)
        require(dtype in FLOATS, f"the result must be of floats, not {dtype}")
        return node.b.cast(draw(node, shape), dtype)

    CONVERTERS[name] = lambda node: convert(node, node.integers("shape"), F32)
    CONVERTERS[f"{name}Like"] = lambda node: convert(
        node, builders.dimensions(node.b, node.tensor(0)), ms.dtype_of(node.tensor(0))
    )


_register("RandomUniform", _uniform)
_register("RandomNormal", _normal)
