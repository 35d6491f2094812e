"""One generated folder builds without a warning, and runs correctly, on other CPUs than this."""

import sys
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16

from ms_opt.dialects import ms
from ms_opt.lowering.c import write_c
from ms_opt.lowering.c.library import program_header
from ms_opt.lowering.c.scalars import EXPRESSIONS
from tests.support.c_targets import (
    CROSS,
    STRICT,
    cross_compiler,
    native_layers,
    need,
    need_x86,
    run,
    run_example,
)

FLAGS = {"avx512": ["-march=skylake-avx512"], "avx2": ["-march=haswell"], "plain": []}


def compiler(name, layer):
    if layer in CROSS:
        return [*cross_compiler(layer, name), *STRICT]
    need_x86()
    need(name)
    return [name, *FLAGS[layer], *STRICT]


@pytest.fixture(scope="module")
def model(shared_graph):
    """The main kernels, and the scalar arithmetic on which instruction sets disagree."""
    g = shared_graph
    image, filters = g.normal(1, 5, 7, 3), g.weight(19, 3, 3, 3, scale=0.2)
    image = g(ms.Conv2dOp(image, filters, format="nhwc", pads=(1, 1, 1, 1), activation="relu"))
    x = g.reshape(g(ms.MaxPool2dOp(image, (2, 2), format="nhwc")), (1, 2, 12, 19))
    x = g(ms.GeluOp(g(ms.LinearOp(x, g.weight(19, 37, scale=0.1), g.weight(37)))))
    x = g(ms.LayerNormOp(g(ms.AttentionOp(x, x, x, scale=0.2)), epsilon=1e-5))
    g.case(ms.SoftmaxOp(g.case(x), 3))

    a, b = g.normal(33), g.normal(33)
    g.case(ms.AddOp(g(ms.MulOp(a, b)), a), exact=True)
    edges = g.input(np.float32([np.nan, np.inf, -np.inf, -1.5, 200.7, -200.7, 2**31, 2**63, 1e-7]))
    for dtype in ("i1", "u1", "i4", "u4", "i8", "u8"):
        g.case(ms.CastOp(edges, np.dtype(dtype)), exact=True)
    for dtype in (np.dtype(np.float16), np.dtype(bfloat16)):
        narrow = g.case(g.cast(edges, dtype), exact=True)
        g.case(g.cast(g(ms.AddOp(g(ms.MulOp(narrow, narrow)), narrow)), np.dtype("f4")), exact=True)
    for dtype in ("i1", "i8"):
        values = np.array([np.iinfo(dtype).min, -7, -1, 0, 3, 70], dtype)
        column, row = g.input(values[:, None]), g.input(values)
        for op in (ms.DivOp, ms.FloorModOp, ms.ShiftRightOp, ms.LessOp):
            g.case(op(column, row))
    return g


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    source = tmp_path_factory.mktemp("portable") / "model.mlir"
    source.write_text(str(model.module()), encoding="utf-8")
    run(Path(sys.executable).with_name("ms-compile"), source, "-o", source.with_name("out"))
    return source.with_name("out")


def check_under(emulator, program, model, folder):
    """Gives the layer that the program chose."""
    need((emulator := emulator.split())[0])
    weights = folder / "model.weights"
    used, found = run_example(program, emulator, weights, model.arrays, model.module())
    model.compare(found, model.expected())
    return used


@pytest.mark.parametrize("name", ["gcc", pytest.param("clang", marks=pytest.mark.slow)])
def test_one_x86_binary_picks_the_layer_of_each_cpu(model, folder, tmp_path, name):
    """It also holds AVX-512 code, which no other test is sure to make, but qemu cannot run."""
    program = tmp_path / "a.out"
    run(*compiler(name, "plain"), "-O2", "-pthread", *folder.glob("*.c"), "-lm", "-o", program)
    cpus = {"Nehalem": "plain", "SandyBridge": "plain", "Haswell": "avx2", "EPYC": "avx2"}
    cpus |= {f"Haswell,-{feature}": "plain" for feature in ("avx2", "fma", "f16c", "xsave")}
    found = {cpu: check_under(f"qemu-x86_64 -cpu {cpu}", program, model, folder) for cpu in cpus}
    assert found == cpus
    assert check_under("env", program, model, folder) == native_layers()[0]


@pytest.mark.parametrize(
    ("name", "layer", "flags", "emulator"),
    [
        ("clang", "neon", [], "qemu-aarch64"),
        ("clang", "neon32", ["-mfpu=neon-vfpv4"], "qemu-arm -cpu cortex-a7"),
    ],
)
def test_the_folder_runs_on_arm(model, folder, tmp_path, name, layer, flags, emulator):
    """The kernels' own tests run gcc's code for these."""
    command, program = [*compiler(name, layer), *flags], tmp_path / "a.out"
    run(*command, "-O2", "-pthread", "-static", *folder.glob("*.c"), "-lm", "-o", program)
    assert check_under(emulator, program, model, folder) == "neon"


def test_a_long_model_runs_on_the_small_threads_of_musl(g, tmp_path):
    """A thread there has 128 KiB of stack. It must not matter how many kernels or ops there are."""
    need("musl-gcc")
    # Every step counts in the result, and is exact.
    x, one = g.input(np.arange(16, dtype="f4").reshape(2, 8)), g.input(np.ones(8, "f4"))
    rotation = g.constant(np.roll(np.eye(8, dtype="f4"), 1, 0))
    for _ in range(701):
        x = g(ms.SubOp(g(ms.MatMulOp(x, rotation)), one))
    for _ in range(400):
        x = g(ms.AddOp(x, one))
    g.case(x, exact=True)
    write_c(g.module(), tmp_path)
    main = (tmp_path / "main.c").read_text().replace("weights, 0)", "weights, 3)")
    assert "weights, 3)" in main
    (tmp_path / "main.c").write_text(main)
    flags = ["-DMS_PLAIN", "-O1", "-pthread", "-static"]
    run("musl-gcc", *STRICT, *flags, "main.c", "model.c", "-lm", cwd=tmp_path)
    check_under("env", tmp_path / "a.out", g, tmp_path)


@pytest.mark.parametrize("layer", [*FLAGS, *CROSS])
@pytest.mark.parametrize("name", ["gcc", "clang"])
def test_the_folder_has_no_warnings(folder, name, layer):
    command, sources = compiler(name, layer), list(folder.glob("*.c"))
    run(*command, "-std=gnu17", "-pthread", "-fsyntax-only", *sources)
    run(*command, "-std=c11", "-DMS_NO_THREADS", "-fsyntax-only", *sources)


@pytest.mark.parametrize("name", ["gcc", "clang"])
def test_a_choice_of_results_is_vectorised_without_masks(tmp_path, name):
    """GCC would move the product into a branch, if it believed that it could trap."""
    leaky = EXPRESSIONS["leaky_relu"].format("x[i]", alpha="0.1f")
    loop = f"void f(float *restrict y, const float *x) {{ MS_EACH(i) y[i] = {leaky}; }}"
    (source := tmp_path / "loop.c").write_text(program_header() + loop)
    run(*compiler(name, "avx2"), "-O2", "-S", source, "-o", assembly := tmp_path / "loop.s")
    assert "vmulps" in assembly.read_text()


@pytest.mark.parametrize("name", ["gcc", "clang"])
def test_the_header_declares_c_functions_in_cpp(folder, tmp_path, name):
    need(name, "g++")
    # Declaring a function again with another linkage is an error.
    source = tmp_path / "user.cpp"
    source.write_text('#include "model.h"\nextern "C" void model_destroy(model_context *);\n')
    run(name, *STRICT, "-std=c++11", "-pedantic", "-fsyntax-only", f"-I{folder}", source)
