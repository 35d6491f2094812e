"""The 54 ops that MindSpore Lite lists as crossable: each is crossed, in both directions."""

import numpy as np
import pytest

from ms_opt.dialects import ms
from tests.support.graphs import assert_close, build, op_counts, rewritten, run

TO_NHWC, TO_NCHW = (0, 2, 3, 1), (0, 3, 1, 2)


def unary(op_type, *attrs):
    return lambda b, x, y: b(op_type(x, *attrs))


def binary(op_type):
    return lambda b, x, y: b(op_type(x, y))


def above_one(b, x):
    return b(ms.GreaterOp(x, b.scalar(1, x)))


def logical(op_type):
    return lambda b, x, y: b(op_type(above_one(b, x), above_one(b, y)))


def clip(b, x, low, high):
    return b(ms.MinimumOp(b(ms.MaximumOp(x, b.scalar(low, x))), b.scalar(high, x)))


def quantise(b, x, y):
    """With one scale for each position on axis 1."""
    scales = np.linspace(0.01, 0.03, ms.shape_of(x)[1], dtype=np.float32).reshape(-1, 1, 1)
    steps = b(ms.RoundOp(b(ms.DivOp(x, b.constant(scales)))))
    return b.cast(clip(b, steps, -128, 127), np.dtype(np.int8))


def crop(b, x, y):
    like = b(ms.SliceOp(b(ms.SliceOp(y, 2, 1, 99)), 3, 2, 99))
    return b(ms.CropOp(x, like, 2, [1, 2]))


def unsqueeze(b, x, y=None):
    return b.reshape(x, (1, *ms.shape_of(x)))


def squeeze(b, x, y=None, index=0):
    return b.reshape(b(ms.SliceOp(x, 0, index, index + 1)), ms.shape_of(x)[1:])


TABLE = {
    "AddFusion": lambda b, x, y: b(ms.Relu6Op(b(ms.AddOp(x, y)))),
    "AddN": lambda b, x, y: b(ms.AddNOp([x, y, x])),
    "DivFusion": binary(ms.DivOp),
    "Eltwise": lambda b, x, y: [b(op(x, y)) for op in (ms.MulOp, ms.AddOp, ms.MaximumOp)],
    "Equal": binary(ms.EqualOp),
    "FloorDiv": binary(ms.FloorDivOp),
    "FloorMod": binary(ms.FloorModOp),
    "Greater": binary(ms.GreaterOp),
    "GreaterEqual": binary(ms.GreaterEqualOp),
    "Less": binary(ms.LessOp),
    "LessEqual": binary(ms.LessEqualOp),
    "LogicalAnd": logical(ms.LogicalAndOp),
    "LogicalOr": logical(ms.LogicalOrOp),
    "Maximum": binary(ms.MaximumOp),
    "Minimum": binary(ms.MinimumOp),
    "Mod": binary(ms.ModOp),
    "MulFusion": binary(ms.MulOp),
    "NotEqual": binary(ms.NotEqualOp),
    "RealDiv": binary(ms.DivOp),
    "SquaredDifference": lambda b, x, y: b(ms.SquareOp(b(ms.SubOp(x, y)))),
    "SubFusion": binary(ms.SubOp),
    "Abs": lambda b, x, y: b(ms.AbsOp(b(ms.SubOp(x, y)))),
    "Activation": lambda b, x, y: [
        b(op(b(ms.SubOp(x, y))))
        for op in (ms.ReluOp, ms.SigmoidOp, ms.TanhOp, ms.GeluOp, ms.SiluOp, ms.HardSwishOp)
    ],
    "Cast": unary(ms.CastOp, np.dtype(np.int32)),
    "Ceil": unary(ms.CeilOp),
    "Clip": lambda b, x, y: clip(b, x, 0.7, 2),
    "Cos": unary(ms.CosOp),
    "Elu": lambda b, x, y: b(ms.EluOp(b(ms.SubOp(x, y)), 0.5)),
    "Erf": unary(ms.ErfOp),
    "ExpFusion": unary(ms.ExpOp),
    "Floor": unary(ms.FloorOp),
    "Log": unary(ms.LogOp),
    "LogicalNot": lambda b, x, y: b(ms.LogicalNotOp(above_one(b, x))),
    "Neg": unary(ms.NegOp),
    "PowFusion": binary(ms.PowOp),
    "QuantDTypeCast": quantise,
    "Round": unary(ms.RoundOp),
    "Rsqrt": unary(ms.RsqrtOp),
    "Sin": unary(ms.SinOp),
    "Sqrt": unary(ms.SqrtOp),
    "Square": unary(ms.SquareOp),
    "ArgMaxFusion": lambda b, x, y: [b(ms.ArgMaxOp(x, 1, True)), *b.results(ms.TopKOp(x, 2, 3))],
    "ArgMinFusion": unary(ms.ArgMinOp, 2, True),
    "Concat": lambda b, x, y: b(ms.ConcatOp([x, y], 1)),
    "LogSoftmax": unary(ms.LogSoftmaxOp, -1),
    "Softmax": unary(ms.SoftmaxOp, 1),
    "Split": lambda b, x, y: [b(ms.SliceOp(x, 3, 0, 1)), b(ms.SliceOp(x, 3, 1, 99))],
    "Squeeze": squeeze,
    "Stack": lambda b, x, y: b(ms.ConcatOp([unsqueeze(b, x), unsqueeze(b, y)], 0)),
    "Unsqueeze": unsqueeze,
    "Unstack": lambda b, x, y: [squeeze(b, x, index=index) for index in range(2)],
    "Crop": crop,
    "SliceFusion": unary(ms.SliceOp, 2, 1, 3),
    "StridedSlice": unary(ms.SliceOp, 1, -1, -99, -2),
}


def between_transposes(names, there, back, arrays):
    def restore(b, y):
        """Axes come and go at the front, where neither permutation moves anything."""
        extra = ms.rank_of(y) - 4
        return b.transpose(y, [*range(extra + 1), *(axis + extra for axis in back[1:])])

    def body(b, *inputs):
        results = []
        for name in names:
            found = TABLE[name](b, *(b.transpose(x, there) for x in inputs))
            results += (restore(b, y) for y in (found if isinstance(found, list) else [found]))
        return results

    return build(body, *arrays)


def random_arrays(shape):
    """Positive, with ties."""
    rng = np.random.default_rng(0)
    return [(rng.integers(1, 12, shape) / 4).astype(np.float32) for _ in range(2)]


DIRECTIONS = pytest.mark.parametrize(
    ("there", "back"), [(TO_NHWC, TO_NCHW), (TO_NCHW, TO_NHWC)], ids=["in nhwc", "in nchw"]
)


def test_the_table_is_whole():
    assert len(TABLE) == 54


@DIRECTIONS
@pytest.mark.parametrize("name", TABLE)
def test_each_op_is_crossed(name, there, back):
    for shape in [(2, 3, 4, 5), (3, 3, 3, 3)]:
        arrays = random_arrays(shape)
        before = between_transposes([name], there, back, arrays)
        after = rewritten(before, "eliminate-transpose")
        assert op_counts(after)["ms.transpose"] == 0
        assert_close(run(after, *arrays), run(before, *arrays))


@DIRECTIONS
def test_all_of_them_run_as_c(there, back):
    arrays = random_arrays((2, 3, 4, 5))
    before = between_transposes(TABLE, there, back, arrays)
    after = rewritten(before, "eliminate-transpose")
    assert_close(run(after, *arrays, backend="c"), run(before, *arrays))
