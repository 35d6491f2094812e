"""The lowering packs or copies a buffer once. That must hold only while the elements stay."""

import ml_dtypes
import numpy as np
import pytest

from ms_opt.dialects import kernel, ms
from ms_opt.lowering.kernels import lower
from ms_opt.runtime import compile_model
from tests.support.graphs import assert_close, build, parse, run

RANDOM = np.random.default_rng(0)

# %w is packed, and its transpose copied, before the loop, in both its regions, and after it.
LOOP = """
func.func @main(%x: !m, %w: !m, %n: !n) -> (!m, !m, !m, !m) {
  %one = ms.constant 1 : !n
  %row = ms.constant [[2]] : tensor<1x1xi32>
  %first = ms.matmul %x, %w
  %wt = ms.transpose %w [1, 0]
  %dense = ms.softmax %wt <axis = 1>
  %r:4 = scf.while (%i = %n, %a = %w, %s = %dense) : (!n, !m, !m) -> (!n, !m, !m, !m) {
    %more = ms.greater_equal %i, %one
    %c = tensor.extract %more[] : tensor<i1>
    %at = ms.transpose %a [1, 0]
    %soft = ms.softmax %at <axis = 1>
    %tested = ms.matmul %soft, %a
    scf.condition(%c) %i, %a, %s, %tested : !n, !m, !m, !m
  } do {
  ^bb0(%j: !n, %a2: !m, %s2: !m, %t2: !m):
    %old = ms.matmul %s2, %a2
    %top = ms.slice %t2 <axis = 0, start = 0, stop = 1>
    %written = ms.scatter_nd %a2, %row, %top <reduction = add>
    %new = ms.matmul %old, %written
    %again = ms.matmul %new, %t2
    %next = ms.tanh %again
    %less = ms.sub %j, %one
    scf.yield %less, %written, %next : !n, !m, !m
  }
  %last = ms.matmul %r#2, %r#1
  %lt = ms.transpose %r#1 [1, 0]
  %after = ms.softmax %lt <axis = 1>
  %same = ms.matmul %r#3, %w
  func.return %first, %last, %after, %same : !m, !m, !m, !m
}"""


def test_what_a_loop_or_a_scatter_writes_is_packed_and_copied_again():
    module = parse(LOOP.replace("!m", "tensor<5x5xf32>").replace("!n", "tensor<i32>"))
    x, w = RANDOM.standard_normal((2, 5, 5), np.float32) / 2
    c, numpy = (compile_model(module, backend, optimize=False) for backend in ("c", "numpy"))
    for count in (3, 0, 1):
        assert_close(c(x, w, count), numpy(x, w, count))


def products_with_views(b, x):
    """Products with views of one matrix: heads that lie in its panels, and near misses."""
    values = RANDOM.standard_normal((48, 96)).astype(ml_dtypes.bfloat16)
    w = b.constant(values.astype(np.float32))

    def heads(count, width, first=0, rows=(0, 48, 1), step=1):
        columns = b(ms.SliceOp(w, 1, first, first + count * width * step, step))
        part = b(ms.SliceOp(columns, 0, *rows))
        return b.transpose(b.reshape(part, (-1, count, width)), (1, 0, 2))

    fitting = [heads(3, 32), heads(2, 16, 48), heads(1, 32, 64)]
    misses = [heads(2, 16, 8), heads(3, 24), heads(2, 16, step=2), heads(2, 16, rows=(1, 48, 1))]
    misses += [heads(2, 16, rows=(0, 40, 1)), b(ms.SliceOp(heads(3, 16), 0, -1, -4, -1))]
    views = [w, *fitting, *misses]
    views += [b.transpose(view, (0, 2, 1)) for view in views[1:]]
    return [
        b(ms.MatMulOp(b(ms.SliceOp(rows, 1, 0, ms.shape_of(view)[-2])), view))
        for view in views
        for rows in (x, b(ms.SliceOp(x, 0, 0, 1)))
    ]


@pytest.mark.parametrize("weights", ["f32", "bf16"])
def test_heads_are_read_from_the_panels_of_their_matrix(weights):
    x = RANDOM.standard_normal((7, 48), np.float32)
    module = build(products_with_views, x)
    lower(lowered := module.clone(), weights)
    products = [op for op in lowered.walk() if isinstance(op, kernel.MatMulOp)]
    shared = [op for op in products if kernel.root_of(op.b) is kernel.root_of(products[0].b)]
    assert [op.transposed for op in shared] == [False] * 8 + [True] * 6
    model = compile_model(module, "c", optimize=False, weights=weights)
    assert_close(model(x), run(module, x))
