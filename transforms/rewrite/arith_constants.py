"""An `arith.constant` of a tensor counts as a constant."""

from dataclasses import dataclass

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.utils.hints import isa

from ...dialects import ms
from ...dialects.ms.core.builder import builder_at, replace
from ...dialects.ms.core.types import BOOL


@dataclass
class ConvertArithConstant(RewritePattern):
    """arith.constant -> ms.constant, if an op of ours reads it."""

    even_if_unread: bool = False

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.ConstantOp, rewriter: PatternRewriter, /) -> None:
        is_read = any(isinstance(use.operation, ms.InferredOp) for use in op.result.uses)
        if not (is_read or self.even_if_unread) or not ms.is_tensor(op.result):
            return
        if isa(op.value, DenseIntOrFPElementsAttr):
            raw, dtype = op.value.data.data, ms.dtype_of(op.result)
            array = (
                np.frombuffer(raw, np.uint8) != 0 if dtype == BOOL else np.frombuffer(raw, dtype)
            )
            constant = ms.ConstantOp(array.reshape(ms.shape_of(op.result)))
            constant.attributes = op.attributes
            replace(op, builder_at(op, rewriter)(constant), rewriter)
