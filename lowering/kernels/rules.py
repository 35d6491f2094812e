"""How ops are lowered: most by a function each and a row in `RULES`, and products by a class."""

from collections.abc import Callable, Container
from typing import Any

from xdsl.ir import Operation, SSAValue

from ...dialects import kernel, ms
from ...dialects.ms.ops.movement import Span
from ...dialects.ms.views.view import View, merged
from ...transforms.rewrite.conversion import inverse
from .buffers import Buffer, Lowering
from .epilogue import WithEpilogue
from .images import Convolution, lower_avg_pool, lower_max_pool
from .inverted_residual import InvertedResidual
from .matmul import Product
from .ordered import lower_assert, lower_cumsum, lower_detection, lower_lstm
from .quantized import QuantizedProduct, embedding_of, matrices_of


def _view(op: ms.ViewOp, s: Lowering) -> None:
    if not ms.count_of(op.result):  # No kernel reads it, but a loop may carry it.
        s.allocate(op.result)
        return
    source = s[op.input]
    view = source.view.through(op)
    if isinstance(op, ms.ReshapeOp) and view is None:
        s.copy(source, s.allocate(op.result))
        return
    if view is None:
        source = s.dense(source)
        view = source.view.through(op)
    assert view is not None
    s.buffers[op.result] = Buffer(source.root, view)


def _concat(op: ms.ConcatOp, s: Lowering) -> None:
    out, start = s.allocate(op.result), 0
    for part in filter(ms.count_of, op.inputs):
        length = ms.dims_of(part)[op.axis]
        view = out.view.sliced(op.axis, Span(start, length))
        assert view is not None
        copy = s.copy(s[part], Buffer(out.root, view))
        if ms.is_static(op.result) or not s.has_late_sizes:
            s.concat_copies.append(copy)
        start += length


def _dim(op: ms.DimOp, s: Lowering) -> None:
    s.buffers[op.result] = Buffer.whole(s.emit(kernel.SizeOp(op.size)).result)


def _iota(op: ms.IotaOp, s: Lowering) -> None:
    s.emit(kernel.IotaOp(out=s.operand(s.allocate(op.result))))


def _guard(op: ms.GuardOp, s: Lowering) -> None:
    """Only those are left that a call checks before it runs."""
    s.emit(op.clone())


def _bind_symbol(op: ms.BindSymbolOp, s: Lowering) -> None:
    s.emit(kernel.BindSymbolOp(s.operand(s[op.input]), symbol=op.symbol, most=op.most))
    s.buffers[op.result] = s[op.input]


def _attention(op: ms.AttentionOp, s: Lowering) -> None:
    def term(tensor: SSAValue | None) -> SSAValue | None:
        if tensor is None:
            return None
        buffer = s.strided(s[tensor])
        # A term may be read again for each head, so scattered rows are made dense first.
        is_scattered = any(run.stride not in (0, 1) for run in sum(buffer.view.axes[-1:], ()))
        return s.operand((s.dense(buffer) if is_scattered else buffer).broadcast(op.sizes()))

    q, k, v = map(s.rows_operand, (op.q, op.k, op.v))
    terms = {"pos": term(op.pos), "keep": term(op.keep), "mask": term(op.mask)}
    merge = op.result.get_user_of_unique_use()
    if isinstance(merge, ms.TransposeOp) and merge.perm[-1] == 3:
        # The heads are written where the transpose would put them.
        out = s.buffers[op.result] = s.allocate(merge.result).transposed(inverse(merge.perm))
    else:
        out = s.allocate(op.result)
    attrs = {name: getattr(op, name) for name in kernel.AttentionOp.declared_attributes()}
    s.emit(kernel.AttentionOp(q, k, v, out=s.operand(out), **terms, **attrs))


def _norm(op: ms.NormOp, s: Lowering) -> None:
    s.emit(
        kernel.NormOp(
            s.rows_operand(op.input),
            gamma=s.rows_operand(op.gamma),
            beta=s.rows_operand(op.beta),
            out=s.operand(s.allocate(op.result)),
            epsilon=op.epsilon,
            centred=isinstance(op, ms.LayerNormOp),
        )
    )


def _rotary(op: ms.RotaryOp, s: Lowering) -> None:
    shape = (*ms.dims_of(op.input)[:-1], ms.dims_of(op.cos)[-1])
    cos, sin = (s.operand(s.rows(s[table]).broadcast(shape)) for table in (op.cos, op.sin))
    x, out = s.rows_operand(op.input), s.operand(s.allocate(op.result))
    s.emit(kernel.RotaryOp(x, cos, sin, out=out, interleaved=op.interleaved))


def _cache_append(op: ms.CacheAppendOp, s: Lowering) -> None:
    cache, count = s[op.cache], ms.dims_of(op.rows)[0]
    last = cache.view.sliced(0, Span(cache.shape[0] - count, count))
    assert last is not None
    copy = s.copy(s[op.rows], Buffer(cache.root, last))
    s.concat_copies += [] if s.has_late_sizes else [copy]
    s.buffers[op.result] = cache


def _axis_last(rank: int, axis: int) -> list[int]:
    return [*range(axis), *range(axis + 1, rank), axis]


def _softmax(op: ms.SoftmaxOp, s: Lowering) -> None:
    perm = _axis_last(ms.rank_of(op.input), op.axis)
    x = s.rows(s[op.input].transposed(perm))
    if perm == sorted(perm):
        out = s.allocate(op.result)
    else:
        out = s.temporary(x.shape, x.dtype)
        s.buffers[op.result] = out.transposed(inverse(perm))
    s.emit(kernel.SoftmaxOp(s.operand(x), out=s.operand(out)))


def _batched(x: Buffer, indices: Buffer, shared: int) -> Buffer:
    """`x` has the first `shared` batch axes of `indices`, and is repeated along the others."""
    batch, rest = indices.shape[:-1], x.shape[shared:]
    x = x.reshaped((*batch[:shared], *[1] * (len(batch) - shared), *rest))
    return x.broadcast((*batch, *rest))


def _emit_gather(op: ms.TensorOp, s: Lowering, x: Buffer, indices: Buffer, shared: int) -> None:
    source, places = s.operand(_batched(x, indices, shared)), s.operand(indices)
    s.emit(kernel.GatherOp(source, places, out=s.operand(s.allocate(op.result))))


def _single(tensor: SSAValue, s: Lowering, leading: ms.Dims = ()) -> Buffer:
    """The indices as tuples of one, repeated along some leading axes."""
    indices = s.stretched(tensor, (*leading, *ms.dims_of(tensor)))
    return Buffer(indices.root, View((*indices.view.axes, ()), indices.view.offset))


def _gather(op: ms.GatherOp, s: Lowering) -> None:
    if (table := embedding_of(op)) is not None:
        fields = table.fields(s, op.input) | {"indices": s.operand(_single(op.indices, s))}
        out, columns = s.operand(s.allocate(op.result)), ms.shape_of(op.input)[0]
        s.emit(kernel.QuantizedGatherOp(out=out, columns=columns, **fields))
        return
    x = s.strided(s[op.input])
    _emit_gather(op, s, x, _single(op.indices, s, x.shape[: op.axis]), op.axis)


def _gather_nd(op: ms.GatherNdOp, s: Lowering) -> None:
    _emit_gather(op, s, s.strided(s[op.input]), s[op.indices], op.batch_dims)


def _lines(x: Buffer, shape: ms.Dims, along: int) -> Buffer:
    """[*shape, size]: for each of some indices, the line of `x` along which it picks."""
    # Other axes are cut to the size of the indices. The indexed one goes last, leaving a repeat.
    axes = [
        () if axis == along else merged([run._replace(size=shape[axis]) for run in runs])
        for axis, runs in enumerate(x.view.axes)
    ]
    x = Buffer(x.root, View((*axes, x.view.axes[along]), x.view.offset))
    return x.broadcast((*shape, x.shape[-1]))


def _gather_elements(op: ms.GatherElementsOp | ms.TopKOp, indices: SSAValue, s: Lowering) -> None:
    x, shape = s.strided(s[op.input]), ms.dims_of(indices)
    _emit_gather(op, s, _lines(x, shape, op.axis), _single(indices, s), len(shape))


def _scatter(op: ms.ScatterOp, s: Lowering) -> None:
    if op.input in s.expendable:
        out = s.buffers[op.result] = s[op.input]
    else:
        s.copy(s[op.input], out := s.allocate(op.result))
    if isinstance(op, ms.ScatterElementsOp):
        indices, out = _single(op.indices, s), _lines(out, ms.dims_of(op.indices), op.axis)
    else:
        indices = s[op.indices]
        out = _batched(out, indices, 0)
    updates, places = s.operand(s.dense(s[op.updates])), s.operand(indices)
    s.emit(kernel.ScatterOp(updates, places, out=s.operand(out), reduction=op.reduction))


def _top_k(op: ms.TopKOp, s: Lowering) -> None:
    """The kernel finds the indices, and the values are gathered by them."""
    perm, (values, indices) = _axis_last(ms.rank_of(op.input), op.axis), op.results
    x, out = (s.operand(each.transposed(perm)) for each in (s[op.input], s.allocate(indices)))
    key = kernel.TopKOp.key_for(ms.dtype_of(values))
    s.emit(kernel.TopKOp(x, out=out, key=key, largest=op.largest))
    if values.uses:
        _gather_elements(op, indices, s)


RULES: dict[type[Operation], Callable[[Any, Lowering], None]] = {
    ms.ConstantOp: lambda op, s: None,  # Written down at its first use.
    ms.ViewOp: _view,
    ms.ConcatOp: _concat,
    ms.AttentionOp: _attention,
    ms.NormOp: _norm,
    ms.RotaryOp: _rotary,
    ms.CacheAppendOp: _cache_append,
    ms.SoftmaxOp: _softmax,
    ms.GatherOp: _gather,
    ms.GatherNdOp: _gather_nd,
    ms.GatherElementsOp: lambda op, s: _gather_elements(op, op.indices, s),
    ms.ScatterOp: _scatter,
    ms.TopKOp: _top_k,
    ms.CumSumOp: lower_cumsum,
    ms.LstmOp: lower_lstm,
    ms.DetectionPostProcessOp: lower_detection,
    ms.AssertOp: lower_assert,
    ms.DimOp: _dim,
    ms.IotaOp: _iota,
    ms.GuardOp: _guard,
    ms.BindSymbolOp: _bind_symbol,
    ms.BindShapeOp: lambda op, s: None,  # Its loop binds the symbols.
    ms.MaxPool2dOp: lower_max_pool,
    ms.AvgPool2dOp: lower_avg_pool,
}
"""By the class of an op, or of its family."""


def product_from(op: Operation, taken: Container[Operation]) -> WithEpilogue | None:
    """For the ops that take over those after them, unless these are already taken."""
    if not isinstance(op, ms.MatMulOp | ms.LinearOp | ms.Conv2dOp):
        return None
    if (weight := matrices_of(op)) is not None:
        return QuantizedProduct(op, weight, taken)
    if isinstance(op, ms.Conv2dOp):
        return InvertedResidual.starting_at(op, taken) or Convolution(op, taken)
    return Product(op, taken) if isinstance(op, ms.MatMulOp) else None
