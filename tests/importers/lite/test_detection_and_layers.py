"""Lite's detection primitives, GRU, group norm and triangles, on both back ends."""

import re

import numpy as np
import pytest

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.importers import import_model
from ms_opt.runtime import compile_model
from tests.mutation.mutants import cases_in
from tests.support.graphs import assert_close
from tests.support.lite_files import Lite, f32, i8, i32, i64, longs
from tests.support.lite_recordings import recorded, recordings, run_together
from tests.support.model_files import assert_same, floats, run
from tests.support.paths import MODELS

SUPPRESSION, PRIOR_BOX, GRU, CROP, GROUP_NORM, TRIU, TRIL = 104, 111, 172, 177, 211, 218, 219
YES, NEAREST = np.True_, i8(1)

FOLDER = MODELS / "lite/nodes"
RECORDED = recordings(FOLDER / "ops.npz")


def saved(folder, tag, inputs, constants=(), attrs=None, format=1):
    model = Lite()
    operands = [*(model.input(x, {3: i32(format)}) for x in inputs), *constants]
    model.op(tag, operands, attrs, 2 if tag == GRU else 1)
    return model.save(folder)


@pytest.mark.parametrize("backend", ["numpy", "c"])
def test_primitives_give_what_lite_does(backend, tmp_path):
    names = [name for name, parts in RECORDED.items() if "output0" in parts]
    cases = [recorded(RECORDED, name, tmp_path) for name in names]
    results = run_together([case[:2] for case in cases], backend)
    assert len(results) > 10
    for name, (_, _, expected), found in zip(names, cases, results, strict=True):
        # Lite approximates tanh, so its GRU has the tolerance of its other layers.
        assert_close(found, expected, 2e-4 if name.startswith("gru") else 1e-5)


def test_each_primitive_is_a_seed_of_the_mutation_run():
    seeds = {case.origin.rpartition(":")[2] for case in cases_in([FOLDER], largest=12_000)}
    names = "gru", "suppression", "prior-box", "crop", "triu", "tril", "group-norm"
    assert {f"{name}/model" for name in names} <= seeds


X, GAMMA, BETA = floats(2, 6, 3, 4), floats(6, 1, 1), floats(6, 1, 1)
GROUPS = X.reshape(2, 3, -1)
CENTRED = GROUPS - GROUPS.mean(2, keepdims=True)


def normalised(epsilon):
    y = CENTRED / np.sqrt(GROUPS.var(2, keepdims=True) + f32(epsilon))
    return y.reshape(X.shape) * GAMMA + BETA


def anchors(*boxes):
    return f32([*boxes, *[VARIANCES] * len(boxes)]).reshape(1, -1, 1, 2)


VARIANCES = f32([0.1, 0.1, 0.2, 0.3])
MAPS, ANCHORS = [floats(1, 1, 1, 2), floats(1, 10, 20, 3)], {0: longs(4), 3: VARIANCES}
IMAGE = f32(np.arange(24).reshape(2, 3, 4, 1))
WHOLE, FIRST = f32([[0, 0, 1, 1]]), i32([0])

# Where Lite 2.0 has no kernel or departs from the definition: the node, and then its result.
CASES = {
    "group norm": (GROUP_NORM, [X], [GAMMA, BETA], {0: i64(3)}, normalised(1e-5)),
    "its epsilon": (GROUP_NORM, [X, GAMMA.ravel()], [BETA], {0: i64(3), 1: f32(2)}, normalised(2)),
    "anchors are clipped": (PRIOR_BOX, MAPS, [], ANCHORS | {8: YES}, anchors([0, 0, 0.1, 0.2])),
    "anchors of two sizes": (
        PRIOR_BOX,
        MAPS,
        [],
        ANCHORS | {0: longs(2, 4), 1: longs(8, 9), 10: f32(0.5)},
        anchors(*(0.5 + side * f32([-1, -2, 1, 2]) / 40 for side in (2, 4, 4, 6))),
    ),
    "anchors of nchw": (
        PRIOR_BOX,
        [x.transpose(0, 3, 1, 2) for x in MAPS],
        [],
        ANCHORS,
        0,
        anchors([-0.1, -0.2, 0.1, 0.2]),
    ),
    "nearest crop": (
        CROP,
        [IMAGE, f32([[0.25, 0, 1.5, 1]]), i32([1])],
        [i32([2, 3])],
        {0: NEAREST, 1: f32(-1)},
        f32([16, 18, 19, -1, -1, -1]).reshape(1, 2, 3, 1),
    ),
    "crop by NaN": (CROP, [IMAGE, WHOLE * np.nan, FIRST], [i32([1, 1])], {}, IMAGE[:1, :1, :1]),
    "triu of integers": (TRIU, [i32(X * 9)], [i32(-1)], {}, np.triu(i32(X * 9), -1)),
    "tril far below": (TRIL, [X], [i32([-(2**31)])], {}, X * 0),
}


@pytest.mark.parametrize("backend", ["numpy", "c"])
def test_primitives_follow_their_definitions(backend, tmp_path):
    calls = [(import_model(saved(tmp_path, *case[:-1])), case[1]) for case in CASES.values()]
    for found, case in zip(run_together(calls, backend), CASES.values(), strict=True):
        assert_same(found, case[-1:])


@pytest.mark.parametrize("backend", ["numpy", "c"])
def test_a_crop_of_the_whole_image_ends_on_its_edge(backend, tmp_path):
    """Were the division by size - 1 a product, some last samples would fall outside."""
    image = f32(np.arange(8)).reshape(1, 1, 8, 1)
    sizes, inputs = [4, 7, 8, 11, 14, 15, 16, 26, 42], [image, WHOLE, FIRST]
    paths = [saved(tmp_path, CROP, inputs, [i32([1, size])]) for size in sizes]
    results = run_together([(import_model(path), inputs) for path in paths], backend)
    for size, found in zip(sizes, results, strict=True):
        assert_same(found, [f32(np.linspace(0, 7, size)).reshape(1, 1, -1, 1)])


@pytest.mark.parametrize("backend", ["numpy", "c"])
def test_a_crop_takes_any_number_of_boxes_but_no_missing_image(backend, tmp_path):
    model = Lite()
    boxes, owners = model.input(WHOLE, {2: i32([-1, 4])}), model.input(FIRST, {2: i32([-1])})
    model.op(CROP, [IMAGE, boxes, owners, i32([3, 4])])
    crop = compile_model(model.save(tmp_path), backend)
    assert_same(crop(WHOLE.repeat(3, 0), i32([1, 0, 1])), [IMAGE[[1, 0, 1]]])
    assert not crop.exact_builds
    with pytest.raises(MsOptError, match="n0"):
        crop(WHOLE, i32([2]))


def test_the_limit_of_suppression_is_for_each_class(tmp_path):
    inputs = [f32([[[0, 0, 1, 1], [2, 2, 3, 3]]]), f32([[[0.9, 0.5], [0.4, 0.6]]])]
    found = run(saved(tmp_path, SUPPRESSION, inputs, [i32(1)]), *inputs)
    assert_same(found, [i32([[0, 0, 0], [0, 1, 1]])])


STEPS = floats(4, 2, 3)
WEIGHTS = [floats(2, *shape) / 4 for shape in [(15, 3), (15, 5), (30,), (2, 5)]]


@pytest.mark.parametrize("lengths", [[3], [3, 3]])
def test_a_gru_leaves_out_the_padding(lengths, tmp_path):
    y, state = run(saved(tmp_path, GRU, [STEPS[:3]], WEIGHTS, {0: YES}), STEPS[:3])
    found = run(saved(tmp_path, GRU, [STEPS], [*WEIGHTS, i32(lengths)], {0: YES}), STEPS)
    assert_same(found, [np.concatenate([y, y[:1] * 0]), state])


BOXES, SCORES, SIZE = floats(1, 5, 4), floats(1, 2, 5), [i32([2, 2])]


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ((GROUP_NORM, [X], [GAMMA, BETA], {0: i64(4)}), "6 channels are not 4 groups"),
        ((GROUP_NORM, [X], [GAMMA, BETA], {}), "6 channels are not 0 groups"),
        ((GROUP_NORM, [X], [GAMMA, BETA[:3]], {0: i64(3)}), "operand 2 must have a value for each"),
        ((GROUP_NORM, [X], [], {0: i64(3)}), "operand 1 must be a tensor, but is missing"),
        ((GRU, [STEPS], WEIGHTS, {}), "W must have shape [1, 15, 3], but has [2, 15, 3]"),
        ((GRU, [STEPS[0]], WEIGHTS, {0: YES}), "X must have shape [?, ?, ?]"),
        ((GRU, [STEPS[:, :1]], WEIGHTS, {0: YES}), "a state must have shape [2, 1, 5]"),
        ((GRU, [STEPS], [*WEIGHTS, f32([3])], {0: YES}), "lengths must be integers"),
        ((GRU, [STEPS], [*WEIGHTS, i32([1, 2, 3])], {0: YES}), "lengths must have shape [2]"),
        ((SUPPRESSION, [BOXES[:, 1:], SCORES]), "boxes must have shape [1, 5, 4]"),
        ((SUPPRESSION, [BOXES, SCORES], [f32(2)]), "most must be a list of integers"),
        ((SUPPRESSION, [BOXES, SCORES], [], {0: i64(2)}), "center_point_box must be 0 or 1"),
        ((PRIOR_BOX, MAPS, [], {3: VARIANCES}), "min_sizes is empty"),
        ((PRIOR_BOX, MAPS, [], ANCHORS | {1: longs(5, 6)}), "max_sizes [5, 6] do not match"),
        ((PRIOR_BOX, MAPS, [], ANCHORS | {2: f32([0])}), "aspect ratios [0.0] must be positive"),
        ((PRIOR_BOX, MAPS, [], ANCHORS | {2: f32([2] * 9)}), "9 aspect ratios are more than 8"),
        ((PRIOR_BOX, MAPS, [], ANCHORS | {3: f32([1])}), "there must be 4 variances, not 1"),
        ((PRIOR_BOX, [MAPS[0], X[0]], [], ANCHORS), "operand 1 must have 4 axes"),
        ((PRIOR_BOX, MAPS[:1], [], ANCHORS), "operand 1 must be a tensor, but is missing"),
        ((PRIOR_BOX, MAPS, [], ANCHORS, 5), "format of operand 0 must be 0 or 1, but is 5"),
        ((PRIOR_BOX, [np.empty((1, 2048, 2048, 1), f32), X], [], ANCHORS), "boxes are too many"),
        ((CROP, [IMAGE, WHOLE, FIRST], SIZE, {0: i8(2)}), "method must be 0 or 1, but is 2"),
        ((CROP, [IMAGE, WHOLE, FIRST], [i32([2, 0])]), "size [2, 0] must be 2 positive numbers"),
        ((CROP, [IMAGE, WHOLE, FIRST, *SIZE]), "size must be constant"),
        ((CROP, [IMAGE, WHOLE[:, 1:], FIRST], SIZE), "boxes must have shape [?, 4]"),
        ((CROP, [IMAGE, WHOLE, i32([0, 0])], SIZE), "the box indices must have shape [1]"),
        ((CROP, [IMAGE, WHOLE, f32([0])], SIZE), "box indices must be integers"),
        ((CROP, [IMAGE[:, :0], WHOLE, FIRST], SIZE), "cannot crop the empty image"),
        ((TRIU, [floats(3)]), "a tensor of rank 1 has no axis -2"),
        ((TRIL, [X], [i32([0, 1])]), "k must be an integer, but has 2 elements"),
    ],
)
def test_refusal(node, message, tmp_path):
    with pytest.raises(MsOptError, match=rf'\(node "n0"\): .*{re.escape(message)}'):
        import_model(saved(tmp_path, *node))
