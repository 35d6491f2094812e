from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import onnx
import pytest

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.runtime import Input, compile_model
from ms_opt.runtime.backends.numpy import NumpyBackend

LOOKUP = """
func.func @main(%table: tensor<3x2xf32>, %ids: tensor<2xi32>) -> tensor<2x2xf32> {
  %rows = ms.gather %table, %ids loc("embed/lookup")
  func.return %rows : tensor<2x2xf32>
}"""

DYNAMIC = """
func.func @main(%a: tensor<?x2xf32>, %b: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %sum = ms.add %a, %b
  func.return %sum : tensor<?x2xf32>
}"""

TABLE = np.arange(6, dtype=np.float32).reshape(3, 2)
IDS = np.array([2, 0], np.int32)


def test_describes_its_inputs(parse):
    assert compile_model(parse(LOOKUP), "numpy").inputs == (
        Input("table", (3, 2), np.dtype("float32")),
        Input("ids", (2,), np.dtype("int32")),
    )
    assert compile_model(parse(DYNAMIC), "numpy").inputs[0].shape == (None, 2)


@pytest.mark.parametrize(
    ("table", "ids"),
    [
        (TABLE.astype(np.float64), IDS.astype(np.int64)),
        (np.asfortranarray(TABLE), IDS.astype(np.uint8)),
        (TABLE.astype(">f4"), IDS.astype(">i4")),
        (TABLE.tolist(), IDS.tolist()),
        (np.repeat(TABLE, 2, 1)[:, ::2], np.frombuffer(b"\0" + IDS.tobytes(), np.int32, offset=1)),
    ],
)
def test_back_ends_get_plain_arrays_of_the_right_type(parse, monkeypatch, table, ids):
    monkeypatch.setattr(NumpyBackend, "load", lambda self, module: tuple)
    received = compile_model(parse(LOOKUP), "numpy")(table, ids)
    for got, want in zip(received, (TABLE, IDS), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)
        assert got.flags.c_contiguous
        assert got.flags.aligned


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ((TABLE,), "got 1 arrays, but the inputs are: table, ids"),
        ((TABLE.T, IDS), r'"table": the shape must be \[3, 2\], but is \[2, 3\]'),
        ((TABLE[None], IDS), r'"table": the shape must be \[3, 2\], but is \[1, 3, 2\]'),
        ((TABLE, IDS / 1), '"ids": the element type must be int32, but is float64'),
        ((TABLE, IDS > 0), '"ids": the element type must be int32, but is bool'),
        ((TABLE.astype(int), IDS), '"table": the element type must be float32, but is int64'),
        ((TABLE + 0j, IDS), "must be float32, but is complex64"),
        ((TABLE, ["a", "b"]), "must be int32, but is str"),
        ((TABLE, [2**32, 0]), '"ids": the value 4294967296 does not fit in int32'),
        ((TABLE, np.array([2**32 - 1, 0], np.uint32)), "4294967295 does not fit in int32"),
        ((np.full((3, 2), 1e300), IDS), r"1e\+300 does not fit in float32"),
        (([[1.0], [1.0, 2.0]], IDS), 'input "table"'),
        ((TABLE, [0, 3]), r'ms.gather \(node "embed/lookup"\): index 3 is out of bounds'),
    ],
)
def test_refuses_arrays_that_do_not_fit(parse, arrays, message):
    with pytest.raises(MsOptError, match=message):
        compile_model(parse(LOOKUP), "numpy")(*arrays)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "cuda"}, "must be c or numpy, not 'cuda'"),
        ({"threads": 0}, "positive integer, not 0"),
        ({"threads": 1.5}, "positive integer, not 1.5"),
        ({"input_shapes": {"tabel": (3, 2)}}, "tabel"),
        *(
            ({"input_shapes": {"input0": shape}}, "a sequence of integers")
            for shape in [(3.5, 2), (None, 2), "3x2", 3, {3, 2}]
        ),
        ({"input_shapes": [(3, 2)]}, "must give each name"),
    ],
)
def test_refuses_bad_options(parse, options, message):
    with pytest.raises(MsOptError, match=message):
        compile_model(parse(LOOKUP), **{"backend": "numpy"} | options)


@pytest.mark.parametrize("backend", ["numpy", "c"])
def test_the_caller_owns_the_outputs(parse, backend):
    types = "tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<1x2xf32>"
    module = parse(f"""
    func.func @main(%x: tensor<2xf32>) -> ({types}) {{
      %c = ms.constant [1.0, 2.0] : tensor<2xf32>
      %y = ms.neg %x
      %view = ms.reshape %y [1, 2]
      func.return %x, %c, %y, %y, %view : {types}
    }}""")
    model, x = compile_model(module, backend), np.array([3, 4], np.float32)
    first, second = model(x), model(x)
    assert not any(np.shares_memory(a, b) for a, b in combinations([x, *first, *second], 2))
    for output in first:
        output[...] = 0
    assert [y.tolist() for y in model(x)] == [[3, 4], [1, 2], [-3, -4], [-3, -4], [[-3, -4]]]


def test_no_two_inputs_share_a_name(parse):
    module = parse("""
    func.func @main(%x: tensor<f32>, %y: tensor<f32>, %x_1: tensor<f32>) -> tensor<f32> {
      func.return %x : tensor<f32>
    }""")
    names = [spec.name for spec in compile_model(module, "numpy").inputs]
    assert names == ["input0", "y", "input2"]


@pytest.mark.parametrize("name", ["long" * 100, "long" * 100 + ".onnx"], ids=["text", "onnx"])
def test_a_name_that_cannot_be_looked_up(name):
    with pytest.raises(MsOptError, match="cannot read"):
        compile_model(name)


def test_a_given_module_is_left_alone(parse):
    module = parse(DYNAMIC)
    before = str(module)
    model = compile_model(module, "numpy", input_shapes={"a": (3, 2), "input1": (1, 2)})
    np.testing.assert_array_equal(model(TABLE, TABLE[:1])[0], TABLE + TABLE[:1])
    assert [spec.shape for spec in model.inputs] == [(3, 2), (1, 2)]
    assert str(module) == before


def test_compiles_once_for_all_shapes_even_from_many_threads(parse, monkeypatch):
    loads, load = [], NumpyBackend.load
    monkeypatch.setattr(NumpyBackend, "load", lambda *args: loads.append(1) or load(*args))
    model = compile_model(parse(DYNAMIC), "numpy")
    inputs = [TABLE[: 1 + i // 8] + i for i in range(24)]
    with ThreadPoolExecutor(8) as pool:
        for x, (y,) in zip(inputs, pool.map(model, inputs, inputs), strict=True):
            np.testing.assert_array_equal(y, 2 * x)
    assert len(loads) == 1


def test_shapes_that_clash_are_refused_and_the_model_lives_on(parse):
    model = compile_model(parse(DYNAMIC), "numpy")
    with pytest.raises(MsOptError, match=r'input "b", axis 0 .* as in input "a", but 2 != 3'):
        model(TABLE, TABLE[:2])
    np.testing.assert_array_equal(model(TABLE, TABLE)[0], 2 * TABLE)


def test_names_an_op_that_cannot_run(parse):
    module = parse("""func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
      %y = arith.negf %x : tensor<2xf32>
      func.return %y : tensor<2xf32>
    }""")
    with pytest.raises(MsOptError, match=r"arith.negf at .*:2:7: the NumPy back end cannot run"):
        compile_model(module, "numpy")


def save_model_that_needs_its_shapes(path, value):
    text = f"""<ir_version: 8, opset_import: ["" : 17]>
    largest (float[N, 2] x) => (float[N, 2] y) {{
      rows = Shape <end = 1> (x)
      sorted, indices = TopK <axis = 0, largest = 0> (x, rows)
      offset = Constant <value = float {{{value}}}> ()
      y = Add(sorted, offset)
    }}"""
    path.unlink(missing_ok=True)
    onnx.save(onnx.parser.parse_model(text), path)


def test_a_model_that_must_know_its_shapes_is_imported_for_each(tmp_path, monkeypatch):
    save_model_that_needs_its_shapes(tmp_path / "m.onnx", 5)
    monkeypatch.chdir(tmp_path)
    model = compile_model("m.onnx", "numpy")
    monkeypatch.undo()
    assert model.inputs == (Input("x", (None, 2), np.dtype("float32")),)
    for x in (TABLE, TABLE[:1]):
        np.testing.assert_array_equal(model(x)[0], np.sort(x, 0) + 5, strict=True)
    save_model_that_needs_its_shapes(tmp_path / "m.onnx", 6)
    with pytest.raises(MsOptError, match="has changed since the model was compiled"):
        model(TABLE[:2])
