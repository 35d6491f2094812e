"""Which convolutions run by Winograd's F(2x2, 3x3), and their transformed weights."""

import numpy as np

from ...dialects import ms
from ...dialects.ms.constants.derived import derived, rearranged_data, reshaped_data
from ...dialects.ms.sizes.dims import typical

_G = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]], np.float32)

_MIN_CHANNELS = 32
"""With fewer channels or filters, the transforms cost what the products save."""

_MIN_SQUARES = 12
"""With fewer 2x2 squares of pixels, the time goes to reading the weights, which grow by 16/9."""


def winograd_weight(conv: ms.Conv2dOp) -> ms.TensorData | None:
    """The weight of `kernel.winograd_conv2d`, if that can stand for `conv` and is faster."""
    if not isinstance(constant := conv.weight.owner, ms.ConstantOp) or conv.groups != 1:
        return None
    if any((w.taps, w.stride, w.dilation) != (3, 1, 1) for w in conv.windows()):
        return None
    batch, height, width, filters = map(typical, ms.dims_of(conv.result))
    channels = ms.shape_of(conv.input)[-1]
    squares = batch * -(-height // 2) * -(-width // 2)
    if min(channels, filters) < _MIN_CHANNELS or squares < _MIN_SQUARES or min(height, width) < 2:
        return None
    taps = rearranged_data(constant.data, (filters, 9, channels), (1, 2, 0))
    taps = reshaped_data(taps, (9, channels * filters))
    transformed = derived(ms.MatMulOp, ms.Inline.of(np.kron(_G, _G)), taps)
    return reshaped_data(transformed, (16, channels, filters))
