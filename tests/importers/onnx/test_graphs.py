"""What an ONNX file may say about its graph: orders, unused parts, shapes and defaults."""

import pickle

import numpy as np
import onnx
import pytest

from ms_opt.dialects.diagnostics import MsOptError, MsOptWarning
from ms_opt.importers import import_model
from ms_opt.lowering.numpy import write_numpy
from ms_opt.runtime import compile_model, load_module, save_module
from tests.support.graphs import op_counts

X = np.float32([1, -2])


@pytest.fixture
def write(tmp_path):
    def write(graph, imports='"": 20', version=10, **weights):
        model = onnx.parser.parse_model(
            f"<ir_version: {version}, opset_import: [{imports}]> g {graph}"
        )
        for name, array in weights.items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        onnx.save(model, path := tmp_path / "m.onnx")
        return path

    return write


def result(path, *arrays, **optional):
    return compile_model(path, "numpy")(*arrays, **optional)[0].tolist()


def test_nodes_in_any_order_with_subgraphs_and_functions(write):
    path = write(
        """(float[2] x, bool c) => (float[2] y) {
          y = If(c) <then_branch = t () => (float[2] a) { a = Abs(b)  b = Add(late, x) },
                     else_branch = e () => (float[2] d) { d = local.f(x) }>
          late = Mul(x, x) }
        <domain: "local", opset_import: ["": 20]> f (p) => (q) { q = Neg(r)  r = Relu(p) }""",
        '"": 20, "local": 1',
    )
    assert (result(path, X, True), result(path, X, False)) == ([2, 2], [-1, 0])


def test_an_order_that_is_right_is_kept(write):
    path = write("(float[2] x) => (float[2] y) { a = Neg(x)  b = Abs(x)  y = Sub(b, a) }")
    names = [op.name for op in import_model(path).walk()][2:-1]
    assert names == ["ms.neg", "ms.abs", "ms.sub"]


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("a = Neg(y)  y = Add(a, x)", '"a" is computed from itself'),
        ("y = Neg(x)  y = Abs(x)", '"y" is defined twice'),
        ("y = Add(x, nowhere)", '"nowhere" is not defined'),
        ("d = Det(x)  y = Add(x, d)", "unsupported ops: Det"),
        ("p, i = MaxPool<kernel_shape=[1]>(v)  y = Cast<to=1>(i)", "result 1 is not supported"),
        ("y, m, s = BatchNormalization(v, w, w, w, w)", "training mode"),
    ],
)
def test_what_is_needed_must_be_sound(write, nodes, message):
    graph = f"(float[2] x, float[1,1,2] v, float[1] w) => (float[] y) {{ {nodes} }}"
    with pytest.raises(MsOptError, match=message):
        import_model(write(graph, '"": 13'))


def test_unused_nodes_are_not_read(write):
    path = write(
        """(float[2] x, bool c) => (float[2] y) {
          d = Det(x)  e = vendor.Op(d)  bad = MatMul(x, c)  only_for_det = Det(x)
          y = If(c) <then_branch = t () => (float[2] a) { u = Det(only_for_det)  a = Neg(x) },
                     else_branch = f () => (float[2] b) { b = Abs(x) }> }"""
    )
    assert result(path, X, True) == [-1, 2]


@pytest.mark.parametrize("imports", ['"": 11, "ai.onnx": 13', '"": 13, "": 11'])
def test_the_higher_of_two_opsets_counts(write, imports):
    """Before 13, Softmax takes all the axes from the second on."""
    path = write("(float[1,2,2] x) => (float[1,2,2] y) { y = Softmax(x) }", imports)
    assert result(path, np.zeros((1, 2, 2))) == [[[0.5, 0.5]] * 2]


@pytest.mark.parametrize("recorded", ["float[3]", "float[1,2]"])
def test_stale_shapes_get_one_warning(write, recorded):
    path = write(f"(float[2] x) => ({recorded} y) <{recorded} a> {{ a = Neg(x)  y = Abs(a) }}")
    with pytest.warns(MsOptWarning, match=r'm.onnx: "a" is f32\[2\], but .*1 more') as caught:
        assert result(path, X) == [1, 2]
    assert len(caught) == 1


def test_another_element_type_is_still_an_error(write):
    with pytest.raises(MsOptError, match="but the file records i32"):
        import_model(write("(float[2] x) => (int32[2] y) { y = Neg(x) }"))


SCALED = """(float[2] x, float gain, float[2] z, float[2] shift) => (float[2] y) {
  twice = Add(gain, gain)  a = Mul(x, twice)  b = Sub(a, z)  y = Add(b, shift) }"""
DEFAULTS = {"gain": np.float32(1), "shift": np.float32([0, 0])}


@pytest.mark.parametrize("backend", ["numpy", "c"])
@pytest.mark.parametrize("is_saved", [False, True])
def test_inputs_with_defaults(write, tmp_path, backend, is_saved):
    path = write(SCALED, **DEFAULTS)
    if is_saved:
        save_module(load_module(path), path := tmp_path / "saved.mlir")
    for model in (compile_model(path, backend), pickle.loads(pickle.dumps(compile_model(path)))):
        assert [spec.name for spec in model.inputs] == ["x", "z"]
        assert [spec.name for spec in model.optional_inputs] == ["gain", "shift"]
        calls = model(X, X), model(X, 2.0, X), model(X, 2.0, X, X), model(X, X, shift=X)
        assert [y.tolist() for (y,) in calls] == [[1, -2], [3, -6], [4, -8], [2, -4]]


def test_optional_inputs_are_checked(write):
    model = compile_model(write(SCALED, **DEFAULTS), "numpy")
    with pytest.raises(MsOptError, match=r'input "shift": the shape must be \[2\]'):
        model(X, X, shift=1.0)
    with pytest.raises(MsOptError, match=r'"gain" is not one of the optional inputs left: shift'):
        model(X, 2.0, X, gain=2.0)
    with pytest.raises(MsOptError, match="got 5 arrays, but the inputs are: x, gain, z, shift"):
        model(X, 2.0, X, X, X)


def test_standalone_code_has_the_defaults_built_in(write, tmp_path):
    write_numpy(import_model(write(SCALED, **DEFAULTS)), tmp_path)
    exec((tmp_path / "model.py").read_text(), scope := {"__file__": str(tmp_path / "model.py")})
    assert scope["run"](X, X)[0].tolist() == [1, -2]


def test_a_default_flag_keeps_both_branches(write):
    path = write(
        """(float[2] x, bool c) => (float[?] y) {
          y = If(c) <then_branch = t () => (float[4] a) { a = Concat<axis=0>(x, x) },
                     else_branch = e () => (float[2] b) { b = Neg(x) }> }""",
        c=np.array(True),
    )
    assert compile_model(path, "c", optimize=False)(X)[0].tolist() == [1, -2, 1, -2]
    assert result(path, X, c=False) == [-1, 2]


def test_a_default_that_is_read_as_an_attribute_is_fixed(write):
    graph = """(float[2] x, int64[2] shape, float gain) => (float[] y) {
      a = Reshape(x, shape)  y = Mul(a, gain) }"""
    path = write(graph.replace("float[]", "float[?,?]"), shape=np.int64([2, 1]), gain=X[0])
    assert [spec.name for spec in compile_model(path, "numpy").optional_inputs] == ["gain"]
    assert result(path, X, gain=3.0) == [[3], [-6]]


@pytest.mark.parametrize(
    ("version", "listed", "width", "optional"),
    [(3, "w b", 2, 0), (4, "w b", 2, 2), (4, "w b", 40, 0), (4, "w", 40, 1)],
)
def test_weights_that_are_listed_as_inputs(write, version, listed, width, optional):
    shapes = {"w": f"2,{width}", "b": width}
    inputs = ", ".join(f"float[{shapes[name]}] {name}" for name in listed.split())
    graph = f"(float[2] x, {inputs}) => (float[{width}] y) {{ p = MatMul(x, w)  y = Add(p, b) }}"
    weights = {"w": np.eye(2, width, dtype="f4"), "b": np.ones(width, "f4")}
    path = write(graph, version=version, **weights)
    assert op_counts(import_model(path))["ms.optional_input"] == optional
    assert result(path, X)[:2] == [2, -1]
