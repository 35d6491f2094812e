"""How a compiled model may store the matrices of its products."""

from typing import Literal, get_args

from .. import support

FloatFormat = Literal["f32", "f16", "bf16"]
WeightFormat = Literal[FloatFormat, "int8", "int4"]
WEIGHT_FORMATS: tuple[WeightFormat, ...] = get_args(WeightFormat)

INTEGER_BITS: dict[str, Literal[4, 8]] = {"int8": 8, "int4": 4}
"""The formats that `quantize-weights` gives."""


def weight_format(name: str) -> WeightFormat:
    if name not in WEIGHT_FORMATS:
        choices = f"{', '.join(WEIGHT_FORMATS[:-1])} or {WEIGHT_FORMATS[-1]}"
        raise support.MsOptError(f"the weights must be {choices}, not {name!r}")
    return name
