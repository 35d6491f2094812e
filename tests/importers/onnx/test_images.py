"""What ONNX's image converters do that its reference evaluator does not."""

import numpy as np
import pytest

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.runtime import compile_model
from tests.support.model_files import Const, assert_same, floats, onnx_op, run, save

X = floats(2, 3, 4)


def test_negative_pads_remove_elements(tmp_path):
    model, _ = onnx_op("Pad", X, [0, -1, 2, 0, 1, -3])
    assert_same(run(save(model, tmp_path), X), [np.pad(X[:, 1:, :1], [(0, 0), (0, 1), (2, 0)])])


def test_same_lower_pooling_puts_the_odd_cell_first(tmp_path):
    model, _ = onnx_op("MaxPool", X, kernel_shape=[2], auto_pad="SAME_LOWER")
    assert_same(run(save(model, tmp_path), X), [np.maximum(X, X[..., [0, 0, 1, 2]])])


@pytest.mark.parametrize(
    ("attrs", "expected"),
    [
        ({"auto_pad": "", "pads": [1, 0]}, np.maximum(X, X[..., [0, 0, 1, 2]])),
        ({"auto_pad": "SAME_UPPER", "pads": [0, 1]}, np.maximum(X, X[..., [1, 2, 3, 3]])),
        ({"auto_pad": "VALID", "pads": [1, 1]}, np.maximum(X[..., 1:], X[..., :3])),
    ],
)
def test_auto_pad_overrides_the_pads_unless_it_is_empty(attrs, expected, tmp_path):
    model, _ = onnx_op("MaxPool", X, kernel_shape=[2], **attrs)
    assert_same(run(save(model, tmp_path), X), [expected])


@pytest.mark.parametrize("backend", ["numpy", "c"])
@pytest.mark.parametrize(("op", "reduced"), [("MaxPool", np.max), ("AveragePool", np.mean)])
def test_a_pool_may_overhang_its_image_by_less_than_a_stride(op, reduced, backend, tmp_path):
    model, _ = onnx_op(op, X, kernel_shape=[6], strides=[3])
    assert_same(compile_model(save(model, tmp_path), backend)(X), [reduced(X, 2, keepdims=True)])
    model, _ = onnx_op(op, X, kernel_shape=[7], strides=[3])
    with pytest.raises(MsOptError, match="spans 7 does not fit"):
        run(save(model, tmp_path), X)


def test_nearest_of_opset_10_rounds_up_only_where_it_shrinks(tmp_path):
    model, _ = onnx_op("Resize", X, Const(np.float32([1, 1.5, 0.6])), opset=10)
    assert_same(run(save(model, tmp_path), X), [X[:, [0, 0, 1, 2]][..., [0, 2]]])
    model, _ = onnx_op("Upsample", X, Const(np.float32([1, 1, 0.5])), opset=9)
    with pytest.raises(MsOptError, match="must be at least 1"):
        run(save(model, tmp_path), X)


@pytest.mark.parametrize(("mode", "expected"), [("linear", [0, 85, 170]), ("cubic", [0, 80, 175])])
def test_integers_are_resized_to_the_nearest(mode, expected, tmp_path):
    x, attrs = np.uint8([0, 255]), {"coordinate_transformation_mode": "align_corners"}
    model, _ = onnx_op("Resize", x, None, None, [4], mode=mode, **attrs)
    assert_same(run(save(model, tmp_path), x), [np.uint8([*expected, 255])])
