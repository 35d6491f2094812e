"""A graph under construction, whose every choice Hypothesis draws and can therefore shrink."""

import hashlib
from contextlib import suppress
from functools import cached_property

import numpy as np
from hypothesis import strategies as st
from xdsl.builder import Builder
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region
from xdsl.rewriter import InsertPoint

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.dialects.ms.core.types import BOOL, F32
from ms_opt.transforms.specialize import specialize


class Case:
    """A valid module, and inputs for it. Hypothesis would print a dataclass field by field."""

    def __init__(self, module, arrays):
        self.module, self.arrays = module, arrays

    @cached_property
    def key(self):
        """Graphs count as different only if their ops or their shapes are."""
        ops = [
            (op.name, [ms.shape_of(x) for x in op.operands if ms.is_tensor(x)])
            for op in self.module.walk()
        ]
        return hashlib.sha256(repr(ops).encode()).digest()

    def __repr__(self):
        inputs = (f"// input {i}: {array.tolist()}" for i, array in enumerate(self.arrays))
        return "\n".join(["", str(self.module), *inputs, ""])


def module_of(block, results):
    block.add_op(ReturnOp(*results))
    return ModuleOp([FuncOp("main", (block.arg_types, [x.type for x in results]), Region(block))])


class Drawing(ms.GraphBuilder):
    """Choices shrink towards the first option, and towards no."""

    def __init__(self, draw):
        self.block, self.arrays, self.draw = Block(), [], draw
        super().__init__(Builder(InsertPoint.at_end(self.block)))
        self.rng = np.random.default_rng(self.number(0, 99))

    def number(self, low, high):
        # From 100 on, Hypothesis mixes in the literals of whatever source has been imported,
        # and a seed would no longer give the same graphs.
        if high >= 100:
            return low + (100 * self.number(0, high // 100) + self.number(0, 99)) % (high - low + 1)
        return self.draw(st.integers(low, high))

    def pick(self, options):
        return options[self.number(0, len(options) - 1)]

    def one_in(self, count):
        return self.number(1, count) == count

    def permutation(self, count):
        left = list(range(count))
        return [left.pop(self.number(0, len(left) - 1)) for _ in range(count)]

    def random(self, shape, dtype=F32, scale=1.0):
        if dtype == BOOL:
            return np.asarray(self.rng.random(shape) < 0.7)
        if dtype.kind in "iu":
            return np.asarray(self.rng.integers(-100, 100, shape)).astype(dtype)
        return np.asarray(scale * self.rng.standard_normal(shape)).astype(dtype)

    def input(self, array):
        self.arrays.append(array)
        return self.block.insert_arg(ms.tensor(array.shape, array.dtype), len(self.block.args))

    def given(self, array):
        """Mostly a constant, and at times an input."""
        return self.input(array) if self.one_in(8) else self.constant(array)

    def weight(self, shape, dtype=F32, scale=1.0):
        return self.given(self.random(shape, dtype, scale))

    def case(self, results, dynamic_one_in=8):
        """At times, some sizes of the inputs are declared dynamic."""
        module = module_of(self.block, results)
        if self.one_in(dynamic_one_in):
            dynamic = module.clone()
            shapes = [[self.pick([n, n, ms.DYNAMIC]) for n in x.shape] for x in self.arrays]
            with suppress(MsOptError):  # Some ops must know their sizes.
                specialize(dynamic, shapes)
                module = dynamic
        return Case(module, self.arrays)
