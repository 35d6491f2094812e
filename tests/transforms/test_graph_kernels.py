"""Graph kernels on both back ends, and the two passes on random graphs."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from ms_opt.dialects import ms
from ms_opt.runtime import compile_model
from ms_opt.tools.opt import main as ms_opt
from tests.support.graphs import assert_close, build, op_counts, parse, rewritten, run

BF16, F32 = np.dtype(bfloat16), np.dtype(np.float32)
BACKENDS = pytest.mark.parametrize("backend", ["numpy", "c"])


def random_graph(rng):
    """Square matrices through elementwise ops, products, views, loads and assignments."""

    def body(b, *values):
        values, state = list(values), b(ms.InitialStateOp())
        values.append(b.constant(rng.standard_normal((3, 3)).astype(BF16)))
        parameter = b(ms.ParameterOp(values[-1], "p"))
        steps = [
            lambda x, y: b(ms.AddOp(x, y)),
            lambda x, y: b(ms.MulOp(x, y)),
            lambda x, y: b(ms.TanhOp(x)),
            lambda x, y: b.cast(b(ms.SubOp(b.cast(x, F32), b.cast(y, F32))), BF16),
            lambda x, y: b(ms.MatMulOp(x, y)),
            lambda x, y: b.transpose(x, [1, 0]),
            lambda x, y: b(ms.LoadOp(parameter, state)),
            lambda x, y: b(ms.AssignOp(parameter, x, state)),
        ]
        for _ in range(30):
            x, y = (values[-rng.integers(1, min(len(values), 8) + 1)] for _ in range(2))
            values.append(steps[rng.integers(len(steps))](x, y))
        return [values[i] for i in rng.choice(len(values), 4)] + values[-1:]

    arrays = [rng.uniform(-1, 1, (3, 3)).astype(BF16) for _ in range(2)]
    return build(body, *arrays), arrays


@pytest.mark.parametrize("seed", range(20))
def test_clustering_keeps_values_and_state(seed):
    module, arrays = random_graph(np.random.default_rng(seed))
    clustered = rewritten(module, "cluster-graph-kernels")
    assert op_counts(clustered)["ms.graph_kernel"]
    before, after = (compile_model(m, "numpy", optimize=False) for m in (module, clustered))
    for _ in range(2):
        assert_close(after(*arrays), before(*arrays), 0)
    converted = rewritten(clustered, "convert-bfloat16")
    assert str(rewritten(converted, "convert-bfloat16")) == str(converted)


DYNAMIC = """
func.func @main(%x: tensor<?x3xf32>) -> (tensor<?xf32>, tensor<?x3xf32>) {
  %y, %same = ms.graph_kernel (%a = %x) {
    %square = ms.graph_kernel (%b = %a) {
      %product = ms.mul %b, %b
      ms.yield %product
    }
    ms.yield %square, %a
  }
  %sum = ms.reduce_sum %y [1]
  func.return %sum, %same : tensor<?xf32>, tensor<?x3xf32>
}
"""


@BACKENDS
def test_nested_kernels_are_specialised_for_each_shape(backend):
    model = compile_model(parse(DYNAMIC), backend)
    for rows in (3, 5):
        x = np.arange(rows * 3, dtype=np.float32).reshape(rows, 3)
        assert_close(model(x), ((x * x).sum(1), x), 0)


def test_decompose_inlines_a_kernel_unless_it_is_kept():
    module = parse(DYNAMIC)
    assert op_counts(rewritten(module, "ms-decompose"))["ms.graph_kernel"] == 0
    kept = rewritten(module, 'ms-decompose{keep="ms.graph_kernel"}')
    assert op_counts(kept)["ms.graph_kernel"] == 2


@BACKENDS
def test_a_weight_in_a_body_is_widened_and_saved(backend, tmp_path):
    weight = np.arange(100).astype(BF16)
    (tmp_path / "in.mlir").write_text(f"""
    func.func @main(%x: tensor<100xbf16>) -> tensor<100xbf16> {{
      %y = ms.graph_kernel (%a = %x) {{
        %w = ms.constant "0x{weight.tobytes().hex()}" : tensor<100xbf16>
        %sum = ms.add %a, %w
        %rest = ms.sub %sum, %a
        ms.yield %rest
      }}
      func.return %y : tensor<100xbf16>
    }}""")
    ms_opt([str(tmp_path / "in.mlir"), "-o", str(stored := tmp_path / "stored.mlir")])
    assert "weight(" in stored.read_text()
    ms_opt(["--pass", "convert-bfloat16", str(stored), "-o", str(out := tmp_path / "out.mlir")])
    assert_close(run(out, np.full(100, 1024, BF16), backend=backend), (weight,), 0)
