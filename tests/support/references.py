"""Arrays to test with, and what ONNX's reference implementation makes of them."""

import numpy as np
from onnx.helper import make_node
from onnx.reference import ReferenceEvaluator


def random(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def onnx_reference(op, *arrays, results=1, **attributes):
    """The results of one node. An array of None is an operand that is left out."""
    names = ["" if array is None else f"x{index}" for index, array in enumerate(arrays)]
    node = make_node(op, names, [f"y{index}" for index in range(results)], **attributes)
    feeds = {name: array for name, array in zip(names, arrays, strict=True) if name}
    return ReferenceEvaluator(node).run(None, feeds)
