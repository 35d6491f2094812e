"""`--profile`, `--benchmark`, `--weights` and `--prefix`."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from safetensors.numpy import save_file

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.lowering.kernels import cost, lower
from ms_opt.runtime import compile_model, load_module
from ms_opt.tools import compile, run
from tests.support.data_sizes import parsed
from tests.support.paths import MODELS

MODEL = """
builtin.module attributes {ms.weights = [#ms.weights<"w.safetensors">]} {
  func.func @main(%ids: tensor<3xi64>) -> tensor<3x32xf32> {
    %table = ms.constant weight("table") : tensor<50x20xf32>
    %w = ms.constant weight("head.weight") : tensor<20x32xf32>
    %x = ms.gather %table, %ids loc("embed")
    %y = ms.matmul %x, %w loc("head")
    func.return %y : tensor<3x32xf32>
  }
}
"""


@pytest.fixture(autouse=True)
def _model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    shapes = {"table": (50, 20), "head.weight": (20, 32)}
    save_file({k: rng.standard_normal(v, np.float32) for k, v in shapes.items()}, "w.safetensors")
    Path("m.mlir").write_text(MODEL)
    np.savez("in.npz", input0=np.array([4, 0, 49]))


def tables(text):
    """The rows of the kernels and of the totals, from the column of calls on."""
    parts = text[text.index("GFLOP/s") :].split("\n\n")
    return [[re.split(r"\s{2,}", row.strip())[4:] for row in p.splitlines()[1:]] for p in parts]


def test_the_cost_of_kernels():
    lower(module := load_module("m.mlir"))
    ops = {op.name: op for op in module.walk()}
    gather, matmul = ops["kernel.gather"], ops["kernel.matmul"]
    assert (cost.flops(gather), cost.bytes_read(gather)) == (0, 3 * 8 + 3 * 20 * 4)
    assert (cost.flops(matmul), cost.bytes_read(matmul)) == (2 * 3 * 20 * 32, 4 * (60 + 640))


def test_profile(capsys):
    assert run.main(["m.mlir", "--profile", "--runs", "3", "--threads", "3"]) == 0
    text = capsys.readouterr().out
    assert "runs 3, backend c, threads 3, vectors " in text
    kernels, totals = tables(text)
    assert kernels == [
        ["1", "gather", "embed", "50x20 -> 3x20", "table"],
        ["1", "matmul", "head", "3x20, 20x32 -> 3x32", "head.weight"],
    ]
    assert sorted(totals) == [["1", "gather"], ["1", "matmul"], ["2", "total"]]


@pytest.mark.parametrize("case", ["control_if", "control_while"])
def test_profile_counts_the_calls_under_control_flow(capsys, case):
    folder = MODELS / "mindir" / case
    line = [f"{folder}/model.mindir", "--inputs", f"{folder}/inputs.npz", "--profile", "--runs=1"]
    assert run.main(line) == 0
    calls = {int(row[0]) for row in tables(capsys.readouterr().out)[0]}
    assert calls == {0, 1} if case == "control_if" else max(calls) > 1


def test_profile_gives_no_rate_for_a_size_from_data(capsys):
    graph = """(float[9] x) => (float[9] y, float[?] z) {
        y = Exp(x)  keep = Less(x, y)  kept = Compress(x, keep)  z = Sin(kept) }"""
    onnx.save(parsed(graph), "masked.onnx")
    assert run.main(["masked.onnx", "--profile", "--runs=1"]) == 0
    rows = [row.split() for row in capsys.readouterr().out.splitlines() if "%" in row]
    before, after = (next(row for row in rows if name in row) for name in ("cumsum", "z"))
    assert (before[3] == "-", after[3], rows[-1][3]) == (False, "-", "-")


@pytest.mark.parametrize("backend", ["c", "numpy"])
def test_benchmark(capsys, backend):
    assert run.main(["m.mlir", "--benchmark", "--runs", "4", "--backend", backend]) == 0
    _, attribute, latency = capsys.readouterr().out.splitlines()
    assert attribute.startswith(f"runs 4, backend {backend}")
    assert re.findall(r"(\w+) \d+\.\d+", latency) == ["min", "p50", "p90", "p99", "max"]


@pytest.mark.parametrize(("tool", "target"), [(run, "out.npz"), (compile, "out")])
def test_the_error_of_narrow_weights(capsys, tool, target):
    ids = np.load("in.npz")["input0"]
    (narrow,), (wide,) = (compile_model("m.mlir", weights=each)(ids) for each in ("bf16", "f32"))
    error = np.abs(narrow - wide).max()
    assert 0 < error < np.abs(wide).max() / 100
    assert tool.main(["m.mlir", "--weights", "bf16", "--inputs", "in.npz", "-o", target]) == 0
    found = re.fullmatch(r"output0: .* at most (\S+), (\S+)% .*\n", capsys.readouterr().err)
    expected = error, 100 * error / np.abs(wide).max()
    assert tuple(map(float, found.groups())) == pytest.approx(expected, rel=0.01)


def test_narrow_weights_and_a_prefix_without_a_compiler(capsys, monkeypatch):
    monkeypatch.setenv("CC", "no-such-cc")
    assert compile.main(["m.mlir", "-o", "wide"]) == 0
    assert compile.main(["m.mlir", "--weights", "bf16", "--prefix", "net", "-o", "narrow"]) == 0
    assert "was not measured: no C compiler" in capsys.readouterr().err
    wide, narrow = (Path(name, "model.weights").stat().st_size for name in ("wide", "narrow"))
    assert wide - narrow >= 20 * 32 * 2
    assert "net_status net_run(" in Path("narrow/model.h").read_text()


@pytest.mark.parametrize(
    ("tool", "line", "message"),
    [
        (run, "--backend numpy --weights bf16", "need the C back end"),
        (run, "--backend numpy --profile", "needs --backend c"),
        (run, "--runs 3", "needs --benchmark"),
        (run, "--benchmark --runs 0", "positive"),
        (compile, "--backend numpy --weights bf16", "need the C back end"),
        (compile, "--backend numpy --prefix net", "needs --backend c"),
        (compile, "--prefix a-b", "C identifier"),
        (compile, "--inputs in.npz", "serves only"),
    ],
)
def test_refusals(capsys, tool, line, message):
    with pytest.raises(SystemExit, match=r"[12]"):
        raise SystemExit(tool.main(["m.mlir", "-o", "out", *line.split()]))
    assert message in capsys.readouterr().err
    assert not Path("out").exists()


def test_unknown_weights():
    with pytest.raises(MsOptError, match="int8 or int4, not 'int3'"):
        compile_model("m.mlir", weights="int3")
