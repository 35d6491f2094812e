"""An earlier path of `ms_opt.transforms.rewrite`."""

from .rewrite import MsPass, Numerics, apply_patterns, builder_at, replace, sole_user

__all__ = ["MsPass", "Numerics", "apply_patterns", "builder_at", "replace", "sole_user"]
