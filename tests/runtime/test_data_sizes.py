"""Sizes that follow from data, on both back ends and in standalone C."""

import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.lowering.c import write_c
from ms_opt.runtime import compile_model, load_module
from tests.support.graphs import assert_close
from tests.support.model_files import save

RNG = np.random.default_rng(0)


def x(*shape):
    return RNG.standard_normal(shape, "f4")


def saved(text, folder, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 19]> main {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(w, n) for n, w in weights.items())
    return save(model, folder)


def compare(path, backend, calls):
    """One build must serve all the calls."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    theirs, ours = onnxruntime.InferenceSession(path, options), compile_model(path, backend)
    for arrays in calls:
        feeds = {each.name: np.asarray(a) for each, a in zip(ours.inputs, arrays, strict=True)}
        assert_close(list(ours.run(feeds).values()), theirs.run(None, feeds), 2e-5)
    assert not ours.exact_builds


INTEGERS = """
    i0 = Constant<value = int64 {0}>()  i1 = Constant<value = int64 {1}>()
    v0 = Constant<value = int64[1] {0}>()  v1 = Constant<value = int64[1] {1}>()
    back = Constant<value = int64[1] {-1}>()  end = Constant<value = int64[1] {9223372036854775807}>()
"""

MASKED = f"""(float[n, 4] x, bool[n] mask) => (
    int64[2, ?] places, float[4] sum, float[4] peak, float[4, 4] gram, float[?, 4] padded,
    float[?, 4] steps, float[?, ?] weights, float[?, 4] running, float[n, 4] assigned
) {{ {INTEGERS}
    zero = Constant<value = float {{0}}>()
    positive = Greater(x, zero)  places = NonZero(positive)
    hits = NonZero(mask)  index = Transpose(hits)  rows = GatherND(x, index)
    sum = ReduceSum<keepdims = 0>(rows, v0)  peak = ReduceMax<keepdims = 0>(rows, v0)
    columns = Transpose(rows)  gram = MatMul(columns, rows)
    pads = Constant<value = int64[4] {{1, 0, 2, 0}}>()  padded = Pad(rows, pads)
    later = Slice(rows, v1, end)  earlier = Slice(rows, v0, back)  steps = Sub(later, earlier)
    scores = MatMul(rows, columns)  weights = Softmax(scores)  running = CumSum(rows, i0)
    twice = Add(rows, rows)  assigned = ScatterND(x, index, twice)
}}"""

SIZED_BY_INPUTS = f"""(float[6, n] x, int64[2] shape, int64[1] start, int64[1] stop, float step) => (
    float[?, ?] reshaped, float[?, n] part, float[6, ?] reversed, float[?] range, float[?, 3] filled,
    float[?, n] padded
) {{ {INTEGERS}
    reshaped = Reshape(x, shape)  part = Slice(x, start, stop)
    down = Constant<value = int64[1] {{-2}}>()  reversed = Slice(x, stop, start, v1, down)
    first = Constant<value = float {{0.5}}>()  last = Constant<value = float {{3}}>()
    range = Range(first, last, step)
    three = Constant<value = int64[1] {{3}}>()  length = Abs(stop)
    size = Concat<axis = 0>(length, three)  filled = Expand(step, size)
    pads = Concat<axis = 0>(start, v0, v1, v0)  padded = Pad(x, pads, step)
}}"""

SPEECH = f"""(float[1, 4, n] x, int64[n] durations) => (float[1, 2, ?] y) {{ {INTEGERS}
    ends = CumSum(durations, i0)  total = ReduceMax<keepdims = 0>(ends)  starts = Sub(ends, durations)
    frames = Range(i0, total, i1)  after = Unsqueeze(starts, v1)  before = Unsqueeze(ends, v1)
    begun = GreaterOrEqual(frames, after)  open = Less(frames, before)  inside = And(begun, open)
    path = Cast<to = 1>(inside)  repeated = MatMul(x, path)
    scales = Constant<value = float[3] {{1, 1, 2}}>()
    fine = Resize<mode = "linear">(repeated, , scales)
    wave = ConvTranspose<strides = [3], pads = [2, 1]>(fine, up)
    y = Conv<dilations = [2], pads = [2, 2]>(wave, filter)
}}"""

GROWING = f"""(float[n, 3] x, int64 trips) => (float[?, 3] grown, float[?] shrunk, float[3] total) {{
    {INTEGERS}
    go = Constant<value = bool {{1}}>()  flat = Reshape(x, back)  sum = ReduceSum<keepdims = 0>(x, v0)
    grown, shrunk, total = Loop(trips, go, x, flat, sum) <body = body (
        int64 i, bool more, float[?, 3] rows, float[?] rest, float[3] h
    ) => (bool again, float[?, 3] longer, float[?] shorter, float[3] new) {{
        again = Identity(more)  mean = ReduceMean(rows, v0)  row = Sin(mean)
        longer = Concat<axis = 0>(row, rows)  shorter = Slice(rest, v1, end)
        left = ReduceSum<keepdims = 0>(rest)  new = Add(h, left)
    }}>
}}"""

RESIZED = """(float[1, 2, h, w] x, float[1, 1, m, n] like) => (float[1, 2, ?, ?] y, float[1, 2, ?, ?] z) {
    scales = Constant<value = float[4] {1, 1, 1.5, 0.7}>()  y = Resize<ATTRIBUTES>(x, , scales)
    kept = Shape<end = 2>(x)  wanted = Shape<start = 2>(like)  sizes = Concat<axis = 0>(kept, wanted)
    z = Resize<ATTRIBUTES>(x, , , sizes)
}"""

both = pytest.mark.parametrize("backend", ["numpy", "c"])


@both
def test_ops_after_a_mask(backend, tmp_path):
    masks = [[1, 0, 1, 1, 0], [0, 0, 0], [0, 1], [1] * 4, RNG.random(300) < 0.5, [1, 0, 1]]
    calls = [(x(len(mask), 4), np.array(mask, bool)) for mask in masks]
    compare(saved(MASKED, tmp_path), backend, calls)


@both
def test_sizes_that_inputs_give(backend, tmp_path):
    rows = [
        (4, [3, 8], 1, 4, 0.5),
        (4, [-1, 2], -3, 9, 1),
        (6, [0, -1], 5, -7, -1),
        (1, [6, 0], 0, 0, 9),
    ]
    calls = [
        (x(6, n), shape, [start], [stop], np.float32(step)) for n, shape, start, stop, step in rows
    ]
    compare(saved(SIZED_BY_INPUTS, tmp_path), backend, calls)


def speech(folder):
    return saved(SPEECH, folder, up=x(4, 3, 7) / 4, filter=x(2, 3, 3) / 3)


@both
def test_predicted_durations(backend, tmp_path):
    durations = [[2, 0, 3], [1], [40, 100, 7, 1], [1, 1, 1, 1]]
    compare(speech(tmp_path), backend, [(x(1, 4, len(d)), d) for d in durations])


@both
def test_values_that_grow_and_shrink_in_a_loop(backend, tmp_path):
    calls = [(x(n, 3), trips) for n, trips in [(2, 3), (3, 0), (1, 40), (3, 1)]]
    compare(saved(GROWING, tmp_path), backend, calls)


@pytest.mark.parametrize(
    ("backend", "attributes"),
    [
        ("c", 'mode = "linear", coordinate_transformation_mode = "pytorch_half_pixel"'),
        ("numpy", 'mode = "linear", coordinate_transformation_mode = "align_corners"'),
        ("numpy", 'mode = "cubic", cubic_coeff_a = -0.5'),
        ("numpy", 'coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"'),
        *(
            ("numpy", f'nearest_mode = "{x}"')
            for x in ("round_prefer_floor", "round_prefer_ceil", "ceil")
        ),
    ],
)
def test_resizing_images_of_any_size(backend, attributes, tmp_path):
    calls = [(x(1, 2, *size), x(1, 1, *to)) for size, to in [((4, 10), (8, 5)), ((3, 3), (1, 4))]]
    compare(saved(RESIZED.replace("ATTRIBUTES", attributes), tmp_path), backend, calls)


def test_a_call_that_asks_for_too_much_does_not_spoil_the_next(tmp_path):
    model = compile_model(speech(tmp_path))
    with pytest.raises(MsOptError, match=r"the size count must be from 0 to \d+, but is 10000+"):
        model(x(1, 4, 1), [10**15])
    with pytest.raises(MemoryError):
        model(x(1, 4, 1), [10**13])
    assert model(x(1, 4, 1), [2])[0].shape == (1, 2, 13)


def test_standalone_c_takes_a_bound(tmp_path):
    module, folder, given = load_module(path := speech(tmp_path)), tmp_path / "c", x(1, 4, 2)
    with pytest.raises(MsOptError, match="follows from data: give --dim count=0:MOST for node"):
        write_c(module, folder, dims={"n": (1, 4)})
    write_c(module, folder, dims={"n": (1, 4), "count": (0, 9)})
    command = ["cc", "-march=native", "-pthread", "-fsanitize=address", "model.c", "main.c", "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    given.tofile(folder / "x")

    def run(*durations):
        np.array(durations).tofile(folder / "durations")
        command = ["./a.out", "n=2", "model.weights", "x", "durations", "y"]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True)

    for durations in [(4, 5), (1, 2)]:
        (want,) = compile_model(path, "numpy")(given, durations)
        assert f"output0 {list(want.shape)}" in run(*durations).stdout
        assert_close([np.fromfile(folder / "y", "f4").reshape(want.shape)], [want], 2e-5)
    assert "the size count must be from 0 to 9, but is 10" in run(5, 5).stderr
