"""ONNX's If, Loop and local functions."""

import numpy as np
import onnx.parser
import pytest

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.importers import import_model
from ms_opt.runtime import compile_model
from tests.support.graphs import assert_close, op_counts
from tests.support.model_files import floats, save

backends = pytest.mark.parametrize("backend", ["numpy", "c"])


@pytest.fixture
def model(tmp_path):
    head = '<ir_version: 10, opset_import: ["": 21, "own": 1]>'
    return lambda text: save(onnx.parser.parse_model(head + text), tmp_path)


@backends
def test_if_with_outer_values_and_weights_of_its_own(model, backend):
    path = model("""g (float[N, 2] x, bool[1] c) => (float[N, 2] y, float[N, 2] z) {
      t = Neg(x)
      y, z = If(c) <
        then_branch = a () => (float[N, 2] r, float[N, 2] s) <float[2] w = {1, 2}>
          { r = Add(t, w) s = Identity(x) },
        else_branch = b () => (float[N, 2] r, float[N, 2] s) <float[2] w = {3, 5}>
          { r = Mul(x, w) s = Identity(x) }>
    }""")
    compiled, x = compile_model(path, backend), floats(3, 2)
    assert_close(compiled(x, [True]), [np.float32([1, 2]) - x, x])
    assert_close(compiled(x, [False]), [np.float32([3, 5]) * x, x])


BY_SHAPE = """g (float[N] x) => (float[?] y) <int64 three = {3}, float[3] w = {1, 2, 3}> {
  n = Size(x)
  c = Equal(n, three)
  y = If(c) <then_branch = a () => (float[?] r) { r = Add(x, w) },
             else_branch = b () => (float[?] r) { r = Neg(x) }>
}"""


def test_a_branch_that_the_shapes_decide_is_inlined(model):
    assert not op_counts(import_model(model(BY_SHAPE), {"x": [2]}))["scf.if"]


@backends
def test_the_branch_that_is_not_taken_need_not_fit_the_shapes(model, backend):
    compiled, x = compile_model(model(BY_SHAPE), backend), floats(3)
    assert_close(compiled(x), [x + np.float32([1, 2, 3])])
    assert_close(compiled(x[:2]), [-x[:2]])


def test_branches_of_different_types_are_refused(model):
    path = model("""g (float[2] x, bool c) => (float[2] y) {
      y = If(c) <then_branch = a () => (float[2] r) { r = Neg(x) },
                 else_branch = b () => (bool r) { r = Not(c) }>
    }""")
    with pytest.raises(MsOptError, match=r'If \(node "y"\): a value is tensor<2xf32> on one path'):
        import_model(path)


@backends
def test_loop_ends_at_its_limit_or_its_condition(model, backend):
    path = model("""g (float[N] x, int64 n, bool go) => (float[N] y, int64 total)
      <int64 zero = {0}, int64 five = {5}> {
      y, total = Loop(n, go, x, zero) <body = b (int64 i, bool c, float[N] v, int64 s)
          => (bool more, float[N] twice, int64 sum) {
        twice = Add(v, v)
        sum = Add(s, i)
        more = Less(sum, five)
      }>
    }""")
    compiled, x = compile_model(path, backend), floats(3)
    for n, go, rounds in [(2, True, 2), (9, True, 4), (0, True, 0), (9, False, 0)]:
        assert_close(compiled(x, n, go), [x * 2**rounds, np.int64(sum(range(rounds)))])


@pytest.mark.parametrize("backend", ["numpy", "c"])
def test_a_value_that_grows(model, backend):
    path = model("""g (float[N] x, int64 n) => (float[?] y) {
      y = Loop(n, , x) <body = b (int64 i, bool c, float[?] v) => (bool c, float[?] longer) {
        longer = Concat<axis = 0>(v, x)
      }>
    }""")
    x = floats(2)
    assert_close(compile_model(path, backend)(x, 2), [np.tile(x, 3)])


def test_scan_outputs_up_to_a_limit_that_is_an_input(model):
    path = model("""g (int64 n) => (int64[?] y) {
      y = Loop(n, "") <body = b (int64 i, bool c) => (bool c, int64 j) { j = Neg(i) }>
    }""")
    for limit in (3, 0, -2):
        assert compile_model(path, "numpy")(limit)[0].tolist() == [-n for n in range(limit)]


@pytest.mark.parametrize(
    ("limit", "given", "test", "rounds"),
    [
        ("three", "go", "Identity(c)", 3),  # The outputs are written in place.
        ("three", '""', "Identity(c)", 3),
        ("three", "go", "Less(i, one)", 2),  # They grow.
        ('""', "go", "Less(i, one)", 2),
    ],
)
@pytest.mark.parametrize("scans", [False, True])
def test_a_body_may_take_its_counter_and_condition_as_vectors(
    model, limit, given, test, rounds, scans
):
    path = model(f"""g (float[3] x) => (float[3] y {", int64[?, 1] counts" * scans})
      <int64[1] three = {{3}}, int64[1] one = {{1}}, bool[1] go = {{1}}> {{
      y {", counts" * scans} = Loop({limit}, {given}, x)
        <body = b (int64[1] i, bool[1] c, float[3] v)
          => (bool[1] more, float[3] sum {", int64[1] i" * scans}) {{
        more = {test}
        flag = Cast<to = 7>(c)
        row = Concat<axis = 0>(i, flag, i)
        term = Cast<to = 1>(row)
        sum = Add(v, term)
      }}>
    }}""")
    x, counts = floats(3), np.arange(rounds)
    expected = [x + np.float32([counts.sum(), rounds, counts.sum()]), counts[:, None]]
    assert_close(compile_model(path, "numpy")(x), expected[: 1 + scans])


FUNCTIONS = """g (float[3] x) => (float[3] y) {
  t = own.Leak<slope = 0.5>(x)
  y = own.Outer(t)
}
<domain: "own", opset_import: ["": 21]>
Leak <slope> (x) => (y) { y = LeakyRelu<alpha: float = @slope>(x) }
<domain: "own", opset_import: ["": 21, "own": 1]>
Outer <k: float = 0.25> (x) => (y) { t = own.Leak<slope: float = @k>(x) y = own.Leak(t) }"""


def test_functions_take_attributes_and_defaults(model):
    x = np.float32([-8, 0, 2])
    expected = np.float32([-8 * 0.5 * 0.25 * 0.01, 0, 2])
    assert_close(compile_model(model(FUNCTIONS), "numpy")(x), [expected])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("own.Leak(t)", "own.Outer(t)", 'the function "Outer" calls itself'),
        ("own.Leak(t)", "Unheard(t)", "unsupported ops: Unheard"),
        ("<slope = 0.5>", "<slop = 0.5>", 'the function has no attribute "slop"'),
    ],
)
def test_faults_in_functions(model, old, new, message):
    with pytest.raises(MsOptError, match=message):
        import_model(model(FUNCTIONS.replace(old, new)))
