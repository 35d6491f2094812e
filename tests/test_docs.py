"""Runs the examples of the README and the manual, and follows their links.

The blocks of a page run in order, in a folder that looks like a clone. The language says how:

    sh       runs, except the lines that set up, test or measure the project itself,
             and a block that starts with `pip install`, which needs the network
    console  runs each `$ command`, whose output must match; `...` stands for anything
    python   runs, in one namespace for the page
    mlir     verifies, and passes its own RUN line if it has one
    c        compiles against the header in out/
    text     is not code
"""

import os
import re
import subprocess
import sys
import types
from pathlib import Path

import pytest

from ms_opt.dialects.diagnostics import verify_module
from tests.support.c_targets import CC, STRICT, need
from tests.support.graphs import parse
from tests.support.paths import ROOT

GENERATED = {"api.md", "ms-ops.md", "nnrt-ops.md", "supported-ops.md"}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n", re.MULTILINE | re.DOTALL)
OF_THE_PROJECT = re.compile(r"^(make |source |python (-m )?benchmarks).*\n", re.MULTILINE)
QUICK_CC = 'cc() { command cc "$@" -O1 -DMS_NO_AVX512; }\n'
"""The full build takes three times as long, and test_portability.py has it."""


def shell(script):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-eo", "pipefail", "-c", QUICK_CC + script]
    done = subprocess.run(command, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, f"{script}\n{done.stderr}"
    return done.stdout


def run_sh(text, _):
    for target in re.findall(r"^make (\S+)", text, re.MULTILINE):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text()
    if text.startswith("pip install"):
        return
    if needs := re.match(r"# Needs: (.*)", text):
        need(*needs[1].split())
    shell(OF_THE_PROJECT.sub("", text))


def run_console(text, _):
    for command, expected in re.findall(r"\$ (.*)\n((?:[^$].*\n)*)", text):
        pattern = ".*?".join(re.escape(part.strip()) for part in expected.split("..."))
        assert re.fullmatch(pattern, shell(command).strip(), re.DOTALL), command


def run_python(text, namespace):
    exec(text, namespace)


def run_mlir(text, _):
    verify_module(parse(text))
    if run := re.match(r"// RUN: (.*)", text):
        Path("example.mlir").write_text(text)
        shell(run[1].replace("%s", "example.mlir"))


def run_c(text, _):
    Path("example.c").write_text(text)
    subprocess.run([*CC, *STRICT, "-Iout", "-c", "example.c"], check=True)


RUNNERS = {"sh": run_sh, "console": run_console, "python": run_python, "mlir": run_mlir, "c": run_c}


@pytest.mark.parametrize(
    "page", [p for p in PAGES if p.name not in GENERATED], ids=lambda p: p.name
)
def test_examples(page, tmp_path, monkeypatch):
    for folder in ("examples", "tests"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "page", module := types.ModuleType("page"))
    text = page.read_text(encoding="utf-8")
    assert "\n\n    " not in BLOCK.sub("", text), "an indented block would not be run"
    for language, code in BLOCK.findall(text):
        if language != "text":
            RUNNERS[language](code, vars(module))


def anchors(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
