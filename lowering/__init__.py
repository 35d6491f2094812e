"""From the `ms` dialect to code: NumPy directly, and C through the `kernel` dialect."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from xdsl.passes import ModulePass

__all__ = ["get_all_passes"]

_PASSES = {
    "convert-ms-to-kernel": "kernels.ConvertMsToKernelPass",
    "convert-ms-to-linalg": "linalg.ConvertMsToLinalgPass",
    "derive-kv-cache": "generation.DeriveKvCachePass",
    "kernel-legalize": "kernels.LegalizePass",
    "kernel-pack-weights": "kernels.PackWeightsPass",
    "kernel-plan-memory": "kernels.PlanMemoryPass",
    "remove-kv-cache": "generation.RemoveKvCachePass",
}


def _load(path: str) -> "type[ModulePass]":
    package, name = path.split(".")
    return getattr(import_module(f".{package}", __name__), name)


def get_all_passes() -> dict[str, Callable[[], "type[ModulePass]"]]:
    """Lazy factories by name, as `xdsl-opt` takes them."""
    return {name: partial(_load, path) for name, path in _PASSES.items()}
