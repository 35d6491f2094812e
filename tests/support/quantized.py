"""Quantised weights and activations, for a `GraphBuilder`."""

import numpy as np

from ms_opt.dialects import ms
from ms_opt.dialects.ms.constants.derived import derived, reshaped_data, transposed_data
from ms_opt.dialects.ms.constants.quantized import packed_integers


def limits_of(dtype, bits):
    low = -(2 ** (bits - 1)) if np.dtype(dtype).kind == "i" else 0
    return low, low + 2**bits - 1


def quantized_rows(rng, shape, block=None, bits=8, dtype="i1", zeros=False, scale=None):
    """Data whose first axis has the channels. The rest of it is cut into blocks."""
    count, width = shape[0], int(np.prod(shape[1:]))
    low, high = limits_of(dtype, bits)
    blocks = (count, width // (block or width), block or width)
    q = ms.Inline.of(rng.integers(low, high + 1, blocks).astype(dtype))
    tables = (*blocks[:2], 1)
    zero = rng.integers(low, high + 1, tables) if zeros else np.array((low + high + 1) // 2)
    scales = rng.uniform(0.5, 1, tables) / high / width**0.5 if scale is None else np.array(scale)
    operands = ms.Inline.of(scales.astype("f4")), ms.Inline.of(zero.astype(dtype))
    return reshaped_data(
        derived(ms.DequantizeOp, packed_integers(q) if bits == 4 else q, *operands), shape
    )


def quantized_matrix(rng, depth, columns, **options):
    return ms.ConstantOp(transposed_data(quantized_rows(rng, (columns, depth), **options)))


def grid(b, scale, zero, dtype):
    return b.constant(np.array(scale, "f4")), b.constant(np.array(zero, dtype))


def fake_quantize(b, x, scale, zero, dtype, ties_away=False):
    tables = grid(b, scale, zero, dtype)
    return b(ms.DequantizeOp(b(ms.QuantizeOp(x, *tables, ties_away)), *tables))
