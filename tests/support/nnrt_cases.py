"""At least one use of each operation, with results that none of our kernels made."""

import math

import numpy as np

from . import nnrt_references as ref
from .nnrt_operations import Tensor, case, const, f32, i8, i32, normal

X, Y, ROW = 4 * normal(2, 3, 4), normal(2, 3, 4, seed=1), normal(4)
POSITIVE, WHOLE = np.abs(X) + 0.5, np.round(Y)
P, Q = X > 0, Y > -0.5
IMAGE, DEEP = normal(2, 5, 6, 4), normal(2, 2, 3, 8)
RELU, RELU6, SAME, VALID = i8(1), i8(2), i8(0), i8(1)
erf = np.vectorize(math.erf)


def relu(x):
    return np.maximum(x, 0)


def elementwise():
    for op, f in {
        "ABS": np.abs, "CEIL": np.ceil, "COS": np.cos, "ERF": erf, "EXP": np.exp,
        "FLOOR": np.floor, "NEG": np.negative, "RELU": relu, "ROUND": np.rint,
        "SIGMOID": ref.sigmoid, "SIN": np.sin, "SQUARE": np.square, "TANH": np.tanh,
        "RELU6": lambda x: np.clip(x, 0, 6),
        "HARD_SIGMOID": lambda x: np.clip(x + 3, 0, 6) / 6,
        "HSWISH": lambda x: x * np.clip(x + 3, 0, 6) / 6,
        "SWISH": lambda x: x * ref.sigmoid(x),
        "GELU": lambda x: x / 2 * (1 + erf(x / 2**0.5)),
    }.items():  # fmt: skip
        yield case(op, [X], f(X))
    for op, f in {"LOG": np.log, "SQRT": np.sqrt, "RECIPROCAL": np.reciprocal}.items():
        yield case(op, [POSITIVE], f(POSITIVE))
    for op in (
        "EQUAL",
        "NOT_EQUAL",
        "LESS",
        "LESS_EQUAL",
        "GREATER",
        "GREATER_EQUAL",
        "MAXIMUM",
        "MINIMUM",
    ):
        yield case(op, [WHOLE, WHOLE[0]], getattr(np, op.lower())(WHOLE, WHOLE[0]))
    yield case("RSQRT", [POSITIVE], POSITIVE**-0.5)
    yield case("LOGICAL_NOT", [P], ~P)
    yield case("LOGICAL_AND", [P, Q], P & Q)
    yield case("LOGICAL_OR", [P, Q], P | Q)
    yield case("MOD", [f32([7, -7, 7.5]), f32([-3, 3, 2])], f32([1, -1, 1.5]))
    yield case("ADD", [X, ROW], np.clip(X + ROW, 0, 6), activationtype=RELU6)
    yield case("SUB", [X, ROW], relu(X - ROW), activationtype=RELU)
    yield case("MUL", [X, ROW], relu(X * ROW), activation_type=RELU)
    yield case("DIV", [X, ROW], relu(X / ROW), activationtype=RELU)
    for mode, want in enumerate([X * Y, X + Y, np.maximum(X, Y)]):
        yield case("ELTWISE", [X, Y], want, mode=i8(mode))
    yield case("SQUARED_DIFFERENCE", [X, ROW], (X - ROW) ** 2)
    yield case("POW", [POSITIVE, ROW], (2 * POSITIVE + 1) ** ROW, scale=2.0, shift=1.0)
    yield case("EXP", [Y], 3 ** (0.5 * Y - 1), base=3.0, scale=0.5, shift=-1.0)
    yield case(
        "GELU",
        [X],
        X / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (X + 0.044715 * X**3))),
        approximate=True,
    )
    yield case("LEAKY_RELU", [X], np.where(X < 0, 0.25 * X, X), negative_slope=0.25)
    yield case("CLIP", [X], np.clip(X, -1, 2), min=-1.0, max=2.0)
    yield case("PRELU", [X, const(ROW)], np.where(X < 0, ROW * X, X))
    yield case("BIAS_ADD", [X, const(ROW)], X + ROW)
    yield case(
        "SCALE",
        [X, ROW[:3], ROW[1:]],
        relu(X * ROW[:3, None] + ROW[1:, None]),
        axis=1,
        activationtype=RELU,
    )
    yield case("SELECT", [P, X, Y], np.where(P, X, Y))
    yield case("SELECT", [np.array([True, False]), X, Y], np.stack([X[0], Y[1]]))
    yield case("WHERE", [P, X, Y], np.where(P, X, Y))
    yield case("ASSERT", [np.array([True]), X], np.array([True]), summarize=2)


def creation():
    yield case("CAST", [X, const(4)], np.trunc(X).astype(i32))
    stored = Tensor(i8([[-128, 0], [3, 127]]), quant={"scales": [0.5, 2], "zero_points": [1, -1]})
    yield case("QUANT_DTYPE_CAST", [stored], f32([[-64.5, -0.5], [8, 256]]), src_t=2, dst_t=11)
    stored = Tensor(i8([1, -1, 3, 127, -128]), quant={"scales": [0.5]})
    yield case("QUANT_DTYPE_CAST", [f32([0.25, -0.25, 1.25, 99, -99])], stored, src_t=43, dst_t=32)
    yield case("SHAPE", [X], i32([2, 3, 4]))
    yield case("RANK", [X], i32(3))
    yield case("RANGE", [X], i32([7, 4, 1]), start=7, limit=0, delta=-3)
    yield case("FILL", [f32(1.5), const([2, 3])], np.full((2, 3), 1.5))
    yield case("CONSTANT_OF_SHAPE", [const([2, 3])], np.full((2, 3), 7), data_type=4, value=[7.0])
    yield case(
        "ONE_HOT", [i32([2, -1]), const(3), f32(5), f32(1)], f32([[1, 1], [1, 1], [5, 1]]), axis=0
    )
    places, dense = i32([[0, 2], [1, 0]]), f32([[0, 0, 5], [7, 0, 0]])
    yield case("SPARSE_TO_DENSE", [places, f32([5, 7]), const([2, 3])], dense)
    yield case("SCATTER_ND", [places, f32([5, 7]), const([2, 3])], dense)


def movement():
    yield case("RESHAPE", [X, const([0, -1, 2])], X.reshape(2, 6, 2))
    yield case("FLATTEN", [X], X.reshape(2, 12))
    yield case("SQUEEZE", [X[:1, :1]], X[:1, 0], axis=[-2])
    yield case("UNSQUEEZE", [X], X[:, None], axis=1)
    yield case("EXPAND_DIMS", [X, const(-1)], X[..., None])
    yield case("TRANSPOSE", [X, const([2, 0, 1])], X.transpose(2, 0, 1))
    yield case("BROADCAST_TO", [ROW], np.stack([ROW] * 3), shape=[3, 4])
    yield case("TILE", [X, const([2, 1, 2, 3])], np.tile(X, (2, 1, 2, 3)))
    yield case("TILE", [X, const([3, 2])], np.tile(X, (2, 1, 3)), dims=[2, 0])
    yield case("CONCAT", [X, Y[:, :2], Y], np.concatenate([X, Y[:, :2], Y], 1), axis=1)
    yield case("STACK", [X, Y], np.stack([X, Y], -1), axis=-1)
    yield case("UNSTACK", [X], [X[:, 0], X[:, 1], X[:, 2]], axis=1)
    yield case("SPLIT", [X], np.split(X, [1], 2), axis=2, output_num=2, size_splits=[1, -1])
    yield case("SPLIT", [X], np.split(X, 2))
    yield case("SLICE", [X, const([1, 1]), const([2, -1])], X[1:, :, 1:3], axes=[2, 0])
    bounds = const([1, 0, 2]), const([2, 0, 0]), const([1, 1, -1])
    yield case(
        "STRIDED_SLICE",
        [X, *bounds],
        X[1, ..., 2::-1],
        end_mask=4,
        ellipsis_mask=2,
        shrink_axis_mask=1,
    )
    yield case("CROP", [X, Y[:, :2, :2]], X[:, 1:, 2:], axis=1, offset=[1, 2])
    amounts = [[0, 1], [2, 0], [1, 2]]
    yield case(
        "PAD", [X, const(amounts)], np.pad(X, amounts, constant_values=3), constant_value=3.0
    )
    for number, mode in ((1, "reflect"), (2, "symmetric")):
        yield case("PAD", [X, const(amounts)], np.pad(X, amounts, mode), padding_mode=i32(number))
    yield case("GATHER", [X, i32([[2, 0]]), const([1])], X[:, [[2, 0]]])
    yield case("GATHER_ND", [X, i32([[1, 2], [0, 1]])], X[[1, 0], [2, 1]])


def reductions():
    for kind in ("MEAN", "PROD", "MAX", "MIN", "SUM"):
        want = getattr(np, kind.lower())(Y, (0, 2), keepdims=True)
        yield case(f"REDUCE_{kind}", [Y, const([0, -1])], want, keep_dims=True, coeff=0.0)
        yield case(f"REDUCE_{kind}", [Y, const([0, -1])], 3 * want, keep_dims=True, coeff=3.0)
    yield case("REDUCE_SUM", [f32([[1, 2], [3, 4]]), const([1])], f32([6, 14]), coeff=2.0)
    yield case("REDUCE_MAX", [X, const([0, 1, 2])], X.max().reshape(1))
    yield case("RANK", [X], i32([3]))
    yield case("REDUCE_SUM", [X, const([1])], 3 * X.sum((1, 2)), reduce_to_end=True, coeff=3.0)
    yield case("REDUCE_L2", [X, const([1])], np.linalg.norm(X, axis=1))
    yield case("REDUCE_ALL", [Q, const([0])], Q.all(0))
    yield case("ALL", [WHOLE, const([0])], WHOLE.all(0, keepdims=True), keep_dims=1)
    yield case("SOFTMAX", [X], np.exp(X) / np.exp(X).sum(1, keepdims=True), axis=1)
    yield case("LOG_SOFTMAX", [X], X - np.log(np.exp(X).sum(0)))
    row = f32([[3, 1, 5, 3, 4]])
    yield case("TOP_K", [row, const(3)], [f32([[5, 4, 3]]), i32([[2, 4, 0]])], axis=1)
    yield case(
        "TOP_K", [row, const(3)], [f32([[3, 5, 4]]), i32([[0, 2, 4]])], axis=-1, sorted=False
    )
    yield case("ARG_MAX", [X], X.argmax(-1))
    yield case("ARG_MAX", [X], X.max(1, keepdims=True), axis=1, keepdims=True, out_max_value=True)
    yield case("ARG_MAX", [row], i32([[2, 4]]), top_k=2)


def images():
    pool = {"kernel_shape": [3, 2], "strides": [2, 1]}
    want = ref.on_nchw("AveragePool", IMAGE, pads=[1, 0, 1, 1], **pool)
    yield case("AVG_POOL", [IMAGE], want, kernel_size=[3, 2], stride=[2, 1], pad_mode=SAME)
    yield case("AVG_POOL", [IMAGE], IMAGE.mean((1, 2), keepdims=True), **{"global": True})
    want = relu(ref.on_nchw("MaxPool", IMAGE, pads=[2, 0, 1, 1], **pool))
    yield case(
        "MAX_POOL",
        [IMAGE],
        want,
        kernel_size=[3, 2],
        stride=[2, 1],
        pad=[2, 1, 0, 1],
        activation_type=RELU,
    )
    w, bias = normal(6, 3, 2, 2), normal(6)
    want = ref.on_nchw(
        "Conv", IMAGE, w, bias, group=2, strides=[2, 1], dilations=[1, 2], pads=[1, 2, 0, 3]
    )
    weights = const(w), const(bias)
    yield case(
        "CONV2D",
        [IMAGE, *weights],
        relu(want),
        strides=[2, 1],
        dilation=[1, 2],
        pad=[1, 0, 2, 3],
        group=2,
        activation_type=RELU,
    )
    want = (
        np.pad(ref.conv_transpose(IMAGE, w, 0, (2, 3), 2), [(0, 0), (0, 0), (0, 1), (0, 0)]) + bias
    )
    yield case(
        "CONV2D_TRANSPOSE",
        [IMAGE, *weights],
        want[:, 1:, 2:],
        strides=[2, 3],
        pad=[1, 0, 2, 0],
        output_paddings=[0, 1],
        group=2,
    )
    want = np.pad(ref.conv_transpose(IMAGE, w, 0, (2, 3), 2), [(0, 0), (0, 1), (0, 1), (0, 0)])
    yield case(
        "CONV2D_TRANSPOSE",
        [IMAGE, *weights],
        want + bias,
        strides=[2, 3],
        output_paddings=1,
        group=2,
    )
    w = normal(6, 3, 3, 4)
    want = ref.conv_transpose(IMAGE, w, bias, (2, 2))[:, :-1, :-1]
    yield case(
        "CONV2D_TRANSPOSE", [IMAGE, const(w), const(bias)], want, strides=[2, 2], pad_mode=SAME
    )
    w, bias = normal(8, 2, 3, 1), normal(8)
    want = ref.on_nchw("Conv", IMAGE, w, bias, group=4)
    yield case("DEPTHWISE_CONV2D_NATIVE", [IMAGE, const(w), const(bias)], want, pad_mode=VALID)
    for number, mode in enumerate(["asymmetric", "align_corners", "half_pixel"]):
        want = ref.on_nchw(
            "Resize",
            DEEP,
            None,
            None,
            np.array([2, 8, 5, 4]),
            mode="linear",
            coordinate_transformation_mode=mode,
        )
        yield case(
            "RESIZE_BILINEAR",
            [DEEP],
            want,
            new_height=5,
            new_width=4,
            coordinate_transform_mode=i8(number),
        )
    want = ref.on_nchw(
        "Resize",
        DEEP,
        None,
        None,
        np.array([2, 8, 4, 6]),
        mode="linear",
        coordinate_transformation_mode="asymmetric",
    )
    yield case(
        "RESIZE_BILINEAR", [DEEP], want, new_height=4, new_width=9, preserve_aspect_ratio=True
    )
    for number, mode in enumerate(["DCR", "CRD"]):
        want = ref.on_nchw("DepthToSpace", DEEP, blocksize=2, mode=mode)
        yield case("DEPTH_TO_SPACE", [DEEP], want, block_size=2, mode=i32(number))
    yield case(
        "SPACE_TO_DEPTH",
        [IMAGE[:, :4]],
        ref.on_nchw("SpaceToDepth", IMAGE[:, :4], blocksize=2),
        block_size=2,
    )
    margins = [[1, 2], [2, 4]]
    blocks = ref.space_to_batch(IMAGE, (2, 3), margins)
    yield case("SPACE_TO_BATCH_ND", [IMAGE], blocks, block_shape=[2, 3], paddings=margins)
    yield case("BATCH_TO_SPACE_ND", [blocks], IMAGE, blocksize=[2, 3], crops=margins)
    # The second box is suppressed by the first, and the third moves down by its height.
    anchors = f32([[1, 1, 2, 2], [1, 1.1, 2, 2], [5, 5, 2, 4]])
    codes, scores = (
        f32([[[0] * 4, [0] * 4, [10, 0, 0, 0]]]),
        f32([[[0, 0.9, 0], [0, 0.8, 0], [0, 0.1, 0.7]]]),
    )
    yield case(
        "DETECTION_POST_PROCESS",
        [codes, scores, const(anchors)],
        [
            f32([[[0, 0, 2, 2], [6, 3, 8, 7], [0] * 4]]),
            f32([[0, 1, 0]]),
            f32([[0.9, 0.7, 0]]),
            f32([2]),
        ],
        scale=[5.0, 5.0, 10.0, 10.0],
        nms_iou_threshold=0.5,
        nms_score_threshold=0.2,
        max_detections=3,
        max_classes_per_detection=1,
        num_classes=2,
    )


def layers():
    yield case("MATMUL", [X, Y[0]], relu(X @ Y[0].T), transpose_b=True, activation_type=RELU)
    yield case("MATMUL", [X, Y], X.swapaxes(1, 2) @ Y, transpose_a=True)
    w, bias = normal(5, 4), normal(5)
    yield case(
        "FULL_CONNECTION", [X, const(w), const(bias)], X.reshape(6, 4) @ w.T + bias, has_bias=True
    )
    yield case("FULL_CONNECTION", [X, const(w)], relu(X @ w.T), axis=2, activationtype=RELU)
    yield case("FULL_CONNECTION", [X, const(w), const(bias)], X @ w.T, axis=2, has_bias=False)
    yield case(
        "LAYER_NORM",
        [X, const(Y[0]), const(Y[1])],
        ref.normalised(X, (1, 2), 0.5) * Y[0] + Y[1],
        epsilon=0.5,
    )
    gamma, beta, mean, variance = POSITIVE.reshape(6, 4)[:4]
    want = (X - mean) / np.sqrt(variance + 0.5) * gamma + beta
    yield case("BATCH_NORM", [X, *map(const, (gamma, beta, mean, variance))], want, epsilon=0.5)
    yield case(
        "INSTANCE_NORM",
        [IMAGE, gamma, beta],
        ref.normalised(IMAGE, (1, 2), 0.5) * gamma + beta,
        epsilon=0.5,
    )
    yield case(
        "L2_NORMALIZE",
        [X],
        relu(X / np.linalg.norm(X, axis=1, keepdims=True)),
        axis=[1],
        activation_type=RELU,
    )
    sums = np.stack([(X[..., max(c - 1, 0) : c + 2] ** 2).sum(-1) for c in range(4)], -1)
    yield case(
        "LRN", [X], X * (2 + 0.5 * sums) ** -0.75, depth_radius=1, bias=2.0, alpha=0.5, beta=0.75
    )
    for count, directions, width in ((1, 1, 5), (2, 2, 5), (4, 2, 6)):
        weights = normal(count, 12, width), normal(count, 12, 3), normal(count, 24)
        x, states = normal(4, 2, width), normal(2, count, 2, 3)
        want = ref.lstm(x, *weights, *states, directions)
        yield case(
            "LSTM",
            [x, *map(const, weights), *states],
            want,
            bidirectional=directions == 2,
            has_bias=True,
            hidden_size=3,
            num_layers=count // directions,
        )


GROUPS = {
    "elementwise": list(elementwise()),
    "shapes": [*creation(), *movement(), *reductions()],
    "layers": [*images(), *layers()],
}
CASES = [each for group in GROUPS.values() for each in group]
FIRST = {each.op: each for each in reversed(CASES)}
