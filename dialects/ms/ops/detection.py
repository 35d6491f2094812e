"""Turning a detector's raw predictions into its best boxes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def

from ..core.attributes import FLAG, FLOAT, FLOAT_LIST, INT, attribute
from ..core.base import PrimitiveOp, common_dtype, require, require_shape
from ..core.types import DYNAMIC, F32, NARROW_FLOATS, Array, shape_of, tensor


def decode_boxes(codes: Array, anchors: Array, scales: Sequence[float]) -> Array:
    h, w, x, y = scales
    centres = codes[:, :2] / np.array([y, x], codes.dtype) * anchors[:, 2:] + anchors[:, :2]
    halves = np.exp(codes[:, 2:] / np.array([h, w], codes.dtype)) * anchors[:, 2:] / 2
    return np.concatenate([centres - halves, centres + halves], axis=1)


def suppress(corners: Array, scores: Array, limit: int, least: float, overlap: float) -> list[int]:
    """The best boxes, by falling score, of which none overlaps a better one too much."""
    areas = np.prod(corners[:, 2:] - corners[:, :2], axis=1)
    left = np.argsort(-scores, kind="stable")
    left = left[scores[left] >= least]
    kept: list[int] = []
    while len(left) and len(kept) < limit:
        best, left = left[0], left[1:]
        kept.append(best)
        low = np.maximum(corners[left, :2], corners[best, :2])
        high = np.minimum(corners[left, 2:], corners[best, 2:])
        shared = np.prod(np.maximum(high - low, 0), axis=1)
        left = left[~(shared / (areas[left] + areas[best] - shared) > overlap)]
    return kept


@irdl_op_definition
class DetectionPostProcessOp(PrimitiveOp):
    """Decodes boxes against their anchors, and keeps the best by non-maximum suppression (NMS).

    Boxes [1, N, 4] and anchors [N, 4] are (y, x, h, w), but `scales` is (h, w, x, y), as in
    MindSpore Lite. A centre is code / scale · anchor size + anchor centre, and a size is
    exp(code / scale) · anchor size. The scores are [1, N, classes], or have a background column
    first. NMS drops a score below `score_threshold` or NaN, and a box whose intersection over union
    with a better one is above `iou_threshold`. Ties go to the lower class, then the lower box.

    Fast NMS keeps `max_detections` boxes by their best class, and lists the best
    `classes_per_detection` classes of each. `regular` NMS keeps `detections_per_class` boxes of
    each class, and then the best `max_detections` of all. The results have M = max_detections ·
    classes_per_detection rows, the unused ones zero: corners [1, M, 4] as (ymin, xmin, ymax, xmax),
    classes [1, M], scores [1, M], and the count [1].
    """

    name = "ms.detection_post_process"
    boxes = operand_def()
    scores = operand_def()
    anchors = operand_def()
    scales = attribute(FLOAT_LIST)
    classes = attribute(INT)
    score_threshold = attribute(FLOAT)
    iou_threshold = attribute(FLOAT)
    max_detections = attribute(INT)
    classes_per_detection = attribute(INT, 1)
    detections_per_class = attribute(INT, 100)
    regular = attribute(FLAG, False)

    def __init__(self, boxes: SSAValue, scores: SSAValue, anchors: SSAValue, **attrs: Any) -> None:
        super().__init__(boxes, scores, anchors, **attrs)

    def infer(self) -> Sequence[Attribute]:
        require_shape("boxes", self.boxes, (1, DYNAMIC, 4))
        count = shape_of(self.boxes)[1]
        require(count != 0, "there must be at least one box")
        require_shape("scores", self.scores, (1, count, DYNAMIC))
        require_shape("anchors", self.anchors, (count, 4))
        scales, columns = list(self.scales), shape_of(self.scores)[2]
        require(len(scales) == 4 and all(scales), f"scales {scales} must be 4 numbers, none zero")
        limits = ["classes", "max_detections", "classes_per_detection"]
        for name in limits + ["detections_per_class"] * self.regular:
            value = getattr(self, name)
            require(value > 0, f"{name} must be positive, not {value}")
        require(
            columns in (DYNAMIC, self.classes, self.classes + 1),
            f"the scores have {columns} columns, but there are {self.classes} classes",
        )
        require(self.iou_threshold >= 0, f"iou_threshold {self.iou_threshold} must be at least 0")
        dtype = common_dtype(NARROW_FLOATS | {F32}, *self.operands)
        rows = self.max_detections * self.classes_per_detection
        return [tensor(shape, dtype) for shape in ((1, rows, 4), (1, rows), (1, rows), (1,))]

    @staticmethod
    def compute(
        boxes: Array,
        scores: Array,
        anchors: Array,
        scales: Sequence[float],
        classes: int,
        score_threshold: float,
        iou_threshold: float,
        max_detections: int,
        classes_per_detection: int,
        detections_per_class: int,
        regular: bool,
    ) -> tuple[Array, Array, Array, Array]:
        corners, scores = decode_boxes(boxes[0], anchors, scales), scores[0, :, -classes:]
        thresholds = score_threshold, iou_threshold
        if regular:
            found = [
                (box, label)
                for label in range(classes)
                for box in suppress(corners, scores[:, label], detections_per_class, *thresholds)
            ]
            found = sorted(found, key=lambda pair: -scores[pair])[:max_detections]
        else:
            ranked = np.argsort(-scores, axis=1, kind="stable")[:, :classes_per_detection]
            best = scores[np.arange(len(scores)), ranked[:, 0]]
            kept = suppress(corners, best, max_detections, *thresholds)
            found = [(box, label) for box in kept for label in ranked[box]]
        rows = np.zeros((1, max_detections * classes_per_detection, 6), scores.dtype)
        for row, (box, label) in enumerate(found):
            rows[0, row] = *corners[box], label, scores[box, label]
        return rows[..., :4], rows[..., 4], rows[..., 5], np.array([len(found)])
