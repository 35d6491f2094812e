"""The kernels whose weights are quantised. With a quantised input they sum integers, exactly."""

from typing import ClassVar

from xdsl.ir import SSAValue
from xdsl.irdl import AttrSizedOperandSegments, irdl_op_definition, operand_def, opt_operand_def

from .. import ms
from ..ms.core.attributes import FLOAT_LIST, INT, attribute, choice
from ..ms.core.base import require
from ..ms.core.types import F16, F32, I32, I64, U8
from ..ms.ops.quantization import BLOCK
from ..ms.sizes.dims import is_at_most
from .base import KernelOp, ranked, require_buffer
from .buffers import WORD, packed_shape
from .dense import Activation
from .image import BYTES, WindowOp
from .layout import layout_of

MAX_INTEGER_DEPTH = 2**15
"""A few such rows fit a thread's scratch memory."""

MAX_INTEGER_BLOCK = {8: 2**14, 4: 2**10}
"""By bits. The sums of so many bytes fit 32 bits, and so many nibbles are unpacked at a time."""


class QuantizedOp(KernelOp):
    """Its weight is matrices of (q - zero) · scale + offset, all packed.

    `words` holds the unsigned q along the depth: four bytes each, or if `bits` is 4 eight nibbles,
    the first four in the low halves of the bytes. `scales`, `zeros` and `offsets` have a row for
    each `block` of the depth. Without `zeros`, all are `zero`.
    """

    bits = attribute(INT, 8)
    block = attribute(INT)
    zero = attribute(INT, 0)

    def check_weight(self, matrices: ms.Dims) -> None:
        *batch, depth, columns = matrices
        require(self.bits in (4, 8), f"bits must be 4 or 8, not {self.bits}")
        require(
            self.block == depth or (self.block > 0 and self.block % 8 == 0),
            f"a block must be the whole depth or a multiple of 8, not {self.block}",
        )
        words, scales = getattr(self, "words"), getattr(self, "scales")  # noqa: B009
        shape = packed_shape((*batch, -(-depth * self.bits // 32), columns))
        require_buffer("words", words, shape, WORD, dense=True)
        shape = packed_shape((*batch, -(-depth // self.block), columns))
        real = F16 if layout_of(scales).dtype == F16 else F32
        for name, dtype in (("scales", real), ("zeros", U8), ("offsets", F32), ("sums", I32)):
            require_buffer(name, getattr(self, name, None), shape, dtype, dense=True)


@irdl_op_definition
class QuantizedGatherOp(QuantizedOp):
    """`kernel.gather_columns`, from such a matrix."""

    name = "kernel.quantized_gather"
    words = operand_def()
    scales = operand_def()
    zeros = opt_operand_def()
    offsets = opt_operand_def()
    indices = operand_def()
    out = operand_def()
    columns = attribute(INT)
    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    CAN_FAIL: ClassVar = True

    def check(self) -> None:
        *batch, depth = ranked("out", self.out, 1).shape
        self.check_weight((1, depth, self.columns))
        dtype = layout_of(self.indices).dtype
        require_buffer("indices", self.indices, (*batch, 1), dtype if dtype == I32 else I64)
        require_buffer("out", self.out, (*batch, depth), dense_rows=True)


class QuantizedProductOp(QuantizedOp):
    """out = last(round(activation(input · weight + bias) · gate) + residual).

    An input of bytes has an `input_scale` and an `input_zero`. One of f32 is quantised as
    `quantize_input` says. If either way it has a zero point, `sums` holds each block's sum of q.

    A grid is [scale, zero point, least integer, whether ties go away from zero]. `round_grid` takes
    a value to the nearest of its 256 points. `residual` and `out` are bytes if they have a grid.
    """

    input = operand_def()
    words = operand_def()
    scales = operand_def()
    zeros = opt_operand_def()
    offsets = opt_operand_def()
    sums = opt_operand_def()
    input_scale = opt_operand_def()
    input_zero = opt_operand_def()
    bias = opt_operand_def()
    gate = opt_operand_def()
    residual = opt_operand_def()
    out = operand_def()
    quantize_input: ms.InputQuantization = attribute(choice(ms.InputQuantization), "none")
    activation: Activation = attribute(choice(Activation), "none")
    last: Activation = attribute(choice(Activation), "none")
    round_grid = attribute(FLOAT_LIST, ())
    residual_grid = attribute(FLOAT_LIST, ())
    out_grid = attribute(FLOAT_LIST, ())
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    def check_product(self, groups: ms.Dim, depth: ms.Dim) -> None:
        x, out = layout_of(self.input), layout_of(self.out)
        columns, has_bytes = out.shape[-1], x.dtype in BYTES
        self.check_weight((groups, depth, columns // groups))
        require_buffer(
            "the input", self.input, x.shape, x.dtype if has_bytes else F32, dense_rows=True
        )
        require(
            has_bytes == (self.input_scale is not None) == (self.input_zero is not None)
            and not (has_bytes and self.quantize_input != "none"),
            "exactly an input of bytes has an input_scale and an input_zero, and is not quantised",
        )
        require_buffer("input_scale", self.input_scale, ())
        require_buffer("input_zero", self.input_zero, (), x.dtype)
        require(
            (self.sums is not None) == (has_bytes or self.quantize_input == "per_tensor"),
            "there must be sums exactly if the input has a zero point",
        )
        if has_bytes or self.quantize_input != "none":
            most = MAX_INTEGER_BLOCK[self.bits]
            require(
                is_at_most(depth, MAX_INTEGER_DEPTH) and self.block <= most and not self.offsets,
                f"integers need depth <= {MAX_INTEGER_DEPTH}, block <= {most}, and no offsets",
            )
        require(
            self.quantize_input != "per_block" or self.block % BLOCK == depth % BLOCK == 0,
            f"per_block needs a depth and a block that are multiples of {BLOCK}",
        )
        require_buffer("bias", self.bias, (columns,), dense=True)
        require(len(self.round_grid) in (0, 4), "round_grid must have 4 numbers")
        self._check_rows("gate", self.gate, ())
        self._check_rows("residual", self.residual, self.residual_grid)
        self._check_rows("out", self.out, self.out_grid)

    def _check_rows(self, name: str, value: SSAValue | None, grid: tuple[float, ...]) -> None:
        require(len(grid) in (0, 4), f"the grid of {name} must have 4 numbers")
        if value is not None:
            found, out = layout_of(value), layout_of(self.out)
            shape = (*found.shape[:-1], out.shape[-1]) if found.size == out.size else out.shape
            require_buffer(
                name, value, shape, BYTES[grid[2] == 0] if grid else F32, dense_rows=True
            )


@irdl_op_definition
class QuantizedMatMulOp(QuantizedProductOp):
    """The input and `out` are matrices."""

    name = "kernel.quantized_matmul"

    def check(self) -> None:
        x, y = (ranked(name, getattr(self, name), 2).shape for name in ("input", "out"))
        require(len(x) == len(y) == 2 and x[0] == y[0], "the input must have the rows of out")
        self.check_product(1, x[1])


@irdl_op_definition
class QuantizedConv2dOp(QuantizedProductOp, WindowOp):
    """As `kernel.conv2d`, of dense images. It does not quantise its input."""

    name = "kernel.quantized_conv2d"

    def check(self) -> None:
        self.check_window()
        x, y = (ranked(name, getattr(self, name), 4) for name in ("input", "out"))
        groups = ranked("words", self.words, 4).shape[0]
        require(
            len(x.shape) == len(y.shape) == 4 and x.is_dense and x.shape[0] == y.shape[0],
            "the input must be dense images, as many as out has",
        )
        require(
            x.shape[3] % groups == y.shape[3] % groups == 0,
            f"{x.shape[3]} channels and {y.shape[3]} filters cannot be split into {groups} groups",
        )
        require(self.quantize_input == "none", "a convolution does not quantise its input")
        self.check_product(groups, self.taps_h * self.taps_w * x.shape[3] // groups)
