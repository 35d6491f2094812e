"""Where weights come from, and what is said about files that cannot be used."""

import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx.helper import make_node, make_tensor

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.importers import import_model
from tests.support.model_files import (
    Mindir,
    assert_same,
    floats,
    onnx_input,
    onnx_model,
    onnx_op,
    ops_of,
    run,
    save,
)
from tests.support.paths import MODELS

W = floats(13, 5)


def refused(path, message):
    with pytest.raises(MsOptError, match=f"^{re.escape(str(path))}: .*{re.escape(message)}"):
        import_model(path)


def onnx_weight(array):
    return onnx_model([make_node("Identity", ["w"], ["y"])], [], weights={"w": array})


def mindir_weight(array):
    net = Mindir()
    return net.returning(net.op("Load", net.weight("w", array), None))


def external(location, **entries):
    model = onnx_weight(W)
    (weight,) = model.graph.initializer
    weight.ClearField("raw_data")
    weight.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        weight.external_data.add(key=key, value=str(value))
    return model


both_formats = pytest.mark.parametrize("holding", [onnx_weight, mindir_weight])


@both_formats
def test_large_weight_stays_in_the_model_file(holding, tmp_path):
    path = save(holding(W), tmp_path)
    module = import_model(path)
    offset = path.read_bytes().index(W.tobytes())
    assert ops_of(module)[0].data == ms.Stored(W.shape, W.dtype, "w", 0, offset)
    assert ms.weights_files(module) == (ms.WeightsFile.at(path),)


@both_formats
@pytest.mark.parametrize("array", [floats(64), np.full((9, 9), 2, np.float32), floats(0, 3)])
def test_small_and_uniform_weights_are_inline(holding, array, tmp_path):
    module = import_model(save(holding(array), tmp_path))
    assert ops_of(module)[0].data == ms.Inline.of(array)
    assert not ms.weights_files(module)


@pytest.mark.parametrize(
    ("dtype", "form"),
    [("float32", ms.Stored), ("float64", ms.Stored), ("float16", ms.Inline), ("int64", ms.Inline)],
)
def test_onnx_weight_as_a_list_of_numbers(dtype, form, tmp_path):
    array = W.astype(dtype)
    model = onnx_weight(array)
    (weight,) = model.graph.initializer
    weight.CopyFrom(make_tensor("w", weight.data_type, array.shape, array))
    (constant,) = ops_of(import_model(save(model, tmp_path)))
    assert isinstance(constant.data, form)
    assert_same([constant.array()], [array])
    weight.dims[0] += 1
    refused(save(model, tmp_path, "short.onnx"), 'weight "w": tensor<14x5x')


def test_external_data_is_referred_to(tmp_path):
    (tmp_path / "w.bin").write_bytes(b"..." + W.tobytes())
    path = save(external("w.bin", offset=3), tmp_path)
    assert [file.path.name for file in ms.weights_files(import_model(path))] == ["w.bin"]
    assert_same(run(path), [W])


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"offset": 1}, "too short"),
        ({"offset": -1}, "too short"),
        ({"offset": "x"}, "must be integers"),
        ({"length": 8}, "takes 260 bytes, but has 8"),
    ],
)
def test_external_data_that_does_not_fit(entries, message, tmp_path):
    (tmp_path / "w.bin").write_bytes(W.tobytes())
    refused(save(external("w.bin", **entries), tmp_path), message)


@pytest.mark.parametrize("location", ["../w.bin", "{tmp_path}/w.bin", "link"])
def test_external_data_stays_in_the_folder(location, tmp_path):
    (tmp_path / "w.bin").write_bytes(W.tobytes())
    (folder := tmp_path / "model").mkdir()
    (folder / "link").symlink_to(tmp_path / "w.bin")
    path = save(external(location.format(tmp_path=tmp_path)), folder)
    refused(path, "outside the model's folder")


@pytest.mark.parametrize("location", ["../blobs/w.bin", "elsewhere", "below"])
def test_a_linked_model_reaches_only_links_to_the_files_beside_its_target(location, tmp_path):
    (blobs := tmp_path / "blobs").mkdir()
    (blobs / "inner").mkdir()
    (folder := tmp_path / "snapshot").mkdir()
    for place in (tmp_path, blobs, blobs / "inner"):
        (place / "w.bin").write_bytes(W.tobytes())
    (folder / "elsewhere").symlink_to(tmp_path / "w.bin")
    (folder / "below").symlink_to(blobs / "inner/w.bin")
    (folder / "model.onnx").symlink_to(save(external(location), blobs))
    refused(folder / "model.onnx", "outside the model's folder")


def test_missing_external_data(tmp_path):
    path = Path(shutil.copy(MODELS / "mindir/external_data/model.mindir", tmp_path))
    refused(path, 'weight "0.weight": external data "model_variables/data_0": cannot read the file')


@pytest.mark.parametrize("name", ["model.onnx", "model.mindir"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\xd9\x5e\x3a\x7f....", "encrypted with AES-CBC"),
        (b"<html>Not found</html>", "truncated, damaged or not"),
        (b"\x12\x01a", "graph with outputs"),
    ],
)
def test_file_that_is_no_model(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    refused(tmp_path / name, message)


@both_formats
def test_every_truncation_is_refused(holding, tmp_path):
    whole = save(holding(floats(2)), tmp_path)
    content = whole.read_bytes()
    for length in range(1, len(content)):
        (path := whole.with_stem(str(length))).write_bytes(content[:length])
        with pytest.raises(MsOptError, match=r"truncated|graph with outputs"):
            import_model(path)


def test_paths(tmp_path):
    assert_same(run(save(onnx_weight(W), tmp_path, "模型 1.ONNX")), [W])
    refused(tmp_path / "absent.onnx", "cannot read the file")
    refused(tmp_path / "model.pt", "must end in one of .mindir, .ms, .onnx")
    (tmp_path / "folder.onnx").mkdir()
    refused(tmp_path / "folder.onnx", "not a regular file")


def test_unsupported_onnx_ops_are_listed_together(tmp_path):
    nodes = [
        make_node("Det", ["x"], ["a"], "first"),
        make_node("Relu", ["a"], ["b"], "second", domain="com.example"),
        make_node("Det", ["b"], ["y"], "third"),
    ]
    path = save(onnx_model(nodes, [onnx_input("x", [2])]), tmp_path)
    refused(path, 'ops: Det (node "first" and 1 more), com.example.Relu (node "second")')


def test_onnx_ops_that_are_out_of_scope_are_listed_with_the_others(tmp_path):
    nodes = [
        make_node("StringSplit", ["x"], ["a"], "first"),
        make_node("Det", ["a"], ["y"], "second"),
    ]
    path = save(onnx_model(nodes, [onnx_input("x", [2])]), tmp_path)
    refused(path, 'Det (node "second"), StringSplit (node "first"); ms-opt is not for strings')


def test_unsupported_mindir_ops_are_listed_together(tmp_path):
    net = Mindir()
    path = save(net.returning(net.op("Svd", net.op("Eig", W))), tmp_path)
    refused(path, 'unsupported ops: Eig (node "Default/Eig"), Svd (node "Default/Svd")')


@pytest.mark.parametrize("opset", [6, 99])
def test_opset_out_of_range(opset, tmp_path):
    refused(save(onnx_op("Relu", W, opset=opset)[0], tmp_path), f"opset {opset} is not supported")


def test_undefined_and_redefined_values(tmp_path):
    for operand, result, message in [("z", "y", '"z" is not defined'), ("x", "x", "from itself")]:
        node = make_node("Relu", [operand], [result])
        model = onnx_model([node], [onnx_input("x", [2])], [result])
        refused(save(model, tmp_path, f"{operand}.onnx"), message)


def test_onnx_input_that_is_no_tensor(tmp_path):
    sequence = onnx.helper.make_tensor_sequence_value_info("y", TensorProto.FLOAT, [2])
    refused(save(onnx_model([], [sequence]), tmp_path), 'input "y": only tensors are supported')


@pytest.mark.parametrize("field", ["value_info", "output"])
def test_onnx_type_that_differs_from_the_recorded_one(field, tmp_path):
    model, _ = onnx_op("Relu", W)
    getattr(model.graph, field).append(onnx_input("y0", None, "int32"))
    refused(save(model, tmp_path), "the result is f32[13, 5], but the file records i32")


def test_mindir_type_that_differs_from_the_recorded_one(tmp_path):
    net = Mindir()
    model = net.returning(net.op("Split", W, 1, 1))
    recorded = net.graph.node[-1].attribute.add(name="shape", type=20)
    recorded.values.add(type=19).tensors.add(dims=[-1, 4], data_type=1)
    refused(save(model, tmp_path), "the result is f32[13, 5], but the file records f32[?, 4]")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: setattr(model, "little_endian", False), "big-endian"),
        (lambda model: setattr(model.graph.parameter[0], "compression_type", 1), "compressed"),
        (lambda model: model.graph.parameter[0].quant_params.append(b""), "quantised"),
        (lambda model: setattr(model.graph.parameter[0], "data_type", 8), "type with code 8"),
        (lambda model: setattr(model.graph.output[0], "name", "net:node:0"), "must be a tensor"),
    ],
)
def test_mindir_that_is_not_handled(change, message, tmp_path):
    change(model := mindir_weight(W))
    refused(save(model, tmp_path), message)
