"""The form in which a caller gives images. It is checked without xDSL, as it names a build."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from numbers import Real
from typing import NamedTuple, NoReturn, cast

import numpy as np

from .. import support

PASS_NAME = "convert-image-input"

_LIMITS = np.finfo(np.float32)


class ImageInput(NamedTuple):
    """The options of `convert-image-input`. Those that are None stay as the model has them."""

    format: str | None = None
    dtype: str | None = None
    scale: float = 1
    mean: tuple[float, ...] = (0,)
    std: tuple[float, ...] = (1,)
    inputs: tuple[str, ...] = ()

    @property
    def normalises(self) -> bool:
        return self.scale != 1 or any(self.mean) or any(each != 1 for each in self.std)


def parse_image_input(text: str) -> ImageInput:
    """Reads a flag's `KEY=VALUE KEY=VALUE,VALUE`. A number may be a fraction, such as 1/255."""
    options: dict[str, object] = {}
    for word in text.split():
        key, _, value = word.partition("=")
        if not value or key in options:
            _refuse(f"{key} is given twice" if value else f"expected KEY=VALUE, got {word!r}")
        items = value.split(",")
        parsed = list(map(_number, items)) if key in ("scale", "mean", "std") else items
        options[key] = parsed if len(parsed) > 1 else parsed[0]
    return checked_image_input(options)


def _number(text: str) -> float | str:
    """The text itself if it is no number, for the message."""
    try:
        return float(Fraction(text)) if "/" in text else float(text)
    except (ArithmeticError, ValueError):
        return text


def checked_image_input(options: object) -> ImageInput:
    """`options` is a caller's mapping. A lone value may stand for a list."""
    if not isinstance(options, Mapping):
        _refuse(f"expected a mapping of options, got {options!r}")
    given = ImageInput()._asdict()
    for key, value in cast(Mapping[str, object], options).items():
        if key not in given:
            _refuse(f"there is no option {key!r}; the options are {', '.join(given)}")
        given[key] = value
    format, dtype, names = given["format"], given["dtype"], _items(given["inputs"])
    if format is not None and not (isinstance(format, str) and format in ("nhwc", "nchw")):
        _refuse(f"format must be nhwc or nchw, not {format!r}")
    if dtype is not None and dtype is not np.uint8 and str(dtype) != "uint8":
        _refuse(f"dtype must be uint8, not {dtype!r}")
    if not all(isinstance(name, str) for name in names):
        _refuse(f"inputs must be names, not {given['inputs']!r}")
    scale, mean, std = (_numbers(key, given[key]) for key in ("scale", "mean", "std"))
    if len(scale) != 1:
        _refuse(f"scale must be one number, not {len(scale)}")
    if min(map(abs, (*scale, *std))) < float(_LIMITS.tiny):
        _refuse("neither scale nor std may be 0")
    dtype = None if dtype is None else "uint8"
    return ImageInput(format, dtype, scale[0], mean, std, tuple(map(str, names)))


def _items(value: object) -> Sequence[object]:
    items: object = cast(object, value.tolist()) if isinstance(value, np.ndarray) else value
    return cast(Sequence[object], items) if isinstance(items, list | tuple) else [items]


def _numbers(key: str, value: object) -> tuple[float, ...]:
    items, most = _items(value), float(_LIMITS.max)
    numbers = [x for x in items if isinstance(x, Real) and abs(cast(float, x)) <= most]
    if not numbers or len(numbers) < len(items):
        _refuse(f"{key} must be finite numbers, not {value!r}")
    return tuple(map(float, numbers))


def _refuse(cause: str) -> NoReturn:
    raise support.MsOptError(f"the image input: {cause}")
