"""Matrix products, normalisations and the LSTM. Channels are last."""

from typing import ClassVar

from .. import ms
from ..ms import GraphBuilder, builders
from ..ms.core.base import require
from ..ms.core.types import show
from .base import ANY, WEIGHTED, NnrtOp, Results, Values, define
from .enums import DataType
from .enums import OperationType as Op
from .parameters import flag, fuse, integer, integers, one_of, optional_flag, optional_integer, real


@define(Op.MATMUL, "a", "b")
class MatMulOp(NnrtOp):
    """activation(a · b), each with its last two axes swapped if asked. Leading axes broadcast."""

    transpose_a = flag()
    transpose_b = flag()
    activation_type = fuse()
    DYNAMIC_SIZES: ClassVar = ANY

    def channel_axis(self, operand: int | None) -> int:
        return -2 if operand == 1 and self.transpose_b else -1

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        if min(map(ms.rank_of, args)) < 2:
            builders.static(ms.shape_of(args[0]) + ms.shape_of(args[1]))
        y = builders.matmul(b, args[0], args[1], self.transpose_a, self.transpose_b)
        return builders.activation(b, y, self.activation_type)


@define(Op.FULL_CONNECTION, *WEIGHTED)
class FullConnectionOp(NnrtOp):
    """activation(x · weightᵀ + bias), on rows of x or on its axes from `axis` on."""

    axis = optional_integer("0")
    activationtype = fuse()
    has_bias = optional_flag("whether there is a third input")
    use_axis = optional_flag("whether axis is given")
    INPUT_COUNTS: ClassVar = range(2, 4)
    DYNAMIC_SIZES: ClassVar = 1

    def check(self) -> None:
        require(
            self.axis is None or self.use_axis is not False,
            f"axis is {self.axis}, so use_axis must not be false",
        )
        require(len(self.inputs) == 3 or not self.has_bias, "has_bias needs a third input")

    def channel_axis(self, operand: int | None) -> int:
        return 0 if operand == 1 else -1

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        bias = args[2] if len(args) == 3 and self.has_bias is not False else None
        axis = 0 if self.axis is None and self.use_axis else self.axis
        y = builders.fully_connected(b, args[0], args[1], bias, axis)
        return builders.activation(b, y, self.activationtype)


@define(Op.LAYER_NORM, "input", "gamma", "beta")
class LayerNormOp(NnrtOp):
    """(x - mean) / √(variance + epsilon) · gamma + beta, from `begin_norm_axis` on."""

    begin_norm_axis = integer(1, rank=0)
    epsilon = real(1e-7, rank=0)
    begin_param_axis = optional_integer("begin_norm_axis", rank=0)
    DYNAMIC_SIZES: ClassVar = ANY

    def check(self) -> None:
        (shape, gamma, beta), axis = map(ms.shape_of, self.inputs), self.begin_norm_axis
        rank, affine = len(shape), {"gamma": gamma, "beta": beta}
        require(
            1 <= axis < rank,
            f"begin_norm_axis must be at least 1 and below the input's rank {rank}, not {axis}",
        )
        for name, found in affine.items():
            require(
                len(found) == rank - axis,
                f"{name} must have rank {rank - axis}, but has shape {show(found)}",
            )
        for name, found in affine.items():
            require(
                found == shape[axis:],
                f"{name} must have shape {show(shape[axis:])}, but has {show(found)}",
            )
        require(
            self.begin_param_axis in (None, axis, axis - rank),
            f"begin_param_axis must equal begin_norm_axis {axis}, not {self.begin_param_axis}",
        )

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        (x, gamma, beta), axis = args, self.begin_norm_axis
        if axis < ms.rank_of(x) - 1 and ms.shape_of(x).count(ms.DYNAMIC) > 1:
            builders.static(ms.shape_of(x))
        return builders.norm(b, ms.LayerNormOp, x, gamma, beta, axis, self.epsilon)


@define(Op.BATCH_NORM, "input", "scale", "offset", "mean", "variance")
class BatchNormOp(NnrtOp):
    """(x - mean) / √(variance + epsilon) · scale + offset, for each channel."""

    epsilon = real(1e-4)
    DYNAMIC_SIZES: ClassVar = ANY

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        return builders.batch_norm(b, args[0], args[1:], -1, self.epsilon)


@define(Op.INSTANCE_NORM, "input", "scale", "bias")
class InstanceNormOp(NnrtOp):
    """Normalises each channel of each image, then scales it and adds the bias."""

    epsilon = real(0.0)
    DYNAMIC_SIZES: ClassVar = ANY

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        x, scale, bias = args
        return builders.instance_norm(b, x, scale, bias, -1, self.epsilon)


@define(Op.L2_NORMALIZE)
class L2NormalizeOp(NnrtOp):
    """activation(x / √max(Σx², epsilon)), with the sum along `axis`, or else axis 0."""

    axis = integers()
    epsilon = real(1e-6)
    activation_type = fuse()
    DYNAMIC_SIZES: ClassVar = ANY

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        y = builders.l2_normalize(b, args[0], self.axis or (0,), self.epsilon)
        return builders.activation(b, y, self.activation_type)


@define(Op.LRN)
class LrnOp(NnrtOp):
    """x · (bias + alpha · Σx²)^-beta, with the sum over the channels within `depth_radius`."""

    depth_radius = integer(0)
    bias = real(0.0)
    alpha = real(0.0)
    beta = real(0.0)
    norm_region = one_of(DataType.INT32, "across_channels")
    DYNAMIC_SIZES: ClassVar = ANY

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        radius = self.depth_radius
        require(radius >= 0, f"depth_radius must not be negative, but is {radius}")
        return builders.lrn(b, args[0], -1, 2 * radius + 1, self.bias, self.alpha, self.beta)


@define(Op.LSTM, "input", "w_ih", "w_hh", "bias", "hx", "cx")
class LstmOp(NnrtOp):
    """An LSTM with the gates input, output, forget, cell: gives y [T, B, D · H], h and c."""

    bidirectional = flag()
    has_bias = optional_flag("true")
    input_size = integer(0)
    hidden_size = integer(0)
    num_layers = integer(0)
    num_directions = integer(0)
    dropout = real(0.0)
    zoneout_cell = real(0.0)
    zoneout_hidden = real(0.0)
    proj_size = integer(0)
    OUTPUT_COUNTS: ClassVar = range(3, 4)

    def expand(self, b: GraphBuilder, args: Values) -> Results:
        for name in ("zoneout_cell", "zoneout_hidden", "proj_size"):
            require(not getattr(self, name), f"{name} must be 0, not {getattr(self, name)}")
        x, directions, layers = args[0], 1 + self.bidirectional, max(self.num_layers, 1)
        stated = {
            "input_size": builders.size_along(x, -1),
            "hidden_size": builders.size_along(args[2], -1),
            "num_directions": directions,
            "num_layers": layers,
        }
        for name, size in stated.items():
            require(
                getattr(self, name) in (0, size),
                f"{name} must be {size}, not {getattr(self, name)}",
            )
        for name, value in zip(self.OPERANDS[1:], args[1:], strict=True):
            require(
                ms.shape_of(value)[:1] == (layers * directions,),
                f"{name} is {value.type}, but must hold {layers} layers of {directions} directions",
            )
        states: list[Values] = []
        for layer in range(layers):
            w, r, bias, h, c = (
                builders.window(b, v, [layer * directions], [directions]) for v in args[1:]
            )
            bias = None if self.has_bias is False else bias
            direction = "bidirectional" if self.bidirectional else "forward"
            y, *last = b.results(ms.LstmOp(x, w, r, bias, h, c, direction))
            steps, _, batch, hidden = ms.shape_of(y)
            x = b.reshape(b.transpose(y, (0, 2, 1, 3)), (steps, batch, directions * hidden))
            states.append(last)
        return x, *(
            b(ms.ConcatOp(each, 0)) if layers > 1 else each[0] for each in zip(*states, strict=True)
        )
