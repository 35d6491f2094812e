"""`OH_NNModel`: one method for each of its functions."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects.builtin import ModuleOp

from ...dialects import nnrt
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import I64
from ...dialects.nnrt import DataType, OperationType, TensorType
from ...dialects.nnrt.base import MOST_TENSORS
from .errors import allow, checking
from .graph import build_module
from .operations import Operation, read_parameters
from .tensors import Tensor, integers, member, reals

Indices = tuple[int, ...]


class Model:
    """A list of tensors, and operations that name them by index.

    A call that fails raises `NnrtError`, and leaves the model as it was.
    """

    def __init__(self) -> None:
        self._tensors: list[Tensor] = []
        self._operations: list[Operation] = []
        self._writers: dict[int, Operation] = {}
        self._interface: tuple[Indices, Indices] | None = None
        self._finished = False

    def add_tensor(
        self,
        data_type: DataType | int,
        shape: Sequence[int] = (),
        tensor_type: TensorType | int = TensorType.TENSOR,
        *,
        data: ArrayLike | bytes | None = None,
        name: str | None = None,
    ) -> int:
        """Returns the new tensor's index. A size of -1 is dynamic. An input may have a `name`."""
        self._require_open("add a tensor")
        with checking(f"tensor {len(self._tensors)}"):
            sizes, key = integers("the shape", shape), member(TensorType, tensor_type)
            tensor = Tensor(member(DataType, data_type), sizes, key, name and str(name))
            if data is not None:
                _fill(tensor, data)
        self._tensors.append(tensor)
        return len(self._tensors) - 1

    def set_tensor_data(self, index: int, data: ArrayLike | bytes) -> None:
        """Makes a tensor constant, with a copy of an array, of a flat list or of raw bytes."""
        self._require_open("set a tensor's data")
        with checking(f"tensor {index}"):
            _fill(self._tensor(index), data)

    def set_tensor_type(self, index: int, tensor_type: TensorType | int) -> None:
        """Says which parameter a tensor is, to the operations that are added from now on."""
        self._require_open("set a tensor's type")
        with checking(f"tensor {index}"):
            self._tensor(index).key = member(TensorType, tensor_type)

    def set_tensor_quant_params(
        self,
        index: int,
        scales: Sequence[float],
        zero_points: Sequence[int] | None = None,
        num_bits: int | Sequence[int] = 8,
        *,
        axis: int | None = None,
    ) -> None:
        """Makes each integer q of a tensor stand for (q - zero point) · scale.

        Those of a float tensor serve only a `QUANT_DTYPE_CAST` that quantises it.
        """
        self._require_open("quantise a tensor")
        with checking(f"tensor {index}"):
            tensor, factors = self._tensor(index), reals("the scales", scales)
            zeros = [0] * len(factors) if zero_points is None else zero_points
            bits, (along,) = _bits(num_bits, len(factors)), integers("axis", [axis or 0])
            if tensor.data_type == DataType.BOOL:
                return  # NNRt asks for scales on a comparison's result, and ignores them.
            dtype = tensor.data_type.dtype
            quantization = nnrt.Quantization(
                I64 if dtype.kind == "f" else dtype,
                factors,
                integers("the zero points", zeros),
                bits,
                None if axis is None else along,
            )
            if dtype.kind == "f":
                tensor.once_quantized = quantization
            else:
                tensor.quantization = quantization

    def add_operation(
        self,
        op_type: OperationType | int,
        params: Sequence[int],
        inputs: Sequence[int],
        outputs: Sequence[int],
    ) -> None:
        """Operations may come in any order. Their parameters must hold data by now."""
        self._require_open("add an operation")
        number = len(self._operations)
        with checking(f"operation {number}"):
            op_class = nnrt.OPS[member(OperationType, op_type)]
        with checking(f"operation {number} ({op_class.TYPE.name})"):
            reads, writes = self._inputs_and_outputs(inputs, outputs)
            indices = self._indices("the parameters", params)
            op_class.check_counts(len(reads), len(writes))
            attrs = read_parameters(op_class, indices, self._tensors)
            operation = Operation(number, op_class, attrs, reads, writes)
            operation.check(self._tensors)
            for index in writes:
                writer = self._writers.get(index)
                require(writer is None, f"tensor {index} is already written by {writer}")
                require(writes.count(index) == 1, f"it writes tensor {index} twice")
        self._operations.append(operation)
        self._writers.update(dict.fromkeys(writes, operation))

    def specify_inputs_and_outputs(self, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        """Names the tensors that the model takes and gives, in order."""
        self._require_open("specify inputs and outputs")
        allow(self._interface is None, "the inputs and outputs can be specified only once")
        with checking("the model"):
            reads, writes = self._inputs_and_outputs(inputs, outputs)
            require(len(set(reads)) == len(reads), f"the inputs {list(reads)} repeat a tensor")
        self._interface = reads, writes

    def finish(self) -> ModuleOp:
        """Checks the whole graph and its types, and returns it in the `nnrt` dialect."""
        self._require_open("finish it again")
        allow(bool(self._operations), "the model has no operations: call add_operation first")
        allow(self._interface is not None, "call specify_inputs_and_outputs before finish")
        assert self._interface is not None
        with checking("the model"):
            module = build_module(self._tensors, self._operations, *self._interface)
        self._finished = True
        return module

    def _require_open(self, action: str) -> None:
        allow(not self._finished, f"the model is finished, so you cannot {action}: start a new one")

    def _tensor(self, index: int) -> Tensor:
        return self._tensors[self._indices("the index", [index])[0]]

    def _indices(self, name: str, given: Sequence[int]) -> Indices:
        indices, count = integers(name, given), len(self._tensors)
        for index in indices:
            require(
                0 <= index < count, f"{name}: there is no tensor {index} among the {count} added"
            )
        return indices

    def _inputs_and_outputs(
        self, inputs: Sequence[int], outputs: Sequence[int]
    ) -> tuple[Indices, Indices]:
        reads, writes = self._indices("the inputs", inputs), self._indices("the outputs", outputs)
        for name, indices in (("inputs", reads), ("outputs", writes)):
            count = len(indices)
            require(0 < count <= MOST_TENSORS, f"it needs 1 to {MOST_TENSORS} {name}, not {count}")
            for index in indices:
                key = self._tensors[index].key
                require(
                    key == TensorType.TENSOR,
                    f"{name} must have the type TENSOR, but tensor {index} is {key.name}",
                )
        for index in writes:
            require(index not in reads, f"tensor {index} cannot be both an input and an output")
        return reads, writes


def _bits(num_bits: int | Sequence[int], channels: int) -> int:
    """NNRt lists them for each channel."""
    listed = integers("num_bits", num_bits if np.iterable(num_bits) else [num_bits])
    require(
        len(listed) in (1, channels) and len(set(listed)) == 1,
        f"num_bits must be one number, or the same for all {channels} scales, not {list(listed)}",
    )
    return listed[0]


def _fill(tensor: Tensor, data: ArrayLike | bytes) -> None:
    require(tensor.data is None, "its data can be set only once")
    allow(
        -1 not in tensor.shape, f"a tensor of dynamic shape {list(tensor.shape)} cannot hold data"
    )
    tensor.data = tensor.copy_of(data)
