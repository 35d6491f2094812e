"""The kernels whose steps depend on those before them. Some update buffers in place."""

from typing import ClassVar

from xdsl.irdl import irdl_op_definition, operand_def, opt_operand_def

from ..ms.core.attributes import FLAG, FLOAT, FLOAT_LIST, INT, TEXT, attribute, choice
from ..ms.core.base import require
from ..ms.core.types import BOOL, F32, unnamed
from ..ms.ops.scatter import ScatterReduction
from .base import KernelOp, ranked, require_buffer, require_packed
from .layout import Layout, layout_of
from .loops import check_indexing

DETECTION_FIELDS = 6
"""The width of a row of `kernel.detect`: four corners, the class and the score."""


def _require_combinable(layout: Layout) -> None:
    require(
        layout.dtype == F32 or layout.dtype.itemsize == 8,
        f"out must be f32 or have a 64-bit type, not {layout.dtype}",
    )


@irdl_op_definition
class ScatterOp(KernelOp):
    """Reduces updates[b..., r...] into out[b..., indices[b..., :], r...], in row-major order.

    A negative index counts from the end, and one out of range ends the run with an error.
    """

    name = "kernel.scatter"
    updates = operand_def()
    indices = operand_def()
    out = operand_def()
    reduction: ScatterReduction = attribute(choice(ScatterReduction), "replace")
    CAN_FAIL: ClassVar = True

    def check(self) -> None:
        check_indexing(("out", self.out), self.indices, ("updates", self.updates))
        out, indices = layout_of(self.out), layout_of(self.indices).shape
        start = len(indices) - 1 + unnamed(indices)[-1]
        require(
            out._replace(shape=out.shape[start:], strides=out.strides[start:]).is_dense,
            f"the slices of out must be dense, but it is {self.out.type}",
        )
        if self.reduction != "replace":
            _require_combinable(out)


@irdl_op_definition
class CumSumOp(KernelOp):
    """`ms.cumsum` along the second of three axes."""

    name = "kernel.cumsum"
    input = operand_def()
    out = operand_def()
    exclusive = attribute(FLAG, False)
    reverse = attribute(FLAG, False)

    def check(self) -> None:
        out = ranked("out", self.out, 3)
        _require_combinable(out)
        require_buffer("the input", self.input, out.shape[:3], out.dtype, dense=True)
        require_buffer("out", self.out, out.shape[:3], out.dtype, dense=True)


@irdl_op_definition
class LstmOp(KernelOp):
    """The steps of `ms.lstm`. `gates` [D, T, B, 4H] holds x · weightᵀ, and is overwritten.

    `recurrence` is transposed and packed. `h` and `c` go from the first states to the last. The
    second direction runs backwards, and with `reverse` the first does.
    """

    name = "kernel.lstm"
    gates = operand_def()
    recurrence = operand_def()
    bias = opt_operand_def()
    h = operand_def()
    c = operand_def()
    out = operand_def()
    reverse = attribute(FLAG, False)

    def check(self) -> None:
        steps, count, batch, hidden = ranked("out", self.out, 4).shape[:4]
        require(count in (1, 2), f"there may be 2 directions, not {count}")
        require_buffer("gates", self.gates, (count, steps, batch, 4 * hidden), dense=True)
        require_packed("recurrence", self.recurrence, (count, hidden, 4 * hidden))
        require_buffer("bias", self.bias, (count, 8 * hidden), dense_rows=True)
        require_buffer("h", self.h, (count, batch, hidden), dense=True)
        require_buffer("c", self.c, (count, batch, hidden), dense=True)
        require_buffer("out", self.out, (steps, count, batch, hidden), dense_rows=True)


@irdl_op_definition
class DetectOp(KernelOp):
    """`ms.detection_post_process` on scores [N, classes]. `work` [N, 6] is overwritten.

    A row of `out` holds four corners, the class and the score. `count` gets the number of rows.
    """

    name = "kernel.detect"
    boxes = operand_def()
    scores = operand_def()
    anchors = operand_def()
    work = operand_def()
    count = operand_def()
    out = operand_def()
    scales = attribute(FLOAT_LIST)
    score_threshold = attribute(FLOAT)
    iou_threshold = attribute(FLOAT)
    max_detections = attribute(INT)
    classes_per_detection = attribute(INT)
    detections_per_class = attribute(INT)
    regular = attribute(FLAG, False)

    def check(self) -> None:
        boxes, classes = ranked("scores", self.scores, 2).shape[:2]
        require(len(self.scales) == 4, f"scales {list(self.scales)} must be 4 numbers")
        require(self.max_detections > 0, f"max_detections {self.max_detections} must be positive")
        require_buffer("boxes", self.boxes, (boxes, 4), dense=True)
        require_buffer("scores", self.scores, (boxes, classes), dense_rows=True)
        require_buffer("anchors", self.anchors, (boxes, 4), dense=True)
        require_buffer("work", self.work, (boxes, DETECTION_FIELDS), dense=True)
        require_buffer("count", self.count, (1,))
        rows = self.max_detections * self.classes_per_detection
        require_buffer("out", self.out, (rows, DETECTION_FIELDS), dense=True)


@irdl_op_definition
class AssertOp(KernelOp):
    """Ends the run with an error unless every element is true. `misfit` is as for `ms.assert`."""

    name = "kernel.assert"
    condition = operand_def()
    misfit = attribute(TEXT, "")
    CAN_FAIL: ClassVar = True

    def check(self) -> None:
        shape = layout_of(self.condition).shape
        require_buffer("the condition", self.condition, shape, BOOL, dense=True)
