"""`View` against NumPy, on random chains of view ops."""

import numpy as np
import pytest

from ms_opt.dialects import ms
from ms_opt.dialects.ms.views.view import View
from tests.support.graphs import build, op_counts, rewritten, run


def random_shape(size, rng):
    shape = []
    for _ in range(rng.integers(0, 4)):
        shape.append(int(rng.choice([n for n in range(1, size + 1) if size % n == 0])))
        size //= shape[-1]
    return [*shape, size]


def random_view(x, rng, kinds):
    shape = ms.shape_of(x)
    match rng.integers(kinds):
        case 0:
            return ms.ReshapeOp(x, random_shape(ms.size_of(x), rng))
        case 1:
            return ms.TransposeOp(x, rng.permutation(len(shape)).tolist())
        case 2:
            return ms.BroadcastOp(x, [2 if size == 1 else size for size in (1, *shape)])
    axis = int(rng.integers(len(shape)))
    start, step = int(rng.integers(shape[axis])), int(rng.choice([1, 1, 2, -1]))
    return ms.SliceOp(x, axis, start, 99 * step, step)


def positions(view):
    found = np.array(view.offset)
    for axis in view.axes:
        for size, stride in axis:
            found = np.add.outer(found, stride * np.arange(size))
    return found.reshape(view.shape)


def chain(rng, kinds):
    source = np.arange(72).reshape(random_shape(72, rng))

    def body(b, x):
        for _ in range(rng.integers(1, 6)):
            x = b(random_view(x, rng, kinds))
        return x

    return source, build(body, source)


def test_a_view_holds_the_positions_that_numpy_picks():
    rng, followed = np.random.default_rng(0), 0
    for _ in range(400):
        array, module = chain(rng, kinds=4)
        view = View.whole(array.shape)
        for op in module.walk():
            if isinstance(op, ms.ViewOp) and (view := view and view.through(op)):
                (array,) = op.evaluate(array)
                np.testing.assert_array_equal(positions(view), array, strict=True)
                followed += 1
    assert followed > 1000


@pytest.mark.parametrize("seed", range(4))
def test_merging_keeps_the_values_and_adds_no_op(seed):
    rng = np.random.default_rng(seed)
    for _ in range(25):
        source, before = chain(rng, kinds=2)
        after = rewritten(before, "ms-simplify")
        np.testing.assert_array_equal(run(after, source), run(before, source), strict=True)
        assert op_counts(after)["ms.transpose"] <= op_counts(before)["ms.transpose"]
        assert op_counts(after).total() <= op_counts(before).total()
