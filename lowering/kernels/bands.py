"""Depth-first tiling: a chain of convolutions on a large image runs one band of rows at a time.

A depthwise convolution does so little for each element that it waits for memory, unless the
images on both sides of it stay in the cache. The bands share their buffers, so they do. Rows that
two bands need are computed twice.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from xdsl.builder import Builder
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import ms
from ...dialects.ms.core.types import unnamed
from .images import is_depthwise

_CACHE_BYTES = 1 << 20
"""The L2 cache of a typical core. An image of this size gains nothing from bands."""
_BAND_BYTES = _CACHE_BYTES // 2
"""Of the largest image in a band, so that the one before it fits too."""
_MOST_BANDS, _MOST_REPEATED = 64, 0.25


def split_into_bands(function: FuncOp) -> None:
    for chain in list(_chains(function)):
        height = ms.shape_of(chain[-1].result)[1]
        count = min(-(-max(_bytes(op.result) for op in chain[:-1]) // _BAND_BYTES), _MOST_BANDS)
        cuts = dict.fromkeys(height * index // count for index in range(count + 1))
        bands = [_rows_needed(chain, range(*ends)) for ends in pairwise(cuts)]
        computed = sum(len(rows[1]) for rows in bands) / ms.shape_of(chain[0].result)[1]
        is_padding = any(not rows for needed in bands for rows in needed)
        if len(bands) > 1 and computed <= 1 + _MOST_REPEATED and not is_padding:
            _replace(chain, bands)


def _bytes(x: SSAValue) -> int:
    return ms.size_of(x) * ms.dtype_of(x).itemsize


def _next(op: ms.Conv2dOp) -> ms.Conv2dOp | None:
    """The convolution that alone reads the result, if that is too large for the cache."""
    user = op.result.get_user_of_unique_use()
    if not isinstance(user, ms.Conv2dOp) or user.input is not op.result:
        return None
    is_one_image = ms.is_static(op.input) and ms.shape_of(op.input)[0] == 1
    are_light = all(0 < _bytes(x.weight) <= _BAND_BYTES // 4 for x in (op, user))
    is_large = _bytes(op.result) > _CACHE_BYTES and user.parent is op.parent
    return user if is_one_image and are_light and is_large else None


def _chains(function: FuncOp) -> Iterator[list[ms.Conv2dOp]]:
    """Each has one depthwise convolution, as the repeated rows grow with every window."""
    taken = set[Operation]()
    for op in function.walk():
        if isinstance(op, ms.Conv2dOp) and op not in taken:
            chain = [op]
            while (user := _next(chain[-1])) and sum(map(is_depthwise, [*chain, user])) <= 1:
                chain.append(user)
            taken.update(chain)
            if len(chain) > 1 and any(map(is_depthwise, chain)):
                yield chain


def _reach(op: ms.Conv2dOp, rows: range) -> range:
    """The rows of the input under the windows of these results, with those of the padding."""
    down = op.windows()[0]
    (low,) = unnamed([down.low])
    return range(rows.start * down.stride - low, rows[-1] * down.stride - low + down.span)


def _rows_needed(chain: Sequence[ms.Conv2dOp], last: range) -> list[range]:
    """Of the chain's input, and of each result."""
    needed = [last]
    for op in reversed(chain):
        reach = _reach(op, needed[0]) if needed[0] else range(0)
        needed.insert(0, range(max(reach.start, 0), min(reach.stop, ms.shape_of(op.input)[1])))
    return needed


def _replace(chain: Sequence[ms.Conv2dOp], bands: Sequence[Sequence[range]]) -> None:
    """A residual connection joins the bands too, so that it stays in the last kernel."""
    end: Operation = chain[-1]
    add = (result := chain[-1].result).get_user_of_unique_use()
    if isinstance(add, ms.AddOp) and add.lhs.type == add.rhs.type and add.parent is end.parent:
        end = add
    b = ms.GraphBuilder(Builder(InsertPoint.before(end)), end.location)

    def part(x: SSAValue, rows: range) -> SSAValue:
        return b(ms.SliceOp(x, 1, rows.start, rows.stop))

    parts: list[SSAValue] = []
    for needed in bands:
        y = part(chain[0].input, needed[0])
        for op, (given, rows) in zip(chain, pairwise(needed), strict=True):
            reach, across, b.location = _reach(op, rows), op.windows()[1], op.location
            pads = given.start - reach.start, reach.stop - given.stop, across.low, across.high
            y = b(op.rebuilt([y, *op.operands[1:]], pads=pads, padding="explicit"))
        if isinstance(end, ms.AddOp):
            y = b(ms.AddOp(y, part(end.rhs if end.lhs is result else end.lhs, needed[-1])))
        parts.append(y)
    Rewriter.replace_op(end, (), [b(ms.ConcatOp(parts, 1))])
    for op in reversed(chain):
        if op is not end:
            Rewriter.erase_op(op)
