"""How generated C may store the matrices of its products."""

from typing import Literal

from .. import support

WeightFormat = Literal["f32", "bf16"]
WEIGHT_FORMATS: tuple[WeightFormat, ...] = ("f32", "bf16")


def weight_format(name: str) -> WeightFormat:
    if name not in WEIGHT_FORMATS:
        raise support.MsOptError(f"the weights must be {' or '.join(WEIGHT_FORMATS)}, not {name!r}")
    return name
