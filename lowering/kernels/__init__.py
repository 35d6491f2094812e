"""The passes from a static `ms` module to a planned `kernel` one, in the order that they run."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ...support._weight_formats import WeightFormat
from ._convert import ConvertMsToKernelPass
from ._legalize import LegalizePass
from ._pack_weights import PackWeightsPass
from ._plan_memory import PlanMemoryPass

__all__ = ["ConvertMsToKernelPass", "LegalizePass", "PackWeightsPass", "PlanMemoryPass", "lower"]


def lower(module: ModuleOp, weights: WeightFormat = "f32") -> None:
    """Runs them all, in place."""
    for step in (ConvertMsToKernelPass(), PackWeightsPass(weights), PlanMemoryPass()):
        step.apply(Context(), module)
