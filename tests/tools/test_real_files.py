"""Files as people have them, sound or not, through each of the tools and `compile_model`."""

import io
import os
import re
import resource
import runpy
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import onnx
import pytest

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.runtime import compile_model, load_module, save_module
from ms_opt.tools import compile, opt
from ms_opt.tools import run as _run
from tests.support.paths import MODELS

TOOLS = {
    "ms-opt": (opt.main, ["-O", "-o", "out.mlir"]),
    "ms-run": (_run.main, ["--backend", "numpy", "-o", "out.npz"]),
    "ms-compile": (compile.main, ["--backend", "numpy", "-o", "out"]),
}
each_way = pytest.mark.parametrize("way", [*TOOLS, "compile_model"])

W = np.arange(700, dtype=np.float32).reshape(70, 10)
X, IDS = np.arange(30, dtype=np.float32).reshape(3, 10) / 4, np.int32([69, 0, 7])
GRAPH = """<ir_version: 9, opset_import: ["": 20]>
g (float[3,10] x, int32[3] ids) => (float[3,10] y) { rows = Gather(w, ids) y = Add(x, rows) }"""
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    """One model as m.onnx with m.data and as m.mlir with m.safetensors, and two other models."""
    monkeypatch.chdir(tmp_path)
    model = onnx.parser.parse_model(GRAPH)
    model.graph.initializer.append(onnx.numpy_helper.from_array(W, "w"))
    onnx.save(model, "m.onnx", save_as_external_data=True, location="m.data")
    save_module(load_module("m.onnx"), "m.mlir")
    np.savez("in.npz", x=X, ids=IDS)
    shutil.copy(MODELS / "mindir/control_if/model.mindir", "m.mindir")
    shutil.copy(MODELS / "lite/mlp-int8-weights/model.ms", "m.ms")


def call(tool, *arguments):
    main, options = TOOLS[tool]
    return main([*options, *map(str, arguments)])


def assert_right(way, path, x=X, ids=IDS):
    if way == "compile_model":
        (y,) = compile_model(path, "numpy")(x, ids)
    elif way == "ms-run":
        np.savez("in.npz", x=x, ids=ids)
        assert call(way, path, "--inputs", "in.npz") == 0
        with np.load("out.npz") as outputs:
            (y,) = outputs.values()
    else:
        assert call(way, path) == 0
        is_text = way == "ms-opt"
        run = (
            compile_model("out.mlir", "numpy") if is_text else runpy.run_path("out/model.py")["run"]
        )
        (y,) = run(x, ids)
    np.testing.assert_array_equal(y, X + W[IDS], strict=True)


@pytest.fixture
def refused(capsys):
    def refused(way, path, message, *arguments, **options):
        """The one line must match `message`, and no file may be left behind."""
        before = sorted(Path().rglob("*"))
        if way == "compile_model":
            with pytest.raises(MsOptError) as error:
                compile_model(path, "numpy", **options)
            assert re.fullmatch(f".*{message}.*", str(error.value))
        else:
            assert call(way, path, *arguments) == 1
            assert re.fullmatch(f"{way}: error: .*{message}.*\n", capsys.readouterr().err)
        assert sorted(Path().rglob("*")) == before

    return refused


@each_way
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_from_windows_in_a_chinese_folder(way, encoding):
    (folder := Path("我的 模型 (1)")).mkdir()
    text = f'// 解码器（第一层）"\n{Path("m.mlir").read_text()}\t \n'
    (folder / "模型 A.MLIR").write_text(text, encoding, newline="\r\n")
    shutil.move("m.safetensors", folder)
    assert_right(way, folder / "模型 A.MLIR")


@each_way
def test_a_model_in_a_chinese_folder(way):
    (folder := Path("我的 模型 (1)")).mkdir()
    shutil.move("m.data", folder)
    assert_right(way, shutil.move("m.onnx", folder / "模型 A.ONNX"))


@each_way
@pytest.mark.parametrize("names", [("m.onnx", "m.data"), ("m.mlir", "m.safetensors")])
def test_links_into_a_folder_of_blobs_as_in_hugging_faces_cache(way, names):
    Path("blobs").mkdir()
    (snapshot := Path("snapshots/main/onnx")).mkdir(parents=True)
    for number, name in enumerate(names):
        shutil.move(name, f"blobs/{number}")
        (snapshot / name).symlink_to(f"../../../blobs/{number}")
    assert_right(way, snapshot / names[0])


@each_way
def test_inputs_of_other_widths_and_orders(way):
    assert_right(way, "m.onnx", np.asfortranarray(X, np.float64), IDS.astype(np.int64))
    assert_right(way, "m.onnx", X.astype(">f4"), IDS.astype(np.uint8))


@each_way
@pytest.mark.parametrize("name", ["m.onnx", "m.mindir", "m.ms", "m.mlir"])
def test_a_model_that_did_not_arrive(refused, way, name):
    content = Path(name).read_bytes()
    for damaged, cause in [
        (content[: len(content) // 2], "truncated"),
        (b"", "is empty"),
        (LFS_POINTER, "Git LFS pointer"),
        (b"\xd8\x5e\x3a\x7f" + content[::-1], "encrypted with AES-GCM"),
        (b"ML\xefR\x0dMLIR21.1.8\0", "MLIR bytecode"),
    ]:
        Path(name).write_bytes(damaged)
        refused(way, name, f"{name}.*{cause}")


@each_way
@pytest.mark.parametrize(
    ("name", "weights", "cut"),
    [
        ("m.onnx", "m.data", 'too short to hold the weight "w"'),
        ("m.mlir", "m.safetensors", "belong"),
    ],
)
def test_weights_that_did_not_arrive(refused, way, name, weights, cut):
    content = Path(weights).read_bytes()
    for damaged, cause in [(content[:-1], cut), (b"", "is empty"), (LFS_POINTER, "Git LFS")]:
        Path(weights).write_bytes(damaged)
        refused(way, name, f"{name}: .*{weights}.*{cause}")
    os.remove(weights)
    refused(way, name, f"{name}: .*{weights}.*No such file")
    os.mkfifo(weights)
    refused(way, name, f"{name}: .*{weights}.*not a regular file")


@each_way
def test_weights_of_another_model(refused, way):
    content = Path("m.safetensors").read_bytes()
    Path("m.safetensors").write_bytes(content[:-4] + bytes(4))
    refused(way, "m.mlir", "m.mlir: .*m.safetensors do not belong to this module")


@each_way
def test_a_wrong_input_name_or_shape(refused, way):
    message = 'm.onnx: the model has no input "z"; its inputs are "x", "ids"'
    refused(way, "m.onnx", message, "--input-shape", "z=3", input_shapes={"z": [3]})
    message = r'm.mlir: input "x" has shape \[3, 10\], so it cannot be \[4\]'
    refused(way, "m.mlir", message, "--input-shape", "x=4", input_shapes={"x": [4]})


@each_way
def test_use_before_definition(refused, way):
    model = onnx.load("m.onnx", load_external_data=False)
    del model.graph.node[0]
    onnx.save(model, "m.onnx")
    refused(way, "m.onnx", r'm.onnx: Add \(node "y"\): "rows" is not defined before its use')
    for use, message in [
        ("ms.neg %a", "m.mlir:2:15: %a is used before it is defined"),
        ('"ms.neg"(%a) : (tensor<f32>) -> tensor<f32>', "m.mlir:2:3: operand 0 is used before"),
    ]:
        lines = [f"  %b = {use}", "%a = ms.constant 1.0 : tensor<f32>", "func.return }"]
        Path("m.mlir").write_text("\n".join(["func.func @main() {", *lines]))
        refused(way, "m.mlir", message)


@each_way
def test_a_name_cannot_break_the_line_or_steer_the_terminal(refused, way):
    model = onnx.load("m.onnx", load_external_data=False)
    model.graph.node[0].input[1] = "层\n\x1b[2J"
    onnx.save(model, "m.onnx")
    refused(way, "m.onnx", re.escape(r'"层\n\x1b[2J" is not defined'))


def test_standard_streams_in_a_western_locale(monkeypatch, capsys):
    def status(content):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content), "cp1252"))
        return opt.main(["-t", "dot"])

    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(output := io.BytesIO(), "cp1252"))
    assert status(Path("m.mlir").read_text().replace('"ids"', '"词"').encode("utf-16")) == 0
    assert 'label="词"' in output.getvalue().decode()
    assert status(LFS_POINTER) == 1
    assert "<stdin>: the file is a Git LFS pointer" in capsys.readouterr().err


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    "line", ["ms-opt", "ms-opt -t dot", "ms-run", "ms-compile", "ms-compile --backend c"]
)
def test_a_disk_that_fills_up(refused, line):
    way, *arguments = line.split()
    with files_limited_to(200):
        refused(way, "m.onnx", "cannot write out.*: File too large", *arguments)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
@pytest.mark.parametrize("way", ["ms-opt", "ms-run"])
def test_a_full_device(refused, way, monkeypatch, capsys):
    refused(way, "m.onnx", "cannot write /dev/full: No space left", "-o", "/dev/full")
    main, options = TOOLS[way]
    with open("/dev/full", "wb", buffering=0) as full:
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(full, write_through=True))
        assert main(["m.onnx", *options[:-2]]) == 1
    assert capsys.readouterr().err == f"{way}: error: standard output: No space left on device\n"


def test_a_cache_on_a_full_disk(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("MS_OPT_CACHE_DIR", str(cache := tmp_path_factory.mktemp("cache")))
    with files_limited_to(200), pytest.raises(MsOptError, match=f"{cache}: File too large"):
        compile_model("m.onnx")


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ({"descr": "<f4", "shape": (2**40, 10)}, r"x.npy is too short for the shape \[10995"),
        ({"descr": "|O", "shape": (1,)}, "x.npy holds pickled objects"),
    ],
)
def test_an_array_is_judged_by_its_header(refused, header, cause):
    with ZipFile("in.npz", "w") as archive, archive.open("x.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, header | {"fortran_order": False})
    refused(
        "ms-run", "m.onnx", f"in.npz is not an .npz file of numbers: {cause}", "--inputs=in.npz"
    )


def test_inputs_that_did_not_arrive(refused):
    content = Path("in.npz").read_bytes()
    for damaged, cause in [(content[:99], "not an .npz"), (b"", "empty"), (LFS_POINTER, "Git LFS")]:
        Path("in.npz").write_bytes(damaged)
        refused("ms-run", "m.onnx", f"in.npz.*{cause}", "--inputs=in.npz")
