"""Scatters, running sums, LSTMs, detection and resampling in C, against NumPy."""

from itertools import product

import ml_dtypes
import numpy as np
import pytest

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError, named_location
from ms_opt.lowering.c.program import print_program
from ms_opt.lowering.kernels import lower
from ms_opt.runtime.backends.numpy import NumpyBackend

TYPES = [np.float32, np.float64, ml_dtypes.bfloat16, np.int8, np.int64, np.uint64]


def numbers(g, dtype, *shape):
    return g.input((g.rng.standard_normal(shape) * 40).astype(np.int64).astype(dtype))


def test_scatters_and_running_sums(g, native):
    rows = g.input(g.rng.integers(-3, 3, (2, 9, 2)).astype(np.int32))
    places = g.input(g.rng.integers(-5, 5, (2, 11, 6)).astype(np.int8))
    for dtype in TYPES:
        x, slices, elements = (numbers(g, dtype, *s) for s in [(3, 5, 7), (2, 9, 7), (2, 11, 6)])
        for reduction in ("replace", "add", "mul", "min", "max"):
            g.case(ms.ScatterNdOp(x, rows, slices, reduction), exact=True)
            g.case(ms.ScatterElementsOp(x, places, elements, 1, reduction), exact=True)
        g.case(ms.CumSumOp(x, 1), exact=True)
    x = g.transpose(g.normal(7, 3, 5), (1, 2, 0))
    for axis, exclusive, reverse in product(range(3), (False, True), (False, True)):
        g.case(ms.CumSumOp(x, axis, exclusive, reverse), exact=True)
    g.case(ms.CumSumOp(g.normal(1), 0, exclusive=True), exact=True)
    g.case(ms.ScatterNdOp(x, g.constant(np.array([2, -1, 3])), g.normal()), exact=True)
    g.case(ms.ScatterNdOp(x, g.input(np.zeros((0, 1), np.int64)), g.normal(0, 5, 7)), exact=True)
    nans, twice = g.input(np.float32([np.nan, 1, 2])), g.constant(np.array([1, 0, 1]))
    for reduction in ("min", "max"):
        g.case(ms.ScatterElementsOp(nans, twice, nans, 0, reduction), exact=True)
    g.check(native)


def test_lstm(g, everywhere):
    for direction, (steps, batch, width, hidden), given in [
        ("forward", (5, 1, 3, 7), False),
        ("reverse", (4, 7, 19, 5), True),
        ("bidirectional", (3, 2, 1, 67), True),
        ("bidirectional", (1, 1, 2, 1), False),
    ]:
        count = 2 if direction == "bidirectional" else 1
        x = g.transpose(g.normal(batch, steps, width), (1, 0, 2))
        for make in (g.weight, g.normal):
            w, r = (make(count, 4 * hidden, n, scale=n**-0.5) for n in (width, hidden))
            state = count, batch, hidden
            rest = [make(count, 8 * hidden), make(*state), make(*state)] if given else []
            for y in g.results(ms.LstmOp(x, w, r, *rest, direction=direction)):
                g.case(y)
    narrow = [g.normal(*shape, dtype=np.float16) for shape in [(3, 2, 5), (1, 12, 5), (1, 12, 3)]]
    for y in g.results(ms.LstmOp(*narrow)):
        g.case(y)
    g.check(everywhere)


def test_an_lstm_is_one_loop_on_weights_that_are_packed_ahead(g):
    g.case(ms.LstmOp(g.normal(500, 2, 5), g.weight(1, 36, 5), g.weight(1, 36, 9)))
    lower(module := g.module())
    source = print_program(module).source
    assert (source.count("MS_LSTM"), source.count("MS_MATMUL"), source.count("MS_OPERANDS")) == (
        1,
        1,
        4,
    )


def test_detection(g, native):
    boxes = g.normal(1, 41, 4)
    anchors = g.constant(g.rng.uniform(0.3, 0.7, (41, 4)).astype(np.float32))
    tied = g.rng.integers(0, 12, (1, 41, 4)).astype(np.float32) / 12
    tied[0, ::5, 2] = tied[0, 7] = np.nan
    scores = g.input(tied)
    for regular, classes, listed, (least, most) in product(
        (False, True), (3, 4), (1, 5), [(0.25, 6), (0.8, 30), (2, 3)]
    ):
        op = ms.DetectionPostProcessOp(
            boxes,
            scores,
            anchors,
            scales=(5, 4, 9, 10),
            classes=classes,
            score_threshold=least,
            iou_threshold=0.4,
            max_detections=most,
            classes_per_detection=listed,
            detections_per_class=3,
            regular=regular,
        )
        for y in g.results(op):
            g.case(y)
    g.check(native)


def test_transposed_convolution_and_resizing(g, native):
    x = g.normal(2, 6, 5, 7)
    for attrs in [
        {"strides": (2, 3), "pads": (1, 0, 2, 1), "output_padding": (1, 2)},
        {"strides": (3, 2)},
        {"strides": (2, 2), "dilations": (2, 3), "groups": 3, "padding": "same_upper"},
    ]:
        bias = g.weight(5 * attrs.get("groups", 1))
        g.case(ms.Conv2dTransposeOp(x, g.weight(6, 5, 3, 2), bias, format="nchw", **attrs))
    for mode in ("nearest", "linear", "cubic"):
        g.case(ms.ResizeOp(x, (3, 2), (17, 3), mode=mode))
        g.case(ms.ResizeOp(g.cast(x, np.dtype(np.float16)), [1], [11], mode=mode))
    g.check(native)


def test_failures_name_their_node(g, native):
    x, index, holds = g.normal(4, 5), g.input(np.array([[3]])), g.input(np.ones(7, bool))
    g.location = named_location("place")
    g.case(ms.ScatterNdOp(x, index, g.normal(1, 5)))
    g.location = named_location("check")
    g(ms.AssertOp(holds))
    g(ms.AssertOp(g.input(np.ones(0, bool))))
    for backend in (*native, NumpyBackend()):
        run, (data, _, _, *rest) = backend.load(g.module()), g.arrays
        with pytest.raises(MsOptError, match=r'"place".*index -5 is out of'):
            run([data, np.array([[-5]]), np.ones(7, bool), *rest])
        with pytest.raises(MsOptError, match=r'"check".*the condition is false'):
            run([data, np.array([[3]]), np.arange(7) < 6, *rest])
        g.compare(run(g.arrays), g.expected())


def test_what_c_cannot_run_is_refused(g, native):
    g.location = named_location("layer")
    weights = (g.input(np.zeros((1, 8, 2))) for _ in range(2))
    g.case(ms.LstmOp(g.input(np.zeros((3, 1, 2))), *weights))
    with pytest.raises(MsOptError, match=r'"layer".*no C kernel for f64.*--backend numpy'):
        native[0].load(g.module())
