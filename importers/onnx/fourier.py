"""ONNX's Fourier transforms, as products with a matrix of cosines and sines, and its windows.

A complex number is a last axis of size 2. The frames of speech models are short enough that one
product is no slower than the many small steps of an FFT.
"""

from math import pi

import numpy as np
from onnx import TensorProto
from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.builders.sizes import regrouped
from ...dialects.ms.core.base import require, require_shape
from ..common.node import Converters, Node
from .values import dtype_from

CONVERTERS = Converters()


def _roots(rows: int, columns: int, length: int, inverse: bool) -> ms.Array:
    """The factor of each input in each output, as [rows, 2, columns, 2]."""
    require(length > 0, f"the length must be positive, but is {length}")
    row, column = np.divmod(builders.counting(rows * columns).reshape(rows, columns), columns)
    angles = (2 if inverse else -2) * pi / length * (row * column % length)
    # sin(π) stays 1e-16. Models take a phase as atan(imaginary / real), and rely on rounding
    # errors, which every FFT has, to keep that from 0 / 0.
    cos, sin = np.cos(angles), np.sin(angles)
    roots = np.stack([np.stack([cos, sin], -1), np.stack([-sin, cos], -1)], 1)
    return roots / length if inverse else roots


def _transformed(b: ms.GraphBuilder, x: SSAValue, roots: ms.Array) -> SSAValue:
    """Along the last axis but one of x, whose last has a real part and perhaps an imaginary one."""
    rank, parts = ms.rank_of(x), builders.size_along(x, -1)
    require(parts in (1, 2), f"the last axis must have size 1 or 2, but the input is {x.type}")
    leading = [[axis] for axis in range(rank - 2)]
    rows = builders.widened(b, regrouped(b, x, [*leading, [rank - 2, rank - 1]]))
    require(ms.dtype_of(rows).kind == "f", f"the input must be of floats, but is {x.type}")
    matrix = roots[:, :parts].reshape(len(roots) * parts, roots.shape[2] * roots.shape[3])
    y = builders.matmul(b, rows, b.constant(matrix.astype(ms.dtype_of(rows))))
    y = builders.reshape(b, y, [*builders.dimensions(b, x)[:-2], *roots.shape[2:]])
    return b.cast(y, ms.dtype_of(x))


@CONVERTERS.register("DFT")
def dft(node: Node) -> SSAValue:
    """A one-sided inverse takes half of a spectrum, and gives a real signal."""
    b, x = node.b, node.tensor(0)
    inverse, one_sided = node.flag("inverse"), node.flag("onesided")
    axis = node.integer("axis", 1 if node.version < 20 else -2, at=2)
    axis = builders.from_start(axis, ms.rank_of(x))
    require(axis < ms.rank_of(x) - 1, "the last axis has the parts of complex numbers")
    given, is_half = builders.size_along(x, axis), inverse and one_sided
    length = node.integer("dft_length", 2 * given - 2 if is_half else given, at=1)
    bins = length // 2 + 1 if one_sided else length
    used = min(given, bins if is_half else length)
    roots = _roots(used, length if is_half else bins, length, inverse)
    if is_half:  # Each bin stands for its mirror image too, unless it is its own.
        roots[1 : (length + 1) // 2] *= 2
        roots = roots[..., :1]
    x = builders.swap_axes(b, b(ms.SliceOp(x, axis, 0, used)), axis, -2)
    return builders.swap_axes(b, _transformed(b, x, roots), axis, -2)


@CONVERTERS.register("STFT")
def stft(node: Node) -> SSAValue:
    b, x, hop = node.b, node.tensor(0), node.integer("frame_step", at=1)
    x = builders.unsqueeze(b, x, [2]) if ms.rank_of(x) == 2 else x
    require(ms.rank_of(x) == 3 and hop > 0, f"cannot cut {x.type} into frames {hop} apart")
    window = node.optional_tensor(2)
    if node.has("frame_length", at=3):
        length = node.integer("frame_length", at=3)
    else:
        length = builders.size_along(x, 1) if window is None else builders.size_along(window, 0)
    require_shape("the window", window, (length,))
    roots = _roots(
        length, length // 2 + 1 if node.flag("onesided", True) else length, length, False
    )

    spare = builders.combined(b, ms.SubOp, builders.dimension(b, x, 1), length - hop)
    starts = builders.positions(b, builders.combined(b, ms.FloorDivOp, spare, hop))
    starts = builders.unsqueeze(b, builders.scaled(b, starts, hop), [1])
    frames = b(ms.GatherOp(x, b(ms.AddOp(starts, builders.positions(b, length))), 1))
    if window is not None:
        frames = b(ms.MulOp(frames, builders.unsqueeze(b, window, [1])))
    return _transformed(b, frames, roots)


def _cosine_window(node: Node, *terms: float) -> SSAValue:
    size = node.integer("size", at=0)
    angles = 2 * pi * builders.counting(size) / (size - (not node.flag("periodic", True)))
    window = np.cos(np.outer(angles, range(len(terms)))) @ np.array(terms)
    dtype = dtype_from(node.integer("output_datatype", TensorProto.FLOAT))
    return node.b.constant(window.astype(dtype))


@CONVERTERS.register("HammingWindow")
def hamming_window(node: Node) -> SSAValue:
    alpha, beta = (25 / 46, 21 / 46) if node.version < 29 else (0.54, 0.46)
    return _cosine_window(node, node.number("alpha", alpha), -node.number("beta", beta))


CONVERTERS["HannWindow"] = lambda node: _cosine_window(node, 0.5, -0.5)
CONVERTERS["BlackmanWindow"] = lambda node: _cosine_window(node, 0.42, -0.5, 0.08)
