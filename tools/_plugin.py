"""Makes our dialects and passes visible to stock `xdsl-opt`."""

from xdsl.universe import Universe

from ..dialects import get_all_dialects

UNIVERSE = Universe(all_dialects=get_all_dialects())
