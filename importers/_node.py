"""Earlier names of what `ms_opt.importers` has."""

from collections.abc import Container, Iterable

from .common import node
from .common.node import Converter as Row
from .common.node import Converters as Table
from .common.node import Node

__all__ = ["Node", "Row", "Table", "require_supported"]


def require_supported(rows: Container[str], nodes: Iterable[tuple[str, str]]) -> None:
    node.require_supported(rows, nodes)
