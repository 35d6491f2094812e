"""Each MindIR converter against NumPy."""

import math

import numpy as np
import pytest

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.importers import import_model
from ms_opt.importers.mindir import gradients, scalars, state
from ms_opt.importers.mindir.model import CONVERTERS
from tests.importers.mindir.test_layers import CASES as LAYER_CASES
from tests.support.mindir_exports import exported_ops
from tests.support.model_files import Const, Mindir, assert_same, floats, ints, ops_of, run, save

X, Y, CUBE, ONES = floats(2, 3, 4), floats(3, 1), floats(3, 3, 3), floats(1, 3, 1)
A, B, V3, V4, G = floats(3, 3), floats(3, 3), floats(3), floats(4), floats(3, 4)
P, Q, PICKS = X > 0, Y > 0, ints([2, 0], [1, 1], [0, 2])
INT32, FLOAT32 = 34, 43


def layer_norm(x, axes, gamma, beta, epsilon):
    centred = x - x.mean(axes, keepdims=True)
    return centred / np.sqrt(x.var(axes, keepdims=True) + epsilon) * gamma + beta


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


UNARY = {
    "Abs": np.abs,
    "Ceil": np.ceil,
    "Cos": np.cos,
    "Erf": np.vectorize(math.erf, [np.float32]),
    "Exp": np.exp,
    "Flatten": lambda x: x.reshape(2, 12),
    "Floor": np.floor,
    "GeLU": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "HSigmoid": lambda x: np.clip(x + 3, 0, 6) / 6,
    "HSwish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "Identity": np.copy,
    "Neg": np.negative,
    "OnesLike": np.ones_like,
    "ReLU": lambda x: np.maximum(x, 0),
    "ReLU6": lambda x: np.clip(x, 0, 6),
    "Reciprocal": np.reciprocal,
    "SiLU": lambda x: x / (1 + np.exp(-x)),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Sin": np.sin,
    "Square": np.square,
    "StopGradient": np.copy,
    "Tanh": np.tanh,
    "TensorMove": np.copy,
    "ZerosLike": np.zeros_like,
}
BINARY = {
    "Add": np.add,
    "Div": np.divide,
    "FloorDiv": np.floor_divide,
    "FloorMod": np.mod,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "Mod": np.fmod,
    "Mul": np.multiply,
    "RealDiv": np.divide,
    "RemainderTensorTensor": np.mod,
    "Sub": np.subtract,
}
COMPARISONS = {
    "Equal": np.equal,
    "Greater": np.greater,
    "GreaterEqual": np.greater_equal,
    "Less": np.less,
    "LessEqual": np.less_equal,
    "NotEqual": np.not_equal,
}
REDUCTIONS = {
    "MeanExt": np.mean,
    "ReduceMax": np.max,
    "ReduceMean": np.mean,
    "ReduceMin": np.min,
    "ReduceProd": np.prod,
    "ReduceSum": np.sum,
    "SumExt": np.sum,
}


def case(expected, op, *operands, **attributes):
    return pytest.param(expected, op, operands, attributes, id=op)


CASES = [
    *(case(f(X * 2), op, X * 2) for op, f in UNARY.items()),
    *(case(f(X, Y), op, X, Y) for op, f in BINARY.items()),
    *(case(f(X.round(), Y.round()), op, X.round(), Y.round()) for op, f in COMPARISONS.items()),
    *(case(f(X, (0, 2), keepdims=True), op, X, (0, -1), True) for op, f in REDUCTIONS.items()),
    *(case(f(X), op, X, (), False) for op, f in REDUCTIONS.items()),
    case(X, "ReduceSum", X, (), False, True),
    case(X.mean(1, keepdims=True), "ReduceMean", X, 1, keep_dims=True),
    case(P.sum(dtype=np.float32), "SumExt", P, None, False, FLOAT32),
    case(P.all(1), "ReduceAll", P, (1,), False),
    case(P.any(1), "ReduceAny", P, (1,), False),
    case(np.log(abs(X)), "Log", abs(X), base=-1.0, scale=1.0, shift=0.0, cust_aicpu="Log"),
    case(np.sqrt(abs(X)), "Sqrt", abs(X)),
    case(abs(X) ** -0.5, "Rsqrt", abs(X)),
    case(abs(X) ** Y, "Pow", abs(X), Y),
    case(~P, "IsNan", np.where(P, X, np.nan)),
    case(~P, "LogicalNot", P),
    case(P & Q, "LogicalAnd", P, Q),
    case(P | Q, "LogicalOr", P, Q),
    case(np.logical_xor(PICKS, 1), "LogicalXor", PICKS, ints(1)),
    case(PICKS == 0, "LogicalNot", PICKS),
    case(PICKS.all(1), "ReduceAll", PICKS, (1,), False),
    case(np.float32([-2.5, 0.5]), "Div", ints(-5, 1), ints(2)),
    case(ints(-2, 0), "RealDiv", ints(-5, 1), ints(2)),
    case(ints(-3, 0), "FloorDivScalar", ints(-5, 1), 2),
    case(PICKS < 1, "LessScalar", PICKS, 1),
    case(np.float16(X) * Y, "Mul", np.float16(X), Y),
    case(np.float16([150]), "Mul", np.float16([2**-10]), Const(np.float32(153600))),
    case(np.float16([0.5]), "Div", np.float16([4e4]), Const(np.float32(8e4))),
    case(np.float32([24, -25]), "FloorDiv", np.float32([2.5, -2.5]), np.float32([0.1])),
    case(np.float16([9]), "FloorDivScalar", np.float16([3]), 0.3),
    case(np.float32([24]), "DivMods", np.float32([2.5]), 0.1, 2),
    case(ints(-2, 0), "DivMods", ints(-5, 1), 2, 1),
    case(np.float32([-2.5, 0.5]), "DivMod", ints(-5, 1), ints(2), None),
    case([True], "Less", np.float16([0.1]), np.float32([0.1])),
    case([False, True], "Equal", np.int32([0, 1]), np.int64([2**32, 1])),
    case(np.float32([0.5]), "RemainderTensorTensor", ints(-1), np.float32([1.5])),
    case(P & Q, "BitwiseAnd", P, Q),
    case(P | Q, "BitwiseOr", P, Q),
    case(P ^ Q, "BitwiseXor", P, Q),
    case(A + B * V3 * 2, "Addcmul", A, B, V3, Const(np.int64(2))),
    case(np.float16([-np.inf]), "MaskedFill", np.float16([1]), ints(1) > 0, np.float32([-1e9])),
    case(ONES[0], "Squeeze", ONES, (0, 1)),
    case(np.where(P, X, Y), "Select", P, X, Y),
    case(np.where(Q, -np.inf, X), "MaskedFill", X, Q, Const(np.float32(-np.inf))),
    case(X.astype(np.int32), "Cast", X, INT32),
    case(X * 0.25, "Muls", X, 0.25),
    case(PICKS * 3, "Muls", PICKS, 3),
    case(A + B + A, "AddN", [A, B, A]),
    case(np.zeros(X.shape, np.int32), "ZerosLikeExt", X, INT32),
    case(np.zeros((2, 3), np.int32), "Zeros", [2, 3], INT32),
    case(np.ones((2, 3), np.int32), "Ones", [2, 3], INT32),
    case(np.ones_like(X), "OnesLikeExt", X, None),
    case(A @ B.T, "MatMul", A, B, False, True),
    case(A.T @ G, "MatMul", A, G, transpose_a=True, transpose_b=False),
    case(X @ X.mT, "BatchMatMul", X, X, False, True),
    case(CUBE @ CUBE, "BatchMatMulExt", CUBE, CUBE),
    case(X @ V4, "MatMulExt", X, V4),
    case(CUBE + V3[:, None], "BiasAdd", CUBE, V3, 0),
    case(CUBE + V3, "BiasAdd", CUBE, V3, 1),
    case(X + V4, "BiasAdd", X, V4, format="NHWC"),
    case(softmax(CUBE, 1), "Softmax", CUBE, (1,)),
    case(np.log(softmax(X, -1)), "LogSoftmax", X, -1),
    case(X.reshape(4, 6), "Reshape", X, (4, -1)),
    case(ONES[0, :, 0], "Squeeze", ONES, ()),
    case(ONES[..., 0], "Squeeze", ONES, axis=(-1,)),
    case(X[..., None], "ExpandDims", X, -1),
    case(CUBE.transpose(1, 2, 0), "Transpose", CUBE, (1, -1, 0)),
    case(np.broadcast_to(Y, (2, 3, 5)), "BroadcastTo", Y, (2, -1, 5)),
    case(np.tile(X, 2), "Tile", X, (2,)),
    case(np.tile(Y, (2, 3, 2)), "Tile", Y, (2, 3, 2)),
    case(np.concatenate([A, G], 1), "Concat", [A, G], -1),
    case(np.stack([A, B], -1), "Stack", [A, B], axis=-1, num=2, N=2),
    case(np.stack([A, B], 1), "StackExt", [A, B], 1),
    case(tuple(np.split(X, 2, 2)), "Split", X, 2, 2),
    case(X[:, PICKS], "Gather", X, PICKS, 1, 0),
    case(np.take_along_axis(G, PICKS, 1), "GatherD", G, 1, PICKS),
    case(G[PICKS[:, 0], PICKS[:, 1]], "GatherNd", G, PICKS),
    case(X[:, -1], "StridedSlice", X, (0, -1), (0, 0), (1, 1), 1, 1, 0, 0, 2),
    case(X[1:, ::-1, :0:-2], "StridedSlice", X, (1, 0, 0), (0, 0, 0), (1, -1, -2), 6, 3, 0, 0, 0),
    case(X[..., None, 1:3], "StridedSlice", X, (0, 0, 1), (0, 0, 3), (1, 1, 1), 0, 0, 1, 2, 0),
    case(X[1, :2], "StridedSlice", X, (1, 0), (2, 2), (1, 1), shrink_axis_mask=1),
    case(X[0, :2], "StridedSlice", X, (1, 0), (2, 2), (1, 1), 1, 0, 0, 0, 1),
    case((A, B, V3), "MakeTuple", [A, B], V3),
    case((A, B), "make_list", A, B, op_adaptation_processed=True),
    case(B, "TupleGetItem", [A, B], 1),
    case(B, "list_getitem", [A, B], -1),
    case(A, "Depend", A, B, side_effect_propagate=1),
]


def test_every_row_has_a_case():
    tested_below = {"Constant", "LayerNorm", "Load", "Shape", "UpdateState"}
    tested_below |= {*gradients.CONVERTERS, *state.CONVERTERS}  # In test_mindir_training.py.
    tested_below |= {"AvgPool", "BatchNorm", "Conv2D", "MaxPool"}  # In test_mindir_images.py.
    tested_below |= set(scalars.CONVERTERS)  # In test_mindir_scalars.py.
    tested_below |= {"Partial", "Switch"}  # In tests/control_flow.
    tested_below |= exported_ops() | {each.id for each in LAYER_CASES}
    assert {each.id for each in CASES} | tested_below == set(CONVERTERS)


@pytest.mark.parametrize(("expected", "op", "operands", "attributes"), CASES)
def test_row(expected, op, operands, attributes, tmp_path):
    net = Mindir()
    path = save(net.returning(net.op(op, *operands, **attributes)), tmp_path)
    assert_same(run(path, *net.arrays), expected if isinstance(expected, tuple) else [expected])


@pytest.mark.parametrize(
    ("axis", "axes", "gamma"), [(-1, (2,), V4), (1, (1, 2), G), (1, (1, 2), V4), (2, (2,), G)]
)
def test_layer_norm(axis, axes, gamma, tmp_path):
    net = Mindir()
    results = net.op("LayerNorm", X, gamma, gamma + 1, axis, -gamma.ndim, 0.5)
    path = save(net.returning(results), tmp_path)
    moments = X.mean(axes, keepdims=True), X.var(axes, keepdims=True)
    assert_same(run(path, *net.arrays), [layer_norm(X, axes, gamma, gamma + 1, 0.5), *moments])


@pytest.mark.parametrize("moments", [1, 10], ids=["f32, as on a CPU", "f16, as on Ascend"])
def test_layer_norm_of_f16_with_either_type_of_moments(moments, tmp_path):
    net, x, one = Mindir(), np.float16([[1, 3]]), np.float16([1, 1])
    results = net.op("LayerNorm", x, one, one, 1, 1, 0.0)
    recorded = net.graph.node[-1].attribute.add(name="shape", type=20)
    for dims, code in ((x.shape, 10), ((1, 1), moments), ((1, 1), moments)):
        recorded.values.add(type=19).tensors.add(dims=dims, data_type=code)
    path = save(net.returning(net.op("TupleGetItem", results, 0)), tmp_path)
    assert_same(run(path, *net.arrays), [np.float16([[0, 2]])])


def test_loads_and_unused_moments_leave_no_ops(tmp_path):
    net = Mindir()
    gamma = net.op("Load", net.weight("norm.gamma", V4), None)
    y = net.op("TupleGetItem", net.op("LayerNorm", X, gamma, gamma, -1, -1, 0.5), 0)
    path = save(net.returning(net.op("Depend", y, net.op("UpdateState", None, [gamma]))), tmp_path)
    weight, norm = ops_of(import_model(path))
    assert (weight.result.name_hint, norm.name) == ("norm.gamma", "ms.layer_norm")
    assert_same(run(path, X), [layer_norm(X, -1, V4, V4, 0.5)])


def test_shape_gives_an_attribute(tmp_path):
    net = Mindir()
    x = net.input(X)
    last = net.op("TupleGetItem", net.op("Shape", x), 2)
    path = save(net.returning(net.op("Reshape", x, [last, -1])), tmp_path)
    assert_same(run(path, X), [X.reshape(4, 6)])


@pytest.mark.parametrize(
    ("message", "op", "operands", "attributes"),
    [
        case('attribute "side_effect_mem" is not supported', "ReLU", X, side_effect_mem=True),
        case("operand 2 is not supported", "Add", X, X, 2),
        case("operand 1 must be a tensor, but is (1, 2)", "Add", X, (1, 2)),
        case("0.5 is not a value of int64", "MaskedFillScalar", PICKS, PICKS > 0, 0.5),
        case("TypeId 48 is not supported", "Cast", X, 48),
        case("batch_dims must be 0, but is 1", "Gather", G, PICKS, 1, 1),
        case("axis must be an integer, but has 2 elements", "Softmax", X, (0, 1)),
        case("base must be -1, but is 2.0", "Exp", X, base=2.0),
        case("cannot have the stride -1", "StridedSlice", X, (1,), (0,), (-1,), 0, 0, 0, 0, 1),
        case("format must be", "BiasAdd", X, V3, 7),
        case("must be a vector", "BiasAdd", X, Y, 0),
        case("gamma and beta must have the axes", "LayerNorm", X, V4, V4, 1, 1, 0.5),
        case("cannot split 3 elements", "Split", X, 1, 2),
        case("has no index 2", "StridedSlice", X, (2,), (3,), (1,), 0, 0, 0, 0, 1),
        case("do not fit", "StridedSlice", V3, (0, 0), (1, 1), (1, 1)),
        case("a tuple of 2 has no item 2", "TupleGetItem", [A, B], 2),
        case("must be a tuple", "TupleGetItem", A, 0),
    ],
)
def test_refusal(message, op, operands, attributes, tmp_path):
    net = Mindir()
    path = save(net.returning(net.op(op, *operands, **attributes)), tmp_path)
    with pytest.raises(MsOptError) as error:
        import_model(path)
    assert str(error.value).startswith(f'{path}: {op} (node "Default/{op}"): ')
    assert message in str(error.value)
