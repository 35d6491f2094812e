"""A mismatch is put down to an engine only if the reference evaluator clears the exported file."""

from types import SimpleNamespace

import numpy as np
import onnx
import pytest

from ms_opt.dialects import ms
from tests.engines import engines
from tests.properties.checks import Tally
from tests.properties.exports import check_export
from tests.support.graphs import build

ENGINE = "onnxruntime-unoptimised"


def sigmoid_at(x, *more):
    def body(b, x):
        return [b(ms.SigmoidOp(x)), *(b.cast(x, dtype) for dtype in more)]

    arrays = [np.float32([x])]
    return SimpleNamespace(key="sigmoid", module=build(body, *arrays), arrays=arrays)


def checked(case, engine=engines.ENGINES[ENGINE], reference=engines.REFERENCES[ENGINE]):
    check_export(case, False, engine, "numpy", tally := Tally(), reference)
    return tally


def spoiled(change):
    """ONNX Runtime, with `change` applied to its results."""

    def engine(module, folder):
        run = engines.ENGINES[ENGINE](module, folder)
        return lambda *arrays: change(*run(*arrays))

    return engine


ROUGH = spoiled(lambda y: [y * np.float32(1.001)])


def test_an_inaccurate_engine_has_a_count_of_its_own():
    tally = checked(sigmoid_at(1), ROUGH)
    assert (tally.checked, tally.undecided) == (set(), set())
    assert "result 0 is off by 0.000731" in tally.inaccurate["sigmoid"]


def test_onnx_runtime_has_a_rough_sigmoid():
    assert checked(sigmoid_at(1)).checked == checked(sigmoid_at(-11)).inaccurate.keys() != set()


def test_agreement_on_other_inputs_does_not_make_it_pass():
    case, tally = sigmoid_at(1), checked(sigmoid_at(1))
    tally.update(checked(case, ROUGH))
    tally.add(case, case.arrays, decided=True)
    assert (tally.checked, list(tally.inaccurate)) == (set(), ["sigmoid"])


@pytest.mark.parametrize("x", [1, -11])
def test_a_wrongly_exported_file_still_fails(x, monkeypatch):
    save = engines.save_onnx

    def save_wrongly(module, path, opset):
        save(module, path, opset)
        model = onnx.load(path)
        (node,) = (node for node in model.graph.node if node.op_type == "Sigmoid")
        node.op_type = "HardSigmoid"
        onnx.save(model, path)

    monkeypatch.setattr(engines, "save_onnx", save_wrongly)
    with pytest.raises(AssertionError, match="result 0 is off") as caught:
        checked(sigmoid_at(x))
    assert "does not clear the file" in caught.value.__notes__[0]


def cannot_run(folder, arrays):
    raise NotImplementedError


@pytest.mark.parametrize("reference", [None, cannot_run])
def test_a_mismatch_fails_if_nothing_clears_the_file(reference):
    with pytest.raises(AssertionError, match="result 0 is off"):
        checked(sigmoid_at(1), ROUGH, reference)


@pytest.mark.parametrize(
    "change",
    [
        lambda y, n: [y * np.nan, n],
        lambda y, n: [y[None], n],
        lambda y, n: [y.astype(np.float64), n],
        lambda y, n: [y, n + 1],
    ],
)
def test_what_is_no_inaccuracy_still_fails(change):
    with pytest.raises(AssertionError, match="the export, held to be"):
        checked(sigmoid_at(1, np.dtype(np.int32)), spoiled(change))
