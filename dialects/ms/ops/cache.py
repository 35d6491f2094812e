"""What a decoder keeps of the tokens that it has seen."""

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, traits_def
from xdsl.traits import MemoryWriteEffect

from ..core.base import InferredOp, common_dtype, require, require_shape
from ..core.types import ALL_DTYPES, DYNAMIC, dims_of, is_sized, may_fit, show


@irdl_op_definition
class CacheAppendOp(InferredOp):
    """Writes `rows` over the last rows of `cache`, in place, and gives the cache.

    The cache is an input of the function that nothing else uses. The caller keeps a longer array,
    and passes as much of it as will be filled after this call.
    """

    name = "ms.cache_append"
    cache = operand_def()
    rows = operand_def()
    traits = traits_def(MemoryWriteEffect())

    def __init__(self, cache: SSAValue, rows: SSAValue) -> None:
        super().__init__(cache, rows)

    def infer(self) -> Attribute:
        shape = dims_of(self.cache)
        require(bool(shape) and is_sized(self.cache), f"a cache cannot have shape {show(shape)}")
        require_shape("rows", self.rows, (DYNAMIC, *shape[1:]))
        count = dims_of(self.rows)[0]
        require(may_fit(count, shape[0]), f"{count} rows do not fit a cache of {shape[0]}")
        common_dtype(ALL_DTYPES, *self.operands)
        return self.cache.type

    def verify_(self) -> None:
        super().verify_()
        block = self.parent
        is_input = block is not None and self.cache.owner is block
        require(is_input and self.cache.has_one_use(), "the cache must be an input of its own")
