import gc
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from xdsl.universe import XDSL_UNIVERSE
from xdsl.xdsl_opt_main import xDSLOptMain

from ms_opt.dialects import ms
from ms_opt.tools import compile, launch, opt, run
from ms_opt.tools.plugin import UNIVERSE
from ms_opt.transforms import standard_pipeline
from ms_opt.transforms.decompose import DecomposePass
from tests.support.paths import MODELS

STACK = MODELS / "mindir/decoder_stack"
T5 = MODELS / "onnx/tiny-t5-decoder"
TOOLS = {"ms-opt": opt.main, "ms-run": run.main, "ms-compile": compile.main}

TEXT = """func.func @f(%a: tensor<?xf32>, %b: tensor<2xbf16>) -> (tensor<?xf32>, tensor<2xbf16>) {
  %wide = ms.cast %b <to = f32>
  %y = ms.sub %a, %a
  %z = ms.neg %b
  func.return %y, %z : tensor<?xf32>, tensor<2xbf16>
}"""


@pytest.fixture
def tool(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder that holds a.mlir, and gives its standard streams."""
    monkeypatch.chdir(tmp_path)
    Path("a.mlir").write_text(TEXT)

    def tool(line, *paths, fails=False):
        name, *arguments = line.split()
        try:
            status = TOOLS[name]([*arguments, *map(str, paths)])
        except SystemExit as exit:
            status = exit.code
        streams = capsys.readouterr()
        assert bool(status) == fails, streams.err
        return streams

    return tool


def assert_recorded_outputs(path, case):
    with np.load(path) as got, np.load(case / "expected.npz") as want:
        assert sorted(got) == sorted(want)
        for name in want:
            np.testing.assert_allclose(got[name], want[name], atol=2e-4 * np.abs(want[name]).max())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ms-opt nope.mlir", "cannot read nope.mlir: No such file"),
        ("ms-opt nope.onnx", "nope.onnx: .*No such file"),
        ("ms-opt good.npz", "cannot tell the format of good.npz"),
        ("ms-opt bad.mlir -o a.mlir", "bad.mlir:2:.*ms.nope"),
        ("ms-opt bad.mlir --verify-diagnostics", "bad.mlir:2:.*ms.nope"),
        ("ms-opt a.mlir --pass decoder-fuson", "did you mean 'decoder-fusion'"),
        ("ms-opt a.mlir --pass zzzz", "no pass 'zzzz'; ms-opt --help lists them"),
        ("ms-opt a.mlir --pass ms-decompose{kep=1}", "options of the pass ms-decompose: .*kep"),
        ("ms-opt a.mlir --pass ms-decompose{", "cannot read the passes 'ms-decompose{'"),
        ("ms-opt a.mlir -t mlir{", "cannot read --target"),
        ("ms-opt a.mlir -o no/b.mlir", "cannot write no/b.mlir: No such file"),
        ("ms-opt a.mlir -o folder", "cannot write folder: it is a folder"),
        ("ms-opt a.mlir -t riscv-asm", "a.mlir: cannot print as riscv-asm"),
        ("ms-opt a.mlir -p mlir-opt{executable=nope}", "the pass mlir-opt failed: nope is not"),
        ("ms-run a.mlir --inputs good.npz -o a.mlir", "cannot write a.mlir: .*NAME.npz"),
        ("ms-opt a.mlir -o b.mindir", "cannot write b.mindir: the output is text"),
        ("ms-opt a.mlir --input-shape c=2", 'a.mlir: .*"c"'),
        ("ms-opt a.mlir --input-shape a=2x2", 'a.mlir: .*"a"'),
        ("ms-opt a.mlir --input-shape a=2,2", "expected NAME=1x3x224x224, got 'a=2,2'"),
        ("ms-opt a.mlir --input-shape a=2 --input-shape a=3", "'a' is given twice"),
        ("ms-opt -f onnx", "must be a file, not standard input"),
        ("ms-run a.mlir", 'a.mlir: input "a" has the dynamic shape .*--input-shape a=N'),
        ("ms-run a.mlir --inputs nope.npz", "cannot read nope.npz: No such file"),
        ("ms-run a.mlir --inputs bad.mlir", "bad.mlir is not an .npz file"),
        ("ms-run a.mlir --inputs pickle.npz", "pickle.npz is not an .npz file of numbers"),
        ("ms-run a.mlir --inputs name.npz", 'name.npz: .*no array for the input "b".*array "c"'),
        ("ms-run a.mlir --inputs shape.npz", r'shape.npz: input "b": the shape must be \[2\]'),
        ("ms-run a.mlir --inputs good.npz --threads 0", "threads must be a positive integer"),
        ("ms-run a.mlir --backend numpy --inputs good.npz -o no/o.npz", "cannot write no/o.npz"),
        ("ms-compile a.mlir -o new/out", "a.mlir: C needs a range .* --dim a_0=LEAST:MOST"),
        ("ms-compile a.mlir --dim n=1:2 -o new/out", 'no size "n"; its sizes are a_0'),
        ("ms-compile a.mlir --dim a_0=2:1 -o new/out", 'the size "a_0" cannot range from 2 to 1'),
        ("ms-run a.mlir --dim n=1", 'a.mlir: the model has no size "n"; its sizes are a_0'),
        ("ms-compile a.mlir --input-shape a=2 -o bad.mlir", "cannot write bad.mlir: Not a dir"),
    ],
)
def test_a_mistake_is_one_message_and_changes_no_file(tool, line, message):
    Path("bad.mlir").write_text("\nms.nope")
    Path("folder").mkdir()
    np.savez("good.npz", a=np.ones(3), b=np.ones(2))
    np.savez("name.npz", a=np.ones(3), c=np.ones(2))
    np.savez("shape.npz", a=np.ones(3), b=np.ones(3))
    np.savez("pickle.npz", a=np.array([{}]))
    before = sorted(Path().rglob("*"))
    out, err = tool(line, fails=True)
    assert re.fullmatch(f"(usage: .*\n)?{line.split()[0]}: error: .*{message}.*\n", err)
    assert (out, sorted(Path().rglob("*")), Path("a.mlir").read_text()) == ("", before, TEXT)


def test_passes_run_in_the_order_given(tool):
    out, _ = tool("ms-opt a.mlir --time-passes --pass cse -O -p dce,cse --pass ms-decompose")
    standard = [step.name for step in standard_pipeline()]
    assert re.findall(r"Pass (\S+) took", out) == ["cse", *standard, "dce", "cse", "ms-decompose"]


def test_a_pass_that_breaks_the_module_is_named(tool, monkeypatch):
    def use_before_definition(self, ctx, module):
        first, _, negation, _ = ms.entry_function(module).body.ops
        first.operands = [negation.result]

    monkeypatch.setattr(DecomposePass, "apply", use_before_definition)
    _, err = tool("ms-opt a.mlir --pass ms-decompose", fails=True)
    assert "after the pass ms-decompose: ms.cast at a.mlir:2:3: operand 0 is used before" in err


def test_explain_prints_each_line_once(tool, monkeypatch):
    assert tool("ms-opt a.mlir -O --explain").err.startswith("nothing to explain")
    monkeypatch.setattr(DecomposePass, "explain", lambda self, module: iter(["one", "two", "one"]))
    assert tool("ms-opt a.mlir -p ms-decompose,cse,ms-decompose --explain").err == "one\ntwo\n"


def test_keeps_every_flag_of_xdsl_opt(tool, capsys):
    with pytest.raises(SystemExit):
        xDSLOptMain(args=["--help"])
    flags = set(re.findall(r"\[(--?[\w-]+)", capsys.readouterr().out))
    assert "--split-input-file" in flags
    assert flags <= set(re.findall(r"--?[\w-]+", tool("ms-opt --help").out))


@pytest.mark.parametrize("case", [STACK, T5], ids=lambda case: case.name)
def test_pipes_saves_in_place_and_runs_elsewhere(tool, monkeypatch, case):
    Path("piped.mlir").write_text(tool("ms-opt", next(case.glob("model.*"))).out)
    Path("one").mkdir()
    with open("piped.mlir") as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        tool("ms-opt -o one/m.mlir")
    tool("ms-opt -O one/m.mlir -o one/m.mlir")
    assert "ms.decoder_layer" in Path("one/m.mlir").read_text()
    Path("one").rename("two")
    tool("ms-run two/m.mlir --backend numpy --output out.npz --inputs", case / "inputs.npz")
    assert_recorded_outputs("out.npz", case)


def test_run_matches_by_name_or_position_and_saves_bf16_as_f32(tool):
    np.savez("in.npz", input1=np.array([1.5, -2], np.float32), a=np.ones(3))
    assert tool("ms-run a.mlir --backend numpy -O0 --inputs in.npz --output out").out == ""
    with np.load("out") as outputs:
        np.testing.assert_array_equal(outputs["output0"], np.zeros(3, np.float32), strict=True)
        np.testing.assert_array_equal(outputs["output1"], np.float32([-1.5, 2]), strict=True)


def test_run_prints_a_summary(tool):
    np.savez("in.npz", a=[1, 2, 3, 4, np.inf], b=[1.5, -2])
    assert tool("ms-run a.mlir --backend numpy -O0 --inputs in.npz").out == (
        "output0: float32[5], min 0, mean 0, max 0, 1 not finite\n"
        "output1: bfloat16[2], values [-1.5, 2.0]\n"
    )


def test_run_makes_up_the_same_valid_inputs_each_time(tool):
    first, second = (tool("ms-run --backend numpy", T5 / "model.onnx").out for _ in range(2))
    assert first == second
    assert re.fullmatch(r"(output\d+: float32\[.*\], min \S+ mean \S+ max \S+\n)+", first)


def test_compiles_to_numpy(tool):
    tool("ms-compile --backend numpy -o new/out", STACK / "model.mindir")
    assert sorted(os.listdir("new/out")) == ["model.py", "model.py.safetensors"]
    with np.load(STACK / "inputs.npz") as inputs:
        (output,) = runpy.run_path("new/out/model.py")["run"](*inputs.values())
    np.savez("out.npz", output0=output)
    assert_recorded_outputs("out.npz", STACK)


def test_compiles_to_c(tool):
    tool("ms-compile -o out", STACK / "model.mindir")
    assert {"model.c", "model.h", "model.weights", "main.c"} <= set(os.listdir("out"))


def test_a_closed_pipe_is_quiet(tool):
    reader, writer = os.pipe()
    os.close(reader)
    command = [Path(sys.executable).with_name("ms-opt"), "a.mlir"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("kind", ["all_dialects", "all_passes", "all_frontends"])
def test_the_plugin_takes_none_of_xdsls_names(kind):
    ours = getattr(UNIVERSE, kind)
    assert not ours.keys() & getattr(XDSL_UNIVERSE, kind).keys()
    assert [factory().name for factory in ours.values()] == list(ours) != []


def test_stock_xdsl_opt_imports_and_fuses(capsys):
    xDSLOptMain(args=["-p", "decoder-fusion", str(STACK / "model.mindir")]).run()
    assert capsys.readouterr().out.count("ms.decoder_layer") == 3


def test_text_is_handled_without_loading_the_importers_libraries(tool):
    script = "import sys, ms_opt.tools.opt as opt; opt.main(['a.mlir']); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "ms_opt.dialects.ms" in modules
    assert not {"onnx", "google.protobuf"} & set(modules)


@pytest.mark.parametrize("name", TOOLS)
def test_every_tool_tells_its_version(tool, name):
    assert re.fullmatch(r"ms-opt \d\S*, on xDSL \d\S*\n", tool(f"{name} --version").out)


def test_an_interrupt_while_loading_is_quiet(monkeypatch, request):
    def interrupt(*_):
        raise KeyboardInterrupt

    request.addfinalizer(gc.enable)
    monkeypatch.setattr(launch, "import_module", interrupt)
    assert launch.ms_opt() == 130
