"""Writes small ONNX and MindIR files, and runs them."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ms_opt.dialects import ms
from ms_opt.importers import import_model
from ms_opt.importers.mindir.schema import model_class
from ms_opt.runtime import compile_model


def floats(*shape, dtype=np.float32):
    """Fixed random numbers. Each call gives other ones."""
    return (_RANDOM.normal(size=shape) * 2).astype(dtype)


_RANDOM = np.random.default_rng(0)


def ints(*values):
    return np.array(values, np.int64)


@dataclass
class Const:
    """An operand that is a weight. A bare array is an input of the model."""

    array: np.ndarray


def run(path, *arrays):
    return compile_model(import_model(path), backend="numpy", optimize=False)(*arrays)


def ops_of(module):
    return list(ms.entry_function(module).body.block.ops)[:-1]


def assert_same(results, expected):
    for got, want in zip(results, map(np.asarray, expected), strict=True):
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        if want.dtype.kind == "f":
            np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5)
        else:
            np.testing.assert_array_equal(got, want)


def onnx_input(name, shape, dtype=np.float32):
    code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, code, shape)


def onnx_model(nodes, inputs, outputs=("y",), weights=None, opset=24):
    weights = [numpy_helper.from_array(array, name) for name, array in (weights or {}).items()]
    outputs = [onnx.ValueInfoProto(name=name) for name in outputs]
    graph = helper.make_graph(nodes, "test", inputs, outputs, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])


def onnx_op(op, *operands, opset=24, results=1, **attributes):
    """A model of the one node "it", and its inputs by name. Lists are integer weights."""
    names = ["" if operand is None else f"x{i}" for i, operand in enumerate(operands)]
    feeds, weights = {}, {}
    for name, operand in zip(names, operands, strict=True):
        if isinstance(operand, list):
            weights[name] = ints(*operand)
        elif isinstance(operand, Const):
            weights[name] = np.asarray(operand.array)
        elif operand is not None:
            feeds[name] = operand
    outputs = [f"y{i}" for i in range(results)]
    node = helper.make_node(op, names, outputs, "it", **attributes)
    inputs = [onnx_input(name, array.shape, array.dtype) for name, array in feeds.items()]
    return onnx_model([node], inputs, outputs, weights, opset), feeds


def save(model, folder, name=None):
    path = folder / (name or f"model.{'onnx' if isinstance(model, onnx.ModelProto) else 'mindir'}")
    path.write_bytes(model.SerializeToString())
    return path


_CODES = {"float32": 1, "int32": 6, "int64": 7, "bool": 9, "float16": 10}


class Mindir:
    """Builds a MindIR model. Operands are the names that its methods give, or constants."""

    def __init__(self):
        self.model = model_class()(ir_version="1.1", little_endian=True)
        self.graph = self.model.graph
        self.arrays = []

    def input(self, array):
        info = self.graph.input.add(name=f"net:x{len(self.arrays)}")
        info.tensor.add(dims=array.shape, data_type=_CODES[array.dtype.name])
        self.arrays.append(array)
        return _Name(info.name)

    def weight(self, name, array):
        _write_tensor(self.graph.parameter.add(name=f"net:{name}"), array)
        return _Name(f"net:{name}")

    def op(self, op, *operands, **attributes):
        inputs = [self._operand(operand) for operand in operands]
        primitive = self.model.primitives.add(name=f"{op}:{len(self.graph.node)}", op_type=op)
        for name, value in attributes.items():
            _write_attribute(primitive.attribute.add(name=name), value)
        return self._node(op_type=f"REF::{primitive.name}", input=inputs, domain=f"Default/{op}")

    def returning(self, name):
        self.graph.output.add(name=name)
        return self.model

    def _operand(self, operand):
        if isinstance(operand, _Name):
            return operand
        if isinstance(operand, np.ndarray):
            return self.input(operand)
        if isinstance(operand, list):
            return self.op("MakeTuple", *operand)
        name = self._node(op_type="Constant")
        _write_attribute(self.graph.node[-1].attribute.add(name="value"), operand)
        return name

    def _node(self, **fields):
        name = f"net:node:{len(self.graph.node)}"
        self.graph.node.add(name=name, output=[name], **fields)
        return _Name(name)


class _Name(str):
    pass


def _write_tensor(tensor, array):
    tensor.dims.extend(array.shape)
    tensor.data_type, tensor.raw_data = _CODES[array.dtype.name], array.tobytes()


def _write_attribute(attribute, value, in_tuple=False):
    if value is None:
        attribute.type = 25
    elif isinstance(value, Const):
        attribute.type = 19
        _write_tensor(attribute.tensors.add(), np.asarray(value.array))
    elif isinstance(value, tuple):
        attribute.type = 20
        for item in value:
            _write_attribute(attribute.values.add(), item, in_tuple=True)
    elif isinstance(value, str):
        attribute.type, attribute.s = 8, value.encode()
    elif isinstance(value, float):
        attribute.type, attribute.f = 1, value
    else:
        attribute.type = 9 if isinstance(value, bool) else 7
        if in_tuple:
            attribute.ints.append(int(value))
        else:
            attribute.i = int(value)
