"""A check that a model makes as it runs."""

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, traits_def
from xdsl.traits import MemoryWriteEffect

from ..core.attributes import TEXT, attribute
from ..core.base import InferredOp, common_dtype
from ..core.types import BOOLS


@irdl_op_definition
class AssertOp(InferredOp):
    """Gives `condition`, and fails the call unless all its elements are true.

    The check is made even if nothing uses the result. With a `misfit` it is not the model's own,
    but a guard of the compiler's, and that text says what has gone wrong.
    """

    name = "ms.assert"
    condition = operand_def()
    misfit = attribute(TEXT, "")
    traits = traits_def(MemoryWriteEffect())

    def __init__(self, condition: SSAValue, misfit: str = "") -> None:
        super().__init__(condition, misfit=misfit)

    def infer(self) -> Attribute:
        common_dtype(BOOLS, self.condition)
        return self.condition.type
