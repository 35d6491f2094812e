"""The algebra of layout conversions: transposes, and changes to and from blocked formats."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from xdsl.ir import SSAValue

from ...dialects import ms
from ...dialects.ms.core.types import unnamed
from ...dialects.ms.ops.layout import BLOCKS, TO_NCHW, TO_NHWC, Format, inverse

T = TypeVar("T")

ConversionOp = ms.TransposeOp | ms.FormatTransposeOp

_NCHW = (0, 1, 2, 3)


class Blocking(NamedTuple):
    format: Format
    channels: int

    @property
    def has_padding(self) -> bool:
        return self.channels % BLOCKS[self.format] != 0


@dataclass(frozen=True)
class Conversion:
    """Unblocks from `source` to NCHW, permutes, and blocks NCHW to `target`."""

    perm: tuple[int, ...]
    source: Blocking | None = None
    target: Blocking | None = None
    any_padding: bool = False
    """Whether the reader of a blocked result ignores its padding lanes, so they need no zeros."""

    @staticmethod
    def of(op: ConversionOp) -> "Conversion":
        if isinstance(op, ms.TransposeOp):
            return Conversion(op.perm)
        channels = unnamed(op.logical_shape())[1]
        source, target = (
            Blocking(each, channels) if each in BLOCKS else None for each in (op.source, op.target)
        )
        to_nchw = TO_NCHW if op.source == "nhwc" else _NCHW
        perm = permuted(to_nchw, TO_NHWC if op.target == "nhwc" else _NCHW)
        return Conversion(perm, source, target)

    @property
    def is_plain(self) -> bool:
        return self.source is None and self.target is None

    @property
    def is_identity(self) -> bool:
        if self.source != self.target or list(self.perm) != sorted(self.perm):
            return False
        return self.target is None or self.any_padding or not self.target.has_padding

    def then(self, other: "Conversion") -> "Conversion | None":
        """Both in one. None if one sees blocks where the other sees plain axes."""
        if self.target != other.source:
            return None
        return replace(other, perm=permuted(self.perm, other.perm), source=self.source)

    def inverse(self) -> "Conversion":
        return Conversion(inverse(self.perm), self.target, self.source)

    def moves_data(self, shape: Sequence[ms.Dim]) -> bool:
        """False if, for an operand of this shape, it is nothing or only a reshape."""
        if not self.is_plain:
            return not self.is_identity
        order = [axis for axis in self.perm if shape[axis] != 1]
        can_reshape = list(shape).count(ms.DYNAMIC) <= 1 and 0 not in shape
        return not self.is_identity and (order != sorted(order) or not can_reshape)

    @property
    def is_one_op(self) -> bool:
        return self.is_plain or self._formats() is not None

    def build(self, b: ms.GraphBuilder, x: SSAValue) -> SSAValue:
        if self.is_identity:
            return x
        if not self.moves_data(shape := ms.dims_of(x)):
            return b.reshape(x, permuted(shape, self.perm))
        if self.is_plain:
            return b(ms.TransposeOp(x, self.perm))
        formats = self._formats()
        assert formats is not None
        return b(ms.FormatTransposeOp(x, *formats, self.source.channels if self.source else 0))

    def _formats(self) -> tuple[Format, Format] | None:
        source, target = self.source and self.source.format, self.target and self.target.format
        if self.perm == _NCHW:
            return source or "nchw", target or "nchw"
        if source and not target and self.perm == TO_NHWC:
            return source, "nhwc"
        if target and not source and self.perm == TO_NCHW:
            return "nhwc", target
        return None


def permuted(items: Sequence[T], perm: Sequence[int]) -> tuple[T, ...]:
    return tuple(items[axis] for axis in perm)
