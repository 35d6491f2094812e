"""Describing one NNRt operation, and making the builder's calls for it."""

from dataclasses import dataclass, field, replace

import numpy as np
import pytest

from ms_opt.importers.nnrt import DataType, Model, NnrtError, OperationType, ReturnCode, TensorType
from tests.support.graphs import assert_close, run

f32, i8, i32 = np.float32, np.int8, np.int32


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(f32)


@dataclass
class Tensor:
    array: np.ndarray
    constant: bool = False
    quant: dict | None = None


def const(values):
    return Tensor(values if isinstance(values, np.ndarray) else np.array(values, i32), True)


def tensor(item):
    return item if isinstance(item, Tensor) else Tensor(np.asarray(item))


def add_tensor(model, item, key=TensorType.TENSOR):
    index = model.add_tensor(DataType[item.array.dtype.name.upper()], item.array.shape)
    model.set_tensor_type(index, key)
    if item.constant:
        model.set_tensor_data(index, item.array)
    if item.quant:
        model.set_tensor_quant_params(index, **item.quant)
    return index


@dataclass
class Case:
    """`params` are pairs of a key and a value, whose Python floats are f32 and integers i64."""

    op: str
    inputs: list
    outputs: list
    params: list = field(default_factory=list)

    def add_to(self, model):
        """Returns the indices of the inputs that are not constant, and of the outputs."""
        params = []
        for key, value in self.params:
            array = np.asarray(value)
            array = array.astype(f32) if array.dtype == float else array
            params.append(add_tensor(model, const(array), TensorType[key]))
        inputs = {add_tensor(model, item): item for item in self.inputs}
        outputs = [add_tensor(model, item) for item in self.outputs]
        model.add_operation(OperationType[self.op], params, list(inputs), outputs)
        return [index for index, item in inputs.items() if not item.constant], outputs

    def with_params(self, **params):
        changed = dict(self.params) | {f"{self.op}_{k.upper()}": v for k, v in params.items()}
        return replace(self, params=[(k, v) for k, v in changed.items() if v is not None])

    @property
    def arguments(self):
        return [item.array for item in self.inputs if not item.constant]

    @property
    def expected(self):
        return [item.array for item in self.outputs]


def case(op, inputs, outputs, **params):
    """Expected values that NumPy made f64 or i64 are narrowed to 32 bits."""

    def narrowed(item):
        narrow = {"float64": f32, "int64": i32}.get(item.array.dtype.name, item.array.dtype)
        return replace(item, array=item.array.astype(narrow))

    outputs = outputs if isinstance(outputs, list) else [outputs]
    made = Case(op, list(map(tensor, inputs)), [narrowed(tensor(item)) for item in outputs])
    return made.with_params(**params)


def module_of(*cases):
    model, inputs, outputs = Model(), [], []
    for each in cases:
        reads, writes = each.add_to(model)
        inputs += reads
        outputs += writes
    model.specify_inputs_and_outputs(inputs or [model.add_tensor(DataType.FLOAT32)], outputs)
    return model.finish()


def check(*cases, backend="numpy"):
    got = run(module_of(*cases), *(x for each in cases for x in each.arguments), backend=backend)
    assert_close(got, [y for each in cases for y in each.expected])


def refused(action, match, code=ReturnCode.INVALID_PARAMETER):
    """`action` is a function, or a case to build."""
    with pytest.raises(NnrtError, match=match) as caught:
        module_of(action) if isinstance(action, Case) else action()
    assert caught.value.code == code
