"""A depthwise convolution and the pointwise ones around it, as one kernel."""

from collections.abc import Container
from math import prod
from typing import Any, Self

from xdsl.ir import Operation

from ...dialects import kernel, ms
from ...dialects.ms.sizes.dims import typical
from .buffers import Lowering
from .epilogue import WithEpilogue, kernel_activation
from .images import depthwise_weight, is_depthwise, packed_weight, window_fields
from .quantized import matrices_of

_MIN_PIXELS = 28 * 28
"""A smaller image stays in the cache anyway, and its threads would expand too many lines twice."""


class InvertedResidual(WithEpilogue):
    """last(project(depthwise(expand(x))) + residual), or the part of that which is there."""

    def __init__(
        self,
        expand: ms.Conv2dOp | None,
        depthwise: ms.Conv2dOp,
        project: ms.Conv2dOp | None,
        taken: Container[Operation],
    ) -> None:
        first, *rest = filter(None, (expand, depthwise, project))
        super().__init__(first, taken)
        self.ops += rest
        self.expand, self.depthwise, self.project = expand, depthwise, project
        shaped = self.result.type
        self.residual = project and self.take_operand(ms.AddOp, lambda x: x.type == shaped)
        self.last = self.take_activation() if project else "none"

    @classmethod
    def starting_at(cls, op: ms.Conv2dOp, taken: Container[Operation]) -> Self | None:
        expand, depthwise = (op, _next(op)) if _is_pointwise(op) else (None, op)
        if depthwise is None or not _fits(depthwise):
            return None
        project = user if (user := _next(depthwise)) and _is_pointwise(user) else None
        return cls(expand, depthwise, project, taken) if expand or project else None

    def lower(self, s: Lowering) -> None:
        depthwise = self.depthwise
        s.location = depthwise.location
        s.emit(
            kernel.InvertedResidualOp(
                s.dense_operand((self.expand or depthwise).input),
                s.operand(depthwise_weight(depthwise, s)),
                bias=s.dense_operand(depthwise.bias),
                **_pointwise_fields("expand", self.expand, s),
                **_pointwise_fields("project", self.project, s),
                residual=s.dense_operand(self.residual),
                out=s.operand(s.allocate(self.result)),
                activation=kernel_activation(depthwise.activation, depthwise.approximate),
                last=self.last,
                **window_fields(depthwise),
            )
        )


def _next(op: ms.Conv2dOp) -> ms.Conv2dOp | None:
    user = op.result.get_user_of_unique_use()
    if isinstance(user, ms.Conv2dOp) and user.input is op.result and user.parent is op.parent:
        return user
    return None


def _is_pointwise(op: ms.Conv2dOp) -> bool:
    is_single = all((w.taps, w.stride, w.low, w.high) == (1, 1, 0, 0) for w in op.windows())
    return is_single and op.groups == 1 and matrices_of(op) is None


def _fits(op: ms.Conv2dOp) -> bool:
    _, *size, channels = map(typical, ms.dims_of(op.input))
    return (
        is_depthwise(op)
        and all(w.span <= kernel.InvertedResidualOp.MAX_SPAN for w in op.windows())
        and channels <= kernel.InvertedResidualOp.MAX_CHANNELS
        and prod(size) >= _MIN_PIXELS
    )


def _pointwise_fields(name: str, op: ms.Conv2dOp | None, s: Lowering) -> dict[str, Any]:
    if op is None:
        return {}
    return {
        name: s.operand(packed_weight(op, s)),
        f"{name}_bias": s.dense_operand(op.bias),
        f"{name}_activation": kernel_activation(op.activation, op.approximate),
    }
