"""What passes are written with: the driver, the matcher and `Fusion`."""

from ...dialects.ms.core.builder import builder_at, replace
from .driver import MsPass, Numerics, apply_patterns, sole_user
from .fusion import Fusion, FusionPass, need, need_f32, need_sized, need_static
from .matcher import Capture, Match, Miss, Op, Pattern, Product, Reshaped, Scalar, match

__all__ = [
    "Capture",
    "Fusion",
    "FusionPass",
    "Match",
    "Miss",
    "MsPass",
    "Numerics",
    "Op",
    "Pattern",
    "Product",
    "Reshaped",
    "Scalar",
    "apply_patterns",
    "builder_at",
    "match",
    "need",
    "need_f32",
    "need_sized",
    "need_static",
    "replace",
    "sole_user",
]
