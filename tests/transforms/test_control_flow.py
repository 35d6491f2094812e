"""Real models with some of their ops moved into regions, which must not change what they give."""

import numpy as np
import pytest
from xdsl.builder import Builder
from xdsl.dialects import scf
from xdsl.ir import Block, Region
from xdsl.rewriter import InsertPoint

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import verify_module
from ms_opt.dialects.ms.core.regions import as_condition
from ms_opt.runtime import compile_model, load_module, save_module
from ms_opt.runtime.pipeline import apply_passes
from ms_opt.runtime.random_inputs import random_inputs
from ms_opt.transforms import standard_pipeline
from tests.support.graphs import assert_close, op_counts, run
from tests.support.paths import MODELS

DECODER = MODELS / "mindir/decoder_pre_relu/model.mindir"


def with_branch(path, start, stop):
    """The model with a part of its ops under a new last input, and zeros if that is false."""
    module = load_module(path)
    function = ms.entry_function(module)
    names, body = ms.input_names(function), function.body.block
    flag = body.insert_arg(ms.tensor((), bool), len(body.args))
    ops = list(body.ops)
    start, stop = (round(fraction * (len(ops) - 1)) for fraction in (start, stop))
    inside = Block([body.detach_op(op) for op in ops[start:stop]])

    def is_outside(use):
        return not inside.is_ancestor(use.operation)

    needed = [x for op in inside.ops for x in op.results if any(map(is_outside, x.uses))]
    inside.add_op(scf.YieldOp(*needed))
    b = ms.GraphBuilder(Builder(InsertPoint.before(ops[stop])))
    other = Block([scf.YieldOp(*(b.splat(0, ms.shape_of(x), ms.dtype_of(x)) for x in needed))])
    op = scf.IfOp(as_condition(b, flag), [x.type for x in needed], Region(inside), Region(other))
    for old, new in zip(needed, b.results(op), strict=True):
        old.replace_uses_with_if(new, is_outside)
    function.update_function_type()
    ms.set_input_names(function, [*names, "flag"])
    verify_module(module)
    return module


@pytest.mark.parametrize(("start", "stop"), [(0, 0.3), (0.2, 0.7), (0.45, 0.9), (0.8, 1)])
def test_optimising_keeps_the_values_on_both_paths(start, stop):
    module = with_branch(DECODER, start, stop)
    model, arrays = compile_model(module, "numpy"), random_inputs(module)[:-1]
    for flag in (True, False):
        assert_close(model(*arrays, flag), run(module, *arrays, flag))


def test_a_layer_in_a_branch_fuses_and_its_weights_are_saved(tmp_path):
    module = with_branch(DECODER, 0, 1)
    arrays = [*random_inputs(module)[:-1], np.True_]
    expected = run(module, *arrays)
    apply_passes(module, standard_pipeline())
    (branch,) = (op for op in module.walk() if isinstance(op, scf.IfOp))
    assert op_counts(branch)["ms.decoder_layer"] == 1
    save_module(module, path := tmp_path / "model.mlir")
    assert DECODER.name not in path.read_text()
    assert_close(compile_model(path, "c")(*arrays), expected)
