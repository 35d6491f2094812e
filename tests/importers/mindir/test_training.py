"""MindIR's gradient ops, assignments and dump flags."""

import numpy as np
import pytest

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.importers import import_model
from ms_opt.importers.mindir import gradients
from ms_opt.runtime import compile_model
from tests.support.model_files import Const, Mindir, assert_same, floats, ops_of, run, save

X, DY, W = floats(2, 3, 4), floats(2, 3, 4), floats(2, 3, 4)
POSITIVE = np.abs(X) + 0.5


def gelu(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


GRADIENTS = {
    "AbsGrad": (np.abs, X, "x dy"),
    "GeLUGrad": (gelu, X, "dy x y"),
    "ReciprocalGrad": (np.reciprocal, POSITIVE, "y dy"),
    "ReluGrad": (lambda x: np.maximum(x, 0), X, "dy y"),
    "RsqrtGrad": (lambda x: x**-0.5, POSITIVE, "y dy"),
    "SiLUGrad": (lambda x: x / (1 + np.exp(-x)), X, "dy x"),
    "SigmoidGrad": (lambda x: 1 / (1 + np.exp(-x)), X, "y dy"),
    "SqrtGrad": (np.sqrt, POSITIVE, "y dy"),
    "TanhGrad": (np.tanh, X, "y dy"),
}


def test_every_gradient_has_a_case():
    assert {*GRADIENTS, "BiasAddGrad"} == set(gradients.CONVERTERS)


@pytest.mark.parametrize("op", GRADIENTS)
def test_gradient_against_finite_differences(op, tmp_path):
    forward, x, order = GRADIENTS[op]
    wide, net = x.astype(np.float64), Mindir()
    values = {"x": x, "y": forward(wide).astype(np.float32), "dy": DY}
    path = save(net.returning(net.op(op, *map(values.get, order.split()))), tmp_path)
    slope = (forward(wide + 1e-6) - forward(wide - 1e-6)) / 2e-6
    assert_same(run(path, *net.arrays), [(DY * slope).astype(np.float32)])


@pytest.mark.parametrize(("layout", "axes"), [(0, (0, 2)), (1, (0, 1))])
def test_bias_gradient(layout, axes, tmp_path):
    net = Mindir()
    path = save(net.returning(net.op("BiasAddGrad", DY, layout)), tmp_path)
    assert_same(run(path, DY), [DY.sum(axes)])


def monad(net):
    name = net._operand(None)
    net.graph.node[-1].attribute[0].type = 23
    return name


@pytest.mark.parametrize(
    ("op", "update"),
    [("Assign", lambda w, x: x), ("AssignAdd", np.add), ("AssignSub", np.subtract)],
)
def test_assignments_keep_their_place_and_persist(op, update, tmp_path):
    net = Mindir()
    weight, start = net.weight("w", W), monad(net)
    old = net.op("TensorMove", net.op("Load", weight, start))
    loaded = net.op("UpdateState", start, [old])
    written = net.op(op, net.op("Depend", weight, old), X, loaded, side_effect_mem=True)
    end = net.op("UpdateState", loaded, written)
    results = [old, net.op("Load", weight, end), net.op("Neg", weight)]
    model = compile_model(save(net.returning(net.op("Depend", results, end)), tmp_path), "numpy")
    once = update(W, X)
    assert_same(model(X), [W, once, -once])
    assert_same(model(DY), [once, update(once, DY), -update(once, DY)])


def test_only_parameters_can_be_assigned(tmp_path):
    net = Mindir()
    path = save(net.returning(net.op("Assign", X, X, monad(net))), tmp_path)
    with pytest.raises(MsOptError, match=r"Assign.*one of the model's parameters"):
        import_model(path)


def test_sums_keep_a_gradient_scope_and_ops_their_dump_flag(tmp_path):
    net = Mindir()
    dumped = net.op("Neg", X, dump="true")
    forward = net.op("AddN", [dumped, net.op("ZerosLike", X, dump="false")])
    backward = net.op("AddN", [forward, dumped])
    net.graph.node[-1].domain = "Gradients/AddN"
    ops = ops_of(import_model(save(net.returning(backward), tmp_path)))
    assert [(op.name, *op.attributes) for op in ops] == [
        ("ms.neg", ms.DUMP),
        ("ms.zeros_like",),
        ("ms.add_n",),
        ("ms.add_n", ms.SCOPE),
    ]


def test_a3_a_scalar_and_a_vector_of_one_sum_to_a_vector(tmp_path):
    net = Mindir()
    zero = net.op("ZerosLike", Const(floats(1)))
    path = save(net.returning(net.op("AddN", [zero, np.array(2, np.float32)])), tmp_path)
    assert_same(compile_model(path, "numpy")(*net.arrays), [np.array([2], np.float32)])
