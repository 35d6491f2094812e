"""ONNX's GridSample, as a gather for each corner of a cell."""

from functools import reduce
from itertools import product

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms import builders
from ...dialects.ms.core.base import require, require_shape
from ...dialects.ms.core.types import FLOATS, I64
from ..common.node import Converters, Node

CONVERTERS = Converters()

_IS_NEAREST: dict[int | str, bool] = {"linear": False, "bilinear": False, "nearest": True}
_PADDINGS: dict[int | str, str] = {name: name for name in ("zeros", "border", "reflection")}


def _places(node: Node, sizes: ms.Array) -> SSAValue:
    """The grid in pixels, with its coordinates in the order of the image's axes."""
    b, aligned = node.b, node.flag("align_corners")
    grid = builders.widened(b, node.tensor(1))
    grid = b(ms.SliceOp(grid, -1, -1, -len(sizes) - 1, -1))

    def vector(values: ms.Array) -> SSAValue:
        return b.constant(values.astype(ms.dtype_of(grid)))

    padding = node.choice("padding_mode", _PADDINGS, "zeros")
    shifted = b(ms.AddOp(grid, b.scalar(1, grid)))
    if padding == "reflection":
        within = b(ms.FloorModOp(shifted, b.scalar(4, grid)))
        shifted = b(ms.MinimumOp(within, b(ms.SubOp(b.scalar(4, grid), within))))
    places = b(ms.MulOp(shifted, vector((sizes - aligned) / 2)))
    places = places if aligned else b(ms.SubOp(places, b.scalar(0.5, grid)))
    if padding == "zeros":
        return places
    return builders.clip(b, places, b.scalar(0, grid), vector(sizes - 1))


@CONVERTERS.register("GridSample")
def grid_sample(node: Node) -> SSAValue:
    b, x, rank = node.b, node.tensor(0), ms.rank_of(node.tensor(0))
    require(3 <= rank <= 5, f"operand 0 must have 3 to 5 axes, but is {x.type}")
    require(ms.dtype_of(x) in FLOATS, f"operand 0 must be of floats, but is {x.type}")
    sizes = np.array(builders.static(ms.shape_of(x)[2:]), I64)
    require_shape("the grid", node.tensor(1), (*[ms.DYNAMIC] * len(sizes), ms.DYNAMIC, len(sizes)))
    pixels = b.transpose(builders.widened(b, x), (0, *range(2, rank), 1))
    places = _places(node, sizes)

    def sample(cells: SSAValue) -> SSAValue:
        """The pixels at whole coordinates, or zero outside the image."""
        wanted = b.cast(cells, I64)
        found = builders.clip(b, wanted, b.scalar(0, wanted), b.constant(sizes - 1))
        inside = b(ms.ReduceMinOp(b(ms.EqualOp(wanted, found)), [-1], keep_dims=True))
        return b(ms.SelectOp(inside, b(ms.GatherNdOp(pixels, found, 1)), b.scalar(0, pixels)))

    if node.choice("mode", _IS_NEAREST, "linear"):
        y = sample(b(ms.RoundOp(places)))
    else:
        first, dtype = b(ms.FloorOp(places)), ms.dtype_of(places)
        terms: list[SSAValue] = []
        for corner in product((0, 1), repeat=len(sizes)):
            cells = b(ms.AddOp(first, b.constant(np.array(corner, dtype))))
            shares = b(ms.SubOp(b.scalar(1, cells), b(ms.AbsOp(b(ms.SubOp(places, cells))))))
            weights = b.cast(b(ms.ReduceProdOp(shares, [-1], keep_dims=True)), ms.dtype_of(pixels))
            terms.append(b(ms.MulOp(sample(cells), weights)))
        y = reduce(lambda total, term: b(ms.AddOp(total, term)), terms)
    return b.cast(b.transpose(y, (0, rank - 1, *range(1, rank - 1))), ms.dtype_of(x))
