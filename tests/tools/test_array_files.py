"""The files in which `ms-run` takes and gives arrays."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from ms_opt.tools import run as _run

GRAPH = "(float[2] a, float[2] b, float gain) => (float[2] y) { d = Sub(a, b)  y = Mul(d, gain) }"
A, B, GAIN = np.float32([5, 7]), np.float32([1, 2]), np.float32(10)


def save_tensor(path, array, name=""):
    Path(path).write_bytes(onnx.numpy_helper.from_array(array, name).SerializeToString())


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Gives the model's output, or else the error."""
    monkeypatch.chdir(tmp_path)
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 20]> g {GRAPH}')
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(1), "gain"))
    onnx.save(model, "m.onnx")
    for name, array in {"a": A, "b": B, "gain": GAIN, "first": A, "second": B}.items():
        np.save(name, array)
    np.savez("unnamed", A, B)
    np.savez("three", input0=A, input1=B, input2=GAIN)
    np.savez("only_b", b=B)
    Path("test_data_set_0").mkdir()
    for name, array in {"input_0": A, "input_1": B, "output_0": A - B}.items():
        save_tensor(f"test_data_set_0/{name}.pb", array)
    save_tensor("input_0.pb", B, "b")
    Path("damaged.pb").write_bytes(b"\xff\xff")
    Path("damaged.npy").write_bytes(Path("a.npy").read_bytes()[:-1])

    def run(files, output="y.npy"):
        options = [word for name in files.split() for word in ("--inputs", name)]
        status = _run.main([*options, "m.onnx", "--backend", "numpy", "--output", output])
        assert Path(output).exists() == (status == 0)
        return capsys.readouterr().err if status else np.load(output).tolist()

    return run


@pytest.mark.parametrize(
    ("files", "gain"),
    [
        ("unnamed.npz", 1),
        ("three.npz", 10),
        ("first.npy second.npy", 1),
        ("b.npy gain.npy a.npy", 10),
        ("first.npy only_b.npz", 1),
        ("test_data_set_0", 1),
        ("test_data_set_0/input_1.pb test_data_set_0/input_0.pb", 1),
        ("input_0.pb a.npy", 1),
    ],
)
def test_inputs(run, files, gain):
    assert run(files) == [4 * gain, 5 * gain]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ("first.npy", 'no array for the input "b"'),
        ("b.npy only_b.npz", 'two arrays "b"'),
        ("b.npy first.npy", 'no input takes its array "arr_1"'),
        ("damaged.pb", "damaged.pb is not an ONNX tensor"),
        ("damaged.npy", "damaged.npy is not an .npy file"),
        ("..", "is a folder, but has no input_0.pb"),
    ],
)
def test_bad_inputs(run, files, message):
    assert message in run(files)


def test_names_that_the_outputs_do_not_fit(run):
    assert "name it NAME.npz" in run("unnamed.npz", "y.pb")
    model = onnx.load("m.onnx")
    model.graph.output.add(name="d")
    onnx.save(model, "m.onnx")
    assert "there are 2 outputs, so name it NAME.npz" in run("unnamed.npz")
