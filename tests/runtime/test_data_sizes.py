"""Sizes that follow from data, on both back ends and in standalone C."""

import subprocess

import numpy as np
import onnxruntime
import pytest

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.lowering.c import write_c
from ms_opt.runtime import compile_model, load_module
from tests.support.data_sizes import (
    CHUNKED,
    GROWING,
    MASKED,
    RESIZED,
    SIZED_BY_INPUTS,
    SPEECH,
    parsed,
)
from tests.support.graphs import assert_close
from tests.support.model_files import save

RNG = np.random.default_rng(0)


def x(*shape):
    return RNG.standard_normal(shape, "f4")


def saved(text, folder):
    return save(parsed(text), folder)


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


both = pytest.mark.parametrize("backend", ["numpy", "c"])


@both
def test_ops_after_a_mask(backend, tmp_path):
    masks = [[1, 0, 1, 1, 0], [0, 0, 0], [0, 1], [1] * 4, RNG.random(300) < 0.5, [1, 0, 1]]
    calls = [(x(len(mask), 4), np.array(mask, bool)) for mask in masks]
    compare(saved(MASKED, tmp_path), backend, calls)


def test_a_sum_of_terms_of_which_one_has_a_size_from_data(parse):
    module = parse("""func.func @main(%x: tensor<?x1xi64>, %mask: tensor<3xi1>) -> tensor<?x1xi64> {
      %places = ms.non_zero %mask
      %y = ms.add_n %x, %places, %x
      func.return %y : tensor<?x1xi64>
    }""")
    model = compile_model(module, "numpy", input_shapes={"x": (2, 1)})
    assert model([[10], [20]], [True, False, True])[0].tolist() == [[20], [42]]


@both
@pytest.mark.parametrize("optimize", [False, True])
def test_a_decided_branch_whose_sides_differ_in_size(backend, optimize, parse):
    module = parse("""func.func @main(%x: tensor<2xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
      %flag = ms.constant false : tensor<i1>
      %taken = tensor.extract %flag[] : tensor<i1>
      %y = scf.if %taken -> (tensor<?xf32>) {
        %same = tensor.cast %x : tensor<2xf32> to tensor<?xf32>
        scf.yield %same : tensor<?xf32>
      } else {
        %both = ms.concat %x, %x <axis = 0>
        %twice = tensor.cast %both : tensor<4xf32> to tensor<?xf32>
        scf.yield %twice : tensor<?xf32>
      }
      %z = ms.neg %y
      func.return %y, %z : tensor<?xf32>, tensor<?xf32>
    }""")
    y, z = compile_model(module, backend, optimize=optimize)(np.float32([1, 2]))
    assert (y.tolist(), z.tolist()) == ([1, 2, 1, 2], [-1, -2, -1, -2])


def test_a_cast_to_a_number_is_a_guard(parse):
    module = parse("""func.func @main(%mask: tensor<3xi1>) -> tensor<2x1xi64> {
      %places = ms.non_zero %mask
      %two = tensor.cast %places : tensor<?x1xi64> to tensor<2x1xi64>
      %y = ms.neg %two
      func.return %y : tensor<2x1xi64>
    }""")
    model = compile_model(module, "c")
    assert model([False, True, True])[0].tolist() == [[-1], [-2]]
    with pytest.raises(MsOptError, match="the model needs count == 2"):
        model([True, True, True])


def test_an_empty_axis_beside_a_count(tmp_path):
    path = saved(
        """(float[5, 0] x, float[0, 2] w, bool[5] mask) => (
        float[?, 2] product, float[?] peak, float[?, 0] negated, float[?, 2] joined
    ) { hits = NonZero(mask)  index = Transpose(hits)  rows = GatherND(x, index)
        product = MatMul(rows, w)  negated = Neg(rows)  joined = Concat<axis = 1>(rows, product)
        last = Constant<value = int64[1] {1}>()  peak = ReduceMax<keepdims = 0>(rows, last) }""",
        tmp_path,
    )
    ours, reference = compile_model(path), compile_model(path, "numpy")
    for count in (3, 0):
        arrays = x(5, 0), x(0, 2), np.arange(5) < count
        assert_close(ours(*arrays), reference(*arrays), 0)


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


@both
def test_predicted_durations(backend, tmp_path):
    durations = [[2, 0, 3], [1], [40, 100, 7, 1], [1, 1, 1, 1]]
    compare(saved(SPEECH, tmp_path), backend, [(x(1, 4, len(d)), d) for d in durations])


@both
def test_values_that_grow_and_shrink_in_a_loop(backend, tmp_path):
    calls = [(x(n, 3), trips) for n, trips in [(2, 3), (3, 0), (1, 40), (3, 1)]]
    compare(saved(GROWING, tmp_path), backend, calls)


@both
def test_a_last_chunk_that_is_cut_short(backend, tmp_path):
    compare(saved(CHUNKED, tmp_path), backend, [(x(7, 2), trips) for trips in (2, 3, 4, 1)])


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
    model = compile_model(saved(SPEECH, tmp_path))
    with pytest.raises(MsOptError, match=r"the size count must be from 0 to \d+, but is 10000+"):
        model(x(1, 4, 1), [10**15])
    with pytest.raises(MemoryError):
        model(x(1, 4, 1), [10**13])
    assert model(x(1, 4, 1), [2])[0].shape == (1, 2, 13)


def test_standalone_c_takes_a_bound(tmp_path):
    module, folder, given = load_module(path := saved(SPEECH, tmp_path)), tmp_path / "c", x(1, 4, 2)
    with pytest.raises(MsOptError, match="follows from data: give --dim count=0:MOST for node"):
        write_c(module, folder, dims={"n": (1, 4)})
    write_c(module, folder, dims={"n": (1, 4), "count": (0, 9)})
    command = ["cc", "-march=native", "-pthread", "model.c", "main.c", "-lm"]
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
