"""MindIR's elementwise ops."""

from functools import partial

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import _spellings as spell
from ...dialects.ms._types import FLOATS
from .._errors import require
from .._node import Node, Row, Table
from .._rows import binary, select, unary
from .._shapes import FIX_SHAPES
from ._values import dtype_setting


def natural(op: type[ms.UnaryOp]) -> Row:
    """Exp and Log may state their base, where -1 is e, and a scale and shift of the operand."""

    def row(node: Node) -> SSAValue:
        node.expect("base", -1)
        node.expect("scale", 1)
        node.expect("shift", 0)
        return node.b(op(node.tensor(0)))

    return row


ROWS = Table(
    Abs=unary(ms.AbsOp),
    Add=binary(ms.AddOp),
    Ceil=unary(ms.CeilOp),
    Cos=unary(ms.CosOp),
    Equal=binary(ms.EqualOp),
    Erf=unary(ms.ErfOp),
    Exp=natural(ms.ExpOp),
    Floor=unary(ms.FloorOp),
    FloorDiv=binary(ms.FloorDivOp),
    FloorMod=binary(ms.FloorModOp),
    GeLU=unary(partial(ms.GeluOp, approximate=True)),
    Greater=binary(ms.GreaterOp),
    GreaterEqual=binary(ms.GreaterEqualOp),
    IsNan=unary(ms.IsNanOp),
    Less=binary(ms.LessOp),
    LessEqual=binary(ms.LessEqualOp),
    Log=natural(ms.LogOp),
    LogicalAnd=binary(ms.LogicalAndOp),
    LogicalNot=unary(ms.LogicalNotOp),
    LogicalOr=binary(ms.LogicalOrOp),
    Maximum=binary(ms.MaximumOp),
    Minimum=binary(ms.MinimumOp),
    Mod=binary(ms.ModOp),
    Mul=binary(ms.MulOp),
    Neg=unary(ms.NegOp),
    NotEqual=binary(ms.NotEqualOp),
    Pow=binary(ms.PowOp),
    ReLU=unary(ms.ReluOp),
    ReLU6=unary(ms.Relu6Op),
    Reciprocal=unary(ms.ReciprocalOp),
    RemainderTensorTensor=binary(ms.FloorModOp),
    Rsqrt=unary(ms.RsqrtOp),
    Select=select,
    SiLU=unary(ms.SiluOp),
    Sigmoid=unary(ms.SigmoidOp),
    Sin=unary(ms.SinOp),
    Sqrt=unary(ms.SqrtOp),
    Square=unary(ms.SquareOp),
    Sub=binary(ms.SubOp),
    Tanh=unary(ms.TanhOp),
)


@ROWS.row("AddN")
def add_n(node: Node) -> SSAValue:
    node.ignore("n")
    terms = node.tensors()
    if {ms.shape_of(term) for term in terms} == {(), (1,)}:  # The one mix that MindSpore allows.
        terms = [node.b.reshape(term, [1]) for term in terms]
    if len({term.type for term in terms}) > 1:
        require(all(map(ms.is_static, terms)), f"the terms must have one type; {FIX_SHAPES}")
    total = ms.AddNOp(terms)
    # Only here does a rule read the scope. On every op it would keep duplicates from merging.
    if node.name.startswith(ms.GRADIENT_SCOPE):
        total.attributes[ms.SCOPE] = StringAttr(node.name)
    return node.b(total)


@ROWS.row("Div", "RealDiv")
def divide(node: Node) -> SSAValue:
    x = node.tensor(0)
    require(ms.dtype_of(x) in FLOATS, f"true division of {x.type} is not supported")
    return node.b(ms.DivOp(x, node.tensor(1)))


@ROWS.row("Cast")
def cast(node: Node) -> SSAValue:
    return node.b.cast(node.tensor(0), dtype_setting(node, 1))


@ROWS.row("Muls")
def multiply_by_scalar(node: Node) -> SSAValue:
    return spell.scaled(node.b, node.tensor(0), node.number("other", at=1))


@ROWS.row("MaskedFill")
def masked_fill(node: Node) -> SSAValue:
    return node.b(ms.SelectOp(node.tensor(1), node.tensor(2), node.tensor(0)))


@ROWS.row("HSigmoid")
def hard_sigmoid(node: Node) -> SSAValue:
    return node.b(ms.HardSigmoidOp(node.tensor(0)))


@ROWS.row("HSwish")
def hard_swish(node: Node) -> SSAValue:
    return node.b(ms.HardSwishOp(node.tensor(0)))
