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


class ClampRelu(RewritePattern):
    """relu(x) -> relu6(x), say to see what a device with a limited range would compute."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ms.ReluOp, rewriter: PatternRewriter, /) -> None:
        rewriter.replace(op, ms.Relu6Op(op.input))


@dataclass(frozen=True)
class ClampReluPass(ModulePass):
    name = "clamp-relu"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        PatternRewriteWalker(ClampRelu()).rewrite_module(op)


def main(path: str) -> None:
    ctx = Context()
    for dialect in (Builtin, Func, ms.Ms):
        ctx.load_dialect(dialect)
    module = Parser(ctx, Path(path).read_text(encoding="utf-8"), path).parse_module()
    # Ours finds the ReLUs in any variant, yours changes them, and ours fuses the result.
    PassPipeline((ActivationFusionPass(), ClampReluPass(), DecoderFusionPass())).apply(ctx, module)
    module.verify()
    print(module)


if __name__ == "__main__":
    main(*sys.argv[1:])
