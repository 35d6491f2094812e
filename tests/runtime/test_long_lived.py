"""A model as a guest in a process that lives long: descriptors, mappings, signals and pickles."""

import ctypes
import gc
import multiprocessing
import os
import pickle
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.runtime import compile_model, load_module
from ms_opt.runtime.backends.c import kernels
from tests.support.graphs import COUNTING
from tests.support.paths import MODELS

needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
each_backend = pytest.mark.parametrize("backend", ["numpy", "c"])


def write_chain(path, count, width=12, **saving):
    """Each product permutes the row, by a matrix of its own."""
    rng, eye = np.random.default_rng(0), np.eye(width, dtype="f4")
    weights = [numpy_helper.from_array(rng.permutation(eye), f"w{i}") for i in range(count)]
    nodes = [helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in range(count)]
    x, y = (helper.make_tensor_value_info(f"x{i}", 1, [1, width]) for i in (0, count))
    onnx.save(helper.make_model(helper.make_graph(nodes, "g", [x], [y], weights)), path, **saving)
    return path


def in_process(program, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@each_backend
@pytest.mark.parametrize("is_external", [False, True])
def test_300_matrices_under_a_limit_of_64_descriptors(tmp_path, backend, is_external):
    saving = {"all_tensors_to_one_file": False, "size_threshold": 0}
    path = write_chain(tmp_path / "m.onnx", 300, save_as_external_data=is_external, **saving)
    assert len(os.listdir(tmp_path)) == 1 + 300 * is_external
    program = """if True:
        import resource, sys, numpy
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        from ms_opt.runtime import compile_model
        model = compile_model(*sys.argv[1:])
        own = [open(sys.argv[1]) for _ in range(56)]
        print(model(numpy.arange(12.0)[None])[0].sum())
    """
    for _ in ("cold", "warm"):
        assert in_process(program, path, backend) == "66.0\n"


@needs_proc
@each_backend
def test_dropped_models_leave_nothing(tmp_path, backend):
    def held():
        gc.collect()
        lines = Path("/proc/self/maps").read_text().splitlines()
        return [len(x) for x in (os.listdir("/proc/self/fd"), os.listdir("/proc/self/task"))], {
            line.split(maxsplit=5)[5] for line in lines if "/" in line
        }

    def use(width):
        model = compile_model(path := write_chain(tmp_path / f"{width}.onnx", 1, width), backend, 2)
        assert model(np.ones((1, width)))[0].sum() == width
        path.unlink()

    use(9)
    counts, files = held()
    for width in range(10, 60):
        use(width)
    later_counts, later_files = held()
    assert later_files <= files
    assert (np.array(later_counts) <= counts).all()


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_stops_a_call_that_would_never_end(tmp_path, threads):
    (path := tmp_path / "m.mlir").write_text(COUNTING)
    program = """if True:
        import os, signal, sys, threading
        from ms_opt.runtime import compile_model
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.alarm(200)
        model = compile_model(sys.argv[1], threads=int(sys.argv[2]))
        for _ in range(2):
            try:
                threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
                model(2**62)
            except KeyboardInterrupt:
                print(model(7)[0])
    """
    assert in_process(program, path, str(threads)) == "7\n7\n"


def test_a_run_that_pauses_at_every_kernel_gives_the_same(parse, monkeypatch):
    folder = MODELS / "onnx/tiny-t5-decoder"
    model, counting = (
        compile_model(folder / "model.onnx", threads=3),
        compile_model(parse(COUNTING)),
    )
    arrays = list(np.load(folder / "inputs.npz").values())
    (whole,) = model(*arrays)
    monkeypatch.setattr(kernels, "_PATIENCE_NS", 1)
    np.testing.assert_array_equal(model(*arrays)[0], whole)
    assert counting(100) == (100,)
    with pytest.raises(MsOptError, match="out of range"):
        model(arrays[0] + 10**6, *arrays[1:])


@each_backend
@pytest.mark.parametrize("name", ["tiny-t5-decoder", "dynamic-bert-legacy"])
def test_pickled_models_run_in_a_spawned_worker(backend, name):
    path = MODELS / "onnx" / name / "model.onnx"
    arrays = list(np.load(path.with_name("inputs.npz")).values())
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        for model in (compile_model(path, backend), compile_model(load_module(path), backend)):
            found = pool.apply_async(model, arrays).get(200)
            np.testing.assert_array_equal(found[0], model(*arrays)[0])


def test_a_pickle_names_its_files_and_refuses_others(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = write_chain(Path("m.onnx"), 1, 200).absolute()
    saved = pickle.dumps(compile_model("m.onnx", "numpy"))
    monkeypatch.chdir("/")
    assert len(saved) < 5000
    assert pickle.loads(saved)(np.ones((1, 200)))[0].sum() == 200
    write_chain(path, 2, 200)
    with pytest.raises(MsOptError, match="has changed since the model was compiled"):
        pickle.loads(saved)


def test_compiling_leaves_the_collector_as_it_was(tmp_path):
    usual = gc.get_threshold()
    gc.set_threshold(900, 11, 12)
    try:
        compile_model(write_chain(tmp_path / "m.onnx", 1), "numpy")
        assert gc.get_threshold() == (900, 11, 12)
    finally:
        gc.set_threshold(*usual)


def test_without_a_home_folder(tmp_path, monkeypatch):
    def no_home():
        raise RuntimeError("Could not determine home directory.")

    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.delenv("MS_OPT_CACHE_DIR", raising=False)
    monkeypatch.setattr(Path, "home", no_home)
    path = write_chain(tmp_path / "m.onnx", 1)
    assert compile_model(path, "numpy")(np.ones((1, 12)))[0].sum() == 12
    with pytest.raises(MsOptError, match=r"no home folder.*MS_OPT_CACHE_DIR"):
        compile_model(path)


@needs_proc
def test_advice_for_a_noexec_cache(tmp_path, monkeypatch):
    def refuse(path):
        raise OSError(f"{path}: failed to map segment from shared object")

    monkeypatch.setattr(ctypes, "CDLL", refuse)
    monkeypatch.setattr(os, "statvfs", lambda _: SimpleNamespace(f_flag=os.ST_NOEXEC))
    with pytest.raises(MsOptError, match="noexec mount, so set MS_OPT_CACHE_DIR"):
        compile_model(write_chain(tmp_path / "m.onnx", 1))


def test_advice_when_descriptors_run_out_at_any_step(tmp_path, cache):
    paths = [write_chain(tmp_path / f"{n}.onnx", 1, 10 + n) for n in range(12)]
    program = """if True:
        import os, resource, sys
        from ms_opt.dialects.diagnostics import MsOptError
        from ms_opt.runtime import compile_model
        compile_model(sys.argv[1])
        used = os.open("/", os.O_RDONLY)
        for spare, path in enumerate(sys.argv[2:], 1):
            resource.setrlimit(resource.RLIMIT_NOFILE, (used + spare, 256))
            try:
                print(compile_model(path) and "built")
            except MsOptError as error:
                print(str(error).splitlines()[0].rpartition("; ")[2])
    """
    first, *_, last = lines = in_process(program, *paths).splitlines()
    assert ("ulimit -n" in first, last, set(lines)) == (True, "built", {first, last})
