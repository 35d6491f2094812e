"""ONNX's quantised ops, and ONNX Runtime's.

An op on quantised tensors becomes its float form, between `ms.dequantize` and `ms.quantize`.
"""

from collections.abc import Callable

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.constants.quantized import bits_of
from ...dialects.ms.core.base import require
from ...dialects.ms.core.types import F32, F64, I32, INTEGERS, U8
from ...dialects.ms.ops.quantization import has_blocks
from ..common.node import Converter, Converters, Node
from . import activations, elementwise, images, layers, movement, reductions
from .values import NARROW_INTEGERS, dtype_or

CONVERTERS = Converters()


_Elementwise = Callable[[SSAValue, SSAValue, SSAValue], SSAValue]


def _applied(
    node: Node,
    op: _Elementwise,
    x: SSAValue,
    scale: SSAValue,
    zero: SSAValue,
    axis: int,
    block: int,
) -> SSAValue:
    """The scale and the zero point serve all of x, a position on `axis`, or a block along it."""
    b = node.b
    if block == 0:
        return op(x, *(builders.aligned(b, value, x, axis) for value in (scale, zero)))
    size, axis = builders.size_along(x, axis), axis % ms.rank_of(x)
    count = -(-size // max(block, 1))
    require(
        block > 0 and ms.rank_of(scale) == ms.rank_of(x) and ms.shape_of(scale)[axis] == count,
        f"{scale.type} does not fit blocks of {block} in {x.type}",
    )

    def resized(value: SSAValue, *sizes: int, merged: int = 1) -> SSAValue:
        dims = ms.dims_of(value)
        return b.reshape(value, (*dims[:axis], *sizes, *dims[axis + merged :]))

    block = min(block, size)
    if missing := count * block - size:  # Anything will do to fill the last block.
        x = b(ms.ConcatOp([x, b(ms.SliceOp(x, axis, 0, missing))], axis))
    tables = (
        value if ms.rank_of(value) == 0 else resized(value, count, 1) for value in (scale, zero)
    )
    y = resized(op(resized(x, count, block), *tables), count * block, merged=2)
    return b(ms.SliceOp(y, axis, 0, size)) if missing else y


def _placement(node: Node) -> tuple[int, int]:
    return node.integer("axis", 1), node.integer("block_size", 0)


def _real(
    node: Node, q: SSAValue, scale: SSAValue, zero: SSAValue | None, axis: int = 1, block: int = 0
) -> SSAValue:
    require(ms.dtype_of(q) in INTEGERS, f"{q.type} is not quantised")
    b, zero = node.b, zero or node.b.scalar(0, q)
    require(ms.dtype_of(zero) == ms.dtype_of(q), f"{q.type} needs a zero point of its type")
    scale = builders.widened(b, scale)
    return _applied(node, lambda x, s, z: b(ms.DequantizeOp(x, s, z)), q, scale, zero, axis, block)


def _operand(node: Node, index: int, axis: int = 1) -> SSAValue:
    """The reals of the operand that its scale and its zero point follow."""
    return _real(
        node, node.tensor(index), node.tensor(index + 1), node.optional_tensor(index + 2), axis
    )


def _requantized(node: Node, y: SSAValue, at: int, like: SSAValue) -> SSAValue:
    """By the scale and the zero point at that operand. The zero point defaults to `like`'s 0."""
    b, zero = node.b, node.optional_tensor(at + 1) or node.b.scalar(0, like)
    scale, zero = (builders.aligned(b, x, y, 1) for x in (b.cast(node.tensor(at), F32), zero))
    return b(ms.QuantizeOp(b.cast(y, F32), scale, zero))


@CONVERTERS.register("QuantizeLinear", "com.microsoft.QuantizeLinear")
def quantize(node: Node) -> SSAValue:
    node.ignore("saturate")  # It bears on 8-bit floats, which are refused as types.
    b, scale, zero = node.b, node.tensor(1), node.optional_tensor(2)
    if (code := node.integer("output_dtype", 0)) in NARROW_INTEGERS:
        dtype, bits = NARROW_INTEGERS[code]
    else:
        dtype = dtype_or(code, U8 if zero is None else ms.dtype_of(zero))
        data = zero.owner.data if zero and isinstance(zero.owner, ms.ConstantOp) else None
        bits = bits_of(data) if isinstance(data, ms.Derived) else 8 * dtype.itemsize
    require(dtype in INTEGERS, f"cannot quantise to {dtype}")
    zero = zero or b.splat(0, (), dtype)
    require(ms.dtype_of(zero) == dtype, f"the zero point must be of type {dtype}")
    precision = dtype_or(node.integer("precision", 0), ms.dtype_of(scale))
    precision = F64 if precision in INTEGERS else precision

    def rounded(x: SSAValue, scale: SSAValue, zero: SSAValue) -> SSAValue:
        if precision not in (F32, F64):  # The quotient is rounded to that precision first.
            x, scale = b.cast(b(ms.DivOp(x, scale)), F32), b.splat(1, (), F32)
        return b(ms.QuantizeOp(x, scale, zero))

    x, scale = b.cast(node.tensor(0), precision), b.cast(scale, precision)
    q = _applied(node, rounded, x, scale, zero, *_placement(node))
    return builders.limited(b, q, bits)


@CONVERTERS.register("DequantizeLinear", "com.microsoft.DequantizeLinear")
def dequantize(node: Node) -> SSAValue:
    scale = node.tensor(1)
    y = _real(node, node.tensor(0), scale, node.optional_tensor(2), *_placement(node))
    return node.b.cast(y, dtype_or(node.integer("output_dtype", 0), ms.dtype_of(scale)))


@CONVERTERS.register("DynamicQuantizeLinear")
def dynamic_quantize(node: Node) -> tuple[SSAValue, ...]:
    return tuple(node.b.results(ms.DynamicQuantizeOp(node.tensor(0))))


def _factor(
    node: Node, q: SSAValue, scale: SSAValue, zero: SSAValue | None, left: bool
) -> SSAValue:
    """Vectors have an entry for each row of a left factor, and each column of a right one."""
    require(ms.dtype_of(q).itemsize == 1, f"a factor must have 8 bits, but is {q.type}")
    b, zero = node.b, zero or node.b.scalar(0, q)
    require(ms.dtype_of(zero) == ms.dtype_of(q), f"{q.type} needs a zero point of its type")

    def placed(x: SSAValue) -> SSAValue:
        if ms.size_of(x) == 1:
            return b.reshape(x, ())
        return builders.unsqueeze(b, x, [1]) if left and ms.rank_of(x) == 1 else x

    return b(ms.DequantizeOp(q, placed(builders.widened(b, scale)), placed(zero)))


@CONVERTERS.register("MatMulInteger")
def matmul_integer(node: Node) -> SSAValue:
    """f64 sums the integers exactly. `ms-simplify` joins the scales that follow to the factors."""
    one = node.b.splat(1, (), F64)
    left, right = (
        _factor(node, node.tensor(i), one, node.optional_tensor(2 + i), not i) for i in (0, 1)
    )
    return node.b.cast(builders.matmul(node.b, left, right), I32)


@CONVERTERS.register("ConvInteger")
def conv_integer(node: Node) -> SSAValue:
    one = node.b.splat(1, (), F64)
    x, weight = (_real(node, node.tensor(i), one, node.optional_tensor(2 + i), 0) for i in (0, 1))
    return node.b.cast(images.convolution(node, x, weight), I32)


@CONVERTERS.register("QLinearMatMul")
def quantized_matmul(node: Node) -> SSAValue:
    left, right = (
        _factor(node, node.tensor(i), node.tensor(i + 1), node.tensor(i + 2), not i) for i in (0, 3)
    )
    return _requantized(node, builders.matmul(node.b, left, right), 6, node.tensor(0))


def _bias(node: Node, index: int) -> SSAValue | None:
    """An integer bias has the scale of the products that it is added to."""
    if (bias := node.optional_tensor(index)) is None:
        return None
    b = node.b
    scale = b(ms.MulOp(*(b.cast(node.tensor(at), F32) for at in (1, 4))))
    return _real(node, bias, scale, None, -1)


@CONVERTERS.register("QLinearConv")
def quantized_conv(node: Node) -> SSAValue:
    y = images.convolution(node, _operand(node, 0), _operand(node, 3, 0), _bias(node, 8))
    return _requantized(node, y, 6, node.tensor(0))


def _as_floats(node: Node, convert: Converter, *operands: SSAValue | None) -> SSAValue:
    """What a standard op's converter makes of these operands and this node's attributes."""
    node.ignore(*node.attributes)
    attributes = {name: x for name, x in node.attributes.items() if name not in _OWN_ATTRIBUTES}
    inner = Node(node.graph, node.name, operands, attributes, node.integer("opset", node.version))
    return node.as_tensor(inner.convert(convert), "the result")


_OWN_ATTRIBUTES = ("channels_last", "opset")


def _quantized_form(convert: Converter, count: int = 1) -> Converter:
    """For an op that takes `count` operands with their scales, and then its result's."""

    def converted(node: Node) -> SSAValue:
        b, operands = node.b, [_operand(node, 3 * index) for index in range(count)]
        last = ms.rank_of(operands[0]) - 1
        if is_last := node.flag("channels_last"):
            operands = [b.transpose(operands[0], (0, last, *range(1, last)))]
        y = _as_floats(node, convert, *operands)
        y = b.transpose(y, (0, *range(2, last + 1), 1)) if is_last else y
        return _requantized(node, y, 3 * count, node.tensor(0))

    return converted


_STANDARD = {
    **activations.CONVERTERS,
    **elementwise.CONVERTERS,
    **images.CONVERTERS,
    **layers.CONVERTERS,
    **movement.CONVERTERS,
    **reductions.CONVERTERS,
}
CONVERTERS.update(
    (f"com.microsoft.QLinear{name}", _quantized_form(_STANDARD[name], count))
    for count, names in (
        (1, "AveragePool GlobalAveragePool LeakyRelu Sigmoid Softmax"),
        (2, "Add Mul"),
    )
    for name in names.split()
)


@CONVERTERS.register("com.microsoft.QLinearConcat")
def quantized_concat(node: Node) -> SSAValue:
    parts = (_operand(node, index) for index in range(2, len(node.operands), 3))
    return _requantized(node, _as_floats(node, _STANDARD["Concat"], *parts), 0, node.tensor(2))


@CONVERTERS.register("com.microsoft.QLinearWhere")
def quantized_where(node: Node) -> SSAValue:
    y = node.b(ms.SelectOp(node.tensor(0), _operand(node, 1), _operand(node, 4)))
    return _requantized(node, y, 7, node.tensor(1))


@CONVERTERS.register("com.microsoft.QGemm")
def quantized_gemm(node: Node) -> SSAValue:
    """Unlike Gemm's, its bias is scaled by alpha too. Without a scale for the result it is f32."""
    b, weight = node.b, _operand(node, 3, 0 if node.flag("transB") else 1)
    bias = _bias(node, 6)
    bias = bias and builders.scaled(b, bias, node.number("alpha", 1.0))
    y = _as_floats(node, _STANDARD["Gemm"], _operand(node, 0), weight, bias)
    return y if node.operand(7) is None else _requantized(node, y, 7, node.tensor(0))


def _scaled_product(node: Node, x: SSAValue, at: tuple[int, int, int]) -> SSAValue:
    """x · weight + bias, with the weight's scale, its zero point and the bias at these operands."""
    weight = _factor(node, node.tensor(1), node.tensor(at[0]), node.optional_tensor(at[1]), False)
    y, bias = builders.matmul(node.b, x, weight), node.optional_tensor(at[2])
    return y if bias is None else node.b(ms.AddOp(y, bias))


@CONVERTERS.register("com.microsoft.DynamicQuantizeMatMul")
def dynamic_quantize_matmul(node: Node) -> SSAValue:
    x = node.b(ms.DequantizeOp(*node.b.results(ms.DynamicQuantizeOp(node.tensor(0)))))
    return _scaled_product(node, x, (2, 3, 4))


@CONVERTERS.register("com.microsoft.MatMulIntegerToFloat")
def matmul_integer_to_float(node: Node) -> SSAValue:
    x = _factor(node, node.tensor(0), node.tensor(2), node.optional_tensor(4), True)
    return _scaled_product(node, x, (3, 5, 6))


@CONVERTERS.register("com.microsoft.MatMulNBits")
def matmul_n_bits(node: Node) -> SSAValue:
    """The weight has a row of blocks for each column. At accuracy level 4 the input has 8 bits."""
    b, x, bits, block = node.b, node.tensor(0), node.integer("bits", 4), node.integer("block_size")
    depth, columns = node.integer("K"), node.integer("N")
    require(bits in (2, 4, 8), f"bits must be 2, 4 or 8, not {bits}")
    require(min(depth, columns, block) > 0, "K, N and block_size must be positive")
    count = -(-depth // block)

    def unpacked(packed: SSAValue, each: int) -> SSAValue:
        rows = b(ms.UnpackBitsOp(b.reshape(packed, (columns, -1)), bits, count * each, U8))
        return b.reshape(rows, (columns, count, each))

    scale = b.reshape(builders.widened(b, node.tensor(2)), (columns, count, 1))
    zero, q = node.optional_tensor(3), unpacked(node.tensor(1), block)
    if zero is None or ms.dtype_of(zero) == U8:
        zero = b.scalar(2 ** (bits - 1), q) if zero is None else unpacked(zero, 1)
        weight = b(ms.DequantizeOp(q, scale, zero))
    else:
        shift = b(ms.MulOp(b.reshape(b.cast(zero, F32), (columns, count, 1)), b(ms.NegOp(scale))))
        weight = b(ms.AddOp(b(ms.DequantizeOp(q, scale, b.scalar(0, q))), shift))
    weight = b(ms.SliceOp(b.reshape(weight, (columns, -1)), 1, 0, depth))
    weight, rows = b.transpose(weight, (1, 0)), builders.widened(b, x)
    if node.integer("accuracy_level", 0) == 4 and ms.rank_of(x) > 1 and has_blocks(x):
        y = b(ms.LinearOp(rows, weight, None, "per_block"))
    else:
        y = builders.matmul(b, rows, weight)
    y, bias = b.cast(y, ms.dtype_of(x)), node.optional_tensor(5)
    return y if bias is None else b(ms.AddOp(y, bias))
