"""The passes from an `ms` module to a planned `kernel` one, in the order that they run."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ...support.weight_formats import WeightFormat
from .convert import ConvertMsToKernelPass
from .legalize import LegalizePass
from .pack_weights import PackWeightsPass
from .plan_memory import PlanMemoryPass

__all__ = ["ConvertMsToKernelPass", "LegalizePass", "PackWeightsPass", "PlanMemoryPass", "lower"]


def lower(module: ModuleOp, weights: WeightFormat = "f32") -> None:
    """Runs them all, in place."""
    for step in (ConvertMsToKernelPass(), PackWeightsPass(weights), PlanMemoryPass()):
        step.apply(Context(), module)
