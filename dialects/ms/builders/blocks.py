"""Moving blocks of pixels between the axes of an image."""

from collections.abc import Sequence
from math import prod
from typing import Literal

from xdsl.ir import SSAValue

from ... import ms
from ..core.base import require
from ..core.types import show
from .checks import size_along, static
from .indexing import window

_SPREAD = {"h": "hi", "w": "wj"}
"""Rows and columns, as the block and the place (i, j) within it."""


def depth_to_space(
    b: ms.GraphBuilder,
    x: SSAValue,
    block: int,
    format: ms.ImageFormat,
    mode: Literal["DCR", "CRD"] = "DCR",
) -> SSAValue:
    """The channels are read as [block, block, C] for DCR, and as [C, block, block] for CRD."""
    sizes = _image_sizes(x, format, (block, block))
    sizes["c"] = _divided(sizes["c"], block * block, "channels")
    channels = "ijc" if mode == "DCR" else "cij"
    source = [channels if axis == "c" else axis for axis in format]
    return _rearranged(b, x, source, [_SPREAD.get(axis, axis) for axis in format], sizes)


def space_to_depth(b: ms.GraphBuilder, x: SSAValue, block: int, format: ms.ImageFormat) -> SSAValue:
    """The inverse of `depth_to_space` in the mode DCR."""
    sizes = _in_blocks(_image_sizes(x, format, (block, block)))
    target = ["ijc" if axis == "c" else axis for axis in format]
    return _rearranged(b, x, [_SPREAD.get(axis, axis) for axis in format], target, sizes)


def space_to_batch(
    b: ms.GraphBuilder, x: SSAValue, block: Sequence[int], pads: Sequence[int]
) -> SSAValue:
    """Pads an nhwc image by (top, bottom, left, right), and makes its batch [*block, N]."""
    top, bottom, left, right = _margins("pads", pads)
    if any(pads):
        x = b(ms.PadOp(x, (0, top, left, 0), (0, bottom, right, 0)))
    sizes = _in_blocks(_image_sizes(x, "nhwc", block))
    return _rearranged(b, x, ["n", "hi", "wj", "c"], ["ijn", "h", "w", "c"], sizes)


def batch_to_space(
    b: ms.GraphBuilder, x: SSAValue, block: Sequence[int], crops: Sequence[int]
) -> SSAValue:
    """The inverse of `space_to_batch`."""
    top, bottom, left, right = _margins("crops", crops)
    sizes = _image_sizes(x, "nhwc", block)
    sizes["n"] = _divided(sizes["n"], prod(block), "images")
    y = _rearranged(b, x, ["ijn", "h", "w", "c"], ["n", "hi", "wj", "c"], sizes)
    kept = size_along(y, 1) - top - bottom, size_along(y, 2) - left - right
    require(min(kept) >= 0, f"cannot crop {show(ms.shape_of(y))} by {list(crops)}")
    return window(b, y, (top, left), kept, (1, 2))


def _image_sizes(x: SSAValue, format: ms.ImageFormat, block: Sequence[int]) -> dict[str, int]:
    shape = static(ms.shape_of(x))
    require(len(shape) == 4, f"expected 4 axes in the order {format}, got {show(shape)}")
    require(len(block) == 2 and min(block) > 0, f"the block {list(block)} must be 2 positive sizes")
    return dict(zip(format + "ij", (*shape, *block), strict=True))


def _in_blocks(sizes: dict[str, int]) -> dict[str, int]:
    rows = _divided(sizes["h"], sizes["i"], "rows")
    return sizes | {"h": rows, "w": _divided(sizes["w"], sizes["j"], "columns")}


def _divided(size: int, block: int, what: str) -> int:
    require(size % block == 0, f"cannot divide {size} {what} into blocks of {block}")
    return size // block


def _margins(name: str, amounts: Sequence[int]) -> Sequence[int]:
    require(
        len(amounts) == 4 and min(amounts) >= 0,
        f"{name} {list(amounts)} must be 4 amounts, none negative",
    )
    return amounts


def _rearranged(
    b: ms.GraphBuilder, x: SSAValue, source: list[str], target: list[str], sizes: dict[str, int]
) -> SSAValue:
    """Each axis is a word, whose letters are its factors from the outermost on."""
    factors = "".join(source)
    x = b.reshape(x, [sizes[letter] for letter in factors])
    x = b.transpose(x, [factors.index(letter) for letter in "".join(target)])
    return b.reshape(x, [prod(sizes[letter] for letter in word) for word in target])
