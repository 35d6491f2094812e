"""`--check-each` names the pass that changed the numbers, and no other. `--stats` counts."""

import re
from dataclasses import dataclass

import numpy as np
import pytest
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ms_opt.dialects import ms
from ms_opt.runtime import load_module
from ms_opt.tools import opt
from tests.support.paths import MODELS

DECODER = MODELS / "mindir" / "decoder_stack" / "model.mindir"


def first(module, op_type):
    return next(op for op in module.walk() if isinstance(op, op_type))


def softmax_over_queries(module):
    op = first(module, ms.SoftmaxOp)
    Rewriter.replace_op(op, op.rebuilt(axis=2))


def tanh_gelu(module):
    op = first(module, ms.GeluOp)
    Rewriter.replace_op(op, op.rebuilt(approximate=True))


def use_before_definition(module):
    op = first(module, ms.SoftmaxOp)
    block = op.parent
    op.detach()
    block.insert_op_before(op, block.last_op)


def reassociate(module):
    """(a + b) + c -> a + (b + c)."""
    inner, outer = (op for op in module.walk() if isinstance(op, ms.AddOp))
    right = ms.AddOp(inner.rhs, outer.rhs)
    Rewriter.replace_op(outer, [right, ms.AddOp(inner.lhs, right.result)])


@pytest.fixture
def ms_opt(monkeypatch, capsys, tmp_path):
    """Runs the tool with one more pass, `planted`. Gives the status and standard error."""
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def run(*arguments, rewrite=None, numerics="reassociated"):
        @dataclass(frozen=True)
        class Planted(ModulePass):
            name = "planted"

            def apply(self, ctx, op):
                rewrite(op)

        Planted.numerics = numerics

        def register(self, register=opt.xDSLOptMain.register_all_passes):
            register(self)
            self.register_pass("planted", lambda: Planted)

        monkeypatch.setattr(opt.MsOptMain, "register_all_passes", register)
        return opt.main(list(map(str, arguments))), capsys.readouterr().err

    return run


PIPELINE = ("-p", "norm-fusion,activation-fusion,planted,decoder-fusion", "--check-each", DECODER)


def test_the_standard_passes_are_not_blamed(ms_opt):
    assert ms_opt("-O", "--check-each", DECODER) == (0, "")


@pytest.mark.parametrize("rewrite", [softmax_over_queries, tanh_gelu])
def test_a_wrong_rewrite_in_the_middle_is_named(ms_opt, rewrite):
    status, message = ms_opt(*PIPELINE, rewrite=rewrite)
    assert status == 1
    assert "the pass planted, declared reassociated, changed @main: output 0 is off by" in message
    before = load_module(re.search(r"\S+before\.mlir", message)[0])
    assert (first(before, ms.SoftmaxOp).axis, first(before, ms.GeluOp).approximate) == (3, False)
    assert len(np.load(re.search(r"\S+inputs\.npz", message)[0])) == 3


def test_use_before_definition_is_named_even_without_the_verifier(ms_opt):
    status, message = ms_opt(*PIPELINE, "--disable-verify", rewrite=use_before_definition)
    assert status == 1
    assert re.search("after the pass planted: .* is used before it is defined", message)


@pytest.fixture
def sums(tmp_path):
    (tmp_path / "sums.mlir").write_text("""
        func.func @f(%a: tensor<?x50xf32>, %b: tensor<50xf32>, %c: tensor<50xf32>) -> tensor<?x50xf32> {
          %ab = ms.add %a, %b
          %y = ms.add %ab, %c
          func.return %y : tensor<?x50xf32>
        }
        """)  # noqa: E501
    return tmp_path / "sums.mlir"


@pytest.mark.parametrize(("numerics", "status"), [("exact", 1), ("reassociated", 0)])
def test_a_pass_is_held_to_what_it_declares(ms_opt, sums, numerics, status):
    arguments = ("-p", "planted", "--check-each", sums)
    assert ms_opt(*arguments, rewrite=reassociate, numerics=numerics)[0] == status


def test_cancellation_in_the_given_inputs_is_allowed_for(ms_opt, sums, tmp_path):
    large = np.full(50, 1e8, np.float32)
    np.savez(tmp_path / "in.npz", a=np.ones((3, 50), np.float32), b=large, c=-large)
    arguments = ("-p", "planted", "--check-each", "--inputs", tmp_path / "in.npz", sums)
    assert ms_opt(*arguments, rewrite=reassociate) == (0, "")
    status, message = ms_opt(*arguments, rewrite=reassociate, numerics="exact")
    assert status == 1
    assert "is off by 1 where 0 is allowed, in 150 of 150 elements" in message


def test_an_output_that_cannot_show_a_change_is_reported(ms_opt, sums, tmp_path):
    np.savez(tmp_path / "in.npz", a=np.full((1, 50), np.nan), b=np.ones(50), c=np.ones(50))
    status, message = ms_opt("-O", "--check-each", "--inputs", tmp_path / "in.npz", sums)
    assert (status, "output 0 of @f is all NaN" in message) == (0, True)


def test_random_inputs_suit_a_mask_that_hides_and_a_logarithm(ms_opt, tmp_path):
    (tmp_path / "hidden.mlir").write_text("""
        func.func @f(%x: tensor<9x9xf32>, %hide: tensor<9x1xi1>) -> tensor<9x9xf32> {
          %never = ms.constant -inf : tensor<f32>
          %first = ms.slice %hide <axis = 0, start = 0, stop = 1>
          %log = ms.log %x
          %scores = ms.select %first, %never, %log
          %y = ms.softmax %scores <axis = 1>
          func.return %y : tensor<9x9xf32>
        }""")
    arguments = ("-p", "planted", "--check-each", tmp_path / "hidden.mlir")

    def rewrite(module):
        Rewriter.replace_op(op := first(module, ms.SoftmaxOp), op.rebuilt(axis=0))

    status, message = ms_opt(*arguments, rewrite=rewrite)
    assert (status, "NaN" in message, "is off by 0." in message) == (1, False, True)


STEPS = {
    "cast": ("4x8xi32", "%y = ms.cast %v <to = i32>"),
    "comparison": ("4x8xi1", "%y = ms.greater %v, %near"),
    "index": ("4xi64", "%y = ms.arg_max %v <axis = 1>"),
    "float": ("4x8xbf16", "%whole = ms.ceil %v\n%y = ms.sub %whole, %near"),
    "size": ("?x2xi64", "%above = ms.greater %v, %near\n%y = ms.non_zero %above"),
}


def stepped(folder, step, near=100.0):
    """The step jumps when the roundings go, but does not when the inputs are nudged."""
    result, ops = STEPS[step]
    (folder / "step.mlir").write_text(f"""
        func.func @f(%x: tensor<4x8xbf16>) -> tensor<{result}> {{
          %y = ms.graph_kernel (%a = %x) {{
            %near = ms.constant {near} : tensor<bf16>
            %t = ms.tanh %a
            %small = ms.mul %t, %t
            %v = ms.add %near, %small
            {ops}
            ms.yield %y
          }}
          func.return %y : tensor<{result}>
        }}""")
    return folder / "step.mlir"


@pytest.mark.parametrize("step", STEPS)
def test_a_step_after_a_removed_rounding_may_jump(ms_opt, tmp_path, step):
    assert ms_opt("-p", "convert-bfloat16", "--check-each", stepped(tmp_path, step)) == (0, "")


@pytest.mark.parametrize("step", ["cast", "comparison"])
def test_a_wrong_rewrite_shows_away_from_the_jump(ms_opt, tmp_path, step):
    def rewrite(module):
        Rewriter.replace_op(op := first(module, ms.AddOp), ms.SubOp(*op.operands))

    arguments = ("-p", "planted", "--check-each", stepped(tmp_path, step, near=1.0))
    assert ms_opt(*arguments, rewrite=rewrite, numerics="re-rounded")[0] == 1


def test_stats(ms_opt):
    _, message = ms_opt("-p", "ms-simplify,decoder-fusion", "--stats", DECODER)
    headings = re.findall(r"^(\S+): [\d.]+ ms, (\d+) -> (\d+) ops$", message, re.MULTILINE)
    (first_name, _, middle), (second_name, start, end) = headings
    assert (first_name, second_name, middle) == ("ms-simplify", "decoder-fusion", start)
    assert int(end) < int(start)
    assert re.search(r"removed .*\b6 ms\.softmax.*\n  added 3 ms\.decoder_layer\n", message)
