"""Tensor types as NumPy sees them: a shape and a dtype."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import prod

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike
from xdsl.dialects import builtin
from xdsl.dialects.builtin import IntegerType, Signedness, TensorType
from xdsl.ir import Attribute, SSAValue
from xdsl.utils.exceptions import VerifyException

from ....support.arrays import Array as Array
from ....support.arrays import DType as DType
from ....support.arrays import Shape as Shape
from ....support.limits import MAX_ELEMENTS, MAX_RANK
from ...diagnostics import MsOptError

DYNAMIC = builtin.DYNAMIC_INDEX
"""The size of a dimension that is only known once the inputs are."""

BOOL: DType = np.dtype(np.bool_)
BF16: DType = np.dtype(ml_dtypes.bfloat16)
F16: DType = np.dtype(np.float16)
F32: DType = np.dtype(np.float32)
F64: DType = np.dtype(np.float64)
I64: DType = np.dtype(np.int64)

_WIDTHS = (8, 16, 32, 64)
_ELEMENT_TYPES: dict[DType, Attribute] = {
    BOOL: builtin.i1,
    **{np.dtype(f"int{n}"): IntegerType(n) for n in _WIDTHS},
    **{np.dtype(f"uint{n}"): IntegerType(n, Signedness.UNSIGNED) for n in _WIDTHS},
    BF16: builtin.bf16,
    F16: builtin.f16,
    F32: builtin.f32,
    F64: builtin.f64,
}
_DTYPES = {element: dtype for dtype, element in _ELEMENT_TYPES.items()}

NARROW_FLOATS = frozenset({BF16, F16})
"""Types that are computed in f32, and rounded at each op's result."""
FLOATS = NARROW_FLOATS | {F32, F64}
INTEGERS = frozenset(dtype for dtype in _ELEMENT_TYPES if dtype.kind in "iu")
NUMBERS = FLOATS | INTEGERS
BOOLS = frozenset({BOOL})
ALL_DTYPES = NUMBERS | BOOLS


def element_type(dtype: DTypeLike) -> Attribute:
    """The IR's type for a NumPy dtype."""
    if (element := _ELEMENT_TYPES.get(np.dtype(dtype))) is None:
        raise VerifyException(f"the element type {np.dtype(dtype)} is not supported")
    return element


def numpy_dtype(element: Attribute) -> DType:
    """The NumPy dtype for an element type of the IR."""
    if (dtype := _DTYPES.get(element)) is None:
        raise VerifyException(f"the element type {element} is not supported")
    return dtype


def tensor(shape: Iterable[int], dtype: DTypeLike) -> TensorType:
    """The type of tensors of this shape and dtype."""
    return _tensor(tuple(map(int, shape)), np.dtype(dtype))


@lru_cache(maxsize=4096)
def _tensor(shape: Shape, dtype: DType) -> TensorType:
    check_shape(shape)
    return TensorType(element_type(dtype), shape)


class TooLargeError(MsOptError, VerifyException):
    """A verifier's error that is the model's fault even where a pass comes to it."""


def check_shape(shape: Sequence[int]) -> None:
    """Refuses a shape beyond the limits. A size of 0 does not excuse the others."""
    if len(shape) > MAX_RANK:
        raise TooLargeError(f"rank {len(shape)} is above the limit of {MAX_RANK}")
    if prod(size for size in shape if size > 0) > MAX_ELEMENTS:
        raise TooLargeError(
            f"the shape {show(shape)} is above the limit of {MAX_ELEMENTS} elements"
        )


def is_tensor(value: SSAValue | Attribute) -> bool:
    """Whether this is a ranked tensor of a supported element type."""
    try:
        dtype_of(value)
    except VerifyException:
        return False
    return True


def tensor_type(value: SSAValue | Attribute) -> TensorType:
    """The type of a value that must be a ranked tensor."""
    found = value if isinstance(value, Attribute) else value.type
    # `isa` would verify the type's parameters again, at ten times the cost.
    if not isinstance(found, TensorType):
        raise VerifyException(f"expected a ranked tensor, got {found}")
    return found  # pyright: ignore[reportUnknownVariableType]


def shape_of(value: SSAValue | Attribute) -> Shape:
    return tensor_type(value).get_shape()


def rank_of(value: SSAValue | Attribute) -> int:
    return tensor_type(value).get_num_dims()


def dtype_of(value: SSAValue | Attribute) -> DType:
    return numpy_dtype(tensor_type(value).element_type)


def is_static(value: SSAValue | Attribute) -> bool:
    return DYNAMIC not in shape_of(value)


def size_of(value: SSAValue | Attribute) -> int:
    """The number of elements, or `DYNAMIC`."""
    return product(shape_of(value))


def product(sizes: Sequence[int]) -> int:
    """The product of sizes, `DYNAMIC` if any of them is."""
    return DYNAMIC if DYNAMIC in sizes else prod(sizes)


def show(shape: Sequence[int]) -> str:
    """A shape as messages write it: `[2, ?, 8]`."""
    return "[" + ", ".join("?" if size == DYNAMIC else str(size) for size in shape) + "]"


def may_equal(a: Sequence[int], b: Sequence[int]) -> bool:
    """Whether two shapes can be the same once their dynamic sizes are known."""
    return len(a) == len(b) and all(m == n or DYNAMIC in (m, n) for m, n in zip(a, b, strict=True))


def broadcast_shapes(*shapes: Sequence[int]) -> Shape:
    """NumPy's broadcasting, extended to dynamic sizes."""
    rank = max(map(len, shapes))
    result: list[int] = []
    for sizes in zip(*((1,) * (rank - len(s)) + tuple(s) for s in shapes), strict=True):
        known = set(sizes) - {1, DYNAMIC}
        if len(known) > 1:
            raise VerifyException(f"the shapes {' and '.join(map(show, shapes))} do not broadcast")
        result.append(known.pop() if known else DYNAMIC if DYNAMIC in sizes else 1)
    return tuple(result)


def broadcasts_to(shape: Sequence[int], target: Sequence[int]) -> bool:
    """Whether `shape` can be stretched to `target`."""
    return len(shape) <= len(target) and all(
        m in (1, n) or DYNAMIC in (m, n)
        for m, n in zip(reversed(shape), reversed(target), strict=False)
    )
