"""Parsing, building, rewriting and running small modules in tests."""

from collections import Counter

import numpy as np
from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects import func, get_all_dialects
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Region
from xdsl.parser import Parser
from xdsl.passes import PassPipeline
from xdsl.rewriter import InsertPoint

from ms_opt import dialects, transforms
from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import verify_module
from ms_opt.dialects.ms.sizes.dims import substitute, symbols_in
from ms_opt.runtime import compile_model

COUNTING = """
func.func @main(%limit: tensor<i64>) -> tensor<i64> {
  %zero = ms.constant 0 : tensor<i64>
  %one = ms.constant 1 : tensor<i64>
  %y = scf.while (%i = %zero) : (tensor<i64>) -> tensor<i64> {
    %below = ms.less %i, %limit
    %more = tensor.extract %below[] : tensor<i1>
    scf.condition(%more) %i : tensor<i64>
  } do {
  ^bb0(%j: tensor<i64>):
    %next = ms.add %j, %one
    scf.yield %next : tensor<i64>
  }
  func.return %y : tensor<i64>
}"""
"""A model that runs for as long as its input says."""


def context():
    ctx = Context()
    for name, factory in (get_all_dialects() | dialects.get_all_dialects()).items():
        ctx.register_dialect(name, factory)
    return ctx


def parse(text):
    module = Parser(context(), text).parse_module()
    verify_module(module)
    return module


def build(body, *arrays):
    """The module of `body(b, *arguments)`, whose arguments have the types of these arrays."""
    block = Block(arg_types=[ms.tensor(array.shape, array.dtype) for array in arrays])
    results = body(ms.GraphBuilder(Builder(InsertPoint.at_end(block))), *block.args)
    results = results if isinstance(results, list | tuple) else [results]
    block.add_op(func.ReturnOp(*results))
    signature = (block.arg_types, [result.type for result in results])
    module = ModuleOp([func.FuncOp("main", signature, Region(block))])
    verify_module(module)
    return module


def rewritten(module, pipeline):
    """A copy of `module` after the passes of a `-p` string."""
    module = module.clone()
    PassPipeline.parse_spec(transforms.get_all_passes(), pipeline).apply(context(), module)
    verify_module(module)
    return module


def run(module, *arrays, backend="numpy"):
    return compile_model(module, backend=backend, optimize=False)(*arrays)


def op_counts(module):
    return Counter(op.name for op in module.walk())


def assert_close(got, want, tolerance=1e-5):
    """Compares two tuples of results, relative to the largest finite value of each."""
    assert len(got) == len(want)
    for a, b in zip(got, want, strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        if b.dtype.kind in "biu":
            np.testing.assert_array_equal(a, b)
        else:
            a, b = a.astype(np.float64), b.astype(np.float64)
            scale = np.abs(b[np.isfinite(b)]).max(initial=0)
            np.testing.assert_allclose(a, b, rtol=0, atol=tolerance * scale)


def random_argument(argument, rng):
    sizes = (substitute(n, dict.fromkeys(symbols_in(n), 4)) for n in ms.dims_of(argument))
    shape = [4 if size == ms.DYNAMIC else size for size in sizes]
    dtype = ms.dtype_of(argument)
    if dtype.kind in "biu" or (argument.name_hint or "").endswith("mask"):
        return rng.integers(0, 2, shape).astype(dtype)
    return np.asarray(0.5 * rng.standard_normal(shape)).astype(dtype)
