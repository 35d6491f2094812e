"""Ops that move elements, and those on sizes."""

from collections.abc import Sequence

from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import ArrayAttr, DenseArrayBase, IndexType, IntegerAttr, i1, i64
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms.core.types import I64, tensor_type, unnamed
from ...dialects.ms.sizes.dims import product_of
from .builder import CONVERTERS, LinalgBuilder, scalar_type
from .elementwise import converted, mapped

register = CONVERTERS.register


def _totals(dims: ms.Dims) -> list[ms.Dim]:
    return [product_of(dims[:count]) for count in range(len(dims) + 1)]


def _groups(dims: ms.Dims, cuts: Sequence[ms.Dim]) -> list[list[int]]:
    """The axes, in groups that end where the product of the sizes so far is one of `cuts`."""
    groups: list[list[int]] = [[]]
    for axis, before in enumerate(_totals(dims)[:-1]):
        if len(groups) < len(cuts) and before == cuts[len(groups) - 1]:
            groups.append([])
        groups[-1].append(axis)
    return groups if cuts else []


def _first(_: LinalgBuilder, element: SSAValue, *__: SSAValue) -> SSAValue:
    return element


def reshaped(b: LinalgBuilder, x: SSAValue, shape: ms.Dims) -> SSAValue:
    """Merges no more axes than it must, and then splits them."""
    source, dtype = ms.dims_of(x), ms.dtype_of(x)
    result = ms.tensor(shape, dtype)
    if product_of(source) != product_of(shape):  # Only a guard has said that they are equal.
        sizes = b(tensor.FromElementsOp(*map(b.index, shape or (1,))))
        y = b(tensor.ReshapeOp(x, sizes, ms.tensor(shape or (1,), dtype)))
        return reshaped(b, y, shape)
    shared = set(_totals(shape)) - {1}
    cuts = [total for total in dict.fromkeys(_totals(source)) if total in shared]
    merging, splitting = _groups(source, cuts), _groups(shape, cuts)

    def listed(groups: list[list[int]]) -> ArrayAttr[ArrayAttr[IntegerAttr]]:
        return ArrayAttr(ArrayAttr(IntegerAttr(axis, i64) for axis in each) for each in groups)

    if len(merging) < len(source):
        middle = ms.tensor([product_of(source[i] for i in each) for each in merging], dtype)
        groups = {"reassociation": listed(merging)}
        x = b(tensor.CollapseShapeOp.create(operands=[x], result_types=[middle], properties=groups))
    if shape and not splitting:  # xDSL does not verify the expansion of a scalar.
        return b.generic([(x, ())], b.empty(result), _first)
    if len(splitting) < len(shape):
        x = b(tensor.ExpandShapeOp(x, b.dynamic(shape), listed(splitting), unnamed(shape), result))
    return x


@register(ms.ReshapeOp)
def reshape(b: LinalgBuilder, op: ms.ReshapeOp) -> SSAValue:
    return reshaped(b, op.input, ms.dims_of(op.result))


@register(ms.TransposeOp)
def transpose(b: LinalgBuilder, op: ms.TransposeOp) -> SSAValue:
    perm, like = DenseArrayBase.from_list(i64, op.perm), op.result.type
    return b(linalg.TransposeOp(op.input, b.empty(like), perm, like))


@register(ms.BroadcastOp)
def broadcast(b: LinalgBuilder, op: ms.BroadcastOp) -> SSAValue:
    return mapped(b, op, _first)


@register(ms.SliceOp)
def slice_(b: LinalgBuilder, op: ms.SliceOp) -> SSAValue:
    (start, _, step), axes = op.span(), range(ms.rank_of(op.input))
    if step > 0:
        offsets = b.mixed([start if axis == op.axis else 0 for axis in axes])
        strides = [step if axis == op.axis else 1 for axis in axes]
        sizes = b.mixed(ms.dims_of(op.result))
        return b(tensor.ExtractSliceOp(op.input, offsets, sizes, strides, op.result.type))
    first, stride = b.index(start), b.index(step)

    def body(b: LinalgBuilder, _: SSAValue) -> SSAValue:
        place = list(map(b.position, axes))
        place[op.axis] = b(arith.AddiOp(first, b(arith.MuliOp(place[op.axis], stride))))
        return _element(b, op.input, place)

    return b.generic([], b.empty(op.result.type), body)


@register(ms.ConcatOp)
def concat(b: LinalgBuilder, op: ms.ConcatOp) -> SSAValue:
    parts = [x for x in op.inputs if ms.dims_of(x)[op.axis] != 0] or op.inputs[:1]
    return b(tensor.ConcatOp(parts, op.axis, tensor_type(op.result)))


def _element(b: LinalgBuilder, x: SSAValue, place: Sequence[SSAValue]) -> SSAValue:
    return b(tensor.ExtractOp(x, place, scalar_type(ms.dtype_of(x))))


@register(ms.GatherOp, ms.GatherElementsOp, ms.GatherNdOp)
def gather(b: LinalgBuilder, op: ms.GatherOp | ms.GatherElementsOp | ms.GatherNdOp) -> SSAValue:
    """Nothing checks that an index is in range."""
    sizes, rank = list(map(b.index, ms.dims_of(op.input))), ms.rank_of(op.indices)

    def body(b: LinalgBuilder, _: SSAValue) -> SSAValue:
        def looked_up(axis: int, place: Sequence[SSAValue]) -> SSAValue:
            given = converted(b, _element(b, op.indices, place), ms.dtype_of(op.indices), I64)
            index = b(arith.IndexCastOp(given, IndexType()))
            is_negative = b(arith.CmpiOp(index, b.index(0), "slt"))
            return b(arith.SelectOp(is_negative, b(arith.AddiOp(index, sizes[axis])), index))

        at = list(map(b.position, range(ms.rank_of(op.result))))
        if isinstance(op, ms.GatherNdOp):
            first, row = op.batch_dims, at[: rank - 1]
            parts = range(ms.shape_of(op.indices)[-1])
            at[first : rank - 1] = [looked_up(first + i, [*row, b.index(i)]) for i in parts]
        elif isinstance(op, ms.GatherOp):
            at[op.axis : op.axis + rank] = [looked_up(op.axis, at[op.axis : op.axis + rank])]
        else:
            at[op.axis] = looked_up(op.axis, at)
        return _element(b, op.input, at)

    return b.generic([], b.empty(op.result.type), body)


@register(ms.DimOp, ms.IotaOp)
def sizes_as_data(b: LinalgBuilder, op: ms.DimOp | ms.IotaOp) -> SSAValue:
    size = b.index(op.size)

    def body(b: LinalgBuilder) -> SSAValue:
        return b(arith.IndexCastOp(size if isinstance(op, ms.DimOp) else b.position(0), i64))

    return mapped(b, op, body)


@register(ms.BindSymbolOp)
def bind_symbol(b: LinalgBuilder, op: ms.BindSymbolOp) -> SSAValue:
    value = b(tensor.ExtractOp(op.input, [], tensor_type(op.input).element_type))
    count = b(arith.ExtUIOp(value, i64)) if value.type == i1 else value
    b.symbols.flags[op.symbol] = b(arith.IndexCastOp(count, IndexType()))
    return op.input
