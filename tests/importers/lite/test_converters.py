"""Lite's primitives: the outputs that Lite recorded, and NumPy's where it has none or is wrong."""

import re

import numpy as np
import pytest

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.importers import import_model
from ms_opt.importers.lite import schema
from ms_opt.importers.lite import version0 as _version0
from ms_opt.importers.lite.model import CONVERTERS
from ms_opt.runtime import compile_model
from tests.support.graphs import assert_close, op_counts, rewritten
from tests.support.lite_files import Lite, f32, i8, i32, i64, longs
from tests.support.lite_recordings import recorded, recordings, run_together
from tests.support.model_files import assert_same, floats, run
from tests.support.paths import ROOT

MODELS = ROOT / "tests/models/lite"

RECORDED = recordings(MODELS / "ops.npz")

# Lite approximates these functions.
TOLERANCES = {"activation-tanh": 5e-4, "rsqrt": 1e-3}


@pytest.mark.parametrize("name", RECORDED)
def test_primitive_gives_what_lite_does(name, tmp_path):
    module, inputs, expected = recorded(RECORDED, name, tmp_path)
    found = compile_model(module, backend="numpy", optimize=False)(*inputs)
    assert_close(found, expected, TOLERANCES.get(name, 2e-4))


def test_primitives_give_what_lite_does_in_c(tmp_path):
    """All are put in one function, to share a build."""
    cases = {name: recorded(RECORDED, name, tmp_path) for name in RECORDED}
    cases = {name: case for name, case in cases.items() if not ms.weights_files(case[0])}
    assert len(cases) > 0.9 * len(RECORDED)

    results = run_together([case[:2] for case in cases.values()], "c")
    for (name, (_, _, expected)), found in zip(cases.items(), results, strict=True):
        assert_close(found, expected, TOLERANCES.get(name, 2e-4))


@pytest.mark.parametrize("name", ["decoder-gelu", "decoder-rms-relu"])
def test_decoder_layer_fuses(name):
    module = rewritten(import_model(MODELS / name / "model.ms"), "decoder-fusion")
    assert (op_counts(module)["ms.decoder_layer"], op_counts(module)["ms.softmax"]) == (1, 0)
    found = compile_model(module, backend="numpy")(*np.load(MODELS / name / "inputs.npz").values())
    assert_close(found, list(np.load(MODELS / name / "expected.npz").values()))


X, Y, IMAGE, YES = floats(2, 3, 4), floats(2, 3, 4), floats(2, 4, 6, 3), np.True_
ROW = f32([[1, 9, 3, 8, 7]])
CELLS = i32([[1, 2], [0, 1]])


def placed(base, updates):
    base = base.copy()
    base[[1, 0], [2, 1]] = updates
    return base


# The tag, the input, the constant operands, the attributes and the results.
CASES = {
    "sub applies its activation": (152, X, [Y], {0: i8(1)}, [np.maximum(X - Y, 0)]),
    "div applies its activation": (47, X, [Y], {0: i8(3)}, [np.clip(X / Y, 0, 6)]),
    "exp scales x": (55, X, [], {0: f32(2), 1: f32(0.5), 2: f32(1)}, [2 ** (X / 2 + 1)]),
    "floor_div of integers": (64, i32([-7, 7]), [i32(2)], {}, [i32([-4, 3])]),
    "elu": (51, X, [], {0: f32(0.5)}, [np.where(X > 0, X, np.expm1(X) / 2)]),
    "leaky_relu": (76, X, [], {0: f32(0.25)}, [np.where(X > 0, X, X / 4)]),
    "softsign": (2, X, [], {0: i8(8)}, [X / (1 + abs(X))]),
    "softplus": (2, X, [], {0: i8(9)}, [np.log1p(np.exp(X))]),
    "clip of integers": (30, i32([-5, 9]), [], {0: f32(3e38), 1: f32(0)}, [i32([0, 9])]),
    "clip by operands": (30, X, [f32(0), f32(1)], {0: f32(9)}, [np.clip(X, 0, 1)]),
    "is_finite": (180, f32([1, np.inf, np.nan]), [], {}, [[True, False, False]]),
    "dropout": (49, X, [], {0: f32(0.3)}, [X]),
    "zeros_like": (169, X, [], {}, [X * 0]),
    "ones_like": (106, X, [], {}, [X * 0 + 1]),
    "add_n broadcasts": (8, X, [Y[0], Y], {}, [X + Y[0] + Y]),
    "select picks an operand": (170, np.array([False]), [X, Y], {}, [Y]),
    "where flattens it": (168, np.array([True]), [X, Y], {}, [X.ravel()]),
    "where keeps the shape for a scalar": (168, np.array(False), [X, Y], {}, [Y]),
    "where lists": (168, X > 0, [], {}, [i32(np.argwhere(X > 0))]),
    "non_zero": (173, X > 0, [], {}, [i32(np.nonzero(X > 0))]),
    "assert": (13, np.array([True]), [X], {0: i64(3)}, [[True]]),
    "rank": (114, X, [], {}, [i32(3)]),
    "all": (9, X > -1, [i32([2])], {0: i64(1)}, [(X > -1).all(2, keepdims=True)]),
    "sum of squares": (118, X, [i32([1])], {1: i8(5)}, [(X * X).sum(1)]),
    "sum of magnitudes": (118, X, [], {1: i8(6), 3: f32(2)}, [abs(X).sum()]),
    "cumsum": (192, ROW, [i32(1)], {0: YES, 1: YES}, [f32([[27, 18, 15, 7, 0]])]),
    "unsorted top_k of rising values": (
        161,
        f32([5, 1, 9]),
        [i32(2)],
        {0: ~YES},
        [f32([5, 9]), i32([0, 2])],
    ),
    "several minima": (12, ROW, [], {0: i64(1), 1: i64(2)}, [i32([[0, 2]])]),
    "arg_max with values": (11, ROW, [], {0: i64(1)}, [i32([1]), f32([9])]),
    "glu": (196, X, [], {}, [X[..., :2] / (1 + np.exp(-X[..., 2:]))]),
    "caffe batch_norm": (19, X, [Y[0, 0], f32([3] * 4)], {0: f32(1)}, [(X - Y[0, 0]) / 2]),
    "gather_d": (210, ROW, [i32(1), i32([[4, 0]])], {}, [f32([[7, 1]])]),
    "scatter_nd by pairs": (128, CELLS, [Y[0, :2], i32([2, 3, 4])], {}, [placed(X * 0, Y[0, :2])]),
    "scatter update": (171, X, [CELLS, Y[0, :2]], {}, [placed(X, Y[0, :2])]),
    "scatter add": (213, X, [CELLS, Y[0, :2]], {}, [X + placed(X * 0, Y[0, :2])]),
    "scatter_elements": (217, ROW, [i32([[3]]), f32([[0]])], {0: i64(1)}, [f32([[1, 9, 3, 0, 7]])]),
    "reshape copies a size": (119, X, [i32([0, -1])], {}, [X.reshape(2, 12)]),
    "split takes the rest": (145, X, [], {1: longs(1, -1), 2: i64(2)}, [X[..., :1], X[..., 1:]]),
    "split by an operand": (145, X, [i32([1, 2])], {0: i64(2), 2: i64(1)}, [X[:, :1], X[:, 1:]]),
    "split prefers the operand": (
        145,
        X,
        [i32([1, 3])],
        {1: longs(2, 2), 2: i64(2)},
        [X[..., :1], X[..., 1:]],
    ),
    "one_hot of off and on wraps": (
        105,
        i32([1, -1, 3, -4]),
        [i32(3), f32([2, 5])],
        {0: i64(-1)},
        [f32([[2, 5, 2], [2, 2, 5], [2, 2, 2], [2, 2, 2]])],
    ),
    "prelu of a sequence": (112, X, [Y[0, :, :1]], {}, [np.where(X > 0, X, X * Y[0, :, :1])]),
    "layer_norm with short parameters": (
        75,
        X,
        [Y[0, 0], Y[0, 1]],
        {0: i64(1), 1: f32(0), 3: i64(1)},
        [(X - X.mean((1, 2), keepdims=True)) / X.std((1, 2), keepdims=True) * Y[0, 0] + Y[0, 1]],
    ),
    "slice of some axes": (135, X, [i32([1, 0]), i32([-1, 1])], {0: longs(2, 0)}, [X[:1, :, 1:]]),
    "slice by axes": (151, X, [i32([-1]), i32([-9]), i32([2]), i32([-2])], {}, [X[..., ::-2]]),
    "reverse": (122, X, [], {0: longs(0, -1)}, [X[::-1, :, ::-1]]),
    "tile one axis": (160, X, [i32([2])], {0: longs(1)}, [np.tile(X, (1, 2, 1))]),
    "tile as nnrt": (160, X, [i32([1, 2, 3])], {0: longs(0)}, [np.tile(X, (1, 2, 3))]),
    "crop shares an offset": (39, X, [Y[:, :2, :2]], {0: i64(1), 1: longs(1)}, [X[:, 1:, 1:3]]),
    "pad by slot": (
        107,
        ROW,
        [],
        {0: {0: [{0: longs(0, 1)}, {0: longs(2, 0)}]}},
        [np.pad(ROW, [(0, 1), (2, 0)])],
    ),
    "fill_v2": (221, None, [i32([2]), f32(3)], {}, [f32([3, 3])]),
    "range of operands": (115, None, [f32(1), f32(0), f32(-0.4)], {}, [f32([1, 0.6, 0.2])]),
    "format_transpose": (209, IMAGE, [], {1: i32(0)}, [IMAGE.transpose(0, 3, 1, 2)]),
    "resize by factors": (120, IMAGE, [f32([1, 2, 1, 1])], {1: i8(1)}, [IMAGE.repeat(2, 1)]),
    "global max": (92, IMAGE, [], {6: YES}, [IMAGE.max((1, 2), keepdims=True)]),
}


def one_node(tag, x, constants, attrs, results=1, version0=False):
    model = Lite(version0)
    model.op(tag, [*([] if x is None else [model.input(x)]), *constants], attrs, results)
    return model


@pytest.mark.parametrize("name", CASES)
def test_primitive(name, tmp_path):
    *node, expected = CASES[name]
    model = one_node(*node, len(expected))
    assert_same(run(model.save(tmp_path), *model.arrays), expected)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ((2, X, [], {0: i8(11)}), "type must be 0 or 1 or"),
        ((5, X, [Y], {0: i8(5)}), "activation must be"),
        ((1, X, [], {0: i64(1)}), "slot 0 is not supported"),
        ((1, X, [Y], {}), "operand 1 is not supported"),
        ((1, X, [], {}, 2), "result 1 is not supported"),
        ((19, X, [Y[0, 0], Y[0, 0]], {2: YES}), 'attribute "is_training" is not supported'),
        ((120, IMAGE, [i32([2, 2])], {4: YES}), 'attribute "keep_aspect_ratio" is not supported'),
        ((120, IMAGE, [i32([2, 2])], {1: i8(3)}), "method must be 0 or 1 or 2, but is 3"),
        ((120, IMAGE, [f32([0.1, 1])], {}), "to a height and a width of [0, 6]"),
        ((105, CELLS, [i32(3), f32([0, 1, 2])], {}), "operand 2 must be (off, on)"),
        ((120, IMAGE, [f32([1, 1, 2, 2])], {}), "only the height and the width"),
        ((170, X[0] > 0, [X, Y], {}), "must have the same shape"),
        ((115, i32([0]), [], {2: i64(2**40)}), "elements are too many"),
        ((145, X, [], {0: i64(2**40)}, 2), "count does not fit 2 results"),
        ((113, X, [], {1: i64(32)}), "the result must have a positive scale"),
    ],
)
def test_refusal(node, message, tmp_path):
    with pytest.raises(MsOptError, match=rf'\(node "n0"\): .*{re.escape(message)}'):
        import_model(one_node(*node).save(tmp_path))


def test_clip_by_inputs(tmp_path):
    model = Lite()
    model.op(30, [model.input(x) for x in (ROW, np.array(2, f32), f32([7.5]))])
    assert_same(run(model.save(tmp_path), *model.arrays), [f32([[2, 7.5, 3, 7.5, 7]])])


def test_pad_with_an_input(tmp_path):
    model = Lite()
    model.op(107, [model.input(ROW), i32([0, 0, 1, 0]), model.input(f32([4]))])
    assert_same(run(model.save(tmp_path), *model.arrays), [f32([[4, 1, 9, 3, 8, 7]])])


def test_bound_of_several_elements_is_refused(tmp_path):
    model = Lite()
    model.op(30, [model.input(X), model.input(Y)])
    with pytest.raises(MsOptError, match="operand 1 must have one element"):
        import_model(model.save(tmp_path))


def lstm(folder, operands, bidirectional):
    return run(one_node(87, X, operands, {0: np.bool_(bidirectional)}, 3).save(folder), X)


@pytest.mark.parametrize("directions", [1, 2])
@pytest.mark.parametrize("given", [2, 3, 4])
def test_lstm_takes_missing_operands_for_zeros(given, directions, tmp_path):
    shapes = [(8, 4), (8, 2), (16,), (3, 2), (3, 2)]
    operands = [floats(directions, *shape) for shape in shapes[:given]]
    zeros = [np.zeros((directions, *shape), f32) for shape in shapes[given:]]
    expected = lstm(tmp_path, operands + zeros, directions == 2)
    assert_same(lstm(tmp_path, operands, directions == 2), expected)


def test_lstm_states_may_lack_the_axis_of_directions(tmp_path):
    weights, h, c = [floats(1, 8, 4), floats(1, 8, 2), floats(1, 16)], floats(3, 2), floats(3, 2)
    expected = lstm(tmp_path, [*weights, h[None], c[None]], False)
    assert_same(lstm(tmp_path, [*weights, h, c], False), expected)


def words(slots):
    return {slot: i32(value) for slot, value in slots.items()}


def test_version0_convolution_has_the_width_first(tmp_path):
    model, w, bias = Lite(version0=True), floats(5, 1, 2, 3), floats(5)
    slots = words({1: 1, 4: 2, 5: 1, 6: 2, 7: 1, 9: 1, 13: 1, 14: 1}) | {16: i8(1)}
    model.op(46, [model.op(4, [model.input(IMAGE), w, bias], slots)])
    padded = np.pad(IMAGE, [(0, 0), (1, 0), (0, 0), (0, 0)]).reshape(2, 5, 3, 2, 3)
    expected = np.einsum("nhwkc,okc->nohw", padded, w[:, 0]) + bias[:, None, None]
    assert_same(run(model.save(tmp_path), IMAGE), [np.maximum(expected, 0)])


W = floats(3, 1, 2, 1)
PAIRS, TAPS = IMAGE.reshape(2, 4, 3, 2, 3), W[:, 0, :, 0].T
DEPTHWISE = words({2: 1, 3: 2, 4: 1, 5: 2, 6: 1, 12: 1, 13: 1})
POOL = words({3: 2, 4: 1, 5: 2, 6: 1})

GROUPED = words({1: 3, 4: 2, 5: 1, 6: 2, 7: 1, 13: 1, 14: 1})
V, M, N = floats(4), f32([-7, 2, 5, 3]), f32([2, 2, -3, 4])
SPREAD = (IMAGE[..., None, :] * TAPS).reshape(2, 4, 12, 3)
SCALED = X * V[:3, None] + V[1:, None]
VERSION0_UNARY = {
    40: lambda x: x**-0.5,
    58: np.floor,
    60: np.negative,
    61: np.cos,
    62: np.sin,
    63: np.sqrt,
    64: np.square,
    66: np.log,
    79: np.zeros_like,
    93: np.ceil,
    103: np.round,
}
VERSION0_BINARY = {
    29: np.divide,
    31: np.maximum,
    32: np.minimum,
    51: np.equal,
    52: np.less,
    53: np.greater,
    54: np.not_equal,
    55: np.less_equal,
    56: np.greater_equal,
    96: np.floor_divide,
    97: np.mod,
    121: lambda x, y: (x - y) ** 2,
}
# As CASES, but with the results at the end.
VERSION0_CASES = {
    "depthwise": (10, IMAGE, [W], DEPTHWISE, (PAIRS * TAPS).sum(3)),
    "transposed": (11, IMAGE, [W], DEPTHWISE, SPREAD),
    "max pool": (8, IMAGE, [], POOL, PAIRS.max(3)),
    "mean pool": (8, IMAGE, [], POOL | {1: i8(1)}, PAIRS.mean(3)),
    "softmax": (2, X, [], {}, np.exp(X) / np.exp(X).sum(-1, keepdims=True)),
    "leaky default": (3, X, [], {0: i8(5)}, np.where(X > 0, X, X / 5)),
    "concat": (1, X, [Y], words({0: -1, 1: 2}), np.concatenate([X, Y], -1)),
    "mul": (28, X, [Y], {0: i8(1)}, np.maximum(X * Y, 0)),
    "reshape": (18, X, [], {1: longs(4, -1)}, X.reshape(4, 6)),
    "to nhwc": (45, IMAGE, [], {}, IMAGE.transpose(0, 2, 3, 1)),
    "dense": (14, X, [Y[0]], {1: i32(2), 2: YES}, X @ Y[0].T),
    "mean": (15, X, [], {0: i32([1]), 1: YES}, X.mean(1, keepdims=True)),
    "pad": (30, ROW, [], {0: i32([0, 1, 2, 0])}, np.pad(ROW, [(0, 1), (2, 0)])),
    "transpose": (71, X, [], {0: i32([2, 0, 1])}, X.transpose(2, 0, 1)),
    "gather": (86, X, [i32([2, 0])], {0: i32(1)}, X[:, [2, 0]]),
    "reduce": (101, X, [], {0: i32([0, 2]), 2: i8(1)}, X.max((0, 2))),
    "transposed with groups": (16, IMAGE, [W], GROUPED, SPREAD),
    "add": (21, X, [Y], {0: i8(3)}, np.clip(X + Y, 0, 6)),
    "sub": (22, X, [Y], {0: i8(1)}, np.maximum(X - Y, 0)),
    "div": (125, X, [Y], {0: i8(1)}, np.maximum(X / Y, 0)),
    "add_n": (92, X, [Y, Y], words({0: 3}), X + Y + Y),
    "eltwise": (19, X, [Y], {0: i8(2)}, np.maximum(X, Y)),
    "bias": (7, X, [V], {0: i32([1])}, X + V),
    "scale": (17, X, [V[:3], V[1:]], {0: i32(1), 1: i8(1)}, SCALED.clip(0)),
    "caffe norm": (6, X, [V, V * 0], {}, (X - V) / 1e-5**0.5),
    "fused norm": (5, X, [V, V, V, V * 0], words({2: 0}), (X - V) * (V / 1e-5**0.5) + V),
    "clip": (70, X, [], {0: f32(1), 1: f32(-2)}, np.clip(X, -2, 1)),
    "elu default": (89, X, [], {}, np.where(X > 0, X, np.expm1(X))),
    "leaky": (34, X, [], {0: f32(0.25)}, np.where(X > 0, X, X / 4)),
    "prelu": (33, X, [V], {1: V}, np.where(X > 0, X, X * V)),
    "exp": (37, X, [], {0: f32(2), 2: f32(1)}, 2 ** (X + 1)),
    "crop": (38, X, [Y[:, :2, :2]], {0: i64(1), 1: longs(1, 2)}, X[:, 1:, 2:]),
    "expand": (41, X, [], words({0: -1}), X[..., None]),
    "squeeze": (72, X[:1, :1], [], {0: i32([1])}, X[:1, 0]),
    "unsqueeze": (73, X, [], {0: i32([0, 2])}, X[None, :, None]),
    "stack": (27, X, [Y], words({0: -1, 1: 2}), np.stack([X, Y], -1)),
    "split": (48, X, [], {0: i32(2), 1: i32([1, 3]), 2: i32(-1)}, X[..., :1], X[..., 1:]),
    "to nchw": (46, IMAGE, [], {}, IMAGE.transpose(0, 3, 1, 2)),
    "flatten": (122, X, [], {}, X.reshape(2, 12)),
    "shape": (44, X, [], {}, i32(X.shape)),
    **{f"tag {tag}": (tag, abs(X), [], {}, f(abs(X))) for tag, f in VERSION0_UNARY.items()},
    **{f"tag {tag}": (tag, M, [N], {}, f(M, N)) for tag, f in VERSION0_BINARY.items()},
    "abs": (59, X, [], {}, abs(X)),
    "and": (110, X > 0, [Y > 0], {}, (X > 0) & (Y > 0)),
    "or": (111, X > 0, [Y > 0], {}, (X > 0) | (Y > 0)),
    "not": (113, X > 0, [], {}, X <= 0),
}


@pytest.mark.parametrize("name", VERSION0_CASES)
def test_version0_primitive(name, tmp_path):
    node, expected = VERSION0_CASES[name][:4], VERSION0_CASES[name][4:]
    model = one_node(*node, len(expected), version0=True)
    assert_same(run(model.save(tmp_path), *model.arrays), expected)


def test_every_version0_primitive_has_a_case():
    tested = {_version0.NAMES[tag] for tag, *_ in VERSION0_CASES.values()}
    assert tested | {"Conv2D"} == set(_version0.SUCCESSORS)


def test_tables_name_the_same_primitives():
    assert set(schema.LAYOUTS) - {"Custom"} <= set(CONVERTERS) <= set(schema.NAMES.values())
    assert set(_version0.SUCCESSORS) <= set(_version0.NAMES.values())
    assert {successor.name for successor in _version0.SUCCESSORS.values()} <= set(CONVERTERS)
