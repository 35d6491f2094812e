"""From lists of tensors and operations to a function."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region, SSAValue

from ...dialects import ms
from ...dialects.diagnostics import MsOptError
from ...dialects.ms.core.base import require
from .errors import checking
from .operations import Operation
from .tensors import Tensor


def build_module(
    tensors: Sequence[Tensor],
    operations: Sequence[Operation],
    inputs: Sequence[int],
    outputs: Sequence[int],
) -> ModuleOp:
    block = Block(arg_types=[tensors[index].type for index in inputs])
    values: dict[int, SSAValue] = dict(zip(inputs, block.args, strict=True))
    for index in inputs:
        require(tensors[index].data is None, f"tensor {index} holds data, so it cannot be an input")

    def value_of(index: int) -> SSAValue:
        if index not in values:
            if (data := tensors[index].data) is None:
                raise MsOptError(
                    f"nothing produces tensor {index}: set its data, make it an input of the "
                    "model, or add an operation that writes it"
                )
            block.add_op(constant := ms.ConstantOp(data))
            values[index] = constant.result
        return values[index]

    for operation in _in_order(operations):
        with checking(str(operation)):
            for index in operation.outputs:
                require(index not in inputs, f"it writes tensor {index}, an input of the model")
                require(tensors[index].data is None, f"it writes tensor {index}, which holds data")
            declared = operation.declared(list(map(value_of, operation.inputs)), tensors)
            block.add_op(op := declared.rebuilt())
            declared.drop_all_references()
        values.update(zip(operation.outputs, op.results, strict=True))
    block.add_op(end := ReturnOp(*map(value_of, outputs)))
    function = FuncOp("main", (block.arg_types, end.operand_types), Region(block))
    names = [tensors[index].name or f"input{position}" for position, index in enumerate(inputs)]
    require(len(set(names)) == len(names), f"the inputs must have different names, not {names}")
    ms.set_input_names(function, names)
    return ModuleOp([function])


def _in_order(operations: Sequence[Operation]) -> list[Operation]:
    """Each operation after those whose outputs it reads."""
    writers = {index: each.number for each in operations for index in each.outputs}
    needs = {
        each.number: [writers[index] for index in each.inputs if index in writers]
        for each in operations
    }
    if all(need < number for number, needed in needs.items() for need in needed):
        return list(operations)
    try:
        return [operations[number] for number in TopologicalSorter(needs).static_order()]
    except CycleError as error:
        numbers: list[int] = error.args[1]
        cycle = " -> ".join(str(operations[number]) for number in numbers)
        raise MsOptError(f"these operations form a cycle, which must be cut: {cycle}") from None
