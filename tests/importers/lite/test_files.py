"""`.ms` files as a whole: their weights, and the ones that are refused."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError, verify_module
from ms_opt.importers import import_model
from ms_opt.runtime import compile_model
from tests.support.lite_files import Lite, f32, i32, i64
from tests.support.model_files import assert_same, floats, ops_of, run
from tests.support.paths import TESTS

MODELS = TESTS / "models/lite"
ABS, ADD, GATHER, MATMUL, SHAPE = 1, 5, 69, 89, 130

X, W = floats(2, 9), floats(9, 9)
Q = np.arange(-40, 41, dtype=np.int8).reshape(9, 9)
SCALES, ZEROS = np.linspace(0.01, 0.05, 9), np.arange(9) - 4
CHANNELS = [
    {0: scale, 1: i32(zero), 7: f32(1.5), 8: f32(0.25)}
    for scale, zero in zip(SCALES, ZEROS, strict=True)
]


def product(weight, slots=None, attrs=None):
    model = Lite()
    model.op(MATMUL, [model.input(X), model.weight(weight, slots)], attrs)
    return model


def refused(path, message):
    with pytest.raises(MsOptError, match=f"^{re.escape(str(path))}: .*{re.escape(message)}"):
        import_model(path)


def source_of(data):
    return source_of(data.operands[0]) if isinstance(data, ms.Derived) else data


@pytest.mark.parametrize(
    ("stored", "slots", "meant"),
    [
        (W, {}, W),
        (W.astype(np.float16), {}, W.astype(np.float16)),
        (Q, {7: CHANNELS[:1]}, (Q + 4) * 0.01),
        (Q, {7: CHANNELS}, (Q - ZEROS) * SCALES * 1.5 + 0.25),
    ],
    ids=["f32", "f16", "one scale", "a scale for each channel"],
)
def test_weight_stays_in_the_file(stored, slots, meant, tmp_path):
    path = product(stored, slots).save(tmp_path)
    weight, _ = ops_of(import_model(path))
    assert path.read_bytes()[source_of(weight.data).offset :].startswith(stored.tobytes())
    assert_same(run(path, X), [X @ f32(meant)])


def test_channels_are_along_the_axis_that_each_user_implies(tmp_path):
    model = Lite()
    x, w = model.input(X), model.weight(Q, {7: CHANNELS})
    outputs = [model.op(MATMUL, [x, w]), model.op(MATMUL, [x, w], {1: np.True_})]
    outputs += [model.op(GATHER, [w, i32([7, 2]), i32(axis)]) for axis in (0, 1)]
    columns, rows = (f32((q - ZEROS) * SCALES * 1.5 + 0.25) for q in (Q, Q.T))
    expected = [X @ columns, X @ rows, rows.T[[7, 2]], columns[:, [7, 2]]]
    assert_same(run(model.save(tmp_path, outputs), X), expected)


def test_blank_quantisation_leaves_integers_alone(tmp_path):
    model = Lite()
    model.op(GATHER, [model.weight(Q, {7: [{}]}), model.input(i32([3])), i32(0)])
    assert_same(run(model.save(tmp_path), i32([3])), [Q[[3]]])


def test_f16_weight_of_f16_arithmetic_is_not_widened(tmp_path):
    model, x = Lite(), X.astype(np.float16)
    model.op(ADD, [model.input(x), x])
    assert_same(run(model.save(tmp_path), x), [x + x])


def test_external_weight(tmp_path):
    (tmp_path / "weights").write_bytes(bytes(8) + W.tobytes())
    model = product(W, {12: [{1: "weights", 2: i64(8), 3: i64(W.nbytes)}]})
    del model.tensors[1][6]
    assert_same(run(model.save(tmp_path), X), [X @ W])
    model.tensors[1][12][0][1] = "../weights"
    refused(model.save(tmp_path), "outside the model's folder")


def test_dynamic_input(tmp_path):
    model = Lite()
    model.op(SHAPE, [model.input(X, {2: i32([-1, 9]), 9: "x"})])
    refused(path := model.save(tmp_path), "--input-shape")
    assert_same(compile_model(path, backend="numpy")(X), [i32([2, 9])])


@pytest.mark.parametrize(
    ("slots", "message"),
    [
        ({10: np.True_}, "compressed by Huffman coding"),
        ({11: i32(3)}, "damaged"),
        ({8: f32([1, 2])}, "compressed by clustering"),
        ({11: i32(9)}, "compression method 9"),
        ({7: CHANNELS[:4]}, "4 scales do not fit axis -1 of [9, 9]"),
        ({2: i32([2**30, 2**10])}, "bytes, but has 81"),
        ({1: i32(12)}, "TypeId 12"),
    ],
)
def test_weight_that_is_refused(slots, message, tmp_path):
    path = product(Q, {9: "w", **slots}).save(tmp_path)
    refused(path, 'MatMulFusion (node "n0"): weight "w": ')
    refused(path, message)


def grid(scale, zero):
    return {7: [{0: np.float64(scale), 1: i32(zero)}]}


def test_packed_bits_count_up_from_the_least_integer(tmp_path):
    model = product(Q, {7: [{0: np.float64(0.5), 5: i32(4)}]})
    nibbles = np.stack([Q.view("u1") % 16, Q.view("u1") // 16], -1).ravel()[:81]
    assert_same(run(model.save(tmp_path), X), [X @ (nibbles.reshape(9, 9) * f32(0.5) - 4)])


def test_weights_of_one_name_survive_saving(tmp_path):
    model = product(W, {9: "w"})
    model.op(MATMUL, [len(model.tensors) - 1, model.weight(W.T, {9: "w"})])
    saved = tmp_path / "saved.mlir"
    subprocess.run(
        [Path(sys.executable).with_name("ms-opt"), model.save(tmp_path), "-o", saved], check=True
    )
    assert_same(compile_model(saved, backend="numpy")(X), [X @ W @ W.T])


def test_quantised_arithmetic(tmp_path):
    """Ties go away from zero after the zero point is added, and the greatest sums saturate."""
    model = Lite()
    y = model.op(ADD, [model.input(Q, grid(0.5, 3)), model.weight(Q.T, grid(0.125, -2))])
    model.tensors[y] |= {1: i32(32), **grid(0.25, 50)}
    steps = (Q - 3.0) * 2 + (Q.T + 2.0) / 2 + 50
    want = np.clip(np.trunc(steps + np.sign(steps) / 2), -128, 127).astype("i1")
    np.testing.assert_array_equal(run(model.save(tmp_path), Q)[0], want, strict=True)


@pytest.mark.parametrize(
    ("slots", "message"),
    [
        ({9: np.True_}, "is obfuscated"),
        ({10: np.True_}, "encrypted or obfuscated"),
        ({11: i32(1)}, "slot 11 is not supported"),
        ({8: [{}, {}]}, "several subgraphs"),
        ({4: np.uint32([99])}, "it has no tensor 99"),
        ({3: np.uint32([])}, '"tensor 0" is not defined'),
    ],
)
def test_graph_that_is_refused(slots, message, tmp_path):
    model = product(W)
    model.root = slots
    refused(model.save(tmp_path), message)


@pytest.mark.parametrize(
    ("version0", "tags", "message"),
    [
        (False, [3, ABS, 4], "training graph (it has ActivationGrad, Adam)"),
        (True, [134], "training graph (it has ApplyMomentum)"),
        (
            False,
            [32, ABS, 95, 95, 250],
            'Attention (node "n0"), Mfcc (node "n2" and 1 more), primitive 250',
        ),
        (True, [9], 'unsupported ops: ROIPooling (node "n0")'),
    ],
)
def test_primitives_are_refused_by_name(version0, tags, message, tmp_path):
    model = Lite(version0)
    for tag in tags:
        model.op(tag, [model.input(X)])
    refused(model.save(tmp_path), message)


def test_vendor_op(tmp_path):
    model = Lite()
    model.op(191, [model.input(X)], {0: "ThirdPartyModel"})
    refused(model.save(tmp_path), 'Custom (node "n0") is the vendor op "ThirdPartyModel"')


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\xd8\x5e\x3a\x7f" + bytes(40), "encrypted with AES-GCM"),
        (b"\x1c\0\0\0TFL3" + bytes(40), 'its identifier is "TFL3"'),
        (b"<html>Not found</html>", "not a MindSpore Lite model"),
        (b"\x01", "not a MindSpore Lite model"),
        (bytes(64), "not a MindSpore Lite model"),
    ],
)
def test_file_that_is_no_model(content, message, tmp_path):
    (path := tmp_path / "model.ms").write_bytes(content)
    refused(path, message)


def test_every_truncation_is_refused(tmp_path):
    content = product(W[:, :1]).save(tmp_path).read_bytes()
    for length in range(1, len(content) - 3):  # The last bytes may be padding.
        (path := tmp_path / f"{length}.ms").write_bytes(content[:length])
        refused(path, "truncated")


@pytest.mark.filterwarnings("error")
def test_damaged_file_is_refused_or_gives_a_valid_module(tmp_path):
    content = np.fromfile(MODELS / "mlp-int8-weights/model.ms", np.uint8)
    rng, survivors = np.random.default_rng(0), 0
    for attempt in range(200):
        damaged = content.copy()
        damaged[rng.integers(len(content), size=3)] = rng.integers(256, size=3)
        damaged.tofile(path := tmp_path / f"{attempt}.ms")
        try:
            module = import_model(path)
        except MsOptError:
            continue
        verify_module(module)
        survivors += 1
    assert 0 < survivors < 200
