"""An earlier path of what `ms_opt.importers.common` has."""

from .common.node import Node, Row, Table, require_supported

__all__ = ["Node", "Row", "Table", "require_supported"]
