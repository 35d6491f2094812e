"""The passes from an `ms` module to a planned `kernel` one, in the order that they run."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ...support.weight_formats import WeightFormat
from ...transforms.quantize_weights import quantize_weights
from .convert import ConvertMsToKernelPass
from .legalize import LegalizePass
from .pack_weights import PackWeightsPass
from .plan_memory import PlanMemoryPass

__all__ = ["ConvertMsToKernelPass", "LegalizePass", "PackWeightsPass", "PlanMemoryPass", "lower"]


def lower(module: ModuleOp, weights: WeightFormat = "f32") -> None:
    """Runs them all, in place."""
    quantize_weights(module, weights)
    floats = "f32" if weights == "int8" or weights == "int4" else weights
    for step in (ConvertMsToKernelPass(), PackWeightsPass(floats), PlanMemoryPass()):
        step.apply(Context(), module)
