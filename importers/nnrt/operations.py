"""A model's operations, and the checks that NNRt makes as each is added."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

from xdsl.ir import Attribute, Block, SSAValue

from ...dialects import ms, nnrt
from ...dialects.diagnostics import MsOptError, named_location
from ...dialects.ms.core.base import require
from .tensors import Tensor


@dataclass(frozen=True)
class Operation:
    number: int
    op_class: type[nnrt.NnrtOp]
    attrs: dict[str, Any]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]

    def __str__(self) -> str:
        return f"operation {self.number} ({self.op_class.TYPE.name})"

    def declared(self, operands: Sequence[SSAValue], tensors: Sequence[Tensor]) -> nnrt.NnrtOp:
        """The op, with the result types that its output tensors were given."""
        attrs = dict(self.attrs)
        for name, indices in (("input_quant", self.inputs), ("output_quant", self.outputs)):
            if any(quants := tuple(tensors[index].quantization for index in indices)):
                attrs[name] = quants
        if self.op_class.TYPE == nnrt.OperationType.QUANT_DTYPE_CAST:
            given = tensors[self.inputs[0]].once_quantized
            dtype = tensors[self.outputs[0]].data_type.dtype
            if given and dtype.kind in "iu" and "output_quant" not in attrs:
                attrs["output_quant"] = (replace(given, dtype=dtype),)
        properties: dict[str, Attribute] = {}
        for name, value in attrs.items():
            self.op_class.declared_attributes()[name].write(properties, value)
        types = [tensors[index].type for index in self.outputs]
        op = self.op_class.create(operands=operands, result_types=types, properties=properties)
        op.location = named_location(f"operation {self.number}")
        return op

    def check(self, tensors: Sequence[Tensor]) -> None:
        """Checks what does not depend on the rest of the model."""

        def stand_in(tensor: Tensor) -> SSAValue:
            if tensor.data is not None and tensor.data.size == 1:
                return ms.ConstantOp(tensor.data).result
            return Block(arg_types=[tensor.type]).args[0]

        op = self.declared([stand_in(tensors[index]) for index in self.inputs], tensors)
        op.attribute_values()  # Reading them finds any that is required and missing.
        op.check()


def read_parameters(
    op_class: type[nnrt.NnrtOp], indices: Sequence[int], tensors: Sequence[Tensor]
) -> dict[str, Any]:
    """The attributes that these tensors give, checked in NNRt's order."""
    keys = op_class.parameters()
    require(
        len(indices) <= len(keys), f"it takes at most {len(keys)} parameters, not {len(indices)}"
    )
    attrs: dict[str, Any] = {}
    for index in indices:
        tensor = tensors[index]
        name = f"{tensor.key.name} (tensor {index})"
        if (parameter := op_class.parameter_for(tensor.key, prod(tensor.shape))) is None:
            known = ", ".join(key.name for key in keys)
            raise MsOptError(f"{name} is not one of its parameters, which are {known}")
        form = parameter.form
        require(
            tensor.data_type == form.data_type,
            f"{name} must have data type {form.data_type.name}, not {tensor.data_type.name}",
        )
        require(
            form.rank in (None, len(tensor.shape)),
            f"{name} must have rank {form.rank}, but has shape {list(tensor.shape)}",
        )
        if tensor.data is None:
            raise MsOptError(f"{name} holds no data: call set_tensor_data first")
        value = form.read(name, tensor.data)
        earlier = attrs.get(parameter.name, ())
        attrs[parameter.name] = (*earlier, *value) if form.appends else value
    return attrs
