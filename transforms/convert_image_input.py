"""`convert-image-input`: a model takes its images as a camera or a decoder gives them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ..dialects import ms
from ..dialects.diagnostics import MsOptError, named_location
from ..dialects.ms.core.function import declared_axes, set_input_axes
from ..dialects.ms.core.types import F32, F64, FLOATS, show
from ..support.image_input import PASS_NAME, ImageInput, checked_image_input
from ..support.places import place
from .rewrite.driver import MsPass

__all__ = ["ConvertImageInputPass"]

T = TypeVar("T")

_MOST_CHANNELS = 4
"""Of an image whose format must be told from its shape."""
_KEEP_AXES = ms.ElementwiseOp | ms.PadOp | ms.ResizeOp | ms.SliceOp | ms.ConcatOp


class Image(NamedTuple):
    """How one input changes."""

    position: int
    model_format: str
    format: str
    dtype: ms.DType

    def for_caller(self, sizes: Sequence[T]) -> tuple[T, ...]:
        return tuple(sizes[self.model_format.index(axis)] for axis in self.format)

    def for_model(self, sizes: Sequence[T]) -> tuple[T, ...]:
        return tuple(sizes[self.format.index(axis)] for axis in self.model_format)


class ModelInput(NamedTuple):
    name: str
    shape: ms.Shape
    dtype: ms.DType
    value: SSAValue | None = None
    """None if the model cannot be imported yet."""


def model_inputs(function: FuncOp) -> list[ModelInput]:
    """What is no tensor is listed as a scalar, which is no image either."""
    return [
        ModelInput(name, ms.shape_of(x), ms.dtype_of(x), x)
        if ms.is_tensor(x)
        else ModelInput(name, (), F32)
        for name, x in zip(ms.input_names(function), function.args, strict=True)
    ]


def find_images(inputs: Sequence[ModelInput], options: ImageInput) -> list[Image]:
    """The inputs that `options` means, provided that it fits them."""
    images: list[Image] = []
    for position in _positions(inputs, options.inputs):
        with place(f'input "{inputs[position].name}"'):
            images.append(_image(position, inputs[position], options))
    return images


def _positions(inputs: Sequence[ModelInput], wanted: Sequence[str]) -> list[int]:
    names = [each.name for each in inputs]
    by_name = {f"input{i}": i for i in range(len(names))} | {x: i for i, x in enumerate(names)}
    for name in wanted:
        if name not in by_name:
            raise MsOptError(f'there is no input "{name}"; the inputs are {", ".join(names)}')
    if wanted:
        return sorted({by_name[name] for name in wanted})
    found = [index for index, each in enumerate(inputs) if _may_be_image(each)]
    if not found:
        raise MsOptError("no input is an image, which has 4 axes of floats or of bytes")
    if len(found) > 1:
        listed = ", ".join(names[index] for index in found)
        raise MsOptError(f"several inputs may be images ({listed}); name them with inputs=NAME")
    return found


def _may_be_image(x: ModelInput) -> bool:
    return len(x.shape) == 4 and (x.dtype in FLOATS or x.dtype.name in ("uint8", "int8"))


def _image(position: int, x: ModelInput, options: ImageInput) -> Image:
    if not _may_be_image(x):
        raise MsOptError(f"an image has 4 axes of floats or of bytes, not {x.dtype}{show(x.shape)}")
    dtype = np.dtype(options.dtype or x.dtype)
    if x.dtype not in FLOATS and (options.normalises or dtype != x.dtype):
        raise MsOptError(f"it is {x.dtype} already, so only its format can change")
    lists = {"mean": options.mean, "std": options.std}
    if options.format is None and all(len(values) == 1 for values in lists.values()):
        return Image(position, "nhwc", "nhwc", dtype)  # Nothing depends on the format.
    model_format = _format_of(x)
    channels = x.shape[model_format.index("c")]
    for name, values in lists.items():
        if len(values) not in (1, channels):
            count = "a dynamic number of" if channels == ms.DYNAMIC else channels
            raise MsOptError(f"it has {count} channels, but {name} has {len(values)} values")
    return Image(position, model_format, options.format or model_format, dtype)


def _format_of(x: ModelInput) -> str:
    """Convolutions and pools tell where the channels are. Without them, few channels do."""
    axes = set[int]() if x.value is None else _channel_axes(x.value)
    axes = axes or {axis for axis in (1, 3) if 0 < x.shape[axis] <= _MOST_CHANNELS}
    if axes not in ({1}, {3}):
        raise MsOptError(f"cannot tell whether the model takes {show(x.shape)} as nchw or as nhwc")
    return "nchw" if axes == {1} else "nhwc"


def _channel_axes(image: SSAValue) -> set[int]:
    """The axes of `image` that the first ops with a format take for the channels."""
    found, seen = set[int](), {image}
    pending: list[tuple[SSAValue, Sequence[int]]] = [(image, range(4))]
    while pending:
        value, origins = pending.pop()
        for use in value.uses:
            if isinstance(op := use.operation, ms.ImageOp):
                found.update([origins[op.channel_axis]] if use.index == 0 else [])
            elif isinstance(op, _KEEP_AXES | ms.TransposeOp) and op.result not in seen:
                seen.add(op.result)
                perm = op.perm if isinstance(op, ms.TransposeOp) else range(4)
                if ms.rank_of(op.result) == 4:
                    pending.append((op.result, [origins[axis] for axis in perm]))
    return found


def convert_images(function: FuncOp, images: Sequence[Image], options: ImageInput) -> None:
    """Changes these inputs, and puts in front of the model what gives it the old ones."""
    block, names, axes = function.body.block, ms.input_names(function), declared_axes(function)
    for image in images:
        old = block.args[image.position]
        uses, dtype = list(old.uses), ms.dtype_of(old)
        new_type = ms.tensor(image.for_caller(ms.dims_of(old)), image.dtype)
        x = Rewriter.replace_value_with_new_type(old, new_type)
        location = named_location(names[image.position])
        b = ms.GraphBuilder(Builder(InsertPoint.at_start(block)), location)
        if options.normalises:
            x = _normalised(b, b.cast(x, F64 if dtype == F64 else F32), image, options)
        # Last, so that it meets the transpose which `insert-transpose` puts before a convolution.
        x = b.transpose(b.cast(x, dtype), image.for_model(range(4)))
        for use in uses:
            use.operation.operands[use.index] = x
        axes[image.position] = image.for_caller(axes[image.position])
    function.update_function_type()
    set_input_axes(function, axes)


def _normalised(b: ms.GraphBuilder, x: SSAValue, image: Image, options: ImageInput) -> SSAValue:
    """None of it can go into a convolution's bias, which would shift the padding too."""
    steps = (ms.MulOp, (options.scale,), 1), (ms.SubOp, options.mean, 0), (ms.DivOp, options.std, 1)
    for op, values, neutral in steps:
        if any(value != neutral for value in values):
            shape = (-1, 1, 1) if image.format == "nchw" else (-1,)
            array = np.array(values, ms.dtype_of(x)).reshape(shape if len(values) > 1 else ())
            x = b(op(x, b.constant(array)))
    return x


@dataclass(frozen=True)
class ConvertImageInputPass(MsPass):
    """Has the model take an image in `format` and `dtype`, and use (image · scale - mean) / std.

    `mean` and `std` have one value, or one for each channel. `inputs` names the images, and may be
    left out if only one input can be one.
    """

    name = PASS_NAME

    format: str | None = None
    dtype: str | None = None
    scale: int | float = 1
    mean: tuple[int | float, ...] = (0,)
    std: tuple[int | float, ...] = (1,)
    inputs: tuple[str, ...] = ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function, options = ms.entry_function(op), checked_image_input(asdict(self))
        convert_images(function, find_images(model_inputs(function), options), options)
