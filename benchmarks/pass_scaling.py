"""Times each pass alone on graphs of two sizes, to show that none takes quadratic time."""

import argparse
import gc
import sys
import time
from collections.abc import Callable

import numpy as np
from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Region, SSAValue
from xdsl.passes import PassPipeline
from xdsl.rewriter import InsertPoint

from ms_opt import lowering, transforms
from ms_opt.dialects import ms
from ms_opt.dialects.ms.ops.layout import TO_NCHW, TO_NHWC

SMALL, LARGE = 2_000, 20_000
LIMIT = 25
"""How many times as long the large graph may take."""

RANDOM = np.random.default_rng(0)

Step = Callable[[ms.GraphBuilder, SSAValue, SSAValue], SSAValue]
"""Extends a graph from its last value, given the model's input too."""


def weight(b: ms.GraphBuilder, *shape: int) -> SSAValue:
    return b.constant(RANDOM.standard_normal(shape, np.float32))


def sums_nested_first(b: ms.GraphBuilder, x: SSAValue, start: SSAValue) -> SSAValue:
    return b(ms.AddNOp([x, b(ms.ZerosLikeOp(start)), start]))


def sums_nested_last(b: ms.GraphBuilder, x: SSAValue, start: SSAValue) -> SSAValue:
    return b(ms.AddNOp([start, x]))


def transpose_chain(b: ms.GraphBuilder, x: SSAValue, start: SSAValue) -> SSAValue:
    return b.transpose(x, TO_NHWC)


def transposes_around_ops(b: ms.GraphBuilder, x: SSAValue, start: SSAValue) -> SSAValue:
    return b(ms.ReluOp(b.transpose(x, TO_NHWC)))


def one_large_region(b: ms.GraphBuilder, x: SSAValue, start: SSAValue) -> SSAValue:
    branch = b.transpose(b(ms.RmsNormOp(b.transpose(x, TO_NHWC), epsilon=1e-6)), TO_NCHW)
    return b(ms.AddOp(b(ms.TanhOp(x)), branch))


def convolutions(b: ms.GraphBuilder, x: SSAValue, start: SSAValue) -> SSAValue:
    y = b(ms.Conv2dOp(x, weight(b, 4, 4, 1, 1), format="nchw"))
    return b(ms.ReluOp(b(ms.AddOp(b(ms.MulOp(y, weight(b, 4, 1, 1))), weight(b, 4, 1, 1)))))


def bf16_arithmetic(b: ms.GraphBuilder, x: SSAValue, start: SSAValue) -> SSAValue:
    return b(ms.MulOp(b(ms.AddOp(x, start)), x))


def constants(b: ms.GraphBuilder, x: SSAValue, start: SSAValue) -> SSAValue:
    return b(ms.AddOp(x, b(ms.NegOp(b.transpose(weight(b, 4, 4), (1, 0))))))


def layer(attentions: int) -> Step:
    def step(b: ms.GraphBuilder, x: SSAValue, memory: SSAValue) -> SSAValue:
        def norm(x: SSAValue) -> SSAValue:
            mean = b(ms.ReduceMeanOp(b(ms.SquareOp(x)), [-1], keep_dims=True))
            root = b(ms.SqrtOp(b(ms.AddOp(mean, b.scalar(1e-6, x)))))
            return b(ms.MulOp(b(ms.DivOp(x, root)), weight(b, 4)))

        def dense(x: SSAValue) -> SSAValue:
            return b(ms.AddOp(b(ms.MatMulOp(x, weight(b, 4, 4))), weight(b, 4)))

        def heads(x: SSAValue, perm: tuple[int, ...] = (0, 2, 1, 3)) -> SSAValue:
            return b.transpose(b.reshape(dense(x), (2, 3, 2, 2)), perm)

        for cross in range(attentions):
            normed = norm(x)
            source = memory if cross else normed
            scores = b(ms.MatMulOp(heads(normed), heads(source, (0, 2, 3, 1))))
            y = b(ms.MatMulOp(b(ms.SoftmaxOp(scores, -1)), heads(source)))
            x = b(ms.AddOp(x, dense(b.reshape(b.transpose(y, (0, 2, 1, 3)), (2, 3, 4)))))
        hidden = dense(norm(x))
        return b(ms.AddOp(x, dense(b(ms.MulOp(hidden, b(ms.SigmoidOp(hidden)))))))

    return step


IMAGE = ms.tensor((4, 4, 4, 4), np.float32)
TOKENS = ms.tensor((2, 3, 4), np.float32)

GRAPHS = {
    "sums nested first": (sums_nested_first, TOKENS),
    "sums nested last": (sums_nested_last, TOKENS),
    "transpose chain": (transpose_chain, IMAGE),
    "transposes around ops": (transposes_around_ops, IMAGE),
    "one large region": (one_large_region, IMAGE),
    "convolutions": (convolutions, IMAGE),
    "bf16 arithmetic": (bf16_arithmetic, ms.tensor((4,), "bfloat16")),
    "constants": (constants, IMAGE),
    "decoder layers": (layer(2), TOKENS),
    "encoder layers": (layer(1), TOKENS),
}

CASES = [
    ("merge-addn", "sums nested first"),
    ("merge-addn", "sums nested last"),
    ("addn-zero-filter", "sums nested first"),
    ("addn-check-dump", "sums nested first"),
    ("eliminate-transpose", "transpose chain"),
    ("eliminate-transpose", "transposes around ops"),
    ("eliminate-transpose", "one large region"),
    ("insert-transpose{format=nhwc}", "convolutions"),
    ("conv-fusion", "convolutions"),
    ("cluster-graph-kernels", "bf16 arithmetic"),
    ("cluster-graph-kernels", "decoder layers"),
    ("convert-bfloat16", "bf16 arithmetic"),
    ("ms-fold-constants", "constants"),
    ("ms-simplify", "transpose chain"),
    ("ms-simplify", "decoder layers"),
    ("norm-fusion", "decoder layers"),
    ("activation-fusion", "decoder layers"),
    ("attention-fusion", "decoder layers"),
    ("feed-forward-fusion", "decoder layers"),
    ("decoder-fusion", "decoder layers"),
    ("encoder-fusion", "encoder layers"),
    ("layer-fusion", "decoder layers"),
    ("ms-decompose", "decoder layers"),
    ("kernel-legalize", "bf16 arithmetic"),
    ("convert-ms-to-kernel", "bf16 arithmetic"),
    ("convert-ms-to-kernel", "decoder layers"),
    ("kernel-pack-weights", "decoder layers"),
    ("kernel-plan-memory", "decoder layers"),
]

PREPARATIONS = {
    "convert-bfloat16": "cluster-graph-kernels",
    "ms-decompose": "ms-simplify",
    "kernel-pack-weights": "convert-ms-to-kernel",
    "kernel-plan-memory": "convert-ms-to-kernel,kernel-pack-weights",
}
"""What must run first, untimed, to give a pass something to do."""


def pipeline(spec: str) -> PassPipeline:
    return PassPipeline.parse_spec(transforms.get_all_passes() | lowering.get_all_passes(), spec)


def build(name: str, graph: str, size: int) -> ModuleOp:
    step, input_type = GRAPHS[graph]
    block = Block(arg_types=[input_type])
    b = ms.GraphBuilder(Builder(InsertPoint.at_end(block)))
    x = step(b, block.args[0], block.args[0])
    for _ in range(size // len(block.ops) - 1):
        x = step(b, x, block.args[0])
    block.add_op(func.ReturnOp(x))
    module = ModuleOp([func.FuncOp("main", ([input_type], [x.type]), Region(block))])
    pipeline(PREPARATIONS.get(name, "")).apply(Context(), module)
    return module


def best_time(name: str, module: ModuleOp, runs: int) -> float:
    times: list[float] = []
    for _ in range(runs):
        copy, passes = module.clone(), pipeline(name)
        gc.collect()
        start = time.perf_counter()
        passes.apply(Context(), copy)
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("passes", nargs="*", metavar="PASS", help="default: all")
    parser.add_argument("--runs", type=int, default=3, help="the best of these counts; default: 3")
    args = parser.parse_args()
    names = {spec: spec.partition("{")[0] for spec, _ in CASES}
    if unknown := set(args.passes) - set(names.values()):
        parser.error(f"there is no graph for {', '.join(sorted(unknown))}")
    print(f"{'pass':<31}{'graph':<23}{SMALL:>7,} ops{LARGE:>8,} ops{'ratio':>7}")
    ratios: list[float] = []
    for name, graph in CASES:
        if not args.passes or names[name] in args.passes:
            small, large = (
                best_time(name, build(name, graph, n), args.runs) for n in (SMALL, LARGE)
            )
            ratios.append(large / small)
            print(
                f"{name:<31}{graph:<23}{small:>9.3f} s{large:>10.3f} s{ratios[-1]:>7.1f}",
                flush=True,
            )
    return int(max(ratios) > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
