"""Reading a tensor at positions that follow from sizes, or that start where the data says."""

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms.builders.tracing import Unknown, distance, traced
from ...dialects.ms.sizes.dims import ceil_div, is_at_most
from ...dialects.ms.sizes.guards import may_hold
from ...support.errors import CUT_SHORT


def fixed_length_slice(op: ms.DynamicSliceOp, b: ms.GraphBuilder) -> SSAValue | None:
    """x[at : at + n] as a gather, which assumes that the end of x does not cut it short."""
    if not isinstance(traced(op.start).item(), Unknown):
        return None  # It is read from a shape, and will be a size once all of that shape is.
    size, length = ms.dims_of(op.input)[op.axis], distance(op.start, op.stop)
    if length is None or size == ms.DYNAMIC or op.step < 0 or not is_at_most(0, length):
        return None
    # A negative start counts from the end, and then so must the stop.
    limit = b(ms.SelectOp(b(ms.LessOp(op.start, b.dim(0))), b.dim(-1), b.dim(size)))
    begins, ends = ms.LessEqualOp(b.dim(-size), op.start), ms.LessEqualOp(op.stop, limit)
    misfit = f"{CUT_SHORT}: {length} elements do not lie within axis {op.axis}, of size {size}"
    b(ms.AssertOp(b(ms.LogicalAndOp(b(begins), b(ends))), misfit))
    steps = b(ms.MulOp(b.iota(ceil_div(length, op.step)), b.dim(op.step)))
    return b(ms.GatherOp(op.input, b(ms.AddOp(steps, op.start)), op.axis))


def guard_positions(op: ms.GatherOp) -> None:
    """Notes that consecutive positions must fit the table, so that a call can be told early."""
    x, first, size = op.indices, 0, ms.dims_of(op.input)[op.axis]
    while not isinstance(source := x.owner, ms.IotaOp):
        if isinstance(source, ms.ReshapeOp | ms.BroadcastOp):
            x = source.input
        elif isinstance(source, ms.AddOp) and (shift := _size_in(source.rhs)) is not None:
            x, first = source.lhs, first + shift
        else:
            return
    if size != ms.DYNAMIC:
        may_hold(first + source.size, "<=", size)


def _size_in(x: SSAValue) -> ms.Dim | None:
    if isinstance(x.owner, ms.DimOp):
        return x.owner.size
    return None if (number := ms.splat_value(x)) is None else int(number)
