"""Composes ms-opt's passes with a pattern of your own, in a plain xDSL pipeline.

python examples/custom_pipeline.py examples/decoder.mlir
"""

import sys
from dataclasses import dataclass
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects.builtin import Builtin, ModuleOp
from xdsl.dialects.func import Func
from xdsl.parser import Parser
from xdsl.passes import ModulePass, PassPipeline
from xdsl.pattern_rewriter import (
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
    op_type_rewrite_pattern,
)

from ms_opt.dialects import ms
from ms_opt.transforms.activation_fusion import ActivationFusionPass
from ms_opt.transforms.layer_fusion import DecoderFusionPass


class UseTanhGelu(RewritePattern):
    """gelu(x) -> its tanh approximation, say for a device that has no erf."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.GeluOp, rewriter: PatternRewriter, /) -> None:
        if not op.approximate:
            rewriter.replace(op, op.rebuilt(approximate=True))


@dataclass(frozen=True)
class UseTanhGeluPass(ModulePass):
    name = "use-tanh-gelu"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        PatternRewriteWalker(UseTanhGelu()).rewrite_module(op)


def main(path: str) -> None:
    ctx = Context()
    for dialect in (Builtin, Func, ms.Ms):
        ctx.load_dialect(dialect)
    module = Parser(ctx, Path(path).read_text(encoding="utf-8"), path).parse_module()
    # Ours finds the GELUs, yours changes them, and ours carries the change into the layers.
    PassPipeline((ActivationFusionPass(), UseTanhGeluPass(), DecoderFusionPass())).apply(
        ctx, module
    )
    module.verify()
    print(module)


if __name__ == "__main__":
    main(*sys.argv[1:])
