"""A warm start only loads what was built, and gives what compiling would."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.runtime import compile_model, source, toolchain
from ms_opt.support import fingerprints
from tests.support.paths import MODELS


def forbid_importing(monkeypatch):
    monkeypatch.setattr(source, "open_file", lambda *_: pytest.fail("it was imported"))
    monkeypatch.setattr(toolchain, "_run", lambda _: pytest.fail("the C compiler ran"))


def two_calls(path):
    model = compile_model(path)
    ones = [np.ones([size or 2 for size in x.shape], x.dtype) for x in model.inputs]
    return model.inputs, model(*ones), model(*ones)


@pytest.mark.parametrize(
    "model",
    [
        "onnx/tiny-t5-decoder/model.onnx",
        "control_flow/state_outside.mindir",
        "lite/cnn/model.ms",
        "traps/names-that-are-not-identifiers/model.onnx",
        "traps/non-finite-constants/model.onnx",
    ],
)
def test_the_results_are_the_same(model, monkeypatch):
    first = two_calls(MODELS / model)
    forbid_importing(monkeypatch)
    np.testing.assert_equal(two_calls(MODELS / model), first)


LARGE = 1 << 19
"""Enough elements for a file whose fingerprint the cache keeps."""


def test_a_moved_cache_needs_no_xdsl_no_compiler_and_no_writing(tmp_path, cache, monkeypatch):
    """A folder's mode would not stop root from writing, so an audit hook does."""
    assert start_of(write_model(tmp_path / "a", 7, LARGE)) == 7
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    shutil.rmtree(tmp_path / "a")
    program = """if True:
        import sys
        def read_only(event, arguments):
            if event in ("os.mkdir", "os.utime", "tempfile.mkdtemp"):
                raise OSError(30, "Read-only file system")
            assert event != "subprocess.Popen"
        sys.addaudithook(read_only)
        import numpy as np
        from ms_opt.runtime import compile_model
        model = compile_model("b/m.onnx")
        print(model(np.zeros(model.inputs[0].shape))[0][0])
        print(*{"xdsl", "onnx", "google"} & set(sys.modules))
    """
    monkeypatch.setenv("MS_OPT_CACHE_DIR", str(moved := cache.rename(tmp_path / "moved")))
    names = set(os.listdir(moved))
    output = subprocess.check_output([sys.executable, "-Bc", program], cwd=tmp_path, text=True)
    assert (output.split(), set(os.listdir(moved))) == (["7.0"], names)


def test_extra_kernels_are_built_when_needed_and_then_only_loaded(tmp_path, cache, monkeypatch):
    def largest(body):
        text = f"g (float[1,1,1,3] x) => (float[1,1,1,1] y) {{ y = {body}(x) }}"
        model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 20]> {text}')
        onnx.save(model, path := tmp_path / "m.onnx")
        return compile_model(path)(np.float32([[[[2, 7, 3]]]]))[0].item()

    assert largest("ReduceMax") == 7
    assert not list(cache.glob("*.o"))
    assert largest(pool := "MaxPool<kernel_shape = [1, 3]>") == 7
    assert list(cache.glob("*.o"))
    for path in cache.glob("*.o*"):
        path.unlink()
    monkeypatch.setenv("MS_OPT_CACHE_DIR", str(cache.rename(tmp_path / "moved")))
    forbid_importing(monkeypatch)
    assert largest(pool) == 7


def test_unchanged_weights_are_not_hashed(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprints.Stamp, "is_settled", lambda _: True)
    path = write_model(tmp_path / "a", 3, LARGE)
    assert start_of(path) == 3
    fingerprints.KNOWN.clear()
    hashed, file_digest = [], hashlib.file_digest

    def spy(file, name):
        hashed.append(Path(file.name).name)
        return file_digest(file, name)

    monkeypatch.setattr(hashlib, "file_digest", spy)
    assert (start_of(path), hashed) == (3, ["m.onnx"])
    os.utime(path.with_name("data"), (0, 0))
    assert (start_of(path), hashed) == (3, ["m.onnx", "data"])


def test_a_dynamic_model_is_remembered_with_its_builds_for_exact_shapes(tmp_path, monkeypatch):
    text = """func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
      %z = ms.add %x, %y
      func.return %z : tensor<?xf32>
    }"""
    (path := tmp_path / "m.mlir").write_text(text)
    compile_model(path)(np.zeros(2), np.zeros(1))
    with monkeypatch.context() as patch:
        forbid_importing(patch)
        model, other = compile_model(path), compile_model(path)
        assert model([1.0, 2.0, 3.0], np.ones(3))[0].tolist() == [2, 3, 4]
        assert model([1.0, 2.0], [1.0])[0].tolist() == [2, 3]
        assert (model.inputs[1].dims, model.outputs[0].name) == (("y_0",), "output0")
    assert model([1.0, 2.0, 3.0], [1.0])[0].tolist() == [2, 3, 4]
    path.write_text(text + "\n")
    with pytest.raises(MsOptError, match="has changed since the model was compiled"):
        other(np.zeros(4), np.zeros(1))


def test_it_is_remembered_that_no_build_serves_all_sizes(tmp_path, monkeypatch):
    (path := tmp_path / "m.mlir").write_text("""
    func.func @main(%x: tensor<?xf32>) -> tensor<2xf32> {
      %y = ms.resize %x [0] <sizes = [2]>
      func.return %y : tensor<2xf32>
    }""")
    compile_model(path)([1.0])
    forbid_importing(monkeypatch)
    assert (model := compile_model(path))([3.0])[0].tolist() == [3, 3]
    assert "ms.resize" in model.exact_builds[(1,),]


def test_attributes_have_entries_of_their_own(tmp_path):
    text = "g (float[1,2] x) => (float[1,2] y) { y = MatMul(x, w) }"
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 20]> {text}')
    model.graph.initializer.append(numpy_helper.from_array(np.float32([[257, 0], [0, 1]]), "w"))
    onnx.save(model, path := tmp_path / "m.onnx")
    for weights, expected in [("f32", 257), ("bf16", 256)] * 2:
        assert compile_model(path, weights=weights)([[1.0, 0.0]])[0][0, 0] == expected


def test_changed_data_and_shapes_make_new_entries(monkeypatch, tmp_path):
    """The constant is small enough to be inline, so the module does not name its file."""
    x, y = (helper.make_tensor_value_info(name, 1, ["n", 3]) for name in "xy")
    bias = numpy_helper.from_array(np.float32([1, 2, 3]), "b")
    graph = helper.make_graph([helper.make_node("Add", ["x", "b"], ["y"])], "g", [x], [y], [bias])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    path = tmp_path / "m.onnx"
    onnx.save(model, path, save_as_external_data=True, location="data", size_threshold=0)

    def run(rows):
        compiled = compile_model(path, input_shapes={"x": (rows, 3)})
        return compiled(np.zeros((rows, 3)))[0].tolist()

    assert run(1) == [[1, 2, 3]]
    assert run(2) == [[1, 2, 3]] * 2
    np.float32([4, 5, 6]).tofile(tmp_path / "new")
    (tmp_path / "new").replace(tmp_path / "data")
    assert run(1) == [[4, 5, 6]]
    forbid_importing(monkeypatch)
    assert run(1) == [[4, 5, 6]]


def write_model(folder, start, count=100):
    """x + [start, start + 1...], with the constant in the file `data`."""
    text = f"g (float[{count}] x) => (float[{count}] y) {{ y = Add(x, b) }}"
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 20]> {text}')
    bias = numpy_helper.from_array(np.arange(start, start + count, dtype=np.float32), "b")
    model.graph.initializer.append(bias)
    folder.mkdir()
    options = {"location": "data", "size_threshold": 0}
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, **options)
    return folder / "m.onnx"


def start_of(path):
    model = compile_model(path)
    return model(np.zeros(model.inputs[0].shape))[0][0]


def test_data_that_is_rewritten_under_the_same_size_and_time(tmp_path):
    path, data = write_model(tmp_path / "a", 1, count=3), tmp_path / "a/data"
    assert start_of(path) == 1
    before = data.stat()
    np.float32([4, 5, 6]).tofile(data)
    os.utime(data, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert start_of(path) == 4


def test_one_name_that_leads_to_other_files(tmp_path, monkeypatch):
    """The two model files have the same bytes."""
    link = tmp_path / "current"
    for start in (1, 2):
        monkeypatch.chdir(write_model(tmp_path / str(start), start).parent)
        link.unlink(missing_ok=True)
        link.symlink_to(str(start))
        assert start_of("m.onnx") == start_of(link / "m.onnx") == start
        monkeypatch.chdir(tmp_path)
    Path("2").rename("moved")
    Path("1").rename("2")
    assert (start_of("moved/m.onnx"), start_of("2/m.onnx"), start_of(link / "m.onnx")) == (2, 1, 1)


def test_an_entry_does_not_stand_in_for_data_that_importing_refuses(tmp_path):
    path, data = write_model(tmp_path / "a", 1, count=3), tmp_path / "a/data"
    assert start_of(path) == 1
    outside = data.rename(tmp_path / "data")
    with pytest.raises(MsOptError, match=r'"data".*No such file'):
        compile_model(path)
    data.symlink_to(outside)
    with pytest.raises(MsOptError, match="outside the model's folder"):
        compile_model(path)


def test_state_starts_afresh(monkeypatch):
    _, first, second = two_calls(path := MODELS / "control_flow/state_outside.mindir")
    assert not np.array_equal(first[0], second[0])
    forbid_importing(monkeypatch)
    np.testing.assert_equal(two_calls(path)[1], first)
