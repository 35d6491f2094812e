import gc
import shutil

import pytest

from ms_opt.runtime import load_module
from ms_opt.runtime.backends.c.kernels import KernelLibrary, native_compiler
from ms_opt.runtime.toolchain import Compiler
from ms_opt.support.cache import code_version

gc.set_threshold(100_000)  # IR is full of cycles, and the default has it searched all the time.


@pytest.fixture(scope="session", autouse=True)
def _temporary_cache(tmp_path_factory, worker_id):
    """Keeps built code out of the user's cache, in one folder that all workers of a run share."""
    base = tmp_path_factory.getbasetemp()
    run = base if worker_id == "master" else base.parent
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(run / "cache"))
        patch.delenv("MS_OPT_CACHE_DIR", raising=False)
        yield


@pytest.fixture
def parse(tmp_path):
    def parse(text, **options):
        path = tmp_path / "input.mlir"
        path.write_text(text, encoding="utf-8")
        return load_module(path, **options)

    return parse


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """A cache that holds only the core kernels, which are slow to build, and the CPU's probe."""
    (folder := tmp_path / "cache").mkdir()
    library = KernelLibrary(native_compiler()).core()
    for entry in (library, Compiler().find(f"cpu {code_version('lowering/c/csrc')}")):
        for path in entry.parent.glob(entry.name + "*"):
            shutil.copy(path, folder)
    monkeypatch.setenv("MS_OPT_CACHE_DIR", str(folder))
    return folder
