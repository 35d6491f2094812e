"""The converters for MindSpore's `nn` and `mint` layers, on real exports and at their edges."""

import numpy as np
import pytest

from ms_opt.dialects import ms
from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.importers import import_model
from ms_opt.runtime import compile_model
from ms_opt.runtime.pipeline import apply_passes
from ms_opt.transforms import standard_pipeline
from tests.support.mindir_exports import exports, unpack
from tests.support.model_files import Const, Mindir, assert_same, floats, ints, ops_of, run, save

X, A, V = floats(2, 4, 5, 6), floats(3, 6), floats(6)
GAMMA, BETA = floats(2, 4)
SPECIAL = np.array([np.nan, np.inf, -np.inf, 1], np.float32)
LARGEST = np.finfo(np.float32).max


@pytest.mark.parametrize("case", exports())
def test_export_gives_its_recorded_outputs(case, tmp_path):
    path, inputs, expected = unpack(case, tmp_path)
    assert_same(run(path, *inputs), expected)


@pytest.mark.parametrize("case", ["mint_gpt", "mint_vit", "mint_gated"])
def test_layer_written_with_mint_fuses(case, tmp_path):
    path, inputs, expected = unpack(case, tmp_path)
    module = import_model(path)
    apply_passes(module, standard_pipeline())
    assert sum(isinstance(op, ms.EncoderLayerOp) for op in module.walk()) == 1
    assert_same(compile_model(module, backend="numpy", optimize=False)(*inputs), expected)


def model(folder, op, operands, attributes, item=None):
    net = Mindir()
    result = net.op(op, *operands, **attributes)
    result = result if item is None else net.op("TupleGetItem", result, item)
    return save(net.returning(result), folder), *net.arrays


def case(outcome, op, *operands, item=None, **attributes):
    return pytest.param(outcome, (op, operands, attributes, item), id=op)


def instance_norm():
    centred = X - X.mean((2, 3), keepdims=True)
    normal = centred / np.sqrt(X.var((2, 3), keepdims=True) + 0.5)
    return normal * GAMMA[:, None, None] + BETA[:, None, None]


RMS_NORM = A / np.sqrt((A * A).mean(1, keepdims=True) + 0.5) * V
NO_CHANCE = np.array([[-np.inf, -np.inf], [1000, 1000]], np.float32)
CASES = [
    case(instance_norm(), "InstanceNorm", X, GAMMA, BETA, BETA, BETA, epsilon=0.5, item=0),
    case(RMS_NORM, "RmsNorm", A, V, 0.5, item=0),
    case(ints(1, 2) & 2, "BitwiseAndScalar", ints(1, 2), 2),
    case(ints(1, 2) ^ 3, "BitwiseXorScalar", ints(1, 2), 3),
    case(ints(3, 3), "BitwiseOrTensor", ints(1, 2), ints(3, 1)),
    case(ints(2, 3), "BitwiseXorTensor", ints(1, 2), ints(3, 1)),
    case([False, False], "EqScalar", ints(1, 2), 1.5),
    case([False, False], "EqScalar", ints(0, 1) > 0, 2),
    case(np.float32([0, LARGEST, -LARGEST, 1]), "NanToNum", SPECIAL, None, None, None),
    case(np.float32([-np.inf, 1000 + np.log(2)]), "LogSumExp", NO_CHANCE, (1,), False),
    case(np.abs(A).max(1), "LinalgVectorNorm", A, np.inf, (1,), False, None),
    case(A @ A.T, "Addmm", np.float32([np.nan]), A, A.T.copy(), 0, 1),
    case(np.float16([[900]]), "Addmm", *np.float16([[[0]], [[300]], [[300]]]), 1, 0.01),
    case(
        X[0][..., [0, 0, 1, 2, 3, 4, 5]], "UpsampleNearest1D", X[0], None, Const(np.float32([1.2]))
    ),
    case(X[0, :, :, :1], "ResizeLinear1D", X[0], (1,), 2),
    case(X.mean(3, keepdims=True), "AdaptiveAvgPool2D", X, output_size=(-1, 1)),
    case(np.broadcast_to(V, (2, 6)), "BroadcastToView", V, (2, -1)),
    case(np.int32([1, 3]), "CumsumExt", np.int32([1, 2]), 0, None),
    case(np.repeat(A, 2), "RepeatInterleaveInt", A, 2, None, None),
]


@pytest.mark.parametrize(("expected", "node"), CASES)
def test_row(expected, node, tmp_path):
    assert_same(run(*model(tmp_path, *node)), [expected])


@pytest.mark.parametrize(
    ("op", "attrs", "old", "new", "at", "cell"),
    [
        ("ResizeNearestNeighbor", (False, False), 6, 74, 37, 2),
        ("ResizeNearestNeighborV2", (False, False), 8, 94, 47, 3),
        ("ResizeNearestNeighborV2", (False, True), 8, 82, 20, 1),
        ("UpsampleNearest2D", (None,), 6, 74, 37, 2),
    ],
)
def test_nearest_cell_is_found_in_f32(op, attrs, old, new, at, cell, tmp_path):
    """Result `at` lies exactly on the border of two cells, and MindSpore takes the first."""
    row = np.arange(old, dtype=np.float32).reshape(1, 1, 1, old)
    (found,) = run(*model(tmp_path, op, (row, (1, new), *attrs), {}))
    assert found[0, 0, 0, at : at + 2].tolist() == [cell, cell + 1]


def test_nearest_resize_stays_one_op_where_f32_is_exact(tmp_path):
    path, _ = model(tmp_path, "ResizeNearestNeighborV2", (X, (10, 9), True, False), {})
    assert [op.name for op in ops_of(import_model(path))] == ["ms.resize"]


VOLUME = {"ksize": (2, 2, 2), "pads": (0, 0, 0), "dilation": (1, 1, 1), "strides": (1, 1, 1)}


@pytest.mark.parametrize(
    ("message", "node"),
    [
        case("max_norm", "Embedding", ints(0), A, None, 1.0, 2.0, False),
        case("operand 6 is not supported", "AvgPool2D", X, (2,), (2,), (0,), False, True, 3),
        case("must have 4 axes", "AvgPool2D", X[0], (2,), (2,), (0,), False, True, None),
        case("3-D pooling", "MaxPool3DWithArgmax", X[None], **VOLUME),
        case("transposed must be False", "Convolution", X, X, None, 1, 0, 1, True, 0, 1),
        case("training mode", "BatchNormExt", X, None, None, GAMMA, BETA, True, 0.1, 0.1),
        case("4 channels are not 3 groups", "GroupNorm", X, 3, GAMMA, BETA, 0.1),
        case("does not end in", "LayerNormExt", X, (5,), None, None, 0.1),
        case("bidirectional must be 0", "LSTM", X[0], A, A, V, bidirectional=True),
        case("output: .* but has a statistic", "RmsNorm", A, V, 0.5),
        case("decimals must be 0", "Round", A, 1),
        case("reduce must be 0", "Scatter", V, 0, ints(1), V, 1),
        case("the 0.0-norm", "LinalgVectorNorm", A, 0.0, (1,), False, None),
        case("cannot be negative", "ReflectionPad1D", X[0], (1, -1)),
        case("removes more elements", "ConstantPadND", A, (-4, -3), 0.0),
        case("half_pixel_centers, which", "ResizeNearestNeighbor", X, (3, 4), False, True),
        case("bicubic resizing from 5 to 11", "ResizeBicubic", X, (11, 12), False, True),
        case(
            "must give whole sizes",
            "UpsampleBilinear2D",
            X,
            None,
            Const(np.float32([1.5, 1.5])),
            False,
        ),
        case("operand 3 is not supported", "TransposeExtView", A, 0, 1, 2),
    ],
)
def test_refusal(message, node, tmp_path):
    with pytest.raises(MsOptError, match=message):
        import_model(model(tmp_path, *node)[0])
