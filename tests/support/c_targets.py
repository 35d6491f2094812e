"""How to build and run C for each vector layer on this machine: natively, or else emulated."""

import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from ms_opt.dialects import ms
from ms_opt.lowering.c import write_c
from ms_opt.lowering.c.library import _joined, whole_library
from ms_opt.support.cache import cached
from tests.support.paths import TESTS

LAYERS = ["avx512", "avx2", "neon", "neon32", "plain"]
STRICT = ["-Wall", "-Wextra", "-Werror"]
CC = shlex.split(os.environ.get("CC", "cc"))
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
NATIVE = "-march=native" if IS_X86 else "-mcpu=native"
CROSS = {"neon": "aarch64-linux-gnu", "neon32": "arm-linux-gnueabihf"}
"""The targets of the cross compilers. Both layers call themselves "neon"."""

_AVX512 = [f"__AVX512{part}__" for part in ("F", "BW", "DQ", "VL")]
_MACROS = {
    "avx512": _AVX512,
    "avx2": ["__AVX2__", "__FMA__", "__F16C__"],
    "neon": ["__aarch64__"],
    "neon32": ["__arm__", "__ARM_NEON"],
    "plain": [],
}


def run(*command, cwd=None):
    """The output of a command that must succeed."""
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, f"{command}: status {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


def _missing(what):
    (pytest.fail if os.environ.get("MS_OPT_REQUIRE_TOOLS") else pytest.skip)(f"needs {what}")


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            _missing(program)


def need_x86():
    if not IS_X86:
        pytest.skip("needs an x86-64 machine")


@cache
def _has_header(header, *compiler):
    command = [*compiler, "-E", "-include", header, "-x", "c", os.devnull]
    return subprocess.run(command, capture_output=True).returncode == 0


def cross_compiler(layer, name="gcc"):
    """The command that builds for one of the layers of `CROSS`."""
    need(gcc := f"{CROSS[layer]}-gcc", name)
    if not _has_header("pthread.h", gcc):
        _missing(f"the C library for {CROSS[layer]}")
    command = [gcc] if name == "gcc" else [name, f"--target={CROSS[layer]}"]
    return [*command, *(["-march=armv7-a", "-mfpu=neon"] if layer == "neon32" else [])]


def name_of(layer):
    return layer.removesuffix("32")


def need_sanitizers():
    need("clang")
    if not _has_header("sanitizer/asan_interface.h", "clang"):
        _missing("clang's sanitizers (libclang-rt-dev)")


@cache
def native_layers():
    """Those that this CPU has, the best first."""
    macros = run(*CC, NATIVE, "-dM", "-E", "-x", "c", os.devnull).split()
    return [layer for layer in LAYERS if all(macro in macros for macro in _MACROS[layer])]


@dataclass(frozen=True)
class Target:
    compiler: list[str]
    """The program and its flags."""
    emulator: tuple[str, ...] = ()
    """What runs its programs, unless this machine does."""


def target(layer):
    """Skips the test if the layer cannot be run here."""
    if layer == native_layers()[0]:
        return Target([*CC, *STRICT])
    if layer == "plain":
        return Target([*CC, *STRICT, "-DMS_PLAIN", "-O1"])
    if layer in native_layers():
        return Target([*CC, *STRICT, "-DMS_NO_AVX512"])
    if layer in CROSS:
        need(emulator := f"qemu-{CROSS[layer].partition('-')[0]}")
        return Target([*cross_compiler(layer), *STRICT, "-static"], (emulator,))
    if "avx2" not in native_layers():
        pytest.skip("needs a CPU with AVX2 and FMA")
    if not _has_header("simde/simde-features.h", *CC):
        _missing("a CPU with AVX-512, or SIMDe (libsimde-dev)")
    simde = [f"-isystem{TESTS / 'support' / 'simde'}", *(f"-D{x}" for x in _AVX512)]
    return Target([*CC, *STRICT, NATIVE, *simde, "-Wno-psabi", "-O1"])


def run_example(program, emulator, weights, arrays, module):
    """Runs the `main.c` of a folder on `arrays`. Gives its vector layer and its results."""
    results = ms.entry_function(module).get_return_op().operands
    with tempfile.TemporaryDirectory() as folder:
        inputs = [Path(folder, f"in{i}") for i in range(len(arrays))]
        outputs = [Path(folder, f"out{i}") for i in range(len(results))]
        for path, array in zip(inputs, arrays, strict=True):
            path.write_bytes(array.tobytes())
        layer = run(*emulator, program, weights, *inputs, *outputs).split()[1]
        return layer, [
            np.fromfile(path, ms.dtype_of(x)).reshape(ms.shape_of(x))
            for path, x in zip(outputs, results, strict=True)
        ]


class EmulatedBackend:
    """Runs the folder of `write_c` in an emulator. All the folders share one built library."""

    def __init__(self, layer, scratch, flags=()):
        self.vector_layer, self._target, self._scratch = name_of(layer), target(layer), scratch
        self._compiler = [*self._target.compiler, *flags, "-O2", "-pthread"]

        source = whole_library()

        def build(path):
            path.with_suffix(".c").write_text(source, encoding="utf-8")
            run(*self._compiler, "-c", path.with_suffix(".c"), "-o", path)

        self._library = cached([*self._compiler, source], ".o", build)

    def load(self, module):
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        write_c(module, folder)
        source = (folder / "model.c").read_text(encoding="utf-8")
        header = _joined(["kernels.h", "scalar.h"]) + "const ms_layer *ms_this_layer(void);\n"
        _, model = source.split("/* ---- The model ---- */")
        (folder / "model.c").write_text(header + model, encoding="utf-8")
        run(*self._compiler, "main.c", "model.c", self._library, "-lm", cwd=folder)

        def call(arrays):
            files = folder / "a.out", self._target.emulator, folder / "model.weights"
            layer, results = run_example(*files, arrays, module)
            assert layer == self.vector_layer
            return results

        return call
