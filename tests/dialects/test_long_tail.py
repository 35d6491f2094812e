"""Resampling, scatters, LSTM and detection, against ONNX's reference and plain loops."""

from itertools import product

import numpy as np
import pytest

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.runtime import compile_model
from ms_opt.runtime.random_inputs import random_inputs
from tests.support.graphs import assert_close, build, op_counts, rewritten, run
from tests.support.references import onnx_reference, random


def computed(make, *arrays):
    return run(build(lambda b, *values: list(b.results(make(*values))), *arrays), *arrays)


@pytest.mark.parametrize(
    ("strides", "dilations", "extra", "groups", "padding", "pads"),
    [
        ((1, 1), (1, 1), (0, 0), 1, "explicit", (0, 0, 0, 0)),
        ((3, 2), (1, 1), (0, 0), 2, "explicit", (0, 0, 0, 0)),
        ((2, 3), (2, 1), (1, 2), 2, "explicit", (1, 0, 2, 1)),
        ((4, 2), (1, 3), (3, 0), 4, "explicit", (0, 3, 0, 1)),
        ((2, 3), (1, 1), (0, 0), 1, "same_upper", (0, 1, 0, -1)),
        ((2, 1), (1, 1), (0, 0), 1, "same_lower", (1, 0, 1, 0)),
    ],
)
def test_transposed_convolution(strides, dilations, extra, groups, padding, pads):
    x, w, bias = random(2, 4, 5, 3), random(4, 3, 3, 2), random(3 * groups)
    full = np.zeros((2, 3 * groups, 30, 30), np.float32) + bias[:, None, None]
    for c, i, j, k, m in np.ndindex(4, 5, 3, 3, 2):
        first = c // (4 // groups) * 3
        row, column = i * strides[0] + k * dilations[0], j * strides[1] + m * dilations[1]
        full[:, first : first + 3, row, column] += np.outer(x[:, c, i, j], w[c, :, k, m])
    height, width = row + 1 + extra[0], column + 1 + extra[1]
    want = full[:, :, pads[0] : height - pads[1], pads[2] : width - pads[3]]
    attrs = {"pads": pads} if padding == "explicit" else {"padding": padding}
    attrs |= {"strides": strides, "dilations": dilations, "output_padding": extra}
    got = computed(
        lambda *v: ms.Conv2dTransposeOp(*v, format="nchw", groups=groups, **attrs), x, w, bias
    )
    assert_close(got, [want])


@pytest.mark.parametrize(
    "coordinates", ["asymmetric", "align_corners", "half_pixel", "pytorch_half_pixel"]
)
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        *(
            ({"rounding": rounding}, {"nearest_mode": rounding})
            for rounding in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
        ),
        ({"mode": "linear"}, {"mode": "linear"}),
        ({"mode": "cubic"}, {"mode": "cubic"}),
        (
            {"mode": "cubic", "cubic_a": -0.5, "exclude_outside": True},
            {"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1},
        ),
    ],
    ids=str,
)
def test_resize(coordinates, ours, theirs):
    x = random(4, 2, 5)
    theirs = theirs | {"coordinate_transformation_mode": coordinates}
    cases = [((8, 3), ()), ((2, 9), ())]
    if coordinates != "align_corners":
        cases.append(((5, 3), (1.375, 0.75)))
    for sizes, scales in cases:
        factors = (
            [np.insert(np.float32(scales), 1, 1)] if scales else [None, np.insert(sizes, 1, 2)]
        )
        attrs = ours | {"sizes": sizes, "scales": scales, "coordinates": coordinates}
        got = computed(lambda v, attrs=attrs: ms.ResizeOp(v, (0, 2), **attrs), x)
        assert_close(got, onnx_reference("Resize", x, None, *factors, **theirs))


def test_a_lone_result_of_resize():
    x = np.float32([1, 2, 4, 8])
    for coordinates, want in [("half_pixel", 3), ("pytorch_half_pixel", 1), ("align_corners", 1)]:
        attrs = {"mode": "linear", "coordinates": coordinates}
        assert computed(lambda v, s=attrs: ms.ResizeOp(v, [0], [1], **s), x)[0] == [want]


def test_transposes_cancel_across_the_ops_that_have_axes():
    def body(b, x, places):
        x, places = (b.transpose(v, (1, 2, 0)) for v in (x, places))
        x = b(ms.CumSumOp(b(ms.ResizeOp(x, (2, 0), (5, 7), mode="cubic")), 1, reverse=True))
        return b.transpose(b(ms.ScatterElementsOp(x, places, x, 0, "add")), (2, 0, 1))

    arrays = random(2, 3, 4), np.arange(140).reshape(5, 7, 4) % 3
    before = build(body, *arrays)
    after = rewritten(before, "eliminate-transpose")
    assert op_counts(after)["ms.transpose"] == 0
    assert_close(run(after, *arrays), run(before, *arrays))


def test_lstm():
    """A reverse pass is a forward one on the mirrored sequence."""
    x, w, r = random(5, 2, 3), random(2, 16, 3), random(2, 16, 4)
    bias, h, c = random(2, 32), random(2, 2, 4), 2 * random(2, 2, 4)[::-1]
    y, last_h, last_c = computed(lambda *v: ms.LstmOp(*v, "bidirectional"), x, w, r, bias, h, c)
    for d, (direction, step) in enumerate([("forward", 1), ("reverse", -1)]):
        one = [v[d : d + 1] for v in (w, r, bias, h, c)]
        want = onnx_reference("LSTM", x[::step], *one[:3], None, *one[3:], results=2, hidden_size=4)
        assert_close([y[::step, d : d + 1], last_h[d : d + 1]], want)
        got = computed(lambda *v, direction=direction: ms.LstmOp(*v, direction), x, *one)
        assert_close(got, [y[:, d : d + 1], last_h[d : d + 1], last_c[d : d + 1]])
        before = y[::step][-2, d]
        gate = (x[::step][-1] @ w[d].T + before @ r[d].T + bias[d, :16] + bias[d, 16:])[:, 4:8]
        assert_close([np.tanh(last_c[d]) / (1 + np.exp(-gate))], [last_h[d]])
    bare = x, w[:1], r[:1]
    want = onnx_reference("LSTM", *bare, results=2, hidden_size=4)
    assert_close(computed(ms.LstmOp, *bare)[:2], want)


@pytest.mark.parametrize("reduction", ["replace", "add", "mul", "min", "max"])
def test_scatters(reduction):
    x, theirs = random(3, 4, 5), "none" if reduction == "replace" else reduction
    arrays = x, np.array([[[0, 1], [2, -1]], [[0, -3], [1, 0]]]), random(2, 2, 5)
    got = computed(lambda *v: ms.ScatterNdOp(*v, reduction), *arrays)
    assert_close(got, onnx_reference("ScatterND", *arrays, reduction=theirs))
    arrays = x, np.arange(36).reshape(2, 6, 3) % 7 - 3, random(2, 6, 3)
    got = computed(lambda *v: ms.ScatterElementsOp(*v, 1, reduction), *arrays)
    assert_close(got, onnx_reference("ScatterElements", *arrays, axis=1, reduction=theirs))


def test_cumsum():
    x = random(3, 4, 2)
    for axis, exclusive, reverse in product(range(3), (0, 1), (0, 1)):
        got = computed(lambda v, s=(axis, exclusive, reverse): ms.CumSumOp(v, *s), x)
        want = onnx_reference("CumSum", x, np.array(axis), exclusive=exclusive, reverse=reverse)
        assert_close(got, want)


@pytest.mark.parametrize(
    ("attrs", "rows"),
    [
        ({}, [(0, 0, 0.9), (2, 1, 0.6)]),
        ({"iou_threshold": 0.9}, [(0, 0, 0.9), (1, 1, 0.8), (2, 1, 0.6)]),
        ({"classes_per_detection": 2}, [(0, 0, 0.9), (0, 1, 0.1), (2, 1, 0.6), (2, 0, 0.5)]),
        ({"regular": True}, [(0, 0, 0.9), (1, 1, 0.8), (2, 1, 0.6)]),
        ({"regular": True, "detections_per_class": 1}, [(0, 0, 0.9), (1, 1, 0.8)]),
    ],
)
def test_detection(attrs, rows):
    """Boxes 0 and 1 overlap by 9/11, and box 3 scores too little."""
    anchors = np.float32([[0.5, 0.5, 1, 1], [0.5, 0.5, 1, 1], [5, 5, 2, 4], [9, 9, 1, 1]])
    codes = np.float32([[[0] * 4, [0, 0.8, 0, 0], [5, 2, 2 * np.log(2), 4 * np.log(3)], [0] * 4]])
    corners = [(0, 0, 1, 1), (0, 0.1, 1, 1.1), (4, 0, 8, 12)]
    scores = np.float32([[[1, 0.9, 0.1], [1, 0.7, 0.8], [1, 0.5, 0.6], [1, 0.2, 0.1]]])
    common = {"classes": 2, "score_threshold": 0.3, "iou_threshold": 0.5, "max_detections": 3}
    got = computed(
        lambda *v: ms.DetectionPostProcessOp(*v, scales=(2, 4, 8, 10), **common | attrs),
        *(codes, scores, anchors),
    )
    want = np.zeros((1, 3 * attrs.get("classes_per_detection", 1), 6), np.float32)
    want[0, : len(rows)] = [(*corners[box], label, score) for box, label, score in rows]
    assert_close(got, [want[..., :4], want[..., 4], want[..., 5], np.float32([len(rows)])])


def test_a_shape_that_depends_on_the_data_survives_optimisation():
    w, bias = random(4, 5), random(5)

    def body(b, x, mask):
        places = b(ms.NonZeroOp(mask))
        y = b(
            ms.AddOp(b(ms.MatMulOp(b(ms.GatherNdOp(x, places)), b.constant(w))), b.constant(bias))
        )
        return b.transpose(places, (1, 0)), b(ms.ReluOp(y)), b(ms.NonZeroOp(b.constant(bias > 0)))

    x = random(2, 3, 4)
    model = compile_model(build(body, x, x[..., 0] > 0), "numpy")
    for mask in (x[..., 0] > 0, np.zeros((2, 3), bool), np.ones((2, 3), bool)):
        rows = np.maximum(x[mask] @ w + bias, 0)
        assert_close(
            model(x, mask), [np.array(mask.nonzero()), rows, np.c_[np.flatnonzero(bias > 0)]]
        )


def test_an_unused_assertion_survives_optimisation():
    def body(b, x):
        b(ms.AssertOp(b(ms.GreaterOp(b(ms.NegOp(x)), b.scalar(0, x)))))
        return x

    model = compile_model(build(body, random(2)), "numpy")
    assert model(np.float32([-1, -2]))[0].tolist() == [-1, -2]
    with pytest.raises(MsOptError, match="the condition is false"):
        model(np.float32([-1, 2]))


def test_random_inputs_suit_scatters_and_assertions():
    def body(b, x, places, updates, holds):
        return b(ms.ScatterElementsOp(x, places, updates)), b(ms.AssertOp(holds))

    module = build(body, random(5), np.zeros(99, np.int32), random(99), np.ones(99, bool))
    _, places, updates, holds = random_inputs(module)
    assert set(places) == set(range(5))
    assert (updates.min() < 0, holds.all()) == (True, True)
