"""What the tools offer to somebody who writes passes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest
from xdsl.passes import ModulePass

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.runtime import compile_model, load_module
from ms_opt.tools import opt, run
from tests.support.paths import MODELS

TEXT = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %same = ms.reshape %x [2]
  %negative = ms.neg %same loc("flip")
  %y = ms.abs %negative
  func.return %y : tensor<2xf32>
}"""
X = np.float32([1, -2])


@pytest.fixture
def ms_opt(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def ms_opt(text, flags):
        Path("a.mlir").write_text(text)
        return opt.main(["a.mlir", *flags.split()]), capsys.readouterr().err

    return ms_opt


@pytest.mark.parametrize(
    ("when", "files"),
    [("all", ["01-merge-addn", "02-ms-simplify", "03-cse"]), ("change", ["02-ms-simplify"])],
)
def test_ir_after_passes(ms_opt, when, files):
    flags = f"-p merge-addn,ms-simplify,cse --print-ir-after-{when}"
    _, printed = ms_opt(TEXT, flags)
    assert ms_opt(TEXT, f"{flags} --print-ir-dir ir/new") == (0, "")
    saved = sorted(Path("ir/new").iterdir())
    assert [path.stem for path in saved] == files
    assert printed == "".join(f"// IR after {p.stem[3:]}\n{p.read_text()}\n" for p in saved)
    assert "ms.reshape" not in str(load_module(saved[-1]))


def invalid(before="", beside="", after="", result=""):
    op = f"  %y = ms.reshape %x [3] {result} {beside}"
    return "\n".join(["func.func @f(%x: tensor<2xf32>) {", before, op, after, "func.return }"])


@pytest.mark.parametrize(
    "text",
    [
        invalid(before="// expected-error @+1 {{cannot reshape [2]}}"),
        invalid(before="// expected-error@below {{cannot reshape}}", result=": tensor<3xf32>"),
        invalid(beside="// expected-error {{cannot reshape}}"),
        invalid(after="// expected-error-re @above {{reshape {{.*}} to [3]}}"),
        TEXT + "\n// -----\n" + invalid(after="// expected-error @-1 {{reshape}}"),
    ],
)
def test_expected_errors(ms_opt, text):
    assert ms_opt(text, "--verify-diagnostics --split-input-file") == (0, "")
    assert ms_opt(text, "--split-input-file")[0] == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (invalid(before="// expected-error {{cannot reshape}}"), "unexpected error: a.mlir:3:"),
        (invalid(beside="// expected-error {{other}}"), 'a.mlir:3: expected error "other" was not'),
        (TEXT + " // expected-error {{any}}", 'a.mlir:6: expected error "any" was not produced'),
        (invalid(beside="// expected-error {{ms}}") + "\n// -----\n" + invalid(), "a.mlir:9:"),
    ],
)
def test_other_errors_than_expected(ms_opt, text, message):
    status, error = ms_opt(text, "--verify-diagnostics --split-input-file")
    assert status == 1
    assert message in error


@dataclass(frozen=True)
class BuggyPass(ModulePass):
    name = "buggy"

    def apply(self, ctx, op):
        raise ValueError("a bug")


def test_a_bug_in_a_pass_keeps_its_traceback(ms_opt, monkeypatch):
    def register(self):
        self.available_passes["buggy"] = lambda: BuggyPass

    monkeypatch.setattr(opt.MsOptMain, "register_all_passes", register)
    with pytest.raises(ValueError, match="a bug"):
        ms_opt(TEXT, "-p buggy")
    with pytest.raises(ValueError, match="a bug"):
        compile_model("a.mlir", "numpy", passes=[BuggyPass()])


@pytest.mark.parametrize("backend", ["numpy", "c"])
def test_keep_by_tensor_and_by_node(tmp_path, monkeypatch, backend):
    monkeypatch.chdir(tmp_path)
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 20]>
      g (float[2] x) => (float[2] y) {
        n = Neg(x)  a, b = Split<num_outputs = 2>(n)  c = Concat<axis = 0>(b, a)  y = Abs(c) }""")
    model.graph.node[1].name = "/halves"
    onnx.save(model, "m.onnx")
    np.save("x.npy", X)
    for names, kept in [([], []), (["n", "/halves"], [[-1, 2], [-1], [2]]), (["b"], [[2]])]:
        flags = [f"--keep={name}" for name in names]
        assert not run.main(["m.onnx", "--inputs=x.npy", "-oy.npz", "--backend", backend, *flags])
        assert [y.tolist() for y in np.load("y.npz").values()] == [[2, 1], *kept]
    with pytest.raises(MsOptError, match=r'm.onnx: cannot keep "z": no tensor or node'):
        compile_model("m.onnx", backend, keep=["z"])


def test_keep_in_text(parse):
    outputs = compile_model(parse(TEXT), "numpy", keep=["flip", "%same"])(X)
    assert [y.tolist() for y in outputs] == [[1, 2], [-1, 2], [1, -2]]
    with pytest.raises(MsOptError, match='cannot keep "other"'):
        parse(TEXT, keep=["other"])


@pytest.mark.parametrize("pattern", ["mindir/decoder_stack/*.mindir", "lite/*/*.ms"])
def test_keep_in_mindspore_files(pattern):
    path = min(MODELS.glob(pattern))
    last = next(op for op in load_module(path).walk() if op.name == "func.return").operands[0].owner
    *_, end = load_module(path, keep=[last.location.desc.data]).walk()
    assert end.operands[1] is end.operands[0]
