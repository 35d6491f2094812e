"""Parameters that a model writes, and the tokens that record the order of its reads and writes.

Loads and assignments take effect in the order of their block. They declare memory effects, so
no pass drops an assignment or merges loads across one, whatever becomes of the tokens.
"""

from collections.abc import Sequence

from xdsl.ir import Attribute, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect, Pure
from xdsl.utils.exceptions import VerifyException

from ..constants.op import ConstantOp
from ..core.attributes import TEXT, attribute
from ..core.base import InferredOp, require


@irdl_attr_definition
class StateType(ParametrizedAttribute, TypeAttribute):
    """A token for the state of all parameters at one point: MindSpore's U monad."""

    name = "ms.state"


@irdl_attr_definition
class RefType(ParametrizedAttribute, TypeAttribute):
    """`!ms.ref<tensor<3xf32>>`: a parameter that holds such a tensor."""

    name = "ms.ref"
    content: Attribute


def _content(parameter: SSAValue) -> Attribute:
    if not isinstance(parameter.type, RefType):
        raise VerifyException(f"expected a parameter of type !ms.ref, got {parameter.type}")
    return parameter.type.content


def _require_token(state: SSAValue) -> None:
    require(isinstance(state.type, StateType), f"expected !ms.state, got {state.type}")


@irdl_op_definition
class ParameterOp(InferredOp):
    """The mutable tensor named `key`. It holds `initial`, a constant, until it is first assigned.

    The op only names the parameter: what one call of a model assigns, the next one loads.
    """

    name = "ms.parameter"
    initial = operand_def()
    key = attribute(TEXT, positional=True)
    traits = traits_def(Pure())

    def __init__(self, initial: SSAValue, key: str) -> None:
        super().__init__(initial, key=key)

    @property
    def constant(self) -> ConstantOp:
        if not isinstance(op := self.initial.owner, ConstantOp):
            raise VerifyException("the initial value must be an ms.constant")
        return op

    def infer(self) -> Attribute:
        return RefType(self.constant.result.type)


@irdl_op_definition
class InitialStateOp(IRDLOperation):
    """The state in which a call starts."""

    name = "ms.initial_state"
    result = result_def(StateType)
    traits = traits_def(Pure())
    assembly_format = "attr-dict"

    def __init__(self) -> None:
        super().__init__(result_types=[StateType()])


@irdl_op_definition
class LoadOp(InferredOp):
    """A snapshot of a parameter, which later assignments do not change."""

    name = "ms.load"
    parameter = operand_def()
    state = operand_def()
    traits = traits_def(MemoryReadEffect())

    def __init__(self, parameter: SSAValue, state: SSAValue) -> None:
        super().__init__(parameter, state)

    def infer(self) -> Attribute:
        _require_token(self.state)
        return _content(self.parameter)


@irdl_op_definition
class AssignOp(InferredOp):
    """Writes `value` to a parameter, and gives `value`. It happens even if nothing uses that."""

    name = "ms.assign"
    parameter = operand_def()
    value = operand_def()
    state = operand_def()
    traits = traits_def(MemoryWriteEffect())

    def __init__(self, parameter: SSAValue, value: SSAValue, state: SSAValue) -> None:
        super().__init__(parameter, value, state)

    def infer(self) -> Attribute:
        _require_token(self.state)
        content = _content(self.parameter)
        require(self.value.type == content, f"cannot assign {self.value.type} to {content}")
        return content


@irdl_op_definition
class UpdateStateOp(InferredOp):
    """The state that follows `state` once the values `after` have been computed."""

    name = "ms.update_state"
    state = operand_def()
    after = var_operand_def()
    traits = traits_def(Pure())

    def __init__(self, state: SSAValue, after: Sequence[SSAValue]) -> None:
        super().__init__(state, after)

    def infer(self) -> Attribute:
        _require_token(self.state)
        return StateType()


@irdl_op_definition
class DependOp(InferredOp):
    """`value`, once the values `after` have been computed."""

    name = "ms.depend"
    value = operand_def()
    after = var_operand_def()
    traits = traits_def(Pure())

    def __init__(self, value: SSAValue, after: Sequence[SSAValue]) -> None:
        super().__init__(value, after)

    def infer(self) -> Attribute:
        return self.value.type
