"""Installs `examples/plugin`, and uses it as its author would."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest

from tests.support.c_targets import CC
from tests.support.paths import ROOT

PLUGIN = ROOT / "examples/plugin"
X = np.linspace(-2, 2, 70, dtype=np.float32)

# One Snake is decomposed, and one is a node of its own.
GRAPH = """<ir_version: 10, opset_import: ["": 20, "com.example": 1]>
g (float[70] x) => (float[70] y) <float alpha = {4}, float two = {2}> {
  phase = Mul(alpha, x)  wave = Sin(phase)  power = Pow(wave, two)  bump = Div(power, alpha)
  first = Add(x, bump)  y = com.example.Snake<alpha = -0.5>(first) }"""


def snake(x, alpha):
    return x + np.sin(alpha * x) ** 2 / alpha


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    source = shutil.copytree(PLUGIN, tmp_path_factory.mktemp("source") / "plugin")
    options = "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target"
    site = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "pip", "install", *options, site, source], check=True)
    return site


@pytest.fixture
def shell(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(shutil.copytree(site, tmp_path / "site")))
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}")
    onnx.save(onnx.parser.parse_model(GRAPH), "m.onnx")
    np.save("x.npy", X)

    def shell(line):
        done = subprocess.run(line, shell=True, capture_output=True, text=True)
        assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
        return done.stdout

    return shell


def test_its_lit_suite(shell, tmp_path):
    shutil.copytree(PLUGIN / "tests", tmp_path / "tests")
    assert re.search(r"Passed: 2\b", shell("lit --verbose tests"))


def test_from_onnx_to_c(shell, tmp_path):
    shell("ms-opt --pass snake-fusion -O --check-each m.onnx -o fused.mlir")
    assert (
        re.findall(r"= ([a-z]+\.\w+)", (tmp_path / "fused.mlir").read_text()) == ["audio.snake"] * 2
    )
    expected = snake(snake(X, 4), -0.5)
    for model in ("fused.mlir", "fused.mlir --backend numpy", "m.onnx --pass snake-fusion"):
        shell(f"ms-run {model} --inputs x.npy -o y.npy")
        np.testing.assert_allclose(np.load("y.npy"), expected, atol=1e-5)

    shell("ms-compile m.onnx --pass snake-fusion -o out")
    assert "sinf((4.0f) * " in (tmp_path / "out/model.c").read_text()
    X.tofile("out/x.bin")
    shell(
        f"cd out && {' '.join(CC)} -DMS_PLAIN -pthread *.c -lm && ./a.out model.weights x.bin y.bin"
    )
    np.testing.assert_allclose(np.fromfile("out/y.bin", np.float32), expected, atol=1e-5)


def test_an_edit_to_it_is_not_hidden_by_the_cache(shell, tmp_path):
    shell("ms-opt m.onnx -o m.mlir")
    for model in ("m.onnx", "m.mlir"):
        shell(f"ms-run {model} --inputs x.npy")
    dialect = tmp_path / "site/snake/dialect.py"
    dialect.write_text(
        re.sub(
            r'C_EXPRESSION: ClassVar = ".*"', 'C_EXPRESSION: ClassVar = "7"', dialect.read_text()
        )
    )
    for model in ("m.onnx", "m.mlir"):
        assert "min 7, mean 7, max 7" in shell(f"ms-run {model} --inputs x.npy")


def test_the_tutorial_quotes_it():
    sources = [
        path.read_text() for path in PLUGIN.rglob("*") if path.suffix in (".py", ".toml", ".mlir")
    ]
    quotes = re.findall(
        r"^```text\n(.*?)^```", (ROOT / "docs/extending.md").read_text(), re.M | re.S
    )
    assert [x for x in quotes if not any(x in source for source in sources)] == quotes[-1:]


def test_xdsl_opt_starts_without_importing_the_compiler(tmp_path):
    (path := tmp_path / "a.mlir").write_text("%0 = arith.constant 1 : i32")
    program = """if True:
        import sys
        from xdsl.xdsl_opt_main import xDSLOptMain
        xDSLOptMain(args=sys.argv[1:]).run()
        assert "ms_opt.tools.plugin" in sys.modules
        assert not {"numpy", "ms_opt.dialects.ms"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", program, path], check=True)
