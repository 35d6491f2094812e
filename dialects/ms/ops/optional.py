"""Inputs that a call may leave out."""

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, traits_def
from xdsl.traits import Pure

from ..core.attributes import INT, TEXT, attribute
from ..core.base import InferredOp, require
from ..core.types import is_static, is_tensor


@irdl_op_definition
class OptionalInputOp(InferredOp):
    """The array that a call gives for the input `key`, or else `default`, whose type it has.

    `position` is its place among all the model's inputs, required or not.
    """

    name = "ms.optional_input"
    default = operand_def()
    key = attribute(TEXT, positional=True)
    position = attribute(INT)
    traits = traits_def(Pure())

    def __init__(self, default: SSAValue, key: str, position: int) -> None:
        super().__init__(default, key=key, position=position)

    def infer(self) -> Attribute:
        require(
            is_tensor(self.default) and is_static(self.default),
            f"the default must be a tensor of static shape, but is {self.default.type}",
        )
        require(self.position >= 0, f"the position must not be negative, but is {self.position}")
        return self.default.type
