"""The shape of every fusion: match, check, and only then build. A miss can be explained."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from ...dialects import ms
from ...dialects.diagnostics import describe
from .driver import MsPass
from .matcher import Miss, name_of

OpT = TypeVar("OpT", bound=Operation)
FoundT = TypeVar("FoundT")

LARGEST_FACTOR = 1e30
"""Bounds a factor that moves to another place in a product, where it must not overflow f32."""


class Fusion(RewritePattern, Generic[OpT, FoundT]):
    """A pattern in two halves. No state outlives a match."""

    root: type[OpT]
    """The type of op that a match starts from."""

    failure: ClassVar[str] = ""
    """What `--explain` says of a candidate that does not match."""

    @abstractmethod
    def match(self, op: OpT) -> FoundT:
        """Checks every condition, leaving the IR alone. Raises `Miss` if one fails."""

    @abstractmethod
    def rewrite(self, op: OpT, found: FoundT, rewriter: PatternRewriter) -> None: ...

    def is_candidate(self, op: OpT) -> bool:
        """Whether a user would expect a match here, and want to know why there is none."""
        return False

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if isinstance(op, self.root):
            try:
                found = self.match(op)
            except Miss:
                return
            self.rewrite(op, found, rewriter)

    def explain(self, module: ModuleOp) -> Iterator[str]:
        for op in module.walk():
            if isinstance(op, self.root) and self.is_candidate(op):
                try:
                    self.match(op)
                except Miss as miss:
                    why = f"it {miss.reason}" if miss.place in (op, *op.results) else miss
                    yield f"{describe(op)} {self.failure}: {why}"


@dataclass(frozen=True)
class FusionPass(MsPass):
    """A pass that first applies those it builds on, so that it works on a raw import."""

    numerics = "reassociated"

    def builds_on(self) -> Sequence[MsPass]:
        raise NotImplementedError

    def fuse(self, module: ModuleOp) -> None:
        """This pass's own rewrites, which leave the module in canonical form again."""

    def explain_own(self, module: ModuleOp) -> Iterator[str]:
        return iter(())

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for stage in self._stages():
            stage.fuse(op) if isinstance(stage, FusionPass) else stage.apply(ctx, op)

    def explain(self, module: ModuleOp) -> Iterator[str]:
        """Causes come before their effects: a norm that did not fuse, then its layer."""
        for stage in self._stages():
            yield from (stage.explain_own if isinstance(stage, FusionPass) else stage.explain)(
                module
            )

    def _stages(self) -> list[MsPass]:
        stages: list[MsPass] = []
        for earlier in self.builds_on():
            stages += earlier._stages() if isinstance(earlier, FusionPass) else [earlier]
        return [*dict.fromkeys(stages), self]


def need(condition: object, place: Operation | SSAValue, reason: str) -> None:
    """A condition of a match."""
    if not condition:
        raise Miss(place, reason)


def need_f32(value: SSAValue) -> None:
    """Fused ops round once and hold their attributes in f32, so other types would change."""
    if ms.dtype_of(value) != np.float32:
        element = ms.tensor((), ms.dtype_of(value)).element_type
        raise Miss(value, f"is {element}, and fusing would change where it is rounded")


def need_static(*values: SSAValue) -> None:
    for value in values:
        need(ms.is_static(value), value, "has a dynamic shape; fix it with --input-shape")


def need_sized(*values: SSAValue) -> None:
    """Each size must be a number or symbolic."""
    for value in values:
        need(ms.is_sized(value), value, "has a dynamic shape; fix it with --input-shape")


def is_moderate(factor: float) -> bool:
    return 1 / LARGEST_FACTOR < abs(factor) < LARGEST_FACTOR


def need_foldable(scale: SSAValue, *, divides: bool = False) -> None:
    """Weights are not read, so only a bound on their scale keeps them finite."""
    if (values := ms.constant_array(scale)) is None:
        raise Miss(scale, "is not a constant")
    sizes = np.abs(values)
    fits = sizes > 1 / LARGEST_FACTOR if divides else sizes < LARGEST_FACTOR
    need(fits.all(), scale, "could make the weights infinite or NaN")


def need_same_type(result: SSAValue, x: SSAValue) -> None:
    need(result.type == x.type, result, "is larger than its input, because a constant broadcasts")


def need_same_rounding(first: ms.InferredOp, *others: ms.InferredOp) -> None:
    """A fused op has one `quantize_input` for all its products."""
    kind = first.attribute_values()["quantize_input"]
    for other in others:
        is_same = other.attribute_values()["quantize_input"] == kind
        need(is_same, other, f"quantises its input otherwise than {name_of(first)}")


def channel_vector(value: SSAValue, like: SSAValue) -> SSAValue | None:
    """`value` or its source, if that is a parameter with one element per channel of `like`.

    An activation of shape [1, 1, E] is none: it may be the residual of a one-token step.
    """
    shape, target = ms.shape_of(value), ms.shape_of(like)
    if not 1 <= len(shape) <= len(target) or not ms.is_static(value):
        return None
    if shape[-1] != target[-1] or ms.size_of(value) != shape[-1]:
        return None
    if isinstance(op := value.owner, ms.ReshapeOp) and ms.rank_of(op.input) == 1:
        return op.input
    return value if len(shape) == 1 or isinstance(op, ms.ConstantOp) else None
