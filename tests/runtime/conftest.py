import shutil

import pytest

from ms_opt.runtime import load_module
from ms_opt.runtime.backends.c.kernels import KernelLibrary, native_compiler
from ms_opt.runtime.toolchain import Compiler
from ms_opt.support.cache import code_version


@pytest.fixture
def parse(tmp_path):
    def parse(text, **options):
        path = tmp_path / "input.mlir"
        path.write_text(text, encoding="utf-8")
        return load_module(path, **options)

    return parse


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """A cache that holds only the kernel library, which is slow to build, and the CPU's probe."""
    (folder := tmp_path / "cache").mkdir()
    library = KernelLibrary(native_compiler()).path()
    for entry in (library, Compiler().find(f"cpu {code_version('lowering/c/csrc')}")):
        for path in entry.parent.glob(entry.name + "*"):
            shutil.copy(path, folder)
    monkeypatch.setenv("MS_OPT_CACHE_DIR", str(folder))
    return folder
