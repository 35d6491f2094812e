"""`convert-ms-to-linalg`: from `ms` to the upstream dialects of MLIR."""

from .convert import ConvertMsToLinalgPass

__all__ = ["ConvertMsToLinalgPass"]
