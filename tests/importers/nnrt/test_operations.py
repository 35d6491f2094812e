"""Every operation: built, printed, read, converted, run and misused."""

from dataclasses import replace

import numpy as np
import pytest

from ms_opt.dialects import nnrt
from ms_opt.importers.nnrt import Model, OperationType, TensorType
from ms_opt.runtime import compile_model
from tests.support.graphs import assert_close, op_counts, parse, rewritten, run
from tests.support.nnrt_cases import CASES, FIRST, GROUPS
from tests.support.nnrt_operations import Tensor, const, module_of, refused

each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.op)
each_op = pytest.mark.parametrize("case", FIRST.values(), ids=list(FIRST))


def test_all_108_are_covered():
    assert sorted(OperationType[name] for name in FIRST) == list(range(1, 109))
    assert {op.name for op in nnrt.Nnrt.operations} == {f"nnrt.{name.lower()}" for name in FIRST}


def test_every_key_belongs_to_an_operation():
    used = {key for op in nnrt.OPS.values() for key in op.parameters()}
    assert set(TensorType) - used == {TensorType.TENSOR, TensorType.LAYER_NORM_ELEMENTWISE_AFFINE}


@each_case
def test_round_trip_conversion_and_numpy(case):
    built = module_of(case)
    module = parse(str(built))
    assert module.is_structurally_equivalent(built)
    assert op_counts(module)[f"nnrt.{case.op.lower()}"] == 1
    converted = rewritten(module, "convert-nnrt-to-ms")
    assert not any(name.startswith("nnrt.") for name in op_counts(converted))
    assert_close(run(converted, *case.arguments or [np.float32(0)]), case.expected)


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("group", GROUPS)
def test_c(group, optimize):
    cases = GROUPS[group]
    model = compile_model(module_of(*cases), "c", optimize=optimize)
    results = iter(model(*(x for case in cases for x in case.arguments)))
    for case in cases:
        print(case.op)  # Names the one that fails.
        assert_close([next(results) for _ in case.outputs], case.expected)


class DynamicModel(Model):
    """Makes dynamic the first `count` sizes of each tensor that is given no data."""

    def __init__(self, case, count):
        super().__init__()
        constant = [True] * len(case.params) + [t.constant for t in case.inputs + case.outputs]
        self.constant, self.count = iter(constant), count

    def add_tensor(self, data_type, shape):
        count = 0 if next(self.constant) else self.count
        return super().add_tensor(data_type, [-1 if i < count else n for i, n in enumerate(shape)])


@pytest.mark.parametrize("case", [each for each in CASES if each.arguments], ids=lambda c: c.op)
def test_dynamic_sizes(case):
    for count in (1, 1 if case.op == "LAYER_NORM" else 9):
        model = DynamicModel(case, count)
        model.specify_inputs_and_outputs(*case.add_to(model))
        assert_close(run(parse(str(model.finish())), *case.arguments), case.expected)


@each_op
def test_a_wrong_number_of_inputs_is_refused(case):
    inputs = case.inputs[:1] if case.op in ("CONCAT", "STACK") else case.inputs * 2
    refused(replace(case, inputs=inputs), rf"\({case.op}\): it takes .*, not {len(inputs)}")


@each_op
def test_a_foreign_parameter_is_refused(case):
    params = [("LAYER_NORM_ELEMENTWISE_AFFINE", True)]
    refused(replace(case, params=params), "not one of its parameters|at most 0 parameters")


@each_op
def test_a_wrong_output_shape_is_refused(case):
    first, *others = case.outputs
    outputs = [replace(first, array=first.array[..., None, None]), *others]
    refused(replace(case, outputs=outputs), "output 0 is declared as tensor<.*but comes out as")


@pytest.mark.parametrize("case", [each for each in CASES if each.params], ids=lambda c: c.op)
def test_a_parameter_of_another_type_is_refused(case):
    (key, value), *others = case.params
    params = [(key, np.asarray(value).astype(np.float16)), *others]
    refused(replace(case, params=params), f"{key} .* must have data type .*, not FLOAT16")


@pytest.mark.parametrize(
    ("op", "params", "message"),
    [
        ("ADD", {"activationtype": np.int8(3)}, r"2 \(relu6\), not 3"),
        ("CLIP", {"min": 3.0}, "min 3.0 must not be above max 2.0"),
        ("CONV2D", {"group": 4}, "cannot be split into 4 groups"),
        ("CONV2D", {"pad": [1, 2]}, "must have 4 elements, but has 2"),
        ("CONV2D_TRANSPOSE", {"group": 0}, "cannot be split into 0 groups"),
        ("DEPTH_TO_SPACE", {"mode": np.int32(2)}, r"1 \(CRD\), not 2"),
        ("EXP", {"base": -2.0}, "base must be positive"),
        ("FULL_CONNECTION", {"axis": 2, "use_axis": False}, "use_axis must not be false"),
        ("LRN", {"norm_region": np.int32(1)}, "across_channels"),
        ("LSTM", {"hidden_size": 4}, "hidden_size must be 3, not 4"),
        ("LSTM", {"proj_size": 2}, "proj_size must be 0, not 2"),
        ("QUANT_DTYPE_CAST", {"src_t": 11}, "src_t is float32"),
        ("RANGE", {"delta": 0}, "delta must not be 0"),
        ("SOFTMAX", {"axis": 3}, "no axis 3"),
        ("SPACE_TO_BATCH_ND", {"paddings": [1, 2, 2, 4]}, "must have rank 2"),
        ("SPLIT", {"output_num": 3}, "output_num is 3, but size_splits"),
    ],
)
def test_bad_values_are_refused(op, params, message):
    refused(FIRST[op].with_params(**params), message)


@pytest.mark.parametrize(
    ("op", "second", "message"),
    [
        ("CAST", const(13), "must be a data type .*not 13"),
        ("CAST", Tensor(np.array(4, np.int32)), "the type must hold data"),
        ("CONV2D", const(np.ones((6, 3, 2), np.float32)), "the weight must have rank 4"),
    ],
)
def test_operands_are_checked_as_the_operation_is_added(op, second, message):
    first, _, *others = FIRST[op].inputs
    refused(lambda: replace(FIRST[op], inputs=[first, second, *others]).add_to(Model()), message)


def test_keys_that_stand_in_for_others():
    pool = FIRST["MAX_POOL"]
    swapped = [(k.replace("MAX", "AVG") + "_MODE" * k.endswith("PAD"), v) for k, v in pool.params]
    assert str(module_of(replace(pool, params=swapped))) == str(module_of(pool))


def test_a_repeated_parameter_replaces_or_appends():
    split = replace(
        FIRST["SPLIT"],
        params=[("SPLIT_SIZE_SPLITS", [1]), ("SPLIT_SIZE_SPLITS", [3]), ("SPLIT_AXIS", 2)],
    )
    assert "size_splits = [1, 3]" in str(module_of(split))
    clip = replace(FIRST["CLIP"], params=[("CLIP_MAX", 1.0), ("CLIP_MAX", 2.0)])
    assert "<max = 2.0>" in str(module_of(clip))
