"""The dialects: `nnrt` converts to `ms`, models are rewritten in `ms`, and `kernel` becomes C."""

from collections.abc import Callable

from xdsl.ir import Dialect

__all__ = ["get_all_dialects"]


def get_all_dialects() -> dict[str, Callable[[], Dialect]]:
    """Lazy factories by name, as `Context.register_dialect` takes them."""

    def ms() -> Dialect:
        from .ms import Ms

        return Ms

    def kernel() -> Dialect:
        from .kernel import Kernel

        return Kernel

    def nnrt() -> Dialect:
        from .nnrt import Nnrt

        return Nnrt

    return {"kernel": kernel, "ms": ms, "nnrt": nnrt}
