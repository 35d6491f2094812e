"""The C back end."""

from ._standalone import write_c

__all__ = ["write_c"]
