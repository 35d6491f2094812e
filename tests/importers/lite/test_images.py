"""The sizes, pixels and padding of Lite's image primitives. The values are Lite 2.0's."""

import numpy as np
import pytest

from tests.support.lite_files import Lite, f32, i8, i32, longs
from tests.support.model_files import assert_same, run

CONVOLUTION, TRANSPOSED, RESIZE = 35, 36, 120
NEAREST, CUBIC = i8(1), i8(2)
ASYMMETRIC, ALIGN_CORNERS, HALF_PIXEL = map(i8, range(3))
SAME, VALID = i8(1), i8(2)


def result(folder, tag, x, constants, attrs):
    model = Lite()
    model.op(tag, [model.input(x), *constants], attrs)
    return run(model.save(folder), x)


def line(values, axis=2):
    """An image of one channel that has `values` along `axis`."""
    return np.moveaxis(f32(values).reshape(1, 1, -1, 1), 2, axis)


def resized_line(folder, values, size, axis, attrs):
    sizes = i32([size, 1] if axis == 1 else [1, size])
    return result(folder, RESIZE, line(values, axis), [sizes], attrs)


@pytest.mark.parametrize(
    ("operand", "sizes"),
    [
        (f32([1.5, 1.5]), (8, 11)),
        (f32([0.5, 0.5]), (3, 4)),
        (f32([0.9, 1.3]), (5, 9)),  # 5 · 0.9 is 4.5 only in f32.
        (f32([0.7, 0.3]), (4, 2)),
        (i32([3]), (13, 19)),
    ],
)
def test_resize_sizes(operand, sizes, tmp_path):
    (y,) = result(tmp_path, RESIZE, np.zeros((1, 5, 7, 1), f32), [operand], {})
    assert y.shape == (1, *sizes, 1)


@pytest.mark.parametrize("axis", [1, 2])
@pytest.mark.parametrize(
    ("coordinates", "size", "cells"),
    [
        (ASYMMETRIC, 14, [0, 6]),
        (ASYMMETRIC, 14, [0, 3, 6, 10]),
        (ALIGN_CORNERS, 8, [0, 3, 7]),
        (ALIGN_CORNERS, 8, [0, 2, 3, 5, 7]),
        (HALF_PIXEL, 10, [0, 2, 3, 5, 6, 8]),
        (HALF_PIXEL, 13, [0, 2, 4, 5, 7, 9, 11]),
    ],
)
def test_nearest_resize_finds_cells_in_f32(coordinates, size, cells, axis, tmp_path):
    found = resized_line(tmp_path, range(size), len(cells), axis, {1: NEAREST, 5: coordinates})
    assert_same(found, [line(cells, axis)])


@pytest.mark.parametrize("axis", [1, 2])
@pytest.mark.parametrize(
    ("coordinates", "coefficient", "expected"),
    [
        (ASYMMETRIC, -0.75, [4, 1.25, 0, 4.1875, 8, 5.75, 2, 1.4375]),
        (ALIGN_CORNERS, -0.5, [4, 1.5, 0, 4.125, 8, 5.5, 2]),
        (HALF_PIXEL, -0.75, [1.25, 5.75]),
        (HALF_PIXEL, -0.75, [4, 2.8125, 0.0625, 1.601562, 6.679687, 7.484375, 3.640625, 1.367187]),
    ],
)
def test_cubic_resize(coordinates, coefficient, expected, axis, tmp_path):
    attrs = {1: CUBIC, 5: coordinates, 6: f32(coefficient)}
    found = resized_line(tmp_path, [4, 0, 8, 2], len(expected), axis, attrs)
    assert_same(found, [line(expected, axis)])


def test_cubic_resize_repeats_the_first_cell(tmp_path):
    (y,) = resized_line(tmp_path, [4, 0, 8, 2], 13, 2, {1: CUBIC, 5: HALF_PIXEL, 6: f32(-0.5)})
    assert_same([y[:, :, :3]], [line([4, 4, 2.892808])])


X, TAPS = line([1, 2, 3]), line([1, 10, 100, 1000, 10000])


def test_valid_convolution_applies_its_pads(tmp_path):
    attrs = {2: longs(1, 1), 4: VALID, 5: longs(0, 0, 2, 1)}
    found = result(tmp_path, CONVOLUTION, X, [TAPS[:, :, :2]], attrs)
    assert_same(found, [line([0, 10, 21, 32, 3])])


@pytest.mark.parametrize(
    ("mode", "taps", "extra", "expected"),
    [
        (VALID, 2, 0, [1, 10, 2, 20, 3, 30]),
        (SAME, 2, 1, [1, 10, 2, 20, 3, 30, 0]),
        (SAME, 4, 1, [1, 10, 102, 1020, 203, 2030, 300]),
        (SAME, 5, 1, [10, 102, 1020, 10203, 2030, 20300, 3000]),
    ],
)
def test_transposed_convolution_pads_by_its_mode(mode, taps, extra, expected, tmp_path):
    attrs = {2: longs(1, 2), 4: mode, 6: longs(0, 0, 2, 1), 12: longs(0, extra)}
    assert_same(result(tmp_path, TRANSPOSED, X, [TAPS[:, :, :taps]], attrs), [line(expected)])
