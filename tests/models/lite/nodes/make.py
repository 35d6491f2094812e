"""Writes `ops.npz`. After `make engines`, run: python -m tests.models.lite.nodes.make"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.engines.engines import run_lite_file
from tests.support.lite_files import Lite, f32, i32, i64, longs
from tests.support.model_files import floats

SUPPRESSION, PRIOR_BOX, GRU, CROP, GROUP_NORM, TRIU, TRIL = 104, 111, 172, 177, 211, 218, 219
YES, NHWC = np.True_, i32(1)

RANDOM = np.random.default_rng(0)
BOXES, SCORES = f32(RANDOM.random((2, 12, 4))), f32(RANDOM.random((2, 2, 12)) - 0.3)
LIMITS = [i32([99]), f32([0.2]), f32([0.1])]
MAPS = [floats(1, 2, 3, 1), floats(1, 12, 15, 1)]
ANCHORS = {0: longs(4), 1: longs(9), 2: f32([2, 1, 2, 3]), 3: f32([0.1, 0.1, 0.2, 0.3])}
REGIONS = f32([[0, 0, 1, 1], [0.1, 0.2, 0.8, 0.7], [0.9, 0.8, 0.2, 0.1], [-0.3, 0.2, 0.9, 1.1]])
CROPPED = [floats(2, 5, 7, 3), REGIONS, i32([0, 1, 1, 0])]


def gru(directions, batch, hidden, *lengths):
    shapes = (3 * hidden, 3), (3 * hidden, hidden), (6 * hidden,), (batch, hidden)
    weights = [floats(directions, *shape) / 4 for shape in shapes]
    return GRU, [floats(4, batch, 3)], [*weights, *lengths], {0: np.bool_(directions == 2)}


# The tag, the inputs, the constant operands and the attributes.
CASES = {
    "gru": gru(1, 1, 5),
    "gru-both-ways": gru(2, 1, 3, i32([4])),
    "gru-batch": gru(1, 3, 16),
    "suppression": (SUPPRESSION, [BOXES, SCORES], LIMITS, {}),
    "suppression-centres": (SUPPRESSION, [BOXES, SCORES], LIMITS, {0: i64(1)}),
    "suppression-defaults": (SUPPRESSION, [BOXES, SCORES], LIMITS[:1], {}),
    "suppression-no-limit": (SUPPRESSION, [BOXES, SCORES], [], {}),
    "suppression-one-image": (SUPPRESSION, [BOXES[0], SCORES[0, 0]], [i32(3), f32(0.2)], {}),
    "prior-box": (PRIOR_BOX, MAPS, [], ANCHORS | {9: YES, 10: f32(0.5)}),
    "prior-box-steps": (PRIOR_BOX, MAPS, [], ANCHORS | {1: longs(), 6: f32(4), 7: f32(7)}),
    "prior-box-image-size": (PRIOR_BOX, MAPS, [], ANCHORS | {4: i64(40), 5: i64(30)}),
    "crop": (CROP, CROPPED, [i32([3, 4])], {1: f32(7)}),
    "crop-one-column": (CROP, CROPPED, [i32([8, 1])], {}),
    "triu": (TRIU, [floats(2, 3, 4)], [i32([1])], {}),
    "tril": (TRIL, [floats(2, 3, 4)], [], {}),
    "tril-by-input": (TRIL, [floats(4, 3), i32([-1])], [], {}),
    "group-norm": (GROUP_NORM, [floats(2, 6, 3, 4)], [floats(6), floats(6)], {0: i64(3)}),
}


def loadable(tag, inputs, constants, attrs):
    """A model with the names, the kinds of tensor and the subgraph that Lite insists on."""
    model = Lite()
    operands = [*(model.input(x, {3: NHWC}) for x in inputs), *constants]
    model.op(tag, operands, attrs, 2 if tag == GRU else 1)
    outputs, everything = model.nodes[0][4], np.arange(len(model.tensors), dtype=np.uint32)
    for index, tensor in enumerate(model.tensors):
        tensor.update({0: i32(6 not in tensor), 9: f"t{index}"})
    for index in outputs:
        del model.tensors[index][2]
    graph = {0: "main", 1: np.uint32(model.inputs), 2: outputs, 3: np.uint32([0]), 4: everything}
    model.root = {1: "MindSpore Lite 2.0.0", 8: [graph]}
    return model


def main():
    arrays = {}
    for name, case in CASES.items():
        with TemporaryDirectory() as folder:
            path = loadable(*case).save(Path(folder))
            arrays[f"{name}/model"] = np.frombuffer(path.read_bytes(), np.uint8)
            outputs = [] if case[0] == GROUP_NORM else run_lite_file(path, case[1], path.parent)[0]
        for side, values in (("input", case[1]), ("output", outputs)):
            arrays |= {f"{name}/{side}{index}": x for index, x in enumerate(values)}
    np.savez_compressed(Path(__file__).with_name("ops.npz"), **arrays)


if __name__ == "__main__":
    main()
