"""MindIR as MindSpore 1 wrote it: bare op names, attributes on the nodes, and flat tuples."""

import numpy as np
import pytest

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.importers import import_model
from tests.support.model_files import Mindir, assert_same, floats, run, save

X = floats(2, 3, 4)
NAMES = {"name": "input_names", "type": 8, "strings": [b"x"]}


def node(net, op, operands, *attributes):
    name = f"net:{len(net.graph.node)}"
    net.graph.node.add(name=name, output=[name], op_type=op, input=operands, attribute=attributes)
    return name


def constant(net, **fields):
    return node(net, "Constant", [], {"name": "value", **fields})


def recorded(*dims):
    return {"tensors": [{"dims": dims, "data_type": 1, "name": "shape1"}]}


@pytest.fixture
def net():
    net = Mindir()
    net.model.ir_version = "0.1.0"
    return net


def test_attributes(net, tmp_path):
    y = node(net, "ReLU", [net.input(X)], recorded(2, 3, 4), NAMES)
    y = node(net, "Transpose", [y, constant(net, type=7, ints=[2, 0, 1])], recorded(4, 2, 3))
    y = node(net, "Softmax", [y], {"name": "axis", "type": 7, "ints": [0]})
    two = {"data_type": 1, "raw_data": np.float32(2).tobytes()}
    y = node(net, "Mul", [y, constant(net, type=19, tensors=[two])])
    y = node(net, "ReduceMax", [y, constant(net)], {"name": "keep_dims", "type": 9, "i": 1})
    y = node(net, "Cast", [y, constant(net, type=19, tensors=[{"data_type": 11}])])
    powers = np.exp(np.maximum(X, 0))
    expected = 2 * (powers / powers.sum(-1, keepdims=True)).max(keepdims=True)
    assert_same(run(save(net.returning(y), tmp_path), X), [expected.astype(np.float64)])


def test_weights_are_loaded(net, tmp_path):
    w = node(net, "Load", [net.weight("w", X), constant(net)])
    y = node(net, "Add", [net.input(X), w])
    y = node(net, "Depend", [y, node(net, "UpdateState", [constant(net), w])])
    assert_same(run(save(net.returning(y), tmp_path), X), [X + X])


def test_recorded_type_is_checked(net, tmp_path):
    y = node(net, "ReLU", [net.input(X)], recorded(2, 3))
    with pytest.raises(MsOptError, match="but the file records"):
        import_model(save(net.returning(y), tmp_path))


def test_assignment_is_refused(net, tmp_path):
    y = node(net, "Assign", [net.weight("w", X), net.input(X), constant(net)])
    with pytest.raises(MsOptError, match="assignments in MindIR 0"):
        import_model(save(net.returning(y), tmp_path))
