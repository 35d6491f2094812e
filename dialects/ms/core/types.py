"""Tensor types as NumPy sees them: a shape and a dtype.

A size is a number, symbolic, or unknown. `dims_of` tells the last two apart, and `shape_of` gives
`DYNAMIC` for both.
"""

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
from ..sizes.dims import Dim, Dims, Symbolic, product_of
from ..sizes.guards import may_hold
from ..sizes.syntax import DimsAttr, show_dim

DYNAMIC = builtin.DYNAMIC_INDEX
"""The size of a dimension that is only known once the inputs are."""

BOOL: DType = np.dtype(np.bool_)
BF16: DType = np.dtype(ml_dtypes.bfloat16)
F16: DType = np.dtype(np.float16)
F32: DType = np.dtype(np.float32)
F64: DType = np.dtype(np.float64)
I32: DType = np.dtype(np.int32)
I64: DType = np.dtype(np.int64)
U8: DType = np.dtype(np.uint8)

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


def tensor(shape: Iterable[Dim], dtype: DTypeLike) -> TensorType:
    """The type of tensors of this shape and dtype."""
    return _tensor(tuple(n if isinstance(n, Symbolic) else int(n) for n in shape), np.dtype(dtype))


@lru_cache(maxsize=4096)
def _tensor(dims: Dims, dtype: DType) -> TensorType:
    check_shape(shape := unnamed(dims))
    named = tuple(dim for dim, size in zip(dims, shape, strict=True) if size == DYNAMIC)
    encoding = builtin.NoneAttr() if shape == dims else DimsAttr(named)
    return TensorType(element_type(dtype), shape, encoding)


def unnamed(dims: Iterable[Dim]) -> Shape:
    """The sizes, with `DYNAMIC` for each symbolic one."""
    return tuple(DYNAMIC if isinstance(dim, Symbolic) else dim for dim in dims)


def with_none(dims: Iterable[Dim]) -> tuple[int | None, ...]:
    """The sizes as the runtime writes them: None for each that is no number."""
    return tuple(None if size == DYNAMIC else size for size in unnamed(dims))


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


def dims_of(value: SSAValue | Attribute) -> Dims:
    """The shape, with the symbolic sizes that the type names. Only the others are `DYNAMIC`."""
    found = tensor_type(value)
    if not isinstance(found.encoding, DimsAttr):
        return found.get_shape()
    shape, named = found.get_shape(), list(reversed(found.encoding.data))
    if len(named) != shape.count(DYNAMIC) or any(n != DYNAMIC for n in unnamed(named)):
        raise VerifyException(f"{found} must name a symbolic size, or a ?, for each ? of its shape")
    return tuple(named.pop() if size == DYNAMIC else size for size in shape)


def rank_of(value: SSAValue | Attribute) -> int:
    return tensor_type(value).get_num_dims()


def dtype_of(value: SSAValue | Attribute) -> DType:
    return numpy_dtype(tensor_type(value).element_type)


def is_static(value: SSAValue | Attribute) -> bool:
    return DYNAMIC not in shape_of(value)


def is_sized(value: SSAValue | Attribute) -> bool:
    """Whether each size is a number or symbolic."""
    return DYNAMIC not in dims_of(value)


def count_of(value: SSAValue | Attribute) -> Dim:
    """The number of elements, which may be symbolic, or `DYNAMIC`."""
    return product(dims_of(value))


def has_elements(value: SSAValue | Attribute) -> bool:
    """Whether it is sized, and not empty unless a symbol is 0."""
    return count_of(value) not in (0, DYNAMIC)


def size_of(value: SSAValue | Attribute) -> int:
    """The number of elements, or `DYNAMIC`."""
    return DYNAMIC if DYNAMIC in (shape := shape_of(value)) else prod(shape)


def product(sizes: Sequence[Dim]) -> Dim:
    """The product of sizes, `DYNAMIC` if any of them is."""
    return DYNAMIC if DYNAMIC in sizes else product_of(sizes)


def show(shape: Sequence[Dim]) -> str:
    """A shape as messages write it: `[2, length, ?]`."""
    return f"[{', '.join(map(show_dim, shape))}]"


def may_equal(a: Sequence[Dim], b: Sequence[Dim]) -> bool:
    """Whether two shapes can be the same once all their sizes are known."""
    return len(a) == len(b) and all(
        m == n or DYNAMIC in (m, n) or may_hold(m, "==", n) for m, n in zip(a, b, strict=True)
    )


def may_fit(part: Dim, whole: Dim) -> bool:
    return DYNAMIC in (part, whole) or may_hold(part, "<=", whole)


def broadcast_shapes(*shapes: Sequence[Dim]) -> Dims:
    """NumPy's broadcasting. A symbolic size is assumed to equal the others, and not to be 1."""
    rank = max(map(len, shapes))
    result: list[Dim] = []
    for sizes in zip(*((1,) * (rank - len(s)) + tuple(s) for s in shapes), strict=True):
        known = [size for size in dict.fromkeys(sizes) if size not in (1, DYNAMIC)]
        known.sort(key=lambda size: isinstance(size, Symbolic))
        if not all(may_hold(known[0], "==", other, assumed=True) for other in known[1:]):
            raise VerifyException(f"the shapes {' and '.join(map(show, shapes))} do not broadcast")
        is_open = DYNAMIC in sizes and not (known and isinstance(known[0], int))
        result.append(DYNAMIC if is_open else known[0] if known else 1)
    return tuple(result)


def broadcasts_to(shape: Sequence[Dim], target: Sequence[Dim]) -> bool:
    """Whether `shape` can be stretched to `target`."""
    return len(shape) <= len(target) and all(
        m in (1, n) or DYNAMIC in (m, n) or may_hold(n, "==", m, assumed=n != 1)
        for m, n in zip(reversed(shape), reversed(target), strict=False)
    )
