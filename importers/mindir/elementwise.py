"""MindIR's elementwise ops."""

from collections.abc import Callable
from functools import partial

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation, SSAValue

from ...dialects import ms
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import BOOL
from ..common.converters import binary, ternary, unary
from ..common.node import Converter, Converters, Node
from ..common.shapes import FIX_SHAPES
from .values import dtype_attribute


def natural(op: type[ms.UnaryOp]) -> Converter:
    """Exp and Log may state their base, where -1 is e, and a scale and shift of the operand."""

    def convert(node: Node) -> SSAValue:
        node.expect("base", -1)
        node.expect("scale", 1)
        node.expect("shift", 0)
        return node.b(op(node.tensor(0)))

    return convert


def logical(op: Callable[..., Operation], count: int) -> Converter:
    """Any number but 0 is true."""
    return lambda node: node.b(op(*(node.b.cast(node.tensor(i), BOOL) for i in range(count))))


def bitwise(op: type[ms.BinaryOp], on_booleans: type[ms.BinaryOp]) -> Converter:
    return lambda node: binary(on_booleans if ms.dtype_of(node.tensor(0)) == BOOL else op)(node)


CONVERTERS = Converters(
    Abs=unary(ms.AbsOp),
    ACos=unary(ms.AcosOp),
    AcosExt=unary(ms.AcosOp),
    Acosh=unary(ms.AcoshOp),
    AcoshExt=unary(ms.AcoshOp),
    Asin=unary(ms.AsinOp),
    AsinExt=unary(ms.AsinOp),
    Asinh=unary(ms.AsinhOp),
    AsinhExt=unary(ms.AsinhOp),
    Atan=unary(ms.AtanOp),
    AtanExt=unary(ms.AtanOp),
    Atanh=unary(ms.AtanhOp),
    BitwiseAnd=bitwise(ms.BitwiseAndOp, ms.LogicalAndOp),
    BitwiseAndTensor=bitwise(ms.BitwiseAndOp, ms.LogicalAndOp),
    BitwiseOr=bitwise(ms.BitwiseOrOp, ms.LogicalOrOp),
    BitwiseOrTensor=bitwise(ms.BitwiseOrOp, ms.LogicalOrOp),
    BitwiseXor=bitwise(ms.BitwiseXorOp, ms.NotEqualOp),
    BitwiseXorTensor=bitwise(ms.BitwiseXorOp, ms.NotEqualOp),
    Ceil=unary(ms.CeilOp),
    Cos=unary(ms.CosOp),
    Cosh=unary(ms.CoshOp),
    Erf=unary(ms.ErfOp),
    Exp=natural(ms.ExpOp),
    Expm1=unary(ms.Expm1Op),
    Floor=unary(ms.FloorOp),
    FloorMod=binary(ms.FloorModOp),
    FmodTensor=binary(ms.ModOp),
    GeLU=unary(partial(ms.GeluOp, approximate=True)),
    Greater=binary(ms.GreaterOp),
    GreaterEqual=binary(ms.GreaterEqualOp),
    HSigmoid=unary(ms.HardSigmoidOp),
    HSwish=unary(ms.HardSwishOp),
    IsNan=unary(ms.IsNanOp),
    LessEqual=binary(ms.LessEqualOp),
    Log=natural(ms.LogOp),
    Log1p=unary(ms.Log1pOp),
    LogicalAnd=logical(ms.LogicalAndOp, 2),
    LogicalNot=logical(ms.LogicalNotOp, 1),
    LogicalOr=logical(ms.LogicalOrOp, 2),
    LogicalXor=logical(ms.NotEqualOp, 2),
    Maximum=binary(ms.MaximumOp),
    Minimum=binary(ms.MinimumOp),
    Mod=binary(ms.ModOp),
    Neg=unary(ms.NegOp),
    NotEqual=binary(ms.NotEqualOp),
    Pow=binary(ms.PowOp),
    Reciprocal=unary(ms.ReciprocalOp),
    ReLU=unary(ms.ReluOp),
    ReLU6=unary(ms.Relu6Op),
    Rsqrt=unary(ms.RsqrtOp),
    Select=ternary(ms.SelectOp),
    Sigmoid=unary(ms.SigmoidOp),
    Sign=unary(ms.SignOp),
    SiLU=unary(ms.SiluOp),
    Sin=unary(ms.SinOp),
    Sinh=unary(ms.SinhOp),
    Sqrt=unary(ms.SqrtOp),
    Square=unary(ms.SquareOp),
    Tan=unary(ms.TanOp),
    Tanh=unary(ms.TanhOp),
)


@CONVERTERS.register("AddN")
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


@CONVERTERS.register("Cast")
def cast(node: Node) -> SSAValue:
    return node.b.cast(node.tensor(0), dtype_attribute(node, 1))


@CONVERTERS.register("MaskedFill")
def masked_fill(node: Node) -> SSAValue:
    b, x = node.b, node.tensor(0)
    return b(ms.SelectOp(node.tensor(1), b.cast(node.tensor(2), ms.dtype_of(x)), x))
