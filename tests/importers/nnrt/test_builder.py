"""Whole models: the builder's calls, the checks of the graph, and the tools."""

import runpy

import numpy as np
import pytest

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.importers.nnrt import DataType, Model, ReturnCode, TensorType
from ms_opt.importers.nnrt import OperationType as Op
from ms_opt.runtime import compile_model, save_module
from ms_opt.tools import compile, opt
from ms_opt.tools import run as _run
from tests.support.graphs import assert_close, run
from tests.support.nnrt_cases import FIRST
from tests.support.nnrt_operations import f32, module_of, normal, refused
from tests.support.paths import ROOT

F32, FORBIDDEN = DataType.FLOAT32, ReturnCode.OPERATION_FORBIDDEN


def model_of(count, *operations):
    """Tensors of two floats, and operations as (type, inputs, output)."""
    model = Model()
    for _ in range(count):
        model.add_tensor(F32, [2])
    for op, inputs, output in operations:
        model.add_operation(op, [], inputs, [output])
    return model


def test_operations_may_come_in_any_order():
    model = model_of(4, (Op.SUB, [1, 2], 3), (Op.SQUARE, [1], 2), (Op.NEG, [0], 1))
    model.specify_inputs_and_outputs([0], [3, 1])
    assert_close(run(model.finish(), f32([2, 3])), [f32([-6, -12]), f32([-2, -3])])


def test_a_cycle_is_named():
    model = model_of(3, (Op.ADD, [0, 2], 1), (Op.NEG, [1], 2))
    model.specify_inputs_and_outputs([0], [2])
    refused(model.finish, r"cycle.*operation 0 \(ADD\) -> operation 1 \(NEG\)")


def test_failed_calls_leave_the_model_as_it_was():
    model = model_of(3)
    refused(lambda: model.add_tensor(F32, [2], data=[1, 2, 3]), "must have shape")
    refused(lambda: model.add_operation(Op.ADD, [], [0], [2]), "takes 2 inputs")
    refused(lambda: model.specify_inputs_and_outputs([0], [3]), "no tensor 3")
    refused(model.finish, "no operations", FORBIDDEN)
    model.add_operation(Op.ADD, [], [0, 1], [2])
    refused(model.finish, "specify_inputs_and_outputs", FORBIDDEN)
    model.specify_inputs_and_outputs([0], [2])
    refused(lambda: model.specify_inputs_and_outputs([0], [2]), "only once", FORBIDDEN)
    refused(model.finish, r"operation 0 \(ADD\): nothing produces tensor 1")
    model.set_tensor_data(1, f32([10, 20]).tobytes())
    refused(lambda: model.set_tensor_data(1, [0, 0]), "only once")
    assert_close(run(model.finish(), f32([1, 2])), [f32([11, 22])])
    for call in (
        lambda: model.add_tensor(F32),
        lambda: model.set_tensor_data(0, [0, 0]),
        lambda: model.set_tensor_type(0, 1),
        lambda: model.set_tensor_quant_params(0, [1]),
    ):
        refused(call, "is finished", FORBIDDEN)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.add_tensor(13), "13 is not a value of DataType"),
        (lambda m: m.add_tensor(DataType.UNKNOWN), "must not be UNKNOWN"),
        (lambda m: m.add_tensor(F32, [0]), "positive or -1"),
        (lambda m: m.add_tensor(F32, 3), "must be a list of integers"),
        (lambda m: m.add_tensor(F32, [2**15, 2**15]), "under 4 GiB"),
        (lambda m: m.add_tensor(DataType.INT8, data=300), "300 is not a value of INT8"),
        (lambda m: m.add_tensor(DataType.INT8, data=0.5), "0.5 is not a value of INT8"),
        (lambda m: m.add_tensor(DataType.FLOAT16, data=1e9), "is not a value of FLOAT16"),
        (lambda m: m.set_tensor_data(0, b"abc"), "takes 8 bytes, not 3"),
        (lambda m: m.set_tensor_data(-1, [1, 2]), "no tensor -1"),
        (lambda m: m.add_operation(109, [], [0], [2]), "109 is not a value of OperationType"),
        (lambda m: m.add_operation(Op.NEG, [], [], [2]), "1 to 200 inputs, not 0"),
        (lambda m: m.add_operation(Op.CONCAT, [], [0] * 201, [2]), "1 to 200 inputs, not 201"),
        (lambda m: m.add_operation(Op.NEG, [], [2], [2]), "both an input and an output"),
        (lambda m: m.add_operation(Op.ABS, [], [0], [1]), r"written by operation 0 \(NEG\)"),
        (lambda m: m.add_operation(Op.SPLIT, [], [0], [2, 2]), "writes tensor 2 twice"),
        (lambda m: m.add_operation(Op.NEG, [], [m.add_tensor(F32, [], 7)], [2]), "type TENSOR"),
        (lambda m: m.specify_inputs_and_outputs([0, 0], [1]), "repeat a tensor"),
        (lambda m: m.specify_inputs_and_outputs([0], [2]) or m.finish(), "produces tensor 2"),
        (lambda m: m.specify_inputs_and_outputs([0, 1], [2]) or m.finish(), "an input of the"),
    ],
)
def test_bad_calls(call, message):
    refused(lambda: call(model_of(3, (Op.NEG, [0], 1))), message)


def test_a_dynamic_tensor_holds_no_data():
    refused(lambda: Model().add_tensor(F32, [-1], data=[1]), "dynamic shape", FORBIDDEN)


@pytest.mark.parametrize("backend", ["numpy", "c"])
def test_a_false_assertion_fails_the_call(backend):
    module = module_of(FIRST["ASSERT"])
    with pytest.raises(MsOptError, match=r"operation 0.*false"):
        run(module, np.array([False]), FIRST["ASSERT"].arguments[1], backend=backend)


def reshaped_like_the_input(declared=(-1, 3)):
    """reshape(flatten(x), shape(x))."""
    model = Model()
    x, y = model.add_tensor(F32, [-1, 3], name="x"), model.add_tensor(F32, declared)
    flat, shape = model.add_tensor(F32, [1, -1]), model.add_tensor(DataType.INT32, [2])
    axis = model.add_tensor(DataType.INT64, [], TensorType.FLATTEN_AXIS, data=0)
    model.add_operation(Op.FLATTEN, [axis], [x], [flat])
    model.add_operation(Op.SHAPE, [], [x], [shape])
    model.add_operation(Op.RESHAPE, [], [flat, shape], [y])
    model.specify_inputs_and_outputs([x], [y])
    return model.finish()


def test_shapes_may_be_computed_from_dynamic_ones():
    model = compile_model(reshaped_like_the_input(), "numpy")
    for x in (normal(2, 3), normal(5, 3)):
        assert_close(model(x), [x])
    with pytest.raises(MsOptError, match=r"declared as tensor<\?x4xf32>, but comes out as"):
        run(reshaped_like_the_input((-1, 4)), normal(2, 3))


def test_the_tools(tmp_path, capsys):
    path, sized = str(tmp_path / "model.mlir"), ["--input-shape", "x=2x3"]
    save_module(reshaped_like_the_input(), path)
    assert opt.main([path, "-O"]) == 1
    assert "--input-shape" in capsys.readouterr().err
    assert opt.main([path, "-O", "--check-each", *sized]) == 0
    assert "nnrt." not in capsys.readouterr().out
    for level in ("-O", "-O0"):
        assert _run.main([path, level, "--backend", "numpy", *sized]) == 0
        assert "output0: float32[2, 3]" in capsys.readouterr().out
        assert compile.main([path, level, "-o", str(tmp_path / level), *sized]) == 0
        assert (tmp_path / level / "model.c").exists()


def test_the_example(capsys):
    runpy.run_path(str(ROOT / "examples/nnrt_layer_norm.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "nnrt.layer_norm" in printed
    assert "INVALID_PARAMETER" in printed
    assert printed.count("agrees with NumPy") == 2
