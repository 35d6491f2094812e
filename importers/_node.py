"""Earlier names of what `ms_opt.importers.common` has."""

from .common.node import Converter as Row
from .common.node import Converters as Table
from .common.node import Node, require_supported

__all__ = ["Node", "Row", "Table", "require_supported"]
