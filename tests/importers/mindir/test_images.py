"""MindIR's image converters against NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from ms_opt.dialects.diagnostics import MsOptError
from ms_opt.importers import import_model
from tests.support.model_files import Mindir, assert_same, floats, run, save

X, W = floats(2, 3, 6, 5), floats(4, 3, 3, 2)
GAMMA, BETA, MEAN, VARIANCE = floats(4, 3) ** 2
STATISTICS = [GAMMA, BETA, MEAN, VARIANCE]
CONV = {"stride": (1, 1, 2, 1), "dilation": (1, 1, 1, 1), "format": "NCHW", "group": 1}


def patches(pads, fill):
    """The 3x2 windows of X, at strides of 2 and 1."""
    padded = np.pad(X, [(0, 0), (0, 0), pads[:2], pads[2:]], constant_values=fill)
    return sliding_window_view(padded, (3, 2), (2, 3))[:, :, ::2]


def model(folder, op, *operands, **attributes):
    net = Mindir()
    result = net.op(op, *operands, **attributes)
    result = net.op("TupleGetItem", result, 0) if op == "BatchNorm" else result
    return save(net.returning(result), folder), *net.arrays


@pytest.mark.parametrize(
    ("mode", "pads"), [("pad", (2, 0, 1, 3)), ("same", (0, 1, 0, 1)), ("valid", (0, 0, 0, 0))]
)
def test_convolution(mode, pads, tmp_path):
    found = run(*model(tmp_path, "Conv2D", X, W, pad_mode=mode, pad_list=pads, **CONV))
    assert_same(found, [np.einsum("nchwij,ocij->nohw", patches(pads, 0), W)])


def test_pools_leave_out_their_padding(tmp_path):
    cells = patches((0, 1, 0, 1), np.nan)
    window = {"kernel_size": (1, 1, 3, 2), "strides": (1, 1, 2, 1), "pad_mode": "SAME"}
    assert_same(run(*model(tmp_path, "MaxPool", X, **window)), [np.nanmax(cells, (4, 5))])
    found = run(*model(tmp_path, "AvgPool", X, (3, 2), (2, 1), 1, 0))
    assert_same(found, [np.nanmean(cells, (4, 5))])


def test_batch_norm(tmp_path):
    last = X.transpose(0, 2, 3, 1)
    y = (last - MEAN) / np.sqrt(VARIANCE + 0.5) * GAMMA + BETA
    for x, format, expected in [(X, 0, y.transpose(0, 3, 1, 2)), (last, 1, y)]:
        found = run(*model(tmp_path, "BatchNorm", x, *STATISTICS, False, 0.5, 0.1, format))
        assert_same(found, [expected])


@pytest.mark.parametrize(
    ("message", "op", "operands"),
    [
        ("training mode", "BatchNorm", (X, *STATISTICS, True, 0.5, 0.1, 0)),
        ("format must be 0 or 'NCHW'", "AvgPool", (X, (2, 2), (1, 1), 2, 1)),
        ("must have 1, 2 or 4 values", "AvgPool", (X, (2, 2, 2), (1, 1), 2, 0)),
    ],
)
def test_refusal(message, op, operands, tmp_path):
    with pytest.raises(MsOptError, match=message):
        import_model(model(tmp_path, op, *operands)[0])
