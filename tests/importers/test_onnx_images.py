"""What ONNX's image rows do that its reference evaluator does not."""

import numpy as np
from importers.model_files import assert_same, floats, onnx_op, run, save

X = floats(2, 3, 4)


def test_negative_pads_remove_elements(tmp_path):
    model, _ = onnx_op("Pad", X, [0, -1, 2, 0, 1, -3])
    assert_same(run(save(model, tmp_path), X), [np.pad(X[:, 1:, :1], [(0, 0), (0, 1), (2, 0)])])


def test_same_lower_pooling_puts_the_odd_cell_first(tmp_path):
    model, _ = onnx_op("MaxPool", X, kernel_shape=[2], auto_pad="SAME_LOWER")
    assert_same(run(save(model, tmp_path), X), [np.maximum(X, X[..., [0, 0, 1, 2]])])
