"""Resampling along some axes."""

from collections.abc import Iterable, Sequence
from math import ceil
from typing import Any, Literal

import numpy as np
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def

from ..core.attributes import AXES, FLAG, FLOAT, FLOAT_LIST, INTS, attribute, choice
from ..core.base import common_dtype, require
from ..core.builder import CompositeOp, GraphBuilder
from ..core.types import (
    ALL_DTYPES,
    F32,
    FLOATS,
    I64,
    NARROW_FLOATS,
    Array,
    dims_of,
    dtype_of,
    shape_of,
    tensor,
)
from ..sizes.dims import Dim
from .binary import AddOp, MulOp
from .indexing import GatherOp

ResizeMode = Literal["nearest", "linear", "cubic"]
Coordinates = Literal[
    "asymmetric",
    "align_corners",
    "half_pixel",
    "pytorch_half_pixel",
    "half_pixel_symmetric",
    "tf_half_pixel_for_nn",
]
Rounding = Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


@irdl_op_definition
class ResizeOp(CompositeOp):
    """Resamples each of `axes` in turn to its entry of `sizes`, as ONNX's Resize does.

    Result i lies at i / scale (`asymmetric`), i · (in - 1) / (out - 1) (`align_corners`) or
    (i + ½) / scale - ½ (`half_pixel`; `pytorch_half_pixel` puts a lone result at 0). The scale is
    out / in unless `scales` are given. `nearest` takes the cell that `rounding` picks, `linear`
    weighs two, and `cubic` four, by Keys' kernel with the coefficient `cubic_a`. A cell beyond the
    edge repeats it, or with `exclude_outside` leaves its share to the others.

    `half_pixel_symmetric` keeps the centre in place when in · scale is not whole, and
    `tf_half_pixel_for_nn` is (i + ½) / scale. `antialias` widens the weights by 1 / scale along an
    axis that shrinks.
    """

    name = "ms.resize"
    input = operand_def()
    axes = attribute(AXES, positional=True)
    sizes = attribute(INTS)
    scales = attribute(FLOAT_LIST, ())
    mode: ResizeMode = attribute(choice(ResizeMode), "nearest")
    coordinates: Coordinates = attribute(choice(Coordinates), "half_pixel")
    rounding: Rounding = attribute(choice(Rounding), "round_prefer_floor")
    cubic_a = attribute(FLOAT, -0.75)
    exclude_outside = attribute(FLAG, False)
    antialias = attribute(FLAG, False)

    def __init__(
        self, input: SSAValue, axes: Sequence[int], sizes: Sequence[int], **attrs: Any
    ) -> None:
        super().__init__(input, axes=axes, sizes=sizes, **attrs)

    def infer(self) -> Attribute:
        shape, count = list(dims_of(self.input)), len(self.axes)
        sizes, scales = list(self.sizes), list(self.scales)
        require(
            len(sizes) == count and min(sizes, default=1) > 0,
            f"sizes {sizes} must be {count} positive sizes",
        )
        require(
            len(scales) in (0, count) and all(0 < scale < np.inf for scale in scales),
            f"scales {scales} must be {count} positive numbers",
        )
        for axis, size in zip(self.axes, sizes, strict=True):
            require(shape[axis] != 0, f"axis {axis} is empty")
            shape[axis] = size
        allowed = ALL_DTYPES if self.mode == "nearest" else FLOATS
        return tensor(shape, common_dtype(allowed, self.input))

    def needs_numbers(self) -> Iterable[Dim]:
        return (dims_of(self.input)[axis] for axis in self.axes)

    def decompose(self, b: GraphBuilder) -> Sequence[SSAValue]:
        x, dtype = self.input, dtype_of(self.input)
        if self.mode != "nearest" and dtype in NARROW_FLOATS:
            x = b.cast(x, F32)
        for entry, axis in enumerate(self.axes):
            size = shape_of(x)[axis]
            places = self._places(entry, size)
            scale = self.scales[entry] if self.scales else len(places) / size
            spread = max(1 / scale, 1) if self.antialias else 1
            if spread > 1 or not np.array_equal(places, np.arange(size)):
                x = self._resampled(b, x, axis, places, spread)
        return [b.cast(x, dtype)]

    def _places(self, entry: int, size: int) -> Array:
        """Where each result lies in the input. Each takes one division, so ties are exact."""
        count = self.sizes[entry]
        # As an f32, 1.1 is too large: only f32 arithmetic finds that 11 / 1.1 lies in cell 10.
        i = np.arange(count, dtype=F32 if self.scales and self.mode == "nearest" else np.float64)
        new, old = (self.scales[entry], 1) if self.scales else (count, size)
        return source_places(self.coordinates, i, size, count, min(count - 1, 1), new, old)

    def _resampled(
        self, b: GraphBuilder, x: SSAValue, axis: int, places: Array, spread: float
    ) -> SSAValue:
        size, *inner = shape_of(x)[axis:]

        def take(cells: Array) -> SSAValue:
            return b(GatherOp(x, b.constant(np.clip(cells, 0, size - 1).astype(I64)), axis))

        def term(cells: Array, weights: Array) -> SSAValue:
            column = weights.astype(dtype_of(x)).reshape(-1, *[1] * len(inner))
            return b(MulOp(take(cells), b.constant(column)))

        if self.mode == "nearest":
            return take(_rounded(places, self.rounding))
        reach = ceil(spread if self.mode == "linear" else 2 * spread)
        cells = np.floor(places) + np.arange(1 - reach, 1 + reach)[:, None]
        distances = np.abs(cells - places) / spread
        if self.mode == "linear":
            weights = np.maximum(1 - distances, 0)
        else:
            weights = _cubic(np.minimum(distances, 2), self.cubic_a)
        if reach > 1:
            if self.exclude_outside:
                weights = np.where((cells >= 0) & (cells < size), weights, 0)
            weights /= weights.sum(axis=0)
        total = term(cells[0], weights[0])
        for tap in range(1, 2 * reach):
            total = b(AddOp(total, term(cells[tap], weights[tap])))
        return total


def _rounded(places: Array, rounding: Rounding) -> Array:
    match rounding:
        case "round_prefer_floor":
            return np.ceil(places - 0.5)
        case "round_prefer_ceil":
            return np.floor(places + 0.5)
        case "floor":
            return np.floor(places)
        case "ceil":
            return np.ceil(places)


def _cubic(d: Array, a: float) -> Array:
    near, far = map(np.asarray, keys_kernel(d, a))
    return np.where(d <= 1, near, far)


# These two serve arrays, and also the values that `builders.resized` computes with at run time.


def keys_kernel(d: Any, a: float) -> tuple[Any, Any]:
    """The weight of a cell at a distance d of up to 1, and of one at a distance from 1 to 2."""
    return (d * (a + 2) - (a + 3)) * d * d + 1, (((d - 5) * d + 8) * d - 4) * a


def source_places(
    coordinates: Coordinates, i: Any, size: Any, count: Any, several: Any, new: Any, old: Any
) -> Any:
    """Where result i of `count` lies in an axis of `size`, at the scale new / old.

    `several` is 0 if there is only one result, and else 1.
    """
    match coordinates:
        case "asymmetric":
            return i * old / new
        case "align_corners":
            return i * (size - 1) / (count - several)
        case "half_pixel_symmetric":
            return ((i * 2 + 1 - count) * old + (size - 1) * new) / (new * 2)
        case "tf_half_pixel_for_nn":
            return (i + 0.5) * old / new
        case "half_pixel":
            return (i + 0.5) * old / new - 0.5
        case "pytorch_half_pixel":
            return ((i + 0.5) * old / new - 0.5) * several
