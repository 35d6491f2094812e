"""The kernel that finds the best elements of each row."""

from typing import Literal

from xdsl.irdl import irdl_op_definition, operand_def

from .. import ms
from ..ms.core.attributes import FLAG, attribute, choice
from ..ms.core.base import require
from ..ms.core.types import BF16, I64, may_fit
from .base import KernelOp, ranked, require_buffer

Key = Literal["unsigned_key", "signed_key", "float_key", "bfloat_key"]


@irdl_op_definition
class TopKOp(KernelOp):
    """The indices of `ms.top_k` along the last axis. `key` says how the elements' bits sort."""

    name = "kernel.top_k"
    input = operand_def()
    out = operand_def()
    key: Key = attribute(choice(Key))
    largest = attribute(FLAG, True)

    @staticmethod
    def key_for(dtype: ms.DType) -> Key:
        keys: dict[str, Key] = {"i": "signed_key", "f": "float_key"}
        return "bfloat_key" if dtype == BF16 else keys.get(dtype.kind, "unsigned_key")

    def check(self) -> None:
        source, k = ranked("the input", self.input, 1), ranked("out", self.out, 1).shape[-1]
        require(may_fit(k, source.shape[-1]), f"cannot take {k} of {source.shape[-1]} elements")
        require_buffer("out", self.out, (*source.shape[:-1], k), I64)
        key = self.key_for(source.dtype)
        require(self.key == key, f"the key for {source.dtype} is {key}, not {self.key}")
