"""The pass: legalises, converts op by op, and then leaves only builtin types and attributes."""

from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects import scf, tensor
from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import (
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
    op_type_rewrite_pattern,
)
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.transforms.common_subexpression_elimination import cse

from ...dialects import ms
from ...dialects.ms.core.builder import replace
from ...dialects.ms.core.types import BF16, BOOL, F16, F32
from ...transforms.legalize import Target, legalize, make_pure
from ...transforms.legalize.activations import SplitActivation
from ...transforms.legalize.sizes import settle_sizes
from . import products
from .builder import CONVERTERS, LinalgBuilder, Symbols, scalar_type

_UPSTREAM = scf.IfOp | scf.WhileOp | tensor.CastOp


def _has(op: Operation) -> bool:
    if not all(ms.is_sized(x) for x in (*op.operands, *op.results) if ms.is_tensor(x)):
        return False
    return isinstance(op, _UPSTREAM) or CONVERTERS.find(None, op) is not None


_TARGET = Target(
    "linalg",
    _has,
    {BF16: F32, F16: F32, BOOL: np.dtype(np.int8)},
    [SplitActivation(), products.SplitConvolution(), products.CumSumAsReduction()],
)


@dataclass
class ConvertToLinalg(RewritePattern):
    """An `ms` op -> what its converter builds."""

    symbols: Symbols

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.InferredOp, rewriter: PatternRewriter, /) -> None:
        rewriter.insertion_point = InsertPoint.before(op)
        b = LinalgBuilder(rewriter, op.location, self.symbols)
        replace(op, CONVERTERS.convert(b, op), rewriter)


@dataclass(frozen=True)
class ConvertMsToLinalgPass(ModulePass):
    """Leaves the entry function, with its weights, in `linalg`, `tensor`, `arith` and `math`."""

    name = "convert-ms-to-linalg"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        make_pure(op, _TARGET.name)
        settle_sizes(op)
        legalize(op, _TARGET)
        function = ms.entry_function(op)
        for other in [each for each in op.ops if isinstance(each, FuncOp) and each is not function]:
            Rewriter.erase_op(other)
        walker = PatternRewriteWalker(ConvertToLinalg(Symbols(function)), apply_recursively=False)
        walker.rewrite_module(op)
        _forget_ms(op, function)
        cse(function.body)


def _forget_ms(module: ModuleOp, function: FuncOp) -> None:
    for op in list(module.walk()):
        arguments = [x for region in op.regions for block in region.blocks for x in block.args]
        for x in filter(ms.is_tensor, (*op.results, *arguments)):
            plain = TensorType(scalar_type(ms.dtype_of(x)), ms.shape_of(x))
            if plain != x.type:
                Rewriter.replace_value_with_new_type(x, plain)
        op.attributes = {key: x for key, x in op.attributes.items() if not key.startswith("ms.")}
    function.arg_attrs = None
    function.update_function_type()
