"""Makes our dialects and passes visible to stock `xdsl-opt`."""

from xdsl.universe import Universe

UNIVERSE = Universe()
