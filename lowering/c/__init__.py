"""The C back end. Its kernel library can start to build before xDSL is imported."""

from typing import TYPE_CHECKING

from ...support.lazy import lazy_names

__all__ = ["write_c"]

if TYPE_CHECKING:
    from .standalone import write_c
else:
    __getattr__ = lazy_names(__name__, write_c=".standalone")
