"""Building, caching, threads and forks."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from safetensors.numpy import save_file

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.lowering.c.library import _files, _joined
from ms_opt.runtime import compile_model
from ms_opt.runtime.backends.c.backend import CBackend
from ms_opt.support.cache import UnwritableCache, cache_folder, cached
from tests.support.c_targets import CC, STRICT, run

MODEL = """
builtin.module attributes {ms.weights = [#ms.weights<"w.safetensors">]} {
  func.func @main(%x: tensor<?x130xf32>) -> tensor<?x130xf32> {
    %w = ms.constant weight("w") : tensor<130x130xf32>
    %h = ms.matmul %x, %w
    %y = ms.matmul %h, %w
    func.return %y : tensor<?x130xf32>
  }
}
"""


def write_model(folder, factor):
    folder.mkdir(exist_ok=True)
    save_file({"w": factor * np.eye(130, dtype=np.float32)}, folder / "w.safetensors")
    (folder / "model.mlir").write_text(MODEL)
    return folder / "model.mlir"


def rows(count):
    return np.arange(count * 130, dtype=np.float32).reshape(count, 130)


def test_shapes_share_the_packed_weights_and_other_weights_do_not(tmp_path):
    for factor in (2, 3):
        model = compile_model(write_model(tmp_path / str(factor), factor))
        for count in (1, 9):
            np.testing.assert_array_equal(model(rows(count))[0], factor**2 * rows(count))
        packed = (np.fromfile(path, np.float32) for path in cache_folder().glob("*.packed"))
        assert sum(array.size // 130 == 144 and array[0] == factor for array in packed) == 1


def test_calls_from_several_threads_on_more_workers_than_cores(tmp_path):
    model = compile_model(write_model(tmp_path, 5), threads=4 * os.cpu_count())
    inputs = [rows(1 + 8 * (i % 2)) + i for i in range(40)]
    with ThreadPoolExecutor(4) as pool:
        for x, (y,) in zip(inputs, pool.map(model, inputs), strict=True):
            np.testing.assert_array_equal(y, 25 * x)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_its_own_workers(tmp_path):
    model = compile_model(write_model(tmp_path, 5), threads=3)

    def check():
        np.testing.assert_array_equal(model(rows(9))[0], 25 * rows(9))

    check()
    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0
    check()


@pytest.mark.parametrize(
    ("compiler", "cause"), [("no-such-cc", "no C compiler"), ("false", "failed")]
)
def test_unusable_compiler(monkeypatch, compiler, cause):
    monkeypatch.setenv("CC", compiler)
    with pytest.raises(MsOptError, match=f"{cause}.*--backend numpy"):
        CBackend(1)


def test_the_plain_layer_says_so(monkeypatch):
    monkeypatch.setenv("CC", f"{os.environ.get('CC', 'cc')} -Wall -Wextra -Werror -DMS_PLAIN -O1")
    with pytest.warns(RuntimeWarning, match="plain C"):
        CBackend(1).finish_starting()


def test_each_file_compiles_alone_without_a_warning(tmp_path):
    """The number of CPUs decides which files share a piece of the library."""
    for name in (name for name in _files() if name.endswith(".c")):
        (tmp_path / name).write_text(_joined([name]), encoding="utf-8")
        run(*CC, *STRICT, "-c", name, cwd=tmp_path)


def test_a_cache_entry_is_written_once_and_whole(monkeypatch, tmp_path):
    def fail(path):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setenv("MS_OPT_CACHE_DIR", str(tmp_path))
    with pytest.raises(UnwritableCache, match="No space left"):
        cached(["key"], ".txt", fail)
    assert not list(tmp_path.iterdir())
    path = cached(["key"], ".txt", lambda new: new.write_text("whole"))
    assert cached(["key"], ".txt", fail) == path
    assert path.read_text() == "whole"
