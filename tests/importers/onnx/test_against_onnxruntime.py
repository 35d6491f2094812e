"""Ops that ONNX's reference evaluator lacks, or has only in part, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx.helper import make_node

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.lowering.kernels import lower
from ms_opt.runtime import compile_model, load_module
from tests.support.graphs import assert_close, op_counts, rewritten
from tests.support.model_files import Const, onnx_input, onnx_model, onnx_op, run, save
from tests.support.paths import MODELS

RNG = np.random.default_rng(0)


def x(*shape):
    return RNG.standard_normal(shape, "f4")


def w(*shape):
    return Const(x(*shape) / 2)


def i32(*values):
    return np.array(values, "i4")


def session_for(model, options=None):
    model.ir_version = 10
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    if options is None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def standard(op, *operands, **attributes):
    return pytest.param(*onnx_op(op, *operands, opset=20, **attributes), id=op)


def fused(op, *operands, **attributes):
    return standard(op, *operands, domain="com.microsoft", **attributes)


X, IMAGE, VOLUME, STEPS = x(2, 5, 32), x(2, 3, 6, 5), x(2, 4, 5, 6, 7), x(6, 3, 4)
IDS, MASK = RNG.integers(0, 7, (2, 5), "i4"), i32([1, 1, 1, 1, 1], [1, 1, 1, 0, 0])
NORM, ANGLES = (w(32), w(32)), [Const(f(x(20, 8))) for f in (np.cos, np.sin)]
TABLES = w(7, 32), w(9, 32), w(2, 32)
GROUPED = {"num_heads": 4, "kv_num_heads": 2, "results": 3}

CASES = [
    *(fused(op, X) for op in ("Gelu", "FastGelu", "QuickGelu")),
    *(fused(op, X, w(32)) for op in ("BiasGelu", "FastGelu")),
    fused("FusedMatMul", x(2, 4, 3), x(5, 4), transA=1, transB=1, alpha=0.3),
    fused("FusedMatMul", x(3, 2, 4), x(5, 2, 4), transBatchA=1, transBatchB=1, transB=1),
    fused("FusedGemm", x(3, 4), w(5, 4), w(5), transB=1, activation="Relu"),
    fused("FusedGemm", x(3, 4), w(4, 5), activation="LeakyRelu", activation_alpha=0.3),
    fused("FusedConv", IMAGE, w(4, 3, 2, 2), w(4), x(2, 4, 5, 4), activation="Relu"),
    fused("FusedConv", IMAGE, w(4, 3, 2, 2), activation="Clip", activation_params=[-0.5, 1.0]),
    fused(
        "FusedConv", IMAGE, w(4, 3, 1, 1), activation="HardSigmoid", activation_params=[0.3, 0.4]
    ),
    fused("SkipLayerNormalization", X, x(2, 5, 32), *NORM, w(32), epsilon=0.1),
    fused("SkipLayerNormalization", X, x(5, 32), w(32)),
    fused("SkipSimplifiedLayerNormalization", X, x(2, 5, 32), *NORM, epsilon=0.1),
    standard("SimplifiedLayerNormalization", X, w(32), epsilon=0.1),
    fused("EmbedLayerNormalization", IDS, IDS % 2, *TABLES, *NORM, MASK, results=3),
    fused("EmbedLayerNormalization", IDS, None, *TABLES[:2], None, *NORM, None, 6 - IDS, results=2),
    *(
        fused("Attention", X, w(32, 36), w(36), mask, num_heads=3)
        for mask in (None, MASK, i32(5, 2), np.tile(np.tri(5, dtype="i4"), (2, 1, 1)))
    ),
    fused(
        *("Attention", X, w(32, 36), w(36), None, None, x(1, 2, 5, 5)),
        **{"num_heads": 2, "qkv_hidden_sizes": [8, 8, 20], "scale": 0.1},
    ),
    fused(
        *("Attention", X, w(32, 36), w(36), None, x(2, 2, 3, 4, 4)),
        **{"num_heads": 3, "unidirectional": 1, "results": 2},
    ),
    fused("MultiHeadAttention", x(2, 3, 32), X, x(2, 5, 8), w(72), MASK, num_heads=4),
    fused("MultiHeadAttention", X, x(2, 4, 3, 8), x(2, 4, 3, 8), num_heads=4),
    fused(
        *("MultiHeadAttention", X, -X, X * 2, None, None, x(2, 1, 5, 8), *x(2, 2, 4, 3, 8)),
        **{"num_heads": 4, "unidirectional": 1, "results": 3},
    ),
    fused(
        *("GroupQueryAttention", x(2, 5, 64), X, -X, None, None, i32(4, 4), np.array(5, "i4")),
        **GROUPED | {"softcap": 2.0, "local_window_size": 2},
    ),
    *(
        fused(
            *("GroupQueryAttention", x(1, count, 128), None, None, *x(2, 1, 2, 4, 16)),
            *(i32(3 + count), np.array(4 + count, "i4"), *ANGLES),
            **GROUPED | {"do_rotary": 1, "rotary_interleaved": int(count > 1)},
        )
        for count in (1, 3)
    ),
    fused("RotaryEmbedding", X, [3], *ANGLES),
    fused("RotaryEmbedding", x(2, 3, 5, 16), IDS.astype("i8"), *ANGLES, interleaved=1),
    fused("RotaryEmbedding", X, IDS.astype("i8"), *ANGLES, num_heads=1, rotary_embedding_dim=16),
    standard("Conv", VOLUME, w(6, 2, 2, 3, 2), w(6), group=2, pads=[1, 0, 2, 2, 1, 0]),
    standard("Conv", VOLUME, w(3, 4, 2, 2, 1), strides=[2, 1, 3], dilations=[2, 3, 1]),
    *(
        standard("Conv", VOLUME, w(3, 4, 2, 3, 4), strides=[2, 2, 1], auto_pad=side)
        for side in ("SAME_LOWER", "SAME_UPPER")
    ),
    standard("MaxPool", VOLUME, kernel_shape=[2, 3, 2], strides=[2, 2, 3], ceil_mode=1),
    standard("AveragePool", VOLUME, kernel_shape=[3, 2, 3], pads=[2, 1, 0, 1, 0, 2]),
    standard("ReverseSequence", STEPS, np.array([6, 1, 4])),
    standard("ReverseSequence", x(3, 3), np.array([2, 3, 1]), batch_axis=0, time_axis=1),
    standard("NonMaxSuppression", x(2, 40, 4), x(2, 3, 40), [2**62], Const(np.float32([0.1]))),
    standard(
        *("NonMaxSuppression", abs(x(1, 30, 4)), x(1, 2, 30), np.array([9])),
        *(Const(np.float32([each])) for each in (0.2, 0.4)),
        center_point_box=1,
    ),
    standard("NonMaxSuppression", x(1, 3, 4), x(1, 2, 3)),
    standard("DFT", x(2, 7, 3, 2), Const(np.array(9)), Const(np.array(1))),
    standard("DFT", x(2, 3, 8, 2), Const(np.array(5)), inverse=1),
    standard("DFT", x(2, 12, 1), onesided=1),
    standard("STFT", x(2, 37, 1), Const(np.array(5)), w(12)),
    standard("STFT", x(1, 20, 2), Const(np.array(4)), None, Const(np.array(8)), onesided=0),
    *(standard(f"{name}Window", Const(np.array(9))) for name in ("Hann", "Hamming", "Blackman")),
    standard("HannWindow", Const(np.array(8)), periodic=0),
    standard(
        *("LSTM", STEPS, w(2, 8, 4), w(2, 8, 2), w(2, 16), i32(6, 0, 3)),
        activations=["HardSigmoid", "Softsign", "Affine", "Sigmoid", "ScaledTanh", "Elu"],
        activation_alpha=[0.3, 0.7, 0.9, 1.2],
        activation_beta=[0.4, 0.1, 0.6],
        **{"direction": "bidirectional", "hidden_size": 2, "results": 3},
    ),
]


@pytest.mark.parametrize(("model", "feeds"), CASES)
def test_one_node(model, feeds, tmp_path):
    want = session_for(model).run(None, feeds)
    assert_close(run(save(model, tmp_path), *feeds.values()), want, 2e-5)


def test_a_past_with_room_to_spare_is_an_error(tmp_path):
    operands = x(1, 1, 128), None, None, *x(2, 1, 2, 9, 16), i32(4), np.array(5, "i4")
    model, feeds = onnx_op("GroupQueryAttention", *operands, domain="com.microsoft", **GROUPED)
    with pytest.raises(MsOptError, match="assert"):
        run(save(model, tmp_path), *feeds.values())


def test_layers_fuse_again_after_its_optimiser(tmp_path):
    case, options = MODELS / "onnx/dynamic-bert-legacy", onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path := tmp_path / "optimised.onnx")
    feeds = dict(np.load(case / "inputs.npz"))
    want = session_for(onnx.load(case / "model.onnx"), options).run(None, feeds)
    assert "com.microsoft" in {node.domain for node in onnx.load(path).graph.node}
    assert op_counts(rewritten(load_module(path), "layer-fusion"))["ms.encoder_layer"] == 2
    assert_close(list(compile_model(path, "numpy").run(feeds).values()), want, 2e-5)


def body(nodes, inputs, outputs):
    types = {"i": ((), "i8"), "go": ((), bool), "more": ((), bool)}
    inputs, outputs = (
        [onnx_input(name, *types.get(name, (None,))) for name in names.split()]
        for names in (inputs, outputs)
    )
    return helper.make_graph(nodes, "body", inputs, outputs)


def constant(name, value):
    return make_node("Constant", [], [name], value=numpy_helper.from_array(np.asarray(value)))


CELL = [make_node("Add", ["h", "row"], ["sum"]), make_node("Tanh", ["sum"], ["new"])]
CELL += [make_node("Mul", ["h", "row"], ["out"])]
ROW = make_node("Gather", ["x", "i"], ["row"])
START = [constant("zero", 0), make_node("Gather", ["x", "zero"], ["first"]), constant("true", True)]
LENGTH = [make_node("Shape", ["x"], ["shape"]), make_node("Gather", ["shape", "zero"], ["n"])]


def loop(condition):
    graph = body([ROW, *CELL, condition], "i go h", "more new out")
    return [*START, *LENGTH, make_node("Loop", ["n", "true", "first"], ["last", "y"], body=graph)]


LOOPS = {
    "loop": loop(make_node("Identity", ["go"], ["more"])),
    "scan": [
        *START,
        make_node(
            *("Scan", ["first", "x"], ["last", "y"]),
            body=body(CELL, "h row", "new out"),
            **{"num_scan_inputs": 1, "scan_input_directions": [1]},
            **{"scan_output_axes": [-1], "scan_output_directions": [1]},
        ),
    ],
    "gru": [
        *(constant(name, x(2, 15, n) / 2) for name, n in (("w", 4), ("r", 5))),
        make_node("GRU", ["x", "w", "r"], ["y", "last"], hidden_size=5, direction="bidirectional"),
    ],
}


def check_sizes(nodes, backend, folder, sizes):
    model = onnx_model(nodes, [onnx_input("x", ["steps", "batch", 4])], ["last", "y"], opset=20)
    theirs, ours = session_for(model), compile_model(save(model, folder), backend)
    for size in sizes:
        assert_close(ours(given := x(*size, 4)), theirs.run(None, {"x": given}), 2e-5)


@pytest.mark.parametrize("backend", ["numpy", "c"])
@pytest.mark.parametrize("name", LOOPS)
def test_loops_of_any_length(name, backend, tmp_path):
    check_sizes(LOOPS[name], backend, tmp_path, [(7, 3), (1, 1), (4, 4), (5000, 2)])


@pytest.mark.parametrize("backend", ["numpy", "c"])
def test_the_outputs_of_a_loop_that_may_stop_early(backend, tmp_path):
    nodes = [constant("two", 2), *loop(make_node("Less", ["i", "two"], ["more"]))]
    check_sizes(nodes, backend, tmp_path, [(7, 3), (2, 2)])


def test_outputs_are_written_in_place(tmp_path):
    model = onnx_model(LOOPS["loop"], [onnx_input("x", [9, 3, 4])], ["last", "y"])
    lower(module := load_module(save(model, tmp_path)))
    (repeated,) = (op.after_region for op in module.walk() if op.name == "scf.while")
    assert op_counts(repeated)["kernel.scatter"] == 1
    copied = [op.input.type for op in repeated.walk() if op.name == "kernel.copy"]
    assert copied
    assert not any("9x3x4" in str(each) or "108x" in str(each) for each in copied)


def test_sequences(tmp_path):
    nodes = [
        *(constant(name, n) for name, n in (("two", 2), ("back", -1), ("one", 1))),
        make_node("SplitToSequence", ["x", "two"], ["a"], axis=1),
        make_node("SequenceAt", ["a", "back"], ["tail"]),
        make_node("SequenceErase", ["a", "one"], ["b"]),
        make_node("SequenceInsert", ["b", "x", "back"], ["c"]),
        make_node("ConcatFromSequence", ["c"], ["joined"], axis=1),
        make_node("SequenceLength", ["c"], ["count"]),
        make_node("SequenceEmpty", [], ["d"]),
        make_node("SequenceInsert", ["d", "tail"], ["e"]),
        make_node("ConcatFromSequence", ["e"], ["wrapped"], axis=0, new_axis=1),
        make_node("SequenceConstruct", ["x", "x"], ["f"]),
        make_node("ConcatFromSequence", ["f"], ["pair"], axis=-1, new_axis=1),
    ]
    inputs = [onnx_input("x", X.shape)]
    model = onnx_model(nodes, inputs, ["joined", "count", "wrapped", "pair"], opset=20)
    assert_close(run(save(model, tmp_path), X), session_for(model).run(None, {"x": X}), 0)
    with pytest.raises(MsOptError, match="not a sequence"):
        load_module(save(onnx_model(nodes, inputs, ["c"]), tmp_path))
