"""Each ONNX converter against ONNX's reference evaluator."""

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.importers import import_model
from ms_opt.importers.onnx import noise, sequences
from ms_opt.importers.onnx.model import CONVERTERS
from ms_opt.runtime import compile_model
from tests.support.graphs import op_counts, rewritten
from tests.support.graphs import run as run_module
from tests.support.model_files import Const, assert_same, floats, ints, onnx_op, run, save
from tests.support.onnx_layer_cases import CASES as LAYER_CASES
from tests.support.onnx_layer_cases import K, V, case, recurrent
from tests.support.onnx_layer_cases import Q as QUERIES

X, Y, CUBE = floats(2, 3, 4), floats(3, 1), floats(3, 3, 3)
WHOLE, P, Q = np.round(X), X > 0, Y > 0
N, M = ints(7, -7, 7, -7, 0), ints(2, 2, -3, -3, 5)
ONES, IMAGE = floats(1, 3, 1, 2), floats(2, 4, 7, 6)
STATISTICS = [floats(4) + 1, floats(4) * 2, floats(4) - 1, abs(floats(4)) + 0.5]


def f32(value):
    return Const(np.float32(value))


UNARY = "Abs Ceil Cos Erf Exp Floor Gelu HardSigmoid HardSwish Identity LeakyRelu Neg Reciprocal"
UNARY += " Relu Round Sigmoid Sin Swish Tanh Dropout Shape Size Transpose Flatten Softmax Trilu"
UNARY += " Elu Softplus ArgMax ArgMin GlobalAveragePool"
UNARY += " Atan Asinh Cosh Sinh Tan Sign Mish Selu Celu Softsign Shrink ThresholdedRelu"
COMPARISONS = "Equal Greater GreaterOrEqual Less LessOrEqual"
REDUCTIONS = [op for op in CONVERTERS if op.startswith("Reduce")]

CASES = [
    *LAYER_CASES,
    *(
        case(f"{name}Window", Const(np.array(7)), opset=29)
        for name in ("Hann", "Hamming", "Blackman")
    ),
    case("DFT", floats(2, 5, 2), inverse=1, onesided=1),
    case("STFT", floats(1, 9, 1), Const(np.array(2)), floats(4)),
    case("ReverseSequence", X, ints(1, 2, 2)),
    *(case(op, np.tanh(X / 4), opset=29) for op in ("Acos", "Asin", "Atanh", "Expm1", "Log1p")),
    *(case(op, N, M) for op in ("BitwiseAnd", "BitwiseOr", "BitwiseXor")),
    *(case(op, X, WHOLE, opset=29) for op in ("GeGLU", "SwiGLU")),
    *(case("BitShift", N, M, direction=side, opset=28) for side in ("LEFT", "RIGHT")),
    case("BitwiseNot", N.astype(np.uint8)),
    case("Acosh", abs(X) + 1),
    case("IsInf", np.float32([np.inf, -np.inf, np.nan, 1]), detect_negative=0),
    *(case(op, X) for op in UNARY.split()),
    *(case(op, abs(X)) for op in ("Log", "Sqrt")),
    *(case(op, X, Y) for op in ("Add", "Sub", "Mul", "Div", "PRelu")),
    *(case(op, WHOLE, np.round(Y)) for op in COMPARISONS.split()),
    *(case(op, P, Q) for op in ("And", "Or", "Xor")),
    *(case(op, X, Y, floats(4)) for op in ("Max", "Min", "Sum", "Mean")),
    *(case(op, abs(X) if "Log" in op else X, [-1, 0]) for op in REDUCTIONS),
    *(case(op, abs(X), keepdims=0) for op in REDUCTIONS),
    case("ReduceMean", X, axes=[1], keepdims=0, opset=13),
    case("ReduceSum", X, [], noop_with_empty_axes=1),
    case("ReduceSum", X, []),
    case("Conv", IMAGE, floats(5, 4, 3, 2), floats(5), pads=[0, 1, 2, 3], strides=[2, 1]),
    case("Conv", IMAGE, floats(6, 2, 2, 3), group=2, dilations=[3, 2], kernel_shape=[2, 3]),
    case("Conv", IMAGE, floats(4, 1, 2, 2), group=4, auto_pad="SAME_LOWER"),
    case("Conv", IMAGE, floats(3, 4, 2, 4), auto_pad="SAME_UPPER"),
    case("Conv", X, floats(2, 3, 3), floats(2), pads=[2, 1], strides=[2]),
    case("MaxPool", IMAGE, kernel_shape=[3, 2], pads=[1, 0, 2, 1], strides=[2, 1]),
    case("MaxPool", IMAGE, kernel_shape=[2, 2], strides=[2, 2], dilations=[1, 2], ceil_mode=1),
    case("MaxPool", X, kernel_shape=[2], auto_pad="VALID"),
    case("AveragePool", IMAGE, kernel_shape=[3, 2], pads=[1, 0, 2, 1]),
    case("AveragePool", IMAGE, kernel_shape=[3, 2], pads=[1, 0, 2, 1], count_include_pad=1),
    case("AveragePool", IMAGE, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1),
    case("AveragePool", IMAGE, kernel_shape=[2, 3], strides=[2, 2], auto_pad="SAME_UPPER"),
    case("GlobalAveragePool", IMAGE),
    case("GlobalMaxPool", IMAGE),
    case("BatchNormalization", IMAGE, *STATISTICS, epsilon=0.1),
    case("BatchNormalization", floats(3, 4), *STATISTICS),
    case("Pad", X, [0, 1, 2, 1, 0, 3], f32(1.5)),
    case("Pad", X, pads=[0, 1, 2, 1, 0, 3], value=1.5, opset=10),
    *(case("Pad", X, [2, 1], None, [-1], mode=mode) for mode in ("reflect", "edge", "wrap")),
    case("ArgMax", WHOLE, axis=-1, keepdims=0, select_last_index=1),
    case("ArgMin", WHOLE, axis=1, select_last_index=1),
    case("TopK", WHOLE, [3], results=2),
    case("TopK", WHOLE, [2], axis=1, largest=0, results=2),
    case("Elu", X, alpha=0.5),
    case("Not", P),
    case("IsNaN", np.where(P, X, np.nan)),
    case("Where", Q, X, floats(4)),
    case("Div", N, M),
    case("Mod", N, M),
    case("Mod", N, M, fmod=1),
    case("Pow", abs(X), Y),
    case("Pow", X, [3]),
    case("Pow", ints(4, 10, 2), np.float32([0.5, 1.5, 3])),
    case("Pow", N.astype(np.int32), abs(M)),
    case("Cast", X, to=TensorProto.INT32),
    case("CastLike", X, N),
    case("Clip", X, f32(-1), f32(0.5)),
    case("Clip", X, None, f32(0.5)),
    case("Clip", X, min=-1.0, opset=9),
    case("Dropout", X, f32(0.3), Const(False), results=2),
    case("Gelu", X, approximate="tanh"),
    case("Swish", X, alpha=1.5),
    case("HardSigmoid", X, alpha=0.3, beta=0.4),
    case("LeakyRelu", X, alpha=1.5),
    case("Constant", value=numpy_helper.from_array(floats(9, 9))),
    case("Constant", value_int=3),
    case("Constant", value_ints=[3]),
    case("Constant", value_float=0.5),
    case("Constant", value_floats=[0.5, 2.0]),
    case("ConstantOfShape", [2, 3]),
    case("ConstantOfShape", [2, 0], value=numpy_helper.from_array(np.float32([2]))),
    case("ConstantOfShape", [2], value=numpy_helper.from_array(ints(2**62 + 1))),
    case("Shape", X, start=1, end=-1),
    case("Range", Const(10), Const(3), Const(-3)),
    case("Range", f32(1), f32(2.1), f32(0.25)),
    case("Range", Const(5), Const(3), Const(1)),
    case("MatMul", X, floats(5, 1, 4, 2)),
    case("MatMul", X, floats(4)),
    case("MatMul", floats(3), X),
    case("MatMul", floats(3), floats(3)),
    case("Gemm", floats(2, 3), floats(3, 4)),
    case("Gemm", floats(3, 3), floats(3, 3), floats(3), transA=1),
    case("Gemm", floats(2, 3), floats(4, 3), floats(2, 1), transB=1, alpha=0.5, beta=3.0),
    case("Gemm", X, floats(3, 5), floats(5), transA=1, opset=29),
    case("Gemm", floats(3), floats(3, 5), transA=1, opset=29),
    case("LayerNormalization", X, floats(4)),
    case("LayerNormalization", X, floats(3, 4), floats(3, 4), axis=1, epsilon=0.5, results=3),
    case("LayerNormalization", CUBE, floats(3), floats(3, 1), axis=-2),
    case("RMSNormalization", X, floats(4), epsilon=0.5),
    case("RMSNormalization", X, floats(2, 3, 4), axis=0),
    case("Softmax", CUBE, axis=1),
    case("LogSoftmax", X, axis=0),
    case("Reshape", X, [0, -1, 2]),
    case("Reshape", floats(2, 0), [0, 5], allowzero=1),
    case("Flatten", X, axis=-1),
    case("Flatten", X, axis=0),
    case("Flatten", X, axis=3),
    case("Squeeze", ONES),
    case("Squeeze", ONES, [-2]),
    case("Squeeze", ONES, axes=[0], opset=11),
    case("Unsqueeze", X, [-1, 1]),
    case("Unsqueeze", X, axes=[0, 2], opset=11),
    case("Transpose", CUBE, perm=[1, 2, 0]),
    case("Expand", ONES, [2, 1, 1, 4, 1]),
    case("Tile", ONES, [2, 2, 1, 3]),
    case("Tile", X, [1, 0, 2]),
    case("Concat", X, floats(2, 1, 4), axis=-2),
    case("Split", X, [1, 3], axis=-1, results=2),
    case("Split", floats(7), num_outputs=3, results=3),
    case("Split", X, axis=2, results=2, opset=13),
    case("Split", X, axis=1, split=[2, 1], results=2, opset=11),
    case("Slice", X, [1, -2], [2**63 - 1, 9]),
    case("Slice", X, [-1, 0], [-(2**63), 3], [-1, 1], [-2, 2]),
    case("Slice", X, starts=[1], ends=[-1], axes=[2], opset=9),
    case("Gather", X, ints([0, -1], [2, 1]), axis=1),
    case("Gather", X, Const(1)),
    case("GatherElements", floats(2, 3), ints([2, 0], [1, 1]), axis=1),
    case("GatherND", X, ints([1, 2], [0, 0])),
    case("GatherND", X, ints([2], [0]), batch_dims=1),
    case("Trilu", X, Const(1)),
    case("Trilu", X, Const(-1), upper=0),
]


def test_every_row_has_a_case():
    """ONNX Runtime's ops, and those with graphs, sequences or noise, have files of their own."""
    standard = {name for name in CONVERTERS if not name.startswith("com.microsoft.")}
    elsewhere = {"If", "Loop", "Scan", "SimplifiedLayerNormalization", *sequences.CONVERTERS}
    elsewhere |= {"NonMaxSuppression", *noise.CONVERTERS}
    assert {each.id for each in CASES} == standard - elsewhere


@pytest.mark.parametrize(("op", "operands", "attrs"), CASES)
def test_row(op, operands, attrs, tmp_path):
    model, feeds = onnx_op(op, *operands, **attrs)
    expected = ReferenceEvaluator(model).run(None, feeds)
    assert_same(run(save(model, tmp_path), *feeds.values()), expected)


@pytest.mark.parametrize(
    ("op", "operands", "attrs", "axes"),
    [
        ("Attention", (QUERIES, K, V, floats(3, 4)), {"is_causal": 1}, (0, 2)),
        ("Attention", (X, X, X), {"q_num_heads": 2, "kv_num_heads": 2}, (0, 1)),
        ("RotaryEmbedding", (X, floats(2, 3, 1), floats(2, 3, 1)), {"num_heads": 2}, (0, 1)),
        ("Einsum", (X, floats(2, 5, 4)), {"equation": "bsd,btd->bst"}, (0, 1)),
        ("GroupNormalization", (IMAGE, *map(Const, STATISTICS[:2])), {"num_groups": 2}, (0, 2, 3)),
        ("InstanceNormalization", (IMAGE, *map(Const, STATISTICS[:2])), {}, (0, 2, 3)),
        ("Resize", (IMAGE, None, Const(np.float32([1, 1, 2, 2]))), {}, (0,)),
        ("GRU", (floats(4, 3, 2), *map(Const, recurrent(3)[1:])), {"hidden_size": 5}, (1,)),
        ("LSTM", (floats(4, 3, 2), *map(Const, recurrent(4)[1:])), {"hidden_size": 5}, (0, 1)),
    ],
)
def test_sizes_may_be_unknown(op, operands, attrs, axes, tmp_path):
    model, feeds = onnx_op(op, *operands, **attrs)
    expected = ReferenceEvaluator(model).run(None, feeds)
    for info in model.graph.input:
        for axis, dim in enumerate(info.type.tensor_type.shape.dim):
            if axis in axes:
                dim.dim_param = "unknown"
    assert_same(run(save(model, tmp_path), *feeds.values()), expected)


@pytest.mark.parametrize("backend", ["numpy", "c"])
def test_the_last_bin_of_a_steady_signal_has_a_phase(backend, tmp_path):
    """PyTorch exports a phase as atan(imaginary / real), which for 0 + 0i is NaN."""
    hann = np.float32(0.5 - 0.5 * np.cos(np.arange(20) * np.pi / 10))
    steady = np.repeat(floats(300, 1, 1), 20, axis=1)
    model, _ = onnx_op("STFT", steady, Const(np.array(5)), Const(hann))
    (spectrum,) = compile_model(save(model, tmp_path), backend)(steady)
    assert spectrum[:, :, -1].any(-1).all()


# The reference evaluator departs from the specification, or from ONNX Runtime, in the next five.


@pytest.mark.parametrize("given", [Const, np.array], ids=["constants", "inputs"])
@pytest.mark.parametrize("bounds", [(0, 2**53 + 1, 2**52), (2**63 - 1, -(2**63), -(2**63 - 1))])
def test_range_counts_integers_exactly(given, bounds, tmp_path):
    model, feeds = onnx_op("Range", *map(given, bounds))
    assert_same(run(save(model, tmp_path), *feeds.values()), [ints(*range(*bounds))])


@pytest.mark.parametrize(
    ("scale", "coordinates", "rounding", "cells"),
    [
        (1.2, "asymmetric", "floor", [0, 0, 1, 2, 3, 4, 5, 5, 6]),
        (0.7, "half_pixel", "round_prefer_floor", [0, 2, 3, 4, 6]),
    ],
)
def test_nearest_cell_is_not_moved_by_the_rounding_of_a_scale(
    scale, coordinates, rounding, cells, tmp_path
):
    attrs = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
    model, _ = onnx_op("Resize", x := floats(8), None, f32([scale]), **attrs)
    assert_same(run(save(model, tmp_path), x), [x[cells]])


def test_old_softmax_is_over_all_later_axes(tmp_path):
    model, _ = onnx_op("Softmax", X, opset=11)
    assert_same(run(save(model, tmp_path), X), [np.exp(X) / np.exp(X).sum((1, 2), keepdims=True)])


def test_old_clip_is_bounded_by_the_largest_f32(tmp_path):
    model, _ = onnx_op("Clip", x := np.float32([np.inf, -np.inf]), min=0.0, opset=9)
    assert_same(run(save(model, tmp_path), x), [np.float32([np.finfo(np.float32).max, 0])])


def test_backward_slice_clamps_its_start_to_the_first_element(tmp_path):
    model, _ = onnx_op("Slice", X, [-9], [-9], [1], [-1])
    assert_same(run(save(model, tmp_path), X), [X[:, :1]])


@pytest.mark.parametrize(("op", "gates", "results"), [("RNN", 1, 2), ("GRU", 3, 2), ("LSTM", 4, 3)])
def test_each_sequence_stops_at_its_own_length(op, gates, results, tmp_path):
    def outputs(*operands):
        model, feeds = onnx_op(op, *operands, direction="bidirectional", results=results)
        return run(save(model, tmp_path), *feeds.values())

    (x, *weights), lengths = recurrent(gates, 2), np.int32([2, 4, 1])
    y, *states = outputs(x, *weights, lengths)
    for row, length in enumerate(lengths):
        own = [y[:length, :, [row]], *(state[:, [row]] for state in states)]
        assert_same(own, outputs(x[:length, [row]], *weights))
        assert not y[length:, :, row].any()
    assert not any(map(np.any, outputs(x, *weights, 0 * lengths, floats(2, 3, 5))))


@pytest.mark.parametrize("mask", [None, floats(3, 5), floats(2, 1, 3, 5) > 0])
@pytest.mark.parametrize("attrs", [{}, {"is_causal": 1, "softcap": 2.0}])
def test_attention_fuses(mask, attrs, tmp_path):
    model, feeds = onnx_op("Attention", QUERIES, K, V, mask, **attrs)
    module = rewritten(import_model(save(model, tmp_path)), "attention-fusion")
    counts = op_counts(module)
    assert (counts["ms.attention"], counts["ms.softmax"], counts["ms.broadcast"]) == (1, 0, 0)
    assert_same(run_module(module, *feeds.values()), ReferenceEvaluator(model).run(None, feeds))


@pytest.mark.parametrize(
    ("op", "operands", "attrs", "expected"),
    [
        ("ReduceL2", [[300, 400]], {}, [500]),
        ("LogSoftmax", [[0, -8]], {}, [-0.0003354, -8]),
        ("Mean", [[40000], [50000]], {}, [45000]),
        ("Gemm", [[[300]], [[300]]], {"alpha": 0.01}, [[900]]),
        ("Gemm", [[[0]], [[0]], [[60000]]], {"beta": 1e-7}, [[0.006]]),
    ],
)
def test_steps_of_one_op_are_not_rounded_to_f16(op, operands, attrs, expected, tmp_path):
    model, feeds = onnx_op(op, *np.float16(operands), **attrs)
    (y,) = run(save(model, tmp_path), *feeds.values())
    assert y.dtype == np.float16
    np.testing.assert_allclose(y, expected, rtol=1e-3)


def refusal(message, op, *operands, **attrs):
    return pytest.param(message, op, operands, attrs, id=message)


@pytest.mark.parametrize(
    ("message", "op", "operands", "attrs"),
    [
        refusal('attribute "alpha" is not supported', "Relu", X, alpha=1.0),
        refusal("cannot serve 3 heads", "Attention", QUERIES[:, :3], K, V),
        refusal("does not broadcast to the scores", "Attention", QUERIES, K, V, floats(2, 5)),
        refusal("cannot rotate 3 of 6", "RotaryEmbedding", QUERIES, X, X, rotary_embedding_dim=3),
        refusal("cannot be padded", "Conv", IMAGE[None], IMAGE[None], pads=[2**31, *[0] * 5]),
        refusal("i64", "NonMaxSuppression", X, np.ones((2, 1, 3), np.int64)),
        refusal("either scales or sizes", "Resize", IMAGE),
        refusal('activation "mish" is not', "RNN", *recurrent(1), activations=["Mish"]),
        refusal("input_forget must be 0", "LSTM", *recurrent(4), input_forget=1),
        refusal("W must", "GRU", *recurrent(4)),
        refusal("has an invalid result", "Einsum", X, equation="ijk->ii"),
        refusal("differ in size", "Einsum", floats(3, 2), floats(2, 2), equation="ij,ij"),
        refusal("are not 3 groups", "GroupNormalization", IMAGE, X, X, num_groups=3),
        refusal("does not fit blocks of 2", "QuantizeLinear", X, X, block_size=2),
        refusal("operand 1 is not supported", "Relu", X, X),
        refusal("result 1 is not supported", "Relu", X, results=2),
        refusal('attribute "axes" is not supported', "Squeeze", ONES, [0], axes=[2]),
        refusal("operand 1 must be a tensor, but is missing", "Add", X),
        refusal("[2, 3, 4] and [5] do not broadcast", "Add", X, floats(5)),
        refusal("axis must be an integer, but is missing", "Concat", X),
        refusal("axis must be an integer, but is 1.5", "Concat", X, axis=1.5),
        refusal("axis must be an integer, but has 2 elements", "Concat", X, axis=[0, 1]),
        refusal("axes must be constant", "ReduceSum", X, ints(0)),
        refusal("shape must be a list of integers", "Reshape", X, f32(24)),
        refusal("copies an axis", "Reshape", X, [2, 3, 4, 0]),
        refusal("the element type STRING is not supported", "Cast", X, to=TensorProto.STRING),
        refusal("must be 'none' or 'tanh', but is 'x'", "Gelu", X, approximate="x"),
        refusal("stash_type must be 1", "LayerNormalization", X, floats(4), stash_type=11),
        refusal("cannot broadcast [2, 3, 4] to [4]", "LayerNormalization", floats(4), X),
        refusal("training mode", "Dropout", X, None, Const(True)),
        refusal("only 1-D and 2-D images", "ConvTranspose", IMAGE[None], IMAGE[None]),
        refusal("kernel_shape does not agree", "Conv", IMAGE, IMAGE, kernel_shape=[3, 3]),
        refusal("strides must have 2 values", "Conv", IMAGE, IMAGE, strides=[1]),
        refusal("result 1 is not supported", "MaxPool", X, kernel_shape=[2], results=2),
        refusal("training mode", "BatchNormalization", IMAGE, *STATISTICS, training_mode=1),
        refusal("one value for each channel", "BatchNormalization", X, *STATISTICS),
        refusal("removes more elements", "Pad", X, [-2, 0, 0, -1, 0, 0]),
        refusal("cannot take 5 of the 4", "TopK", X, [5], results=2),
        refusal("must be a matrix", "Gemm", floats(2, 3), X),
        refusal("0.5 is not a value of int64", "Gemm", ints([1]), ints([2]), alpha=0.5),
        refusal("rank 3 has no axis 3", "Softmax", X, axis=3),
        refusal("does not have size 1", "Squeeze", X, [0]),
        refusal("repeats an axis", "Unsqueeze", X, [0, -5]),
        refusal("cannot repeat", "Tile", X, [2]),
        refusal("cannot split 3 elements", "Split", X, axis=1, results=2, opset=13),
        refusal("3 parts do not make 2 results", "Split", X, num_outputs=3, results=2),
        refusal("differ in length", "Slice", X, [0], [1, 1]),
        refusal("step of a range must not be 0", "Range", Const(0), Const(1), Const(0)),
        refusal("too many", "Range", Const(0), Const(2**40), Const(1)),
        refusal("cannot have the shape [-2]", "ConstantOfShape", [-2]),
    ],
)
def test_refusal(message, op, operands, attrs, tmp_path):
    path = save(onnx_op(op, *operands, **attrs)[0], tmp_path)
    with pytest.raises(MsOptError) as error:
        import_model(path)
    assert str(error.value).startswith(f'{path}: {op} (node "it"): ')
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("op", "expected"),
    [("ReduceMean", [2, -2]), ("ReduceL2", [4, 4]), ("ReduceLogSumExp", [4, 0])],
)
def test_reductions_of_integers_truncate(op, expected, tmp_path):
    x = np.int32([[1, 4], [-1, -4]])
    model, _ = onnx_op(op, x, [1], keepdims=0)
    assert_same(run(save(model, tmp_path), x), [np.int32(expected)])


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk->ik", [(2, 1), (3, 4)]),
        ("ij,jk->ik", [(2, 3), (1, 4)]),
        ("bij,bjk->bik", [(1, 3, 1), (3, 3, 3)]),
        ("ij,ij,ij->i", [(2, 1), (1, 3), (2, 3)]),
        ("...j,...j->", [(2, 1, 4), (3, 1)]),
    ],
)
def test_einsum_broadcasts_axes_of_size_1(equation, shapes, tmp_path):
    arrays = [floats(*shape) for shape in shapes]
    model, _ = onnx_op("Einsum", *arrays, equation=equation)
    assert_same(run(save(model, tmp_path), *arrays), [np.einsum(equation, *arrays, optimize=True)])


def test_an_rnn_with_its_default_activations_written_out(tmp_path):
    operands = floats(4, 3, 2), *map(Const, recurrent(1)[1:])
    plain, feeds = onnx_op("RNN", *operands, hidden_size=5)
    model, _ = onnx_op("RNN", *operands, hidden_size=5, activations=["Tanh", "Tanh"])
    expected = ReferenceEvaluator(plain).run(None, feeds)
    assert_same(run(save(model, tmp_path), *feeds.values()), expected)
