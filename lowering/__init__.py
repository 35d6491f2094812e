"""From the `ms` dialect to code: NumPy directly, and C through the `kernel` dialect."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from xdsl.passes import ModulePass

__all__ = ["get_all_passes"]

_PASSES = {
    "convert-ms-to-kernel": "ConvertMsToKernelPass",
    "kernel-legalize": "LegalizePass",
    "kernel-pack-weights": "PackWeightsPass",
    "kernel-plan-memory": "PlanMemoryPass",
}


def _load(class_name: str) -> "type[ModulePass]":
    return getattr(import_module(".kernels", __name__), class_name)


def get_all_passes() -> dict[str, Callable[[], "type[ModulePass]"]]:
    """Lazy factories by name, as `xdsl-opt` takes them."""
    return {name: partial(_load, class_name) for name, class_name in _PASSES.items()}
