"""MindIR's ops on Python numbers mean what Python does, whether the sizes are known or not."""

import numpy as np
import pytest

from ms_opt.importers.mindir import scalars
from tests.support.model_files import Mindir, floats, run, save

INT64, FLOAT32 = 35, 43

CASES = {
    "ScalarAdd": lambda m, n: m + n,
    "ScalarSub": lambda m, n: m - n,
    "ScalarMul": lambda m, n: m * n,
    "ScalarDiv": lambda m, n: m / n,
    "ScalarFloorDiv": lambda m, n: m // n,
    "ScalarMod": lambda m, n: m % n,
    "ScalarMax": max,
    "ScalarMin": min,
    "ScalarEq": lambda m, n: m == n,
    "ScalarGe": lambda m, n: m >= n,
    "ScalarGt": lambda m, n: m > n,
    "ScalarLe": lambda m, n: m <= n,
    "ScalarLt": lambda m, n: m < n,
    "ScalarUsub": lambda m: -m,
    "ScalarBool": lambda m: bool(m),
    "BoolNot": lambda m: not m,
    "bool_not": lambda m: not m,
}
ON_SHAPES = {"tuple_equal", "list_equal", "ScalarToTensor", "TupleToTensor", "TensorShape", "Size"}
RANGES = {"Range", "Arange", "TensorToScalar"}
SHAPES = [(2, 3), (7, 2), (5, 3), (12, 3), (4, 4)]


def model(build, tmp_path, shape):
    """The results of `build(net, x, m - 5, n - 5)` for an x of shape [m, n], known or not."""
    net = Mindir()
    x = net.input(floats(*shape or (1, 1)))
    net.graph.input[0].tensor[0].dims[:] = shape or (-1, -1)
    sizes = (net.op("TupleGetItem", net.op("Shape", x), axis) for axis in range(2))
    results = build(net, x, *(net.op("ScalarSub", size, 5) for size in sizes))
    return save(net.returning(net.op("MakeTuple", *results)), tmp_path)


def test_every_row_has_a_case():
    assert CASES.keys() | ON_SHAPES | RANGES == set(scalars.CONVERTERS)


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("shape", SHAPES)
def test_rows(shape, known, tmp_path):
    def operands(name, m, n):
        return (m,) if name in ("ScalarUsub", "ScalarBool", "BoolNot", "bool_not") else (m, n)

    def build(net, x, m, n):
        numbers = [net.op(name, *operands(name, m, n)) for name in CASES]
        numbers += [net.op(name, [m, 1], [n, 1]) for name in ("tuple_equal", "list_equal")]
        numbers += [net.op("Size", x)]
        vectors = [net.op("TupleToTensor", [n, 9, m], INT64), net.op("TensorShape", x)]
        return [*(net.op("ScalarToTensor", each, FLOAT32) for each in numbers), *vectors]

    *numbers, listed, sizes = run(model(build, tmp_path, shape if known else None), floats(*shape))
    m, n = shape[0] - 5, shape[1] - 5
    expected = [function(*operands(name, m, n)) for name, function in CASES.items()]
    assert numbers == [*np.float32([*expected, m == n, m == n, shape[0] * shape[1]])]
    assert (listed.tolist(), sizes.tolist()) == ([n, 9, m], list(shape))


@pytest.mark.parametrize("known", [True, False])
def test_tensors_made_from_sizes(known, tmp_path):
    def build(net, _, m, n):
        stop = net.op("TensorToScalar", net.op("ScalarToTensor", m, INT64))
        ones = net.op("Ones", [m, n], FLOAT32)
        ranges = net.op("Range", 1, stop, 2, 1000000), net.op("Arange", m, n, -1, FLOAT32)
        return [*ranges, net.op("Triu", ones, -1), net.op("Zeros", [n], INT64)]

    found = run(model(build, tmp_path, (12, 8) if known else None), floats(12, 8))
    ranges = np.arange(1, 7, 2), np.arange(7, 3, -1, np.float32)
    expected = *ranges, np.triu(np.ones((7, 3), np.float32), -1), np.zeros(3, np.int64)
    for got, want in zip(found, expected, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)
