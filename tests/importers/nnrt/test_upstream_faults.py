"""LayerNorm's checks, and the places where following NNRt would give a wrong result."""

import numpy as np
import pytest

from ms_opt.importers.nnrt import DataType, Model, OperationType, ReturnCode, TensorType
from tests.support import nnrt_references as ref
from tests.support.nnrt_cases import FIRST, IMAGE, ROW, X
from tests.support.nnrt_operations import case, check, const, f32, i8, i32, refused

NORM = case("LAYER_NORM", [X, ROW, ROW], ref.normalised(X, 2, 1e-7) * ROW + ROW, begin_norm_axis=2)
AXIS, EPSILON = TensorType.LAYER_NORM_BEGIN_NORM_AXIS, TensorType.LAYER_NORM_EPSILON

# In the order of the checks: what to spoil, with what, and the message.
FAULTS = [
    ("inputs", 2, "it takes 3 inputs"),
    ("outputs", 2, "it gives 1 output, not 2"),
    ("copies", 4, "at most 3 parameters, not 4"),
    ("key", TensorType.LAYER_NORM_ELEMENTWISE_AFFINE, "AFFINE .* is not one of its parameters"),
    ("data_type", DataType.INT32, "must have data type INT64, not INT32"),
    ("shape", [1], r"must have rank 0, but has shape \[1\]"),
    ("has_data", False, "holds no data"),
    ("axis", 0, "begin_norm_axis must be at least 1 .*not 0"),
    ("gamma_prefix", [1], "gamma must have rank 1"),
    ("beta_prefix", [1], "beta must have rank 1"),
    ("gamma", 5, r"gamma must have shape \[4\], but has \[5\]"),
    ("beta", -1, r"beta must have shape \[4\], but has \[\?\]"),
]


def add_layer_norm(
    model,
    inputs=3,
    outputs=1,
    copies=1,
    key=AXIS,
    data_type=DataType.INT64,
    shape=(),
    has_data=True,
    axis=2,
    gamma_prefix=(),
    beta_prefix=(),
    gamma=4,
    beta=4,
):
    shapes = [2, 3, 4], [*gamma_prefix, gamma], [*beta_prefix, beta]
    reads = [model.add_tensor(DataType.FLOAT32, each) for each in shapes[:inputs]]
    writes = [model.add_tensor(DataType.FLOAT32, shapes[0]) for _ in range(outputs)]
    parameter = model.add_tensor(data_type, shape, key, data=axis if has_data else None)
    model.add_operation(OperationType.LAYER_NORM, [parameter] * copies, reads, writes)
    return reads, writes


@pytest.mark.parametrize("first", range(len(FAULTS)), ids=[name for name, *_ in FAULTS])
def test_each_layer_norm_check_fails_alone_and_before_the_later_ones(first):
    for faults in (FAULTS[first : first + 1], FAULTS[first:]):
        spoilt = {name: value for name, value, _ in faults}
        refused(lambda spoilt=spoilt: add_layer_norm(Model(), **spoilt), FAULTS[first][2])


@pytest.mark.parametrize("axis", [-1, 3])
def test_layer_norm_axis_out_of_range(axis):
    refused(lambda: add_layer_norm(Model(), axis=axis), f"below the input's rank 3, not {axis}")


def test_layer_norm_indices_and_the_order_of_parameters():
    model = Model()
    reads, writes = add_layer_norm(model)
    add, norm = model.add_operation, OperationType.LAYER_NORM
    refused(lambda: add(norm, [], [0, 1, 99], writes), "inputs: there is no tensor 99")
    refused(lambda: add(norm, [], reads, [99]), "outputs: there is no tensor 99")
    refused(lambda: add(norm, [99], reads, writes), "parameters: there is no tensor 99")
    empty = [
        model.add_tensor(DataType.INT64, [], AXIS),
        model.add_tensor(DataType.FLOAT32, [], EPSILON),
    ]
    refused(lambda: add(norm, empty, reads, writes), "BEGIN_NORM_AXIS .* holds no data")
    refused(lambda: add(norm, empty[::-1], reads, writes), "EPSILON .* holds no data")


def test_a_second_build_is_forbidden_before_anything_else_is_checked():
    model, forbidden = Model(), ReturnCode.OPERATION_FORBIDDEN
    model.specify_inputs_and_outputs(*add_layer_norm(model))
    model.finish()
    refused(model.finish, "is finished", forbidden)
    refused(
        lambda: model.add_operation(OperationType.LAYER_NORM, [99], [], []),
        "is finished",
        forbidden,
    )


def test_layer_norm_default_epsilon():
    x, ones = f32([[-1e-3, 1e-3]]), f32([1, 1])
    check(case("LAYER_NORM", [x, ones, 0 * ones], ref.normalised(x, 1, 1e-7)))


def test_the_parameter_axis_follows_the_norm_axis():
    check(NORM, NORM.with_params(begin_param_axis=2), NORM.with_params(begin_param_axis=-1))
    refused(NORM.with_params(begin_param_axis=1), "must equal begin_norm_axis 2, not 1")
    refused(FIRST["LAYER_NORM"].with_params(begin_param_axis=2), "begin_norm_axis 1, not 2")


@pytest.mark.parametrize("name", ["begin_norm_axis", "begin_param_axis"])
def test_layer_norm_axes_are_int64(name):
    refused(NORM.with_params(**{name: i32(2)}), "INT64, not INT32")


@pytest.mark.parametrize("backend", ["numpy", "c"])
def test_values(backend):
    large, ones = f32([[10000, 10001, 10002]]), f32([1, 1, 1])
    margins, line = [[1, 2], [3, 4]], f32([1, 2, 3, 4, 5]).reshape(1, 1, 5, 1)
    pool = {"kernel_size": [1, 2], "stride": [1, 2]}
    ties = np.tile(f32([0.5, 1.5, 2.5, -2.5, -3.5]), 7)
    check(
        # A large mean cancels nothing.
        case("LAYER_NORM", [large, ones, 0 * ones], f32([[-1, 0, 1]]) * 1.5**0.5),
        # Both rows of the paddings count.
        case(
            "SPACE_TO_BATCH_ND",
            [IMAGE],
            ref.space_to_batch(IMAGE, (2, 1), margins),
            block_shape=[2, 1],
            paddings=margins,
        ),
        # The round mode is passed on, and pad mode 2 is valid.
        case("MAX_POOL", [line], line[:, :, [1, 3, 4]], round_mode=i32(1), **pool),
        case("MAX_POOL", [line], line[:, :, [1, 3]], pad_mode=i8(2), pad=[0, 0, 1, 1], **pool),
        # Ties go to even at every position.
        case("ROUND", [ties], np.tile(f32([0, 2, 2, -2, -4]), 7)),
        # The second operand gives its shape, not its values.
        case("CROP", [ROW, const([3, 3])], ROW[1:3], offset=[1]),
        # What NNRt documents, where Lite differs.
        *(FIRST[op] for op in ("CONV2D_TRANSPOSE", "LSTM", "SPARSE_TO_DENSE", "SPACE_TO_DEPTH")),
        case("TILE", [X, const([2, 1, 3])], np.tile(X, (2, 1, 3)), dims=[0]),
        backend=backend,
    )


@pytest.mark.parametrize(
    ("op", "params", "message"),
    [
        ("SCALE", {"axis": None}, "axis must be an integer, but it is missing"),
        ("QUANT_DTYPE_CAST", {"src_t": None}, "src_t .* is missing"),
        ("QUANT_DTYPE_CAST", {"dst_t": None}, "dst_t .* is missing"),
        ("BATCH_TO_SPACE_ND", {"crops": [1, 2]}, "must have 4 elements, but has 2"),
        ("ONE_HOT", {"axis": [0, 1]}, "must have 1 element, but has 2"),
        ("ADD", {"activationtype": i8([1, 1])}, "must have 1 element, but has 2"),
        ("ELTWISE", {"mode": i8(3)}, r"2 \(max\), not 3"),
        ("PAD", {"padding_mode": i32(3)}, r"2 \(symmetric\), not 3"),
        ("RESIZE_BILINEAR", {"coordinate_transform_mode": i8(3)}, r"2 \(half_pixel\), not 3"),
        ("AVG_POOL", {"pad_mode": i8(3)}, r"2 \(valid\), not 3"),
    ],
)
def test_missing_parameters_wrong_lengths_and_meaningless_enums(op, params, message):
    refused(lambda: FIRST[op].with_params(**params).add_to(Model()), message)
