"""What a lowered model asks of the machine, counted in its IR."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp

from benchmarks.cases import input_shapes
from ms_opt import transforms
from ms_opt.dialects import kernel, ms
from ms_opt.lowering.c.program import print_program
from ms_opt.lowering.generation import lower_to_step, part_of
from ms_opt.lowering.kernels import lower
from ms_opt.lowering.kernels.cost import bytes_read, flops
from ms_opt.lowering.kernels.plan_memory import lifetimes_in
from ms_opt.runtime import load_module
from ms_opt.runtime.generation.folder import ModelFolder
from ms_opt.runtime.pipeline import apply_passes
from ms_opt.support.weight_formats import WeightFormat


@dataclass(frozen=True)
class Work:
    """A kernel in a loop or a branch counts once."""

    flops: int
    weight_bytes: int
    arena_bytes: int
    live_bytes: int
    """Of the largest set of temporaries that are live at once."""


def work_of(case: Path, weights: WeightFormat = "f32") -> Work:
    module = load_module(case / "model.onnx", input_shapes(case))
    apply_passes(module, transforms.standard_pipeline())
    lower(module, weights)
    return count_work(module)


class WeightBytes(NamedTuple):
    stored: int
    streamed: int
    """Of the matrices that each token is multiplied by."""


@cache
def generator_weight_bytes(folder: Path, weights: WeightFormat) -> WeightBytes:
    lower_to_step(module := load_module(ModelFolder.at(folder).decoder))
    lower(part_of(module, "main"), weights)
    products = kernel.MatMulOp | kernel.QuantizedMatMulOp
    read = {
        kernel.root_of(x).owner
        for op in module.walk()
        if isinstance(op, products)
        for x in op.operands
    }
    streamed = sum(x.bytes for x in read if isinstance(x, kernel.ConstantOp) and x.packed)
    return WeightBytes(sum(x.bytes for x in print_program(module).weights), streamed)


def count_work(planned: ModuleOp) -> Work:
    block = ms.entry_function(planned).body.block
    kernels = [op for op in block.walk() if isinstance(op, kernel.KernelOp)]
    arena, live = 0, Counter[int]()
    for alloc, lifetime in lifetimes_in(block).items():
        size = kernel.layout_of(alloc.result).bytes
        arena = max(arena, (alloc.offset or 0) + size)
        live.update(dict.fromkeys(lifetime, size))
    most_live = max(live.values(), default=0)
    return Work(sum(map(flops, kernels)), _weight_bytes(kernels), arena, most_live)


def _weight_bytes(kernels: list[kernel.KernelOp]) -> int:
    """Each weight counts once, and for no more than its kernels read: little of an embedding."""
    sizes: dict[Hashable, int] = {}
    read = Counter[Hashable]()
    for op in kernels:
        for root in set(map(kernel.root_of, op.operands)):
            if isinstance(weight := root.owner, kernel.ConstantOp):
                key = weight.data, weight.packed
                sizes[key] = kernel.layout_of(root).bytes
                read[key] += bytes_read(op)
    return sum(min(size, read[key]) for key, size in sizes.items())
