"""MindIR's loss functions."""

from collections.abc import Callable

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require
from ..common.graph import Value
from ..common.node import Converter, Converters, Node

CONVERTERS = Converters()

_REDUCTIONS: dict[int | str, builders.Reduction | None] = {
    0: "sum",
    1: "mean",
    2: None,
    "sum": "sum",
    "mean": "mean",
    "none": None,
}

Loss = Callable[[Node, SSAValue, SSAValue], SSAValue]


def loss(name: str, reduction_at: int) -> Callable[[Loss], Converter]:
    """Registers a loss of each prediction x and its target. Narrow floats round once."""

    def add(formula: Loss) -> Converter:
        def convert(node: Node) -> SSAValue:
            b, x = node.b, node.tensor(0)
            kind = node.choice("reduction", _REDUCTIONS, at=reduction_at)
            y = formula(node, builders.widened(b, x), builders.widened(b, node.tensor(1)))
            return b.cast(y if kind is None else builders.reduce(b, kind, y, None), ms.dtype_of(x))

        return CONVERTERS.register(name)(convert)

    return add


def _weighted(node: Node, x: SSAValue, at: int) -> SSAValue:
    weight = node.optional_tensor(at)
    return x if weight is None else node.b(ms.MulOp(x, builders.widened(node.b, weight)))


@loss("MSELossExt", 2)
def squared_error(node: Node, x: SSAValue, target: SSAValue) -> SSAValue:
    return node.b(ms.SquareOp(node.b(ms.SubOp(x, target))))


@loss("L1LossExt", 2)
def absolute_error(node: Node, x: SSAValue, target: SSAValue) -> SSAValue:
    return node.b(ms.AbsOp(node.b(ms.SubOp(x, target))))


@loss("SmoothL1Loss", 3)
def smooth_error(node: Node, x: SSAValue, target: SSAValue) -> SSAValue:
    b, beta = node.b, node.number("beta", at=2)
    error = b(ms.AbsOp(b(ms.SubOp(x, target))))
    near = b(ms.DivOp(b(ms.SquareOp(error)), b.scalar(2 * beta, x)))
    far = b(ms.SubOp(error, b.scalar(beta / 2, x)))
    return b(ms.SelectOp(b(ms.LessOp(error, b.scalar(beta, x))), near, far))


@loss("KLDivLoss", 2)
def divergence(node: Node, x: SSAValue, target: SSAValue) -> SSAValue:
    b, zero = node.b, node.b.scalar(0, x)
    terms = b(ms.MulOp(target, b(ms.SubOp(b(ms.LogOp(target)), x))))
    return b(ms.SelectOp(b(ms.GreaterOp(target, zero)), terms, zero))


def _mixed(b: ms.GraphBuilder, target: SSAValue, if_one: SSAValue, if_zero: SSAValue) -> SSAValue:
    rest = b(ms.SubOp(b.scalar(1, target), target))
    return b(ms.AddOp(b(ms.MulOp(target, if_one)), b(ms.MulOp(rest, if_zero))))


@loss("BinaryCrossEntropy", 3)
def binary_cross_entropy(node: Node, x: SSAValue, target: SSAValue) -> SSAValue:
    """MindSpore's CPU kernel keeps the logarithms finite by adding 1e-12."""
    b = node.b
    rest = b(ms.SubOp(b.scalar(1, x), x))
    logs = [b(ms.LogOp(b(ms.AddOp(p, b.scalar(1e-12, x))))) for p in (x, rest)]
    return _weighted(node, b(ms.NegOp(_mixed(b, target, *logs))), 2)


@loss("BCEWithLogitsLoss", 4)
def binary_cross_entropy_of_logits(node: Node, x: SSAValue, target: SSAValue) -> SSAValue:
    b = node.b
    if_one = _weighted(node, b(ms.SoftplusOp(b(ms.NegOp(x)))), 3)
    return _weighted(node, _mixed(b, target, if_one, b(ms.SoftplusOp(x))), 2)


def _of_class(b: ms.GraphBuilder, scores: SSAValue, classes: SSAValue) -> SSAValue:
    """From each row of [N, C], the score of its class."""
    require(ms.rank_of(scores) == 2, f"the scores must be a matrix, but are {scores.type}")
    column = b(ms.GatherElementsOp(scores, builders.unsqueeze(b, classes, [1]), 1))
    return builders.squeeze(b, column, [1])


@CONVERTERS.register("NLLLoss")
def negative_log_likelihood(node: Node) -> Value:
    """The loss and the total weight, which is what the mean divides by."""
    b, x, classes = node.b, builders.widened(node.b, node.tensor(0)), node.tensor(1)
    ignored = builders.scalar(b, node.integer("ignore_index", at=4), classes)
    counts = b(ms.NotEqualOp(classes, ignored))
    classes, zero = b(ms.SelectOp(counts, classes, b.scalar(0, classes))), b.scalar(0, x)
    weights = b(ms.GatherOp(builders.widened(b, node.tensor(2)), classes, 0))
    y = b(ms.SelectOp(counts, b(ms.NegOp(b(ms.MulOp(_of_class(b, x, classes), weights)))), zero))
    total = builders.reduce(b, "sum", b(ms.SelectOp(counts, weights, zero)), None)
    if (kind := node.choice("reduction", _REDUCTIONS, at=3)) is not None:
        y = builders.reduce(b, "sum", y, None)
    y = b(ms.DivOp(y, total)) if kind == "mean" else y
    return b.cast(y, ms.dtype_of(node.tensor(0))), b.cast(total, ms.dtype_of(node.tensor(2)))


@CONVERTERS.register("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(node: Node) -> SSAValue:
    node.expect("is_grad", False)
    node.ignore("sens")  # It scales the gradient.
    b = node.b
    picked = _of_class(b, b(ms.LogSoftmaxOp(node.tensor(0), -1)), node.tensor(1))
    return b(ms.NegOp(builders.reduce(b, "mean", picked, None)))


@CONVERTERS.register("SoftmaxCrossEntropyWithLogits")
def cross_entropy(node: Node) -> Value:
    """Each row's loss, and its gradient."""
    b, x, target = node.b, node.tensor(0), node.tensor(1)
    total = b(ms.ReduceSumOp(b(ms.MulOp(target, b(ms.LogSoftmaxOp(x, -1)))), [-1]))
    return b(ms.NegOp(total)), b(ms.SubOp(b(ms.SoftmaxOp(x, -1)), target))
