"""Random numbers: their distribution, and that no pass takes their randomness away."""

import numpy as np
import pytest
from onnx.helper import make_node

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.runtime import compile_model
from tests.support.model_files import onnx_input, onnx_model, save

NODES = [
    make_node("RandomNormalLike", ["x"], ["a"], mean=3.0, scale=2.0),
    make_node("RandomNormalLike", ["x"], ["b"], mean=3.0, scale=2.0),
    make_node("RandomUniformLike", ["x"], ["c"], low=-1.0, high=3.0, seed=1.0),
    make_node("RandomUniform", [], ["d"], shape=[5, 7], low=-1.0, high=3.0, seed=1.0),
    make_node("RandomNormal", [], ["e"], shape=[4], dtype=10),
]
X = np.zeros((200, 500), "f4")


@pytest.fixture
def path(tmp_path):
    return save(onnx_model(NODES, [onnx_input("x", ["rows", 500])], "abcde"), tmp_path)


def is_independent(x, y):
    return abs(np.corrcoef(x.ravel(), y.ravel())[0, 1]) < 0.015


def test_the_distributions(path):
    a, b, c, _, e = compile_model(path, "numpy")(X)
    np.testing.assert_allclose([a.mean(), a.std(), (a < 1).mean()], [3, 2, 0.1587], 0.02)
    np.testing.assert_allclose(np.histogram(c, 8, (-1, 3))[0], X.size / 8, 0.04)
    assert is_independent(a, b)
    assert is_independent(c[:, 1:], c[:, :-1])
    assert e.dtype == np.float16


def test_a_seed_gives_one_stream_on_both_back_ends(path):
    models = [compile_model(path, backend) for backend in ("numpy", "c")]
    first, second = ([model(X[:rows]) for model in models] for rows in (200, 3))
    for ours, theirs in (first, second):
        for x, y in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(x, y, 2e-3 if x.dtype == np.float16 else 1e-5, 1e-5)
    stream = first[0][2].ravel()
    np.testing.assert_array_equal(np.append(first[0][3], second[0][3]), stream[:70])


def test_integers_are_refused(tmp_path):
    model = onnx_model([make_node("RandomNormal", [], ["y"], shape=[2], dtype=7)], [])
    with pytest.raises(MsOptError, match="must be of floats"):
        compile_model(save(model, tmp_path), "numpy")
