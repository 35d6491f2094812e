"""Cases for ONNX's larger ops, in forms that its own node tests leave out."""

import numpy as np
import pytest
from onnx import TensorProto

from tests.support.model_files import Const, floats, ints


def case(op, *operands, **attrs):
    return pytest.param(op, operands, attrs, id=op)


def small(*shape):
    return floats(*shape) / 4


def scales(*values):
    return Const(np.float32(values))


def recurrent(gates, sides=1):
    """X, W, R and B for 4 steps, a batch of 3, 2 features and 5 cells."""
    width = 5 * gates
    return floats(4, 3, 2), small(sides, width, 2), small(sides, width, 5), small(sides, 2 * width)


X, IMAGE = floats(2, 3, 4), floats(2, 4, 7, 6)
Q, K, V = floats(2, 4, 3, 6), floats(2, 2, 5, 6), floats(2, 2, 5, 7)
PAST = floats(2, 2, 1, 6), floats(2, 2, 1, 7)
BLIND = np.tri(3, 5, -1, dtype=bool)  # The first query sees no key.
BYTES, KERNEL = (abs(IMAGE) * 30).astype(np.uint8), (floats(3, 4, 2, 2) * 9).astype(np.int8)
HALF, MIDDLE = Const(np.float32(0.5)), Const(np.uint8(101))
# An integer over an odd number is never a tie, which one rounding of a float would decide.
STEPS = scales(1 / 99, 1 / 51, 1 / 33)
# The sums of its products are too large for an f32.
BRIGHT = (255 - abs(floats(2, 700, 2, 3))).astype(np.uint8)
FROM_BYTES = BYTES, HALF, MIDDLE

CASES = [
    case("Attention", Q, K, V, BLIND, scale=0.3),
    case("Attention", Q, K, V, floats(4, 3, 6), *PAST, is_causal=1, softcap=2.0, results=3),
    case("Attention", Q, K, V, BLIND[:, :4], None, None, ints(2, 5), is_causal=1),
    case("Attention", Q, K, V, left_window_size=1, right_window_size=2, opset=25),
    case("Attention", X, floats(2, 5, 2), floats(2, 5, 3), q_num_heads=2, kv_num_heads=1),
    case("RotaryEmbedding", Q, floats(2, 3, 2), floats(2, 3, 2), rotary_embedding_dim=4),
    case("RotaryEmbedding", Q, floats(9, 3), floats(9, 3), ints([1, 8, 0]), interleaved=1),
    case("RotaryEmbedding", X, floats(2, 3, 1), floats(2, 3, 1), num_heads=2),
    case("RNN", *recurrent(1, 2), direction="bidirectional", hidden_size=5, results=2),
    case("GRU", *recurrent(3), None, small(1, 3, 5), hidden_size=5, results=2),
    case("GRU", *recurrent(3), linear_before_reset=1, hidden_size=5, results=2),
    case("LSTM", *recurrent(4), None, small(1, 3, 5), small(1, 3, 5), hidden_size=5, results=2),
    case("LSTM", *recurrent(4), None, None, None, small(1, 15), hidden_size=5, results=2),
    case("Einsum", Q, floats(2, 4, 5, 6), equation="bhsd, bhtd -> bhst"),
    case("Einsum", X, floats(4, 3, 5), floats(5, 6), equation="aij,jik,kB"),
    case("Einsum", X, floats(5, 1, 4, 2), equation="...ij,...jk->k...i"),
    case("Einsum", floats(3, 2, 3, 3), floats(4), equation="ijii,k->ki"),
    case("Resize", IMAGE, None, scales(1, 1, 2, 1.5), mode="linear"),
    case("Resize", IMAGE, None, None, [2, 4, 3, 11], mode="cubic", antialias=1),
    case("Resize", IMAGE, None, None, [4], axes=[-1], nearest_mode="ceil"),
    case("Resize", IMAGE, None, scales(1, 1, 1.1, 0.4), mode="linear", antialias=1),
    case("GridSample", IMAGE, small(2, 3, 5, 2) * 2),
    case("GridSample", IMAGE, floats(2, 3, 5, 2), padding_mode="reflection", align_corners=1),
    case("GridSample", IMAGE, floats(2, 3, 5, 2), padding_mode="reflection", mode="nearest"),
    case("Upsample", IMAGE, scales(1, 1, 2, 3), opset=9),
    case("ConvTranspose", IMAGE, floats(4, 3, 3, 2), floats(3), strides=[2, 3], pads=[1, 0, 0, 1]),
    case("ConvTranspose", X, floats(3, 2, 3), strides=[2], output_padding=[1], dilations=[2]),
    case("DepthToSpace", IMAGE, blocksize=2, mode="CRD"),
    case("SpaceToDepth", floats(2, 3, 4, 6), blocksize=2, mode="CRD", opset=28),
    case("LpPool", IMAGE, kernel_shape=[2, 3], strides=[2, 1], p=3),
    case("GlobalLpPool", IMAGE),
    case("InstanceNormalization", X, floats(3), floats(3), epsilon=0.5),
    case("GroupNormalization", IMAGE, floats(4), floats(4), num_groups=2),
    case("MeanVarianceNormalization", IMAGE, axes=[1, 3], opset=29),
    case("LpNormalization", X, axis=1),
    case("LpNormalization", abs(X), p=1),
    case("LRN", floats(4, 4, 2, 3), size=3, alpha=0.5),
    case("CumSum", X, Const(-2), exclusive=1, reverse=1),
    case("Hardmax", np.round(X), axis=1),
    case("OneHot", ints([0, -1], [2, 1]), Const(3), np.float32([2, 5]), axis=1),
    case("EyeLike", floats(3, 4), k=-1, dtype=TensorProto.INT32),
    case("NonZero", np.round(X)),
    case("Compress", X, np.array([True, False, True]), axis=-2),
    case("Compress", X, np.array([False, False]), axis=2),
    case("Compress", X, X.ravel()[:20] > 0),
    case("ScatterND", X, ints([1, 2], [1, 2]), floats(2, 4), reduction="add"),
    case("ScatterElements", floats(2, 3), ints([2], [-3]), floats(2, 1), axis=1),
    case("QuantizeLinear", np.float32([0.25, 0.75, -0.25, 900, -900]), HALF, MIDDLE),
    case("QuantizeLinear", X, STEPS, Const(np.int8([1, -2, 3]))),
    case("DequantizeLinear", KERNEL, STEPS, axis=0),
    case("DequantizeLinear", KERNEL, floats(3, 2, 2, 2), block_size=3),
    case("DynamicQuantizeLinear", X, results=3),
    case("MatMulInteger", BYTES, BYTES[0, 0].T, MIDDLE, MIDDLE),
    case("MatMulInteger", BRIGHT[0, :, 0].T, BRIGHT[0, :, 1]),
    case("ConvInteger", BRIGHT, BRIGHT[..., :2]),
    case("ConvInteger", BRIGHT, BRIGHT[:, :350], group=2),
    case("ConvInteger", BYTES, KERNEL, MIDDLE, pads=[1, 0, 0, 1]),
    case("QLinearMatMul", *FROM_BYTES, BYTES[0, 0].T, scales(1 / 333), MIDDLE, HALF, MIDDLE),
    case("QLinearConv", *FROM_BYTES, KERNEL, STEPS, Const(np.int8([0, 0, 0])), HALF, MIDDLE),
]
