"""The cache under races, kills, damage, and folders that cannot be written."""

import errno
import multiprocessing
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import onnx
import pytest

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.runtime import compile_model
from ms_opt.runtime.backends.c import backend, packs
from ms_opt.support import cache as _cache
from ms_opt.support.cache import cached, find

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

FORK = multiprocessing.get_context("fork")
W = np.arange(130 * 130, dtype=np.float32).reshape(130, 130)


@pytest.fixture
def check(tmp_path):
    """Compiles and runs a model that makes an entry of each kind."""
    text = "g (float[2,130] x) => (float[2,130] y) { y = MatMul(x, w) }"
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 20]> {text}')
    model.graph.initializer.append(onnx.numpy_helper.from_array(W, "w"))
    onnx.save(model, path := tmp_path / "m.onnx")
    return lambda: np.testing.assert_array_equal(compile_model(path)(np.eye(2, 130))[0], W[:2])


def statuses(*actions):
    """Runs them at once, each in a process that has loaded nothing from the cache."""
    children = [FORK.Process(target=action, daemon=True) for action in actions]
    for child in children:
        child.start()
    for child in children:
        child.join(300)
    return [child.exitcode for child in children]


def entries(cache):
    return {path: path.stat().st_ino for path in cache.iterdir() if path.suffix != ".sum"}


def test_processes_that_write_each_entry_at_once(cache, check):
    """Each waits for the others before it puts a first entry of some kind in place."""
    barriers = {suffix: FORK.Barrier(3) for suffix in (".json", ".packed", ".so")}

    def in_step():
        replace = Path.replace

        def replace_together(new, path):
            if barrier := barriers.pop(Path(path).suffix, None):
                barrier.wait(120)
            replace(new, path)

        Path.replace = replace_together
        check()

    assert statuses(in_step, in_step, in_step) == [0, 0, 0]
    made = entries(cache)
    assert sorted(path.suffix for path in made) == [".json"] * 3 + [".packed"] + [".so"] * 3
    assert statuses(check) == [0]
    assert entries(cache) == made


def test_processes_that_are_killed_at_each_step(cache, check):
    """Each gets one move further than the one before, which dies with the entry half in place."""

    def killed():
        replace, seen = Path.replace, {path.name for path in cache.iterdir()}

        def replace_once(new, path):
            replace(new, path)
            if path.name not in seen:
                signal.raise_signal(signal.SIGKILL)

        Path.replace = replace_once
        check()

    assert [statuses(killed)[0] for _ in range(11)] == [-signal.SIGKILL] * 10 + [0]
    recent, *old = cache.glob(".new-*")
    for path in old:
        os.utime(path, (0, 0))
    assert statuses(lambda: cached(["other"], ".txt", Path.touch)) == [0]
    assert len(old) >= 9
    assert list(cache.glob(".new-*")) == [recent]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: data[: len(data) // 2].ljust(len(data), b"\0"),
    ],
    ids=["truncated", "zeroed"],
)
def test_damaged_entries_are_made_again(cache, check, damage):
    library = entries(cache)
    assert statuses(check) == [0]
    for path in entries(cache).keys() - library:
        path.write_bytes(damaged := damage(path.read_bytes()))
        assert statuses(check) == [0]
        assert path.read_bytes() != damaged


def test_any_flipped_bit_or_moved_page_is_noticed(cache):
    content = np.random.default_rng(0).bytes(2 * 4096 + 5)
    path = cached(["key"], ".bin", lambda new: new.write_bytes(content))
    flipped = [content[:i] + bytes([content[i] ^ 128]) + content[i + 1 :] for i in (0, 8191, 8196)]
    for damaged in [*flipped, content[4096:8192] + content[:4096] + content[8192:], b""]:
        path.write_bytes(damaged)
        assert find(["key"], ".bin") is None
    path.write_bytes(content)
    assert find(["key"], ".bin") == path


def test_a_large_entry_is_checked_until_it_is_sealed_and_after_any_write(cache, monkeypatch):
    content = bytes(1 << 20)
    path = cached(["key"], ".bin", lambda new: new.write_bytes(content))
    assert find(["key"], ".bin") == path
    with monkeypatch.context() as patch:
        patch.setattr(_cache, "_checksum", lambda _: pytest.fail("it was read"))
        assert find(["key"], ".bin") == path
    path.write_bytes(content[1:] + b"x")
    assert find(["key"], ".bin") is None


def fill_the_disk(monkeypatch):
    def full(**_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(_cache, "TemporaryDirectory", full)


def test_only_built_code_needs_room_in_the_cache(cache, check, monkeypatch):
    assert statuses(check) == [0]
    for path in entries(cache):
        if path.suffix != ".so":
            path.unlink()
    fill_the_disk(monkeypatch)
    check()
    monkeypatch.setenv("MS_OPT_CACHE_DIR", str(cache / "empty"))
    with pytest.raises(MsOptError, match=r"cache in .*empty: No space left.*MS_OPT_CACHE_DIR"):
        check()


def test_weights_that_other_code_packed_are_not_used(cache, check, monkeypatch):
    check()
    monkeypatch.setattr(backend, "code_version", lambda: "later")
    monkeypatch.setattr(packs, "code_version", lambda _: "later")
    check()
    assert len(list(cache.glob("*.packed"))) == 2


@pytest.mark.parametrize(("limit", "kept"), [(40, "abcd"), (30, "acd"), (20, "ad"), (0, "a")])
def test_idle_entries_beyond_the_limit_go_in_the_order_of_their_use(
    tmp_path, monkeypatch, limit, kept
):
    monkeypatch.setenv("MS_OPT_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(_cache, "_LIMIT_BYTES", limit)
    for time, key in enumerate("abcd"):
        path = cached([key], ".bin", lambda new: new.write_bytes(bytes(10)))
        os.utime(f"{path}.sum", (time, time))
    for name in ("notes.txt", "notes.txt.sum"):
        (tmp_path / name).write_text("not an entry")
        os.utime(tmp_path / name, (0, 0))
    assert find(["a"], ".bin")
    _cache._tidy.cache_clear()
    cached(["new"], ".bin", Path.touch)
    assert "".join(key for key in "abcd" if find([key], ".bin")) == kept
    assert len(list(tmp_path.iterdir())) == 2 * (len(kept) + 2)


def test_a_model_takes_a_new_shape_after_the_cache_is_deleted(cache, parse):
    text = "func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> { func.return %x : tensor<?xf32> }"
    model = compile_model(parse(text))
    shutil.rmtree(cache)
    np.testing.assert_array_equal(model(W[0])[0], W[0])
