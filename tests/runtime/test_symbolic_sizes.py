"""One build for every size, and what happens where that does not hold."""

import pickle
import runpy

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.lowering.numpy import write_numpy
from ms_opt.runtime import Output, compile_model, load_module
from ms_opt.tools import opt, run
from tests.support.graphs import assert_close, op_counts, rewritten
from tests.support.paths import MODELS

BERT, LLAMA = (MODELS / f"onnx/dynamic-{name}/model.onnx" for name in ("bert-legacy", "llama"))


@pytest.fixture(params=["numpy", "c"])
def backend(request):
    return request.param


@pytest.fixture
def saved(tmp_path):
    def save(text):
        model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 18]> {text}')
        onnx.save(model, path := tmp_path / "m.onnx")
        return path

    return save


def floats(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def assert_agrees(model, path, **inputs):
    assert_close(list(model.run(inputs).values()), ReferenceEvaluator(str(path)).run(None, inputs))


@pytest.mark.parametrize("path", [BERT, LLAMA], ids=["bert", "llama"])
def test_an_exported_model_needs_one_build(path, backend):
    model = compile_model(path, backend)
    for shape in [(1, 1), (2, 2), (3, 16), (1, 5)]:
        ids = np.random.default_rng(0).integers(0, 50, shape)
        arrays = [ids, np.tri(*shape, 3, np.int64)][: len(model.inputs)]
        shapes = {spec.name: shape for spec in model.inputs}
        static = compile_model(path, "numpy", optimize=False, input_shapes=shapes)
        assert_close(model(*arrays), static(*arrays))
    assert not model.exact_builds


def test_layers_fuse_with_no_shape_given():
    counts = op_counts(rewritten(load_module(BERT), "encoder-fusion"))
    assert (counts["ms.encoder_layer"], counts["ms.softmax"], counts["ms.shape"]) == (2, 0, 0)


def test_a_length_beyond_the_positions_is_the_inputs_fault(backend):
    model, ids = compile_model(BERT, backend), np.zeros((1, 999), np.int64)
    with pytest.raises(MsOptError, match=r'"input_ids", axis 1 \(\w+\): .* <= \d+, but 999 > '):
        model(ids, ids)
    with pytest.raises(MsOptError, match=r'"attention_mask", axis 1 .*"input_ids", but 5 != 7'):
        model(ids[:, :7], ids[:, :5])
    with pytest.raises(MsOptError, match=r'"attention_mask", axis 1 .*"input_ids", but 5 != 7'):
        load_module(BERT, {"input_ids": (1, 7), "attention_mask": (1, 5)})
    assert model(ids[:, :7], ids[:, :7])[0].shape[:2] == (1, 7)


JOINED = "g (float[n,2] x, float[n,2] y) => (float[m,2] both) { both = Concat <axis = 0> (x, y) }"


def test_one_name_for_two_sizes(saved, backend):
    model = compile_model(path := saved(JOINED), backend)
    for m, n in [(3, 3), (0, 0), (3, 1), (1, 1), (3, 1)]:
        assert_agrees(model, path, x=floats(m, 2), y=floats(n, 2))
    ((shapes, reason),) = model.exact_builds.items()
    assert shapes == ((3, 2), (1, 2))
    assert reason == 'input "y", axis 0 (n): its size must be n, as in input "x", but 1 != 3'


def test_an_axis_that_was_assumed_not_to_broadcast(saved, backend):
    path = saved("g (float[n] x) => (float[3] y) <float[3] w = {1, 2, 3}> { y = Add(x, w) }")
    model = compile_model(path, backend)
    assert_agrees(model, path, x=floats(3))
    assert_agrees(model, path, x=floats(1))
    with pytest.raises(MsOptError, match=r'"x", axis 0 \(n\): its size must be 3, but is 2'):
        model(floats(2))


def test_a_sum_of_nothing(saved, backend):
    path = saved("g (float[n,m] x) => (float[1,1] y) { y = ReduceSum(x) }")
    model = compile_model(path, backend)
    for shape in [(2, 3), (0, 3), (2, 0), (1, 1)]:
        assert_agrees(model, path, x=floats(*shape))


def test_names(saved):
    model = compile_model(path := saved(JOINED), "numpy", keep=["x"])
    assert [x.dims for x in (*model.inputs, model.outputs[0])] == [("n", 2), ("n", 2), ("m", 2)]
    assert model.outputs == tuple(Output(x, (None, 2), np.dtype("f4")) for x in ("both", "x"))
    assert list(pickle.loads(pickle.dumps(model)).run({"y": [[1.0, 2]], "x": [[3.0, 4]]})) == [
        "both",
        "x",
    ]
    with pytest.raises(MsOptError, match='input "y" is missing; the arrays given are "x"'):
        model.run({"x": floats(1, 2)})
    with pytest.raises(MsOptError, match='"z" is not one of the optional inputs'):
        model.run(dict.fromkeys("xyz", floats(1, 2)))

    assert compile_model(path, "numpy", dims={"n": 3}).outputs[0].shape == (6, 2)
    for options, message in [
        ({"dims": {"k": 3}}, 'no size "k"; its sizes are n'),
        ({"dims": {"n": -1}}, "dims must give each name a size"),
        ({"dims": {"n": 3}, "input_shapes": {"y": (4, 2)}}, r'"y" has shape \[4, 2\]'),
    ]:
        with pytest.raises(MsOptError, match=message):
            compile_model(path, "numpy", **options)


def test_the_tools_fix_sizes_by_name(saved, tmp_path, capsys):
    """The mask's size follows from the others, whatever the file calls it."""
    path = saved("""g (float[past] p, float[n] x, float[total] mask) => (float[?] y) {
      all = Concat <axis = 0> (p, x)
      y = Mul(all, mask)
    }""")
    text = tmp_path / "m.mlir"
    assert opt.main([str(path), "-p", "ms-infer-sizes", "-o", str(text)]) == 0
    for model in (path, text):
        assert run.main([str(model), "--backend", "numpy", "--dim", "past=4", "--dim", "n=3"]) == 0
        assert "output0: float32[7]" in capsys.readouterr().out
    assert run.main([str(text), "--dim", "past=0", "--dim", "n=1", "--output-names"]) == 0
    assert "y: float32[1]" in capsys.readouterr().out
    assert opt.main([str(text), "--dim", "past=4"]) == 0
    assert "#ms.dims<n + 4>" in capsys.readouterr().out


def _branch(inputs, first, second, flag=""):
    return f"""g ({inputs}) => (float[] y) <int64[1] one = {{1}}> {{
      {flag}
      y = If <then_branch = a () => (float[] r) {{ r = {first} }},
              else_branch = b () => (float[] s) {{ s = {second} }}> (c)
    }}"""


@pytest.mark.parametrize("shapes", [None, {"x": (2,), "p": (3,)}], ids=["dynamic", "static"])
def test_branches_of_different_size(saved, backend, shapes):
    path = saved(_branch("float[n] x, float[m] p, bool c", "Concat <axis = 0> (p, x)", "Neg(x)"))
    model = compile_model(path, backend, input_shapes=shapes)
    for c in (False, True, False):
        assert_agrees(model, path, x=floats(2), p=floats(3), c=np.array(c))
    assert not model.exact_builds


@pytest.mark.parametrize("shapes", [None, {"x": (2,), "p": (3,)}], ids=["dynamic", "static"])
def test_a_branch_that_does_not_fit_fails_only_if_it_is_taken(saved, backend, shapes):
    path = saved(_branch("float[n] x, float[m] p, bool c", "Add(p, x)", "Neg(x)"))
    model = compile_model(path, backend, input_shapes=shapes)
    assert_agrees(model, path, x=floats(2), p=floats(3), c=np.array(False))
    with pytest.raises(MsOptError, match=r"the shapes \[3\] and \[2\] do not broadcast"):
        model(floats(2), floats(3), True)


def test_sizes_decide_between_branches_of_different_rank(saved, backend):
    flag = "k = Shape <start = 1> (x) c = Equal(k, one)"
    path = saved(_branch("float[n, m] x", "Squeeze(x, one)", "Identity(x)", flag))
    model = compile_model(path, backend)
    assert [model(floats(*shape))[0].shape for shape in [(3, 1), (2, 1), (3, 2)]] == [
        (3,),
        (2,),
        (3, 2),
    ]
    assert list(model.exact_builds) == [((3, 2),)]


def test_a_slice_of_fixed_length_at_a_position(saved, backend):
    path = saved("""g (float[n] x, int64[1] at) => (float[?] y) <int64[1] two = {2}> {
      end = Add(at, two)
      y = Slice(x, at, end)
    }""")
    model = compile_model(path, backend)
    for at in (0, 3, -5, -3):
        assert_agrees(model, path, x=floats(5), at=np.array([at]))
    assert not model.exact_builds
    for at in (4, -2, -6):
        assert_agrees(model, path, x=floats(5), at=np.array([at]))
    assert "cut short: 2 elements do not lie within axis 0" in model.exact_builds[(5,), (1,)]


def test_parameters_are_shared_by_all_builds(parse, backend):
    module = parse("""func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<f32> {
      %zero = ms.constant 0.0 : tensor<f32>
      %p = ms.parameter %zero "total"
      %state = ms.initial_state
      %old = ms.load %p, %state
      %z = ms.add %x, %y
      %sum = ms.reduce_sum %z [0]
      %new = ms.add %old, %sum
      %total = ms.assign %p, %new, %state
      func.return %total : tensor<f32>
    }""")
    model = compile_model(module, backend)
    assert [model(np.ones(m), np.ones(n))[0] for m, n in [(2, 2), (3, 1), (1, 1)]] == [4, 10, 12]


def test_a_symbol_that_no_input_gives(parse, backend):
    module = parse("""func.func @main(%x: tensor<2xf32>) -> tensor<i64> {
      %n = ms.dim [n]
      func.return %n : tensor<i64>
    }""")
    with pytest.raises(MsOptError, match="no axis of an input has the size n"):
        compile_model(module, backend)


def test_the_numpy_module_takes_any_size(saved, tmp_path):
    write_numpy(module := load_module(saved(JOINED)), tmp_path)
    assert not ms.is_sized(ms.entry_function(module).args[0])
    generated = runpy.run_path(tmp_path / "model.py")["run"]
    for rows in (0, 1, 5):
        assert generated(floats(rows, 2), floats(rows, 2))[0].shape == (2 * rows, 2)
    with pytest.raises(ValueError, match=r'input "y", axis 0 \(n\): its size must be n'):
        generated(floats(2, 2), floats(3, 2))
