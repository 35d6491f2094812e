"""Models that compute with their sizes: imported once, and given their shapes later."""

import tracemalloc

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.importers import import_model
from ms_opt.runtime import compile_model
from ms_opt.transforms import standard_pipeline
from ms_opt.transforms.specialize import specialize
from tests.support.graphs import assert_close, context, op_counts, parse, run
from tests.support.model_files import Mindir, assert_same, floats, ints, ops_of, save
from tests.support.paths import TESTS

MODELS = TESTS / "models/onnx"
Q = ms.DYNAMIC

SIZES = """
  zero = Constant <value = int64 {0}> ()
  one = Constant <value = int64 {1}> ()
  c0 = Constant <value_ints = [0]> ()
  c1 = Constant <value_ints = [1]> ()
  c2 = Constant <value_ints = [2]> ()
  rest = Constant <value_ints = [-1]> ()
  shape = Shape(x)
  m = Gather(shape, c0)
  n = Gather(shape, c1)
  width = Gather(shape, c2)
"""


def model_file(folder, body, inputs="float[m, n, 6] x", start=SIZES):
    text = f'<ir_version: 10, opset_import: ["" : 18]> g ({inputs}) => (y) {{ {start} {body} }}'
    return save(onnx.parser.parse_model(text), folder)


def optimized(module):
    for step in standard_pipeline():
        step.apply(context(), module)
    return module


def has_dynamic_ops(module):
    return any(isinstance(op, ms.DynamicOp) for op in module.walk())


@pytest.mark.parametrize(
    ("body", "shape"),
    [
        ("y = Shape <start = 1> (x)", (2,)),
        ("y = Size(x)", ()),
        ("y = Unsqueeze(x, c1)", (Q, 1, Q, 6)),
        ("t = Slice(x, c0, c1, c1) y = Squeeze(t, c1)", (Q, 6)),
        ("y = Flatten(x)", (Q, Q)),
        ("s = Concat <axis = 0> (n, m, width) y = Reshape(x, s)", (Q, Q, 6)),
        ("s = Concat <axis = 0> (c0, c0, c2, rest) y = Reshape(x, s)", (Q, Q, 2, 3)),
        ("s = Concat <axis = 0> (m, n, rest, c2) t = Relu(x) y = Reshape(t, s)", (Q, Q, 3, 2)),
        ("y = Expand(rest, shape)", (Q, Q, 6)),
        ("s = Concat <axis = 0> (m, rest, c2) y = Reshape(x, s)", (Q, Q, 2)),
        ("h = Div(width, c2) s = Concat <axis = 0> (rest, h) y = Reshape(x, s)", (Q, 3)),
        ("s = Concat <axis = 0> (c2, c1, c1, c1) y = Expand(x, s)", (2, Q, Q, 6)),
        ("e = Equal(shape, width) s = Where(e, c2, shape) y = ConstantOfShape(s)", (Q, Q, 2)),
        ("s = Concat <axis = 0> (c2, m, c1) y = Tile(x, s)", (Q, Q, 6)),
        ("k = Squeeze(n) y = Range(zero, k, one)", (Q,)),
        ("y = Slice(x, c1, m, c1)", (Q, Q, 6)),
        ("k = Neg(m) y = Slice(x, m, k, c2, rest)", (Q, Q, Q)),
        ("t, y = Split <axis = 1, num_outputs = 2> (x)", (Q, Q, 6)),
        ("k = Sub(n, c1) s = Concat <axis = 0> (c1, k) t, y = Split <axis = 1> (x, s)", (Q, Q, 6)),
        ("t = Transpose(x) y = Trilu(t, one)", (6, Q, Q)),
    ],
)
def test_onnx_sizes(body, shape, tmp_path):
    path = model_file(tmp_path, body)
    module = import_model(path)
    assert ms.shape_of(ms.entry_function(module).function_type.outputs.data[0]) == shape
    for x in (floats(2, 5, 6), floats(4, 4, 6), floats(1, 2, 6)):
        expected = ReferenceEvaluator(str(path)).run(None, {"x": x})
        for copy in (parse(str(module)), optimized(module.clone())):
            specialize(copy, [x.shape])
            assert not has_dynamic_ops(copy)
            assert_same(run(copy, x), expected)


def test_a_computed_zero_copies_an_axis(tmp_path):
    body = "k = Sub(m, m) s = Concat <axis = 0> (k, rest) y = Reshape(x, s)"
    x = floats(2, 5, 6)
    assert_same(run(import_model(model_file(tmp_path, body)), x), [x.reshape(2, 30)])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("s = Concat <axis = 0> (m, m, width) y = Reshape(x, s)", r"reshape \[2, 5, 6\]"),
        ("y = Squeeze(x, c1)", r"reshape \[2, 5, 6\] to \[2, 6\]"),
        ("s = Concat <axis = 0> (c1, c2) y, t = Split <axis = 1> (x, s)", r"to \[2, 3, 6\]"),
        ("s = Concat <axis = 0> (n, c1, c1) y = Expand(x, s)", "do not broadcast"),
    ],
)
def test_a_shape_that_does_not_fit_names_the_input_or_the_node(body, message, tmp_path):
    model = compile_model(path := model_file(tmp_path, body), "numpy")
    with pytest.raises(MsOptError, match=r'input "x", axis 1 \(n\): its size must be [m13],'):
        model(floats(2, 5, 6))
    with pytest.raises(MsOptError, match=rf'with these input shapes, .*\(node "y"\).*{message}'):
        specialize(import_model(path), [(2, 5, 6)])


@pytest.mark.parametrize(
    ("body", "good", "bad"),
    [
        ("y = Reshape(x, s)", ints(-1, 0), ints(4, 4)),
        ("y = Expand(x, s)", ints(1, 3), ints(-2, 3)),
        ("a, b = Split <num_outputs = 2> (s) y = Slice(x, a, b)", ints(1, 9), None),
        ("k = Gather(s, zero) y = Range(k, zero, k)", ints(-2, 0), ints(0, 0)),
    ],
)
@pytest.mark.parametrize("backend", ["numpy", "c"])
def test_sizes_that_depend_on_data(body, good, bad, backend, tmp_path):
    path = model_file(tmp_path, body, "float[2, 3] x, int64[2] s", SIZES.split("one")[0])
    x, model = floats(2, 3), compile_model(path, backend)
    assert_same(model(x, good), ReferenceEvaluator(str(path)).run(None, {"x": x, "s": good}))
    if bad is not None:
        causes = r"cannot reshape|negative|must not be 0|count1 == 6|cannot be stretched"
        with pytest.raises(MsOptError, match=causes):
            model(x, bad)


def test_a_node_that_must_know_a_size_asks_for_it(tmp_path):
    path = model_file(tmp_path, "y, i = TopK(x, m)")
    with pytest.raises(MsOptError, match=r'TopK \(node "y"\).*--input-shape'):
        import_model(path)
    known = import_model(model_file(tmp_path, "k = Div(width, c2) y, i = TopK(x, k)"))
    assert ms.shape_of(ops_of(known)[-1].result) == (Q, Q, 3)


def test_optimising_a_dynamic_decoder_does_not_spoil_its_fusion():
    module = optimized(import_model(MODELS.parent / "mindir/dynamic_decoder/model.mindir"))
    specialize(module, [(2, 6, 32), (2, 9, 32)])
    assert op_counts(optimized(module))["ms.decoder_layer"] == 1


def test_mindir_shape_tuples(tmp_path):
    net = Mindir()
    x = net.input(floats(1, 1, 6))
    net.graph.input[0].tensor[0].dims[:2] = [-1, -1]
    shape = net.op("Shape", x)
    m, n, width = (net.op("TupleGetItem", shape, axis) for axis in range(3))
    rows = net.op("Reshape", x, [net.op("ScalarMul", m, n), net.op("ScalarFloorDiv", width, 2), 2])
    differ = net.op("BoolNot", net.op("tuple_equal", shape, [n, m, 6]))
    results = [
        net.op("Tile", rows, [m, 1]),
        net.op("StridedSlice", x, [-1, 0], [0, net.op("ScalarSub", n, 1)], (1, 1), 0, 0, 0, 0, 1),
        net.op("ScalarToTensor", differ, 30),
        net.op("ScalarToTensor", net.op("ScalarDiv", m, n), 43),
        net.op("BroadcastTo", net.op("OnesLike", x), [n, -1, -1, -1]),
    ]
    module = import_model(save(net.returning(net.op("MakeTuple", *results)), tmp_path))
    for m, n in ((2, 5), (3, 3)):
        x = floats(m, n, 6)
        tiled, ones = np.tile(x.reshape(-1, 3, 2), (m, 1)), np.ones((n, *x.shape), np.float32)
        assert_same(run(module, x), [tiled, x[-1, : n - 1], m != n, np.float32(m / n), ones])


@pytest.mark.parametrize(
    "body",
    [
        "s = Constant <value_ints = [8000000]> () t = Tile(pair, s)",
        "s = Constant <value_ints = [8000000, 2]> () t = Expand(pair, s)",
        "s = Constant <value = int64 {16000000}> () t = Range(zero, s, one)",
        "s = Constant <value_ints = [8000000, 2]> () t = ConstantOfShape(s)",
    ],
    ids=["Tile", "Expand", "Range", "ConstantOfShape"],
)
def test_folding_stays_within_its_budget(body, tmp_path):
    start = SIZES.split("c0")[0] + "pair = Constant <value_floats = [1.0, 2.0]> ()"
    path = model_file(tmp_path, f"{body} f = Cast <to = 1> (t) y = Add(f, x)", "float x", start)
    optimized(import_model(path))  # Modules are loaded on first use.
    tracemalloc.start()
    module = optimized(import_model(path))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**21
    constants = [op for op in ops_of(module) if isinstance(op, ms.ConstantOp)]
    stored = [ms.size_of(op.result) for op in constants if ms.splat_value(op.result) is None]
    assert sum(stored) < 2**14
    assert ms.size_of(ops_of(module)[-1].result) == 16000000


@pytest.mark.parametrize(
    ("kind", "bounds"), [("int32", (7, -30000, -3)), ("float", (0.5, 2000.0, 0.25))]
)
def test_a_long_range(kind, bounds, tmp_path):
    start = " ".join(f"b{i} = Constant <value = {kind} {{{n}}}> ()" for i, n in enumerate(bounds))
    path = model_file(tmp_path, "y = Range(b0, b1, b2)", "", start)
    expected = np.arange(*bounds, dtype=np.int32 if kind == "int32" else np.float32)
    assert_same(run(import_model(path)), [expected])


@pytest.mark.parametrize(
    ("name", "fused"),
    [
        ("dynamic-bert-legacy", {"ms.encoder_layer": 2, "ms.softmax": 0}),
        ("dynamic-llama", {"ms.encoder_layer": 2, "ms.rms_norm": 1}),
    ],
)
def test_an_export_with_dynamic_axes_fuses_once_it_has_shapes(name, fused):
    raw = import_model(MODELS / name / "model.onnx")
    for suffix, module in (("", raw.clone()), ("_1", optimized(raw))):
        inputs = list(np.load(MODELS / name / f"inputs{suffix}.npz").values())
        specialize(module, [x.shape for x in inputs])
        assert not has_dynamic_ops(module)
        counts = op_counts(optimized(module))
        assert {op: counts[op] for op in fused} == fused
        expected = np.load(MODELS / name / f"expected{suffix}.npz")["output0"]
        assert_close(run(module, *inputs), [expected])


def test_a_decoder_that_checks_its_shapes_fuses_once_it_has_them():
    module = import_model(MODELS.parent / "mindir/dynamic_decoder/model.mindir")
    specialize(module, [(2, 6, 32), (2, 9, 32)])
    assert op_counts(optimized(module))["ms.decoder_layer"] == 1
